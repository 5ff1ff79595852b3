//! Idempotency and approval records in PostgreSQL, for any number of machines.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use crate::sql::{self, Table};

const LONGEST_START: Duration = Duration::from_secs(30);

/// A [`RecordStore`](crate::store::RecordStore) in PostgreSQL. Clones share a pool of up to 10
/// connections, which comes back by itself after an outage.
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
pub struct PostgresRecords(Arc<Table<sqlx::Postgres>>);

impl PostgresRecords {
    /// Connects to `url`, and creates the table if the search path has none.
    ///
    /// # Errors
    /// If the server cannot be reached within 30 s, or the table cannot be created.
    pub async fn connect(url: &str) -> io::Result<Self> {
        let options: PgConnectOptions = url.parse().map_err(io::Error::other)?;
        timeout(LONGEST_START, create_table(&options)).await?.map_err(io::Error::other)?;
        let pool = PgPoolOptions::new()
            .max_connections(10)
            .after_connect(|connection, _| Box::pin(limit_statements(connection)));
        Ok(Self(Table::new(pool.connect_lazy_with(options))))
    }
}

/// A statement that waits for a lock does not notice that its client has gone.
async fn limit_statements(connection: &mut PgConnection) -> sqlx::Result<()> {
    let unless_set = "SELECT set_config('statement_timeout', $1, false) \
                      WHERE current_setting('statement_timeout') = '0'";
    let millis = sql::LONGEST_STATEMENT.as_millis().to_string();
    sqlx::query(unless_set).bind(millis).execute(connection).await.map(drop)
}

async fn create_table(options: &PgConnectOptions) -> sqlx::Result<()> {
    // Not through the pool, which would hide a refused connection behind its own timeout.
    let mut connection = PgConnection::connect_with(options).await?;
    // Asked first, so that a role which may not create tables can use one that exists.
    let exists = sqlx::query_scalar("SELECT to_regclass('funccall_records_v1') IS NOT NULL");
    if !exists.fetch_one(&mut connection).await.map(|exists: bool| exists)? {
        let mut transaction = connection.begin().await?;
        // `IF NOT EXISTS` alone fails when two replicas start together.
        sqlx::raw_sql("SELECT pg_advisory_xact_lock(hashtext('funccall_records_v1'))")
            .execute(&mut *transaction)
            .await?;
        sqlx::raw_sql(sql::CREATE).execute(&mut *transaction).await?;
        transaction.commit().await?;
    }
    connection.close().await
}

sql::record_store!(
    PostgresRecords,
    now = "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)"
);
