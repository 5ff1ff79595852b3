//! The quick way to read the usual OpenAI Chat reply: a small body with plain text and plain calls.
//!
//! It builds no tree, and it never refuses. Whatever has to be mended, carried or reported is left
//! to the full reader, and a test holds the two to one result.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::envelope::object;
use super::{Found, Reply, history, openai_chat};
use crate::names::is_made_of;

pub(super) fn read(text: &str) -> Option<Reply> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let choice = reader.deserialize_map(Body).ok().filter(|_| reader.end().is_ok())??;
    let Object(message) = choice.message;
    let mut calls = Vec::<Found>::with_capacity(message.tool_calls.len());
    for Object(Entry { id, r#type, function: Object(function), .. }) in &message.tool_calls {
        let is_new = !id.is_empty() && calls.iter().all(|earlier| earlier.address != **id);
        if !is_new || r#type != "function" || !is_made_of(&function.name, "_-", 64) {
            return None;
        }
        calls.push(Found {
            name: function.name.clone(),
            provider_id: Some(id.clone()),
            address: id.as_str().into(),
            arguments: function.arguments.clone(),
            ..Found::default()
        });
    }
    let mut reply = Reply::default();
    (reply.calls, reply.text) = (calls, message.content.clone().unwrap_or_default());
    reply.plain = Some(message);
    Some(openai_chat::stop(
        reply,
        &choice.finish_reason.into(),
        &choice.native_finish_reason.into(),
    ))
}

// Below, a field whose name starts with `_` is only allowed, and `Option<()>` allows only `null`.

#[derive(Deserialize)]
struct Choice {
    message: Object<Message>,
    finish_reason: String,
    native_finish_reason: Option<String>,
    #[serde(rename = "error")]
    _error: Option<()>,
}

/// The model's turn.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    /// It may be `null`, but not left out.
    #[serde(deserialize_with = "Option::deserialize")]
    content: Option<String>,
    #[serde(default)]
    tool_calls: Vec<Object<Entry>>,
    #[serde(default, rename = "role")]
    _role: IgnoredAny,
    #[serde(default, rename = "annotations")]
    _annotations: IgnoredAny,
    #[serde(rename = "refusal")]
    _refusal: Option<()>,
    #[serde(rename = "reasoning")]
    _reasoning: Option<()>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    r#type: String,
    function: Object<Function>,
    #[serde(default, rename = "index")]
    _index: IgnoredAny,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Function {
    name: String,
    arguments: String,
}

impl Message {
    pub(super) fn for_history(&self, most_argument_bytes: usize) -> Value {
        let role = ("role", "assistant".into());
        if self.tool_calls.is_empty() {
            return object([role, ("content", self.content.clone().unwrap_or_default().into())]);
        }
        let entry = |Object(Entry { id, function: Object(function), .. }): &Object<Entry>| {
            let arguments = history::echo_within(&function.arguments, most_argument_bytes);
            let function =
                object([("name", function.name.as_str().into()), ("arguments", arguments.into())]);
            object([
                ("id", id.as_str().into()),
                ("type", "function".into()),
                ("function", function),
            ])
        };
        let calls = self.tool_calls.iter().map(entry).collect();
        object([role, ("content", self.content.clone().into()), ("tool_calls", calls)])
    }
}

/// Reads a body's one choice, and stops at each key that `ReplyError::reported_in` may act on.
struct Body;

impl<'de> Visitor<'de> for Body {
    type Value = Option<Choice>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut choice = None;
        while let Some(key) = members.next_key::<&str>()? {
            let may_be_error = match key {
                "choices" => {
                    let [Object(only)] = members.next_value()?;
                    choice = Some(only);
                    false
                }
                "object" => members.next_value::<&str>()? == "error",
                "error" | "response" | "type" => true,
                _ => members.next_value().map(|IgnoredAny| key.ends_with("Exception"))?,
            };
            if may_be_error {
                return Err(de::Error::custom("it may be an error"));
            }
        }
        Ok(choice)
    }
}

/// A struct that is spelt as an object. By itself, it would also take a list of its fields.
#[derive(Clone)]
struct Object<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(PhantomData)).map(Self)
    }
}

struct Members<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Members<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(members))
    }
}
