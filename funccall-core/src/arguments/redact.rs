//! Takes secrets out of arguments, and out of the errors and results that repeat them.

use std::ops::Range;

use super::credentials::{self, Exceptions};
use super::secret::REDACTED;
use super::sensitive_keys::SensitiveKeys;
use crate::json::Json;
use crate::json::parse;
use crate::registry::settings::DEEPEST;
use crate::schema::place::Place;

/// Shorter values occur in any text by chance.
const SHORTEST_SCRUBBED: usize = 3;

/// This many bytes of a secret's start are taken for the secret.
const TELLING_START: usize = 8;
/// Bytes of text times the number of secrets, past which the text is dropped whole.
const MOST_SCRUB_WORK: usize = 1 << 24;

/// Replaces each secret in `value` and each value under one of `keys`, and hands what it took out to
/// `taken`. Without `place`, the schema marks nothing.
pub(crate) fn redact(
    value: &mut Json,
    place: Option<&Place<'_>>,
    exceptions: &Exceptions<'_>,
    keys: &SensitiveKeys,
    taken: &mut Vec<Json>,
) {
    if place.is_some_and(Place::is_secret) {
        return take(value, taken);
    }
    match value {
        Json::Object(members) => {
            for (key, value) in members {
                let exceptions = exceptions.member(key);
                let is_named_secret = credentials::is_secret(key, value) && !exceptions.cover_it();
                if is_named_secret || keys.matches(key) {
                    take(value, taken);
                } else {
                    let place = place.map(|place| place.member(key));
                    redact(value, place.as_ref(), &exceptions, keys, taken);
                }
            }
        }
        Json::Array(items) => {
            let exceptions = exceptions.item();
            let mut visit = |item: &mut Json, place: Option<&Place<'_>>| {
                redact(item, place, &exceptions, keys, taken);
            };
            match place {
                Some(place) => place.for_each_item(items, |item, place| visit(item, Some(place))),
                None => items.iter_mut().for_each(|item| visit(item, None)),
            }
        }
        _ => {}
    }
}

/// Redacts stored arguments for the audit trail. The marked secrets are already gone.
pub(crate) fn without_sensitive_keys(arguments: &str, keys: &SensitiveKeys) -> String {
    redact_stored(arguments, &Exceptions::default(), keys)
}

/// A record may be older than the rule that makes a secret of a name.
pub(crate) fn redact_stored(
    arguments: &str,
    exceptions: &Exceptions<'_>,
    keys: &SensitiveKeys,
) -> String {
    let Ok(mut tree) = parse::value(arguments, DEEPEST, &mut Vec::new()) else {
        return "null".into();
    };
    redact(&mut tree, None, exceptions, keys, &mut Vec::new());
    tree.to_string()
}

/// Redacts the parts of a result by name, and wherever they repeat what is hidden of the call's
/// stored `arguments`. It is `None` if something might be missed.
pub(crate) fn result_for_a_person(
    parts: &[impl AsRef<str>],
    arguments: &str,
    keys: &SensitiveKeys,
) -> Option<String> {
    // A secret was taken out before they were stored.
    if arguments.contains(REDACTED) {
        return None;
    }
    let redacted = |json: &str, taken: &mut Vec<Json>| {
        let mut tree = parse::value(json, DEEPEST, &mut Vec::new()).ok()?;
        redact(&mut tree, None, &Exceptions::default(), keys, taken);
        Some(tree)
    };
    let mut hidden = Vec::new();
    redacted(arguments, &mut hidden)?;
    let shown = parts.iter().map(AsRef::as_ref).map(|part| match redacted(part, &mut Vec::new()) {
        Some(tree) => Some(tree.to_string()),
        // JSON that was cut, or is set in other text, has names that cannot be read.
        None => (!part.contains("\":")).then(|| part.to_owned()),
    });
    Some(scrub(&shown.collect::<Option<Vec<_>>>()?.join("\n"), &spellings(hidden)))
}

fn take(value: &mut Json, taken: &mut Vec<Json>) {
    if *value != Json::Null {
        taken.push(std::mem::replace(value, Json::String(REDACTED.into())));
    }
}

/// Each text and number among `secrets`, at any depth.
pub(super) fn texts(mut secrets: Vec<Json>) -> Vec<String> {
    let mut texts = Vec::new();
    while let Some(secret) = secrets.pop() {
        match secret {
            Json::Array(items) => secrets.extend(items),
            Json::Object(members) => secrets.extend(members.into_iter().map(|(_, value)| value)),
            Json::Number(text) | Json::String(text) => texts.push(text),
            Json::Null | Json::Bool(_) => {}
        }
    }
    texts
}

/// How each secret would be spelt in a message: plainly, by `Debug`, and as JSON. Longest first.
pub(super) fn spellings(secrets: Vec<Json>) -> Vec<String> {
    let mut spellings = Vec::new();
    for text in texts(secrets) {
        let quoted = [format!("{text:?}"), serde_json::Value::from(&*text).to_string()];
        spellings.extend(quoted.map(|quoted| quoted[1..quoted.len() - 1].to_owned()));
        spellings.push(text);
    }
    spellings.retain(|text| text.len() >= SHORTEST_SCRUBBED && !REDACTED.contains(text));
    spellings.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    spellings.dedup();
    spellings
}

pub(super) fn scrub(text: &str, spellings: &[String]) -> String {
    if text.len().saturating_mul(spellings.len()) > MOST_SCRUB_WORK {
        return REDACTED.into();
    }
    let mut places: Vec<_> = spellings.iter().flat_map(|secret| places_of(secret, text)).collect();
    places.sort_unstable_by_key(|place| place.start);
    let (mut scrubbed, mut done) = (String::new(), 0);
    for place in places {
        if place.start >= done {
            scrubbed.extend([&text[done..place.start], REDACTED]);
        }
        done = done.max(place.end);
    }
    scrubbed + &text[done..]
}

/// Where `text` has the secret, or the start of it: an error may have been cut in its middle.
fn places_of(secret: &str, text: &str) -> Vec<Range<usize>> {
    let head = &secret[..secret.ceil_char_boundary(TELLING_START)];
    let (mut places, mut from) = (Vec::new(), 0);
    while let Some(start) = text[from..].find(head).map(|offset| from + offset) {
        let alike = secret.chars().zip(text[start..].chars()).take_while(|(a, b)| a == b);
        let end = start + alike.map(|(letter, _)| letter.len_utf8()).sum::<usize>();
        places.push(start..end);
        from = end;
    }
    // A false start may have run into the whole secret, and so hidden it from the loop.
    places.extend(text.match_indices(secret).map(|(start, _)| start..start + secret.len()));
    places
}
