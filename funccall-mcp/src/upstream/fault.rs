//! What went wrong with a connection or a call, and the upstream's text made safe to repeat.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use funccall_core::__private::inert_json;
pub(super) use funccall_core::__private::quote;

use super::limits::Limits;

const CAUSE_CHARS: usize = 1_000;
const NAME_CHARS: usize = 64;

#[derive(Clone)]
pub(super) struct Fault {
    pub(super) kind: Kind,
    /// Completes "The upstream server …" for the model, in words of ours alone.
    pub(super) reason: String,
    /// For the log.
    pub(super) cause: String,
    /// How long the upstream has asked us to wait.
    pub(super) wait: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// No byte of the request left.
    Unreachable,
    /// HTTP 401 or 403, which say that the request was not applied.
    Denied,
    /// HTTP 429.
    Throttled,
    /// The protocol's word for a session that has ended, after which a request is sent on a new one.
    SessionUnknown,
    /// What some servers say in its place. The protocol does not say to send the request again.
    SessionRefused,
    /// The request was not accepted, and may be later.
    Refused,
    /// The request was not accepted, and would not be again.
    Rejected,
    /// The connection is of no more use.
    Lost,
    /// The answer is past a limit, or unreadable, and would be so again.
    Unusable,
    /// Anything else. The connection may go on.
    Unanswered,
}

impl Fault {
    pub(super) fn new(kind: Kind, reason: impl Into<String>, cause: impl Display) -> Self {
        let cause = inert_json(cause.to_string().chars().take(CAUSE_CHARS).collect());
        Self { kind, reason: reason.into(), cause, wait: None }
    }

    pub(super) fn unreachable(cause: impl Display) -> Self {
        Self::new(Kind::Unreachable, "cannot be reached", cause)
    }

    pub(super) fn slow_to_connect(limits: &Limits) -> Self {
        let limit = limits.connect_timeout;
        let reason = format!("did not list its tools within {limit:?} (`connect_timeout`)");
        Self::new(Kind::Unanswered, reason, "time ran out")
    }

    pub(super) fn late(limits: &Limits) -> Self {
        let reason = format!("did not answer within {:?} (`call_timeout`)", limits.call_timeout);
        Self::new(Kind::Unanswered, reason, "time ran out")
    }

    pub(super) fn too_large(limits: &Limits) -> Self {
        let most = limits.max_message_bytes;
        let reason = format!("sent more than {most} bytes (`max_message_bytes`)");
        Self::new(Kind::Unusable, reason, "the answer was dropped")
    }

    pub(super) fn unreadable(cause: impl Display) -> Self {
        Self::new(Kind::Unusable, "sent an answer that cannot be read", cause)
    }

    pub(super) fn too_many_values(most: usize) -> Self {
        let reason = format!("sent more than {most} JSON values (`max_message_values`)");
        Self::new(Kind::Unusable, reason, "the answer was dropped")
    }

    pub(super) fn lost(cause: impl Display) -> Self {
        Self::new(Kind::Lost, "closed the connection", cause)
    }

    /// Our own doing, which says nothing of the connection.
    pub(super) fn withdrawn() -> Self {
        Self::new(Kind::Refused, "was not ready in time", "the call was withdrawn")
    }

    pub(super) fn of_http(error: reqwest::Error) -> Self {
        if error.is_connect() {
            Self::unreachable(causes(&error))
        } else {
            Self::lost(causes(&error))
        }
    }
}

impl Kind {
    /// Whether the upstream may have acted on a request that has left.
    pub(super) fn may_have_run(self) -> bool {
        matches!(self, Self::Lost | Self::Unusable | Self::Unanswered)
    }

    pub(super) fn ends_connection(self) -> bool {
        matches!(self, Self::Unreachable | Self::SessionUnknown | Self::SessionRefused | Self::Lost)
    }
}

/// What lies under `error`. Its own words name the URL, whose query may hold a key.
fn causes(error: &reqwest::Error) -> String {
    let all = std::iter::successors(error.source(), |error| (*error).source());
    all.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// `name`, or a stand-in if it could hold a sentence.
pub(super) fn plain_name(name: &str) -> &str {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.$".contains(&byte);
    if name.len() <= NAME_CHARS && name.bytes().all(is_plain) { name } else { "…" }
}
