//! One guarded call, beside a bare parse, call and serialize. `benches/peers` adds other libraries.

mod common;

use common::*;
use funccall::Call;

fn main() {
    let (runtime, floor, toolbox) =
        (runtime(), Floor::default(), registry().build().unwrap().toolbox(&caller("alice")));
    for text in [arguments(0), arguments(52)] {
        let bare = batch(&runtime, async || floor.call(TOOL, &text).await);
        let guarded = batch(&runtime, async || toolbox.call(Call::new(TOOL, &text)).await.unwrap());
        let nanos = race(&mut [bare, guarded], 101);
        println!(
            "{} bytes: bare {:.0} ns, guarded {:.0} ns, ratio {:.2}",
            text.len(),
            nanos[0],
            nanos[1],
            nanos[1] / nanos[0]
        );
    }
}
