//! Compares two schemas keyword by keyword. What is not known to tighten counts as looser.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::guards::changes::{Changes, Risk, json};

pub(super) fn compare(changes: &mut Changes<'_>) {
    compare_at("", changes.old_schema, changes.new_schema, None, changes);
}

/// With an `owner`, the keys are the names of that new schema's properties, and not keywords.
fn compare_at(
    path: &str,
    old: &Value,
    new: &Value,
    owner: Option<&Value>,
    changes: &mut Changes<'_>,
) {
    let keys: BTreeSet<_> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys()).collect();
    for key in keys.into_iter().filter(|key| old.get(key) != new.get(key)) {
        let (was, is, here) = (&old[key], &new[key], format!("{path}/{key}"));
        let is_keyword = |keyword| owner.is_none() && key == keyword;
        // A default is a plain value, even where it is an object.
        if was.is_object() && is.is_object() && !is_keyword("default") {
            compare_at(&here, was, is, is_keyword("properties").then_some(new), changes);
            continue;
        }
        let is_looser = match owner {
            // Only a closed object refuses a property that it no longer names.
            Some(owner) => !is.is_null() || owner["additionalProperties"] != false,
            None => keyword_is_looser(key, was, is),
        };
        let words = format!("schema {here}: {} -> {}", json(was), json(is));
        changes.push(Risk::looser_if(is_looser), words);
    }
}

/// `null` stands for a keyword that is absent.
fn keyword_is_looser(keyword: &str, was: &Value, is: &Value) -> bool {
    match keyword {
        "description" | "title" | "examples" | "default" => false,
        "properties" | "patternProperties" | "prefixItems" => true,
        "nullable" | "x-nullable" => is == true,
        // This opens an object that `closed` had closed.
        "additionalProperties" | "unevaluatedProperties" if was.is_null() => is != false,
        _ if was.is_null() => false,
        _ if is.is_null() => true,
        "exclusiveMinimum" | "exclusiveMaximum" if was.is_boolean() || is.is_boolean() => {
            !(was == false && is == true)
        }
        "enum" => !is_subset(is, was),
        "required" => !is_subset(was, is),
        _ if keyword.starts_with("max") || keyword == "exclusiveMaximum" => {
            is.as_f64() > was.as_f64()
        }
        _ if keyword.starts_with("min") || keyword == "exclusiveMinimum" => {
            is.as_f64() < was.as_f64()
        }
        _ => true,
    }
}

fn is_subset(part: &Value, whole: &Value) -> bool {
    let (Some(part), Some(whole)) = (part.as_array(), whole.as_array()) else { return false };
    part.iter().all(|item| whole.contains(item))
}
