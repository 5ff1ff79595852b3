//! Changes each schema in a document, and keeps its references pointing at the same schemas.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::place::Keywords;
use super::{NAMED, NESTED};

/// What is percent-encoded when a JSON Pointer becomes a `$ref`.
const NOT_IN_FRAGMENTS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'~').remove(b'$').remove(b'_').remove(b'-');

/// The schema in hand, and the changes of place so far.
pub(crate) struct Site<'a> {
    pub(crate) pointer: &'a str,
    moves: &'a mut Vec<Move>,
}

struct Move {
    from: String,
    to: String,
}

impl Site<'_> {
    /// Says that something has moved within this schema. Both are JSON Pointers from it.
    pub(crate) fn moved(&mut self, from: &str, to: &str) {
        let [from, to] = [from, to].map(|path| format!("{}/{path}", self.pointer));
        self.moves.push(Move { from, to });
    }
}

/// Calls `change` on each schema, the inner ones first.
pub(crate) fn each(root: &mut Value, mut change: impl FnMut(&mut Keywords, &mut Site<'_>)) {
    let mut moves = Vec::new();
    for pointer in &pointers(root) {
        if let Some(Value::Object(schema)) = at_mut(root, pointer) {
            change(schema, &mut Site { pointer, moves: &mut moves });
        }
    }
    if !moves.is_empty() {
        redirect(root, &moves);
    }
}

/// Where each schema is, the inner ones first. Some are only found through a reference, as those
/// under OpenAPI's `components` are.
pub fn pointers(root: &Value) -> Vec<String> {
    let (mut seen, mut waiting) = (HashSet::new(), vec![(String::new(), root)]);
    let mut all = Vec::new();
    while let Some((pointer, schema)) = waiting.pop() {
        if !seen.insert(std::ptr::from_ref(schema)) {
            continue;
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let inside = |step: &str| [&pointer, keyword.as_str(), step].join("/");
            match value {
                Value::String(reference) if keyword == "$ref" => {
                    let found = |target: String| root.pointer(&target).map(|it| (target, it));
                    waiting.extend(decoded(reference).and_then(found));
                }
                Value::Object(named) if NAMED.contains(&keyword.as_str()) => {
                    waiting.extend(named.iter().map(|(name, it)| (inside(&escaped(name)), it)));
                }
                _ if !NESTED.contains(&keyword.as_str()) => {}
                Value::Array(list) => {
                    let items = list.iter().enumerate();
                    waiting.extend(items.map(|(index, it)| (inside(&index.to_string()), it)));
                }
                _ => waiting.push((format!("{pointer}/{keyword}"), value)),
            }
        }
        all.push(pointer);
    }

    // Longest first: a schema's pointer is longer than that of any schema around it.
    all.sort_unstable_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
    all
}

/// As `Value::pointer`, for one that [`pointers`] gave. That method copies each step twice, which was
/// most of the time that a large schema took to register.
pub(crate) fn at<'v>(root: &'v Value, pointer: &str) -> Option<&'v Value> {
    pointer.split('/').skip(1).try_fold(root, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(&*unescaped(step)),
    })
}

pub(crate) fn at_mut<'v>(root: &'v mut Value, pointer: &str) -> Option<&'v mut Value> {
    pointer.split('/').skip(1).try_fold(root, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        _ => value.get_mut(&*unescaped(step)),
    })
}

fn unescaped(step: &str) -> Cow<'_, str> {
    if step.contains('~') { step.replace("~1", "/").replace("~0", "~").into() } else { step.into() }
}

/// A key as one step of a JSON Pointer.
pub(crate) fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// The `$ref` that names `pointer`.
pub(crate) fn reference_to(pointer: &str) -> String {
    format!("#{}", utf8_percent_encode(pointer, NOT_IN_FRAGMENTS))
}

/// The JSON Pointer that a local `$ref` names.
pub(crate) fn decoded(reference: &str) -> Option<String> {
    Some(percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?.into_owned())
}

/// Points each `$ref` in `value` at where its target is after `moves`.
fn redirect(value: &mut Value, moves: &[Move]) {
    if let Some(reference) = value.get_mut("$ref")
        && let Some(old) = reference.as_str().and_then(decoded)
    {
        let follow = |pointer: String, Move { from, to }: &Move| match pointer.strip_prefix(from) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{to}{rest}"),
            _ => pointer,
        };
        let new = moves.iter().fold(old.clone(), follow);
        if new != old {
            *reference = reference_to(&new).into();
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redirect(item, moves)),
        Value::Object(members) => members.values_mut().for_each(|item| redirect(item, moves)),
        _ => {}
    }
}
