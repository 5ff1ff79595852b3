//! The last step: runs the body, and repeats it where that is known to be safe.

use tokio::time::{Instant, sleep_until, timeout};

use super::{Run, advice};
use crate::handler::{Parsed, Work};
use crate::{Output, ToolError};

/// How one attempt ended.
enum Attempt {
    Returned(Result<Output, ToolError>),
    /// It passed `attempt_timeout`, and was dropped.
    Hung,
}

/// The first attempt is inline, so that a call which succeeds allocates nothing for retries.
#[inline]
pub(super) async fn run(run: Run<'_>, arguments: Parsed, text: &str) -> Result<Output, ToolError> {
    if (run.tool.may_wait && run.is_late()) || !run.body().start() {
        return Err(advice::deadline_passed());
    }
    // Caches must hear of a write as it starts, and as it ends or is dropped.
    let is_write = !run.tool.info.effects.read_only;
    let _writing = is_write.then(|| run.backends.writes.begin(run.context.caller()));
    run.context.set_attempt(1);
    if run.tool.guards.retry.attempt_timeout().is_some() {
        return with_attempt_timeout(run, arguments, text).await;
    }
    match arguments.run(run.context).await {
        Ok(output) => {
            run.body().succeed();
            Ok(output)
        }
        failed => repeat_after(run, Attempt::Returned(failed), text).await,
    }
}

fn with_attempt_timeout<'a>(run: Run<'a>, arguments: Parsed, text: &'a str) -> Work<'a, Output> {
    Box::pin(async move { repeat_after(run, attempt(run, arguments).await, text).await })
}

fn repeat_after<'a>(run: Run<'a>, first: Attempt, text: &'a str) -> Work<'a, Output> {
    Box::pin(async move {
        let (mut last, mut waits) = (first, run.tool.guards.retry.waits());
        let mut has_hung = false;
        loop {
            let error = match last {
                Attempt::Returned(Ok(output)) => {
                    run.body().succeed();
                    return Ok(output);
                }
                Attempt::Returned(Err(error)) => {
                    let error = run.body().fail(error, has_hung);
                    if !error.is_transient() {
                        return Err(error);
                    }
                    // "Nothing happened" would not be true of the attempt that hung.
                    if has_hung { advice::deadline_passed() } else { error }
                }
                Attempt::Hung => {
                    has_hung = true;
                    advice::deadline_passed()
                }
            };
            let resume = waits.next().map(|wait| Instant::now() + wait);
            let is_in_time = |resume: &Instant| run.context.due().is_none_or(|due| *resume < due);
            let Some(resume) = resume.filter(is_in_time) else { return Err(error) };
            sleep_until(resume).await;
            // The body consumed the arguments, which need not be `Clone`.
            let arguments = (run.tool.parse)(text)
                .map_err(|_| ToolError::internal("the arguments did not parse twice"))?;
            // A timer can wake late, on a busy thread for instance.
            if run.is_late() || !run.body().start() {
                return Err(error);
            }
            run.context.set_attempt(run.context.attempt() + 1);
            last = attempt(run, arguments).await;
        }
    })
}

async fn attempt(run: Run<'_>, arguments: Parsed) -> Attempt {
    let body = arguments.run(run.context);
    match run.tool.guards.retry.attempt_timeout() {
        Some(limit) => timeout(limit, body).await.map_or(Attempt::Hung, Attempt::Returned),
        None => Attempt::Returned(body.await),
    }
}
