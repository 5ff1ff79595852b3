//! Serves a registry's tools over the Model Context Protocol, on stdio or Streamable HTTP.
//!
//! See [the manual](crate::guide::mcp). An [`Upstream`] imports the tools of another server.

// A request goes from `http` or `stdio`, through `wire` and then `rmcp`, to `handler`.
mod answerers;
mod auth;
mod call;
mod confirm;
mod handler;
mod http;
mod jwt;
mod names;
mod progress;
mod request;
mod running;
mod server;
mod setup_error;
mod stdio;
mod trace;
mod upstream;
mod wire;

pub use self::auth::{Auth, AuthError};
pub use self::http::{Http, HttpService, ResponseBody};
pub use self::jwt::Jwt;
pub use self::server::Server;
pub use self::setup_error::SetupError;
pub use self::upstream::{Pin, Upstream, UpstreamBuilder, UpstreamError};
