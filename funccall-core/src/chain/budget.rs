//! Step 11: charges a call's cost to each of the tool's budgets, or to none.

use tokio::time::Instant;

use super::Run;
use crate::store::{Charge, Verdict};
use crate::tool::handler::Facts;
use crate::{ErrorCode, ToolError};

pub(super) fn charges(run: Run<'_>, facts: &Facts) -> Result<Vec<Charge>, ToolError> {
    let mut charges = Vec::new();
    for (index, (budget, _)) in run.tool.budgets.iter().enumerate() {
        let Some(cost) = facts.costs.get(index).copied().flatten() else {
            let message = "The call's cost is negative or out of range, so it cannot be charged to its budget.";
            return Err(ToolError::new(ErrorCode::InvalidArguments, message));
        };
        if cost > budget.unit.capacity() {
            let message = format!(
                "The call costs more than the whole budget of {}, so it can never run. Do not split it.",
                budget.text
            );
            return Err(ToolError::new(ErrorCode::RateLimited, message).permanent());
        }
        charges.push(budget.charge(run.context.caller())?.costing(cost));
    }
    Ok(charges)
}

pub(super) async fn take(run: Run<'_>, charges: &[Charge]) -> Result<(), ToolError> {
    let (shared, now) = (run.shared(), Instant::now());
    if charges.is_empty() {
        return Ok(());
    }
    if run.context.due().is_some_and(|deadline| deadline <= now) {
        return Err(run.timed_out());
    }
    let verdict = match &shared.limits {
        Some(store) => shared.bounded("The limit store", store.take(charges)).await?,
        None => shared.local_limits.take_all(charges.iter().copied(), now),
    };
    match verdict {
        Verdict::Granted => Ok(()),
        Verdict::Wait(wait) => Err(ToolError::throttled(
            "The budget has no room for this call. Do not split it.",
            wait,
        )),
    }
}
