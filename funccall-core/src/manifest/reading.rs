//! The options that say how a tool's schema is read. Each is written only where it is used.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::guards::changes::{Changes, Risk, json};
use crate::schema::source::Reading;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredReading {
    #[serde(default, skip_serializing_if = "Not::not")]
    closed: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    format_as_hint: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    backtracking_steps: Option<u32>,
}

impl StoredReading {
    pub(super) fn of(reading: Reading) -> Self {
        Self {
            closed: reading.is_closed,
            format_as_hint: reading.format_is_hint,
            backtracking_steps: reading.pattern_steps,
        }
    }

    pub(super) fn compare(old: &Self, new: &Self, changes: &mut Changes<'_>) {
        changes.note(Risk::looser_if(old.closed), "closed", old.closed, new.closed);
        let (was, is) = (old.format_as_hint, new.format_as_hint);
        changes.note(Risk::looser_if(is), "format_as_hint", was, is);
        let (was, is) = (old.backtracking_steps, new.backtracking_steps);
        changes.note(Risk::looser_if(is > was), "backtracking_steps", json(&was), json(&is));
    }
}
