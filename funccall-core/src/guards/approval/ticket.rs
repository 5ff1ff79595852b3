//! An approval that is good for one run: spending it, and giving it back.

use tokio::time::{Instant, sleep};

use super::record::{ApprovalRecord, RequestState, store_key};
use crate::backends::{BACKGROUND_WAIT, Backends, RETRY_PAUSE, Stored};
use crate::call::text::random_id;
use crate::store::Change;
use crate::{ErrorCode, ToolError};

/// An approval that one call has read.
pub(crate) struct Ticket {
    approved: Stored<ApprovalRecord>,
    read_at: Instant,
    /// Tells this call's spending from that of any other.
    token: String,
}

impl Ticket {
    pub(super) fn new(approved: Stored<ApprovalRecord>) -> Self {
        Self { approved, read_at: Instant::now(), token: random_id() }
    }

    /// A job can tell its own spending, on whichever try that was.
    pub(super) fn for_job(approved: Stored<ApprovalRecord>, job_id: &str) -> Self {
        Self { token: job_id.into(), ..Self::new(approved) }
    }

    pub(crate) fn request(&self) -> &ApprovalRecord {
        &self.approved.body
    }

    /// Of two calls that race for one approval, only one finds it unused.
    pub(crate) fn spend(&self) -> Change {
        let Stored { body, record } = &self.approved;
        let used_by = Some(self.token.clone());
        let used = ApprovalRecord { state: RequestState::Used, used_by, ..body.clone() };
        let used = used.encode(Some(self.approved.full_ttl()));
        Change::replace(store_key(&body.id), Some(record), Some(used))
    }

    /// The error of a call whose [`spend`](Self::spend) was refused.
    pub(crate) fn gone() -> ToolError {
        let message = "This call's approval has just been used or has expired, so it did not run.";
        ToolError::new(ErrorCode::Conflict, message)
    }

    /// Undoes [`spend`](Self::spend), if that was stored.
    pub(crate) async fn give_back(&self, backends: &Backends) {
        let give_up = Instant::now() + BACKGROUND_WAIT;
        loop {
            match self.put_back(backends).await {
                Ok(true) => return,
                Ok(false) if Instant::now() < give_up => tokio::task::yield_now().await,
                Err(_) if Instant::now() < give_up => sleep(RETRY_PAUSE).await,
                last => {
                    let cause = last.as_ref().err().and_then(ToolError::cause);
                    return tracing::warn!(target: "funccall", cause, "an unused approval was not given back");
                }
            }
        }
    }

    /// Returns whether there is nothing more to do.
    async fn put_back(&self, backends: &Backends) -> Result<bool, ToolError> {
        let key = store_key(&self.approved.body.id);
        // A repeat may have asked again meanwhile. The approval answers that request too, but it
        // does not overrule a newer decision.
        let spent = backends.read::<ApprovalRecord>(&key).await?.filter(|now| {
            now.body.used_by.as_ref() == Some(&self.token)
                && matches!(now.body.state, RequestState::Used | RequestState::Pending)
        });
        let time_left =
            self.approved.record.ttl().and_then(|ttl| ttl.checked_sub(self.read_at.elapsed()));
        let (Some(spent), Some(_)) = (spent, time_left) else { return Ok(true) };
        backends
            .replace(&key, Some(&spent.record), Some(&self.approved.body.encode(time_left)))
            .await
    }
}
