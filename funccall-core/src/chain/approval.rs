//! Step 10: holds a call until a person has approved exactly it.

use std::time::SystemTime;

use tokio::time::Instant;

use super::{OwnedRun, Run};
use crate::backends::{Backends, Stored};
use crate::digest::Digest;
use crate::guards::approval::record::{ApprovalRecord, Decision, store_key};
use crate::store::Record;
use crate::text::{excerpt, random_id};
use crate::version::Version;
use crate::{Approval, ErrorCode, ToolError};

const WAITING: &str = "This call waits for a person's approval, and has not run. Tell the user. \
                       Do not repeat it, split it or try variations.";

/// An approval that is good for one run.
pub(super) struct Ticket {
    run: OwnedRun,
    body: ApprovalRecord,
    stored: Record,
    read_at: Instant,
    is_spent: bool,
}

/// The approval for this call. Without one, it makes sure that one request waits.
pub(super) async fn require(
    run: Run<'_>,
    options: &Approval,
    text: &str,
) -> Result<Ticket, ToolError> {
    let (shared, tool, caller) = (run.backends, &run.tool.info, run.context.caller());
    let exact = tool.contract.canonical(text, &shared.settings)?.to_string();
    let by = options.by.as_deref().unwrap_or("");
    let parts = ["approval", tool.name(), caller.tenant().unwrap_or(""), caller.id(), by, &exact];
    let digest =
        Digest::keyed(shared.digest_key.as_deref().filter(|_| tool.contract.has_secrets()), &parts)
            .hex();
    let key = store_key(&digest);

    let mut found = shared.read::<ApprovalRecord>(&key).await?;
    if found.is_none() {
        let body = ApprovalRecord {
            version: Version,
            id: format!("{digest}-{}", random_id()),
            state: Decision::Pending,
            tool: tool.name.clone(),
            caller: caller.id().into(),
            tenant: caller.tenant().map(Into::into),
            arguments: tool.contract.stored(text, &shared.settings).0,
            by: options.by.clone(),
            expires_at: SystemTime::now() + options.ttl,
            decided_by: None,
            reason: None,
        };
        // Whoever wins a race to ask, both callers then read the same request.
        shared.replace(&key, None, Some(&body.encode(Some(options.ttl)))).await?;
        found = shared.read(&key).await?;
    }
    let Stored { body, record: stored } = found.ok_or_else(gone)?;
    if let Some(person) = &body.decided_by {
        run.context.trail().approver.get_or_init(|| person.clone());
    }
    match body.state {
        Decision::Approved => Ok(Ticket {
            run: run.to_owned(),
            body,
            stored,
            read_at: Instant::now(),
            is_spent: false,
        }),
        Decision::Pending => {
            Err(ToolError::new(ErrorCode::ApprovalRequired, WAITING).awaiting(body.into()))
        }
        Decision::Rejected => {
            let reason = excerpt(body.reason.as_deref().unwrap_or(""), 500);
            Err(ToolError::forbidden(format_args!(
                "A person rejected this call. Do not try variations. Reason: {reason}"
            )))
        }
    }
}

impl Ticket {
    /// Of two calls that race for one approval, only one deletes it.
    pub(super) async fn spend(&mut self) -> Result<(), ToolError> {
        let key = store_key(&self.body.id);
        self.is_spent = self.run.backends.replace(&key, Some(&self.stored), None).await?;
        if self.is_spent { Ok(()) } else { Err(gone()) }
    }

    /// Makes the approval usable again, after a call that did nothing.
    pub(super) async fn give_back(mut self) {
        if let Some(task) = self.restore() {
            let _ = task.await;
        }
    }

    fn restore(&mut self) -> Option<tokio::task::JoinHandle<()>> {
        let left = self.stored.ttl()?.checked_sub(self.read_at.elapsed())?;
        std::mem::take(&mut self.is_spent).then_some(())?;
        let (backends, key, approved) =
            (self.run.backends.clone(), store_key(&self.body.id), self.body.encode(Some(left)));
        self.run.backends.spawn(async move {
            if let Err(error) = put_back(&backends, &key, &approved).await {
                tracing::warn!(target: "funccall", cause = error.cause(), "an unused approval was not given back");
            }
        })
    }
}

/// A repeat may have asked again in the meantime. The approval answers that request too.
async fn put_back(backends: &Backends, key: &str, approved: &Record) -> Result<(), ToolError> {
    let now = backends.read::<ApprovalRecord>(key).await?;
    if now.as_ref().is_none_or(|now| now.body.state == Decision::Pending) {
        backends.replace(key, now.as_ref().map(|now| &now.record), Some(approved)).await?;
    }
    Ok(())
}

impl Drop for Ticket {
    /// The call was cancelled or timed out between spending the approval and starting the body.
    fn drop(&mut self) {
        if self.run.context.attempt() == 0 {
            self.restore();
        }
    }
}

fn gone() -> ToolError {
    let message = "This call's approval has just been used or has expired, so it did not run.";
    ToolError::new(ErrorCode::Conflict, message)
}
