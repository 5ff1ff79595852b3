use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Record, RecordStore};
use crate::BoxError;

const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// Records in this process, which is the default. Clones share them, and a restart forgets them.
#[derive(Clone, Default)]
pub struct MemoryRecords(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    records: HashMap<String, Written>,
    swept: Option<Instant>,
}

struct Written {
    record: Record,
    at: Instant,
}

impl Written {
    fn is_live(&self) -> bool {
        self.record.ttl().is_none_or(|ttl| self.at.elapsed() < ttl)
    }

    fn as_read(&self) -> Record {
        let (record, age) = (&self.record, self.at.elapsed());
        let left = record.ttl().map(|ttl| ttl.saturating_sub(age));
        Record::new(record.state(), record.body(), left).with_age(age)
    }
}

impl MemoryRecords {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl RecordStore for MemoryRecords {
    async fn read(&self, key: &str) -> Result<Option<Record>, BoxError> {
        Ok(self.0.lock().records.get(key).filter(|written| written.is_live()).map(Written::as_read))
    }

    async fn replace(
        &self,
        key: &str,
        expected: Option<&str>,
        new: Option<&Record>,
    ) -> Result<bool, BoxError> {
        let mut table = self.0.lock();
        if table.swept.is_none_or(|swept| swept.elapsed() >= SWEEP_EVERY) {
            table.records.retain(|_, written| written.is_live());
            table.swept = Some(Instant::now());
        }
        let current = table.records.get(key).filter(|written| written.is_live());
        if current.map(|written| written.record.body()) != expected {
            return Ok(false);
        }
        match new {
            Some(new) => table
                .records
                .insert(key.into(), Written { record: new.clone(), at: Instant::now() }),
            None => table.records.remove(key),
        };
        Ok(true)
    }

    async fn list(&self, state: &str) -> Result<Vec<Record>, BoxError> {
        let table = self.0.lock();
        let wanted = table.records.values().filter(|w| w.record.state() == state && w.is_live());
        Ok(wanted.map(Written::as_read).collect())
    }
}

impl fmt::Debug for MemoryRecords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryRecords").field("records", &self.0.lock().records.len()).finish()
    }
}
