//! `funccall serve`: the tools, a worker and the reloads, until a signal stops them.

mod http;
mod routes;
mod stdio;

use std::io;
use std::sync::Arc;

use funccall::mcp::Server;
use funccall::{BoxError, Caller};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;

use crate::arguments::Serve;
use crate::config::Paths;
use crate::gateway::Gateway;
use crate::guards::Optional;
use crate::reload::Reloader;
use crate::terminal::{count, note};
use crate::users::Users;

enum Transport {
    Stdio { user: String },
    Http(http::Listener),
}

pub async fn run(flags: &Serve, user: Option<&str>, paths: &Paths) -> Result<(), BoxError> {
    let (reloader, mut setup) = Reloader::load(paths).await?;
    log_on_stderr(flags.log)?;
    let transport = match (flags.stdio, user) {
        (true, Some(user)) => {
            Transport::Stdio { user: Users::new(&setup.config.settings)?.chosen(user)?.id().into() }
        }
        (true, None) => return Err("say whom to serve, with `--as USER`".into()),
        (false, None) => {
            Transport::Http(http::Listener::bind(flags.listen.as_deref(), &setup).await?)
        }
        (false, Some(_)) => {
            return Err("over HTTP each request has a token, so `--as` needs `--stdio`".into());
        }
    };
    let with_rules =
        setup.config.settings.servers.values().filter(|server| !server.tools.is_empty());
    note(format!(
        "Starting {}, for {}.",
        count(with_rules.count(), "server"),
        count(setup.grants.len(), "tool")
    ));
    let gateway = Gateway::start(&mut setup).await?;
    let stop = on_signal()?;
    tokio::spawn(stop.clone().run_until_cancelled_owned(reloader.watch(gateway.clone())));
    let worker = gateway
        .has_store
        .then(|| tokio::spawn(gateway.worker().run(stop.clone().cancelled_owned())));
    let served = match transport {
        Transport::Stdio { user } => {
            drop(setup);
            stdio::serve(&gateway, user, &stop).await
        }
        Transport::Http(listener) => listener.serve(&gateway, setup, &stop).await,
    };
    stop.cancel();
    if let Some(worker) = worker {
        worker.await?;
    }
    gateway.registry.drain().await;
    served
}

/// `today` gives the caller of each request as they are now.
fn mcp_server(
    gateway: &Arc<Gateway>,
    today: impl Fn(&Gateway, &Caller) -> Caller + Send + Sync + 'static,
) -> Server {
    let own = gateway.clone();
    Server::new(gateway.registry.clone(), "funccall", env!("CARGO_PKG_VERSION"))
        .when_on(gateway.has_store, Server::with_jobs)
        .with_toolbox(move |toolbox, _| own.toolbox(&today(&own, toolbox.caller()), "mcp"))
}

/// Other crates' lower levels would log headers and results unredacted.
fn log_on_stderr(level: LevelFilter) -> Result<(), BoxError> {
    let levels =
        Targets::new().with_default(level.min(LevelFilter::ERROR)).with_target("funccall", level);
    // Each line has its call's fields, which the spans around it would repeat.
    let only_events = filter_fn(|metadata| metadata.is_event());
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(io::stderr);
    Ok(tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(levels).with(only_events).with(lines),
    )?)
}

/// The first signal cancels the token, and a second one ends the process.
fn on_signal() -> io::Result<CancellationToken> {
    #[cfg(unix)]
    let mut signal = {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        async move || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    };
    #[cfg(not(unix))]
    let signal = async || drop(tokio::signal::ctrl_c().await);
    let stop = CancellationToken::new();
    let own = stop.clone();
    tokio::spawn(async move {
        signal().await;
        note("Waiting for running calls. Signal again to stop at once.");
        own.cancel();
        signal().await;
        std::process::exit(130);
    });
    Ok(stop)
}
