//! The person's side: which requests they see, and their decision on one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::listing::Pager;
use super::record::{ApprovalRecord, Decision, store_key};
use crate::arguments::redact::without_sensitive_keys;
use crate::audit::{AuditEvent, AuditKind};
use crate::backends::{Backends, Stored};
use crate::context::Scope;
use crate::guards::auth;
use crate::store::ApprovalQuery;
use crate::{Access, ApprovalRequest, ApprovalState, ApprovalStatus};
use crate::{ErrorCode, Need, Page, ToolError};

/// What has become of the request with this id, if it is still stored.
pub(crate) async fn status(
    backends: &Backends,
    id: &str,
) -> Result<Option<ApprovalStatus>, ToolError> {
    Ok(stored(backends, id).await?.map(|found| found.body.into()))
}

async fn stored(
    backends: &Backends,
    id: &str,
) -> Result<Option<Stored<ApprovalRecord>>, ToolError> {
    let found = backends.read::<ApprovalRecord>(&store_key(id)).await?;
    Ok(found.filter(|found| found.body.id == id))
}

/// One person, who may decide some requests, and withdraw their own.
pub(crate) struct Desk<'a> {
    pub(crate) backends: &'a Arc<Backends>,
    pub(crate) scope: &'a Scope,
}

impl Desk<'_> {
    pub(crate) async fn page(
        &self,
        query: &ApprovalQuery,
    ) -> Result<Page<ApprovalRequest>, ToolError> {
        let tenant = self.scope.caller.tenant().unwrap_or("");
        if query.tenant().is_some_and(|asked| asked != tenant) {
            return Ok(Page::new(Vec::new(), None));
        }
        let mut pager = Pager::new(self.backends, query.clone().with_tenant(tenant))?;
        while let Some(batch) = pager.read().await? {
            pager.keep(self.decidable_among(batch).await?);
        }
        Ok(pager.finish())
    }

    pub(crate) async fn status(&self, id: &str) -> Result<Option<ApprovalStatus>, ToolError> {
        let Some(status) = status(self.backends, id).await? else { return Ok(None) };
        if self.has_made(&status.request) || self.may_decide(status.request.clone()).await? {
            return Ok(Some(status));
        }
        Err(ToolError::forbidden("Only the caller, and those who may decide it, may see this."))
    }

    pub(crate) async fn approve(&self, id: &str) -> Result<(), ToolError> {
        self.decide(self.decidable(id).await?, Decision::Approved, None).await
    }

    pub(crate) async fn reject(&self, id: &str, reason: &str) -> Result<(), ToolError> {
        self.decide(self.decidable(id).await?, Decision::Rejected, Some(reason.into())).await
    }

    pub(super) async fn decide(
        &self,
        Stored { body, record: pending }: Stored<ApprovalRecord>,
        state: Decision,
        reason: Option<String>,
    ) -> Result<(), ToolError> {
        let decided_by = Some(self.scope.caller.id().into());
        let body = ApprovalRecord { state, reason, decided_by, ..body };
        // A decision does not give the request more time.
        let (key, decided) = (store_key(&body.id), Some(body.encode(pending.ttl())));
        // Of two people who decide at once, the second finds the record changed.
        let status = body.clone().into();
        if !self.backends.replace_and_announce(key, Some(pending), decided, status).await? {
            return Err(not_waiting());
        }
        let kind =
            if state == Decision::Approved { AuditKind::Approved } else { AuditKind::Rejected };
        self.backends.audit(self.event(kind, &body)).await;
        Ok(())
    }

    /// A rejection stays, or to withdraw and ask again would get round it.
    pub(crate) async fn withdraw(&self, id: &str) -> Result<(), ToolError> {
        let asked = stored(self.backends, id).await?.ok_or_else(not_open)?;
        let status = ApprovalStatus::from(asked.body.clone());
        if !self.has_made(&status.request) {
            return Err(ToolError::forbidden("Only the caller may withdraw this."));
        }
        let open = match &asked.body.edited_to {
            Some(edit) => stored(self.backends, &edit.request).await?,
            None => Some(asked),
        };
        let Stored { body, record } =
            open.filter(|open| open.body.state != Decision::Rejected).ok_or_else(not_open)?;
        let status = ApprovalStatus { state: ApprovalState::Withdrawn, ..status };
        let key = store_key(&body.id);
        if !self.backends.replace_and_announce(key, Some(record), None, status).await? {
            return Err(not_open());
        }
        self.backends.audit(self.event(AuditKind::Withdrawn, &body)).await;
        Ok(())
    }

    pub(super) fn event(&self, kind: AuditKind, body: &ApprovalRecord) -> AuditEvent {
        let mut event =
            AuditEvent::about(kind, Some(&body.tool), Some(&body.caller), body.tenant.as_deref());
        let sensitive_keys = &self.backends.settings.sensitive_keys;
        event.arguments = Some(without_sensitive_keys(&body.arguments, sensitive_keys));
        event.approver = body.decided_by.clone();
        event.request_id = Some(body.first_id().into());
        event.edited = body.edited_to.is_some() || body.edited_from.is_some();
        event.trace_id = Some(self.scope.trace_id().into());
        event
    }

    /// The request with this id, if it waits and this person may decide it.
    pub(crate) async fn decidable(&self, id: &str) -> Result<Stored<ApprovalRecord>, ToolError> {
        let found = stored(self.backends, id).await?;
        let found =
            found.filter(|found| found.body.state == Decision::Pending).ok_or_else(not_waiting)?;
        if !self.may_decide(found.body.clone().into()).await? {
            return Err(ToolError::forbidden(match &found.body.by {
                Some(by) => format!(
                    "Only someone else in the caller's tenant, with `{by}`, may decide this."
                ),
                None => "Only the caller may confirm this.".into(),
            }));
        }
        Ok(found)
    }

    async fn may_decide(&self, request: ApprovalRequest) -> Result<bool, ToolError> {
        Ok(!self.decidable_among(vec![request]).await?.is_empty())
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
        self.shares_tenant(request) && self.has_made(request) == request.by.is_none()
    }

    fn has_made(&self, request: &ApprovalRequest) -> bool {
        self.shares_tenant(request) && request.caller() == self.scope.caller.id()
    }

    fn shares_tenant(&self, request: &ApprovalRequest) -> bool {
        self.scope.caller.is_signed_in() && request.tenant() == self.scope.caller.tenant()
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

pub(super) fn not_waiting() -> ToolError {
    ToolError::new(
        ErrorCode::Conflict,
        "No such request is waiting. It may have expired or been decided.",
    )
}

fn not_open() -> ToolError {
    ToolError::new(
        ErrorCode::Conflict,
        "No such request can be withdrawn. It may have expired, or been rejected or used.",
    )
}
