use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{encode, timestamp};
use crate::audit::{AuditEvent, AuditKind};
use crate::store::Record;
use crate::version::Version;
use crate::{ErrorCode, Output, Registry, ToolError};

/// The stored form of an idempotency key.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct KeyRecord {
    pub(crate) version: Version<1>,
    pub(crate) key: String,
    pub(crate) state: KeyState,
    /// Random for each call, so that no two calls ever write the same body.
    pub(crate) owner: String,
    pub(crate) tool: String,
    pub(crate) caller: String,
    pub(crate) tenant: Option<String>,
    /// JSON text, without secrets.
    pub(crate) arguments: String,
    /// A digest of all the arguments.
    pub(crate) fingerprint: String,
    #[serde(with = "timestamp")]
    pub(crate) time: SystemTime,
    pub(crate) lease_ms: u64,
    pub(crate) ttl_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) result: Option<StoredResult>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeyState {
    /// The body has not started, so the record may simply expire with its lease.
    Reserved,
    Running,
    Done,
    Unknown,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredResult {
    pub(crate) json: String,
    pub(crate) is_content: bool,
}

pub(crate) fn store_key(key: &str) -> String {
    format!("idempotency/{key}")
}

impl KeyRecord {
    pub(crate) fn in_state(&self, state: KeyState) -> Record {
        let (label, ttl) = match state {
            KeyState::Reserved => ("reserved", Some(self.lease())),
            KeyState::Running => ("running", None),
            KeyState::Done => ("done", Some(Duration::from_millis(self.ttl_ms))),
            KeyState::Unknown => ("unknown", None),
        };
        encode(label, &Self { state, ..self.clone() }, ttl)
    }

    pub(crate) fn done(&self, output: &Output) -> Record {
        let result = StoredResult { json: output.json.clone(), is_content: output.is_content };
        Self { result: Some(result), ..self.clone() }.in_state(KeyState::Done)
    }

    pub(crate) fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_ms)
    }

    pub(crate) fn is_unknown(&self, stored: &Record) -> bool {
        self.state == KeyState::Unknown
            || (self.state == KeyState::Running && stored.age() > self.lease())
    }
}

/// A call that may or may not have taken effect. Its key stays blocked until you
/// [resolve](Registry::resolve) or [free](Registry::free) it.
#[derive(Clone)]
pub struct UnknownOutcome {
    body: KeyRecord,
    stored: Record,
}

impl UnknownOutcome {
    /// The key, as [`Context::idempotency_key`](crate::Context::idempotency_key) gave it.
    pub fn key(&self) -> &str {
        &self.body.key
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

    /// When the call was made.
    pub fn time(&self) -> SystemTime {
        self.body.time
    }
}

impl std::fmt::Debug for UnknownOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("UnknownOutcome")
            .field("key", &self.key())
            .field("tool", &self.tool())
            .finish_non_exhaustive()
    }
}

impl Registry {
    /// The calls, from any process that shares the store, whose outcome is unknown. Oldest first.
    ///
    /// # Errors
    /// `Unavailable`, if the store is.
    pub async fn unknown_outcomes(&self) -> Result<Vec<UnknownOutcome>, ToolError> {
        let mut found = Vec::new();
        for state in ["unknown", "running"] {
            let all = self.shared().list::<KeyRecord>(state).await?.into_iter();
            let unknown = all.filter(|(body, stored)| body.is_unknown(stored));
            found.extend(unknown.map(|(body, stored)| UnknownOutcome { body, stored }));
        }
        found.sort_by(|a, b| (a.time(), a.key()).cmp(&(b.time(), b.key())));
        Ok(found)
    }

    /// Records that the call did take effect. Repeats get `result`.
    ///
    /// # Errors
    /// `Conflict`, if the outcome was settled in the meantime. `Unavailable`, if the store is.
    pub async fn resolve(
        &self,
        unknown: &UnknownOutcome,
        result: &Output,
    ) -> Result<(), ToolError> {
        self.settle(unknown, Some(&unknown.body.done(result)), AuditKind::Resolved).await
    }

    /// Records that the call did not take effect. The next repeat runs the tool.
    ///
    /// # Errors
    /// `Conflict`, if the outcome was settled in the meantime. `Unavailable`, if the store is.
    pub async fn free(&self, unknown: &UnknownOutcome) -> Result<(), ToolError> {
        self.settle(unknown, None, AuditKind::Freed).await
    }

    async fn settle(
        &self,
        unknown: &UnknownOutcome,
        new: Option<&Record>,
        kind: AuditKind,
    ) -> Result<(), ToolError> {
        let (shared, key) = (self.shared(), store_key(unknown.key()));
        // An owner that was only cut off may have renewed its lease since the listing.
        let still_unknown =
            shared.read::<KeyRecord>(&key).await?.is_some_and(|(body, now)| body.is_unknown(&now));
        if !still_unknown || !shared.replace(&key, Some(&unknown.stored), new).await? {
            return Err(ToolError::new(
                ErrorCode::Conflict,
                "This call's outcome is no longer unknown.",
            ));
        }
        let mut event =
            AuditEvent::about(kind, Some(unknown.tool()), Some(unknown.caller()), unknown.tenant());
        event.idempotency_key = Some(unknown.key().into());
        self.audit(event).await;
        Ok(())
    }
}
