//! A reply as every format's reader hands it over.

use std::collections::HashSet;

use serde_json::Value;

use super::{Found, Stop, envelope};
use crate::Call;
use crate::text::random_id;

#[derive(Clone, Default)]
pub(crate) struct Reply {
    pub(crate) calls: Vec<Found>,
    pub(crate) assistant: Vec<Value>,
    pub(crate) text: String,
    pub(crate) stop_reason: Option<String>,
    ids: HashSet<String>,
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
    /// A reply that another client has read, and keeps in a history of its own.
    pub(crate) fn parsed(calls: impl IntoIterator<Item = Call>, stop: Stop) -> Self {
        let mut reply =
            Self { calls: calls.into_iter().map(Found::from).collect(), ..Self::default() };
        stop.apply(&mut reply);
        reply
    }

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

    /// Applies the provider's reason for stopping, if it gave one.
    pub(super) fn stop(mut self, reason: &Value, normal: &[&str], cut_off: &[&str]) -> Self {
        if let Some(reason) = envelope::text(reason) {
            self.stop_reason = Some(reason.into());
            Stop::of(reason, normal, cut_off).apply(&mut self);
        }
        self
    }
}
