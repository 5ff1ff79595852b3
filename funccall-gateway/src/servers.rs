//! Reaches a server of either kind.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use funccall::mcp::{Pin, Upstream, UpstreamBuilder};
use funccall::openapi::{Api, ApiBuilder, Operation};
use funccall::{BoxError, NeedsAccess};
use serde_json::Value;

use crate::config::Server;
use crate::files;
use crate::guards::Optional;
use crate::pins::{ServerPin, is_same};
use crate::terminal::with_progress;

/// `npx` and `uvx` download a server at its first start.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// Where one server's tools come from.
#[derive(Clone)]
pub enum Connection {
    Mcp(Upstream),
    /// An MCP server that is not started. Its tools can be checked, and not called.
    Offline(Pin),
    /// With its operations, by their tools' names.
    Api(Api, Arc<BTreeMap<String, Operation>>),
}

impl Connection {
    /// With a pin, an MCP server that is down is no error, and is tried until it answers.
    pub async fn open(
        name: &str,
        server: &Server,
        folder: &Path,
        pin: Option<&ServerPin>,
    ) -> Result<Self, BoxError> {
        if let Some(document) = &server.openapi {
            return api(&folder.join(&**document), server);
        }
        let pin = pin.and_then(ServerPin::for_upstream).transpose()?;
        let upstream = upstream(server, folder).prefix(name).maybe(pin, UpstreamBuilder::pin);
        Ok(Self::Mcp(with_progress(&format!("server `{name}`"), upstream.connect()).await?))
    }

    /// It starts nothing, and sends nothing.
    pub fn offline(server: &Server, folder: &Path, pin: &ServerPin) -> Result<Self, BoxError> {
        match pin.for_upstream() {
            Some(pin) => Ok(Self::Offline(pin?)),
            None => api(&folder.join(server.openapi.as_deref().unwrap_or_default()), server),
        }
    }

    /// The definitions in use. They are today's, but for an MCP server that was given a pin.
    pub fn pin(&self) -> Result<ServerPin, BoxError> {
        match self {
            Self::Mcp(upstream) => ServerPin::of_upstream(&upstream.pin()),
            Self::Offline(pin) => ServerPin::of_upstream(pin),
            Self::Api(_, operations) => {
                Ok(ServerPin::OpenApi(operations.values().map(definition).collect()))
            }
        }
    }

    /// Whether an operation is no longer as it was `pinned`. The library watches an MCP server's tools.
    pub fn has_changed(&self, name: &str, pinned: &Value) -> bool {
        matches!(self, Self::Api(_, operations) if operations.get(name).is_none_or(|now| !is_same(pinned, &definition(now))))
    }

    /// `slashes` are the path parameters of an operation that may span segments.
    pub fn tool(&self, name: &str, slashes: &[String]) -> Result<NeedsAccess, BoxError> {
        Ok(match self {
            Self::Mcp(upstream) => upstream.tool(name)?,
            Self::Offline(pin) => pin.offline_tool(name)?,
            Self::Api(_, operations) => {
                let operation = operations.get(name).ok_or("the document has no such operation")?;
                operation.clone().each(slashes, Operation::allow_slashes).tool()?
            }
        })
    }

    /// Each tool that cannot be used, with why.
    pub fn skipped(&self) -> Vec<(String, String)> {
        match self {
            Self::Mcp(upstream) => upstream.skipped(),
            Self::Offline(_) => Vec::new(),
            Self::Api(api, _) => api.skipped(),
        }
    }

    pub fn upstream(&self) -> Option<&Upstream> {
        if let Self::Mcp(upstream) = self { Some(upstream) } else { None }
    }
}

fn definition(operation: &Operation) -> Value {
    let mut definition = operation.definition();
    definition["id"] = operation.id().into();
    definition
}

fn api(document: &Path, server: &Server) -> Result<Connection, BoxError> {
    let api = Api::builder(&files::read(document)?, server.url.as_deref().unwrap_or_default())
        .each(&server.headers, |api, (name, value)| api.header(name, value.trim()))
        .when_on(server.allow_plain_http, ApiBuilder::allow_plain_http)
        .maybe(server.idempotency_header.as_ref(), ApiBuilder::idempotency_header)
        .maybe(server.connect_timeout.map(|time| time.0), ApiBuilder::connect_timeout)
        .maybe(server.call_timeout.map(|time| time.0), ApiBuilder::call_timeout)
        .build()?;
    let operations =
        api.operations().map(|operation| (operation.name().into(), operation)).collect();
    Ok(Connection::Api(api, Arc::new(operations)))
}

fn upstream(server: &Server, folder: &Path) -> UpstreamBuilder {
    let upstream = match &server.command {
        Some(program) => Upstream::stdio(command(program, server, folder)),
        None => Upstream::http(server.url.as_deref().unwrap_or_default()),
    };
    upstream
        .each(&server.headers, |upstream, (name, value)| upstream.header(name, value.trim()))
        .when_on(server.allow_plain_http, UpstreamBuilder::allow_plain_http)
        .connect_timeout(server.connect_timeout.map_or(CONNECT_TIMEOUT, |time| time.0))
        .maybe(server.call_timeout.map(|time| time.0), UpstreamBuilder::call_timeout)
}

/// A desktop client starts the gateway in a folder of its own choice, so nothing may depend on that.
fn command(program: &str, server: &Server, folder: &Path) -> Command {
    let folder = folder.join(server.cwd.as_deref().unwrap_or_default());
    let is_path = program.contains(std::path::is_separator);
    let mut command = Command::new(if is_path { folder.join(program) } else { program.into() });
    command.args(server.args.iter().map(|argument| &**argument)).current_dir(folder);
    command.envs(server.env.iter().map(|(name, value)| (name, &**value)));
    command
}
