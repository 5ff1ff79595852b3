//! The statements on the record table.

use std::sync::Arc;
use std::{fmt, io};

use tokio_postgres::Row;

use super::connection::Statement;
use super::options::PostgresOptions;
use super::pending::{PENDING, create_indexes};
use super::pool::Pool;
use super::queue::Line;
use crate::sql::{CREATE_RECORDS, Selected, SweepTimer, ttl_millis};
use crate::store::{Record, RecordStore};
use crate::{ApprovalQuery, BoxError};

const READ: &str = "
    SELECT state, body, now_ms - written_ms AS age_ms, expires_ms - now_ms AS left_ms
    FROM funccall_records_v1, CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT) now_ms
    WHERE key = $1 AND (expires_ms IS NULL OR expires_ms > now_ms)";

const LIST: &str = "
    SELECT state, body, now_ms - written_ms AS age_ms, expires_ms - now_ms AS left_ms
    FROM funccall_records_v1, CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT) now_ms
    WHERE state = $1 AND (expires_ms IS NULL OR expires_ms > now_ms)";

/// An expired row counts as absent, so it is overwritten. `ON CONFLICT` alone would be right, but
/// it locks the row, so repeats of one key would each wait for the one before to reach the disk.
const INSERT: &str = "
    INSERT INTO funccall_records_v1 (key, state, body, written_ms, expires_ms)
    SELECT $1, $2, $3, now_ms, now_ms + $4
    FROM CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT) now_ms
    WHERE NOT EXISTS (
        SELECT FROM funccall_records_v1
        WHERE key = $1 AND (expires_ms IS NULL OR expires_ms > now_ms)
    )
    ON CONFLICT (key) DO UPDATE
    SET state = $2, body = $3, written_ms = excluded.written_ms, expires_ms = excluded.expires_ms
    WHERE funccall_records_v1.expires_ms <= excluded.written_ms";

const UPDATE: &str = "
    UPDATE funccall_records_v1
    SET state = $2, body = $3, written_ms = now_ms, expires_ms = now_ms + $4
    FROM CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT) now_ms
    WHERE key = $1 AND body = $5 AND (expires_ms IS NULL OR expires_ms > now_ms)";

const DELETE: &str = "
    DELETE FROM funccall_records_v1
    USING CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT) now_ms
    WHERE key = $1 AND body = $2 AND (expires_ms IS NULL OR expires_ms > now_ms)";

/// In batches, so that no other write waits long behind it. The time is checked twice, because
/// an insert may take over an expired row after the batch was chosen.
const SWEEP: &str = "
    DELETE FROM funccall_records_v1
    WHERE expires_ms <= CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)
      AND key IN (
        SELECT key FROM funccall_records_v1
        WHERE expires_ms <= CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)
        LIMIT 1000
      )";

/// A [`RecordStore`] in PostgreSQL, directly or through PgBouncer. Clones share a pool of
/// connections, which comes back by itself after an outage.
///
/// When more is asked than the pool can serve, new calls are refused, and those under way finish.
///
/// ```no_run
/// use funccall::{Registry, postgres::PostgresRecords};
///
/// # async fn start() -> Result<(), funccall::BoxError> {
/// let records = PostgresRecords::connect("postgres://app@db/shop?sslmode=verify-full").await?;
/// let registry = Registry::builder().record_store(records).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PostgresRecords {
    pool: Arc<Pool>,
    sweeps: Arc<SweepTimer>,
}

impl PostgresRecords {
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
        pool.create_table("funccall_records_v1", CREATE_RECORDS).await?;
        create_indexes(&pool).await;
        Ok(Self { pool, sweeps: Arc::default() })
    }
}

impl RecordStore for PostgresRecords {
    async fn read(&self, key: &str) -> Result<Option<Record>, BoxError> {
        let answer = self.pool.run(Line::Reading, Statement::new(READ).text(key)).await?;
        answer.rows.first().map(record).transpose()
    }

    async fn replace(
        &self,
        key: &str,
        expected: Option<&str>,
        new: Option<&Record>,
    ) -> Result<bool, BoxError> {
        let write = |text: &'static str, new: &Record| {
            let statement = Statement::new(text).text(key);
            statement.text(new.state()).text(new.body()).bigint(ttl_millis(new))
        };
        let statement = match (expected, new) {
            (None, None) => return Ok(self.read(key).await?.is_none()),
            (None, Some(new)) => write(INSERT, new),
            (Some(expected), Some(new)) => write(UPDATE, new).text(expected),
            (Some(expected), None) => Statement::new(DELETE).text(key).text(expected),
        };
        let is_new_work = expected.is_none() && new.is_some_and(Record::starts_work);
        let line = if is_new_work { Line::Starting } else { Line::Finishing };
        let answer = self.pool.run(line, statement).await?;
        if self.sweeps.is_due() {
            tokio::spawn(sweep(self.pool.clone()));
        }
        Ok(answer.rows_affected == 1)
    }

    async fn list(&self, state: &str) -> Result<Vec<Record>, BoxError> {
        let answer = self.pool.run(Line::Starting, Statement::new(LIST).text(state)).await?;
        answer.rows.iter().map(record).collect()
    }

    async fn list_pending(&self, query: &ApprovalQuery) -> Result<Vec<Record>, BoxError> {
        let answer = self.pool.run(Line::Starting, PENDING.list(query).into()).await?;
        answer.rows.iter().map(record).collect()
    }

    async fn count_pending(&self, query: &ApprovalQuery) -> Result<usize, BoxError> {
        let answer = self.pool.run(Line::Reading, PENDING.count(query).into()).await?;
        Ok(answer.rows.first().ok_or("a count has no row")?.try_get::<_, i64>(0)?.try_into()?)
    }
}

impl fmt::Debug for PostgresRecords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresRecords").finish_non_exhaustive()
    }
}

fn record(row: &Row) -> Result<Record, BoxError> {
    let selected = Selected {
        state: row.try_get("state")?,
        body: row.try_get("body")?,
        age_ms: row.try_get("age_ms")?,
        left_ms: row.try_get("left_ms")?,
    };
    Ok(selected.into_record())
}

/// What a failed sweep leaves behind counts as absent, and the next one takes it. It goes ahead of
/// new work, or a table under lasting overload would never be swept.
async fn sweep(pool: Arc<Pool>) {
    let batch = || pool.run(Line::Finishing, Statement::new(SWEEP));
    while batch().await.is_ok_and(|answer| answer.rows_affected > 0) {}
}
