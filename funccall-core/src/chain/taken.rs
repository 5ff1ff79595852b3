//! What a call has taken on its way to the body, and gives back if it was not used.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::Run;
use crate::guards::approval::Spending;
use crate::guards::budget::Charging;

/// A result is handed over this long before the deadline, even if a store has yet to answer.
const HANDOVER: Duration = Duration::from_millis(20);

/// Dropping it gives back too, so a call that is cancelled or times out loses nothing.
pub(super) struct Taken<'a> {
    run: Run<'a>,
    pub(super) approval: Option<Spending>,
    pub(super) budget: Option<Charging>,
}

/// The tasks that give things back. They go on whether or not anyone waits.
#[derive(Default)]
pub(super) struct Returns {
    tasks: Vec<JoinHandle<()>>,
    /// The record store has not answered this call, so the caller should not wait on it again.
    pub(super) store_is_silent: bool,
}

impl<'a> Taken<'a> {
    pub(super) fn new(run: Run<'a>) -> Self {
        Self { run, approval: None, budget: None }
    }

    /// Each thing is moved out as it goes back, so none can go back twice.
    pub(super) fn give_back(&mut self) -> Returns {
        let (body, backends) = (self.run.body(), self.run.backends);
        body.close();
        let mut returns = Returns::default();
        if let Some(approval) = self.approval.take().filter(|_| body.leaves_approval_unused()) {
            returns.store_is_silent = !approval.is_answered();
            returns.tasks.extend(backends.spawn(approval.give_back()));
        }
        if let Some(budget) = self.budget.take().filter(|_| !body.has_started()) {
            let is_worth_waiting_for = budget.is_answered();
            let task = backends.spawn(budget.give_back());
            returns.tasks.extend(task.filter(|_| is_worth_waiting_for));
        }
        returns
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        self.give_back();
    }
}

impl Returns {
    pub(super) async fn finished(self) {
        for task in self.tasks {
            let _ = task.await;
        }
    }
}

/// Until when a call holds its result for the stores, so that a prompt repeat finds them in order.
pub(super) fn handover(run: Run<'_>) -> Instant {
    let store_timeout = Instant::now() + run.backends.settings.store_timeout;
    match run.context.due() {
        Some(due) => store_timeout.min(due.checked_sub(HANDOVER).unwrap_or(due)),
        None => store_timeout,
    }
}
