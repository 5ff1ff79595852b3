//! Steps 9 to 11, in the order that lets each be undone if a later one refuses.

use super::idempotency::{self, Claim};
use super::{Run, approval, attempts};
use crate::guards::budget;
use crate::handler::{Facts, Parsed, Work};
use crate::observe::watch;
use crate::{Guard, Output, ToolError};

pub(super) fn guard<'a>(run: Run<'a>, arguments: Parsed, text: &'a str) -> Work<'a, Output> {
    Box::pin(async move {
        let mut facts = Facts::default();
        let arguments = arguments.weigh(run.context, &mut facts)?;
        match run.tool.guards.idempotency.options() {
            Some(options) => idempotency::once(run, options, facts, arguments, text).await,
            None => launch(run, &facts, arguments, text, None).await,
        }
    })
}

pub(super) async fn launch(
    run: Run<'_>,
    facts: &Facts,
    arguments: Parsed,
    text: &str,
    claim: Option<&Claim>,
) -> Result<Output, ToolError> {
    let by = |guard| move |error: ToolError| error.by(guard);
    // No person is asked to approve what can never fit.
    let charges =
        run.tool.guards.budgets.charges(run.context.caller(), facts).map_err(by(Guard::Budget))?;
    let mut ticket =
        match run.tool.guards.approval.options().filter(|_| !facts.is_exempt_from_approval) {
            Some(options) => {
                Some(approval::require(run, options, text).await.map_err(by(Guard::Approval))?)
            }
            None => None,
        };
    let _turn = run
        .tool
        .guards
        .concurrency
        .enter(run.context.caller())
        .await
        .map_err(by(Guard::Concurrency))?;

    let spent = async {
        if let Some(ticket) = &mut ticket {
            ticket.spend().await.map_err(by(Guard::Approval))?;
        }
        if let Some(claim) = claim {
            claim.start(run).await.map_err(by(Guard::Idempotency))?;
        }
        if run.backends.audit.is_some() && !run.tool.info.effects.read_only {
            run.backends
                .audit_first(&watch::starting(run.observed(), text))
                .await
                .map_err(by(Guard::Audit))?;
        }
        // A budget cannot be given back, so it comes last.
        if !charges.is_empty() {
            if run.context.due().is_some_and(|deadline| deadline <= tokio::time::Instant::now()) {
                return Err(run.timed_out());
            }
            budget::take(run.call(), &charges).await.map_err(by(Guard::Budget))?;
        }
        attempts::attempts(run, arguments, text).await
    };
    let result = spent.await;
    if let (Some(ticket), Err(error)) = (ticket, &result)
        && (run.context.attempt() == 0 || error.is_transient() || error.retry_after().is_some())
    {
        ticket.give_back().await;
    }
    result
}
