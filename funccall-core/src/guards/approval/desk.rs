//! The person's side: which requests they see, and their decision on one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::record::{ApprovalRecord, Decision, store_key};
use crate::arguments::redact::without_sensitive_keys;
use crate::audit::{AuditEvent, AuditKind};
use crate::backends::{Backends, Stored};
use crate::context::Scope;
use crate::guards::auth;
use crate::{Access, ApprovalRequest, ErrorCode, Need, ToolError};

/// Every request that waits, in all tenants, soonest to expire first.
pub(crate) async fn all_waiting(backends: &Backends) -> Result<Vec<ApprovalRequest>, ToolError> {
    let stored = backends.list::<ApprovalRecord>("pending").await?;
    let mut all: Vec<ApprovalRequest> = stored.into_iter().map(|one| one.body.into()).collect();
    all.sort_by(|a, b| (a.expires_at, &a.id).cmp(&(b.expires_at, &b.id)));
    Ok(all)
}

/// One person, who may decide some requests.
pub(crate) struct Desk<'a> {
    pub(crate) backends: &'a Arc<Backends>,
    pub(crate) scope: &'a Scope,
}

impl Desk<'_> {
    pub(crate) async fn waiting(&self) -> Result<Vec<ApprovalRequest>, ToolError> {
        self.decidable_among(all_waiting(self.backends).await?).await
    }

    pub(crate) async fn request(&self, id: &str) -> Result<ApprovalRequest, ToolError> {
        Ok(self.decidable(id).await?.body.into())
    }

    pub(crate) async fn approve(&self, id: &str) -> Result<(), ToolError> {
        self.decide(id, Decision::Approved, None).await
    }

    pub(crate) async fn reject(&self, id: &str, reason: &str) -> Result<(), ToolError> {
        self.decide(id, Decision::Rejected, Some(reason.into())).await
    }

    async fn decide(
        &self,
        id: &str,
        state: Decision,
        reason: Option<String>,
    ) -> Result<(), ToolError> {
        let Stored { body, record: pending } = self.decidable(id).await?;
        let decided_by = Some(self.scope.caller.id().into());
        let body = ApprovalRecord { state, reason, decided_by, ..body };
        // A decision does not give the request more time.
        let decided = body.encode(pending.ttl());
        // Of two people who decide at once, the second finds the record changed.
        if !self.backends.replace(&store_key(id), Some(&pending), Some(&decided)).await? {
            return Err(not_waiting());
        }
        let kind =
            if state == Decision::Approved { AuditKind::Approved } else { AuditKind::Rejected };
        let mut event =
            AuditEvent::about(kind, Some(&body.tool), Some(&body.caller), body.tenant.as_deref());
        let sensitive_keys = &self.backends.settings.sensitive_keys;
        event.arguments = Some(without_sensitive_keys(&body.arguments, sensitive_keys));
        event.approver = body.decided_by;
        event.trace_id = Some(self.scope.trace_id().into());
        self.backends.audit(event).await;
        Ok(())
    }

    /// The request with this id, if it waits and this person may decide it.
    async fn decidable(&self, id: &str) -> Result<Stored<ApprovalRecord>, ToolError> {
        let found = self.backends.read::<ApprovalRecord>(&store_key(id)).await?;
        let found = found
            .filter(|found| found.body.id == id && found.body.state == Decision::Pending)
            .ok_or_else(not_waiting)?;
        if self.decidable_among(vec![found.body.clone().into()]).await?.is_empty() {
            return Err(ToolError::forbidden(match &found.body.by {
                Some(by) => format!(
                    "Only someone else in the caller's tenant, with `{by}`, may decide this."
                ),
                None => "Only the caller may confirm this.".into(),
            }));
        }
        Ok(found)
    }

    async fn decidable_among(
        &self,
        mut requests: Vec<ApprovalRequest>,
    ) -> Result<Vec<ApprovalRequest>, ToolError> {
        requests.retain(|request| self.is_the_right_person(request));
        let needed = requests.iter().filter_map(|request| request.by.clone()).collect();
        let held = self.held_among(needed).await?;
        requests.retain(|request| request.by.as_ref().is_none_or(|by| held.contains(by)));
        Ok(requests)
    }

    /// With `by`, a second person decides. Without it, the caller confirms their own call.
    fn is_the_right_person(&self, request: &ApprovalRequest) -> bool {
        let person = &self.scope.caller;
        let is_the_caller = request.caller() == person.id();
        let has_the_role = if request.by.is_some() { !is_the_caller } else { is_the_caller };
        person.is_signed_in() && request.tenant() == person.tenant() && has_the_role
    }

    /// Asks the policy once, however many requests name each permission.
    async fn held_among(&self, names: BTreeSet<String>) -> Result<BTreeSet<String>, ToolError> {
        let accesses: Vec<_> = names.iter().map(Access::permission).collect();
        let needs: Vec<_> = accesses.iter().map(|access| Need { tool: None, access }).collect();
        let answers = auth::decide(self.backends, self.scope, &needs).await?;
        Ok(names
            .into_iter()
            .zip(answers)
            .filter(|(_, is_held)| *is_held)
            .map(|(name, _)| name)
            .collect())
    }
}

fn not_waiting() -> ToolError {
    ToolError::new(
        ErrorCode::Conflict,
        "No such request is waiting. It may have expired or been decided.",
    )
}
