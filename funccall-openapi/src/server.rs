//! The app's own address for the API, and what goes with every request to it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use funccall_core::__private::Credentials;
use funccall_core::{Context, ToolError};
use reqwest::header::{ACCEPT, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Url};

use crate::ApiError;
use crate::inputs::reserved::FRAMING;
use crate::request::Request;

/// Node and uvicorn close a socket after 5 s of silence. A write that met that would be unknown.
const IDLE_SOCKET: Duration = Duration::from_secs(4);
const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// A shorter value, such as `1` or `on`, is no secret and is found everywhere.
const SHORTEST_SECRET: usize = 4;
/// Of a part of a value, such as the token of `Bearer …`.
const SHORTEST_PART: usize = 8;

/// What the builder was told, unchecked.
pub(crate) struct Settings {
    pub(crate) url: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) credentials: Option<(String, Credentials)>,
    pub(crate) idempotency_header: Option<String>,
    pub(crate) allows_plain_http: bool,
    pub(crate) limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) connect_timeout: Duration,
    pub(crate) call_timeout: Duration,
    pub(crate) max_reply_bytes: usize,
}

pub(crate) struct Server {
    pub(crate) client: Client,
    pub(crate) limits: Limits,
    url: Url,
    headers: HeaderMap,
    credentials: Option<(HeaderName, Credentials)>,
    idempotency_header: Option<HeaderName>,
}

impl Server {
    /// No message repeats the URL or a header's value, since either may hold a key.
    pub(crate) fn new(settings: Settings) -> Result<Self, ApiError> {
        let Settings { url, headers, credentials, idempotency_header, allows_plain_http, limits } =
            settings;
        let limits = limits.checked()?;
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| mistake("URL must start with `https://` or `http://`"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(mistake("URL cannot have a user or a password: send them with `header`"));
        }
        let has_secrets = !headers.is_empty() || credentials.is_some() || url.query().is_some();
        if has_secrets && url.scheme() == "http" && !is_loopback(&url) && !allows_plain_http {
            return Err(mistake(
                "headers or query would cross the network in the clear: use `https://`, or call `allow_plain_http`",
            ));
        }
        let client = Client::builder()
            .user_agent(concat!("funccall/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(IDLE_SOCKET)
            .connect_timeout(limits.connect_timeout);
        let client = match (is_loopback(&url), url.scheme()) {
            // It will never speak TLS, and to read the system's certificates is slow.
            (true, "http") => client.no_proxy().tls_certs_only([]),
            (true, _) => client.no_proxy(),
            (false, _) => client,
        };
        let client =
            client.build().map_err(|error| mistake(&format!("client cannot start: {error:?}")))?;
        let header = |(name, value): &(String, String)| {
            let invalid = || mistake(&format!("header `{name}` has a value that is not valid"));
            Ok((header_name(name)?, secret_value(value).ok_or_else(invalid)?))
        };
        let credentials = credentials.map(|(name, value)| Ok((header_name(&name)?, value)));
        Ok(Self {
            client,
            limits,
            url,
            headers: headers.iter().map(header).collect::<Result<_, ApiError>>()?,
            credentials: credentials.transpose()?,
            idempotency_header: idempotency_header.as_deref().map(header_name).transpose()?,
        })
    }

    pub(crate) fn acts_as_caller(&self) -> bool {
        self.credentials.is_some()
    }

    /// In lower case, the headers that the app sets.
    pub(crate) fn header_names(&self) -> BTreeSet<String> {
        let own = self.credentials.iter().map(|(name, _)| name).chain(&self.idempotency_header);
        self.headers.keys().chain(own).map(ToString::to_string).collect()
    }

    /// In lower case, the keys of the address's own query.
    pub(crate) fn query_keys(&self) -> BTreeSet<String> {
        self.url.query_pairs().map(|(key, _)| key.to_lowercase()).collect()
    }

    /// The whole request for one caller. `fixed_query` is the one in the document's path.
    pub(crate) async fn address(
        &self,
        (method, fixed_query): (&Method, &str),
        Request { path, query, mut headers, body }: Request,
        context: &Context,
    ) -> Result<reqwest::Request, ToolError> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        let queries = [self.url.query().unwrap_or_default(), fixed_query, &query];
        let query = queries.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        url.set_fragment(None);

        headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.8"));
        headers.extend(self.headers.clone());
        if let Some((name, credentials)) = &self.credentials {
            let asked =
                credentials.header_for(context.caller(), self.limits.connect_timeout, secret_value);
            headers.insert(name, asked.await?);
        }
        let key = context.idempotency_key().and_then(|key| HeaderValue::from_str(key).ok());
        headers.extend(self.idempotency_header.clone().zip(key));
        // Some servers refuse a write that states no length.
        if expects_body(method) && body.as_ref().is_none_or(Vec::is_empty) {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        let mut request = reqwest::Request::new(method.clone(), url);
        (*request.headers_mut(), *request.body_mut()) = (headers, body.map(Into::into));
        Ok(request)
    }

    /// What the app put into `request`, and a server's error may repeat. The longest comes first.
    pub(crate) fn secrets_in(&self, request: &reqwest::Request) -> Vec<String> {
        let headers = request.headers().values().filter(|value| value.is_sensitive());
        let headers = headers.map(|value| String::from_utf8_lossy(value.as_bytes()));
        let escaped = self.url.query().into_iter().flat_map(|query| query.split('&'));
        let escaped = escaped.filter_map(|pair| Some(pair.split_once('=')?.1.into()));
        let mut all = Vec::new();
        for value in headers.chain(escaped).chain(self.url.query_pairs().map(|(_, value)| value)) {
            // JSON may escape a slash or a quote, so each run between such characters counts too.
            let words = value.split([' ', ';', ',', '=', ':', '"']);
            let runs = value.split(|c: char| !c.is_ascii_alphanumeric());
            all.extend(words.chain(runs).filter(|it| it.len() >= SHORTEST_PART).map(String::from));
            let last = value.split_whitespace().last().unwrap_or_default();
            all.extend(
                [value.trim(), last]
                    .into_iter()
                    .filter(|it| it.len() >= SHORTEST_SECRET)
                    .map(String::from),
            );
        }
        all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        all
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(30),
            call_timeout: Duration::from_secs(60),
            max_reply_bytes: 8 << 20,
        }
    }
}

impl Limits {
    /// Refuses a zero, and brings "no limit" down to what a timer can hold.
    fn checked(self) -> Result<Self, ApiError> {
        let Self { connect_timeout, call_timeout, max_reply_bytes } = self;
        if connect_timeout.is_zero() || call_timeout.is_zero() || max_reply_bytes == 0 {
            return Err(mistake(
                "`connect_timeout`, `call_timeout` and `max_reply_bytes` must be above zero",
            ));
        }
        Ok(Self {
            connect_timeout: connect_timeout.min(YEAR),
            call_timeout: call_timeout.min(YEAR),
            ..self
        })
    }
}

pub(crate) fn expects_body(method: &Method) -> bool {
    [Method::POST, Method::PUT, Method::PATCH].contains(method)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn header_name(name: &str) -> Result<HeaderName, ApiError> {
    // What is no name may be a whole header, with its value.
    let name: HeaderName =
        name.parse().map_err(|_| mistake("header has a name that is not valid"))?;
    match FRAMING.contains(&name.as_str()) {
        true => {
            Err(mistake(&format!("header `{name}` is set for each request, and cannot be given")))
        }
        false => Ok(name),
    }
}

/// A value that `Debug` does not print.
fn secret_value(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn mistake(what: &str) -> ApiError {
    ApiError(format!("an API's {what}"))
}
