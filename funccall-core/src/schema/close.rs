//! Makes a schema's objects refuse the keys that it does not declare.
//!
//! Several schemas may describe one object, as with `allOf`. So each is closed to the keys that
//! neither it nor its *companions* declare: the schemas that may apply to the same value. The
//! branches of one union are never companions.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::place::{Keywords, target};
use super::vet::IN_PLACE;
use super::{edit, subschemas};

/// The most companions that are noted, over all schemas.
const MOST_WORK: usize = 1_000_000;

const ITEMS: &[&str] = &["items", "prefixItems", "additionalItems"];
const ENTRIES: &[&str] = &["additionalProperties", "patternProperties"];

type Set<'s> = HashMap<*const Value, &'s Value>;

pub(super) fn closed(open: &Value) -> Result<Value, String> {
    let companions = companions(open).ok_or("it is too intricate to be closed")?;
    let mut schema = open.clone();
    for pointer in edit::pointers(open) {
        if let Some(own) = edit::at(open, &pointer)
            && let Some(others) = companions.get(&std::ptr::from_ref(own))
            && let Some(Value::Object(node)) = edit::at_mut(&mut schema, &pointer)
        {
            let all: Vec<_> = others.values().copied().chain(with_parts(open, own)).collect();
            close(node, &all, pointer.is_empty());
        }
    }
    Ok(schema)
}

fn close(node: &mut Keywords, all: &[&Value], is_root: bool) {
    let keys = |keyword| -> BTreeSet<&str> {
        let maps = all.iter().filter_map(|schema| schema.get(keyword)?.as_object());
        maps.flat_map(Keywords::keys).map(String::as_str).collect()
    };
    let (mut names, patterns) = (keys("properties"), keys("patternProperties"));
    let is_map = |schema: &&Value| {
        let stated = ["additionalProperties", "unevaluatedProperties"].map(|key| schema.get(key));
        stated.into_iter().flatten().any(|others| others != false)
    };
    // With no property at all, the root is a tool without parameters, and any other a free object.
    let lists_its_keys = if names.is_empty() { is_root } else { node.contains_key("properties") };
    if !lists_its_keys || node.contains_key("additionalProperties") || all.iter().any(is_map) {
        return;
    }
    let required = all.iter().filter_map(|schema| schema["required"].as_array()).flatten();
    names.extend(required.filter_map(Value::as_str));
    for (keyword, keys) in [("properties", names), ("patternProperties", patterns)] {
        for key in keys {
            if let Value::Object(known) = node.entry(keyword).or_insert(json!({})) {
                known.entry(key).or_insert(json!({}));
            }
        }
    }
    node.insert("additionalProperties".into(), false.into());
}

/// The companions of each schema that describes a value. One that only restricts a value, as under
/// `if` or `then`, has no entry and stays open.
fn companions(root: &Value) -> Option<HashMap<*const Value, Set<'_>>> {
    let (mut all, mut work) = (HashMap::<_, Set<'_>>::new(), 0);
    let mut waiting = vec![(root, Vec::new())];
    while let Some((schema, more)) = waiting.pop() {
        let before = all.get(&std::ptr::from_ref(schema)).map(Set::len);
        let known = all.entry(std::ptr::from_ref(schema)).or_default();
        known.extend(more.into_iter().map(|one| (std::ptr::from_ref(one), one)));
        if before == Some(known.len()) {
            continue;
        }
        let around: Vec<_> = known.values().copied().collect();
        let mut meet = |inner, companions: Vec<_>| {
            work += 1 + companions.len();
            waiting.push((inner, companions));
            (work <= MOST_WORK).then_some(())
        };
        let parts = parts(root, schema);
        for &(keyword, part) in &parts {
            let is_union = matches!(keyword, "anyOf" | "oneOf");
            if is_union || matches!(keyword, "allOf" | "$ref") {
                let beside = parts.iter().filter(|(other, _)| !is_union || *other != keyword);
                let beside = beside.flat_map(|(_, one)| with_parts(root, one));
                meet(part, beside.chain(around.iter().copied()).chain([schema]).collect())?;
            }
        }
        let inner = parts.iter().flat_map(|(_, part)| with_parts(root, part));
        let others: Vec<_> = inner.chain(around).collect();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let same = others.iter().filter_map(|other| other["properties"].get(name));
            meet(property, same.flat_map(|one| with_parts(root, one)).collect())?;
        }
        for family in [ITEMS, ENTRIES] {
            let under = |schema| subschemas(schema).filter(|(keyword, _)| family.contains(keyword));
            for (_, inner) in under(schema) {
                let same = others.iter().flat_map(|other| under(*other));
                meet(inner, same.flat_map(|(_, one)| with_parts(root, one)).collect())?;
            }
        }
    }
    Some(all)
}

/// The schemas that `schema` applies to its own value, each with its keyword.
fn parts<'s>(root: &'s Value, schema: &'s Value) -> Vec<(&'s str, &'s Value)> {
    let referred = schema.as_object().and_then(|keywords| target(root, keywords));
    subschemas(schema)
        .filter(|(keyword, _)| IN_PLACE.contains(keyword) && *keyword != "not")
        .chain(referred.map(|referred| ("$ref", referred)))
        .collect()
}

/// `schema`, its parts, and theirs. `vet` has bounded how many they are.
pub(super) fn with_parts<'s>(root: &'s Value, schema: &'s Value) -> Vec<&'s Value> {
    let inner = parts(root, schema).into_iter().flat_map(|(_, part)| with_parts(root, part));
    [schema].into_iter().chain(inner).collect()
}
