//! A tool's two labels. Manifests store these forms.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Who may have written a tool's result: the `result` of `flow(…)`.
///
/// ```
/// use funccall::{DynamicToolBuilder, Sink, Trust};
///
/// fn label_inbox(tool: DynamicToolBuilder) -> DynamicToolBuilder {
///     tool.read_only().flow(Trust::Untrusted, Sink::never())
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trust {
    /// Only your app and its user. That goes for the tool's error messages too.
    Trusted,
    /// Anyone: it may be a mail, a web page or a customer's ticket.
    Untrusted,
}

/// Whether a tool can send anything anywhere: the `sink` of `flow(…)`.
///
/// ```
/// use funccall::{DynamicToolBuilder, Sink, Trust};
///
/// fn label(send_mail: DynamicToolBuilder) -> DynamicToolBuilder {
///     send_mail.flow(Trust::Trusted, Sink::except(["subject", "body"]))
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sink(pub(super) Rule);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Rule {
    Never,
    Always,
    Except(BTreeSet<String>),
}

impl Sink {
    /// It sends nothing out, so it is never held. The tool must be read-only.
    pub fn never() -> Self {
        Self(Rule::Never)
    }

    /// Once untrusted content has been read, every call is held.
    pub fn always() -> Self {
        Self(Rule::Always)
    }

    /// Once untrusted content has been read, a call is held unless each of its values is known. The
    /// `free` parameters may hold any text but a new link.
    pub fn except(free: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(Rule::Except(free.into_iter().map(|name| name.as_ref().to_owned()).collect()))
    }

    /// Whether this lets any call run that `old` held.
    pub(super) fn is_looser_than(&self, old: &Self) -> bool {
        match (&old.0, &self.0) {
            (Rule::Never, _) | (_, Rule::Always) => false,
            (Rule::Except(old), Rule::Except(new)) => !new.is_subset(old),
            (Rule::Always, _) | (_, Rule::Never) => true,
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Label {
    pub(super) result: Trust,
    pub(super) sink: Sink,
}

impl Trust {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Trusted => "trusted",
            Self::Untrusted => "untrusted",
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Never => f.write_str("never"),
            Self::Always => f.write_str("always"),
            Self::Except(free) => {
                write!(f, "except({})", Vec::from_iter(free.iter().map(String::as_str)).join(", "))
            }
        }
    }
}
