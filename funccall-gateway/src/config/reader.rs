//! Turns the TOML into JSON that fits the config's schema, and notes each part that does not.
//!
//! Serde would stop at the first mistake, and quote its value, which may be a secret.

use std::path::Path;

use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::source::{Mistakes, Place, Source};
use super::values::{SECRET, TEXT, TIME, closest};
use super::variables::{REFERENCE, Unfilled, Variables};

const MOST_SYNTAX_ERRORS: usize = 100;
const ANYTHING: &Value = &Value::Bool(true);

struct Reader<'a> {
    source: Source,
    variables: &'a Variables,
    /// In broken TOML, what seems to be a key may be a piece of a secret.
    is_toml: bool,
}

/// The JSON leaves out each wrong value.
pub(super) fn read(
    path: &Path,
    text: &str,
    variables: &Variables,
) -> Result<(Value, Source), Mistakes> {
    let (root, mut errors) = DeTable::parse_recoverable(text);
    let mut reader =
        Reader { source: Source::new(path, text), variables, is_toml: errors.is_empty() };
    let json = reader.table(root.get_ref(), &super::schema(), &Place::default(), "");
    let mut source = reader.source;
    if !errors.is_empty() {
        // Until it is TOML, any other mistake may be an echo of these.
        source.forget_mistakes();
        let line_of = |error: &toml::de::Error| {
            text[..text.floor_char_boundary(error.span().unwrap_or_default().start)]
                .matches('\n')
                .count()
        };
        errors.truncate(MOST_SYNTAX_ERRORS);
        errors.dedup_by_key(|error| line_of(error));
        for error in &errors {
            let fix =
                fix_for(error.message(), text.split('\n').nth(line_of(error)).unwrap_or_default());
            source.refuse_span(
                None,
                error.span().unwrap_or_default(),
                error.message().into(),
                fix.into(),
            );
        }
        source.verdict()?;
    }
    Ok((json.unwrap_or_default(), source))
}

fn fix_for(error: &str, line: &str) -> &'static str {
    if line.contains(['\u{a0}', '\u{201c}', '\u{201d}']) {
        "this line has a no-break space or a curly quote: type a plain one in its place"
    } else if error.contains("escape") || error.contains("unicode") {
        "write a Windows path between single quotes"
    } else {
        ""
    }
}

impl Reader<'_> {
    /// `help` is that of the nearest key which has any.
    fn value(
        &mut self,
        value: &Spanned<DeValue<'_>>,
        schema: &Value,
        place: &Place,
        help: &str,
    ) -> Option<Value> {
        let (help, forms) = (schema["description"].as_str().unwrap_or(help), forms(schema));
        let (key, span) = (place.key(), value.span());
        if !matches!(value.get_ref(), DeValue::Array(_) | DeValue::Table(_))
            && !may_hold_secret(schema)
        {
            self.source.show(span.clone());
        }
        if self.is_toml && value.get_ref().is_table() {
            self.source.show_if_header(span.clone());
        }
        let Some(form) = forms.iter().find(|form| takes(form, value.get_ref())) else {
            let expected: Vec<_> = forms.iter().filter_map(|form| in_words(form)).collect();
            let what = format!("`{key}` must be {}", expected.join(" or "));
            self.source.refuse_span(Some(place), span, what, help.into());
            return None;
        };
        let read = match value.get_ref() {
            DeValue::Table(table) => return self.table(table, form, place, help),
            DeValue::Array(items) => {
                let item = |(index, item): (usize, &Spanned<DeValue<'_>>)| {
                    self.source.locate(&place.at(index), item.span());
                    self.value(item, form.get("items").unwrap_or(ANYTHING), &place.at(index), help)
                };
                // Not short-circuited, so that each item's mistakes are found.
                let items: Vec<_> = items.iter().enumerate().map(item).collect();
                return items.into_iter().collect();
            }
            DeValue::String(text) if form["format"] == TEXT || form["format"] == SECRET => {
                return Some(self.expand(text, form["format"] == SECRET, place).into());
            }
            DeValue::String(text) if form["format"] == TIME => {
                match humantime::parse_duration(text) {
                    Ok(_) => Ok(Value::from(&**text)),
                    Err(_) => Err("a length of time, such as \"30s\" or \"5min\""),
                }
            }
            DeValue::String(text) => Ok(Value::from(&**text)),
            DeValue::Boolean(is_on) => Ok(Value::from(*is_on)),
            DeValue::Integer(number) => {
                match i64::from_str_radix(number.as_str(), number.radix()) {
                    Ok(number) if form["format"] != "uint32" || u32::try_from(number).is_ok() => {
                        Ok(number.into())
                    }
                    _ => Err("a whole number from 0 to 4 billion"),
                }
            }
            DeValue::Float(number) => {
                let finite = number.as_str().parse().ok().filter(|number: &f64| number.is_finite());
                finite.map(Value::from).ok_or("a finite number")
            }
            DeValue::Datetime(_) => Err("between quotes"),
        };
        let refuse = |expected| {
            self.source.refuse_span(
                Some(place),
                span,
                format!("`{key}` must be {expected}"),
                help.into(),
            );
        };
        read.map_err(refuse).ok()
    }

    fn table(
        &mut self,
        table: &DeTable<'_>,
        form: &Value,
        place: &Place,
        help: &str,
    ) -> Option<Value> {
        let (known, mut json) = (form["properties"].as_object(), Map::new());
        for (key, value) in table {
            let (name, schema) = match known {
                None => (&**key.get_ref(), form.get("additionalProperties").unwrap_or(ANYTHING)),
                Some(known) => match self.known_key(key, known, place) {
                    Some(name) => (name, &known[name]),
                    None => continue,
                },
            };
            self.source.locate(&place.at(name), key.span());
            if self.is_toml || known.is_some() || value.get_ref().is_table() {
                self.source.show(key.span());
            }
            json.extend(
                self.value(value, schema, &place.at(name), help).map(|value| (name.into(), value)),
            );
        }
        let required = form["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let missing: Vec<_> = required.filter(|name| !json.contains_key(*name)).collect();
        for name in &missing {
            if !self.source.has(&place.at(name)) {
                self.source.refuse(place, format!("`{}` has no `{name}`", place.key()), help);
            }
        }
        missing.is_empty().then_some(json.into())
    }

    /// A misspelt key is read as the one that was meant, so that it is one mistake and not two.
    fn known_key<'k>(
        &mut self,
        key: &Spanned<toml::de::DeString<'_>>,
        known: &'k Map<String, Value>,
        place: &Place,
    ) -> Option<&'k str> {
        let (typed, names) = (key.get_ref(), known.keys().map(String::as_str));
        let meant = closest(typed, names.clone());
        if meant != Some(typed) && self.is_toml {
            let fix = match meant {
                Some(meant) => format!("write `{meant}`"),
                None => format!("the keys here are {}", Vec::from_iter(names).join(", ")),
            };
            self.source.show(key.span());
            self.source.refuse_span(
                Some(&place.at(typed)),
                key.span(),
                format!("unknown key `{typed}`"),
                fix,
            );
        }
        meant
    }

    fn expand(&mut self, text: &str, is_secret: bool, place: &Place) -> String {
        if is_secret && REFERENCE.find(text).is_none_or(|found| found.len() != text.len()) {
            let what = format!("`{}` is a secret, and this file is not private", place.key());
            self.source.refuse(place, what, "write \"${NAME}\" here, and `NAME=…` in .env");
        }
        let (expanded, unfilled) = self.variables.expand(text);
        for unfilled in unfilled {
            match unfilled {
                Unfilled::Unset(name) => {
                    let fix = format!("add `{name}=…` to .env, or set it in the environment");
                    self.source.refuse(place, format!("the variable `{name}` is not set"), fix);
                }
                Unfilled::Malformed => {
                    let fix = "write `${NAME}`, with letters, digits and `_`, or `$${` for the characters themselves";
                    self.source.refuse(place, "this is not a variable's name", fix);
                }
            }
        }
        expanded
    }
}

/// The schemas of which a value may fit any one.
fn forms(schema: &Value) -> Vec<&Value> {
    match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        Some(choices) => choices.iter().flat_map(forms).collect(),
        None => vec![schema],
    }
}

/// A constant of any kind may be one too, as may whatever was written in place of a server.
fn may_hold_secret(schema: &Value) -> bool {
    forms(schema).iter().any(|form| {
        let properties = form["properties"].as_object().into_iter().flat_map(Map::values);
        let inner = [&form["items"], &form["additionalProperties"]].into_iter().chain(properties);
        let is_marked = *form == ANYTHING || form["format"] == TEXT || form["format"] == SECRET;
        is_marked || inner.filter(|inner| inner.is_object()).any(may_hold_secret)
    })
}

/// An optional value's type is a list, of its own and `null`.
fn kind(form: &Value) -> Option<&str> {
    form["type"].as_str().or(form["type"][0].as_str())
}

fn takes(form: &Value, value: &DeValue<'_>) -> bool {
    match (kind(form), value) {
        (Some("string"), DeValue::String(text)) => {
            form["enum"].as_array().is_none_or(|words| words.iter().any(|word| word == &**text))
        }
        (None, _)
        | (Some("boolean"), DeValue::Boolean(_))
        | (Some("integer" | "number"), DeValue::Integer(_))
        | (Some("number"), DeValue::Float(_))
        | (Some("array"), DeValue::Array(_))
        | (Some("object"), DeValue::Table(_)) => true,
        _ => false,
    }
}

fn in_words(form: &Value) -> Option<String> {
    if let Some(words) = form["enum"].as_array() {
        let words = words.iter().filter(|word| word.is_string()).map(Value::to_string);
        return Some(Vec::from_iter(words).join(" or "));
    }
    let words = match kind(form)? {
        "string" => "text between quotes",
        "boolean" => "true or false",
        "integer" => "a whole number",
        "number" => "a number",
        "array" => "a list",
        "object" => "a table",
        _ => return None,
    };
    Some(words.into())
}
