//! A request for approval as it is stored.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::backends::encode;
use crate::store::Record;
use crate::version::Version;
use crate::{ApprovalRequest, Hold, timestamp};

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hold: Option<Hold>,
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
            Decision::Pending => "pending",
            Decision::Approved => "approved",
            Decision::Rejected => "rejected",
        };
        encode(label, self, ttl)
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

impl From<ApprovalRecord> for ApprovalRequest {
    fn from(record: ApprovalRecord) -> Self {
        let ApprovalRecord { id, tool, caller, tenant, arguments, by, expires_at, hold, .. } =
            record;
        Self { id, tool, caller, tenant, arguments, by, expires_at, hold, call: None }
    }
}
