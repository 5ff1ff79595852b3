//! One shared connection, replaced when it fails or falls silent.
//!
//! The `redis` crate's own manager replaces only a connection that was closed. After a failover,
//! the old one may as well hang, or answer that it is read-only.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult, ScriptInvocation};
use tokio::sync::OnceCell;
use tokio::time::Instant;

const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// Servers and firewalls close idle connections, which must not cost the next call its answer.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

pub(super) enum Target {
    Server(Box<Client>),
    Cluster(Box<ClusterClient>),
}

#[derive(Clone)]
enum Connection {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub(super) struct Link {
    target: Target,
    current: Mutex<Current>,
}

#[derive(Default)]
struct Current {
    connection: Arc<OnceCell<RedisResult<Connection>>>,
    unanswered_since: Option<Instant>,
    last_used: Option<Instant>,
}

impl Target {
    pub(super) fn server(url: &str) -> RedisResult<Self> {
        prepare_tls(url);
        Ok(Self::Server(Box::new(Client::open(url)?)))
    }

    pub(super) fn cluster(urls: Vec<String>) -> RedisResult<Self> {
        urls.iter().for_each(|url| prepare_tls(url));
        let client = ClusterClient::builder(urls).connection_timeout(LONGEST_SILENCE).build()?;
        Ok(Self::Cluster(Box::new(client)))
    }

    async fn connect(&self) -> RedisResult<Connection> {
        // The registry's `store_timeout` bounds each answer.
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(LONGEST_SILENCE))
            .set_response_timeout(None);
        Ok(match self {
            Self::Server(client) => Connection::Server(
                client.get_multiplexed_async_connection_with_config(&config).await?,
            ),
            Self::Cluster(client) => Connection::Cluster(client.get_async_connection().await?),
        })
    }
}

/// `rustls` panics if a program links two crypto providers and has chosen neither.
fn prepare_tls(url: &str) {
    if ["rediss:", "valkeys:"].iter().any(|scheme| url.trim().to_lowercase().starts_with(scheme)) {
        // It fails if the app has chosen already, and then that choice stands.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
}

impl Link {
    pub(super) async fn open(target: Target) -> RedisResult<Self> {
        let connection = Arc::new(OnceCell::from(Ok(target.connect().await?)));
        Ok(Self {
            target,
            current: Mutex::new(Current {
                connection,
                unanswered_since: None,
                last_used: Some(Instant::now()),
            }),
        })
    }

    /// A script that fails is not sent again: it may have charged its buckets.
    pub(super) async fn invoke(&self, script: &ScriptInvocation<'_>) -> RedisResult<u64> {
        let shared = self.checkout();
        let answer = match shared.get_or_init(|| self.target.connect()).await.clone() {
            Ok(Connection::Server(mut server)) => script.invoke_async(&mut server).await,
            Ok(Connection::Cluster(mut cluster)) => script.invoke_async(&mut cluster).await,
            Err(error) => Err(error),
        };
        let mut current = self.lock();
        if Arc::ptr_eq(&current.connection, &shared) {
            current.unanswered_since = None;
            if answer.is_err() {
                current.connection = Arc::default();
            }
        }
        answer
    }

    fn checkout(&self) -> Arc<OnceCell<RedisResult<Connection>>> {
        let mut current = self.lock();
        let is_past =
            |since: Option<Instant>, limit| since.is_some_and(|since| since.elapsed() > limit);
        if is_past(current.unanswered_since, LONGEST_SILENCE)
            || is_past(current.last_used, LONGEST_IDLE)
        {
            *current = Current::default();
        }
        current.last_used = Some(Instant::now());
        current.unanswered_since.get_or_insert_with(Instant::now);
        current.connection.clone()
    }

    fn lock(&self) -> MutexGuard<'_, Current> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
