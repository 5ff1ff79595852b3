//! What `mcp::Upstream` and `openapi::Api` need for a tool whose body runs in another program.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::arguments::Contract;
use crate::chain::remote;
pub use crate::format::ImportedResult;
pub use crate::guards::pin::PinStatus;
use crate::schema::source::Reading;
use crate::tool::handler::Work;
use crate::tool::info::{Effects, HttpOperation};
use crate::tool::spec::Spec;
use crate::{Context, ErrorCode, Format, NeedsAccess, Output, ToolError};

/// Enough for the patterns that JavaScript servers write, on arguments of a usual size.
const PATTERN_STEPS: u32 = 1_000_000;

/// A tool as another program defines it.
pub struct Imported {
    /// Its name here.
    name: String,
    title: Option<String>,
    description: String,
    schemas: (Value, Option<Value>),
    operation: Option<HttpOperation>,
}

impl Imported {
    /// With the schemas of its arguments and of its result.
    pub fn new(name: String, description: String, input: Value, output: Option<Value>) -> Self {
        Self { name, title: None, description, schemas: (input, output), operation: None }
    }

    /// Why a tool with this schema could not be registered, or exported in some format.
    pub fn check_schema(schema: Value) -> Result<(), String> {
        let contract = Contract::new(schema, reading())?;
        Format::check_schema(contract.source())
    }

    /// With the request that it sends.
    #[must_use]
    pub fn sending(self, operation: HttpOperation) -> Self {
        Self { operation: Some(operation), ..self }
    }

    /// With a name for people to read.
    #[must_use]
    pub fn titled(self, title: Option<String>) -> Self {
        Self { title, ..self }
    }

    /// A run-time tool whose body counts as not having run until it calls [`Dispatch::commit`].
    /// With `acts_as_caller`, it uses each caller's own credentials.
    #[track_caller]
    pub fn tool(
        self,
        pin_status: Arc<PinStatus>,
        acts_as_caller: bool,
        send: impl Fn(Dispatch, Value) -> Work<'static, Output> + Send + Sync + 'static,
    ) -> NeedsAccess {
        let mut spec = Spec::new(self.name);
        (spec.schema, spec.output_schema) = self.schemas;
        (spec.title, spec.description) = (self.title, self.description);
        (spec.pin_status, spec.acts_as_caller) = (Some(pin_status), acts_as_caller);
        (spec.reading, spec.operation) = (reading(), self.operation);
        NeedsAccess::new(spec, move |spec| {
            let (effects, may_hang) = (spec.effects, spec.guards.retry.attempt_timeout().is_some());
            Box::new(move |context, arguments| {
                // An attempt that hung may have been sent, and no later one can take that back.
                let is_only_sender = context.attempt() == 1 || !may_hang;
                let dispatch = Dispatch { context, effects, is_only_sender };
                dispatch.take_back();
                send(dispatch, arguments)
            })
        })
    }
}

fn reading() -> Reading {
    let pattern_steps = Some(PATTERN_STEPS);
    Reading { is_closed: true, format_is_hint: true, pattern_steps, ..Reading::default() }
}

/// One attempt of an imported tool.
#[derive(Clone)]
pub struct Dispatch {
    context: Context,
    effects: Effects,
    is_only_sender: bool,
}

impl Dispatch {
    /// The call's context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Whether the app has declared the tool `read_only`.
    pub fn is_read_only(&self) -> bool {
        self.effects.read_only
    }

    /// Whether the app has declared the tool `read_only` or `idempotent`.
    pub fn is_safe_to_repeat(&self) -> bool {
        self.effects.is_safe_to_repeat()
    }

    /// Whether the app has declared that the tool changes nothing when it answers with an error.
    pub fn errors_change_nothing(&self) -> bool {
        self.effects.errors_change_nothing
    }

    /// Undoes [`commit`](Self::commit), for a call that the other program did not accept.
    pub fn take_back(&self) {
        if self.is_only_sender {
            remote::hold(self.context.body_cells());
        }
    }

    /// Claims the right to send the call. It fails once the caller was told that nothing ran, or
    /// the call has waited too long to finish.
    pub fn commit(&self) -> bool {
        let latest = self.context.notes().latest_start.get();
        latest.is_none_or(|latest| Instant::now() < *latest)
            && remote::commit(self.context.body_cells(), self.effects)
    }

    /// As [`ToolError::transient`], with a `reason` that the model reads. It has no full stop.
    pub fn transient(reason: String, cause: &str) -> ToolError {
        ToolError::new(ErrorCode::Unavailable, reason).marked_transient().caused_by(cause)
    }

    /// As [`ToolError::rate_limited`], with a sentence that says why, and perhaps no wait.
    pub fn throttled(why: String, wait: Option<Duration>) -> ToolError {
        match wait {
            Some(wait) => ToolError::throttled(&why, wait),
            None => ToolError::new(ErrorCode::RateLimited, why + " Try again later."),
        }
    }

    /// `error`, with a `cause` for the log.
    pub fn caused_by(error: ToolError, cause: &str) -> ToolError {
        error.caused_by(cause)
    }

    /// `error`, with the time after which a repeat may succeed.
    pub fn retrying_after(error: ToolError, wait: Duration) -> ToolError {
        error.retrying_after(wait)
    }
}
