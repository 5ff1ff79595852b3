//! Idempotency and approval records in a file, for the processes of one machine.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use crate::sql::{self, Table};

const SQLITE_BUSY: i32 = 5;
const OPEN_ATTEMPTS: u32 = 50;

/// A [`RecordStore`](crate::store::RecordStore) in a SQLite file. Clones share its connections.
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
pub struct SqliteRecords(Arc<Table<sqlx::Sqlite>>);

impl SqliteRecords {
    /// Opens the database at `path`, and creates the file and its table if need be.
    ///
    /// # Errors
    /// If the file cannot be opened or written.
    pub async fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        // SQLite gives `:memory:` and the empty name a database for each connection.
        let path = std::path::absolute(path)?;
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        let pool = SqlitePoolOptions::new().max_connections(4).connect_lazy_with(options);
        let mut attempts = 1;
        while let Err(error) = sqlx::raw_sql(sql::CREATE).execute(&pool).await {
            // When processes race to set up a new file, SQLite refuses at once instead of waiting.
            if !is_busy(&error) || attempts == OPEN_ATTEMPTS {
                return Err(io::Error::other(format!("{}: {error}", path.display())));
            }
            attempts += 1;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(Self(Table::new(pool)))
    }
}

fn is_busy(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<i32>().ok());
    code.is_some_and(|extended| extended & 0xff == SQLITE_BUSY)
}

sql::record_store!(SqliteRecords, now = "CAST(unixepoch('subsec') * 1000 AS INTEGER)");
