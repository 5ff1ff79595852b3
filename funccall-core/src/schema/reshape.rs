//! Rewrites that keep a schema's meaning, or loosen it and say so in words.

use serde_json::{Value, json};

use super::describe;
use super::place::{Keywords, kind_of, tuple, type_names};

/// Holds the rules that found their keyword taken, as a list of schemas. It is not `allOf`, which
/// an export would try to join again.
pub(super) const FURTHER_RULES: &str = "$furtherRules";

/// An empty type means any. The order here is the order in which `in_words` lists them.
/// Keywords that say something about values, with the type that each applies to.
pub(super) const CONSTRAINTS: &[(&str, &str)] = &[
    ("enum", ""),
    ("default", ""),
    ("examples", ""),
    ("deprecated", ""),
    ("not", ""),
    ("if", ""),
    ("then", ""),
    ("else", ""),
    (FURTHER_RULES, ""),
    ("minimum", "number"),
    ("maximum", "number"),
    ("multipleOf", "number"),
    ("exclusiveMinimum", "number"),
    ("exclusiveMaximum", "number"),
    ("minLength", "string"),
    ("maxLength", "string"),
    ("pattern", "string"),
    ("format", "string"),
    ("contentEncoding", "string"),
    ("contentMediaType", "string"),
    ("minItems", "array"),
    ("maxItems", "array"),
    ("uniqueItems", "array"),
    ("unevaluatedItems", "array"),
    ("contains", "array"),
    ("minContains", "array"),
    ("maxContains", "array"),
    ("additionalProperties", "object"),
    ("patternProperties", "object"),
    ("propertyNames", "object"),
    ("minProperties", "object"),
    ("maxProperties", "object"),
    ("unevaluatedProperties", "object"),
    ("dependentRequired", "object"),
    ("dependentSchemas", "object"),
    ("dependencies", "object"),
];

/// The limits of 32-bit and 64-bit integers cost tokens, and tell a model nothing.
pub(super) fn drop_machine_bounds(schema: &mut Keywords) {
    let highest = [i32::MAX as u64, u32::MAX.into(), i64::MAX as u64, u64::MAX];
    schema.retain(|keyword, limit| match keyword.as_str() {
        "minimum" => *limit != i32::MIN && *limit != i64::MIN,
        "maximum" => !highest.iter().any(|most| limit == most),
        _ => true,
    });
}

/// States the type that the other keywords imply, and `const` as an `enum`.
pub(super) fn spell_out_type(schema: &mut Keywords) {
    if let Some(constant) = schema.remove("const") {
        schema.insert("enum".into(), json!([constant]));
    }
    let mut kinds: Vec<_> = match schema.get("enum") {
        _ if schema.contains_key("type") => return,
        Some(Value::Array(choices)) => choices.iter().map(kind_of).collect(),
        _ if schema.contains_key("properties") => vec!["object"],
        _ if schema.contains_key("items") || schema.contains_key("prefixItems") => vec!["array"],
        _ => return,
    };
    kinds.sort_unstable();
    kinds.dedup();
    schema.insert("type".into(), if let [one] = kinds[..] { one.into() } else { kinds.into() });
}

pub(super) fn has_type(schema: &Keywords, kind: &str) -> bool {
    schema.get("type").is_some_and(|types| type_names(types).any(|name| name == kind))
}

/// Turns a list of types into a union, each branch with the keywords that apply to it.
pub(super) fn split_types(schema: &mut Keywords) {
    let Some(types @ Value::Array(_)) = schema.get("type") else { return };
    let branch = |kind: &str| {
        // `CONSTRAINTS` lists the keywords of integers under "number".
        let family = if kind == "integer" { "number" } else { kind };
        let applies = |keyword: &str| match keyword {
            "properties" | "required" => kind == "object",
            "items" | "prefixItems" | "additionalItems" => kind == "array",
            "not" | "if" | "then" | "else" | FURTHER_RULES => kind != "null",
            _ => CONSTRAINTS.contains(&(keyword, family)),
        };
        let mut branch: Keywords =
            schema.clone().into_iter().filter(|(keyword, _)| applies(keyword)).collect();
        if let (Some(Value::Array(choices)), true) = (schema.get("enum"), kind != "null") {
            let of_kind = |one: &&Value| {
                [kind, family].contains(&kind_of(one)) || (kind == "number" && one.is_number())
            };
            branch.insert("enum".into(), choices.iter().filter(of_kind).cloned().collect());
        }
        branch.insert("type".into(), kind.into());
        branch
    };
    // A type that none of the `enum` values has gets no branch, unless it is `null`.
    let branches =
        type_names(types).map(branch).filter(|b| b.get("enum").is_none_or(|all| *all != json!([])));
    let branches: Vec<_> = branches.collect();
    schema.retain(|keyword, _| keyword == "description" || keyword == "default");
    schema.insert("anyOf".into(), branches.into());
}

/// Gives a tuple one `items` schema, and its order in words.
pub(super) fn flatten_tuple(schema: &mut Keywords) {
    let (leading, rest) = tuple(schema);
    if leading.is_empty() {
        return;
    }
    // The distinct schemas among the items.
    let mut kinds = Vec::new();
    for item in leading.iter().chain(rest.filter(|rest| *rest != false)) {
        if !kinds.contains(item) {
            kinds.push(item.clone());
        }
    }
    let name = |item: &Value| type_names(&item["type"]).next().unwrap_or("value").to_owned();
    let order = format!("In order: {}.", leading.iter().map(name).collect::<Vec<_>>().join(", "));
    // Nothing may follow the tuple, and `maxItems` can still say so.
    let length = rest.is_some_and(|rest| rest == false).then_some(leading.len());
    schema.retain(|keyword, _| keyword != "prefixItems" && keyword != "additionalItems");
    if let Some(length) = length {
        schema.entry("maxItems").or_insert(length.into());
    }
    let items = if kinds.len() == 1 {
        kinds.remove(0)
    } else {
        describe(schema, &order);
        json!({"anyOf": kinds})
    };
    schema.insert("items".into(), items);
}

/// Constraints as a note for a description.
pub(super) fn in_words(constraints: Keywords) -> String {
    let position = |keyword: &str| CONSTRAINTS.iter().position(|(known, _)| *known == keyword);
    let mut all: Vec<_> = constraints.into_iter().collect();
    all.sort_by_key(|(keyword, _)| position(keyword));
    let worded = |(keyword, value): &(String, Value)| {
        format!("{keyword}: {value}").replace(FURTHER_RULES, "allOf")
    };
    let all: Vec<_> = all.iter().map(worded).collect();
    if all.is_empty() { String::new() } else { format!("({})", all.join(", ")) }
}
