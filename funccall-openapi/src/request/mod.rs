//! Makes a request of valid arguments. Whatever a model wrote stays one value, in its own place.

mod body;
mod pairs;
mod path;

use std::collections::BTreeSet;
use std::fmt::Display;

use funccall_core::ToolError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use self::pairs::Pairs;
use crate::document::quoted;
use crate::inputs::parameter::{Parameter, Place, Style};
use crate::inputs::{BODY, Layout};

/// All but the characters that mean nothing in any part of a URL.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) struct Request {
    pub(crate) path: String,
    pub(crate) query: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Vec<u8>>,
}

impl Request {
    /// `slashes` names the path's parameters that may span segments. With `expects_body`, a body
    /// that is optional and has no key is still sent.
    pub(crate) fn new(
        layout: &Layout,
        slashes: &BTreeSet<String>,
        expects_body: bool,
        arguments: Value,
    ) -> Result<Self, ToolError> {
        let Value::Object(mut arguments) = arguments else {
            return Err(ToolError::invalid_arguments("The arguments must be a JSON object."));
        };
        let path = path::fill(layout, slashes, &arguments)?;
        let (mut query, mut headers) = (Pairs::new(&layout.taken), HeaderMap::new());
        for parameter in &layout.parameters {
            let value = arguments.remove(&parameter.argument).unwrap_or_default();
            let added = match parameter.place {
                Place::Query => query.add(&parameter.name, &value, parameter.style),
                Place::Header if !value.is_null() => add_header(&mut headers, parameter, &value),
                _ => Ok(()),
            };
            added.map_err(|why| invalid(&parameter.argument, why))?;
        }
        let mut sent = None;
        if let Some(body) = &layout.body {
            let has_one = body.is_required || expects_body || !arguments.is_empty();
            let value = if body.is_flat {
                has_one.then(|| arguments.into())
            } else {
                arguments.remove(BODY)
            };
            if let Some((media_type, bytes)) = body::write(body, value, &layout.taken)? {
                headers.insert(CONTENT_TYPE, media_type);
                sent = Some(bytes);
            }
        }
        Ok(Self { path, query: query.encoded(), headers, body: sent })
    }
}

fn add_header(headers: &mut HeaderMap, parameter: &Parameter, value: &Value) -> Result<(), String> {
    let text = match parameter.style {
        Style::Json => value.to_string(),
        Style::Exploded => joined(&items(value, Some("="), str::to_owned), value, ',')?,
        Style::Joined(by) => joined(&items(value, None, str::to_owned), value, by)?,
        _ => joined(&items(value, None, str::to_owned), value, ',')?,
    };
    let name: HeaderName = parameter.name.parse().map_err(|_| "is no header")?;
    let value = HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| "goes in a header, so it cannot have a line break or a control character")?;
    headers.insert(name, value);
    Ok(())
}

/// `why` completes a sentence about the argument.
fn invalid(argument: &str, why: impl Display) -> ToolError {
    ToolError::invalid_arguments(format_args!("Invalid arguments: {} {why}.", quoted(argument)))
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A string as it is, and any other value as JSON.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// A list's items, an object's keys and values in turn, or the one value. With `equals`, a key and
/// its value make one item.
fn items(value: &Value, equals: Option<&str>, escape: impl Fn(&str) -> String) -> Vec<String> {
    let member = |(key, value): (&String, &Value)| {
        let both = vec![escape(key), escape(&text(value))];
        if let Some(equals) = equals { vec![both.join(equals)] } else { both }
    };
    match value {
        Value::Array(all) => {
            all.iter().filter(|it| !it.is_null()).map(|it| escape(&text(it))).collect()
        }
        Value::Object(all) => members(all).flat_map(member).collect(),
        one => vec![escape(&text(one))],
    }
}

/// Outside JSON, nothing stands for `null`.
fn members(object: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.iter().filter(|(_, value)| !value.is_null())
}

/// The `items` of `value`, where nothing could tell a separator within one from those between.
fn joined(items: &[String], value: &Value, by: char) -> Result<String, String> {
    let has_items = value.is_array() || value.is_object();
    if has_items && items.iter().any(|item| item.contains(by)) {
        return Err(format!("is sent with {by:?} between its items, so no item can have one"));
    }
    Ok(items.join(&by.to_string()))
}

/// The same for a URL, where a comma within an item is escaped and one between two is not.
fn joined_in_url(value: &Value, by: char) -> Result<String, String> {
    match by {
        ',' => Ok(items(value, None, escape).join(",")),
        _ => joined(&items(value, None, str::to_owned), value, by).map(|text| escape(&text)),
    }
}
