//! The audit trail in a SQLite file.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use super::pool::Pool;
use crate::audit::{AuditEvent, AuditQuery, AuditSink, OutcomeCount};
use crate::sql::{Batches, SweepTimer, audit};
use crate::{BoxError, Page};

/// An [`AuditSink`] in a SQLite file, which [`Controls`](crate::Controls) can query. The file may
/// be that of [`SqliteRecords`](super::SqliteRecords). Clones share its connections.
///
/// An event is synced to disk before it counts as written.
///
/// ```no_run
/// use funccall::{Registry, sqlite::SqliteAudit};
///
/// # async fn start() -> Result<(), funccall::BoxError> {
/// let registry = Registry::builder().audit(SqliteAudit::open("audit.db").await?).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqliteAudit {
    pool: Pool,
    batches: Batches,
    retention: Option<Duration>,
    sweeps: Arc<SweepTimer>,
}

impl SqliteAudit {
    /// Opens the database at `path`, and creates the file and its table if need be.
    ///
    /// # Errors
    /// If the file cannot be opened or written.
    pub async fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let pool = Pool::open(path.as_ref(), &audit::create("INTEGER PRIMARY KEY")).await?;
        let writer = pool.clone();
        let batches = Batches::start(move |rows| {
            let (pool, insert) = (writer.clone(), audit::insert(elements, rows));
            async move { Ok(pool.execute(insert).await.map(drop)?) }
        });
        Ok(Self { pool, batches, retention: None, sweeps: Arc::default() })
    }

    /// Deletes the events that are older than `age`, about once a minute while events arrive. By
    /// default none is ever deleted.
    #[must_use]
    pub fn with_retention(self, age: Duration) -> Self {
        Self { retention: Some(age), ..self }
    }
}

impl AuditSink for SqliteAudit {
    async fn record(&self, event: &AuditEvent) -> Result<(), BoxError> {
        let row = audit::row(event)?;
        self.batches.write(row).await?;
        if let Some(age) = self.retention.filter(|_| self.sweeps.is_due()) {
            tokio::spawn(sweep(self.pool.clone(), age));
        }
        Ok(())
    }

    fn answers_queries(&self) -> bool {
        true
    }

    async fn query_events(&self, query: &AuditQuery) -> Result<Page<AuditEvent>, BoxError> {
        let found = |row: &SqliteRow| {
            Ok(audit::Found {
                time_ms: row.try_get(0)?,
                id: row.try_get(1)?,
                body: row.try_get(2)?,
            })
        };
        let select = audit::select(query)?;
        let rows = self.pool.fetch(select).await?;
        Ok(audit::page(query, rows.iter().map(found).collect::<sqlx::Result<_>>()?))
    }

    async fn count_outcomes(
        &self,
        query: &AuditQuery,
        step: Duration,
    ) -> Result<Vec<OutcomeCount>, BoxError> {
        let mut counts = Vec::new();
        for row in self.pool.fetch(audit::count(query, step)).await? {
            counts.extend(audit::outcome_count(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?));
        }
        Ok(counts)
    }
}

impl fmt::Debug for SqliteAudit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteAudit").field("retention", &self.retention).finish_non_exhaustive()
    }
}

fn elements(array: &str) -> String {
    format!("json_each({array})")
}

/// What a failed sweep leaves behind, the next one takes.
async fn sweep(pool: Pool, age: Duration) {
    while pool.execute(audit::remove_older_than(age)).await.is_ok_and(|removed| removed > 0) {
        // SQLite has no queue for its lock: a waiting writer gets it only in a gap.
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
