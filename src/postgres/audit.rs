//! The audit trail in PostgreSQL.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::options::PostgresOptions;
use super::pool::Pool;
use super::queue::Line;
use crate::audit::{AuditEvent, AuditQuery, AuditSink, OutcomeCount};
use crate::sql::{Batches, SweepTimer, audit};
use crate::{BoxError, Page};

/// An [`AuditSink`] in PostgreSQL, directly or through PgBouncer, which
/// [`Controls`](crate::Controls) can query. Clones share a pool of connections.
///
/// An event is committed before it counts as written.
///
/// ```no_run
/// use funccall::{Registry, postgres::PostgresAudit};
///
/// # async fn start() -> Result<(), funccall::BoxError> {
/// let trail = PostgresAudit::connect("postgres://app@db/shop?sslmode=verify-full").await?;
/// let registry = Registry::builder().audit(trail).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PostgresAudit {
    pool: Arc<Pool>,
    batches: Batches,
    retention: Option<Duration>,
    sweeps: Arc<SweepTimer>,
}

impl PostgresAudit {
    /// Connects to `url`, and creates the table if the search path has none.
    ///
    /// # Errors
    /// If the server cannot be reached within 30 s, or the table cannot be created.
    pub async fn connect(url: &str) -> io::Result<Self> {
        Self::connect_with(&PostgresOptions::new(url)).await
    }

    /// As [`connect`](Self::connect), with another pool size, TLS or bounds on waiting.
    ///
    /// # Errors
    /// As for `connect`, and if an option is not valid.
    pub async fn connect_with(options: &PostgresOptions) -> io::Result<Self> {
        let pool = Pool::new(options)?;
        let create = audit::create("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY");
        pool.create_table("funccall_audit_v1", &create).await?;
        // Its own connection, so that slow queries cannot keep a write from running.
        let writer = Pool::new(&options.clone().pool_size(1))?;
        let batches = Batches::start(move |rows| {
            let (pool, insert) = (writer.clone(), audit::insert(elements, rows));
            async move { pool.run(Line::Finishing, insert.into()).await.map(drop) }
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

impl AuditSink for PostgresAudit {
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
        let (select, mut found) = (audit::select(query)?, Vec::new());
        for row in self.pool.run(Line::Reading, select.into()).await?.rows {
            let (time_ms, id, body) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            found.push(audit::Found { time_ms, id, body });
        }
        Ok(audit::page(query, found))
    }

    async fn count_outcomes(
        &self,
        query: &AuditQuery,
        step: Duration,
    ) -> Result<Vec<OutcomeCount>, BoxError> {
        let mut counts = Vec::new();
        for row in self.pool.run(Line::Reading, audit::count(query, step).into()).await?.rows {
            counts.extend(audit::outcome_count(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?));
        }
        Ok(counts)
    }
}

impl fmt::Debug for PostgresAudit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresAudit").field("retention", &self.retention).finish_non_exhaustive()
    }
}

fn elements(array: &str) -> String {
    format!("json_array_elements(CAST({array} AS json))")
}

/// What a failed sweep leaves behind, the next one takes.
async fn sweep(pool: Arc<Pool>, age: Duration) {
    let batch = || pool.run(Line::Finishing, audit::remove_older_than(age).into());
    while batch().await.is_ok_and(|answer| answer.rows_affected > 0) {}
}
