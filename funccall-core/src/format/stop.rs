//! Why a reply ended, and which of its calls that keeps from running.

use super::Reply;
use crate::ToolError;
use crate::text::quoted;

/// Why a model's reply ended, for [`Toolbox::answer`](crate::Toolbox::answer).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// The model finished, so every call may run.
    Complete,
    /// The reply reached a token limit. Its last call does not run, nor any with empty arguments.
    CutOff,
    /// A content filter ended the reply, or a reason that you do not know. No call runs.
    Refused,
}

impl Stop {
    /// Reads a provider's word. One that is not known to be harmless stops every call.
    pub(super) fn of(reason: &str, normal: &[&str], cut_off: &[&str]) -> Self {
        let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(reason));
        if is_among(cut_off) {
            Self::CutOff
        } else if is_among(normal) {
            Self::Complete
        } else {
            Self::Refused
        }
    }

    /// Marks the calls that must not run.
    pub(super) fn apply(self, reply: &mut Reply) {
        let last = reply.calls.len().saturating_sub(1);
        for (index, call) in reply.calls.iter_mut().enumerate() {
            match self {
                Self::Complete => {}
                // An earlier call is whole if it parses, but empty text would parse too.
                Self::CutOff if index < last && !matches!(call.arguments.trim(), "" | "null") => {}
                Self::CutOff => call.cut_off(),
                Self::Refused => call.refusal = Some(refusal(reply.stop_reason.as_deref())),
            }
        }
    }
}

fn refusal(reason: Option<&str>) -> ToolError {
    let how =
        reason.map_or("before it was complete".into(), |word| format!("with {}", quoted(word)));
    ToolError::invalid_arguments(format_args!(
        "The provider ended the reply {how}, so this call did not run."
    ))
}
