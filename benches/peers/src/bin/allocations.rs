//! Counts each row's allocations and reallocations, in a process of its own: counting costs time.

use std::alloc::System;
use std::collections::BTreeMap;

use peers::common::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() {
    let (runtime, texts, mut counts) =
        (runtime(), [arguments(0), arguments(52)], BTreeMap::<_, Vec<_>>::new());
    let rows = texts.iter().flat_map(|text| peers::rows(&runtime, text));
    for (name, mut batch) in rows.chain(texts.iter().flat_map(|text| peers::logged(&runtime, text)))
    {
        batch(10);
        let region = Region::new(ALLOCATOR);
        batch(1000);
        let change = region.change();
        counts
            .entry(name)
            .or_default()
            .push((change.allocations + change.reallocations + 500) / 1000);
    }
    println!("{}", serde_json::json!(counts));
}
