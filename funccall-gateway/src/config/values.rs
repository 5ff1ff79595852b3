//! The kinds of value that several keys take. `reader` knows each by the `format` in its schema.

use std::ops::Deref;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

pub(super) const TEXT: &str = "text-with-variables";
pub(super) const SECRET: &str = "variable";
pub(super) const TIME: &str = "length-of-time";

// It may hold a secret, so it has no `Debug`, and no error shows it.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("format" = TEXT))]
pub struct Text(String);

// It must come from a variable, so that the config can be committed.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("format" = SECRET))]
pub struct Secret(String);

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[schemars(extend("format" = TIME))]
pub struct Time(
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    pub Duration,
);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum OneOrMore<T> {
    More(Vec<T>),
    One(T),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum OrSwitch<T> {
    Switch(bool),
    Value(T),
}

fn duration<'de, D: Deserializer<'de>>(text: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(text)?).map_err(serde::de::Error::custom)
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Deref for Secret {
    type Target = str;

    /// A value that comes from a file often ends in a line break.
    fn deref(&self) -> &str {
        self.0.trim()
    }
}

impl<T> Deref for OneOrMore<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::More(all) => all,
            Self::One(one) => std::slice::from_ref(one),
        }
    }
}

impl<T> Default for OneOrMore<T> {
    fn default() -> Self {
        Self::More(Vec::new())
    }
}

impl<T> OrSwitch<T> {
    /// The option's settings, where `true` stands for the `usual` ones.
    pub fn or<'a>(&'a self, usual: &'a T) -> Option<&'a T> {
        match self {
            Self::Switch(is_on) => is_on.then_some(usual),
            Self::Value(value) => Some(value),
        }
    }
}

/// The one of `known` that `typed` is a slip for, if any.
pub fn closest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distances =
        known.map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name));
    distances
        .filter(|(distance, name)| *distance <= name.len().div_ceil(4))
        .min()
        .map(|(_, name)| name)
}
