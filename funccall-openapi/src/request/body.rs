//! Writes a body as JSON, a form, parts or plain text.

use std::collections::BTreeSet;

use funccall_core::ToolError;
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use serde_json::{Map, Value};

use super::pairs::{Pairs, joined_as_text};
use super::{invalid, members, text};
use crate::inputs::BODY;
use crate::inputs::body::{Body, Field, Kind};
use crate::inputs::parameter::Style;

/// Its media type and its bytes, unless there is nothing to send.
pub(super) fn write(
    body: &Body,
    value: Option<Value>,
    taken: &BTreeSet<String>,
) -> Result<Option<(HeaderValue, Vec<u8>)>, ToolError> {
    let Some(value) = value else { return Ok(None) };
    let written = match (body.kind, &value) {
        (Kind::Json, _) => value.to_string(),
        (_, Value::Null) => return Ok(None),
        (Kind::Text, _) => text(&value),
        (Kind::Form, Value::Object(fields)) => form(body, fields, taken)?,
        (Kind::Multipart, Value::Object(fields)) => return multipart(body, fields, taken),
        _ => return Err(invalid(BODY, "is sent as a form, so it must be an object")),
    };
    Ok(Some((body.media_type.clone(), written.into())))
}

/// Gives `add` each field. One that the document does not declare must not pass for one that it does.
fn each_field(
    body: &Body,
    fields: &Map<String, Value>,
    taken: &BTreeSet<String>,
    mut add: impl FnMut(&str, &Value, &Field) -> Result<(), String>,
) -> Result<(), ToolError> {
    let (keys, undeclared) = (Pairs::new(taken), Field::default());
    for (name, value) in members(fields) {
        let field = match body.fields.get(name) {
            Some(field) => field,
            None => {
                keys.check_own_key(name).map(|()| &undeclared).map_err(|why| invalid(BODY, why))?
            }
        };
        add(name, value, field).map_err(|why| invalid(name, why))?;
    }
    Ok(())
}

fn form(
    body: &Body,
    fields: &Map<String, Value>,
    taken: &BTreeSet<String>,
) -> Result<String, ToolError> {
    let mut pairs = Pairs::new(taken);
    each_field(body, fields, taken, |name, value, field| {
        let usual = if value.is_object() { Style::Nested } else { Style::Exploded };
        pairs.add(name, value, field.style.unwrap_or(usual))
    })?;
    Ok(pairs.encoded())
}

fn multipart(
    body: &Body,
    fields: &Map<String, Value>,
    taken: &BTreeSet<String>,
) -> Result<Option<(HeaderValue, Vec<u8>)>, ToolError> {
    // It is random, and chosen after the model has written its text.
    let mut parts =
        Parts { boundary: uuid::Uuid::new_v4().simple().to_string(), written: String::new() };
    each_field(body, fields, taken, |name, value, field| parts.add(name, value, field, taken))?;
    let Parts { boundary, written } = parts;
    if written.is_empty() && !body.is_required {
        return Ok(None);
    }
    let media_type = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
    Ok(Some((
        media_type.map_err(ToolError::internal)?,
        format!("{written}--{boundary}--\r\n").into(),
    )))
}

struct Parts {
    boundary: String,
    written: String,
}

impl Parts {
    fn add(
        &mut self,
        name: &str,
        value: &Value,
        field: &Field,
        taken: &BTreeSet<String>,
    ) -> Result<(), String> {
        match (field.style, value) {
            (Some(Style::Json), _) => self.push(name, field, &value.to_string(), true),
            (Some(Style::Joined(by)), _) if !field.is_file => {
                self.push(name, field, &joined_as_text(value, by)?, false);
            }
            (Some(Style::Nested), _) => {
                let mut pairs = Pairs::new(taken);
                pairs.add(name, value, Style::Nested)?;
                for (key, escaped) in &pairs.all {
                    self.push(key, field, &percent_decode_str(escaped).decode_utf8_lossy(), false);
                }
            }
            _ => {
                let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                for item in all.iter().filter(|item| !item.is_null()) {
                    self.push(name, field, &text(item), item.is_object() || item.is_array());
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, name: &str, field: &Field, content: &str, is_json: bool) {
        // As a browser escapes it, and a backslash too, which would hide the closing quote.
        let escapes = [('"', "%22"), ('\r', "%0D"), ('\n', "%0A"), ('\\', "%5C")];
        let name = escapes.iter().fold(name.to_owned(), |name, (from, to)| name.replace(*from, to));
        let mut head =
            format!("--{}\r\nContent-Disposition: form-data; name=\"{name}\"", self.boundary);
        if field.is_file {
            head += &format!("; filename=\"{name}\"");
        }
        let usual = if is_json {
            Some("application/json")
        } else {
            field.is_file.then_some("application/octet-stream")
        };
        if let Some(media_type) = field.media_type.as_deref().or(usual) {
            head += &format!("\r\nContent-Type: {media_type}");
        }
        self.written.extend([&head, "\r\n\r\n", content, "\r\n"]);
    }
}
