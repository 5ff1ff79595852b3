use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::content::Part;
use crate::{Content, ToolError};

/// What a successful call returned.
///
/// ```
/// let output = funccall::Output::new("It is sunny.")?;
/// assert_eq!(output.json(), r#""It is sunny.""#);
/// assert_eq!(output.text(), "It is sunny.");
/// # Ok::<(), funccall::ToolError>(())
/// ```
#[derive(Clone)]
pub struct Output {
    pub(crate) json: String,
    pub(crate) is_content: bool,
    pub(crate) is_replay: bool,
    pub(crate) attempts: u32,
    pub(crate) tokens_used: u64,
    pub(crate) duration: Duration,
}

impl Output {
    /// An output that holds `value`, for middleware that answers or changes a call.
    ///
    /// # Errors
    /// `Internal`, if `value` has no JSON form.
    pub fn new(value: &(impl Serialize + ?Sized)) -> Result<Self, ToolError> {
        match serde_json::to_string(value) {
            Ok(json) => Ok(Self::from_json(json, false)),
            Err(error) => Err(not_json(&error)),
        }
    }

    #[inline]
    pub(crate) fn from_json(json: String, is_content: bool) -> Self {
        let duration = Duration::ZERO;
        Self { json, is_content, is_replay: false, attempts: 0, tokens_used: 0, duration }
    }

    /// The result, always as JSON. [`Content`] is an array of its parts.
    #[inline]
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The result as a model reads it: a string without its quotes, any other value as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        if let Some(parts) = self.parts() {
            return parts.iter().map(Part::as_text).collect::<Vec<_>>().join("\n").into();
        }
        serde_json::from_str::<String>(&self.json).map_or(Cow::Borrowed(&self.json), Cow::Owned)
    }

    /// How long the whole call took, guards included.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// How often the tool ran: 0 for a replay, or an answer from middleware.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The tokens that the tool reported with [`Context::add_tokens`](crate::Context::add_tokens).
    pub fn tokens_used(&self) -> u64 {
        self.tokens_used
    }

    /// Whether this is the stored result of an earlier call with the same idempotency key.
    pub fn is_replay(&self) -> bool {
        self.is_replay
    }

    pub(crate) fn parts(&self) -> Option<Vec<Part>> {
        self.is_content.then(|| serde_json::from_str(&self.json).ok()).flatten()
    }
}

#[cold]
fn not_json(error: &serde_json::Error) -> ToolError {
    ToolError::internal(format_args!("the tool's result has no JSON form: {error}"))
}

impl From<Content> for Output {
    fn from(content: Content) -> Self {
        Self::from_json(serde_json::json!(content.parts).to_string(), true)
    }
}

/// A tool's result.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "add `#[derive(serde::Serialize)]` to the type, or return `funccall::Content`"
)]
pub trait IntoOutput {
    /// The result as JSON.
    fn into_output(self) -> Result<Output, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: serde::Serialize> IntoOutput for T {
    fn into_output(self) -> Result<Output, ToolError> {
        Output::new(&self)
    }
}

#[diagnostic::do_not_recommend]
impl IntoOutput for Content {
    fn into_output(self) -> Result<Output, ToolError> {
        Ok(self.into())
    }
}

impl fmt::Debug for Output {
    // A result may repeat a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output")
            .field("bytes", &self.json.len())
            .field("attempts", &self.attempts)
            .field("is_replay", &self.is_replay)
            .finish_non_exhaustive()
    }
}
