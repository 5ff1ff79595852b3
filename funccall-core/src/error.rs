use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use crate::{ApprovalRequest, ErrorCode, Guard};

/// Any error, as a policy, a store or an audit sink returns it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call gave no result.
///
/// The [message](Self::message) is written for the model. The [cause](Self::cause) is for your
/// log, and never reaches the model.
///
/// ```
/// use funccall::{ErrorCode, ToolError};
///
/// let error = ToolError::internal("connection refused by 10.0.0.7");
/// assert_eq!((error.code(), error.status()), (ErrorCode::Internal, 500));
/// assert!(!error.to_json().contains("10.0.0.7"));
/// ```
#[derive(Clone)]
pub struct ToolError(Box<Details>);

#[derive(Clone)]
struct Details {
    code: ErrorCode,
    message: Cow<'static, str>,
    cause: Option<String>,
    retryable: bool,
    transient: bool,
    /// It has been the answer to a call, so a tool that returns it is passing it on.
    is_answer: bool,
    retry_after: Option<Duration>,
    guard: Option<Guard>,
    approval: Option<Box<ApprovalRequest>>,
}

impl ToolError {
    /// The job cannot be done, and nothing has changed. The model reads `message`.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorCode::Failed, message.to_string())
    }

    /// The arguments break a rule that the schema cannot state. The model reads `message`.
    pub fn invalid_arguments(message: impl fmt::Display) -> Self {
        Self::new(ErrorCode::InvalidArguments, message.to_string())
    }

    /// The caller may not do this. The model reads `message`.
    pub fn forbidden(message: impl fmt::Display) -> Self {
        Self::new(ErrorCode::Forbidden, message.to_string())
    }

    /// Nothing happened, and it is safe to try again. This is the one error that `retry` repeats.
    /// Only the log sees `cause`.
    pub fn transient(cause: impl fmt::Display) -> Self {
        let mut error = Self::unavailable("A service that the tool needs", cause);
        error.0.transient = true;
        error
    }

    /// Something unexpected went wrong. Only the log sees `cause`.
    pub fn internal(cause: impl fmt::Display) -> Self {
        let message =
            "The tool failed unexpectedly. Check whether it took effect before any repeat.";
        Self::new(ErrorCode::Internal, message).caused_by(cause)
    }

    /// The caller must wait, for a limit of your own or of a service behind the tool.
    pub fn rate_limited(retry_after: Duration) -> Self {
        Self::throttled("Too many calls.", retry_after)
    }

    /// The kind of error.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// What the model is told.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What went wrong behind an `Internal` or `Unavailable` error. Keep it from the model.
    pub fn cause(&self) -> Option<&str> {
        self.0.cause.as_deref()
    }

    /// Whether the same call is safe to send again, and may then succeed.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// How long until a limit has room for the call.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The matching HTTP status.
    pub fn status(&self) -> u16 {
        self.0.code.name_and_status().1
    }

    /// The step that refused the call, or `None` for the tool's own error or a panic.
    pub fn guard(&self) -> Option<Guard> {
        self.0.guard
    }

    /// The request that a person must decide, when the code is `ApprovalRequired`.
    pub fn approval(&self) -> Option<&ApprovalRequest> {
        self.0.approval.as_deref()
    }

    /// The error as the model gets it: `{"error":{"code":…,"message":…,"retryable":…}}`.
    pub fn to_json(&self) -> String {
        self.to_json_with(self.message())
    }

    pub(crate) fn to_json_with(&self, message: &str) -> String {
        let (code, retryable) = (self.code(), self.is_retryable());
        let message = serde_json::Value::from(message);
        format!(r#"{{"error":{{"code":"{code}","message":{message},"retryable":{retryable}}}}}"#)
    }

    #[cold]
    pub(crate) fn new(code: ErrorCode, message: impl Into<Cow<'static, str>>) -> Self {
        use ErrorCode::{RateLimited, Timeout, Unavailable};
        Self(Box::new(Details {
            code,
            message: message.into(),
            cause: None,
            retryable: matches!(code, RateLimited | Timeout | Unavailable),
            transient: false,
            is_answer: false,
            retry_after: None,
            guard: None,
            approval: None,
        }))
    }

    pub(crate) fn unavailable(what: &str, cause: impl fmt::Display) -> Self {
        let message = format!("{what} is unavailable, so nothing was done. Try again shortly.");
        Self::new(ErrorCode::Unavailable, message).caused_by(cause)
    }

    pub(crate) fn throttled(why: &str, wait: Duration) -> Self {
        // Rounded up, so that a caller who waits as told gets through.
        let shown = match wait.as_nanos().div_ceil(1_000_000) as u64 {
            millis @ ..1000 => Duration::from_millis(millis),
            millis => Duration::from_secs(millis.div_ceil(1000)),
        };
        let message = format!("{why} Try again in {}.", humantime::format_duration(shown));
        let mut error = Self::new(ErrorCode::RateLimited, message);
        error.0.retry_after = Some(wait);
        error
    }

    pub(crate) fn caused_by(mut self, cause: impl fmt::Display) -> Self {
        // The alternate form prints an `anyhow` error's whole chain.
        self.0.cause = Some(format!("{cause:#}"));
        self
    }

    pub(crate) fn by(mut self, guard: Guard) -> Self {
        self.0.guard.get_or_insert(guard);
        self
    }

    /// Drops the marks of another call's refusal, which the app's code has passed on.
    pub(crate) fn by_the_tool(mut self) -> Self {
        self.0.guard = None;
        self.0.approval = None;
        self
    }

    pub(crate) fn mark_as_answer(&mut self) {
        self.0.is_answer = true;
    }

    pub(crate) fn is_answer(&self) -> bool {
        self.0.is_answer
    }

    pub(crate) fn permanent(mut self) -> Self {
        self.0.retryable = false;
        self
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.0.transient
    }

    pub(crate) fn awaiting(mut self, request: ApprovalRequest) -> Self {
        self.0.approval = Some(Box::new(request));
        self
    }

    pub(crate) fn approval_mut(&mut self) -> Option<&mut ApprovalRequest> {
        self.0.approval.as_deref_mut()
    }

    pub(crate) fn rewrite(&mut self, rewrite: impl Fn(&str) -> String) {
        // A borrowed message is a constant of ours, and quotes nothing.
        if let Cow::Owned(message) = &mut self.0.message {
            *message = rewrite(message);
        }
        self.0.cause = self.0.cause.as_deref().map(rewrite);
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code(), self.message())
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolError")
            .field("code", &self.code())
            .field("message", &self.message())
            .field("cause", &self.cause())
            .finish_non_exhaustive()
    }
}

impl std::error::Error for ToolError {}
