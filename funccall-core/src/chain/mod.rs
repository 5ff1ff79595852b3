//! The fixed order of guards that every call goes through. `docs/chain.md` numbers the steps.
//!
//! Rare paths return a boxed `dyn Future`. That keeps the future of a plain call small, and has them
//! compiled here once: an `async fn` is compiled again in each crate that awaits it.

mod approval;
pub(crate) mod auth;
mod budget;
pub(crate) mod concurrency;
pub(crate) mod contain;
mod effects;
mod idempotency;
mod lookup;
pub(crate) mod meters;
pub(crate) mod middleware;
mod observe;
mod rate_limit;
mod read;
pub(crate) mod refusals;
mod retry;

use std::borrow::Borrow;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::Instant;
use tracing::Instrument;

use self::contain::{Stopped, contain};
use self::observe::Watch;
use crate::audit::AuditEvent;
use crate::registry::Shared;
use crate::tool::Tool;
use crate::tool::handler::Work;
use crate::{Call, Context, ErrorCode, Guard, Output, Registry, ToolError, Toolbox};

/// One call on its way through the chain.
#[derive(Clone, Copy)]
struct Run<'a> {
    registry: &'a Registry,
    tool: &'a Arc<Tool>,
    context: &'a Context,
}

/// The same, for a step that outlives its caller's stack frame.
#[derive(Clone)]
struct OwnedRun {
    registry: Registry,
    tool: Arc<Tool>,
    context: Context,
}

pub(crate) async fn run(toolbox: &Toolbox, call: impl Borrow<Call>) -> Result<Output, ToolError> {
    let call: &Call = call.borrow();
    let (registry, arrived) = (toolbox.registry(), Instant::now());
    let Some(tool) = toolbox.find(&call.name) else {
        return Err(lookup::unknown(toolbox, call).await);
    };
    let deadline = match (tool.timeout.map(|timeout| arrived + timeout), toolbox.scope().deadline) {
        (Some(own), Some(request)) => Some(own.min(request)),
        (own, request) => own.or(request),
    };
    let context = Context::new(toolbox.scope().clone(), call.id.clone(), arrived, deadline);
    let run = Run { registry, tool: &tool, context: &context };
    let mut watch = Watch::new(run, call);

    let mut admitted = lookup::check_limits(run, &call.arguments);
    if admitted.is_ok() && run.shared().admits_slowly() {
        admitted = admit_slowly(run).await;
    } else if admitted.is_ok() {
        admitted = auth::by_permissions(run).and_then(|()| rate_limit::locally(run, arrived));
    }
    if let Err(error) = admitted {
        return Err(watch.refused(error));
    }

    let outcome = if tool.middleware.is_empty() && !Watch::is_traced() {
        contain(deadline, validated(run, &call.arguments)).await
    } else {
        in_span(run, call, watch.open()).await
    };
    let mut result = outcome.unwrap_or_else(|stopped| Err(run.stopped(stopped)));
    if let Some(event) = watch.finish(&mut result) {
        audit(run, *event).await;
    }
    result
}

/// Steps 3 and 4, when they ask a policy or a store.
fn admit_slowly(run: Run<'_>) -> Work<'_, ()> {
    let admit = async move {
        auth::by_policy(run).await?;
        rate_limit::in_store(run).await
    };
    let admitted = contain(run.context.due(), admit);
    admitted.map(move |outcome| outcome.unwrap_or_else(|stopped| Err(run.stopped(stopped)))).boxed()
}

/// Past the deadline, the write goes on without the caller.
fn audit(run: Run<'_>, event: AuditEvent) -> BoxFuture<'_, ()> {
    contain(run.context.due(), run.registry.audit(event)).map(drop).boxed()
}

/// Steps 6 to 12, when there is middleware to run or a span to enter.
fn in_span<'a>(
    run: Run<'a>,
    call: &'a Call,
    span: tracing::Span,
) -> BoxFuture<'a, Result<Result<Output, ToolError>, Stopped>> {
    let steps = async move {
        if run.tool.middleware.is_empty() {
            validated(run, &call.arguments).await
        } else {
            middleware::around(run, call.arguments.clone()).await
        }
    };
    contain(run.context.due(), steps).instrument(span).boxed()
}

/// Steps 7 to 12.
async fn validated(run: Run<'_>, sent: &str) -> Result<Output, ToolError> {
    let (arguments, text) = read::arguments(run, sent)?;
    if let Some(checks) = arguments.check(run.context) {
        checks.await.map_err(|error| error.by_the_tool().by(Guard::Check))?;
    }
    if run.tool.guards_effects {
        effects::guard(run, arguments, text).await
    } else {
        retry::attempts(run, arguments, text).await
    }
}

impl<'a> Run<'a> {
    #[inline]
    fn shared(self) -> &'a Shared {
        self.registry.shared()
    }

    fn to_owned(self) -> OwnedRun {
        OwnedRun {
            registry: self.registry.clone(),
            tool: self.tool.clone(),
            context: self.context.clone(),
        }
    }

    #[cold]
    fn stopped(self, stopped: Stopped) -> ToolError {
        match stopped {
            Stopped::Panic(text) => ToolError::internal(text),
            Stopped::Deadline => self.timed_out(),
        }
    }

    #[cold]
    fn timed_out(self) -> ToolError {
        let error = if self.context.abandon() {
            ToolError::new(
                ErrorCode::Timeout,
                "Time ran out before the tool started. Nothing was done.",
            )
        } else if self.tool.info.effects.is_safe_to_repeat() && self.tool.idempotency.is_none() {
            ToolError::new(ErrorCode::Timeout, "The tool took too long, and was stopped.")
        } else {
            let message = "The tool took too long, and the action may have taken effect. \
                           Check whether it did before you do anything else.";
            ToolError::new(ErrorCode::OutcomeUnknown, message)
        };
        error.by(Guard::Deadline)
    }
}

impl OwnedRun {
    fn as_run(&self) -> Run<'_> {
        Run { registry: &self.registry, tool: &self.tool, context: &self.context }
    }
}
