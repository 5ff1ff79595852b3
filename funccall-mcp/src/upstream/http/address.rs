//! An upstream's address, set up so that a request is sent once and to one address.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use reqwest::{Client, RequestBuilder, Url};

use crate::auth::jwt::is_loopback;
use crate::upstream::UpstreamError;
use crate::upstream::given::GivenValues;
use crate::upstream::limits::Limits;

/// Node and uvicorn close a socket after 5 s of silence. A write that met that would be unknown.
const IDLE_SOCKET: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(crate) struct Address {
    /// Its pool of sockets holds no credentials, so every caller's connection shares it.
    client: Client,
    url: Url,
    headers: HeaderMap,
}

impl Address {
    pub(crate) fn new(
        url: &str,
        headers: &[(String, String)],
        needs_tls: bool,
        limits: &Limits,
    ) -> Result<Self, UpstreamError> {
        // No message repeats the URL or a value, since either may hold a key.
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| mistake("URL must start with `https://` or `http://`"))?;
        if needs_tls && url.scheme() == "http" && !is_loopback(&url) {
            return Err(mistake(
                "headers would cross the network in the clear: use `https://`, or call `allow_plain_http`",
            ));
        }
        let client = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(IDLE_SOCKET)
            .connect_timeout(limits.connect_timeout);
        let client = if is_loopback(&url) { client.no_proxy() } else { client };
        let client =
            client.build().map_err(|error| mistake(&format!("client cannot start: {error:?}")))?;
        let header = |(name, value): &(String, String)| {
            let invalid = || mistake(&format!("header `{name}` has a value that is not valid"));
            Ok((header_name(name)?, secret_value(value).ok_or_else(invalid)?))
        };
        Ok(Self { client, url, headers: headers.iter().map(header).collect::<Result<_, _>>()? })
    }

    pub(crate) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub(in crate::upstream) fn given(&self) -> GivenValues {
        GivenValues::of_request(&self.url, &self.headers)
    }

    pub(crate) fn with_header(&self, name: HeaderName, value: HeaderValue) -> Self {
        let mut address = self.clone();
        address.headers.insert(name, value);
        address
    }

    pub(super) fn request(&self, method: Method) -> RequestBuilder {
        self.client.request(method, self.url.clone()).headers(self.headers.clone())
    }
}

pub(crate) fn header_name(name: &str) -> Result<HeaderName, UpstreamError> {
    let is_free = |name: &HeaderName| {
        let framing = ["accept", "content-length", "content-type", "last-event-id"];
        !name.as_str().starts_with("mcp-") && !framing.contains(&name.as_str())
    };
    let free = name.parse().ok().filter(is_free);
    free.ok_or_else(|| mistake(&format!("header `{name}` is not valid, or is the protocol's own")))
}

/// A value that `Debug` does not print.
pub(crate) fn secret_value(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn mistake(what: &str) -> UpstreamError {
    UpstreamError(format!("an upstream's {what}"))
}
