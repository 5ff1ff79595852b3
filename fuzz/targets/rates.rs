//! A rate is refused when its tool is registered, or admits a first call and never overflows.
#![no_main]

use funccall::{Budget, Call, ErrorCode, RateLimit};
use funccall_fuzz::{block_on, echo, toolbox};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: (Option<u64>, u64, &str)| {
    let (burst, cost, rate) = input;
    let limit = burst.into_iter().fold(RateLimit::new(rate), RateLimit::burst);
    let schema = json!({"properties": {"cost": {"type": "integer"}}});
    let tool = echo("t", schema).rate_limit(limit).budget(Budget::new(rate, "cost"));
    let Some(toolbox) = toolbox(tool) else { return };
    let call = |cost| block_on(toolbox.call(Call::new("t", json!({"cost": cost}).to_string())));
    call(1).unwrap();
    for _ in 0..3 {
        assert!(call(cost).err().is_none_or(|error| error.code() == ErrorCode::RateLimited));
    }
});
