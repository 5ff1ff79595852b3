//! One connection, and one statement on it.
//!
//! Nothing here outlives a statement: no setting, no prepared name and no open transaction. That
//! is what lets PgBouncer hand the server's connection to another client between any two.

use std::error::Error;
use std::pin::pin;
use std::time::Duration;
use std::{io, iter};

use futures_util::TryStreamExt;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;
use super::options::PostgresOptions;
use crate::BoxError;

/// How long the server has to end a statement that was cancelled.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

/// SQL, and the values of its `$1`, `$2` and so on.
pub(super) struct Statement {
    text: &'static str,
    values: Vec<(Box<dyn ToSql + Send + Sync>, Type)>,
}

impl Statement {
    pub(super) fn new(text: &'static str) -> Self {
        Self { text, values: Vec::new() }
    }

    pub(super) fn text(mut self, value: &str) -> Self {
        self.values.push((Box::new(value.to_owned()), Type::TEXT));
        self
    }

    pub(super) fn bigint(mut self, value: Option<i64>) -> Self {
        self.values.push((Box::new(value), Type::INT8));
        self
    }
}

pub(super) struct Answer {
    pub(super) rows: Vec<Row>,
    pub(super) rows_affected: u64,
}

/// What it takes to open a connection.
pub(super) struct Server {
    config: Config,
    tls: MakeRustlsConnect,
    statement_timeout: Duration,
}

impl Server {
    pub(super) fn new(options: &PostgresOptions) -> Result<Self, BoxError> {
        let address = Address::parse(&options.url)?;
        let mut config = address.config();
        let tls = options.tls.clone().or(address.tls);
        config.ssl_mode(tls.ssl_mode());
        Ok(Self { config, tls: tls.connector()?, statement_timeout: options.statement_timeout })
    }

    pub(super) async fn connect(&self) -> Result<Connection, tokio_postgres::Error> {
        let (client, socket) = self.config.connect(self.tls.clone()).await?;
        Ok(Connection {
            client,
            socket: tokio::spawn(socket).abort_handle(),
            tls: self.tls.clone(),
            statement_timeout: self.statement_timeout,
            opened: Instant::now(),
            is_sound: true,
        })
    }
}

pub(super) struct Connection {
    client: Client,
    /// The task that reads and writes the socket.
    socket: AbortHandle,
    tls: MakeRustlsConnect,
    statement_timeout: Duration,
    opened: Instant,
    /// Every statement so far has succeeded in time.
    is_sound: bool,
}

impl Connection {
    pub(super) fn is_reusable(&self) -> bool {
        self.is_sound && !self.client.is_closed()
    }

    pub(super) fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    /// Sends the statement and its values in one flight.
    pub(super) async fn run(&mut self, statement: Statement) -> io::Result<Answer> {
        self.is_sound = false;
        let mut answer = pin!(ask(&self.client, statement));
        if let Ok(answer) = timeout(self.statement_timeout, &mut answer).await {
            self.is_sound = answer.is_ok();
            return answer.map_err(|error| explained(&error));
        }
        // Hanging up is not enough: a statement that waits for a lock does not notice that its
        // client has gone. A cancel may arrive late, so this connection runs nothing more.
        let cancelled = async {
            let _ = self.client.cancel_token().cancel_query(self.tls.clone()).await;
            answer.await
        };
        if let Ok(Ok(finished_first)) = timeout(CANCEL_GRACE, cancelled).await {
            return Ok(finished_first);
        }
        let limit = self.statement_timeout;
        let message = format!("no answer within `PostgresOptions::statement_timeout` ({limit:?})");
        Err(io::Error::new(io::ErrorKind::TimedOut, message))
    }

    /// Runs several statements as one transaction, in one flight.
    pub(super) async fn run_script(&mut self, script: &str) -> io::Result<()> {
        self.is_sound = false;
        self.client.batch_execute(script).await.map_err(|error| explained(&error))?;
        self.is_sound = true;
        Ok(())
    }
}

impl Drop for Connection {
    /// The driver says goodbye once it has every answer, so it would wait for a server that hangs.
    fn drop(&mut self) {
        if !self.is_sound {
            self.socket.abort();
        }
    }
}

async fn ask(client: &Client, statement: Statement) -> Result<Answer, tokio_postgres::Error> {
    let mut stream = pin!(client.query_typed_raw(statement.text, statement.values).await?);
    let rows = stream.as_mut().try_collect().await?;
    Ok(Answer { rows, rows_affected: stream.rows_affected().unwrap_or(0) })
}

/// The driver's own message is only a heading, such as "db error". The server's detail is left
/// out, because it may quote a row.
pub(super) fn explained(error: &tokio_postgres::Error) -> io::Error {
    if let Some(refusal) = error.as_db_error() {
        return io::Error::other(format!("{} ({})", refusal.message(), refusal.code().code()));
    }
    let causes = iter::successors(Some(error as &dyn Error), |error| (*error).source());
    io::Error::other(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}
