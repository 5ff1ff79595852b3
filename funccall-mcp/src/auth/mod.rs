//! Turns an HTTP request into a caller.

pub(crate) mod jwt;

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use funccall_core::Caller;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;

use super::Jwt;

const LONGEST_WAIT: Duration = Duration::from_secs(10);

type Authenticate = dyn Fn(&Parts) -> BoxFuture<'static, Result<Caller, AuthError>> + Send + Sync;

/// Says who sent each HTTP request. A request that it does not accept runs nothing.
///
/// A 401 has `WWW-Authenticate`, and its body says what is wrong. An async fn of your own has 10 s,
/// after which the request gets 503.
///
/// ```
/// use funccall::Caller;
/// use funccall::mcp::{Auth, AuthError};
///
/// let auth = Auth::bearer(|token: String| async move {
///     let user = find_user(&token).await.map_err(AuthError::unavailable)?;
///     user.map(Caller::new).ok_or_else(|| AuthError::invalid("the key is not known"))
/// });
/// # async fn find_user(_: &str) -> std::io::Result<Option<String>> { Ok(None) }
/// ```
#[derive(Clone)]
pub struct Auth {
    authenticate: Arc<Authenticate>,
    allows_anonymous: bool,
    /// Where the authenticator knows it.
    pub(super) issuer: Option<Issuer>,
}

/// Who issues the tokens, and how it names things.
#[derive(Clone)]
pub(super) struct Issuer {
    pub(super) url: String,
    pub(super) audience: String,
    pub(super) scope_prefix: String,
}

impl Auth {
    /// Checks a JSON Web Token in the `Authorization` header.
    pub fn jwt(jwt: Jwt) -> Self {
        let (issuer, jwt) = (Some(jwt.issuer()), Arc::new(jwt));
        let verify = move |token: String| {
            let jwt = jwt.clone();
            async move { jwt.verify(&token).await }
        };
        Self { issuer, ..Self::bearer(verify) }
    }

    /// Hands the token in `Authorization: Bearer …` to your own async fn.
    pub fn bearer<F, Fut>(authenticate: F) -> Self
    where
        F: Fn(String) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Caller, AuthError>> + Send + 'static,
    {
        Self::new(move |request| match bearer_token(request) {
            Ok(token) => authenticate(token.into()).boxed(),
            Err(error) => std::future::ready(Err(error)).boxed(),
        })
    }

    /// Hands the request, without its body, to your own async fn.
    pub fn from_fn<F, Fut>(authenticate: F) -> Self
    where
        F: Fn(Parts) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Caller, AuthError>> + Send + 'static,
    {
        Self::new(move |request| authenticate(request.clone()).boxed())
    }

    /// Lets everyone in as an anonymous caller, who can use `public` tools only.
    pub fn anonymous() -> Self {
        Self::from_fn(|_| async { Err(AuthError::missing()) }).or_anonymous()
    }

    /// Lets in requests that have no credentials, and callers who are not signed in. Wrong
    /// credentials are still refused.
    #[must_use]
    pub fn or_anonymous(self) -> Self {
        Self { allows_anonymous: true, ..self }
    }

    fn new(
        authenticate: impl Fn(&Parts) -> BoxFuture<'static, Result<Caller, AuthError>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self { authenticate: Arc::new(authenticate), allows_anonymous: false, issuer: None }
    }

    pub(super) async fn caller(&self, request: &Parts) -> Result<Caller, AuthError> {
        let asked = AssertUnwindSafe(async { (self.authenticate)(request).await }).catch_unwind();
        let answer = tokio::time::timeout(LONGEST_WAIT, asked)
            .await
            .map_err(|_| AuthError::unavailable(format_args!("no answer within {LONGEST_WAIT:?}")))?
            .map_err(|_| AuthError::unavailable("the authenticator panicked"))?;
        match answer {
            Err(AuthError(Refusal::Missing)) if self.allows_anonymous => Ok(Caller::anonymous()),
            Ok(caller) if !caller.is_signed_in() && !self.allows_anonymous => {
                Err(AuthError::missing())
            }
            answer => answer,
        }
    }
}

fn bearer_token(request: &Parts) -> Result<&str, AuthError> {
    let mut values = request.headers.get_all(http::header::AUTHORIZATION).iter();
    let value = values.next().ok_or_else(AuthError::missing)?;
    match value.to_str().ok().and_then(|value| value.trim().split_once(' ')) {
        Some((scheme, token))
            if scheme.eq_ignore_ascii_case("bearer") && values.next().is_none() =>
        {
            Ok(token.trim())
        }
        _ => Err(AuthError::invalid("send one `Authorization: Bearer` header")),
    }
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Auth")
            .field("allows_anonymous", &self.allows_anonymous)
            .finish_non_exhaustive()
    }
}

/// Why a request has no caller.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct AuthError(pub(super) Refusal);

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the request has no credentials")]
    Missing,
    #[error("{0}")]
    Invalid(String),
    #[error("the credentials cannot be checked: {0}")]
    Unavailable(String),
}

impl AuthError {
    /// The request has no credentials. It gets 401.
    pub fn missing() -> Self {
        Self(Refusal::Missing)
    }

    /// The credentials are wrong. The request gets 401, and the client reads `reason`.
    pub fn invalid(reason: impl fmt::Display) -> Self {
        Self(Refusal::Invalid(reason.to_string()))
    }

    /// The credentials cannot be checked now. The request gets 503, and only the log sees `cause`.
    pub fn unavailable(cause: impl fmt::Display) -> Self {
        Self(Refusal::Unavailable(format!("{cause:#}")))
    }

    /// Whether the credentials could not be checked, and so may be right.
    pub fn is_unavailable(&self) -> bool {
        matches!(self.0, Refusal::Unavailable(_))
    }
}
