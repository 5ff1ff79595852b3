//! The stored forms of idempotency keys and approvals, and what the app can do with them.

pub(crate) mod approval;
pub(crate) mod canonical;
pub(crate) mod idempotency;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ToolError;
use crate::registry::Shared;
use crate::store::Record;

const STORE: &str = "The record store";

/// The record store, with its time bound.
impl Shared {
    pub(crate) async fn read<T: DeserializeOwned>(
        &self,
        key: &str,
    ) -> Result<Option<(T, Record)>, ToolError> {
        self.bounded(STORE, self.records.read(key)).await?.map(decode).transpose()
    }

    pub(crate) async fn replace(
        &self,
        key: &str,
        expected: Option<&Record>,
        new: Option<&Record>,
    ) -> Result<bool, ToolError> {
        self.bounded(STORE, self.records.replace(key, expected.map(Record::body), new)).await
    }

    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        state: &str,
    ) -> Result<Vec<(T, Record)>, ToolError> {
        let all = self.bounded(STORE, self.records.list(state)).await?;
        let stored = all.len();
        // During an upgrade, a newer replica's record must not hide all the others.
        let readable: Vec<_> = all.into_iter().filter_map(|record| decode(record).ok()).collect();
        if readable.len() < stored {
            let count = stored - readable.len();
            tracing::error!(target: "funccall", state, count, "unreadable records are left out of a listing");
        }
        Ok(readable)
    }
}

fn decode<T: DeserializeOwned>(record: Record) -> Result<(T, Record), ToolError> {
    match serde_json::from_str(record.body()) {
        Ok(body) => Ok((body, record)),
        Err(error) => {
            Err(ToolError::unavailable(STORE, format_args!("a record cannot be read: {error}")))
        }
    }
}

fn encode(state: &str, body: &impl Serialize, ttl: Option<Duration>) -> Record {
    let body = serde_json::to_string(body).expect("a record holds only strings and numbers");
    Record::new(state, body, ttl)
}

/// Times as RFC 3339 text, in UTC.
pub(crate) mod timestamp {
    use std::time::{SystemTime, UNIX_EPOCH};

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(
        time: &SystemTime,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339_millis(UNIX_EPOCH.max(*time)))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<SystemTime, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
