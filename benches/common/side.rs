//! One version of funccall with the benchmark's tools, for `benches/against-release`.

#[path = "mod.rs"]
mod common;

pub use common::*;
use funccall::Call;

pub fn guarded<'a>(runtime: &'a tokio::runtime::Runtime, text: &'a str) -> Batch<'a> {
    let toolbox = registry().build().unwrap().toolbox(&caller("alice"));
    batch(runtime, async move || toolbox.call(Call::new(TOOL, text)).await.unwrap())
}
