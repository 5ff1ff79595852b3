//! Makes one schema of two that describe the same value, as under `allOf`.

use serde_json::{Value, json};

use super::Keywords;

/// They say nothing of what is valid, so the nearest one counts.
const NOTES: &[&str] = &["description", "default", "format", "contentMediaType", "contentEncoding"];

/// Authors use `allOf` to extend a type. So one part's `additionalProperties` does not refuse the
/// other's properties, although in JSON Schema it would.
pub(crate) fn merge(schema: &mut Keywords, part: Keywords) {
    if schema.is_empty() {
        *schema = part;
        return;
    }
    if schema.contains_key("if") && part.contains_key("if") {
        return keep_apart(schema, part.into());
    }
    for (keyword, theirs) in part {
        let Some(ours) = schema.get_mut(&keyword) else {
            schema.insert(keyword, theirs);
            continue;
        };
        match (keyword.as_str(), ours, theirs) {
            (keyword, ours, theirs) if *ours == theirs || NOTES.contains(&keyword) => {}
            ("required" | "allOf", Value::Array(ours), Value::Array(theirs)) => ours.extend(theirs),
            ("items", Value::Object(ours), Value::Object(theirs)) => merge(ours, theirs),
            ("properties", Value::Object(ours), Value::Object(theirs)) => {
                for (name, theirs) in theirs {
                    if let (Value::Object(ours), Value::Object(theirs)) =
                        (ours.entry(name).or_insert(json!({})), theirs)
                    {
                        merge(ours, theirs);
                    }
                }
            }
            // Apart from its `properties`, it would refuse them all.
            ("additionalProperties", ours, theirs) => {
                if *ours == true || theirs == false {
                    *ours = theirs;
                }
            }
            (keyword, _, theirs) => keep_apart(schema, json!({keyword: theirs})),
        }
    }
}

fn keep_apart(schema: &mut Keywords, part: Value) {
    if let Value::Array(parts) = schema.entry("allOf").or_insert(json!([])) {
        parts.push(part);
    }
}
