//! Serves a registry's tools over the Model Context Protocol, on stdio or Streamable HTTP.
//!
//! See [the manual](crate::guide::mcp).

mod auth;
mod call;
mod confirm;
mod handler;
mod http;
mod jwks;
mod jwt;
mod seats;
mod service;
mod session;
mod trace;

use std::sync::Arc;
use std::{fmt, io};

use ::http::request::Parts;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::auth::{Auth, AuthError};
use self::handler::{Handler, Running};
pub use self::http::Http;
pub use self::jwt::Jwt;
pub use self::service::{HttpService, ResponseBody};
use crate::{Caller, Registry, Toolbox};

type Prepare = Arc<dyn Fn(Toolbox, Option<&Parts>) -> Toolbox + Send + Sync>;

/// A registry as an MCP server. Every request goes through a toolbox, and so through every guard.
///
/// ```no_run
/// use funccall::{Caller, Registry, mcp::Server};
///
/// # async fn serve(registry: Registry) -> std::io::Result<()> {
/// Server::new(registry, "shop", "1.0.0").serve_stdio(&Caller::new("alice")).await
/// # }
/// ```
#[derive(Clone)]
pub struct Server {
    registry: Registry,
    name: String,
    version: String,
    instructions: Option<String>,
    prepare: Option<Prepare>,
}

impl Server {
    /// A server that introduces itself with this name and version.
    pub fn new(registry: Registry, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            registry,
            name: name.into(),
            version: version.into(),
            instructions: None,
            prepare: None,
        }
    }

    /// Sets advice on the tools as a whole, which a client may show to its model.
    #[must_use]
    pub fn with_instructions(self, instructions: impl Into<String>) -> Self {
        Self { instructions: Some(instructions.into()), ..self }
    }

    /// Adjusts each request's toolbox, to add an extension or a deadline, or to narrow it. The
    /// second argument is the HTTP request, which stdio does not have. Repeatable.
    #[must_use]
    pub fn with_toolbox(
        self,
        prepare: impl Fn(Toolbox, Option<&Parts>) -> Toolbox + Send + Sync + 'static,
    ) -> Self {
        let prepare: Prepare = match self.prepare {
            Some(first) => {
                Arc::new(move |toolbox, request| prepare(first(toolbox, request), request))
            }
            None => Arc::new(prepare),
        };
        Self { prepare: Some(prepare), ..self }
    }

    /// Serves one caller on stdin and stdout, until stdin ends. Nothing else may write to stdout,
    /// so send the log to stderr.
    ///
    /// # Errors
    /// If the client does not start as the protocol says.
    pub async fn serve_stdio(self, caller: &Caller) -> io::Result<()> {
        self.serve_io(caller, tokio::io::stdin(), tokio::io::stdout()).await
    }

    /// The same on any pair of streams, such as a socket's halves.
    ///
    /// # Errors
    /// As for [`serve_stdio`](Self::serve_stdio).
    pub async fn serve_io(
        self,
        caller: &Caller,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let running = Running::new(self);
        match Handler::new(running.clone(), Some(caller.clone())).serve((input, output)).await {
            Ok(service) => drop(service.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            // Its own message would quote the whole request, with any secret in it.
            Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
                return Err(io::Error::other(
                    "the client's first message is neither `initialize` nor a request with its protocol version in `_meta`",
                ));
            }
            Err(error) => return Err(io::Error::other(error.to_string())),
        }
        running.finish_calls().await;
        running.server.registry.drain().await;
        Ok(())
    }

    /// A tower service for Streamable HTTP. `http` names who is let in.
    pub fn http(self, http: Http) -> HttpService {
        HttpService::new(Running::new(self), http)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A mistake in the settings of [`Http`] or [`Jwt`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);
