//! The differences between two manifest entries of one tool, in words.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;

/// In the order in which a report lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Risk {
    Looser,
    /// Stored idempotency keys would not be found.
    KeysMiss,
    Other,
}

impl Risk {
    pub(crate) fn looser_if(is_looser: bool) -> Self {
        if is_looser { Self::Looser } else { Self::Other }
    }

    /// For an upper bound, where `None` is no bound at all.
    pub(crate) fn of_bound(old: Option<u64>, new: Option<u64>) -> Self {
        Self::looser_if(new.unwrap_or(u64::MAX) > old.unwrap_or(u64::MAX))
    }
}

pub(crate) struct Change {
    pub(crate) risk: Risk,
    pub(crate) words: String,
}

pub(crate) struct Changes<'a> {
    pub(crate) old_schema: &'a Value,
    pub(crate) new_schema: &'a Value,
    pub(crate) found: Vec<Change>,
}

impl Changes<'_> {
    pub(crate) fn push(&mut self, risk: Risk, words: String) {
        self.found.push(Change { risk, words });
    }

    /// Notes "`what` `old` -> `new`", if the two differ.
    pub(crate) fn note(&mut self, risk: Risk, what: &str, old: impl Display, new: impl Display) {
        let (old, new) = (old.to_string(), new.to_string());
        if old != new {
            self.push(risk, format!("{what} {old} -> {new}").trim_start().into());
        }
    }

    /// Compares lists of the app's own code, which a manifest knows only as text. To lose one is
    /// looser, and so is to change one.
    pub(crate) fn note_code(&mut self, what: &str, old: &[String], new: &[String]) {
        let count = |all: &[String], one: &String| all.iter().filter(|other| *other == one).count();
        let lost: BTreeSet<_> =
            old.iter().filter(|one| count(new, one) < count(old, one)).collect();
        if lost.is_empty() && old != new {
            self.push(Risk::Other, format!("{what} [{}] -> [{}]", old.join(", "), new.join(", ")));
        }
        for one in lost {
            self.push(Risk::Looser, format!("{what} `{one}` was removed"));
        }
    }
}

pub(crate) fn duration(millis: u64) -> String {
    humantime::format_duration(Duration::from_millis(millis)).to_string()
}

/// A value as JSON, or "none".
pub(crate) fn json(value: &impl serde::Serialize) -> String {
    match serde_json::to_string(value) {
        Ok(text) if text != "null" => text,
        _ => "none".into(),
    }
}
