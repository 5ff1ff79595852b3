//! Listens on a socket, and drains when told to stop.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use funccall::BoxError;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::routes;
use crate::gateway::Gateway;
use crate::setup::Setup;
use crate::terminal::note;

/// How long connections get to close, once every answer has been handed to them.
const LAST_WRITES: Duration = Duration::from_secs(1);
/// Until then each call's duration is kept, whether or not anyone reads the metrics.
const FOLD_METRICS_EVERY: Duration = Duration::from_secs(2);
const SECONDS: &[f64] = &[0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0];

pub(super) struct Listener {
    socket: TcpListener,
    metrics: PrometheusHandle,
}

impl Listener {
    /// It comes before the servers are started, so that a port in use is reported at once.
    pub(super) async fn bind(flag: Option<&str>, setup: &Setup) -> Result<Self, BoxError> {
        let address = flag.or(setup.config.settings.listen.as_deref()).unwrap_or("8080");
        let socket = match address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
            Err(_) => TcpListener::bind(address).await,
        };
        let socket = socket.map_err(|error| {
            format!("cannot listen on {address} ({error}): choose another with `--listen`")
        })?;
        Ok(Self {
            socket,
            metrics: PrometheusBuilder::new().set_buckets(SECONDS)?.install_recorder()?,
        })
    }

    pub(super) async fn serve(
        self,
        gateway: &Arc<Gateway>,
        setup: Setup,
        stop: &CancellationToken,
    ) -> Result<(), BoxError> {
        let address = self.socket.local_addr()?;
        let mcp = routes::mcp(gateway, &setup)?;
        let app = routes::all(gateway, &mcp, self.metrics.clone());
        if !address.ip().is_loopback() && setup.config.settings.allow_hosts.is_empty() {
            note("Clients on other machines are refused until `allow_hosts` names this one.");
        }
        // A large API's pins take many megabytes.
        drop(setup);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(FOLD_METRICS_EVERY).await;
                self.metrics.run_upkeep();
            }
        });
        // Answers are small writes, which Nagle's algorithm would hold back.
        let socket = self.socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = tokio::spawn(
            axum::serve(socket, app)
                .with_graceful_shutdown(stop.clone().cancelled_owned())
                .into_future(),
        );
        note(format!(
            "Serving MCP at http://{address}/mcp, and the console at http://{address}/console"
        ));
        stop.cancelled().await;
        mcp.shutdown().await;
        let _ = tokio::time::timeout(LAST_WRITES, serving).await;
        Ok(())
    }
}
