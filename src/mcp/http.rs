//! The settings of a server on Streamable HTTP.

use http::Uri;
use reqwest::Url;
use rmcp::transport::StreamableHttpServerConfig;
use serde_json::json;

use super::{Auth, SetupError};

pub(super) const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Who may reach a server over HTTP, and with how much. It cannot be made without an [`Auth`].
///
/// The `Host` and any `Origin` must be on loopback, the resource's own, or allowed here.
///
/// ```
/// use funccall::mcp::{Auth, Http};
///
/// let http = Http::new(Auth::anonymous()).allow_host("tools.example.com").allow_origin("https://app.example.com")?;
/// # Ok::<(), funccall::mcp::SetupError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Http {
    pub(super) auth: Auth,
    pub(super) resource: Option<Resource>,
    pub(super) max_sessions: usize,
    max_body_bytes: usize,
    hosts: Vec<String>,
    origins: Vec<String>,
}

/// What RFC 9728 has a server say about itself.
#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub(super) metadata: String,
    pub(super) metadata_url: Url,
}

impl Http {
    /// Lets in whom `auth` accepts. A [`Jwt`](super::Jwt) whose audience is a URL also sets the
    /// [`resource`](Self::resource), with its issuer as the authorization server.
    pub fn new(auth: Auth) -> Self {
        let origins = LOOPBACK
            .iter()
            .flat_map(|host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:*")));
        Self {
            resource: auth
                .resource
                .as_ref()
                .and_then(|(url, issuer)| Resource::new(url, &[issuer]).ok()),
            auth,
            max_sessions: 10_000,
            max_body_bytes: 4 << 20,
            hosts: LOOPBACK.map(Into::into).into(),
            origins: origins.collect(),
        }
    }

    /// Publishes protected-resource metadata, from which a client learns where to sign in. `url`
    /// is the MCP endpoint as clients reach it.
    ///
    /// # Errors
    /// If `url` is not an HTTP URL, or there is no authorization server.
    pub fn resource(
        self,
        url: &str,
        authorization_servers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, SetupError> {
        let servers: Vec<_> =
            authorization_servers.into_iter().map(|server| server.as_ref().to_owned()).collect();
        Ok(Self {
            resource: Some(Resource::new(url, &servers.iter().collect::<Vec<_>>())?),
            ..self
        })
    }

    /// Accepts this `Host`: a name on any port, or `name:port`. Repeatable.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Accepts requests from pages of this origin, such as `https://app.example.com`. Repeatable.
    ///
    /// # Errors
    /// If `origin` is not a scheme and a host, with an optional port.
    pub fn allow_origin(mut self, origin: &str) -> Result<Self, SetupError> {
        let url =
            Url::parse(origin).ok().filter(|url| url.has_host() && matches!(url.path(), "" | "/"));
        let url = url.filter(|_| origin.parse::<Uri>().is_ok() && !origin.contains('*'));
        self.origins.push(exact_origin(&url.ok_or_else(|| {
            SetupError(format!("{origin:?} is not an origin such as `https://app.example.com`"))
        })?));
        Ok(self)
    }

    /// The longest request body. The default is 4 MiB.
    pub fn max_body_bytes(self, bytes: usize) -> Self {
        Self { max_body_bytes: bytes, ..self }
    }

    /// The most open sessions, which only revisions before 2026-07-28 have. The default is 10,000.
    /// Past it, the caller who holds the most loses their oldest.
    pub fn max_sessions(self, sessions: usize) -> Self {
        Self { max_sessions: sessions, ..self }
    }

    pub(super) fn transport(&self) -> StreamableHttpServerConfig {
        let own = self.resource.as_ref().map(|resource| &resource.metadata_url);
        StreamableHttpServerConfig::default()
            .with_allowed_hosts(
                self.hosts.iter().map(String::as_str).chain(own.and_then(Url::host_str)),
            )
            .with_allowed_origins(self.origins.iter().cloned().chain(own.map(exact_origin)))
            .with_max_request_body_bytes(self.max_body_bytes)
    }
}

/// To `rmcp`, an origin without a port stands for every port.
fn exact_origin(url: &Url) -> String {
    let port = url.port_or_known_default().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", url.scheme(), url.host_str().unwrap_or_default())
}

impl Resource {
    fn new(url: &str, authorization_servers: &[&String]) -> Result<Self, SetupError> {
        let parsed = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.fragment().is_none());
        let mut metadata_url =
            parsed.ok_or_else(|| SetupError(format!("the resource {url:?} is not an HTTP URL")))?;
        if authorization_servers.is_empty() {
            return Err(SetupError("a protected resource needs an authorization server".into()));
        }
        metadata_url
            .set_path(&format!("{WELL_KNOWN}{}", metadata_url.path().trim_end_matches('/')));
        let metadata = json!({"resource": url, "authorization_servers": authorization_servers, "bearer_methods_supported": ["header"]});
        Ok(Self { metadata: metadata.to_string(), metadata_url })
    }
}
