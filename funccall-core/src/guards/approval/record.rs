//! A request for approval as it is stored.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::backends::encode;
use crate::store::{PENDING, Record};
use crate::version::Version;
use crate::{ApprovalRequest, ApprovalState, ApprovalStatus, Hold, timestamp};

/// The stored form of a request. It is deleted when the approval is spent.
///
/// The SQL stores' indexes rely on the order of the members up to `expires_at`.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hold: Option<Hold>,
    /// On a rejected request: what the approver approved in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) edited_to: Option<Edit>,
    /// On an approved request: the id of the one that was edited into it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) edited_from: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Edit {
    /// JSON text.
    pub(crate) arguments: String,
    /// The id of the approved request.
    pub(crate) request: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Pending,
    Approved,
    Rejected,
}

/// Where the request with this id or digest is stored. An id comes from outside, so anything that
/// does not start with a digest leads to a key that is never written.
pub(crate) fn store_key(id: &str) -> String {
    let digest = id.split('-').next().unwrap_or_default();
    let is_digest = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
    format!("approval/{}", if is_digest { digest } else { "" })
}

impl ApprovalRecord {
    pub(crate) fn encode(&self, ttl: Option<Duration>) -> Record {
        let label = match self.state {
            Decision::Pending => PENDING,
            Decision::Approved => "approved",
            Decision::Rejected => "rejected",
        };
        encode(label, self, ttl)
    }

    /// The id of the request that the caller made, under which the audit trail follows an edit too.
    pub(crate) fn first_id(&self) -> &str {
        self.edited_from.as_deref().unwrap_or(&self.id)
    }
}

/// Leads from a call's shortest spelling to the request, which is stored under the spelling that
/// was sent. Releases that do not know pointers never read one.
#[derive(Serialize, Deserialize)]
pub(super) struct Pointer {
    version: Version<1>,
    /// The request's digest.
    pub(super) request: String,
}

impl Pointer {
    /// It is written before its request, and must not expire before it.
    const GRACE: Duration = Duration::from_secs(60);

    pub(super) fn to(digest: &str, ttl: Duration) -> Record {
        encode(
            "pointer",
            &Self { version: Version, request: digest.into() },
            Some(ttl + Self::GRACE),
        )
    }
}

pub(super) fn pointer_key(digest: &str) -> String {
    format!("approval-pointer/{digest}")
}

/// Says that an approver has changed a call into the one whose digest is in the key. It outlasts
/// the approval, so that `when` lets no repeat through.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    version: Version<1>,
}

impl Mark {
    pub(super) fn record(ttl: Option<Duration>) -> Record {
        encode("edit", &Self { version: Version }, ttl)
    }
}

pub(super) fn mark_key(digest: &str) -> String {
    format!("approval-edit/{digest}")
}

impl From<ApprovalRecord> for ApprovalStatus {
    fn from(mut record: ApprovalRecord) -> Self {
        let edited_arguments = record.edited_to.take().map(|edit| edit.arguments);
        let state = match record.state {
            Decision::Pending => ApprovalState::Pending,
            Decision::Approved => ApprovalState::Approved,
            Decision::Rejected if edited_arguments.is_some() => ApprovalState::Edited,
            Decision::Rejected => ApprovalState::Rejected,
        };
        let reason = record.reason.take().filter(|_| state == ApprovalState::Rejected);
        let decided_by = record.decided_by.take();
        Self { request: record.into(), state, decided_by, reason, edited_arguments }
    }
}

impl From<ApprovalRecord> for ApprovalRequest {
    fn from(record: ApprovalRecord) -> Self {
        let ApprovalRecord { id, tool, caller, tenant, arguments, by, expires_at, hold, .. } =
            record;
        let (editable, call) = (Vec::new(), None);
        Self { id, tool, caller, tenant, arguments, by, expires_at, hold, editable, call }
    }
}
