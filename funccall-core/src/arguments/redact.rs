//! Takes secrets out of arguments, and out of error text that repeats them.

use super::json::Json;
use crate::schema::place::Place;
use crate::secret::REDACTED;

pub(crate) const DEFAULT_KEYS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "api_key",
    "apikey",
    "access_key",
    "private_key",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "pin",
    "cvv",
    "cvc",
    "card_number",
    "ssn",
    "phone",
];

/// Shorter values occur in any text by chance.
const SHORTEST_SCRUBBED: usize = 3;
/// Bytes of text times the number of secrets, past which the text is dropped whole.
const MOST_SCRUB_WORK: usize = 1 << 24;

/// Key names whose values are kept out of logs, matched by whole word.
#[derive(Default)]
pub(crate) struct SensitiveKeys(Vec<String>);

impl SensitiveKeys {
    pub(crate) fn new(names: &[&str]) -> Self {
        Self(names.iter().map(|name| words(name)).collect())
    }

    pub(crate) fn extend(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        self.0.extend(names.into_iter().map(|name| words(name.as_ref())));
    }

    pub(super) fn matches(&self, key: &str) -> bool {
        let key = words(key);
        self.0.iter().any(|name| key.contains(name))
    }
}

/// `_api_key_` for `api_key`, `apiKey`, `APIKey`, `api-key` and `apiKey2`.
fn words(name: &str) -> String {
    let mut words = String::from('_');
    let mut chars = name.chars().peekable();
    let mut previous = '_';
    while let Some(c) = chars.next() {
        let starts_word = c.is_uppercase()
            && (previous.is_lowercase() || chars.peek().is_some_and(|next| next.is_lowercase()));
        if (starts_word || !c.is_alphabetic()) && !words.ends_with('_') {
            words.push('_');
        }
        if c.is_alphabetic() {
            words.extend(c.to_lowercase());
        }
        previous = c;
    }
    if !words.ends_with('_') {
        words.push('_');
    }
    words
}

/// Replaces each secret in `value`, and hands what it took out to `taken`. Without `place`, the
/// schema marks nothing.
pub(crate) fn redact(
    value: &mut Json,
    place: Option<&Place<'_>>,
    keys: &SensitiveKeys,
    taken: &mut Vec<Json>,
) {
    if place.is_some_and(Place::is_secret) {
        return take(value, taken);
    }
    match (value, place) {
        (Json::Object(members), _) => {
            for (key, value) in members {
                if keys.matches(key) {
                    take(value, taken);
                } else {
                    redact(value, place.map(|place| place.member(key)).as_ref(), keys, taken);
                }
            }
        }
        (Json::Array(items), Some(place)) => {
            place.for_each_item(items, |item, place| redact(item, Some(place), keys, taken));
        }
        (Json::Array(items), None) => {
            items.iter_mut().for_each(|item| redact(item, None, keys, taken))
        }
        _ => {}
    }
}

fn take(value: &mut Json, taken: &mut Vec<Json>) {
    if *value != Json::Null {
        taken.push(std::mem::replace(value, Json::String(REDACTED.into())));
    }
}

/// How each secret would be spelt in a message: plainly, by `Debug`, and as JSON. Longest first.
pub(super) fn spellings(mut secrets: Vec<Json>) -> Vec<String> {
    let mut spellings = Vec::new();
    while let Some(secret) = secrets.pop() {
        match secret {
            Json::Array(items) => secrets.extend(items),
            Json::Object(members) => secrets.extend(members.into_iter().map(|(_, value)| value)),
            Json::Number(text) => spellings.push(text),
            Json::String(text) => {
                let quoted = [format!("{text:?}"), serde_json::Value::from(&*text).to_string()];
                spellings.extend(quoted.map(|quoted| quoted[1..quoted.len() - 1].to_owned()));
                spellings.push(text);
            }
            Json::Null | Json::Bool(_) => {}
        }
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
    spellings.iter().fold(text.to_owned(), |text, secret| text.replace(secret, REDACTED))
}
