//! Adds `null` to an exported schema, or takes it out.

use serde_json::{Value, json};

use super::merge::{keywords, merge};
use super::place::{Keywords, type_names};

/// Makes `schema` take `null`: as a branch of its union, as one of its types, or by wrapping it.
pub(super) fn allow(schema: &mut Keywords) {
    let null = json!({"type": "null"});
    if let Some(Value::Array(branches)) = schema.get_mut("anyOf") {
        if !branches.iter().any(|branch| type_names(&branch["type"]).any(|name| name == "null")) {
            branches.push(null);
        }
    } else if let Some(types) = schema.get_mut("type") {
        if !type_names(types).any(|name| name == "null") {
            *types = type_names(types).chain(["null"]).collect();
        }
        if let Some(Value::Array(choices)) = schema.get_mut("enum").filter(|all| !has_null(all)) {
            choices.push(Value::Null);
        }
    } else {
        *schema = keywords(&json!({"anyOf": [schema, null]}));
    }
}

/// Takes `null` out of a union or a list of types, unless nothing else would be left.
pub(super) fn forbid(schema: &mut Keywords) {
    if let Some(Value::Array(branches)) = schema.get_mut("anyOf") {
        if branches.iter().any(|branch| branch["type"] != "null") {
            branches.retain(|branch| branch["type"] != "null");
        }
        branches.iter_mut().filter_map(Value::as_object_mut).for_each(forbid);
        // A reference takes no description beside it, so it stays wrapped.
        if let [Value::Object(only)] = &branches[..]
            && !only.contains_key("$ref")
        {
            let only = only.clone();
            schema.remove("anyOf");
            super::describe(schema, only.get("description").and_then(Value::as_str).unwrap_or(""));
            merge(schema, &only);
        }
    } else if let Some(types @ Value::Array(_)) = schema.get_mut("type") {
        match &type_names(types).filter(|name| *name != "null").collect::<Vec<_>>()[..] {
            [] => return,
            [one] => *types = (*one).into(),
            several => *types = several.into(),
        }
        if let Some(Value::Array(choices)) = schema.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
    }
}

fn has_null(choices: &Value) -> bool {
    choices.as_array().is_some_and(|all| all.contains(&Value::Null))
}
