//! What the SQLite and PostgreSQL stores share: their tables, and how a row is read.
//!
//! Each store spells out its own statements. Every write is a single one, which is what makes it
//! atomic, and every time is the database's own, in milliseconds since 1970.

pub(crate) mod audit;
mod batches;
pub(crate) mod pending;
mod text;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

pub(crate) use self::batches::Batches;
pub(crate) use self::text::{Sql, Value};
use crate::store::Record;

const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// The version in the name is that of the columns. Each body carries its own.
pub(crate) const CREATE_RECORDS: &str = "
    CREATE TABLE IF NOT EXISTS funccall_records_v1 (
        key TEXT PRIMARY KEY,
        state TEXT NOT NULL,
        body TEXT NOT NULL,
        written_ms BIGINT NOT NULL,
        expires_ms BIGINT
    );
    CREATE INDEX IF NOT EXISTS funccall_records_v1_state ON funccall_records_v1 (state);
    CREATE INDEX IF NOT EXISTS funccall_records_v1_expiry ON funccall_records_v1 (expires_ms);";

/// A live record, as both stores select it.
pub(crate) struct Selected {
    pub(crate) state: String,
    pub(crate) body: String,
    pub(crate) age_ms: i64,
    pub(crate) left_ms: Option<i64>,
}

impl Selected {
    pub(crate) fn into_record(self) -> Record {
        // An age is negative if the database's clock was set back.
        let duration = |millis: i64| Duration::from_millis(millis.try_into().unwrap_or(0));
        Record::new(self.state, self.body, self.left_ms.map(duration))
            .with_age(duration(self.age_ms))
    }
}

pub(crate) fn ttl_millis(record: &Record) -> Option<i64> {
    // Halved, so that adding the time of day cannot overflow.
    record.ttl().map(|ttl| ttl.as_nanos().div_ceil(1_000_000).min(i64::MAX as u128 / 2) as i64)
}

/// Picks about one write a minute to start the removal of expired rows.
#[derive(Default)]
pub(crate) struct SweepTimer {
    last: Mutex<Option<Instant>>,
}

impl SweepTimer {
    pub(crate) fn is_due(&self) -> bool {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = last.is_none_or(|last| last.elapsed() >= SWEEP_EVERY);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}
