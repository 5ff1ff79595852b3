//! `idempotency` in the manifest, and the changes that would make stored keys miss.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Per;
use crate::guards::changes::{Changes, Risk, duration, json};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeyEntry {
    pub(super) key: String,
    pub(super) parameters: Vec<String>,
    pub(super) per: Per,
    pub(super) uses_digest_key: bool,
    pub(super) ttl_ms: u64,
}

pub(super) fn compare(old: &KeyEntry, new: &KeyEntry, changes: &mut Changes<'_>) {
    changes.note(Risk::KeysMiss, "idempotency key", &old.key, &new.key);
    changes.note(Risk::KeysMiss, "idempotency per", old.per.as_str(), new.per.as_str());
    // Both kinds of digest are looked under, but only while the registry has its `digest_key`.
    changes.note(Risk::KeysMiss, "key covers a secret", old.uses_digest_key, new.uses_digest_key);
    let risk = Risk::looser_if(new.ttl_ms < old.ttl_ms);
    changes.note(risk, "idempotency ttl", duration(old.ttl_ms), duration(new.ttl_ms));
    if old.key != new.key {
        return;
    }
    for parameter in &old.parameters {
        // A flattened parameter has no property of its own, so the whole schema stands for it.
        let spelt =
            |schema: &Value| json(&spelling(schema["properties"].get(parameter).unwrap_or(schema)));
        let what = format!("key parameter `{parameter}`");
        changes.note(Risk::KeysMiss, &what, spelt(changes.old_schema), spelt(changes.new_schema));
    }
}

/// The parts of a schema that decide how a value is spelt in a key.
fn spelling(schema: &Value) -> Value {
    let mut parts = serde_json::Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let each = |all: &serde_json::Map<String, Value>| {
            all.iter().map(|(name, one)| (name.clone(), spelling(one))).collect()
        };
        parts.insert(
            keyword.clone(),
            match (keyword.as_str(), value) {
                ("type" | "format" | "default" | "const" | "enum", _) => value.clone(),
                ("properties", Value::Object(all)) => each(all),
                ("anyOf" | "oneOf" | "prefixItems", Value::Array(all)) => {
                    all.iter().map(spelling).collect()
                }
                ("items", _) => spelling(value),
                _ => continue,
            },
        );
    }
    parts.sort_keys();
    parts.into()
}
