//! One call as a reply spells it, and its way back to the tool's own names.

use serde_json::Value;

use super::Format;
use crate::arguments::json::Json;
use crate::arguments::parse;
use crate::names::portable_parameter_name;
use crate::schema::place::Place;
use crate::settings::Settings;
use crate::{Call, ToolError, ToolInfo};

/// One call in a reply.
#[derive(Clone, Default)]
pub(crate) struct Found {
    /// As the model wrote it.
    pub(crate) name: String,
    /// Never one that was made up.
    pub(super) provider_id: Option<String>,
    /// What the result is addressed to, or `null`.
    pub(super) address: Value,
    pub(super) arguments: String,
    /// Values that came as bare text, whose types only the schema can tell.
    pub(super) untyped: Option<Vec<(String, String)>>,
    /// What had to be repaired before the arguments could be taken out of the call.
    pub(super) repair: Option<&'static str>,
    pub(crate) refusal: Option<ToolError>,
}

impl From<Call> for Found {
    fn from(call: Call) -> Self {
        Self {
            name: call.name,
            address: call.id.clone().into(),
            provider_id: call.id,
            arguments: call.arguments,
            ..Self::default()
        }
    }
}

impl Found {
    pub(super) fn cut_off(&mut self) {
        let message = "The call is incomplete: the reply was cut off, so it did not run. Send it again, shorter if need be.";
        self.refusal = Some(ToolError::invalid_arguments(message));
    }

    /// The call as `tool` knows it: under its real names, and with bare values typed.
    pub(crate) fn take_call(
        &mut self,
        format: Option<Format>,
        tool: Option<&ToolInfo>,
        settings: &Settings,
    ) -> Call {
        if let Some(repair) = self.repair.filter(|_| !settings.convert_arguments) {
            self.refusal.get_or_insert_with(|| parse::refuse_repair(repair));
        }
        let place = Place::root(tool.map_or(&Value::Bool(true), ToolInfo::schema));
        let text = std::mem::take(&mut self.arguments);
        let arguments = match self.untyped.take() {
            Some(pairs) => typed_object(pairs, &place, settings),
            None => with_real_names(&text, format, &place, settings).unwrap_or(text),
        };
        let mut call = Call::new(tool.map_or(self.name.as_str(), ToolInfo::name), arguments);
        call.id = self.provider_id.take();
        call
    }
}

/// The arguments with renamed parameters named back, or `None` to leave them as they are.
fn with_real_names(
    text: &str,
    format: Option<Format>,
    place: &Place<'_>,
    settings: &Settings,
) -> Option<String> {
    let keeps = format.map(|format| format.wire().rules(false).parameter_name);
    let renamed: Vec<_> = place
        .declared()
        .filter(|real| !keeps.is_some_and(|keeps| keeps(real)))
        .map(|real| (portable_parameter_name(real), real))
        .filter(|(exported, real)| {
            exported != real && !place.declared().any(|name| name == exported)
        })
        .collect();
    if renamed.is_empty() || text.len() > settings.max_argument_bytes {
        return None;
    }
    let mut repairs = Vec::new();
    let Json::Object(mut members) =
        parse::arguments(text, settings.max_depth, &mut repairs).ok()?
    else {
        return None;
    };
    let mut has_changed = false;
    for (key, _) in &mut members {
        if let Some((_, real)) = renamed.iter().find(|(exported, _)| exported == key) {
            *key = (*real).into();
            has_changed = true;
        }
    }
    let may_respell = settings.convert_arguments || repairs.is_empty();
    (has_changed && may_respell).then(|| Json::Object(members).to_string())
}

fn typed_object(pairs: Vec<(String, String)>, place: &Place<'_>, settings: &Settings) -> String {
    let member = |(name, text): (String, String)| {
        let value = typed(text, &place.member(&name), settings.max_depth);
        (name, value)
    };
    Json::Object(pairs.into_iter().map(member).collect()).to_string()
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
