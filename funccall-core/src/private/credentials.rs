//! Each caller's own credentials for the server behind an imported tool.

use std::time::Duration;

use crate::tool::handler::Work;
use crate::{BoxError, Caller, ToolError};

/// The app's closure, which gives the value of a header.
pub struct Credentials(Box<dyn Fn(Caller) -> Work<'static, Option<String>> + Send + Sync>);

impl Credentials {
    /// Keeps the closure.
    pub fn new<F, Fut>(value: F) -> Self
    where
        F: Fn(Caller) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Option<String>, BoxError>> + Send + 'static,
    {
        Self(Box::new(move |caller| {
            let asked = value(caller);
            let failed = |error| ToolError::transient(format!("`credentials`: {error}"));
            Box::pin(async move { asked.await.map_err(failed) })
        }))
    }

    /// The value for `caller`, as `parse` reads it. A caller who has none is `Forbidden`.
    pub async fn header_for<H>(
        &self,
        caller: &Caller,
        connect_timeout: Duration,
        parse: fn(&str) -> Option<H>,
    ) -> Result<H, ToolError> {
        let asked = tokio::time::timeout(connect_timeout, (self.0)(caller.clone())).await;
        let late = |_| ToolError::transient("`credentials` passed `connect_timeout`");
        let value = asked.map_err(late)??.ok_or_else(|| {
            ToolError::forbidden("The user has no credentials for the server behind this tool.")
        })?;
        parse(&value)
            .ok_or_else(|| ToolError::transient("`credentials` gave no valid header value"))
    }
}

/// Whether `name` ends in a credential's, as `X-Api-Key` does.
pub fn names_a_credential(name: &str) -> bool {
    crate::arguments::sensitive_keys::credential(name).is_some()
}
