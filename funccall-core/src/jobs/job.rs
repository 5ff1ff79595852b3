//! What the app is shown of a job.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{StoredJob, words};
use crate::audit::AuditKind;
use crate::backends::Backends;
use crate::{Call, Caller, ErrorCode, Format, Output, Progress, ReplyError, ToolError, Turn};

/// Where a [`Job`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobState {
    /// It waits for a person's approval.
    Held,
    /// It waits for a worker, or for a switch, a limit or an outage to pass.
    Ready,
    /// A worker has it.
    Running,
    /// It has its result or its error, which `on_finished` has yet to take.
    Finished,
    /// It has finished, and every label has been told.
    Delivered,
}

impl JobState {
    /// Every state of this release.
    pub const ALL: &'static [Self] =
        &[Self::Held, Self::Ready, Self::Running, Self::Finished, Self::Delivered];

    /// The name in lower case, such as `ready`.
    pub fn as_str(self) -> &'static str {
        &self.in_store()["job_".len()..]
    }

    /// Whether it is `Finished` or `Delivered`.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Finished | Self::Delivered)
    }

    pub(crate) fn in_store(self) -> &'static str {
        match self {
            Self::Held => "job_held",
            Self::Ready => "job_ready",
            Self::Running => "job_running",
            Self::Finished => "job_finished",
            Self::Delivered => "job_delivered",
        }
    }
}

/// A call that finishes later, as it stood when it was read. Clones are cheap.
///
/// ```
/// use funccall::{Format, Job, ReplyError};
///
/// fn tell(job: &Job, history: &mut Vec<serde_json::Value>) -> Result<(), ReplyError> {
///     let turn = job.turn(Format::OpenAiChat)?;
///     history.extend(turn.assistant());
///     history.extend(turn.messages());
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Job(Arc<Seen>);

struct Seen {
    stored: StoredJob,
    backends: Arc<Backends>,
    caller: Caller,
    label: String,
    result: Option<Result<Output, ToolError>>,
}

impl Job {
    pub(super) fn new(backends: &Arc<Backends>, stored: StoredJob) -> Self {
        let label = stored.body.label.clone();
        Self::with_result(backends, stored, label, None)
    }

    pub(super) fn with_result(
        backends: &Arc<Backends>,
        stored: StoredJob,
        label: String,
        result: Option<Result<Output, ToolError>>,
    ) -> Self {
        let (backends, caller) = (backends.clone(), stored.body.caller_as_asked());
        Self(Arc::new(Seen { stored, backends, caller, label, result }))
    }

    /// What it gave, if it has succeeded and that is still kept. It checks no permission.
    pub(crate) async fn kept_output(&self) -> Result<Option<Output>, ToolError> {
        Ok(self.0.stored.result(&self.0.backends).await?.and_then(Result::ok))
    }

    /// The id that the model is told, such as `job_3f9c01d2b47a85e6`.
    pub fn id(&self) -> &str {
        &self.0.stored.body.id
    }

    /// What [`with_jobs`](crate::Toolbox::with_jobs) was given. A repeat from another conversation
    /// joins the job, and `on_finished` is then called for each label.
    pub fn label(&self) -> &str {
        &self.0.label
    }

    /// Where it stands.
    pub fn state(&self) -> JobState {
        self.0.stored.body.state
    }

    /// The caller as they were when they asked. Their permissions may have changed since.
    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.0.stored.body.tool
    }

    /// The call as it was sent, or as an approver changed it.
    pub fn call(&self) -> &Call {
        &self.0.stored.body.call
    }

    /// The arguments as JSON, as the guards judged them. They hold no secret, but may hold values
    /// that [`Registry::redact`](crate::Registry::redact) hides.
    pub fn arguments(&self) -> &str {
        &self.0.stored.body.arguments
    }

    /// When it was asked for.
    pub fn created_at(&self) -> SystemTime {
        self.0.stored.body.created_at
    }

    /// When it last changed, or its worker last renewed it.
    pub fn updated_at(&self) -> SystemTime {
        SystemTime::now().checked_sub(self.0.stored.age()).unwrap_or(self.created_at())
    }

    /// When it stops waiting or, once it has finished, when it is forgotten.
    pub fn expires_at(&self) -> SystemTime {
        self.updated_at() + Duration::from_millis(self.0.stored.body.left_ms)
    }

    /// The id of its request for approval, if it needed one.
    pub fn request_id(&self) -> Option<&str> {
        self.0.stored.body.history.request_id.as_deref()
    }

    /// The [key](crate::audit::AuditEvent::call_key) that all its audit events share.
    pub fn call_key(&self) -> String {
        self.0.stored.body.event(AuditKind::Queued).call_key()
    }

    /// Why it is not getting on, in a sentence: it needs approval, a guard has postponed it, or no
    /// worker has taken it within a [`lease`](crate::RegistryBuilder::lease).
    pub fn waiting_for(&self) -> Option<&str> {
        words::waiting_for(&self.0.stored, &self.0.backends.settings)
    }

    /// When a job that was postponed is tried again.
    pub fn retry_at(&self) -> Option<SystemTime> {
        let body = &self.0.stored.body;
        let is_postponed = body.state == JobState::Ready && body.history.waiting_for.is_some();
        Some(self.updated_at() + Duration::from_millis(body.due_in_ms.filter(|_| is_postponed)?))
    }

    /// What the running tool last [reported](crate::Context::report_progress). It is stored about
    /// once a second.
    pub fn progress(&self) -> Option<Progress> {
        let stored = self.0.stored.body.history.progress.as_ref()?;
        let progress = stored.total.into_iter().fold(Progress::new(stored.done), Progress::of);
        Some(stored.message.iter().fold(progress, Progress::with_message))
    }

    /// How it ended, once it has.
    pub fn outcome(&self) -> Option<Result<(), ErrorCode>> {
        let error = &self.0.stored.body.history.error;
        self.state().is_finished().then(|| error.as_ref().map_or(Ok(()), |error| Err(error.code)))
    }

    /// Whether it ended because it was cancelled, or its request was withdrawn.
    pub fn is_cancelled(&self) -> bool {
        self.0.stored.body.history.is_cancelled
    }

    /// Whether it, or the conversation that asked for it, met untrusted content. A toolbox that
    /// reads it, or has a label that was told of it, taints its [`Flow`](crate::Flow) by itself.
    pub fn is_tainted(&self) -> bool {
        self.0.stored.body.history.is_tainted
    }

    /// The result or the error of a finished job. Only `on_finished` and
    /// [`Toolbox::job`](crate::Toolbox::job) give one: a listing and an operator do not.
    pub fn result(&self) -> Option<Result<&Output, &ToolError>> {
        self.0.result.as_ref().map(Result::as_ref)
    }

    /// The call under a new id, and its [result](Self::result), ready for the history. Without a
    /// result, it says where the job stands.
    ///
    /// # Errors
    /// If the call is past the limit on a reply's size.
    pub fn turn(&self, format: Format) -> Result<Turn, ReplyError> {
        let settings = &self.0.backends.settings;
        let result =
            self.0.result.clone().unwrap_or_else(|| Ok(words::status(&self.0.stored, settings)));
        Turn::of_one(format, self.call(), result, settings)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("id", &self.id())
            .field("tool", &self.tool())
            .field("state", &self.state())
            .field("outcome", &self.outcome())
            .finish_non_exhaustive()
    }
}
