//! Reads the JSON around calls, and leaves their arguments as the model wrote them.
//!
//! Parsing arguments along with the rest would drop a duplicate key unseen, round large numbers,
//! and lose a whole reply to one call that is nested too deep.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::arguments::parse;

/// Marks text that was set aside. Everything but a string or `null` under the arguments' key is
/// wrapped in it, so a reply cannot forge it there.
const RAW: &str = "\0raw";

pub(super) fn parse(text: &str, arguments_key: &str) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let body = Keeping(arguments_key).deserialize(&mut deserializer)?;
    deserializer.end().map(|()| body)
}

/// Sets argument text aside, as `parse` would have.
pub(super) fn raw(text: impl Into<String>) -> Value {
    json!({RAW: text.into()})
}

/// The argument text under an arguments key, whether it came as a string or as an object.
pub(super) fn argument_text(slot: &Value) -> &str {
    slot.as_str().or_else(|| slot[RAW].as_str()).unwrap_or_default()
}

/// Puts what was set aside back as JSON.
pub(super) fn restore(value: &mut Value, arguments_key: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| restore(item, arguments_key)),
        Value::Object(members) => {
            for (key, value) in members {
                match value[RAW].as_str() {
                    Some(text) if key == arguments_key => {
                        *value = serde_json::from_str(text).unwrap_or(json!({}))
                    }
                    _ => restore(value, arguments_key),
                }
            }
        }
        _ => {}
    }
}

/// Argument text for the history. Providers refuse a turn whose arguments are not a JSON object.
pub(super) fn echo(text: &str) -> String {
    let mut repairs = Vec::new();
    match parse::arguments(text, 100, &mut repairs) {
        Ok(_) if repairs.is_empty() => text.to_owned(),
        Ok(repaired) => repaired.to_string(),
        Err(_) => "{}".into(),
    }
}

/// Some servers fill each unused field with its zero value.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(is_blank),
    }
}

/// The text at `value`, unless it is empty.
pub(super) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Moves out the value at a JSON Pointer. Unlike indexing, it cannot panic.
pub(super) fn take(value: &mut Value, pointer: &str) -> Value {
    value.pointer_mut(pointer).map(Value::take).unwrap_or_default()
}

/// Sets a member, if `object` is an object.
pub(super) fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Some(members) = object.as_object_mut() {
        members.insert(key.into(), value.into());
    }
}

/// The objects in the list at a JSON Pointer.
pub(super) fn objects<'a>(
    value: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value
        .pointer_mut(pointer)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter(|item| item.is_object())
}

/// Appends a fragment to the string under `key`, and returns its length.
pub(super) fn append(object: &mut Value, key: &str, fragment: &str) -> usize {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(fragment),
        _ => set(object, key, fragment),
    }
    fragment.len()
}

#[derive(Clone, Copy)]
struct Keeping<'k>(&'k str);

impl<'de> DeserializeSeed<'de> for Keeping<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Keeping<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value = if key == self.0 {
                let text = entries.next_value::<&RawValue>()?.get();
                serde_json::from_str::<Option<String>>(text).map_or_else(|_| raw(text), Value::from)
            } else {
                entries.next_value_seed(self)?
            };
            members.insert(key, value);
        }
        Ok(members.into())
    }
}
