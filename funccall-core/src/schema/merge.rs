//! Joins the parts of a Rust type into one schema, as `flatten` and enums call for.

use serde_json::Value;

use super::place::{Keywords, type_names};

/// Adds what `more` demands to `schema`. Where both set a keyword that cannot be joined,
/// `schema`'s stays.
pub(super) fn merge(schema: &mut Keywords, more: &Keywords) {
    for (keyword, theirs) in more {
        let Some(ours) = schema.get_mut(keyword) else {
            schema.insert(keyword.clone(), theirs.clone());
            continue;
        };
        match (keyword.as_str(), ours, theirs) {
            ("properties", Value::Object(ours), Value::Object(theirs)) => {
                for (name, property) in theirs {
                    match (ours.get_mut(name), property) {
                        (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
                        (Some(Value::Object(_)), _) => {}
                        _ => drop(ours.insert(name.clone(), property.clone())),
                    }
                }
            }
            ("required", Value::Array(ours), Value::Array(theirs)) => {
                let new: Vec<_> =
                    theirs.iter().filter(|name| !ours.contains(name)).cloned().collect();
                ours.extend(new);
            }
            // Only the types that both name remain. If there is none, ours stay.
            ("type", ours, theirs) => {
                let shared = |name: &&str| type_names(theirs).any(|other| other == *name);
                let both: Vec<_> = type_names(ours).filter(shared).collect();
                match both[..] {
                    [] => {}
                    [one] => *ours = one.into(),
                    _ => *ours = both.into(),
                }
            }
            _ => {}
        }
    }
}

/// Takes a union's branches out of `schema`.
pub(super) fn take_branches(schema: &mut Keywords) -> Option<Vec<Value>> {
    match schema.remove("oneOf").or_else(|| schema.remove("anyOf"))? {
        Value::Array(branches) => Some(branches),
        _ => None,
    }
}

/// A schema's keywords. `true` has none.
pub(super) fn keywords(schema: &Value) -> Keywords {
    schema.as_object().cloned().unwrap_or_default()
}

/// Turns a union of documented constants, as a Rust enum gives, into one `enum`.
pub(super) fn fold_constants(schema: &mut Keywords) {
    let Some(Value::Array(branches)) = schema.get("oneOf").or_else(|| schema.get("anyOf")) else {
        return;
    };
    let (mut values, mut docs) = (Vec::<Value>::new(), Vec::new());
    // Nothing is changed until every branch is known to list only strings or `null`.
    for branch in branches {
        let is_plain = |key: &String| {
            ["type", "const", "enum", "description", "title"].contains(&key.as_str())
        };
        let listed = match (branch.get("const"), branch.get("enum")) {
            _ if !branch.as_object().is_some_and(|all| all.keys().all(is_plain)) => return,
            (Some(one), _) => std::slice::from_ref(one),
            (_, Some(Value::Array(many))) => many,
            _ if branch["type"] == "null" => &[Value::Null],
            _ => return,
        };
        if !listed.iter().all(|value| value.is_string() || value.is_null()) {
            return;
        }
        match (branch["description"].as_str(), listed) {
            (Some(doc), [Value::String(name)]) => docs.push(format!("{name}: {doc}")),
            (Some(doc), _) => docs.push(doc.to_owned()),
            (None, _) => {}
        }
        values.extend_from_slice(listed);
    }
    take_branches(schema);
    let nullable = values.iter().any(Value::is_null);
    schema.insert(
        "type".into(),
        if nullable { vec!["string", "null"].into() } else { "string".into() },
    );
    schema.insert("enum".into(), values.into());
    // An `enum` has no place for each value's doc, so those join the description.
    for doc in docs {
        super::describe(schema, &doc);
    }
}
