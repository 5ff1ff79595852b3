//! Converts a value only where its schema leaves exactly one lossless reading.

use serde_json::Value;

use super::json::{Decimal, Json};
use super::parse;
use super::rule::EXACT;
use crate::schema::place::{Place, Shape};
use crate::text::excerpt;

const MOST_NOTES: usize = 10;

pub(super) struct Converter {
    /// With conversion off, only the `null` that strict mode forces a model to send is taken.
    all_kinds: bool,
    /// The top-level parameter in hand. Deeper keys could be part of a secret.
    parameter: String,
    pub(super) notes: Vec<String>,
    /// A parameter with a fraction where an integer belongs. The validator reads floats, and so
    /// misses one that is very small.
    pub(super) fraction_in: Option<String>,
}

impl Converter {
    pub(super) fn new(all_kinds: bool) -> Self {
        Self { all_kinds, parameter: String::new(), notes: Vec::new(), fraction_in: None }
    }

    pub(super) fn arguments(&mut self, arguments: &mut Json, schema: &Value, depth: usize) {
        if let Json::Object(members) = arguments {
            self.object(members, &Place::root(schema), depth, true);
        }
    }

    /// `depth` is the nesting that this value may still have.
    fn value(&mut self, value: &mut Json, place: &Place<'_>, depth: usize) {
        if let Json::String(text) = value
            && self.all_kinds
            && let Some(reading) = only_reading(text, place, depth)
        {
            let is_string = matches!(reading, Json::String(_));
            self.note(if is_string { "letter case" } else { "value in a string" });
            *value = reading;
        }
        match value {
            Json::Number(text) if !place.allows("number") && place.allows("integer") => {
                let exact = Decimal::parse(text).filter(|exact| !exact.has_fraction());
                if exact.is_none() {
                    self.fraction_in.get_or_insert_with(|| self.parameter.clone());
                }
                let whole = exact.filter(|_| !may_be_rounded(text)).and_then(|exact| exact.whole());
                if let Some(whole) = whole.filter(|whole| self.all_kinds && whole != text) {
                    *text = whole;
                    self.note("whole number as a float");
                }
            }
            Json::Array(items) => {
                place.for_each_item(items, |item, place| {
                    self.value(item, place, depth.saturating_sub(1))
                });
            }
            Json::Object(members) => self.object(members, place, depth, false),
            _ => {}
        }
    }

    fn object(
        &mut self,
        members: &mut Vec<(String, Json)>,
        place: &Place<'_>,
        depth: usize,
        top: bool,
    ) {
        let narrowed = (place.shapes().len() > 1).then(|| place.narrowed(|one| fits(members, one)));
        let likely = narrowed.as_ref().unwrap_or(place);
        members.retain_mut(|(key, value)| {
            if top {
                self.parameter = excerpt(key, 64);
            }
            let inner = likely.member(key);
            let is_required = |shape: &Shape<'_>| shape.required().any(|name| name == key);
            let stands_for_absent = *value == Json::Null
                && !inner.allows("null")
                && place.declared().any(|name| name == key)
                && !likely.shapes().iter().all(is_required);
            if stands_for_absent {
                self.note("null as absent");
            } else {
                self.value(value, &inner, depth.saturating_sub(1));
            }
            !stands_for_absent
        });
    }

    fn note(&mut self, kind: &str) {
        if self.notes.len() < MOST_NOTES {
            let note = format!("{}: {kind}", self.parameter);
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}

/// Whether an object has the keys and the tag of one alternative.
pub(super) fn fits(members: &[(String, Json)], one: &Place<'_>) -> bool {
    let member_fits = |(key, value): &(String, Json)| {
        let inner = one.member(key);
        match value {
            Json::Null => true,
            Json::String(text) => inner.shapes().iter().any(|shape| match shape.choices() {
                Some([Value::String(tag)]) => same_letters(tag, text),
                _ => true,
            }),
            _ => !inner.shapes().is_empty(),
        }
    };
    let is_present = |name: &str| members.iter().any(|(key, _)| key == name);
    one.allows("object")
        && one.shapes().iter().flat_map(Shape::required).all(is_present)
        && members.iter().all(member_fits)
}

/// What a string stands for, if it is not allowed as it is and one other value is.
fn only_reading(text: &str, place: &Place<'_>, depth: usize) -> Option<Json> {
    let mut readings = Vec::new();
    for shape in place.shapes().iter().filter(|shape| shape.allows("string")) {
        for choice in shape.choices()?.iter().filter_map(Value::as_str) {
            if choice == text {
                return None;
            }
            let reading = Json::String(choice.into());
            if same_letters(choice, text) && !readings.contains(&reading) {
                readings.push(reading);
            }
        }
    }
    let parsed = parse::value(text, depth, &mut Vec::new()).ok();
    readings.extend(parsed.filter(|value| {
        !matches!(value, Json::Null | Json::String(_)) && place.allows(value.kind())
    }));
    readings.pop().filter(|_| readings.is_empty())
}

/// Whether a number is what a parser before us, such as `rmcp`'s, makes of a longer one.
fn may_be_rounded(number: &str) -> bool {
    let is_its_spelling =
        |float: f64| serde_json::to_string(&float).is_ok_and(|text| text == number);
    number.parse().is_ok_and(|float: f64| float.abs() >= EXACT && is_its_spelling(float))
}

fn same_letters(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
