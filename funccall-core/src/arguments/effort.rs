//! Keeps the wording of a refusal cheap.
//!
//! `jsonschema` decides validity in linear time. To list faults, it follows every branch of every
//! union, which for a recursive type takes time exponential in the nesting.

use serde_json::Value;

use super::convert::fits;
use super::json::{Json, Step};
use crate::schema::place::{Place, target, tuple};
use crate::schema::vet::IN_PLACE;

/// Whether listing the faults in `value` applies at most `most` schemas.
pub(super) fn is_within(root: &Value, value: &Json, mut most: usize) -> bool {
    apply(root, root, value, &mut most).is_some()
}

fn apply(root: &Value, schema: &Value, value: &Json, left: &mut usize) -> Option<()> {
    *left = left.checked_sub(1)?;
    let Some(keywords) = schema.as_object() else { return Some(()) };
    let under = |keyword: &'static str| -> Vec<&Value> {
        match keywords.get(keyword) {
            Some(Value::Array(list)) => list.iter().collect(),
            Some(Value::Object(named))
                if keyword.starts_with("depend") || keyword.starts_with("pattern") =>
            {
                named.values().collect()
            }
            one => one.into_iter().collect(),
        }
    };
    for inner in IN_PLACE.iter().flat_map(|keyword| under(keyword)).chain(target(root, keywords)) {
        apply(root, inner, value, left)?;
    }
    match value {
        Json::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
            let (leading, rest) = tuple(keywords);
            let others = ["contains", "unevaluatedItems"]
                .into_iter()
                .filter_map(|keyword| keywords.get(keyword));
            leading
                .get(index)
                .or(rest)
                .into_iter()
                .chain(others)
                .try_for_each(|inner| apply(root, inner, item, left))
        }),
        Json::Object(members) => members.iter().try_for_each(|(key, member)| {
            let own = schema["properties"].get(key).or(keywords.get("additionalProperties"));
            let others =
                under("patternProperties").into_iter().chain(keywords.get("unevaluatedProperties"));
            own.into_iter().chain(others).try_for_each(|inner| apply(root, inner, member, left))
        }),
        _ => Some(()),
    }
}

/// Finds a fault of shape in one walk, and leaves `path` at it. It does not see ranges or patterns.
pub(super) fn first_misfit(
    value: &Json,
    place: &Place<'_>,
    path: &mut Vec<Step>,
) -> Option<&'static str> {
    if !place.allows(value.kind()) {
        return Some(if place.shapes().is_empty() { "is unknown" } else { "has the wrong type" });
    }
    let mut inside = |step: Step, inner: &Json, place: &Place<'_>| {
        let place = place.step(&step);
        path.push(step);
        first_misfit(inner, &place, path).or_else(|| path.pop().and(None))
    };
    match value {
        Json::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| inside(Step::Index(index), item, place)),
        Json::Object(members) => {
            let likely = place.narrowed(|one| fits(members, one));
            let inner = members
                .iter()
                .find_map(|(key, member)| inside(Step::Key(key.clone()), member, &likely));
            let fit = place.alternatives().any(|one| fits(members, &one));
            inner.or((!fit).then_some("must have the keys of one of its forms"))
        }
        _ => None,
    }
}
