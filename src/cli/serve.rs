//! The `serve` command.

use std::net::Ipv4Addr;

use tokio::net::TcpListener;

use super::Cli;
use super::terminal::note;
use crate::mcp::{Auth, Http, Server};
use crate::{BoxError, Caller};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("transport").required(true))]
pub(super) struct Transport {
    /// On stdin and stdout, for the chosen caller
    #[arg(long, group = "transport")]
    stdio: bool,
    /// On Streamable HTTP, at /mcp. ADDR is HOST:PORT, or a port on loopback
    #[arg(long, group = "transport", value_name = "ADDR", num_args = 0..=1, default_missing_value = "8080")]
    http: Option<String>,
    /// Over HTTP, let everyone in without credentials, to the public tools only
    #[arg(long, conflicts_with = "stdio")]
    anonymous: bool,
}

#[derive(Default)]
pub(super) struct Serving {
    server: Option<Server>,
    http: Option<Http>,
}

impl Cli {
    /// Sets what `serve` serves, in place of the registry under the program's own name.
    pub fn with_server(mut self, server: Server) -> Self {
        self.serving.server = Some(server);
        self
    }

    /// Names who `serve --http` lets in. Without this, it serves only with `--anonymous`.
    pub fn with_http(mut self, http: Http) -> Self {
        self.serving.http = Some(http);
        self
    }
}

pub(super) async fn run(cli: Cli, on: &Transport, chosen: Option<Caller>) -> Result<(), BoxError> {
    let Cli { registry, prepare, serving: Serving { server, http } } = cli;
    let server = server.unwrap_or_else(|| {
        let program = std::env::current_exe()
            .ok()
            .and_then(|path| Some(path.file_stem()?.to_str()?.to_owned()));
        Server::new(registry, program.unwrap_or("funccall".into()), "0")
    });
    let server = server.with_toolbox(move |toolbox, _| prepare(toolbox));
    // It fails where the app has a subscriber of its own, which then stands.
    let _ = tracing::subscriber::set_global_default(log_on_stderr());
    let Some(address) = &on.http else {
        return Ok(server.serve_stdio(&chosen.unwrap_or_else(Caller::anonymous)).await?);
    };
    if chosen.is_some() {
        return Err(
            "over HTTP each request is authenticated, so `--as` cannot choose the caller".into()
        );
    }
    let http = match (http, on.anonymous) {
        (Some(http), false) => http,
        (None, true) => Http::new(Auth::anonymous()),
        (None, false) => return Err("this program names no authenticator: call `Cli::with_http`, or pass `--anonymous` to serve the public tools".into()),
        (Some(_), true) => return Err("this program has an authenticator, which `--anonymous` cannot turn off".into()),
    };

    let listener = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
        Err(_) => TcpListener::bind(address).await,
    };
    let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let (service, mut stop) = (server.http(http), Stop::listen()?);
    let app = axum::Router::new()
        .route_service("/mcp", service.clone())
        .route_service("/.well-known/{*document}", service.clone());
    note(&format!("Serving MCP at http://{}/mcp", listener.local_addr()?));

    // Answers are small writes, which Nagle's algorithm would hold back.
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    let (close, closed) = tokio::sync::oneshot::channel::<()>();
    let serving = axum::serve(listener, app).with_graceful_shutdown(async { drop(closed.await) });
    let serving = tokio::spawn(serving.into_future());
    stop.next().await;
    note("Waiting for running calls. Signal again to stop at once.");
    drop(close);
    tokio::select! {
        () = service.shutdown() => {}
        () = stop.next() => std::process::exit(130),
    }
    // Every answer is written by now. A client that holds its connection open may not hold us.
    let _ = tokio::time::timeout(std::time::Duration::from_secs(1), serving).await;
    Ok(())
}

fn log_on_stderr() -> impl tracing::Subscriber {
    use tracing_subscriber::filter::{LevelFilter, Targets};
    use tracing_subscriber::layer::SubscriberExt;

    // `rmcp` logs whole requests, with their secrets, at its lower levels.
    let levels =
        Targets::new().with_default(LevelFilter::INFO).with_target("rmcp", LevelFilter::ERROR);
    tracing_subscriber::registry()
        .with(levels)
        .with(tracing_subscriber::fmt::layer().with_ansi(false).with_writer(std::io::stderr))
}

/// Ctrl-C, and on Unix the SIGTERM that service managers send.
#[cfg(unix)]
struct Stop([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Stop {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Stop(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Stop {
    fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
