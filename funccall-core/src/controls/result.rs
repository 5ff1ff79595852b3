//! What an operator may read of a call's result.

use super::CallHistory;
use crate::arguments::redact::result_for_a_person;
use crate::audit::{AuditEvent, AuditKind};
use crate::backends::Backends;
use crate::guards::idempotency::stored_result;
use crate::{Output, Part, ToolError};

const LONGEST_SHOWN: usize = 8 << 10;
/// To redact a result takes many times its size in memory.
const LONGEST_REDACTED: usize = 256 << 10;

/// The start of a call's result, without what the audit trail hides.
///
/// A value under a secret's name, a doubtful name or one of
/// [`redact_keys`](crate::RegistryBuilder::redact_keys) reads `[redacted]`. So does any repeat of
/// such an argument. Media is left out.
#[derive(Clone, Debug)]
pub struct ResultPreview {
    text: Option<String>,
    is_cut: bool,
}

impl ResultPreview {
    /// Up to 8 KiB of the result, as text or JSON.
    ///
    /// It is `None` if the result cannot be redacted: it is over 256 KiB or is broken JSON, or the
    /// call had a secret, which is not stored and so cannot be looked for.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Whether the result goes on after [`text`](Self::text).
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// From the call's job, or else from its idempotency key. No other result is stored.
    pub(super) async fn find(
        backends: &Backends,
        call: &CallHistory,
    ) -> Result<Option<Self>, ToolError> {
        if let Some(job) = call.job()
            && let Some(output) = job.kept_output().await?
        {
            return Ok(Some(Self::of(backends, &output, job.arguments())));
        }
        let has_result = |event: &&AuditEvent| {
            event.outcome() == Some(Ok(())) || event.kind() == AuditKind::Resolved
        };
        let ending = call.events().iter().rfind(has_result);
        let Some((ending, key)) = ending.zip(ending.and_then(AuditEvent::idempotency_key)) else {
            return Ok(None);
        };
        let found = stored_result(backends, key, ending.time()).await?;
        Ok(found.map(|(output, arguments)| Self::of(backends, &output, &arguments)))
    }

    fn of(backends: &Backends, output: &Output, arguments: &str) -> Self {
        let parts = output.parts();
        let texts: Vec<_> = parts.iter().map(Part::as_text).collect();
        let keys = &backends.settings.sensitive_keys;
        let fits = texts.iter().map(|text| text.len()).sum::<usize>() <= LONGEST_REDACTED;
        let mut text = fits.then(|| result_for_a_person(&texts, arguments, keys)).flatten();
        let is_cut = text.as_ref().is_some_and(|text| text.len() > LONGEST_SHOWN);
        if let Some(text) = &mut text {
            text.truncate(text.floor_char_boundary(LONGEST_SHOWN));
        }
        Self { text, is_cut }
    }
}
