//! The connections to one file. They know nothing of its tables.

use std::io;
use std::path::Path;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::query::Query;
use sqlx::sqlite::{
    SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow,
    SqliteSynchronous,
};
use sqlx::{AssertSqlSafe, Connection, Sqlite, SqliteConnection, SqlitePool};

use crate::sql::{Sql, Value};

const SQLITE_BUSY: i32 = 5;
const OPEN_ATTEMPTS: u32 = 50;
/// How long an abandoned statement may keep its connection.
const LONGEST_ABANDONED: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Pool(SqlitePool);

impl Pool {
    /// Opens the file, and runs `create`, which must do nothing if its tables exist.
    pub(super) async fn open(path: &Path, create: &str) -> io::Result<Self> {
        // SQLite gives `:memory:` and the empty name a database for each connection.
        let path = std::path::absolute(path)?;
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        let pool = SqlitePoolOptions::new().max_connections(4).connect_lazy_with(options);
        let mut attempts = 1;
        while let Err(error) = sqlx::raw_sql(AssertSqlSafe(create.to_owned())).execute(&pool).await
        {
            // When processes race to set up a new file, SQLite refuses at once instead of waiting.
            if !is_busy(&error) || attempts == OPEN_ATTEMPTS {
                return Err(io::Error::other(format!("{}: {error}", path.display())));
            }
            attempts += 1;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(Self(pool))
    }

    /// Runs one statement. If that fails or is dropped, its connection is not used again.
    pub(super) async fn run<T>(
        &self,
        statement: impl AsyncFnOnce(&mut SqliteConnection) -> sqlx::Result<T>,
    ) -> sqlx::Result<T> {
        let mut in_use = CloseOnDrop(None);
        let result = statement(in_use.0.insert(self.0.acquire().await?)).await;
        if result.is_ok() {
            in_use.0 = None;
        }
        result
    }

    pub(super) async fn fetch(&self, sql: Sql) -> sqlx::Result<Vec<SqliteRow>> {
        let query = bound(sql);
        self.run(async |connection| query.fetch_all(connection).await).await
    }

    /// Returns how many rows it changed.
    pub(super) async fn execute(&self, sql: Sql) -> sqlx::Result<u64> {
        let query = bound(sql);
        Ok(self.run(async |connection| query.execute(connection).await).await?.rows_affected())
    }
}

fn bound(Sql { text, values }: Sql) -> Query<'static, Sqlite, SqliteArguments> {
    values.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, value| match value {
        Value::Text(text) => query.bind(text),
        Value::Integer(number) => query.bind(number),
    })
}

fn is_busy(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<i32>().ok());
    code.is_some_and(|extended| extended & 0xff == SQLITE_BUSY)
}

/// Closes a connection once its statement has ended, or after a bounded wait. Closed at once,
/// waiting statements would pile up. Left to the pool, it would be held for as long as it hangs.
struct CloseOnDrop(Option<PoolConnection<Sqlite>>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        let Some(mut connection) = self.0.take() else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return drop(connection.detach());
        };
        runtime.spawn(async move {
            let _ = tokio::time::timeout(LONGEST_ABANDONED, connection.ping()).await;
            drop(connection.detach());
        });
    }
}
