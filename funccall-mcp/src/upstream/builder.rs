//! An upstream's settings, and its first connection.

use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use funccall_core::__private::Credentials;
use funccall_core::{BoxError, Caller};
use tokio::sync::Semaphore;

use super::call::{Links, Shared};
use super::callers::Callers;
use super::catalogue::Catalogue;
use super::child::Program;
use super::connection::{Dialer, Route};
use super::http::Address;
use super::limits::Limits;
use super::link::{Link, Role};
use super::{Pin, Upstream, UpstreamError};

/// With a pin, the app's start waits no longer than this to learn which tools have changed.
const FIRST_LOOK: Duration = Duration::from_secs(5);

/// The settings of an [`Upstream`]. Mistakes in them are reported by [`connect`](Self::connect).
///
/// Each limit holds for this one upstream, and is named in its refusal.
///
/// ```no_run
/// use funccall::mcp::Upstream;
///
/// # async fn token_of(user: &str) -> Result<Option<String>, funccall::BoxError> { Ok(None) }
/// # async fn connect() -> Result<(), funccall::BoxError> {
/// let tickets = Upstream::http("https://tickets.example.com/mcp")
///     .prefix("tickets")
///     .pin(std::fs::read_to_string("tickets.pin.json")?.parse()?)
///     .credentials("authorization", |caller| async move {
///         Ok(token_of(caller.id()).await?.map(|token| format!("Bearer {token}")))
///     })
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct UpstreamBuilder {
    target: Target,
    prefix: Option<String>,
    pin: Option<Pin>,
    headers: Vec<(String, String)>,
    credentials: Option<(String, Credentials)>,
    allows_plain_http: bool,
    limits: Limits,
}

enum Target {
    Command(Box<Command>),
    Url(String),
}

impl UpstreamBuilder {
    pub(super) fn stdio(command: Command) -> Self {
        Self::new(Target::Command(Box::new(command)))
    }

    pub(super) fn http(url: String) -> Self {
        Self::new(Target::Url(url))
    }

    fn new(target: Target) -> Self {
        Self {
            target,
            prefix: None,
            pin: None,
            headers: Vec::new(),
            credentials: None,
            allows_plain_http: false,
            limits: Limits::default(),
        }
    }

    /// Puts `prefix` and an underscore before each tool's name.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()).filter(|prefix| !prefix.is_empty()), ..self }
    }

    /// Takes the tools' definitions from `pin`, so that the app starts while the upstream is down.
    pub fn pin(self, pin: Pin) -> Self {
        Self { pin: Some(pin), ..self }
    }

    /// Sends a header with every HTTP request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Gives each caller an HTTP connection of their own, with what `value` returns as `header`.
    ///
    /// It is asked on every call, and a new value makes a new connection. With `None` the call is
    /// `forbidden`: it never falls back on a shared [`header`](Self::header).
    ///
    /// It has `connect_timeout` to answer. Its value replaces a shared header of the same name. A
    /// tool that differs from its pin for one caller is refused to them alone.
    pub fn credentials<F, Fut>(self, header: impl Into<String>, value: F) -> Self
    where
        F: Fn(Caller) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Option<String>, BoxError>> + Send + 'static,
    {
        Self { credentials: Some((header.into(), Credentials::new(value))), ..self }
    }

    /// Lets headers and credentials go to an `http://` address that is not loopback.
    pub fn allow_plain_http(self) -> Self {
        Self { allows_plain_http: true, ..self }
    }

    /// The time to connect and list the tools. The default is 30 s.
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { limits: Limits { connect_timeout, ..self.limits }, ..self }
    }

    /// The time for one answer, whatever the tool's own `timeout`. The default is 60 s.
    ///
    /// It also bounds the wait for a call that the upstream makes a task of, which is then cancelled.
    pub fn call_timeout(self, call_timeout: Duration) -> Self {
        Self { limits: Limits { call_timeout, ..self.limits }, ..self }
    }

    /// The longest message from the upstream, and the size of a whole listing. The default is 8 MiB.
    pub fn max_message_bytes(self, max_message_bytes: usize) -> Self {
        Self { limits: Limits { max_message_bytes, ..self.limits }, ..self }
    }

    /// The most JSON values in a result, apart from its `structuredContent`, which is kept as text.
    /// A whole listing may have ten times as many. Each may take 700 bytes of memory, and a block
    /// of text has three. The default is 20,000.
    pub fn max_message_values(self, max_message_values: usize) -> Self {
        Self { limits: Limits { max_message_values, ..self.limits }, ..self }
    }

    /// The most tools in a listing, and the most pages. The default is 2,000.
    pub fn max_tools(self, max_tools: usize) -> Self {
        Self { limits: Limits { max_tools, ..self.limits }, ..self }
    }

    /// The most calls that wait for this upstream at once. The default is 256.
    ///
    /// Any more are `unavailable`.
    pub fn max_calls(self, max_calls: usize) -> Self {
        Self { limits: Limits { max_calls, ..self.limits }, ..self }
    }

    /// The most callers whose connections are kept. The one that was used longest ago makes room.
    /// The default is 256.
    pub fn max_callers(self, max_callers: usize) -> Self {
        Self { limits: Limits { max_callers, ..self.limits }, ..self }
    }

    /// Connects, and reads the tools' definitions. With a pin it waits for 5 s at most, and goes on
    /// trying in the background.
    ///
    /// # Errors
    /// If a setting has a mistake in it or, without a pin, the tools cannot be listed.
    pub async fn connect(self) -> Result<Upstream, UpstreamError> {
        let Self { target, prefix, pin, headers, credentials, allows_plain_http, limits } = self;
        let limits = limits.checked()?;
        let has_headers = !headers.is_empty() || credentials.is_some();
        let (name, route) = match target {
            Target::Command(_) if has_headers => {
                let mistake = "headers and credentials are for HTTP: give a child a variable";
                return Err(UpstreamError(mistake.into()));
            }
            Target::Command(command) => {
                let name = command.get_program().to_string_lossy().into_owned();
                (name, Route::Stdio(Box::new(Program::new(*command))))
            }
            Target::Url(url) => {
                let needs_tls = has_headers && !allows_plain_http;
                let address = Address::new(&url, &headers, needs_tls, &limits)?;
                (address.host().to_owned(), Route::Http(address))
            }
        };
        let label: Arc<str> = format!("upstream `{}`", prefix.as_ref().unwrap_or(&name)).into();
        let callers = match (credentials, &route) {
            (Some((header, value)), Route::Http(address)) => {
                Some(Callers::new(address.clone(), &header, value)?)
            }
            _ => None,
        };

        let mut dialer = Dialer::new(route, limits);
        let (catalogue, first) = match pin {
            Some(pin) => (Catalogue::new(label.clone(), pin, true), None),
            None => {
                let (connection, listing) = dialer.open().await.map_err(|fault| {
                    UpstreamError(format!("{label} {}: {}", fault.reason, fault.cause))
                })?;
                let pin = Pin::new(listing.tools.values().cloned().collect());
                (Catalogue::new(label.clone(), pin, false), Some((connection, listing)))
            }
        };
        let catalogue = Arc::new(catalogue);
        let link = Link::start(dialer, catalogue.clone(), Role::Shared, first);
        let _ = tokio::time::timeout(FIRST_LOOK, link.first_attempt()).await;
        let (links, calls) = (Links { shared: link, callers }, Semaphore::new(limits.max_calls));
        Ok(Upstream(Arc::new(Shared { label, prefix, catalogue, links, calls, limits })))
    }
}

impl fmt::Debug for UpstreamBuilder {
    // A command, an address or a header may hold a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UpstreamBuilder")
            .field("prefix", &self.prefix)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
