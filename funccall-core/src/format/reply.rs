//! A reply as every format's reader hands it over.

use std::collections::HashSet;

use serde_json::Value;

use super::Format;
use super::envelope;
use crate::ToolError;
use crate::arguments::json::Json;
use crate::arguments::parse;
use crate::names::portable_parameter_name;
use crate::schema::place::Place;
use crate::settings::Settings;
use crate::text::{quoted, random_id};

#[derive(Clone, Default)]
pub(crate) struct Reply {
    pub(crate) calls: Vec<Found>,
    pub(crate) assistant: Vec<Value>,
    pub(crate) text: String,
    pub(crate) stop_reason: Option<String>,
    ids: HashSet<String>,
}

/// One call in a reply.
#[derive(Clone, Default)]
pub(crate) struct Found {
    /// As the model wrote it.
    pub(crate) name: String,
    /// Never one that was made up.
    pub(crate) provider_id: Option<String>,
    /// What the result is addressed to, or `null`.
    pub(super) address: Value,
    pub(super) arguments: String,
    /// Values that came as bare text, whose types only the schema can tell.
    pub(super) untyped: Option<Vec<(String, String)>>,
    /// What had to be repaired before the arguments could be taken out of the call.
    pub(super) repair: Option<&'static str>,
    pub(crate) refusal: Option<ToolError>,
}

/// Where a format keeps the parts of a call.
pub(super) struct Layout {
    pub(super) id: &'static str,
    /// Results are matched by id alone, so a missing one must be made up.
    pub(super) needs_id: bool,
    /// A JSON Pointer to the object that has the name and the arguments.
    pub(super) function: &'static str,
    pub(super) arguments: &'static str,
    /// The history takes the arguments as a string, not as an object.
    pub(super) as_string: bool,
}

/// Nine letters and digits, which is the one form that every server takes.
pub(super) fn new_id() -> String {
    random_id()[..9].to_owned()
}

impl Reply {
    /// Takes the call in `entry`, and leaves `entry` fit for the history.
    pub(super) fn add(&mut self, entry: &mut Value, layout: &Layout) {
        let provider_id = envelope::text(&entry[layout.id]).map(str::to_owned);
        let mut address = provider_id.clone().filter(|id| self.ids.insert(id.clone()));
        if address.is_none() && (layout.needs_id || provider_id.is_some()) {
            address = Some(new_id());
            envelope::set(entry, layout.id, address.clone());
        }
        let mut found = Found { provider_id, address: address.into(), ..Found::default() };
        if let Some(function) = entry.pointer_mut(layout.function) {
            found.name = function["name"].as_str().unwrap_or_default().into();
            found.arguments = envelope::argument_text(&function[layout.arguments]).into();
            let echo = envelope::echo(&found.arguments);
            envelope::set(
                function,
                layout.arguments,
                if layout.as_string { echo.into() } else { envelope::raw(echo) },
            );
        }
        self.calls.push(found);
    }

    /// Applies the stop reason. One that is not known to be harmless stops every call.
    pub(super) fn stop(mut self, reason: &Value, normal: &[&str], cut_off: &[&str]) -> Self {
        let Some(reason) = envelope::text(reason) else { return self };
        let is_among = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(reason));
        let last = self.calls.len().saturating_sub(1);
        for (index, call) in self.calls.iter_mut().enumerate() {
            if is_among(cut_off) {
                // An earlier call is whole if it parses, but empty text would parse too.
                if index == last || call.arguments.trim().is_empty() {
                    call.cut_off();
                }
            } else if !is_among(normal) {
                let message = format!(
                    "The provider ended the reply with {}, so this call did not run.",
                    quoted(reason)
                );
                call.refusal = Some(ToolError::invalid_arguments(message));
            }
        }
        self.stop_reason = Some(reason.into());
        self
    }
}

impl Found {
    pub(super) fn cut_off(&mut self) {
        let message = "The call is incomplete: the reply was cut off, so it did not run. Send it again, shorter if need be.";
        self.refusal = Some(ToolError::invalid_arguments(message));
    }

    /// The argument text, with bare values typed and renamed parameters named back.
    pub(crate) fn take_arguments(
        &mut self,
        format: Format,
        schema: Option<&Value>,
        settings: &Settings,
    ) -> String {
        let place = Place::root(schema.unwrap_or(&Value::Bool(true)));
        if let Some(pairs) = self.untyped.take() {
            let typed = |(name, text): (String, String)| {
                let value = typed(text, &place.member(&name), settings.max_depth);
                (name, value)
            };
            return Json::Object(pairs.into_iter().map(typed).collect()).to_string();
        }
        if let Some(repair) = self.repair.filter(|_| !settings.convert_arguments) {
            self.refusal.get_or_insert_with(|| parse::refuse_repair(repair));
        }
        let text = std::mem::take(&mut self.arguments);
        let accepts = format.wire().rules(false).parameter_name;
        let renamed: Vec<_> = place
            .declared()
            .filter(|name| !accepts(name))
            .map(|name| (portable_parameter_name(name), name))
            .collect();
        if renamed.is_empty() || text.len() > settings.max_argument_bytes {
            return text;
        }
        let mut repairs = Vec::new();
        let parsed = parse::arguments(&text, settings.max_depth, &mut repairs).ok();
        let Some(Json::Object(mut members)) =
            parsed.filter(|_| settings.convert_arguments || repairs.is_empty())
        else {
            return text;
        };
        for (key, _) in &mut members {
            if let Some((_, real)) = renamed
                .iter()
                .find(|(mapped, _)| mapped == key && !place.declared().any(|name| name == key))
            {
                *key = (*real).into();
            }
        }
        Json::Object(members).to_string()
    }
}

/// Bare text is a string, unless it spells a value of another type that the schema allows.
fn typed(text: String, place: &Place<'_>, depth: usize) -> Json {
    match parse::value(&text, depth, &mut Vec::new()) {
        Ok(Json::Null) if place.allows("null") || !place.allows("string") => Json::Null,
        Ok(value)
            if !matches!(value, Json::String(_) | Json::Null) && place.allows(value.kind()) =>
        {
            value
        }
        _ => Json::String(text),
    }
}
