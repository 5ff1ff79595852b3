//! The statements on the record table.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use super::pool::Pool;
use crate::sql::pending::Dialect;
use crate::sql::{CREATE_RECORDS, Selected, SweepTimer, ttl_millis};
use crate::store::{Record, RecordStore};
use crate::{ApprovalQuery, BoxError};

const READ: &str = "
    SELECT state, body, now_ms - written_ms AS age_ms, expires_ms - now_ms AS left_ms
    FROM funccall_records_v1, (SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER) AS now_ms)
    WHERE key = $1 AND (expires_ms IS NULL OR expires_ms > now_ms)";

const LIST: &str = "
    SELECT state, body, now_ms - written_ms AS age_ms, expires_ms - now_ms AS left_ms
    FROM funccall_records_v1, (SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER) AS now_ms)
    WHERE state = $1 AND (expires_ms IS NULL OR expires_ms > now_ms)";

/// An expired row counts as absent, so it is overwritten. `WHERE true` keeps SQLite from reading
/// `ON` as the start of a join.
const INSERT: &str = "
    INSERT INTO funccall_records_v1 (key, state, body, written_ms, expires_ms)
    SELECT $1, $2, $3, now_ms, now_ms + $4
    FROM (SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER) AS now_ms)
    WHERE true
    ON CONFLICT (key) DO UPDATE
    SET state = $2, body = $3, written_ms = excluded.written_ms, expires_ms = excluded.expires_ms
    WHERE funccall_records_v1.expires_ms <= excluded.written_ms";

const UPDATE: &str = "
    UPDATE funccall_records_v1
    SET state = $2, body = $3, written_ms = now_ms, expires_ms = now_ms + $4
    FROM (SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER) AS now_ms)
    WHERE key = $1 AND body = $5 AND (expires_ms IS NULL OR expires_ms > now_ms)";

const DELETE: &str = "
    DELETE FROM funccall_records_v1
    WHERE key = $1 AND body = $2
      AND (expires_ms IS NULL OR expires_ms > CAST(unixepoch('subsec') * 1000 AS INTEGER))";

/// In batches, so that no other write waits long behind it.
const SWEEP: &str = "
    DELETE FROM funccall_records_v1
    WHERE key IN (
        SELECT key FROM funccall_records_v1
        WHERE expires_ms <= CAST(unixepoch('subsec') * 1000 AS INTEGER)
        LIMIT 1000
    )";

const PENDING: Dialect = Dialect {
    is_pending: "state = 'pending' AND json_valid(body)",
    now_ms: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
    tool: "json_extract(body, '$.tool')",
    caller: "json_extract(body, '$.caller')",
    tenant: "json_extract(body, '$.tenant')",
    position: "(json_extract(body, '$.expires_at') || json_extract(body, '$.id'))",
    comparable: |member| format!("ifnull({member}, '')"),
    as_member: |parameter| format!("json_extract({parameter}, '$')"),
    // With no statistics, SQLite may prefer the index on `state`.
    hint: |index| format!("INDEXED BY {index}"),
};

/// A [`RecordStore`] in a SQLite file. Clones share its connections.
///
/// Each write is synced to disk before it counts. The file must be on a local disk.
///
/// ```no_run
/// use funccall::{Registry, sqlite::SqliteRecords};
///
/// # async fn start() -> Result<(), funccall::BoxError> {
/// let registry = Registry::builder().record_store(SqliteRecords::open("records.db").await?).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqliteRecords {
    pool: Pool,
    sweeps: Arc<SweepTimer>,
}

impl SqliteRecords {
    /// Opens the database at `path`, and creates the file and its table if need be.
    ///
    /// # Errors
    /// If the file cannot be opened or written.
    pub async fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let create = [CREATE_RECORDS, &PENDING.create_indexes()].concat();
        Ok(Self { pool: Pool::open(path.as_ref(), &create).await?, sweeps: Arc::default() })
    }

    async fn select(&self, statement: &'static str, value: &str) -> Result<Vec<Record>, BoxError> {
        let query = sqlx::query(statement).bind(value).try_map(record);
        Ok(self.pool.run(async |connection| query.fetch_all(connection).await).await?)
    }
}

impl RecordStore for SqliteRecords {
    async fn read(&self, key: &str) -> Result<Option<Record>, BoxError> {
        Ok(self.select(READ, key).await?.pop())
    }

    async fn replace(
        &self,
        key: &str,
        expected: Option<&str>,
        new: Option<&Record>,
    ) -> Result<bool, BoxError> {
        let write = |statement: &'static str, new: &Record| {
            let query = sqlx::query(statement).bind(key);
            query.bind(new.state()).bind(new.body()).bind(ttl_millis(new))
        };
        let query = match (expected, new) {
            (None, None) => return Ok(self.read(key).await?.is_none()),
            (None, Some(new)) => write(INSERT, new),
            (Some(expected), Some(new)) => write(UPDATE, new).bind(expected),
            (Some(expected), None) => sqlx::query(DELETE).bind(key).bind(expected),
        };
        let done = self.pool.run(async |connection| query.execute(connection).await).await?;
        if self.sweeps.is_due() {
            tokio::spawn(sweep(self.pool.clone()));
        }
        Ok(done.rows_affected() == 1)
    }

    async fn list(&self, state: &str) -> Result<Vec<Record>, BoxError> {
        self.select(LIST, state).await
    }

    async fn list_pending(&self, query: &ApprovalQuery) -> Result<Vec<Record>, BoxError> {
        let rows = self.pool.fetch(PENDING.list(query)).await?;
        Ok(rows.into_iter().map(record).collect::<sqlx::Result<_>>()?)
    }

    async fn count_pending(&self, query: &ApprovalQuery) -> Result<usize, BoxError> {
        let rows = self.pool.fetch(PENDING.count(query)).await?;
        Ok(rows.first().ok_or("a count has no row")?.try_get::<i64, _>(0)?.try_into()?)
    }
}

impl fmt::Debug for SqliteRecords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteRecords").finish_non_exhaustive()
    }
}

fn record(row: SqliteRow) -> sqlx::Result<Record> {
    let selected = Selected {
        state: row.try_get("state")?,
        body: row.try_get("body")?,
        age_ms: row.try_get("age_ms")?,
        left_ms: row.try_get("left_ms")?,
    };
    Ok(selected.into_record())
}

/// What a failed sweep leaves behind counts as absent, and the next one takes it.
async fn sweep(pool: Pool) {
    let batch = || pool.run(async |connection| sqlx::query(SWEEP).execute(connection).await);
    while batch().await.is_ok_and(|done| done.rows_affected() > 0) {}
}
