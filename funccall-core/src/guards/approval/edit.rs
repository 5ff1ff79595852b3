//! `editable`: an approver approves other arguments than those that were asked for.
//!
//! A store changes one record at a time, so an edit is three writes:
//!
//! ```text
//!   1. the request         pending -> rejected, with `edited_to`     who wins this has decided
//!   2. a second request    approved, for the new arguments           spent by one run
//!   3. a mark              on the new arguments                      they need approval, whatever
//!                                                                    `when` says
//! ```
//!
//! A crash between them leaves less approved, never more. A release that knows no edits sees a
//! rejection and an approval.

use std::time::Duration;

use super::binding::{Binding, Parties};
use super::changed_arguments;
use super::desk::{Desk, not_waiting};
use super::record::{ApprovalRecord, Decision, Edit, Mark, store_key};
use crate::audit::AuditKind;
use crate::backends::{PATIENCE, Stored};
use crate::context::ResumedEdit;
use crate::handler::Parse;
use crate::{Call, ErrorCode, ToolError};

/// It leaves out the new values: a model that sent them to an older replica might skip `when`.
const REASON: &str = "An approver changed its arguments. The changed call is sent for you, so do \
                      not send it yourself.";
/// How often the second write is tried against calls that ask for the same arguments.
const TRIES: usize = 4;

impl Desk<'_> {
    /// `request` is one that this person may decide, and `parties` are its own.
    pub(crate) async fn approve_with(
        &self,
        request: Stored<ApprovalRecord>,
        parties: Parties<'_>,
        read_typed: &Parse,
        changes: &str,
    ) -> Result<(), ToolError> {
        let text = changed_arguments::apply(parties, read_typed, &request.body.arguments, changes)?;
        let binding = Binding::new(parties, &text)?;
        if binding.is_same_call(&Binding::new(parties, &request.body.arguments)?) {
            return self.decide(request, Decision::Approved, None).await;
        }
        let Stored { body: original, record: pending } = request;
        // If the model has asked for the new arguments too, that request becomes the approved one.
        let existing = binding.find().await?;
        let base = match &existing {
            Some(existing) if existing.body.state == Decision::Rejected => return Err(rejected()),
            Some(existing) => existing.body.clone(),
            None => binding.draft(),
        };
        let approved = ApprovalRecord {
            state: Decision::Approved,
            decided_by: Some(self.scope.caller.id().into()),
            expires_at: original.expires_at,
            edited_from: Some(original.id.clone()),
            ..base
        };
        let original = ApprovalRecord {
            state: Decision::Rejected,
            decided_by: approved.decided_by.clone(),
            reason: Some(REASON.into()),
            edited_to: Some(Edit {
                arguments: approved.arguments.clone(),
                request: approved.id.clone(),
            }),
            ..original
        };
        let (key, ttl) = (store_key(&original.id), pending.ttl());
        if !self.backends.replace(&key, Some(&pending), Some(&original.encode(ttl))).await? {
            return Err(not_waiting());
        }
        let stored = store_approval(&binding, &approved, existing, ttl).await;
        self.backends.tell_hooks(&original.clone().into());
        self.backends.audit(self.event(AuditKind::Rejected, &original)).await;
        // Also after an error, since the approval may have been stored.
        self.backends.audit(self.event(AuditKind::Approved, &approved)).await;
        stored.map_err(|cause| {
            let message = "The original call is now rejected, but the approval of the changed one \
                           may not have been stored. If it does not run, it must be asked for again.";
            let error = ToolError::new(ErrorCode::Unavailable, message).permanent();
            error.caused_by(cause.cause().unwrap_or(cause.message()))
        })
    }
}

async fn store_approval(
    binding: &Binding<'_>,
    approved: &ApprovalRecord,
    mut existing: Option<Stored<ApprovalRecord>>,
    ttl: Option<Duration>,
) -> Result<(), ToolError> {
    let backends = binding.parties.backends;
    for _ in 0..TRIES {
        if existing.is_none() {
            existing = binding.leave_pointer().await?;
        }
        let id = existing.as_ref().map_or(&approved.id, |existing| &existing.body.id);
        let new = ApprovalRecord { id: id.clone(), ..approved.clone() };
        if existing.as_ref().is_some_and(|existing| existing.body.state == Decision::Rejected) {
            return Err(rejected());
        }
        let expected = existing.as_ref().map(|existing| &existing.record);
        if backends.replace(&store_key(&new.id), expected, Some(&new.encode(ttl))).await? {
            if existing.is_some_and(|existing| existing.body.state == Decision::Pending) {
                backends.tell_hooks(&new.into());
            }
            return mark(binding, ttl).await;
        }
        existing = binding.find().await?;
    }
    Err(ToolError::new(ErrorCode::Conflict, "Other calls kept changing its request."))
}

async fn mark(binding: &Binding<'_>, ttl: Option<Duration>) -> Result<(), ToolError> {
    let (backends, key) = (binding.parties.backends, binding.mark_key());
    let old = backends.read::<Mark>(&key).await?.map(|old| old.record);
    let ttl = ttl.max(old.as_ref().and_then(|old| old.ttl()));
    // If this is lost to a race, another edit has left the same mark.
    backends.replace(&key, old.as_ref(), Some(&Mark::record(ttl))).await.map(drop)
}

fn rejected() -> ToolError {
    ToolError::invalid_arguments("A call with the changed arguments has already been rejected.")
}

/// What `resume` sends in place of a call that an approver has changed.
pub(crate) struct Replacement {
    pub(crate) arguments: String,
    pub(crate) edit: ResumedEdit,
}

impl Replacement {
    pub(crate) async fn of(call: &Call, parties: Parties<'_>) -> Result<Option<Self>, ToolError> {
        let Parties { backends, tool, caller, .. } = parties;
        let found = match &call.request_id {
            // Middleware may have changed the arguments on their way to the request.
            Some(id) => backends.read::<ApprovalRecord>(&store_key(id)).await?,
            None if call.arguments.len() > backends.settings.max_argument_bytes => None,
            None => match tool.contract.tidy(&call.arguments, &backends.settings) {
                Ok(tidied) => Binding::new(parties, &tidied.text)?.find().await?,
                Err(_) => None,
            },
        };
        let Some(Stored { body, record }) = found else { return Ok(None) };
        let is_own = body.tool == tool.name
            && body.caller == caller.id()
            && body.tenant.as_deref() == caller.tenant();
        let edit = ResumedEdit { may_be_unfinished: record.age() < PATIENCE };
        Ok(body.edited_to.filter(|_| is_own).map(|to| Self { arguments: to.arguments, edit }))
    }
}
