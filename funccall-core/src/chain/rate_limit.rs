//! Step 4: takes one token from each of the tool's buckets.

use tokio::time::Instant;

use super::Run;
use crate::store::Verdict;
use crate::{Guard, ToolError};

#[inline]
pub(super) fn locally(run: Run<'_>, now: Instant) -> Result<(), ToolError> {
    let (caller, rates) = (run.context.caller(), &run.tool.rate_limits);
    if rates.is_empty() {
        return Ok(());
    }
    for rate in rates {
        caller.bucket(rate.per).map_err(|error| error.by(Guard::RateLimit))?;
    }
    let charges = rates.iter().filter_map(|rate| rate.charge(caller).ok());
    enforce(run.shared().local_limits.take_all(charges, now))
}

pub(super) async fn in_store(run: Run<'_>) -> Result<(), ToolError> {
    let (shared, rates) = (run.shared(), &run.tool.rate_limits);
    let Some(store) = shared.limits.as_ref().filter(|_| !rates.is_empty()) else {
        return locally(run, Instant::now());
    };
    let charges: Result<Vec<_>, _> =
        rates.iter().map(|rate| rate.charge(run.context.caller())).collect();
    let charges = charges.map_err(|error| error.by(Guard::RateLimit))?;
    let asked = shared.bounded("The limit store", store.take(&charges));
    if !shared.settings.local_rate_limit_fallback {
        return enforce(asked.await.map_err(|error| error.by(Guard::RateLimit))?);
    }
    // A hung store must leave the call enough of its time to run.
    let halfway =
        run.context.due().map(|due| due - due.saturating_duration_since(Instant::now()) / 2);
    match super::contain(halfway, asked).await {
        Ok(Ok(verdict)) => enforce(verdict),
        failed => {
            let error = failed.ok().and_then(Result::err);
            shared.refusals.note_fallback(error.as_ref().and_then(ToolError::cause));
            locally(run, Instant::now())
        }
    }
}

#[inline]
fn enforce(verdict: Verdict) -> Result<(), ToolError> {
    match verdict {
        Verdict::Granted => Ok(()),
        Verdict::Wait(wait) => Err(ToolError::rate_limited(wait).by(Guard::RateLimit)),
    }
}
