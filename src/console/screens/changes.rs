//! The boxes in which an approver changes arguments, and what is read back from them.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::console::fields::Fields;
use crate::console::view::arguments::members;
use crate::console::view::text::{escaped_json, has_unseen, shown};
use crate::{ApprovalRequest, Registry};

pub(super) struct Editor(Vec<Parameter>);

struct Parameter {
    name: String,
    notation: Notation,
    /// What the box holds at first.
    original: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Notation {
    Text,
    Json,
}

impl Editor {
    pub(super) fn new(registry: &Registry, request: &ApprovalRequest) -> Self {
        let redacted = registry.redact(request.arguments());
        let given = members(&redacted).unwrap_or_default();
        let schema = registry.schema(request.tool()).unwrap_or_default();
        let parameter = |name: &str| {
            let json = given.get(name).map(|value| value.get()).filter(|json| *json != "null");
            Parameter::new(name, json, &schema["properties"][name]["type"])
        };
        Self(request.editable().map(parameter).collect())
    }

    /// `typed` is what the person sent last, if it was refused.
    pub(super) fn boxes(&self, typed: Option<&Fields>) -> Markup {
        html! {
            @for (at, parameter) in self.0.iter().enumerate() {
                @let value = typed.and_then(|form| form.exact(&field(at))).unwrap_or(&parameter.original);
                label {
                    (shown(&parameter.name))
                    @if value.contains('\n') || value.len() > 60 {
                        // A browser drops the line break that follows the tag.
                        textarea name=(field(at)) rows="4" { "\n" (value) }
                    } @else {
                        input name=(field(at)) value=(value) autocomplete="off";
                    }
                }
            }
        }
    }

    /// The boxes that were changed, as a JSON object. The others keep their exact values, hidden
    /// ones too.
    pub(super) fn changes(&self, form: &Fields) -> Option<String> {
        let changed = |(at, parameter): (usize, &Parameter)| {
            // A browser sends each line break as CR LF.
            let typed = form.exact(&field(at))?.replace("\r\n", "\n");
            if typed == parameter.original {
                return None;
            }
            Some((parameter.name.clone(), parameter.read(&typed)?))
        };
        let changes: BTreeMap<_, _> = self.0.iter().enumerate().filter_map(changed).collect();
        serde_json::to_string(&changes).ok().filter(|_| !changes.is_empty())
    }
}

impl Parameter {
    fn new(name: &str, json: Option<&str>, schema_type: &Value) -> Self {
        let takes_text = schema_type == "string"
            || schema_type.as_array().is_some_and(|types| types.contains(&"string".into()));
        let text = json.and_then(|json| serde_json::from_str::<String>(json).ok());
        let (notation, original) = match (text, json) {
            (Some(text), _) if !has_unseen(&text) => (Notation::Text, text),
            (_, Some(json)) => (Notation::Json, escaped_json(json)),
            (_, None) if takes_text => (Notation::Text, String::new()),
            (_, None) => (Notation::Json, String::new()),
        };
        Self { name: name.into(), notation, original }
    }

    /// What is not JSON goes on as text, so that the tool's schema says what is wrong with it.
    fn read(&self, typed: &str) -> Option<Box<RawValue>> {
        let json = match self.notation {
            Notation::Json if typed.trim().is_empty() => serde_json::from_str("null").ok(),
            Notation::Json => serde_json::from_str(typed).ok(),
            Notation::Text => None,
        };
        json.or_else(|| serde_json::value::to_raw_value(typed).ok())
    }
}

/// By position, since a parameter's name may hold anything.
fn field(at: usize) -> String {
    format!("value-{at}")
}
