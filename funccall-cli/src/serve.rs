//! The `serve` command.

use std::net::Ipv4Addr;

use funccall_core::{BoxError, Caller};
use funccall_mcp::{Auth, Http, Jwt, Server};
use tokio::net::TcpListener;

use super::Cli;
use super::signals::Signals;
use super::terminal::note;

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
    #[command(flatten)]
    sign_in: SignIn,
    /// Over HTTP, let a browser's pages at this origin in; repeat it for more
    #[arg(
        long = "allow-origin",
        value_name = "ORIGIN",
        conflicts_with = "stdio",
        help_heading = "Options"
    )]
    origins: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sign-in over HTTP")]
#[group(conflicts_with_all = ["stdio", "anonymous"])]
struct SignIn {
    /// Let in the tokens of this OpenID or OAuth issuer
    #[arg(long, value_name = "URL", requires = "audience")]
    issuer: Option<String>,
    /// Whom the tokens must be for: usually this server's URL, as clients reach it
    #[arg(long, requires = "issuer")]
    audience: Option<String>,
    /// This server's URL, where the audience is something else
    #[arg(long, value_name = "URL", requires = "issuer")]
    resource: Option<String>,
    /// A scope that clients should ask for; repeat it for more
    #[arg(long = "scope", value_name = "NAME", requires = "issuer")]
    scopes: Vec<String>,
    /// A scope that clients should ask for once a call needs it; repeat it for more
    #[arg(long, value_name = "NAME", requires = "issuer")]
    step_up: Vec<String>,
}

impl Transport {
    /// Who is let in, by the program's own settings and these flags.
    fn http(&self, own: Option<Http>) -> Result<Http, BoxError> {
        let http = match (own, self.sign_in.http()?) {
            (Some(_), _) if self.anonymous => return Err("this program has an authenticator, which `--anonymous` cannot turn off".into()),
            (Some(_), Some(_)) => return Err("this program has an authenticator, which `--issuer` cannot replace".into()),
            (Some(http), None) | (None, Some(http)) => http,
            (None, None) if self.anonymous => Http::new(Auth::anonymous()),
            (None, None) => return Err("this program names no authenticator: pass `--issuer` and `--audience`, call `Cli::with_http`, or pass `--anonymous` to serve the public tools".into()),
        };
        Ok(self.origins.iter().try_fold(http, |http, origin| http.allow_origin(origin))?)
    }
}

impl SignIn {
    fn http(&self) -> Result<Option<Http>, BoxError> {
        let (Some(issuer), Some(audience)) = (&self.issuer, &self.audience) else {
            return Ok(None);
        };
        let http = Http::new(Auth::jwt(Jwt::discover(issuer, audience)?)).scopes(&self.scopes)?;
        let http = if self.step_up.is_empty() { http } else { http.step_up(&self.step_up)? };
        // Without a URL for the resource, no client could learn where to sign in.
        let resource = self.resource.as_ref().unwrap_or(audience);
        let http = http.resource(resource, [issuer]);
        Ok(Some(http.map_err(|error| format!("{error}: give this server's URL as `--resource`"))?))
    }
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

    /// Names who `serve --http` lets in. No flag replaces it. Without this, the command needs
    /// `--issuer` or `--anonymous`.
    ///
    /// Use it to read other claims than `sub`, `scope` and `scp`.
    pub fn with_http(mut self, http: Http) -> Self {
        self.serving.http = Some(http);
        self
    }
}

pub(super) async fn run(cli: Cli, on: &Transport, chosen: Option<Caller>) -> Result<(), BoxError> {
    let Cli { registry, prepare, serving: Serving { server, http }, .. } = cli;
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
    let http = on.http(http)?;

    let listener = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
        Err(_) => TcpListener::bind(address).await,
    };
    let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let mut signals = Signals::listen()?;
    note(&format!("Serving MCP at http://{}/mcp", listener.local_addr()?));
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let two_signals = async {
        signals.next().await;
        note("Waiting for running calls. Signal again to stop at once.");
        drop(stop);
        signals.next().await;
    };
    tokio::select! {
        served = server.http(http).serve(listener, stopped) => Ok(served?),
        () = two_signals => std::process::exit(130),
    }
}

fn log_on_stderr() -> impl tracing::Subscriber {
    use tracing_subscriber::filter::{LevelFilter, Targets};
    use tracing_subscriber::layer::SubscriberExt;

    // `rmcp` logs messages unredacted at its lower levels.
    let levels =
        Targets::new().with_default(LevelFilter::INFO).with_target("rmcp", LevelFilter::ERROR);
    tracing_subscriber::registry()
        .with(levels)
        .with(tracing_subscriber::fmt::layer().with_ansi(false).with_writer(std::io::stderr))
}
