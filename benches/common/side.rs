//! One version of funccall with the benchmarks' tools, for `benches/against-release`.

#[path = "mod.rs"]
pub mod common;
pub mod many;
pub mod round;

use common::*;
use funccall::Call;
pub use funccall::Format;

pub fn guarded<'a>(runtime: &'a tokio::runtime::Runtime, text: &'a str) -> Batch<'a> {
    let toolbox = registry().build().unwrap().toolbox(&caller("alice"));
    batch(runtime, async move || toolbox.call(Call::new(TOOL, text)).await.unwrap())
}
