//! The keys and values of a query or a form.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{escape, items, joined, joined_in_url, members, text};
use crate::document::quoted;
use crate::inputs::parameter::Style;

/// Nested keys repeat their parents, so a short argument could make a very long form.
const MOST_BYTES: usize = 16 << 20;

pub(super) struct Pairs<'a> {
    /// In lower case, the keys that the model may not make up.
    taken: &'a BTreeSet<String>,
    /// Each key, with its value as a URL has it.
    pub(super) all: Vec<(String, String)>,
    bytes: usize,
}

impl<'a> Pairs<'a> {
    pub(super) fn new(taken: &'a BTreeSet<String>) -> Self {
        Self { taken, all: Vec::new(), bytes: 0 }
    }

    /// The error completes a sentence about the argument.
    pub(super) fn add(&mut self, name: &str, value: &Value, style: Style) -> Result<(), String> {
        match (style, value) {
            (_, Value::Null) => Ok(()),
            (Style::Json, _) => self.push(name, escape(&value.to_string())),
            (Style::Joined(_), Value::Array(all)) if all.is_empty() => Ok(()),
            (Style::Joined(by), _) => self.push(name, joined_in_url(value, by)?),
            (Style::Nested, _) => self.nested(name, value),
            (_, Value::Array(all)) if all.iter().any(|it| it.is_object() || it.is_array()) => {
                self.nested(name.trim_end_matches("[]"), value)
            }
            (_, Value::Array(all)) => all.iter().try_for_each(|item| self.nested(name, item)),
            (_, Value::Object(all)) => members(all).try_for_each(|(key, value)| {
                if key != name {
                    self.check_own_key(key)?;
                }
                self.add(key, value, if value.is_object() { Style::Nested } else { style })
            }),
            _ => self.nested(name, value),
        }
    }

    /// For a key of the model's that stands by itself.
    pub(super) fn check_own_key(&self, key: &str) -> Result<(), String> {
        check_key(key).and_then(|()| self.check_not_taken(key))
    }

    /// A key of the model's must not pass for a parameter, which may be bound.
    fn check_not_taken(&self, key: &str) -> Result<(), String> {
        match self.taken.contains(&key.trim().to_lowercase()) {
            true => {
                Err(format!("has the key {}, which is a parameter's or a field's", quoted(key)))
            }
            false => Ok(()),
        }
    }

    pub(super) fn encoded(&self) -> String {
        let pairs = self.all.iter().map(|(key, value)| format!("{}={value}", escape(key)));
        pairs.collect::<Vec<_>>().join("&")
    }

    fn nested(&mut self, name: &str, value: &Value) -> Result<(), String> {
        match value {
            Value::Null => Ok(()),
            Value::Array(all) => (all.iter().enumerate())
                .try_for_each(|(index, item)| self.nested(&format!("{name}[{index}]"), item)),
            Value::Object(all) => members(all).try_for_each(|(key, value)| {
                let whole = format!("{name}[{key}]");
                check_key(key)?;
                self.check_not_taken(&whole)?;
                self.nested(&whole, value)
            }),
            one => self.push(name, escape(&text(one))),
        }
    }

    fn push(&mut self, key: &str, escaped: String) -> Result<(), String> {
        self.bytes += key.len() + escaped.len();
        if self.bytes > MOST_BYTES {
            return Err(format!("takes the request past the limit of {} MiB", MOST_BYTES >> 20));
        }
        self.all.push((key.into(), escaped));
        Ok(())
    }
}

/// The one value of a part, for a style that joins a list.
pub(super) fn joined_as_text(value: &Value, by: char) -> Result<String, String> {
    joined(&items(value, None, str::to_owned), value, by)
}

/// A server decodes a key before it looks for brackets, so no escape can hide one.
fn check_key(key: &str) -> Result<(), String> {
    match key.is_empty() || key.contains(['[', ']']) {
        true => {
            Err(format!("has the key {}, but a key cannot be empty or have brackets", quoted(key)))
        }
        false => Ok(()),
    }
}
