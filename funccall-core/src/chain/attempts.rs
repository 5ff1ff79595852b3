//! Step 12: runs the body, and repeats it where that is known to be safe.

use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use tokio::time::{Instant, sleep_until, timeout};

use super::Run;
use crate::handler::{Parsed, Work};
use crate::{Output, ToolError};

#[inline]
pub(super) async fn attempts(
    run: Run<'_>,
    arguments: Parsed,
    text: &str,
) -> Result<Output, ToolError> {
    let Run { tool, context, .. } = run;
    let is_late = tool.may_wait && context.due().is_some_and(|deadline| deadline <= Instant::now());
    if is_late || !context.start() {
        return Err(run.timed_out());
    }
    context.set_attempt(1);
    let first = match tool.guards.retry.attempt_timeout() {
        None => Some(arguments.run(context).await.map_err(|error| own(run, error))),
        limit => attempt(run, arguments, limit).await,
    };
    match first {
        Some(Ok(output)) => Ok(output),
        failed => again(run, failed, text).await,
    }
}

/// A tool may pass on the error of a call that it made. That says nothing of what it did itself.
#[cold]
fn own(run: Run<'_>, error: ToolError) -> ToolError {
    if error.is_answer() && !run.tool.info.effects.is_safe_to_repeat() {
        return ToolError::internal(format_args!("a call that the tool made gave {error}"));
    }
    error.by_the_tool()
}

/// `None` is an attempt that hung.
fn attempt(
    run: Run<'_>,
    arguments: Parsed,
    limit: Option<Duration>,
) -> BoxFuture<'_, Option<Result<Output, ToolError>>> {
    let body = arguments.run(run.context).map_err(move |error| own(run, error));
    match limit {
        Some(limit) => timeout(limit, body).map(Result::ok).boxed(),
        None => body.map(Some).boxed(),
    }
}

fn again<'a>(
    run: Run<'a>,
    mut last: Option<Result<Output, ToolError>>,
    text: &'a str,
) -> Work<'a, Output> {
    Box::pin(async move {
        let retry = &run.tool.guards.retry;
        let mut has_hung = false;
        for wait in retry.waits() {
            has_hung |= last.is_none();
            let is_repeatable = last
                .as_ref()
                .is_none_or(|result| result.as_ref().is_err_and(ToolError::is_transient));
            let resume = Instant::now() + wait;
            if !is_repeatable || run.context.due().is_some_and(|deadline| resume >= deadline) {
                break;
            }
            sleep_until(resume).await;
            // The body consumed the arguments, which need not be `Clone`.
            let arguments = (run.tool.parse)(text)
                .map_err(|_| ToolError::internal("the arguments did not parse twice"))?;
            run.context.set_attempt(run.context.attempt() + 1);
            last = attempt(run, arguments, retry.attempt_timeout()).await;
        }
        match last {
            // "Nothing happened" would not be true of the attempt that hung.
            Some(Err(error)) if has_hung && error.is_transient() => Err(run.timed_out()),
            Some(result) => result,
            None => Err(run.timed_out()),
        }
    })
}
