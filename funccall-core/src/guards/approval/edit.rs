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
//! A crash between them leaves less approved, never more: `resume` writes a missing mark before it
//! spends the approval. A release that knows no edits sees a rejection and an approval.

use std::time::Duration;

use super::binding::{Binding, Parties};
use super::changed_arguments;
use super::desk::{Desk, not_waiting};
use super::record::{ApprovalRecord, Decision, Edit, store_key};
use crate::audit::AuditKind;
use crate::backends::{Answer, PATIENCE, RECORD_STORE, Stored};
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
    ///
    /// Run it in a task of its own, so that it is never dropped between two writes. If the store
    /// is late with the first, `on_late` gets the approver's answer, and the work goes on.
    pub(crate) async fn approve_with(
        &self,
        request: Stored<ApprovalRecord>,
        parties: Parties<'_>,
        read_typed: &Parse,
        changes: &str,
        on_late: impl FnOnce(ToolError),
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
            Some(existing) => match existing.body.state {
                Decision::Pending => existing.body.clone(),
                Decision::Approved => return Err(already_approved()),
                Decision::Rejected => return Err(rejected()),
            },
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
        let mut write = self.backends.start_replace(key, Some(pending), Some(original.encode(ttl)));
        let in_time = write.wait(self.backends, RECORD_STORE).await;
        let cause = in_time.as_ref().err().and_then(ToolError::cause).unwrap_or_default();
        if !write.is_answered() {
            on_late(unconfirmed_edit(cause));
        }
        match write.finally().await {
            Answer::Given(true) => {}
            Answer::Given(false) => return Err(not_waiting()),
            Answer::NotSent => return Err(ToolError::unavailable(RECORD_STORE, cause)),
            Answer::Lost => return Err(unconfirmed_edit(cause)),
        }
        let stored = store_approval(&binding, &approved, existing, ttl).await;
        self.backends.tell_hooks(&original.clone().into());
        self.backends.audit(self.event(AuditKind::Rejected, &original)).await;
        if stored.as_ref().is_err_and(|error| error.code() == ErrorCode::Conflict) {
            return stored;
        }
        // Also after the store's error, since the approval may have been stored.
        self.backends.audit(self.event(AuditKind::Approved, &approved)).await;
        stored.map_err(|cause| {
            let message = "The original call is now rejected, but the approval of the changed one \
                           may not have been stored. If it does not run, it must be asked for again.";
            let error = ToolError::new(ErrorCode::OutcomeUnknown, message);
            error.caused_by(cause.cause().unwrap_or(cause.message()))
        })
    }
}

/// A `Conflict` means that nothing was stored.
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
        if existing.as_ref().is_some_and(|existing| existing.body.state != Decision::Pending) {
            break;
        }
        let expected = existing.as_ref().map(|existing| &existing.record);
        if backends.replace(&store_key(&new.id), expected, Some(&new.encode(ttl))).await? {
            if existing.is_some() {
                backends.tell_hooks(&new.into());
            }
            return binding.mark(ttl).await;
        }
        existing = binding.find().await?;
    }
    let message = "The original call is now rejected, but the changed one got no approval from \
                   this: another request for it was decided or changed at the same moment.";
    Err(ToolError::new(ErrorCode::Conflict, message))
}

pub(crate) fn unconfirmed_edit(cause: &str) -> ToolError {
    let message = "The change was not confirmed, and may still take effect. Check the request's \
                   status before you decide it again.";
    ToolError::new(ErrorCode::OutcomeUnknown, message).caused_by(cause)
}

fn already_approved() -> ToolError {
    let message = "A call with the changed arguments is already approved, and has not run yet. \
                   This request still waits.";
    ToolError::new(ErrorCode::Conflict, message)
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
        let Some(to) = body.edited_to.filter(|_| is_own) else { return Ok(None) };
        let carried =
            changed_arguments::carry_over(parties, &body.arguments, &to.arguments, &call.arguments);
        Ok(Some(Self { arguments: carried.unwrap_or(to.arguments), edit }))
    }
}
