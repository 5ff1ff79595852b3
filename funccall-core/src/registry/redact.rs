//! Readies stored arguments for a screen or a chat.

use crate::Registry;
use crate::arguments::redact::without_sensitive_keys;

impl Registry {
    /// The JSON of an [`ApprovalRequest`](crate::ApprovalRequest)'s or an
    /// [`UnknownOutcome`](crate::UnknownOutcome)'s arguments, with `[redacted]` under each key that
    /// the log hides too. See [`redact_keys`](crate::RegistryBuilder::redact_keys).
    ///
    /// Text that is not JSON gives `null`.
    pub fn redact(&self, arguments: &str) -> String {
        without_sensitive_keys(arguments, &self.backends().settings.sensitive_keys)
    }
}
