//! All that is known of one call.

use std::time::SystemTime;

use super::audit::settling_key;
use crate::arguments::redact::without_sensitive_keys;
use crate::audit::{AuditEvent, AuditKind, AuditQuery};
use crate::guards::approval::Reviewer;
use crate::jobs::StoredJob;
use crate::{ApprovalStatus, Controls, Job, Power, ResultPreview, ToolError, UnknownOutcome};

/// One call, as far as a person may see it.
///
/// ```
/// # async fn show(controls: funccall::Controls, request_id: &str) -> Result<(), funccall::ToolError> {
/// let call = controls.call(request_id).await?;
/// println!("{:?}", call.events().last().map(|event| event.outcome()));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct CallHistory {
    pub(super) key: String,
    pub(super) events: Vec<AuditEvent>,
    approval: Option<ApprovalStatus>,
    decided_at: Option<SystemTime>,
    may_decide: bool,
    job: Option<Job>,
    unknown: Option<UnknownOutcome>,
    result: Option<ResultPreview>,
}

impl CallHistory {
    pub(super) fn of(key: String, events: Vec<AuditEvent>) -> Self {
        Self { key, events, ..Self::default() }
    }

    /// Its [key](AuditEvent::call_key).
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Its events, oldest first.
    pub fn events(&self) -> &[AuditEvent] {
        &self.events
    }

    /// Its request for approval, for as long as that is stored.
    pub fn approval(&self) -> Option<&ApprovalStatus> {
        self.approval.as_ref()
    }

    /// When that request was decided.
    pub fn decided_at(&self) -> Option<SystemTime> {
        self.decided_at
    }

    /// Whether this person is one of those who decide that request.
    pub fn may_decide(&self) -> bool {
        self.may_decide
    }

    /// Its job, for as long as that is stored.
    pub fn job(&self) -> Option<&Job> {
        self.job.as_ref()
    }

    /// Its result, for as long as its job or its idempotency key keeps that. A key keeps what the
    /// tool returned, before any middleware. Only [`Controls::call`] reads it.
    pub fn result(&self) -> Option<&ResultPreview> {
        self.result.as_ref()
    }

    /// What there is to settle, for a person who may.
    pub fn unknown_outcome(&self) -> Option<&UnknownOutcome> {
        self.unknown.as_ref()
    }
}

impl Controls {
    /// The call with this [key](AuditEvent::call_key), or with this [`UnknownOutcome::key`].
    ///
    /// Within their tenant, it is shown to whoever holds [`Power::Audit`], may decide its request or
    /// has decided it. [`Power::Settle`] shows a call whose outcome is or was unknown, and
    /// [`Power::Jobs`] shows only its job, without the result. For anyone else it is empty, as if
    /// there were no such call.
    ///
    /// # Errors
    /// `Unavailable`, if a store or the policy is. If only the audit trail is down, a call that is
    /// still stored is given without its events.
    pub async fn call(&self, key: &str) -> Result<CallHistory, ToolError> {
        let (backends, powers) = (self.backends(), self.powers().await?);
        let mut unknown = self.visible_unknown(Some(key), &powers).await?;
        let traced = self.trace(key, unknown.as_ref()).await;
        let mut call = traced.clone().unwrap_or_else(|_| CallHistory::of(key.into(), Vec::new()));
        if let Some(last) =
            call.events.last().filter(|last| unknown.is_none() && !is_settling(last))
        {
            let key = settling_key(&call.events, last);
            unknown = self.visible_unknown(key.as_deref(), &powers).await?;
            // A repeat that was turned away has the same key, and nothing to settle.
            unknown
                .take_if(|_| !call.events.iter().any(|event| event.kind() == AuditKind::Starting));
        }
        let reviewer = Reviewer { backends, scope: &self.scope };
        let request = reviewer.look_back(&call.key).await?;
        let own_id = Some(self.operator().id());
        let has_decided = |event: &AuditEvent| {
            event.approver() == own_id && event.tenant() == self.operator().tenant()
        };
        call.may_decide = request.as_ref().is_some_and(|request| request.may_decide);
        let sees_all = powers.contains(&Power::Audit)
            || call.may_decide
            || (self.operator().is_signed_in() && call.events.iter().any(has_decided))
            || unknown.is_some()
            || (powers.contains(&Power::Settle) && call.events.iter().any(is_settling));
        if sees_all || powers.contains(&Power::Jobs) {
            call.job = self.job_of_call(&call.key).await?;
        }
        if !sees_all {
            return Ok(CallHistory { job: call.job, ..CallHistory::of(key.into(), Vec::new()) });
        }
        let own = self.operator().tenant();
        if let Some(mut request) =
            request.filter(|one| own.is_none() || one.status.request.tenant() == own)
        {
            let status = &mut request.status;
            self.registry.note_editable(&mut status.request);
            // Only those who decide see more of the arguments than the audit trail has.
            if !call.may_decide {
                for json in
                    [&mut status.request.arguments].into_iter().chain(&mut status.edited_arguments)
                {
                    *json = without_sensitive_keys(json, &backends.settings.sensitive_keys);
                }
            }
            (call.approval, call.decided_at) = (Some(request.status), request.decided_at);
        }
        call.unknown = unknown;
        call.result = ResultPreview::find(backends, &call).await?;
        if call.approval.is_none() && call.job.is_none() && call.unknown.is_none() {
            traced?;
        }
        Ok(call)
    }

    async fn visible_unknown(
        &self,
        key: Option<&str>,
        powers: &[Power],
    ) -> Result<Option<UnknownOutcome>, ToolError> {
        let Some(key) = key.filter(|_| powers.contains(&Power::Settle)) else { return Ok(None) };
        Ok(UnknownOutcome::find(self.backends(), key).await?.filter(|found| self.may_see(found)))
    }

    /// The events of the call that `key` leads to. An idempotency key leads to its last run.
    async fn trace(
        &self,
        key: &str,
        unknown: Option<&UnknownOutcome>,
    ) -> Result<CallHistory, ToolError> {
        if !self.has_audit_trail() {
            return Ok(CallHistory::of(key.into(), Vec::new()));
        }
        let events = self.read_call_events(key).await?;
        let run = match (unknown, events.last()) {
            (Some(unknown), _) => self.run_under(key, unknown.job_id(), None).await?,
            (None, Some(last)) if is_settling(last) => self.settled_run(last).await?,
            _ => None,
        };
        Ok(run.unwrap_or_else(|| CallHistory::of(key.into(), events)))
    }

    /// The call that a `Resolved` or `Freed` event is about.
    pub(super) async fn settled_run(
        &self,
        settling: &AuditEvent,
    ) -> Result<Option<CallHistory>, ToolError> {
        self.run_under(&settling.call_key(), settling.job_id(), Some(settling.time())).await
    }

    async fn run_under(
        &self,
        key: &str,
        job_id: Option<&str>,
        until: Option<SystemTime>,
    ) -> Result<Option<CallHistory>, ToolError> {
        let call_key = match job_id {
            Some(id) => {
                let job = StoredJob::find(self.backends(), id).await?;
                job.map(|job| job.body.event(AuditKind::Queued).call_key())
            }
            None => {
                let query = AuditQuery::new().with_kind(AuditKind::Starting).with_value(key);
                let query = until.into_iter().fold(query.with_limit(1), AuditQuery::with_until);
                self.read_events(&query).await?.items().first().map(AuditEvent::call_key)
            }
        };
        let Some(key) = call_key else { return Ok(None) };
        let events = self.read_call_events(&key).await?;
        Ok(Some(CallHistory::of(key, events)))
    }
}

pub(super) fn is_settling(event: &AuditEvent) -> bool {
    matches!(event.kind(), AuditKind::Resolved | AuditKind::Freed)
}
