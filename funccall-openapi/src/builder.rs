//! An API's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use funccall_core::__private::Credentials;
use funccall_core::{BoxError, Caller};

use crate::catalogue::Catalogue;
use crate::document::Document;
use crate::inputs::reserved::Reserved;
use crate::server::{Limits, Server, Settings};
use crate::{Api, ApiError, Shared};

/// The settings of an [`Api`]. Mistakes in them are reported by [`build`](Self::build).
///
/// ```no_run
/// use funccall::openapi::Api;
///
/// # async fn token_of(user: &str) -> Result<Option<String>, funccall::BoxError> { Ok(None) }
/// let billing = Api::builder(&std::fs::read_to_string("billing.yaml")?, "https://billing.example.com")
///     .prefix("billing")
///     .idempotency_header("idempotency-key")
///     .credentials("authorization", |caller| async move {
///         Ok(token_of(caller.id()).await?.map(|token| format!("Bearer {token}")))
///     })
///     .build()?;
/// # Ok::<(), funccall::BoxError>(())
/// ```
#[must_use]
pub struct ApiBuilder {
    document: Result<Document, String>,
    prefix: Option<String>,
    settings: Settings,
}

impl ApiBuilder {
    pub(crate) fn new(document: &str, url: String) -> Self {
        let settings = Settings {
            url,
            headers: Vec::new(),
            credentials: None,
            idempotency_header: None,
            allows_plain_http: false,
            limits: Limits::default(),
        };
        Self { document: Document::read(document), prefix: None, settings }
    }

    /// Puts `prefix` and an underscore before each tool's name.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()).filter(|prefix| !prefix.is_empty()), ..self }
    }

    /// Sends a header with every request. A parameter of that name is not offered to the model.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.headers.push((name.into(), value.into()));
        self
    }

    /// Sends what `value` returns for the caller as `header`, in place of a shared one of that name.
    ///
    /// It is asked on every call, and has `connect_timeout` to answer. With `None` the call is
    /// `forbidden`: it never falls back on a shared [`header`](Self::header).
    pub fn credentials<F, Fut>(mut self, header: impl Into<String>, value: F) -> Self
    where
        F: Fn(Caller) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Option<String>, BoxError>> + Send + 'static,
    {
        self.settings.credentials = Some((header.into(), Credentials::new(value)));
        self
    }

    /// Sends [`Context::idempotency_key`](funccall_core::Context::idempotency_key) as this header,
    /// for each tool that has `idempotency`. A parameter of that name is not offered to the model.
    pub fn idempotency_header(mut self, name: impl Into<String>) -> Self {
        self.settings.idempotency_header = Some(name.into());
        self
    }

    /// Lets headers, credentials and the URL's own query go to an `http://` address that is not
    /// loopback.
    pub fn allow_plain_http(mut self) -> Self {
        self.settings.allows_plain_http = true;
        self
    }

    /// The time to connect. The default is 30 s.
    pub fn connect_timeout(mut self, connect_timeout: Duration) -> Self {
        self.settings.limits.connect_timeout = connect_timeout;
        self
    }

    /// The time for one request and its reply, whatever the tool's own `timeout`. The default is 60 s.
    pub fn call_timeout(mut self, call_timeout: Duration) -> Self {
        self.settings.limits.call_timeout = call_timeout;
        self
    }

    /// The longest reply that is read. The default is 8 MiB. The registry's `max_result_bytes` and
    /// `max_media_bytes` cut what a model gets of it.
    pub fn max_reply_bytes(mut self, max_reply_bytes: usize) -> Self {
        self.settings.limits.max_reply_bytes = max_reply_bytes;
        self
    }

    /// Finds the document's operations. Nothing is sent.
    ///
    /// # Errors
    /// If a setting has a mistake in it, or the document cannot be read or is past a limit.
    pub fn build(self) -> Result<Api, ApiError> {
        let in_document = |why| ApiError(format!("the OpenAPI document {why}"));
        let document = self.document.map_err(in_document)?;
        let catalogue = Catalogue::of(&document, self.prefix.as_deref()).map_err(in_document)?;
        let server = Arc::new(Server::new(self.settings)?);
        let reserved = Reserved::new(&document, server.header_names(), server.query_keys());
        Ok(Api(Arc::new(Shared { document, catalogue, reserved, server })))
    }
}

impl fmt::Debug for ApiBuilder {
    // The address or a header may hold a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApiBuilder")
            .field("prefix", &self.prefix)
            .field("limits", &self.settings.limits)
            .finish_non_exhaustive()
    }
}
