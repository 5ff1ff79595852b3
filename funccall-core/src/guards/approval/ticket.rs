//! An approval that is good for one run: spending it, and giving it back.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::record::{ApprovalRecord, Decision, store_key};
use crate::backends::{Answer, Backends, PATIENCE, Pending, RECORD_STORE, Stored};
use crate::{ErrorCode, ToolError};

/// The wait before a store that has failed is read again.
const PAUSE: Duration = Duration::from_millis(250);

/// An approval that has been read, and not yet spent.
pub(crate) struct Ticket {
    backends: Arc<Backends>,
    approved: Stored<ApprovalRecord>,
    read_at: Instant,
}

/// An approval that the store has been asked to delete.
pub(crate) struct Spending {
    ticket: Ticket,
    delete: Pending<bool>,
}

impl Ticket {
    pub(super) fn new(backends: &Arc<Backends>, approved: Stored<ApprovalRecord>) -> Self {
        Self { backends: backends.clone(), approved, read_at: Instant::now() }
    }

    /// Of two calls that race for one approval, only one deletes it.
    pub(crate) fn spend(self) -> Spending {
        let (key, expected) = (store_key(&self.approved.body.id), self.approved.record.clone());
        Spending { delete: self.backends.start_replace(key, Some(expected), None), ticket: self }
    }

    /// Reads are tried again, but a failed write never is. It may have landed and been spent by
    /// another call, and a second one would then approve a second run.
    async fn put_back(&self) -> Result<(), ToolError> {
        let (key, give_up) = (store_key(&self.approved.body.id), Instant::now() + PATIENCE);
        while let Some(time_left) = self.time_left() {
            let now = match self.backends.read::<ApprovalRecord>(&key).await {
                Ok(now) => now,
                Err(error) if Instant::now() >= give_up => return Err(error),
                Err(_) => {
                    sleep(PAUSE).await;
                    continue;
                }
            };
            // A repeat may have asked again meanwhile. The approval answers that request too, but
            // it does not overrule a newer decision.
            if now.as_ref().is_some_and(|now| now.body.state != Decision::Pending) {
                break;
            }
            let (expected, approved) =
                (now.map(|now| now.record), self.approved.body.encode(Some(time_left)));
            if self.backends.replace(&key, expected.as_ref(), Some(&approved)).await?
                || Instant::now() >= give_up
            {
                break;
            }
        }
        Ok(())
    }

    fn time_left(&self) -> Option<Duration> {
        self.approved.record.ttl()?.checked_sub(self.read_at.elapsed())
    }
}

impl Spending {
    pub(crate) async fn wait(&mut self) -> Result<(), ToolError> {
        let was_there = self.delete.wait(&self.ticket.backends, RECORD_STORE).await?;
        if was_there { Ok(()) } else { Err(gone()) }
    }

    pub(crate) fn is_answered(&self) -> bool {
        self.delete.is_answered()
    }

    /// Only if the store says that this call spent it. Without an answer, a racing call may have.
    pub(crate) async fn give_back(self) {
        if self.delete.finally().await == Answer::Given(true)
            && let Err(error) = self.ticket.put_back().await
        {
            tracing::warn!(target: "funccall", cause = error.cause(), "an unused approval was not given back");
        }
    }
}

pub(super) fn gone() -> ToolError {
    let message = "This call's approval has just been used or has expired, so it did not run.";
    ToolError::new(ErrorCode::Conflict, message)
}
