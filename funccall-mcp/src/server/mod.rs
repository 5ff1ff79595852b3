//! What a server is, whichever transport it is served on.

mod answerers;
mod call;
mod confirm;
mod handler;
pub(crate) mod http;
mod names;
mod progress;
mod request;
mod running;
mod stdio;
mod tasks;
mod trace;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ::http::request::Parts;
use funccall_core::{Caller, Flow, Registry, Toolbox};
use rmcp::ErrorData;

type Prepare = Arc<dyn Fn(Toolbox, Option<&Parts>) -> Toolbox + Send + Sync>;

/// A registry as an MCP server. Every request goes through a toolbox, and so through every guard.
///
/// ```no_run
/// use funccall::{Caller, Registry, mcp::Server};
///
/// # async fn serve(registry: Registry) -> std::io::Result<()> {
/// Server::new(registry, "shop", "1.0.0").serve_stdio(&Caller::new("alice")).await
/// # }
/// ```
///
/// # Calls
///
/// A call's arguments reach the guards as the client wrote them, so the rules on duplicate keys and
/// large numbers are the same as anywhere else. A listing's hints come from `read_only`,
/// `idempotent` and `destructive`. A result that was cut to size never breaks its output schema. A
/// malformed request gets the protocol's error.
///
/// `Mcp-Param-…` headers are checked against the arguments. The exception is a tool whose name MCP
/// forbids, which is listed under another.
///
/// # Confirmations
///
/// For an `approval` without `by`, the client asks its user. The answer is bound to the caller and
/// the arguments, and works once. Declining refuses that same call for the approval's `ttl`. When
/// the server stops, an open question ends unanswered.
///
/// The confirmed call goes through the guards twice, but rate limits and plans count it once. Over
/// HTTP, the second pass has the credentials that came with the user's answer. So a permission that
/// was withdrawn meanwhile gives `forbidden`, and a token that was renewed meanwhile works.
///
/// # Sessions
///
/// Before 2026-07-28, a client may resume a stream to get an answer that it missed. A session keeps
/// those of its last 64 broken streams and its last 8 whole ones, for a minute.
///
/// # Conformance
///
/// The official suite is run at 2025-11-25 and 2026-07-28. The server passes its scenarios for
/// listing, every kind of result content, errors, progress, raw schemas, DNS rebinding, multiple
/// streams, header validation and tasks. It serves tools only, so it does not pass these:
///
/// | Scenarios | They need |
/// |---|---|
/// | `resources-*`, `prompts-*`, `completion-complete`, parts of `caching` | Resources and prompts. |
/// | `logging-set-level`, `tools-call-with-logging` | Log messages sent to the client. |
/// | `tools-call-sampling`, `input-required-result-basic-sampling`, `input-required-result-basic-list-roots` | A tool that asks for sampling or roots. |
/// | `tools-call-elicitation`, `elicitation-sep1034-defaults`, `elicitation-sep1330-enums` | Free-form elicitation. |
/// | `input-required-result-` `basic-elicitation`, `request-state`, `multiple-input-requests`, `multi-round`, `non-tool-request`, `result-type`, `tampered-state` and `capability-check`, parts of `server-stateless` | Test tools that use the features above. |
/// | `tasks-mrtr-composition`, one check of `tasks-mrtr-input` | Free-form elicitation: a tool that asks for a name, or two questions at once. |
///
/// The suite itself skips `tasks-status-notifications`. Those are optional, and we send none.
#[derive(Clone)]
pub struct Server {
    pub(super) registry: Registry,
    pub(super) name: String,
    pub(super) version: String,
    pub(super) instructions: Option<String>,
    pub(super) max_envelope_values: usize,
    pub(super) max_line_bytes: usize,
    pub(super) has_jobs: bool,
    pub(super) only_as_tasks: Vec<String>,
    prepare: Option<Prepare>,
}

impl Server {
    /// A server that introduces itself with this name and version.
    pub fn new(registry: Registry, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            registry,
            name: name.into(),
            version: version.into(),
            instructions: None,
            max_envelope_values: 2_000,
            max_line_bytes: 16 << 20,
            has_jobs: false,
            only_as_tasks: Vec::new(),
            prepare: None,
        }
    }

    /// Sets advice on the tools as a whole, which a client may show to its model.
    #[must_use]
    pub fn with_instructions(self, instructions: impl Into<String>) -> Self {
        Self { instructions: Some(instructions.into()), ..self }
    }

    /// Has calls finish later, as [jobs](Toolbox::with_jobs) with the label `mcp`. You must run a
    /// [worker](Registry::worker), and the caller must be signed in.
    ///
    /// A client that declares the tasks extension gets a task for each job. Any other gets the
    /// job's id, for `get_result`. That tool is listed for both, since it also reads long results.
    ///
    /// | The job | Its task |
    /// |---|---|
    /// | Waits for its caller's confirmation, and the client can ask for one | `input_required`, until `tasks/update` answers |
    /// | Waits for anything else, or runs | `working`, with why or how far |
    /// | Was cancelled | `cancelled`. A write that has started cannot be, and goes on. |
    /// | Ended as `internal` | `failed` |
    /// | Ended in any other way | `completed`, with the result or the error |
    ///
    /// A task is in the registry's store, so any replica can answer for it, and only to its caller.
    /// A `background` tool never lists an output schema, which a job's id would break.
    #[must_use]
    pub fn with_jobs(self) -> Self {
        Self { has_jobs: true, ..self }
    }

    /// As [`with_jobs`](Self::with_jobs), and only a client that declares the tasks extension may
    /// call this tool. Any other gets the protocol's error for a missing capability, and nothing
    /// runs. Use it where a result must not rest on a model's calling `get_result`. Repeatable.
    #[must_use]
    pub fn with_task_required(mut self, tool: impl Into<String>) -> Self {
        self.only_as_tasks.push(tool.into());
        self.with_jobs()
    }

    /// Adjusts each request's toolbox, to add an extension or a deadline, or to narrow it. The
    /// second argument is the HTTP request, which stdio does not have. Repeatable.
    #[must_use]
    pub fn with_toolbox(
        self,
        prepare: impl Fn(Toolbox, Option<&Parts>) -> Toolbox + Send + Sync + 'static,
    ) -> Self {
        let prepare: Prepare = match self.prepare {
            Some(first) => {
                Arc::new(move |toolbox, request| prepare(first(toolbox, request), request))
            }
            None => Arc::new(prepare),
        };
        Self { prepare: Some(prepare), ..self }
    }

    /// The most JSON values in a message, apart from a call's arguments, which have the registry's
    /// own limits. The default is 2,000.
    ///
    /// Past it, a request gets 413 over HTTP, and an error with its id on stdio.
    #[must_use]
    pub fn with_max_envelope_values(self, values: usize) -> Self {
        Self { max_envelope_values: values, ..self }
    }

    /// The longest message on stdio. The default is 16 MiB.
    ///
    /// A longer one gets an error with its id, and the server goes on.
    #[must_use]
    pub fn with_max_line_bytes(self, bytes: usize) -> Self {
        Self { max_line_bytes: bytes, ..self }
    }

    pub(super) fn toolbox(
        &self,
        caller: &Caller,
        request: Option<&Parts>,
    ) -> Result<Toolbox, ErrorData> {
        let toolbox = self.registry.toolbox(caller);
        let toolbox = if self.has_jobs { toolbox.with_jobs("mcp") } else { toolbox };
        let Some(prepare) = &self.prepare else { return Ok(toolbox) };
        // After a panic, `rmcp` would leave the request unanswered.
        let toolbox = catch_unwind(AssertUnwindSafe(|| prepare(toolbox, request)))
            .map_err(|_| fault("The server could not prepare the request."))?;
        // A server cannot see what else the model has read, so no `Flow` of the app's counts here.
        let unknown = Flow::fresh();
        unknown.taint();
        Ok(toolbox.with_flow(&unknown, std::iter::empty::<&str>()))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.name).finish_non_exhaustive()
    }
}

/// The protocol's error for a fault of the server's own.
pub(super) fn fault(message: impl ToString) -> ErrorData {
    ErrorData::internal_error(message.to_string(), None)
}
