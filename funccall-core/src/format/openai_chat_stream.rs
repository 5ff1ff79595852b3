//! Joins Chat Completions deltas, as compatible servers really send them.

use serde_json::{Map, Value, json};

use super::ReplyError;
use super::envelope::{append, argument_text, is_blank, objects, set, take, text};
use super::stream::{Assembler, Blocks, Kept};

#[derive(Default)]
pub(super) struct Deltas {
    message: Map<String, Value>,
    calls: Blocks,
    reasons: Map<String, Value>,
}

impl Assembler for Deltas {
    fn event(&mut self, mut event: Value) -> Result<Kept, ReplyError> {
        let Some(choice) =
            objects(&mut event, "/choices").find(|choice| is_blank(&choice["index"]))
        else {
            return Ok(Kept::Bytes(0));
        };
        for key in ["finish_reason", "native_finish_reason"] {
            self.reasons.extend(text(&choice[key]).map(|reason| (key.into(), reason.into())));
        }
        // A server that does not stream answers with the whole message.
        let mut delta = Some(take(choice, "/delta"))
            .filter(Value::is_object)
            .unwrap_or_else(|| take(choice, "/message"));
        let mut kept = 0;
        for entry in objects(&mut take(&mut delta, "/tool_calls"), "") {
            kept += self.call(entry.take());
        }
        if let Value::Object(members) = delta {
            kept += join_members(&mut self.message, members);
        }
        Ok(Kept::Bytes(kept))
    }

    fn calls(&self) -> usize {
        self.calls.all.len()
    }

    fn end_without_reason(&mut self) -> bool {
        let has_begun = !self.message.is_empty() || self.calls() > 0;
        let is_missing = has_begun && !self.reasons.contains_key("finish_reason");
        if is_missing {
            self.reasons.insert("finish_reason".into(), Value::Null);
        }
        is_missing
    }

    fn finish(mut self: Box<Self>) -> Option<Value> {
        self.reasons.get("finish_reason")?;
        self.message.entry("content").or_insert(Value::Null);
        self.message.insert("tool_calls".into(), self.calls.all.into());
        self.reasons.insert("message".into(), self.message.into());
        Some(json!({"choices": [self.reasons]}))
    }
}

impl Deltas {
    fn call(&mut self, mut entry: Value) -> usize {
        let (index, fragment) =
            (take(&mut entry, "/index"), take(&mut entry, "/function/arguments"));
        let fragment = argument_text(&fragment);
        let mut kept = 0;
        if self.calls.at(&index).is_none_or(|open| starts_another(open, &entry, fragment)) {
            self.calls.open(&index, json!({}));
        }
        if let Some(call) = self.calls.at(&index) {
            kept += join("", call, entry);
            if let Some(function) = call.get_mut("function") {
                kept += append(function, "arguments", fragment);
            } else if !fragment.is_empty() {
                set(call, "function", json!({"arguments": fragment}));
                kept += fragment.len();
            }
        }
        kept
    }
}

/// Some servers leave the index out or use 0 throughout, some leave ids out or repeat them, and
/// some repeat the id and name on each fragment.
fn starts_another(open: &Value, entry: &Value, fragment: &str) -> bool {
    let differs = |old: &Value, new: &Value| text(old).zip(text(new)).map(|(old, new)| old != new);
    let so_far = open["function"]["arguments"].as_str().unwrap_or_default();
    match (
        differs(&open["id"], &entry["id"]),
        differs(&open["function"]["name"], &entry["function"]["name"]),
    ) {
        (Some(true), _) | (_, Some(true)) => true,
        // In JSON no `{` follows a `}`, outside a string. The second test rules that out.
        (_, Some(false)) => {
            let begins = fragment.trim_start().starts_with('{')
                || (fragment.is_empty() && text(&entry["id"]).or(text(&open["id"])).is_none());
            begins
                && so_far.ends_with('}')
                && so_far.len() <= 1 << 16
                && serde_json::from_str::<serde::de::IgnoredAny>(so_far).is_ok()
        }
        _ => false,
    }
}

/// Adds a delta to what has come so far, and returns how many bytes that keeps.
fn join(key: &str, so_far: &mut Value, delta: Value) -> usize {
    let is_label = ["role", "type", "id", "name", "format", "channel"].contains(&key);
    match (so_far, delta) {
        (_, Value::Null) => 0,
        (Value::String(old), Value::String(_)) if is_label && !old.is_empty() => 0,
        (Value::String(old), Value::String(more)) => {
            old.push_str(&more);
            more.len()
        }
        (Value::Object(old), Value::Object(more)) => join_members(old, more),
        (Value::Array(old), Value::Array(more)) => {
            more.into_iter().map(|item| join_item(old, item)).sum()
        }
        // Mistral switches `content` between a string and a list of parts.
        (Value::Array(old), Value::String(more)) if !more.is_empty() => {
            join_item(old, json!({"type": "text", "text": more}))
        }
        (Value::Array(_), _) | (Value::Number(_), Value::Number(_)) => 0,
        (so_far @ Value::String(_), more @ Value::Array(_)) => {
            let before = std::mem::replace(so_far, json!([]));
            join(key, so_far, before) + join(key, so_far, more)
        }
        (so_far, delta) => {
            *so_far = delta;
            so_far.to_string().len()
        }
    }
}

fn join_members(old: &mut Map<String, Value>, more: Map<String, Value>) -> usize {
    let member = |(key, value): (String, Value)| {
        let is_new = usize::from(!old.contains_key(&key));
        is_new * (key.len() + 4) + join(&key, old.entry(&key).or_insert(Value::Null), value)
    };
    more.into_iter().map(member).sum()
}

/// Text and reasoning arrive as many list items of one type and index, which make one item.
fn join_item(items: &mut Vec<Value>, item: Value) -> usize {
    let is_prose =
        ["text", "summary", "thinking", "signature"].iter().any(|key| item.get(key).is_some());
    match items.last_mut() {
        Some(last)
            if is_prose && last["type"] == item["type"] && last["index"] == item["index"] =>
        {
            join("", last, item)
        }
        _ => {
            items.push(item);
            items[items.len() - 1].to_string().len()
        }
    }
}
