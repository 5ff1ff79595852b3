//! The attribute's compile errors again, for run-time tools, and what only a registry can know.

use super::spec::Spec;
use crate::duration::is_usable;
use crate::registry::Shared;

pub(super) fn broken(spec: &Spec, shared: &Shared) -> Vec<String> {
    let (effects, retry) = (spec.effects, spec.retry.as_ref());
    let keeps_records = spec.idempotency.is_some() || spec.approval.is_some();
    let durations = [
        spec.timeout,
        retry.map(|retry| retry.backoff),
        retry.and_then(|retry| retry.attempt_timeout),
        spec.idempotency.as_ref().map(|idempotency| idempotency.ttl),
        spec.approval.as_ref().map(|approval| approval.ttl),
    ];
    let rules = [
        (
            !(1..=128).contains(&spec.name.len())
                || spec.name.contains(|c: char| c.is_control() || c == '`'),
            "its name must be 1 to 128 bytes, with no control character or backtick",
        ),
        (spec.description.trim().is_empty(), "it needs a description"),
        (spec.access.is_blank(), "its access must name a permission, and no blank one"),
        (
            spec.approval
                .as_ref()
                .and_then(|a| a.by.as_ref())
                .is_some_and(|by| by.trim().is_empty()),
            "its approval must not be by a blank permission",
        ),
        (
            spec.access.is_public() && keeps_records,
            "it cannot be public with idempotency or approval",
        ),
        (effects.read_only && effects.destructive, "it cannot be both read-only and destructive"),
        (
            retry.is_some()
                && effects.destructive
                && !effects.idempotent
                && spec.idempotency.is_none(),
            "it is destructive, so it must be idempotent or have idempotency to be retried",
        ),
        (
            retry.is_some_and(|retry| retry.attempt_timeout.is_some())
                && !effects.is_safe_to_repeat(),
            "it must be read-only or idempotent to have an attempt timeout",
        ),
        (retry.is_some_and(|retry| retry.attempts == 0), "it must allow at least one attempt"),
        (spec.concurrency.is_some_and(|(running, _)| running == 0), "it must let one call run"),
        (
            spec.idempotency.as_ref().is_some_and(|idempotency| idempotency.source.is_empty()),
            "its idempotency key must name a parameter",
        ),
        (
            !durations.into_iter().flatten().all(is_usable),
            "its durations must be above zero and under 100 years",
        ),
    ];
    let mut broken: Vec<String> =
        rules.iter().filter(|rule| rule.0).map(|rule| rule.1.into()).collect();
    broken.extend(spec.hazard.clone());
    for (_, name) in spec.states.iter().filter(|(id, _)| shared.states.find(*id).is_none()) {
        broken.push(format!(
            "it takes `State<{name}>`, so call `.state(…)` with exactly a `{name}`, not an `Arc` or a reference"
        ));
    }
    if !spec.is_derived {
        let keys = spec.idempotency.iter().flat_map(|idempotency| &idempotency.parameters);
        for name in keys.chain(spec.budgets.iter().map(|budget| &budget.cost)) {
            if spec.schema["properties"].get(name).is_none() {
                broken.push(format!(
                    "its key or cost names `{name}`, which is not one of its properties"
                ));
            }
        }
    }
    broken
}
