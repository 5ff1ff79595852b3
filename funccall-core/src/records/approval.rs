use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{encode, timestamp};
use crate::audit::{AuditEvent, AuditKind};
use crate::chain::auth;
use crate::store::Record;
use crate::version::Version;
use crate::{Access, Call, ErrorCode, Need, Registry, ToolError, Toolbox};

/// The stored form of a request. It is deleted when the approval is spent.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ApprovalRecord {
    pub(crate) version: Version<1>,
    /// The digest that binds the request, a dash, and a random part. The random part keeps an
    /// answer to an old request from approving a new one with the same arguments.
    pub(crate) id: String,
    pub(crate) state: Decision,
    pub(crate) tool: String,
    pub(crate) caller: String,
    pub(crate) tenant: Option<String>,
    /// JSON text, without secrets.
    pub(crate) arguments: String,
    pub(crate) by: Option<String>,
    #[serde(with = "timestamp")]
    pub(crate) expires_at: SystemTime,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) decided_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Pending,
    Approved,
    Rejected,
}

pub(crate) fn store_key(id: &str) -> String {
    let digest = id.split('-').next().filter(|digest| digest.len() == 64);
    format!(
        "approval/{}",
        digest.filter(|d| d.bytes().all(|b| b.is_ascii_hexdigit())).unwrap_or("")
    )
}

impl ApprovalRecord {
    pub(crate) fn encode(&self, ttl: Option<Duration>) -> Record {
        let label = match self.state {
            Decision::Pending => "pending",
            Decision::Approved => "approved",
            Decision::Rejected => "rejected",
        };
        encode(label, self, ttl)
    }
}

/// A call that waits for a person.
///
/// ```
/// # async fn flow(turn: funccall::Turn, supervisor: funccall::Toolbox) -> Result<(), funccall::ToolError> {
/// for request in turn.pending() {
///     println!("{} wants {} with {}", request.caller(), request.tool(), request.arguments());
///     supervisor.approve(request.id()).await?;
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct ApprovalRequest {
    body: ApprovalRecord,
    pub(crate) call: Option<Call>,
}

impl ApprovalRequest {
    pub(crate) fn new(body: ApprovalRecord) -> Self {
        Self { body, call: None }
    }

    /// What [`Toolbox::approve`] and [`Toolbox::reject`] take. The model is never told it.
    pub fn id(&self) -> &str {
        &self.body.id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.body.tool
    }

    /// The caller's id.
    pub fn caller(&self) -> &str {
        &self.body.caller
    }

    /// The caller's tenant.
    pub fn tenant(&self) -> Option<&str> {
        self.body.tenant.as_deref()
    }

    /// The arguments as JSON, without the secret ones.
    pub fn arguments(&self) -> &str {
        &self.body.arguments
    }

    /// The permission that an approver needs. With `None`, the caller confirms.
    pub fn by(&self) -> Option<&str> {
        self.body.by.as_deref()
    }

    /// When the request lapses, approved or not.
    pub fn expires_at(&self) -> SystemTime {
        self.body.expires_at
    }

    /// The call to keep, and to send again once it is approved. A request that was read from the
    /// store has none, because a call may hold secrets.
    pub fn call(&self) -> Option<&Call> {
        self.call.as_ref()
    }
}

impl fmt::Debug for ApprovalRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApprovalRequest")
            .field("id", &self.id())
            .field("tool", &self.tool())
            .finish_non_exhaustive()
    }
}

impl Registry {
    /// Every request that waits, in all tenants, soonest to expire first. To show people theirs,
    /// use [`Toolbox::approvals`].
    ///
    /// # Errors
    /// `Unavailable`, if the store is.
    pub async fn approvals(&self) -> Result<Vec<ApprovalRequest>, ToolError> {
        let mut all = self.shared().list::<ApprovalRecord>("pending").await?;
        all.sort_by(|(a, _), (b, _)| (a.expires_at, &a.id).cmp(&(b.expires_at, &b.id)));
        Ok(all.into_iter().map(|(body, _)| ApprovalRequest::new(body)).collect())
    }
}

impl Toolbox {
    /// The waiting requests that this caller may decide.
    ///
    /// # Errors
    /// `Unavailable`, if the store or the policy is.
    pub async fn approvals(&self) -> Result<Vec<ApprovalRequest>, ToolError> {
        let all = self.registry().approvals().await?;
        let bodies: Vec<_> = all.iter().map(|request| &request.body).collect();
        let mut allowed = self.may_decide(&bodies).await?.into_iter();
        Ok(all.into_iter().filter(|_| allowed.next() == Some(true)).collect())
    }

    /// The waiting request with this id.
    ///
    /// # Errors
    /// As for [`approve`](Self::approve).
    pub async fn approval(&self, id: &str) -> Result<ApprovalRequest, ToolError> {
        self.decidable(id).await.map(|(body, _)| ApprovalRequest::new(body))
    }

    /// Approves a request as this caller. The tool runs when its call is sent again.
    ///
    /// # Errors
    /// `Forbidden`, if this caller may not decide it. `Conflict`, if no such request waits: it
    /// may have expired or been decided. `Unavailable`, if the store or the policy is.
    pub async fn approve(&self, id: &str) -> Result<(), ToolError> {
        self.decide(id, Decision::Approved, None).await
    }

    /// Rejects a request as this caller. Until it expires, the same call is refused with `reason`.
    ///
    /// # Errors
    /// As for [`approve`](Self::approve).
    pub async fn reject(&self, id: &str, reason: &str) -> Result<(), ToolError> {
        self.decide(id, Decision::Rejected, Some(reason.into())).await
    }

    async fn decide(
        &self,
        id: &str,
        state: Decision,
        reason: Option<String>,
    ) -> Result<(), ToolError> {
        let (body, stored) = self.decidable(id).await?;
        let body =
            ApprovalRecord { state, reason, decided_by: Some(self.caller().id().into()), ..body };
        let new = body.encode(stored.ttl());
        if !self.registry().shared().replace(&store_key(id), Some(&stored), Some(&new)).await? {
            return Err(not_waiting());
        }
        let kind =
            if state == Decision::Approved { AuditKind::Approved } else { AuditKind::Rejected };
        let mut event =
            AuditEvent::about(kind, Some(&body.tool), Some(&body.caller), body.tenant.as_deref());
        event.arguments = Some(crate::arguments::redact::without_sensitive_keys(
            &body.arguments,
            &self.registry().shared().settings.sensitive_keys,
        ));
        event.approver = body.decided_by;
        event.trace_id = Some(self.scope().trace_id().into());
        self.registry().audit(event).await;
        Ok(())
    }

    async fn decidable(&self, id: &str) -> Result<(ApprovalRecord, Record), ToolError> {
        let found = self.registry().shared().read::<ApprovalRecord>(&store_key(id)).await?;
        let (body, stored) = found
            .filter(|(body, _)| body.id == id && body.state == Decision::Pending)
            .ok_or_else(not_waiting)?;
        if self.may_decide(&[&body]).await? != [true] {
            return Err(ToolError::forbidden(match &body.by {
                Some(by) => format!(
                    "Only someone else in the caller's tenant, with `{by}`, may decide this."
                ),
                None => "Only the caller may confirm this.".into(),
            }));
        }
        Ok((body, stored))
    }

    async fn may_decide(&self, requests: &[&ApprovalRecord]) -> Result<Vec<bool>, ToolError> {
        let me = self.caller();
        let is_eligible = |request: &ApprovalRecord| {
            me.is_signed_in()
                && request.tenant.as_deref() == me.tenant()
                && (request.caller == me.id()) == request.by.is_none()
        };
        let mut permissions: Vec<_> =
            requests.iter().filter(|r| is_eligible(r)).filter_map(|r| r.by.as_ref()).collect();
        permissions.sort();
        permissions.dedup();
        let accesses: Vec<_> = permissions.iter().map(Access::permission).collect();
        let needs: Vec<_> = accesses.iter().map(|access| Need { tool: None, access }).collect();
        let held = auth::decide(self.registry().shared(), self.scope(), &needs).await?;
        let holds = |by: &String| permissions.binary_search(&by).is_ok_and(|at| held[at]);
        Ok(requests
            .iter()
            .map(|request| is_eligible(request) && request.by.as_ref().is_none_or(holds))
            .collect())
    }
}

fn not_waiting() -> ToolError {
    ToolError::new(
        ErrorCode::Conflict,
        "No such request is waiting. It may have expired or been decided.",
    )
}
