//! Imports the tools of another MCP server.
//!
//! ```text
//!   call ---> callers ---> link ---> connection ---> client ---> pipes, to a child --> inbox
//!    |        whose        keeps     handshake,      JSON-RPC \-> http ------------/   what nobody
//!    v        link         one up    listing                                           asked for
//!   answer                   |
//!   for the model            \-> catalogue: compares each listing with the pin
//! ```

mod answer;
mod builder;
mod call;
mod callers;
mod catalogue;
mod child;
mod client;
mod connection;
mod difference;
mod error;
mod fault;
mod given;
mod handshake;
mod http;
mod inbox;
mod incoming;
mod limits;
mod link;
mod listing;
mod outgoing;
mod pin;
mod pipes;
mod tasks;

use std::fmt;
use std::process::Command;
use std::sync::Arc;

use funccall_core::NeedsAccess;

pub use self::builder::UpstreamBuilder;
use self::call::Shared;
use self::catalogue::Entry;
pub use self::error::UpstreamError;
pub use self::pin::Pin;

/// Another MCP server, whose tools can be put behind your guards. See
/// the manual's `funccall::guide::upstreams`.
///
/// The connection lasts until this handle and every tool made from it are dropped.
///
/// ```no_run
/// use std::process::Command;
///
/// use funccall::{Approval, Registry, mcp::Upstream};
///
/// # async fn import(registry: Registry) -> Result<(), funccall::BoxError> {
/// let mut command = Command::new("mcp-server-filesystem");
/// command.arg("notes");
/// let files = Upstream::stdio(command).prefix("fs").connect().await?;
/// registry.add(files.tool("read_text_file")?.auth().read_only().build())?;
/// registry.add(files.tool("write_file")?.auth().approval(Approval::default()).build())?;
/// # Ok(()) }
/// ```
///
/// # Calls
///
/// Served over MCP, a result passes as it came: its blocks with their annotations, its
/// `structuredContent` and its `_meta`. In any other format, a model reads a link and a blob of
/// text as text, and nothing whose audience is only the user. It also reads `structuredContent`,
/// unless a text repeats that. Half a surrogate pair, or a byte that is no UTF-8, becomes U+FFFD.
/// The registry's `max_result_bytes` and `max_media_bytes` cut what is sent.
///
/// Progress passes through. A call that is dropped or passes its deadline is cancelled upstream. No
/// elicitation, sampling or roots are declared or passed on. If the upstream asks for a call again
/// with only a `requestState`, it gets that, up to 10 times within `call_timeout`.
///
/// An error's words are quoted in ours, up to 4,000 characters, and without the headers or variables
/// that the upstream was given. A result that looks like one of our errors gets a line before it, which says that it is the upstream's data. Messages that nobody
/// asked for are read at 10,000 a second at most.
///
/// # Changed tools
///
/// A tool's title, description, schemas and hints are compared with the pin on each connection,
/// after each `list_changed`, and once a minute. Without a pin, they are compared with those read
/// at the start.
///
/// A tool that differs or is gone is switched off, until the pin is renewed or the server goes back
/// to it. The model reads only where it differs, such as `/description`. The log and
/// [`mismatches`](Self::mismatches) also have the old and new values.
#[derive(Clone)]
pub struct Upstream(Arc<Shared>);

impl Upstream {
    /// A server that runs as a child process.
    ///
    /// It gets the variables that are set on `command`, and of the app's own only `HOME`, `LANG`,
    /// `LOGNAME`, `PATH`, `SHELL`, `TERM`, `TMPDIR` and `USER`. Its three streams are taken over.
    ///
    /// Its stderr is logged, and the end of it explains a failed start. The values of the variables
    /// and options that you gave it are first taken out, if they have 4 bytes or more. So is
    /// anything in them, or in another argument, that looks like a token. An argument that names a file
    /// stays. A value that the child prints encoded is not recognized.
    ///
    /// A child that dies is started again at once, and then after waits that double from 0.1 s to
    /// 10 s. A call waits for a start that is under 2 s away, and is otherwise refused. A child
    /// that cannot list its tools within `connect_timeout` is replaced, and ends when its last call
    /// does.
    ///
    /// The child ends when the `Upstream` and its tools are dropped, or the app ends, even by
    /// SIGKILL. Its stdin is closed first. A `/bin/sh` that watches over its process group sends
    /// that SIGTERM 2 s later, and SIGKILL after 2 s more. A process that leaves the group, such as
    /// a container from `docker run`, must stop by itself when its stdin closes. On Windows there
    /// is no such watcher.
    pub fn stdio(command: Command) -> UpstreamBuilder {
        UpstreamBuilder::stdio(command)
    }

    /// A server that speaks Streamable HTTP at `url`. Redirects are not followed, and the error or
    /// its cause names their address.
    ///
    /// A call that gets 404 for its session is sent once more, on a new one. After a 400 that only
    /// happens if the tool is `read_only` or `idempotent`: any other is `unavailable`, and did not
    /// run. A 429 is `rate_limited`, with the wait of its `Retry-After`.
    pub fn http(url: impl Into<String>) -> UpstreamBuilder {
        UpstreamBuilder::http(url.into())
    }

    /// The tool that the upstream calls `name`, ready for its access and its guards.
    ///
    /// It counts as a write until you say otherwise, whatever the upstream's hints say. Its schema
    /// is closed, its `format` is a hint, and its patterns may backtrack for 1,000,000 steps.
    ///
    /// # Errors
    /// If the upstream, or its pin, has no such tool, or it was [skipped](Self::skipped).
    #[track_caller]
    pub fn tool(&self, name: &str) -> Result<NeedsAccess, UpstreamError> {
        match self.0.catalogue.find(name) {
            Some(entry) => Ok(self.import(entry)),
            None if let Some(why) = self.0.catalogue.skipped().get(name) => {
                Err(UpstreamError(format!("{} has a tool `{name}`, but {why}", self.0.label)))
            }
            None => {
                let known: Vec<_> = self.names().take(50).map(fault::plain_name).collect();
                let (label, known) = (&self.0.label, known.join(", "));
                let hint = if self.0.prefix.is_some() { ", without your prefix" } else { "" };
                Err(UpstreamError(format!("{label} has no tool `{name}`. It has{hint}: {known}")))
            }
        }
    }

    /// The upstream's own names for its tools, in order, for a loop over [`tool`](Self::tool).
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.catalogue.entries().map(|entry| entry.definition.name.as_str())
    }

    /// The name of each tool that the upstream lists in a form that cannot be used, with why: its
    /// definition is not valid MCP, or it is listed twice and the two differ. A tool with no name is
    /// under `""`. Both are the upstream's words, so keep them from the model.
    pub fn skipped(&self) -> Vec<(String, String)> {
        self.0.catalogue.skipped().into_iter().collect()
    }

    /// The definitions in use: those of the pin that was given, or else those read at the start.
    pub fn pin(&self) -> Pin {
        Pin::new(self.0.catalogue.entries().map(|entry| entry.definition.clone()).collect())
    }

    /// A line for each tool that is switched off because its definition has changed, with the old
    /// and the new values. Those are the upstream's words, so keep them from the model.
    ///
    /// Another order in `required`, `enum`, `type`, `anyOf` and their like is no change.
    pub fn mismatches(&self) -> Vec<String> {
        self.0.catalogue.mismatches()
    }

    /// Why the upstream cannot be called just now, such as "upstream `fs` cannot be started: …". It may
    /// quote the upstream, so keep it from the model.
    pub fn outage(&self) -> Option<String> {
        Some(format!("{} {}", self.0.label, self.0.links.shared.outage()?))
    }

    #[track_caller]
    fn import(&self, entry: &Entry) -> NeedsAccess {
        let (shared, definition) = (self.0.clone(), entry.definition.clone());
        let name = match &shared.prefix {
            Some(prefix) => format!("{prefix}_{}", definition.name),
            None => definition.name.clone(),
        };
        let there = Arc::<str>::from(&*definition.name);
        definition.imported(name).tool(
            entry.standing.clone(),
            shared.links.callers.is_some(),
            move |dispatch, arguments| {
                Box::pin(call::run(shared.clone(), there.clone(), dispatch, arguments))
            },
        )
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream")
            .field("prefix", &self.0.prefix)
            .field("tools", &self.names().len())
            .finish_non_exhaustive()
    }
}
