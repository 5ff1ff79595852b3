//! A successful reply, as the tool's result: JSON, text or media.

use encoding_rs::{Encoding, UTF_8};
use funccall_core::__private::{Strings, marked_if_like_an_error};
use funccall_core::{Content, Output, ToolError};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, LOCATION};
use serde_json::json;
use serde_json::value::RawValue;

use crate::inputs::body::{essence, is_json};

const BYTES: &str = "application/octet-stream";

pub(crate) fn output(
    status: StatusCode,
    headers: &HeaderMap,
    bytes: Vec<u8>,
) -> Result<Output, ToolError> {
    if bytes.is_empty() {
        let mut result = json!({"status": status.as_u16()});
        // It may be all that says what a write has made.
        if let Some(location) = headers.get(LOCATION).and_then(|it| it.to_str().ok()) {
            result["location"] = location.into();
        }
        return Output::new(&result);
    }
    let media_type = essence(media_type(headers));
    // No compression is asked for, so none is undone.
    if headers
        .get(CONTENT_ENCODING)
        .is_some_and(|encoding| !["", "identity"].iter().any(|it| encoding == it))
    {
        return Ok(Content::new().media(BYTES, bytes).into());
    }
    if !is_text(&media_type, &bytes) {
        let media_type = if media_type.is_empty() { BYTES } else { &media_type };
        return Ok(Content::new().media(media_type, bytes).into());
    }
    let text = decoded(headers, &bytes);
    let may_be_json = is_json(&media_type) || media_type.is_empty();
    let output = match may_be_json.then(|| compact(&text)).flatten() {
        Some(json) => Output::new(&json),
        None => Output::new(&text),
    };
    output.map(marked_if_like_an_error)
}

/// Without the spaces that would cost a model tokens. It is never parsed into values, so no number is
/// rounded and no key is moved.
fn compact(text: &str) -> Option<Box<RawValue>> {
    let json: &RawValue = serde_json::from_str(text).ok()?;
    let mut strings = Strings::default();
    let kept = json
        .get()
        .bytes()
        .filter(|byte| !(strings.is_outside(*byte) && byte.is_ascii_whitespace()));
    RawValue::from_string(String::from_utf8(kept.collect()).ok()?).ok()
}

/// In the encoding that a byte order mark or the reply's `charset` names, or else in UTF-8.
pub(crate) fn decoded(headers: &HeaderMap, bytes: &[u8]) -> String {
    let parameters = media_type(headers).split(';').filter_map(|it| it.split_once('='));
    let mut charsets = parameters.filter(|(name, _)| name.trim().eq_ignore_ascii_case("charset"));
    let named = charsets
        .next()
        .and_then(|(_, it)| Encoding::for_label(it.trim_matches(['"', ' ']).as_bytes()));
    named.unwrap_or(UTF_8).decode(bytes).0.into_owned()
}

fn media_type(headers: &HeaderMap) -> &str {
    headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn is_text(media_type: &str, bytes: &[u8]) -> bool {
    match media_type.split('/').next() {
        Some("text") => true,
        _ if is_json(media_type)
            || media_type.ends_with("/xml")
            || media_type.ends_with("+xml") =>
        {
            true
        }
        Some("image" | "audio" | "video") => false,
        // APIs have many types of their own for text, such as `application/vnd.github.diff`.
        _ => {
            media_type != "application/pdf" && !bytes.contains(&0) && str::from_utf8(bytes).is_ok()
        }
    }
}
