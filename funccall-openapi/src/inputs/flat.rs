//! Puts a body's properties beside the parameters, in one object.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::schema::Keywords;

const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// They speak of the body as a whole, and no rule depends on them.
const NOTES: [&str; 8] = [
    "description",
    "default",
    "format",
    "deprecated",
    "nullable",
    "x-nullable",
    "readOnly",
    "type",
];
/// With any keyword but these and those above, the parameters could change what a body may be.
const OF_KEYS: [&str; 4] = ["properties", "required", "additionalProperties", "dependentRequired"];

/// Each branch of a union may have to list every parameter.
const MOST_LISTED: usize = 10_000;

/// Whether `body` is an object whose keys are known, and unlike each other and the parameters.
pub(super) fn fits(body: &Keywords, parameters: &[&str]) -> bool {
    let names = names(body);
    let spellings: BTreeSet<_> = names.iter().copied().map(portable).collect();
    let takes_nothing = body.get("additionalProperties") == Some(&false.into());
    is_object(body)
        && (takes_nothing || !names.is_empty())
        && spellings.len() == names.len()
        && !parameters.iter().any(|name| spellings.contains(&portable(name)))
        && count_branches(body) * parameters.len() <= MOST_LISTED
}

/// Equal for two names that a provider, which takes only letters, digits and `_`, would get as one.
pub(super) fn portable(name: &str) -> String {
    let plain = name.replace(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric(), "_");
    if plain.is_empty() || plain.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{plain}")
    } else {
        plain
    }
}

/// Every key that `schema` or one of its branches names.
pub(super) fn names(schema: &Keywords) -> BTreeSet<&str> {
    let declared = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    let own = declared.map(|(name, _)| name.as_str()).chain(required.filter_map(Value::as_str));
    own.chain(branches(schema).flat_map(names)).collect()
}

/// The schemas of the property `name`, in `schema` and its branches.
pub(super) fn declarations<'s>(schema: &'s Keywords, name: &str) -> Vec<&'s Value> {
    let own = schema.get("properties").and_then(|all| all.get(name));
    own.into_iter().chain(branches(schema).flat_map(|it| declarations(it, name))).collect()
}

/// Makes a body that fits, or an empty schema, ready for these arguments.
pub(super) fn make_root(root: &mut Keywords, arguments: &[&str]) {
    root.retain(|keyword, _| !NOTES.contains(&keyword.as_str()));
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    admit_in_branches(root, arguments);
}

/// A branch that judges unknown keys must know the parameters.
fn admit_in_branches(schema: &mut Keywords, arguments: &[&str]) {
    let unions = schema.iter_mut().filter(|(keyword, _)| UNIONS.contains(&keyword.as_str()));
    let branches = unions.filter_map(|(_, all)| all.as_array_mut()).flatten();
    for branch in branches.filter_map(Value::as_object_mut) {
        if branch.contains_key("additionalProperties") {
            for name in arguments {
                branch.entry("properties").or_insert(json!({}))[*name] = json!({});
            }
        }
        admit_in_branches(branch, arguments);
    }
}

fn is_object(schema: &Keywords) -> bool {
    let is_known = |keyword: &str| [&UNIONS[..], &NOTES, &OF_KEYS].concat().contains(&keyword);
    let is_its_type =
        |it: &Value| [json!("object"), json!(["object"]), json!(["object", "null"])].contains(it);
    schema.keys().all(|keyword| is_known(keyword))
        && schema.get("type").is_none_or(is_its_type)
        && branches(schema).all(is_object)
}

fn count_branches(schema: &Keywords) -> usize {
    branches(schema).map(|branch| 1 + count_branches(branch)).sum()
}

fn branches(schema: &Keywords) -> impl Iterator<Item = &Keywords> {
    let all = UNIONS.iter().filter_map(|keyword| schema.get(*keyword)?.as_array());
    all.flatten().filter_map(Value::as_object)
}
