//! Joins Gemini's chunks, and the `partialArgs` in which Vertex AI streams a call.

use serde_json::{Value, json};

use super::ReplyError;
use super::envelope::{append, is_blank, objects, raw, set, take, text};
use super::stream::{Assembler, Kept};

/// Longer paths would be refused as arguments anyway.
const LONGEST_PATH: usize = 101;

#[derive(Default)]
pub(super) struct Chunks {
    parts: Vec<Value>,
    open: Option<OpenCall>,
    calls: usize,
    finish_reason: Option<Value>,
}

/// A call whose arguments are still arriving.
struct OpenCall {
    part: usize,
    arguments: Value,
    /// The path of a string that has more to come.
    continued: Option<Value>,
    is_garbled: bool,
}

impl Assembler for Chunks {
    fn event(&mut self, mut event: Value) -> Result<Kept, ReplyError> {
        super::gemini::check_not_blocked(&event)?;
        let Some(candidate) =
            objects(&mut event, "/candidates").find(|one| is_blank(&one["index"]))
        else {
            return Ok(Kept::Bytes(0));
        };
        if let Some(reason) = text(&candidate["finishReason"]) {
            self.finish_reason = Some(reason.into());
        }
        Ok(Kept::Bytes(
            objects(candidate, "/content/parts").map(|part| self.part(part.take())).sum(),
        ))
    }

    fn calls(&self) -> usize {
        self.calls
    }

    fn finish(mut self: Box<Self>) -> Option<Value> {
        self.close(false);
        Some(
            json!({"candidates": [{"content": {"parts": self.parts}, "finishReason": self.finish_reason?}]}),
        )
    }
}

impl Chunks {
    fn part(&mut self, mut part: Value) -> usize {
        if part["functionCall"].is_object() {
            return self.call(part);
        }
        // A part with a signature must come back as it was.
        let is_prose = |part: &Value| {
            part["text"].is_string()
                && part
                    .as_object()
                    .is_some_and(|all| all.keys().all(|key| key == "text" || key == "thought"))
        };
        let fragment = part["text"].as_str().unwrap_or_default();
        match self.parts.last_mut() {
            _ if is_prose(&part) && fragment.is_empty() => 0,
            Some(last)
                if is_prose(&part) && is_prose(last) && last["thought"] == part["thought"] =>
            {
                append(last, "text", fragment)
            }
            _ => {
                let kept = part.to_string().len();
                self.parts.push(part.take());
                kept
            }
        }
    }

    fn call(&mut self, mut part: Value) -> usize {
        let mut remove = |key| {
            part["functionCall"]
                .as_object_mut()
                .and_then(|call| call.remove(key))
                .unwrap_or_default()
        };
        let (mut pieces, has_more) = (remove("partialArgs"), remove("willContinue") == true);
        let (mut kept, is_named) = (0, text(&part["functionCall"]["name"]).is_some());
        let has_stray_arguments =
            !is_named && !super::envelope::is_blank(&part["functionCall"]["args"]);
        if is_named {
            self.close(false);
            if has_more || pieces.is_array() {
                self.open = Some(OpenCall {
                    part: self.parts.len(),
                    arguments: json!({}),
                    continued: None,
                    is_garbled: false,
                });
            }
            kept += part.to_string().len();
            self.calls += 1;
            self.parts.push(part);
        } else if let (Some(open), Some(signature)) = (&self.open, part.get("thoughtSignature")) {
            set(&mut self.parts[open.part], "thoughtSignature", signature.clone());
            kept += signature.to_string().len();
        }
        if let Some(open) = &mut self.open {
            open.is_garbled |= has_stray_arguments;
            kept += objects(&mut pieces, "").map(|piece| open.add(piece)).sum::<usize>();
        }
        if !has_more {
            self.close(true);
        }
        kept
    }

    /// Arguments that are not whole are left as text that cannot parse, so that the call is refused.
    fn close(&mut self, is_whole: bool) {
        let Some(open) = self.open.take() else { return };
        let call = &mut self.parts[open.part]["functionCall"];
        let mut arguments = open.arguments.to_string();
        if !is_whole || open.is_garbled || open.continued.is_some() {
            arguments.pop();
        } else if arguments == "{}" && call.get("args").is_some() {
            return;
        }
        set(call, "args", raw(arguments));
    }
}

impl OpenCall {
    fn add(&mut self, piece: &mut Value) -> usize {
        let path = take(piece, "/jsonPath");
        let value = ["/stringValue", "/numberValue", "/boolValue"]
            .map(|key| take(piece, key))
            .into_iter()
            .find(|v| !v.is_null());
        let continues = self.continued.take().is_some_and(|open| open == path);
        let path_text = path.as_str().unwrap_or_default();
        let kept = value.as_ref().and_then(Value::as_str).map_or(0, str::len)
            + if continues { 0 } else { path_text.len() + 8 };
        match (slot(&mut self.arguments, path_text), value) {
            (Some(Value::String(so_far)), more) if continues => {
                so_far.push_str(more.as_ref().and_then(Value::as_str).unwrap_or(""))
            }
            (Some(empty @ Value::Null), value) => *empty = value.into(),
            _ => self.is_garbled = true,
        }
        self.continued = (piece["willContinue"] == true).then_some(path);
        kept
    }
}

/// The place that a path such as `$.items[0].id` or `$['a b']` names, made if need be.
fn slot<'v>(mut value: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    let mut rest = path.strip_prefix('$')?;
    for _ in 0..LONGEST_PATH {
        let key;
        if rest.is_empty() {
            return Some(value);
        } else if let Some(after) = rest.strip_prefix('.') {
            (key, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
        } else if let Some(after) = rest.strip_prefix("['") {
            (key, rest) = after.split_once("']")?;
        } else if let Some(after) = rest.strip_prefix("[\"") {
            (key, rest) = after.split_once("\"]")?;
        } else {
            let (digits, after) = rest.strip_prefix('[')?.split_once(']')?;
            let index: usize = digits.parse().ok()?;
            let items = or_empty(value, json!([])).as_array_mut()?;
            if index == items.len() {
                items.push(Value::Null);
            }
            (value, rest) = (items.get_mut(index)?, after);
            continue;
        }
        value = or_empty(value, json!({})).as_object_mut()?.entry(key).or_insert(Value::Null);
    }
    None
}

fn or_empty(value: &mut Value, empty: Value) -> &mut Value {
    if value.is_null() {
        *value = empty;
    }
    value
}
