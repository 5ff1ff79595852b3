//! What the SQLite and PostgreSQL stores share: one table, and every statement on it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{Connection, Database, Pool};
use tokio::time::Instant;

use crate::store::Record;

pub(crate) const LONGEST_STATEMENT: Duration = Duration::from_secs(5);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// The version in the name is that of the columns. Each body carries its own.
pub(crate) const CREATE: &str = "
    CREATE TABLE IF NOT EXISTS funccall_records_v1 (
        key TEXT PRIMARY KEY,
        state TEXT NOT NULL,
        body TEXT NOT NULL,
        written_ms BIGINT NOT NULL,
        expires_ms BIGINT
    );
    CREATE INDEX IF NOT EXISTS funccall_records_v1_state ON funccall_records_v1 (state);
    CREATE INDEX IF NOT EXISTS funccall_records_v1_expiry ON funccall_records_v1 (expires_ms);";

/// The state, the body, the age and the time left.
pub(crate) type Row = (String, String, i64, Option<i64>);

pub(crate) fn record((state, body, age, left): Row) -> Record {
    let duration = |millis: i64| Duration::from_millis(millis.try_into().unwrap_or(0));
    Record::new(state, body, left.map(duration)).with_age(duration(age))
}

pub(crate) fn ttl_millis(record: &Record) -> Option<i64> {
    // Halved, so that adding the time of day cannot overflow.
    record.ttl().map(|ttl| ttl.as_nanos().div_ceil(1_000_000).min(i64::MAX as u128 / 2) as i64)
}

pub(crate) struct Table<DB: Database> {
    pub(crate) pool: Pool<DB>,
    swept: Mutex<Option<Instant>>,
}

impl<DB: Database> Table<DB> {
    pub(crate) fn new(pool: Pool<DB>) -> Arc<Self> {
        Arc::new(Self { pool, swept: Mutex::default() })
    }

    /// Runs one statement. If that is cut short, its connection is closed once the statement has
    /// ended, or after a bounded wait. Closed at once, waiting statements would pile up on the
    /// server. Left to the pool, it would be held for as long as the server hangs.
    pub(crate) async fn run<T>(
        &self,
        statement: impl AsyncFnOnce(&mut DB::Connection) -> sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        let mut busy = Busy(None);
        let result = statement(busy.0.insert(self.pool.acquire().await?)).await;
        if result.is_ok() {
            busy.0 = None;
        }
        result
    }

    pub(crate) fn is_sweep_due(&self) -> bool {
        let mut swept = self.swept.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = swept.is_none_or(|swept| swept.elapsed() >= SWEEP_EVERY);
        if is_due {
            *swept = Some(Instant::now());
        }
        is_due
    }
}

struct Busy<DB: Database>(Option<PoolConnection<DB>>);

impl<DB: Database> Drop for Busy<DB> {
    fn drop(&mut self) {
        let Some(mut connection) = self.0.take() else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return drop(connection.detach());
        };
        runtime.spawn(async move {
            let _ = tokio::time::timeout(LONGEST_STATEMENT * 2, connection.ping()).await;
            drop(connection.detach());
        });
    }
}

/// Implements `RecordStore` for a wrapper around a `Table`. `$now` is the database's own clock, in
/// milliseconds since 1970. Each write is a single statement, which is what makes it atomic.
macro_rules! record_store {
    ($store:ident, now = $now:literal) => {
        const _: () = {
            use $crate::BoxError;
            use $crate::sql::{Row, record, ttl_millis};
            use $crate::store::{Record, RecordStore};

            macro_rules! if_live {
                ($statement:expr) => {
                    concat!($statement, " AND (expires_ms IS NULL OR expires_ms > ", $now, ")")
                };
            }
            macro_rules! select_by {
                ($column:literal) => {
                    if_live!(concat!(
                        "SELECT state, body, ",
                        $now,
                        " - written_ms, expires_ms - ",
                        $now,
                        " FROM funccall_records_v1 WHERE ",
                        $column,
                        " = $1"
                    ))
                };
            }
            macro_rules! set {
                () => {
                    concat!(
                        "SET state = $2, body = $3, written_ms = ",
                        $now,
                        ", expires_ms = ",
                        $now,
                        " + $4"
                    )
                };
            }
            const INSERT: &str = concat!(
                "INSERT INTO funccall_records_v1 (key, state, body, written_ms, expires_ms) ",
                "VALUES ($1, $2, $3, ",
                $now,
                ", ",
                $now,
                " + $4) ON CONFLICT (key) DO UPDATE ",
                set!(),
                " WHERE funccall_records_v1.expires_ms <= ",
                $now
            );
            const UPDATE: &str = if_live!(concat!(
                "UPDATE funccall_records_v1 ",
                set!(),
                " WHERE key = $1 AND body = $5"
            ));
            const DELETE: &str =
                if_live!("DELETE FROM funccall_records_v1 WHERE key = $1 AND body = $2");
            // In batches, so that no other write waits long behind it.
            const SWEEP: &str = concat!(
                "DELETE FROM funccall_records_v1 WHERE expires_ms <= ",
                $now,
                " AND key IN ",
                "(SELECT key FROM funccall_records_v1 WHERE expires_ms <= ",
                $now,
                " LIMIT 1000)"
            );

            impl $store {
                async fn sweep(self) {
                    let batch = || {
                        self.0.run(async |connection| sqlx::query(SWEEP).execute(connection).await)
                    };
                    // What a failed sweep leaves behind counts as absent, and the next one takes it.
                    while batch().await.is_ok_and(|done| done.rows_affected() > 0) {}
                }

                async fn select(
                    &self,
                    statement: &'static str,
                    value: &str,
                ) -> Result<Vec<Record>, BoxError> {
                    let query = sqlx::query_as::<_, Row>(statement).bind(value);
                    let rows =
                        self.0.run(async |connection| query.fetch_all(connection).await).await?;
                    Ok(rows.into_iter().map(record).collect())
                }
            }

            impl RecordStore for $store {
                async fn read(&self, key: &str) -> Result<Option<Record>, BoxError> {
                    Ok(self.select(select_by!("key"), key).await?.pop())
                }

                async fn replace(
                    &self,
                    key: &str,
                    expected: Option<&str>,
                    new: Option<&Record>,
                ) -> Result<bool, BoxError> {
                    let write = |statement: &'static str, new: &Record| {
                        sqlx::query(statement)
                            .bind(key)
                            .bind(new.state())
                            .bind(new.body())
                            .bind(ttl_millis(new))
                    };
                    let query = match (expected, new) {
                        (None, None) => return Ok(self.read(key).await?.is_none()),
                        (None, Some(new)) => write(INSERT, new),
                        (Some(expected), Some(new)) => write(UPDATE, new).bind(expected),
                        (Some(expected), None) => sqlx::query(DELETE).bind(key).bind(expected),
                    };
                    let done =
                        self.0.run(async |connection| query.execute(connection).await).await?;
                    if self.0.is_sweep_due() {
                        tokio::spawn(self.clone().sweep());
                    }
                    Ok(done.rows_affected() == 1)
                }

                async fn list(&self, state: &str) -> Result<Vec<Record>, BoxError> {
                    self.select(select_by!("state"), state).await
                }
            }

            impl std::fmt::Debug for $store {
                // The pool's own form would show the password.
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    f.debug_struct(stringify!($store)).finish_non_exhaustive()
                }
            }
        };
    };
}

pub(crate) use record_store;
