//! One connection, and one statement on it.
//!
//! Nothing here outlives a statement: no setting, no prepared name and no open transaction. That
//! is what lets PgBouncer hand the server's connection to another client between any two.

use std::error::Error;
use std::pin::pin;
use std::time::Duration;
use std::{io, iter};

use funccall_core::BoxError;
use futures_util::future::{BoxFuture, try_join3};
use futures_util::{FutureExt, TryStreamExt};
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::dial::{Dialer, is_about_tls};
use super::options::PostgresOptions;
use crate::{Sql, Value};

/// How long past a statement's timeout the server may stay silent, before we hang up.
const GRACE: Duration = Duration::from_secs(5);
/// Each statement is written for one index. The planner cannot know the time that it compares
/// with, and its statistics lag behind a queue. So in a large table it may read every row, or all
/// that never expire, or spend most of a second compiling a statement that finds one row.
const BY_INDEX: &str =
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off";
const TLS_ADVICE: &str = ". With no `sslmode`, a host other than loopback gets `verify-full`. Name a \
    private authority with `sslrootcert=FILE` or, on a private network, say `sslmode=disable`";

pub(super) struct Answer {
    pub(super) rows: Vec<Row>,
    pub(super) rows_affected: u64,
}

/// What it takes to open a connection.
pub(super) struct Server {
    dialer: Dialer,
    statement_timeout: Duration,
}

impl Server {
    pub(super) fn new(options: &PostgresOptions) -> Result<Self, BoxError> {
        Ok(Self { dialer: Dialer::new(options)?, statement_timeout: options.statement_timeout })
    }

    pub(super) async fn connect(&self) -> Result<Connection, tokio_postgres::Error> {
        let (client, socket) = self.dialer.dial().await?;
        Ok(Connection { client, socket, statement_timeout: self.statement_timeout, is_sound: true })
    }
}

pub(super) struct Connection {
    client: Client,
    /// Reads and writes the socket. It has no task of its own, so that it sends nothing until the
    /// whole of a flight is ready.
    socket: BoxFuture<'static, Result<(), tokio_postgres::Error>>,
    statement_timeout: Duration,

    /// Everything so far has succeeded.
    is_sound: bool,
}

impl Connection {
    /// Costs no round trip: a server that has closed the connection has already said so.
    pub(super) fn is_reusable(&mut self) -> bool {
        self.is_sound = self.is_sound && (&mut self.socket).now_or_never().is_none();
        self.is_sound
    }

    /// Sends the statement, its values and its timeout in one flight.
    ///
    /// The server must keep the time: a statement that waits for a lock does not notice that its
    /// client has gone, and PgBouncer drops the driver's requests to cancel. A transaction around
    /// the statement confines the setting to it. At a stricter level, which a server may have as its
    /// default, a batch would not see what was written while it waited for its locks.
    pub(super) async fn run(&mut self, statement: Sql) -> io::Result<Answer> {
        let limit = self.statement_timeout;
        let millis = limit.as_millis().clamp(1, i32::MAX as u128);
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {BY_INDEX}; \
             SELECT set_config('statement_timeout', '{millis}ms', true) \
             WHERE current_setting('statement_timeout')::interval NOT BETWEEN '1ms' AND '{millis}ms'"
        );
        let flight = self.exchange(async |client| {
            let (begin, commit) = (client.batch_execute(&begin), client.batch_execute("COMMIT"));
            // Each is sent when it is first polled, and they are polled in this order.
            try_join3(begin, ask(client, statement), commit).await.map(|((), answer, ())| answer)
        });
        let late = |what: &str| {
            let message = format!("{what} (`PostgresOptions::statement_timeout` is {limit:?})");
            io::Error::new(io::ErrorKind::TimedOut, message)
        };
        match timeout(limit.saturating_add(GRACE), flight).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error)) if error.code() == Some(&SqlState::QUERY_CANCELED) => {
                Err(late(&explained(&error).to_string()))
            }
            Ok(Err(error)) => Err(explained(&error)),
            Err(_) => Err(late("the server does not answer")),
        }
    }

    /// Runs a statement with no timeout, in whatever transaction is open.
    pub(super) async fn run_unbounded(&mut self, statement: Sql) -> io::Result<Answer> {
        let result = self.exchange(async |client| ask(client, statement).await).await;
        result.map_err(|error| explained(&error))
    }

    /// Runs several statements as one transaction, in one flight.
    pub(super) async fn run_script(&mut self, script: &str) -> io::Result<()> {
        let result = self.exchange(async |client| client.batch_execute(script).await).await;
        result.map_err(|error| explained(&error))
    }

    /// Drives the socket until `requests` has its answers.
    async fn exchange<T>(
        &mut self,
        requests: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, tokio_postgres::Error> {
        self.is_sound = false;
        let mut answers = pin!(requests(&self.client));
        tokio::select! {
            biased;
            result = &mut answers => {
                self.is_sound = result.is_ok();
                result
            }
            _ = &mut self.socket => {
                // Dropping it fails each request that has no answer yet.
                self.socket = std::future::pending().boxed();
                answers.await
            }
        }
    }

    /// Says goodbye. Merely dropped, a connection may leave a complaint in the server's log.
    pub(super) fn close(self) {
        if self.is_sound {
            // With the client gone, all that the socket has left to send is the goodbye.
            tokio::spawn(timeout(GRACE, self.socket));
        }
    }
}

async fn ask(client: &Client, statement: Sql) -> Result<Answer, tokio_postgres::Error> {
    let values = statement.values.iter().map(|value| match value {
        Value::Text(text) => (text as &(dyn ToSql + Sync), Type::TEXT),
        Value::Integer(number) => (number as _, Type::INT8),
    });
    let values: Vec<_> = values.collect();
    let mut stream = pin!(client.query_typed_raw(&statement.text, values).await?);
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
    let mut message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    if is_about_tls(error) {
        message.push_str(TLS_ADVICE);
    }
    io::Error::other(message)
}
