//! Finds the calls in a model's text, in one pass.

use super::Found;
use crate::ToolError;
use crate::arguments::json::Json;
use crate::arguments::parse::{self, Flaw};

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const THINK: &str = "<think>";
const END_THINK: &str = "</think>";
const FUNCTION: &str = "<function=";
const PARAMETER: &str = "<parameter=";
/// The deepest arguments that a registry can be set to take, and the call around them.
const DEEPEST: usize = 101;

/// The calls, and the text around them without the thinking.
pub(super) fn find(mut rest: &str) -> (Vec<Found>, String) {
    let (mut calls, mut prose, mut has_thought) = (Vec::new(), String::new(), false);
    let mut fences = 0;
    while let Some((at, tag)) = next_tag(rest, &[OPEN, THINK, END_THINK, FUNCTION]) {
        fences += rest[..at].matches("```").count();
        prose.push_str(&rest[..at]);
        let after = &rest[at + tag.len()..];
        let body = if tag == FUNCTION { &rest[at..] } else { after.trim_start() };
        rest = after;
        match tag {
            THINK => rest = after.split_once(END_THINK).map_or("", |(_, after)| after),
            // The opening tag was in the prompt, so all of that was thinking.
            END_THINK if !has_thought => (calls, prose, fences) = Default::default(),
            END_THINK => {}
            _ => {
                // Qwen sometimes leaves the outer tag out, but then starts a line, outside a fence.
                let is_mention = fences % 2 == 1 || !(prose.is_empty() || prose.ends_with('\n'));
                let read = match body.strip_prefix(FUNCTION) {
                    Some(_) if tag == FUNCTION && is_mention => None,
                    Some(function) => Some(tagged_call(function)),
                    None => json_call(body),
                };
                match read {
                    Some((call, after)) => (rest, ()) = (after, calls.push(call)),
                    None => prose.push_str(tag),
                }
            }
        }
        has_thought |= tag == THINK || tag == END_THINK;
    }
    prose.push_str(rest);
    (calls, prose.trim().to_owned())
}

fn next_tag(text: &str, tags: &[&'static str]) -> Option<(usize, &'static str)> {
    text.match_indices('<')
        .find_map(|(at, _)| Some((at, *tags.iter().find(|tag| text[at..].starts_with(**tag))?)))
}

/// Reads `{"name": …, "arguments": …}</tool_call>`. `None` is a tag that the model only mentions.
fn json_call(body: &str) -> Option<(Found, &str)> {
    let looks_like_call =
        body.is_empty() || body.starts_with(['{', '[']) || body.starts_with("```");
    let end = if looks_like_call {
        tag_outside_strings(body)
    } else {
        next_tag(body, &[CLOSE, OPEN, END_THINK])
    };
    let mut call = Found { name: guess_name(body), ..Found::default() };
    match end {
        Some((at, CLOSE)) => {
            if let Err(why) = read_object(&body[..at], &mut call) {
                let message = format!(
                    "The call must be one JSON object with `name` and `arguments`, but {why}."
                );
                call.refusal = Some(ToolError::invalid_arguments(message));
            }
            Some((call, &body[at + CLOSE.len()..]))
        }
        _ if !looks_like_call => None,
        end => {
            call.cut_off();
            Some((call, end.map_or("", |(at, _)| &body[at..])))
        }
    }
}

/// A string argument may itself hold a closing tag.
fn tag_outside_strings(body: &str) -> Option<(usize, &'static str)> {
    let (mut quote, mut escaped) = (None, false);
    for (at, byte) in body.bytes().enumerate() {
        match (quote, byte) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(_), b'\\') => escaped = true,
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'<') => {
                if let Some(tag) =
                    [CLOSE, OPEN, END_THINK].into_iter().find(|tag| body[at..].starts_with(tag))
                {
                    return Some((at, tag));
                }
            }
            _ => {}
        }
    }
    None
}

fn read_object(text: &str, call: &mut Found) -> Result<(), &'static str> {
    let mut repairs = Vec::new();
    let parsed =
        parse::arguments(text, DEEPEST, &mut repairs).map_err(|error| match error.flaw {
            Flaw::Incomplete => "it is incomplete",
            Flaw::DuplicateKey => "a key appears twice",
            Flaw::SeveralObjects => "it holds more than one, and each needs its own tags",
            Flaw::TooDeep => "it is nested too deep",
            _ => "it is not",
        })?;
    let Json::Object(members) = parsed else { return Err("it is not") };
    let (mut arguments, mut has_label) = (None, false);
    call.repair = repairs.first().copied();
    call.name.clear();
    for (key, value) in members {
        match (key.as_str(), value) {
            ("name", Json::String(name)) => call.name = name,
            ("arguments" | "parameters", Json::String(text)) if arguments.is_none() => {
                arguments = Some(text)
            }
            ("arguments" | "parameters", value) if arguments.is_none() => {
                arguments = Some(value.to_string())
            }
            ("id" | "type", _) => has_label = true,
            _ => return Err("it has other keys"),
        }
    }
    // With no `arguments`, `id` may be an argument in the wrong place.
    if has_label && arguments.is_none() {
        return Err("it has no `arguments`");
    }
    call.arguments = arguments.unwrap_or_default();
    Ok(())
}

/// The name of a call that may not parse, so that its refusal can be logged under its tool.
fn guess_name(body: &str) -> String {
    let start = &body[..body.floor_char_boundary(200)];
    start
        .split_once("\"name\"")
        .and_then(|(_, after)| after.split('"').nth(1))
        .unwrap_or_default()
        .into()
}

/// Reads `f><parameter=x>1</parameter></function>`, after `<function=`.
fn tagged_call(text: &str) -> (Found, &str) {
    let (name, mut rest) = text.split_once('>').unwrap_or(("", ""));
    let (mut call, mut pairs) =
        (Found { name: name.trim().into(), ..Found::default() }, Vec::new());
    while let Some(parameter) = rest.trim_start().strip_prefix(PARAMETER) {
        let (key, after) = parameter.split_once('>').unwrap_or_default();
        // A value may hold the closing tag too. The real one is followed by another tag.
        let mut ends = after
            .match_indices("</parameter>")
            .map(|(at, tag)| (&after[..at], &after[at + tag.len()..]));
        let is_real = |next: &str| next.starts_with(PARAMETER) || next.starts_with("</function>");
        let (value, next) = ends.find(|(_, next)| is_real(next.trim_start())).unwrap_or_default();
        let value =
            value.strip_prefix("\r\n").or_else(|| value.strip_prefix('\n')).unwrap_or(value);
        let value =
            value.strip_suffix("\r\n").or_else(|| value.strip_suffix('\n')).unwrap_or(value);
        if value.contains(PARAMETER) || value.contains("\n</function>") {
            call.refusal = Some(ToolError::invalid_arguments(
                "A `<parameter=…>` is not closed, so the call did not run.",
            ));
        }
        pairs.push((key.trim().to_owned(), value.to_owned()));
        rest = next;
    }
    call.untyped = Some(pairs);
    match rest.trim_start().strip_prefix("</function>") {
        Some(after) => (call, after.trim_start().strip_prefix(CLOSE).unwrap_or(after)),
        None => {
            call.cut_off();
            (call, rest.split_once(CLOSE).map_or("", |(_, after)| after))
        }
    }
}
