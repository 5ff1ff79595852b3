//! The fixed order of guards that every call goes through. `docs/chain.md` numbers the steps.
//!
//! Rare paths return a boxed `dyn Future`. That keeps the future of a plain call small, and has them
//! compiled here once: an `async fn` is compiled again in each crate that awaits it.

mod approval;
mod attempts;
mod effects;
mod idempotency;
mod read;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::Instant;
use tracing::Instrument;

use crate::audit::AuditEvent;
use crate::backends::Backends;
use crate::contain::{Stopped, contain};
use crate::context::Scope;
use crate::guards::{CallRef, Rules, auth, check};
use crate::handler::Work;
use crate::observe::watch::{self, Watch};
use crate::tool::Tool;
use crate::{Call, Context, ErrorCode, Guard, Output, ToolError};

/// One call on its way through the chain.
#[derive(Clone, Copy)]
struct Run<'a> {
    backends: &'a Arc<Backends>,
    tool: &'a Arc<Tool>,
    context: &'a Context,
}

/// The same, for a step that outlives its caller's stack frame.
#[derive(Clone)]
struct OwnedRun {
    backends: Arc<Backends>,
    tool: Arc<Tool>,
    context: Context,
}

pub(crate) async fn run(
    backends: &Arc<Backends>,
    tool: &Arc<Tool>,
    scope: &Arc<Scope>,
    call: &Call,
) -> Result<Output, ToolError> {
    let (guards, arrived) = (&tool.guards, Instant::now());
    let deadline = guards.timeout.deadline(arrived, scope.deadline);
    let context = Context::new(scope.clone(), call.id.clone(), arrived, deadline);
    let run = Run { backends, tool, context: &context };
    let mut watch = Watch::new(run.observed(), call);

    let mut admitted = match deadline {
        Some(deadline) if deadline <= arrived => Err(run.timed_out()),
        _ => read::check_size(run, &call.arguments),
    };
    if admitted.is_ok() && backends.admits_slowly() {
        admitted = admit_slowly(run).await;
    } else if admitted.is_ok() {
        admitted = auth::by_permissions(run.call())
            .and_then(|()| guards.rate_limits.take_locally(run.call(), arrived));
    }
    if let Err(error) = admitted {
        return Err(watch.refused(error));
    }

    let outcome = if !guards.middleware.is_on() && !Watch::is_traced() {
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
        auth::by_policy(run.call()).await?;
        run.tool.guards.rate_limits.take(run.call()).await
    };
    let admitted = contain(run.context.due(), admit);
    admitted.map(move |outcome| outcome.unwrap_or_else(|stopped| Err(run.stopped(stopped)))).boxed()
}

/// Past the deadline, the write goes on without the caller.
fn audit(run: Run<'_>, event: AuditEvent) -> BoxFuture<'_, ()> {
    contain(run.context.due(), run.backends.audit(event)).map(drop).boxed()
}

/// Steps 6 to 12, when there is middleware to run or a span to enter.
fn in_span<'a>(
    run: Run<'a>,
    call: &'a Call,
    span: tracing::Span,
) -> BoxFuture<'a, Result<Result<Output, ToolError>, Stopped>> {
    let steps = async move {
        if !run.tool.guards.middleware.is_on() {
            return validated(run, &call.arguments).await;
        }
        let owned = run.to_owned();
        let rest = Box::new(move |arguments: String| {
            async move {
                read::check_size(owned.as_run(), &arguments)?;
                validated(owned.as_run(), &arguments).await
            }
            .boxed()
        });
        let (tool, context) = (run.tool.info.clone(), run.context.clone());
        let result =
            run.tool.guards.middleware.around(tool, context, call.arguments.clone(), rest).await;
        result.map_err(
            |error| if run.context.attempt() == 0 { error.by(Guard::Middleware) } else { error },
        )
    };
    contain(run.context.due(), steps).instrument(span).boxed()
}

/// Steps 7 to 12.
async fn validated(run: Run<'_>, sent: &str) -> Result<Output, ToolError> {
    let (arguments, text) = read::arguments(run, sent)?;
    if let Some(checks) = check::run(&arguments, run.context) {
        checks.await?;
    }
    if run.tool.guards_effects {
        effects::guard(run, arguments, text).await
    } else {
        attempts::attempts(run, arguments, text).await
    }
}

impl<'a> Run<'a> {
    #[inline]
    fn call(self) -> CallRef<'a> {
        CallRef { tool: &self.tool.info, context: self.context, backends: self.backends }
    }

    #[inline]
    fn observed(self) -> watch::Run<'a> {
        watch::Run { call: self.call(), observer: &self.tool.observer }
    }

    fn to_owned(self) -> OwnedRun {
        OwnedRun {
            backends: self.backends.clone(),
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
        } else if self.tool.info.effects.is_safe_to_repeat()
            && !self.tool.guards.idempotency.is_on()
        {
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
        Run { backends: &self.backends, tool: &self.tool, context: &self.context }
    }
}
