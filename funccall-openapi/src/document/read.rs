//! Reads JSON or YAML text, within limits. An alias counts each time that it is used.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Number;
use serde_saphyr::Error as YamlError;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use super::Node;

const MOST_BYTES: usize = 64 << 20;
const MOST_VALUES: usize = 4_000_000;
const MOST_DEPTH: usize = 100;
/// The most that a YAML document's aliases may repeat, in values and in the ends of collections.
const MOST_REPEATED: usize = 1_000_000;

/// The error completes "the OpenAPI document …".
pub(super) fn read(text: &str) -> Result<Node, String> {
    if text.len() > MOST_BYTES {
        return Err(format!("is larger than the limit of {} MiB", MOST_BYTES >> 20));
    }
    let text = text.trim_start_matches('\u{feff}');
    let used = Used::default();
    let reader = Reader { used: &used, depth: 0 };
    let start = text.trim_start();
    if start.is_empty() {
        return Err("is empty".into());
    }
    // A comment before JSON is a mistake in JSON, and not the start of YAML.
    if ["{", "//", "/*"].iter().any(|it| start.starts_with(it)) {
        json(text, reader).map_err(|error| format!("cannot be read as JSON: {error}"))
    } else {
        yaml(text, reader).map_err(|error| explain(&error))
    }
}

fn json(text: &str, reader: Reader<'_>) -> serde_json::Result<Node> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let root = reader.deserialize(&mut parser)?;
    parser.end().map(|()| root)
}

fn yaml(text: &str, reader: Reader<'_>) -> Result<Node, YamlError> {
    let options = serde_saphyr::options! {
        // Wide enough that `Reader` refuses first, in the same words as for JSON.
        budget: serde_saphyr::budget! {
            max_events: 4 * MOST_VALUES,
            max_nodes: 2 * MOST_VALUES + 2,
            max_depth: MOST_DEPTH + 2,
            max_aliases: MOST_REPEATED,
            max_anchors: MOST_REPEATED,
            max_recorded_anchor_events: MOST_REPEATED,
            max_recorded_anchor_bytes: MOST_BYTES,
            max_merge_keys: MOST_REPEATED,
            max_total_scalar_bytes: 2 * MOST_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_REPEATED },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // OpenAPI asks for YAML 1.2, where `no`, `007` and `1_000` need no quotes to be text.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // For a key such as `null`.
        null_as_string: true,
        with_snippet: false,
    };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |parser| {
        reader.deserialize(parser)
    })
}

/// The parser words its own limits for programmers.
fn explain(error: &YamlError) -> String {
    let mut cause = error;
    while let YamlError::AliasError { error, .. } = cause {
        cause = error;
    }
    match cause {
        YamlError::Budget { breach: BudgetBreach::RecordedAnchorEvents { .. }, .. }
        | YamlError::AliasReplayLimitExceeded { .. } => {
            format!("has aliases that repeat more than the limit of {MOST_REPEATED} values")
        }
        _ => format!("cannot be read as YAML: {error}"),
    }
}

#[derive(Default)]
struct Used {
    values: Cell<usize>,
    bytes: Cell<usize>,
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    used: &'a Used,
    depth: usize,
}

impl Reader<'_> {
    fn inside<E: Error>(self) -> Result<Self, E> {
        if self.depth == MOST_DEPTH {
            return Err(E::custom(format_args!(
                "it is deeper than the limit of {MOST_DEPTH} levels"
            )));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    fn count_text<E: Error>(self, text: &str) -> Result<(), E> {
        self.used.bytes.update(|bytes| bytes + text.len());
        if self.used.bytes.get() > MOST_BYTES {
            let most = MOST_BYTES >> 20;
            return Err(E::custom(format_args!(
                "its aliases take it past the limit of {most} MiB"
            )));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Node, D::Error> {
        self.used.values.update(|values| values + 1);
        if self.used.values.get() > MOST_VALUES {
            return Err(Error::custom(format_args!(
                "it is past the limit of {MOST_VALUES} values"
            )));
        }
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        Ok(Node::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_i128<E: Error>(self, number: i128) -> Result<Node, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u128<E: Error>(self, number: u128) -> Result<Node, E> {
        self.visit_f64(number as f64)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        Ok(Number::from_f64(number).map_or(Node::Null, Node::Number))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Node, E> {
        self.count_text(text).map(|()| Node::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let (inside, mut items) = (self.inside()?, Vec::new());
        while let Some(item) = list.next_element_seed(inside)? {
            items.push(item);
        }
        Ok(Node::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (inside, mut members) = (self.inside()?, Vec::new());
        while let Some(key) = map.next_key::<Box<str>>()? {
            self.count_text(&key)?;
            members.push((key, map.next_value_seed(inside)?));
        }
        Ok(Node::map(members))
    }
}
