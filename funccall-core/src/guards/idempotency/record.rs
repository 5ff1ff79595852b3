//! An idempotency key as it is stored.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::backends::{Backends, Stored, encode};
use crate::store::Record;
use crate::store::timestamp;
use crate::store::version::Version;
use crate::{Output, ToolError};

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

/// The result that `key` had at `time`, if it is still stored, and the arguments that it is of.
pub(crate) async fn stored_result(
    backends: &Backends,
    key: &str,
    time: SystemTime,
) -> Result<Option<(Output, String)>, ToolError> {
    let found = backends.read::<KeyRecord>(&store_key(key)).await?.map(|found| found.body);
    // Once a key has expired, a later call may take it.
    Ok(found.filter(|record| record.time <= time).and_then(
        |KeyRecord { result, arguments, .. }| {
            result.map(|result| (Output::from_json(result.json, result.is_content), arguments))
        },
    ))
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
}

impl Stored<KeyRecord> {
    /// A running call renews its record. One that has not done so for a whole lease is lost.
    pub(crate) fn is_unknown(&self) -> bool {
        match self.body.state {
            KeyState::Unknown => true,
            KeyState::Running => self.record.age() > self.body.lease(),
            KeyState::Reserved | KeyState::Done => false,
        }
    }
}
