//! Respells what OpenAPI, older drafts and careless generators write, where it has one meaning.

use jsonschema::Draft;
use serde_json::{Value, json};

use super::edit::{self, Site};
use super::place::{Keywords, type_names};

/// Keywords that could refuse `null`, and that no list of types or values overrules.
const JUDGES_ANY_TYPE: &[&str] =
    &["$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "const"];

pub(crate) fn draft_of(schema: &Value) -> Draft {
    Draft::default().detect(schema)
}

/// The schema keeps the draft that it declares, except that exclusive bounds are always numbers.
pub fn normalized(written: &Value) -> Value {
    let mut schema = written.clone();
    let has_prefix_items = matches!(draft_of(written), Draft::Draft202012 | Draft::Unknown);
    let mut has_flags = false;
    edit::each(&mut schema, |node, site| {
        has_flags |= node.get("required").is_some_and(Value::is_boolean);
        drop_blanks(node);
        lower_case_types(node);
        number_bounds(node);
        gather_required(node);
        if has_prefix_items {
            prefix_items(node, site);
        }
        let flags = ["nullable", "x-nullable"].map(|flag| node.remove(flag));
        if flags.contains(&Some(true.into())) && !site.pointer.is_empty() {
            allow_null(node, site);
        }
    });
    // A parent reads its properties' flags, so they go last.
    if has_flags {
        edit::each(&mut schema, |node, _| {
            node.retain(|keyword, value| keyword != "required" || !value.is_boolean());
        });
    }
    schema
}

/// A normalized schema of draft 4, which 2020-12 would misread, in the words of 2020-12.
pub(super) fn leave_draft_4(schema: &mut Value) {
    edit::each(schema, |node, site| {
        node.retain(|keyword, _| keyword != "$schema" && keyword != "id");
        prefix_items(node, site);
    });
}

/// Go writes `null` for what was never set, and PHP writes `[]` for an empty map.
fn drop_blanks(node: &mut Keywords) {
    node.retain(|keyword, value| match (keyword.as_str(), &*value) {
        ("const" | "default", _) => true,
        (_, Value::Null) => false,
        ("required", Value::Array(names)) => !names.is_empty(),
        // OpenAPI 3.1's dialect is 2020-12, with some notes of its own.
        ("$schema", Value::String(dialect)) => !dialect.starts_with("https://spec.openapis.org/"),
        _ => true,
    });
    if let Some(properties) = node.get_mut("properties").filter(|all| **all == json!([])) {
        *properties = json!({});
    }
    if let Some(example) = node.get_mut("examples").filter(|all| !all.is_array()) {
        *example = json!([example]);
    }
}

/// Gemini's schemas say `STRING`.
fn lower_case_types(node: &mut Keywords) {
    if let Some(Value::String(name)) = node.get_mut("type") {
        name.make_ascii_lowercase();
    }
}

/// In draft 4 and OpenAPI 3.0, `exclusiveMinimum` is a flag on `minimum`.
fn number_bounds(node: &mut Keywords) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = node.get(flag).and_then(Value::as_bool) {
            node.remove(flag);
            if is_exclusive && let Some(limit) = node.remove(bound) {
                node.insert(flag.into(), limit);
            }
        }
    }
}

/// Lists each required name once, with those of properties that say `"required": true`.
fn gather_required(node: &mut Keywords) {
    let properties = node.get("properties").and_then(Value::as_object).into_iter().flatten();
    let flagged = properties.filter(|(_, property)| property["required"] == true);
    let flagged: Vec<Value> = flagged.map(|(name, _)| name.as_str().into()).collect();
    let names = match node.get_mut("required") {
        Some(Value::Array(names)) => names,
        _ if flagged.is_empty() => return,
        // Its own flag is for its parent, which has yet to read it.
        Some(_) => return require_too(node, json!({"required": flagged})),
        None => return drop(node.insert("required".into(), flagged.into())),
    };
    let mut seen = std::collections::HashSet::new();
    names.extend(flagged);
    names.retain(|name| seen.insert(name.clone()));
}

pub(crate) fn require_too(node: &mut Keywords, schema: Value) {
    if let Value::Array(parts) = node.entry("allOf").or_insert(json!([])) {
        parts.push(schema);
    }
}

fn prefix_items(node: &mut Keywords, site: &mut Site<'_>) {
    if node.get("items").is_some_and(Value::is_array) && !node.contains_key("prefixItems") {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            if let Some(value) = node.remove(old).filter(|value| *value != json!([])) {
                node.insert(new.into(), value);
                site.moved(old, new);
            }
        }
    }
}

fn allow_null(node: &mut Keywords, site: &mut Site<'_>) {
    if let Some(types) = node.get_mut("type")
        && !type_names(types).any(|name| name == "null")
    {
        *types = type_names(types).chain(["null"]).collect();
    }
    if let Some(Value::Array(choices)) = node.get_mut("enum")
        && !choices.contains(&Value::Null)
    {
        choices.push(Value::Null);
    }
    let judges: Keywords =
        JUDGES_ANY_TYPE.iter().filter_map(|keyword| node.remove_entry(*keyword)).collect();
    // An export would state the type that these imply, and leave `null` out.
    let implies_type = !node.contains_key("type")
        && (node.contains_key("properties") || node.contains_key("items"));
    if implies_type || !judges.is_empty() {
        judges.keys().for_each(|keyword| site.moved(keyword, &format!("anyOf/0/{keyword}")));
        node.insert("anyOf".into(), json!([judges, {"type": "null"}]));
    }
}
