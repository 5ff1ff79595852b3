//! The built-in authenticator: a signed JSON Web Token, with its claims mapped to a caller.

mod claims;
mod discovery;
mod fetch;
mod jwks;

use std::fmt;
use std::sync::Arc;

use funccall_core::Caller;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use serde_json::Value;

use self::claims::{Audience, Mapping};
use self::discovery::Discovery;
pub(crate) use self::fetch::is_loopback;
use self::jwks::{KeySet, Source};
use super::Issuer;
use crate::{AuthError, SetupError};

/// RFC 7518 wants a secret as long as the hash.
const SHORTEST_SECRET: usize = 32;
/// How far the issuer's clock may be ahead of ours. Expiry gets no such grace.
const SKEW_SECONDS: u64 = 60;

/// Verifies tokens: the signature, the algorithm, `iss`, `aud`, `exp` and `nbf`.
///
/// By default the caller's id is `sub`, their permissions are `scope`, and they have no tenant.
/// The manual's `funccall::guide::sign_in` has the settings for well-known issuers.
///
/// ```
/// use funccall::mcp::{Auth, Jwt};
///
/// let jwt = Jwt::discover("https://login.example.com/", "https://shop.example.com/mcp")?;
/// let auth = Auth::jwt(jwt.tenant_claim("org_id").permissions_claim("/realm_access/roles"));
/// # Ok::<(), funccall::mcp::SetupError>(())
/// ```
#[derive(Clone)]
pub struct Jwt {
    keys: Keys,
    algorithms: Vec<Algorithm>,
    issuer: String,
    audience: Audience,
    mapping: Mapping,
}

#[derive(Clone)]
enum Keys {
    One(Arc<DecodingKey>),
    Set(Arc<KeySet>),
}

impl Jwt {
    /// Tokens from an OpenID or OAuth issuer, whose metadata says where its keys are. They are
    /// fetched as for [`jwks`](Self::jwks). `issuer` is spelt exactly as in the tokens' `iss`.
    ///
    /// The permissions are `scope`, or `scp` in a token without it. Where `audience` is an HTTP
    /// URL, any spelling of that URL matches.
    ///
    /// The metadata is the issuer's OpenID configuration, or else that of RFC 8414. If the issuer
    /// is down, or its metadata names another issuer, requests get 503. A trailing `/` makes it
    /// another issuer.
    ///
    /// # Errors
    /// If `issuer` is neither HTTPS nor on loopback, or `audience` is blank.
    pub fn discover(issuer: &str, audience: &str) -> Result<Self, SetupError> {
        if audience.trim().is_empty() {
            return Err(SetupError(
                "name the audience: this server's URL, as tokens have it in `aud`".into(),
            ));
        }
        let mut jwt = Self::published(Source::Issuer(Discovery::new(issuer)?), issuer, audience)?;
        jwt.audience.url = reqwest::Url::parse(audience)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        jwt.mapping.permissions.push("scp".into());
        Ok(jwt)
    }

    /// Tokens signed with a shared secret, by `HS256`.
    ///
    /// # Errors
    /// If the secret is shorter than 32 bytes.
    pub fn secret(
        secret: impl AsRef<[u8]>,
        issuer: &str,
        audience: &str,
    ) -> Result<Self, SetupError> {
        let key = DecodingKey::from_secret(secret.as_ref())
            .ok()
            .filter(|_| secret.as_ref().len() >= SHORTEST_SECRET);
        let key = key.ok_or_else(|| {
            SetupError(format!("a JWT secret needs at least {SHORTEST_SECRET} bytes"))
        })?;
        Ok(Self::new(Keys::One(Arc::new(key)), &[Algorithm::HS256], issuer, audience))
    }

    /// Tokens signed by `RS256`, `ES256` or `EdDSA`, whichever this PEM public key is for.
    ///
    /// # Errors
    /// If `pem` is no such key.
    pub fn public_key(
        pem: impl AsRef<[u8]>,
        issuer: &str,
        audience: &str,
    ) -> Result<Self, SetupError> {
        let pem = pem.as_ref();
        let (key, algorithm) = DecodingKey::from_rsa_pem(pem)
            .map(|key| (key, Algorithm::RS256))
            .or_else(|_| DecodingKey::from_ec_pem(pem).map(|key| (key, Algorithm::ES256)))
            .or_else(|_| DecodingKey::from_ed_pem(pem).map(|key| (key, Algorithm::EdDSA)))
            .map_err(|_| {
                SetupError("the JWT key is not an RSA, EC or Ed25519 public key in PEM form".into())
            })?;
        Ok(Self::new(Keys::One(Arc::new(key)), &[algorithm], issuer, audience))
    }

    /// Tokens signed by `RS256` or `ES256`, with a key from the set at `url`. The set is fetched
    /// when it is first needed, again after 5 minutes, and sooner for a key that it lacks.
    ///
    /// Redirects are not followed.
    ///
    /// # Errors
    /// If `url` is neither HTTPS nor on loopback.
    pub fn jwks(url: &str, issuer: &str, audience: &str) -> Result<Self, SetupError> {
        let url = fetch::safe_url(url)
            .ok_or_else(|| SetupError("the JWKS URL must be HTTPS, or on loopback".into()))?;
        Self::published(Source::Url(url), issuer, audience)
    }

    /// Replaces the algorithms that a token may use, by their names, such as `PS256`.
    ///
    /// # Errors
    /// If there are none, or one is not known or not for this kind of key.
    pub fn algorithms(
        self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, SetupError> {
        let fits = |algorithm: &Algorithm| match &self.keys {
            Keys::One(key) => algorithm.family() == key.family(),
            // A published key is no secret.
            Keys::Set(_) => algorithm.family() != AlgorithmFamily::Hmac,
        };
        let read = |name: &str| {
            name.parse()
                .ok()
                .filter(fits)
                .ok_or_else(|| SetupError(format!("{name:?} is not a JWT algorithm for this key")))
        };
        let algorithms =
            names.into_iter().map(|name| read(name.as_ref())).collect::<Result<Vec<_>, _>>()?;
        if algorithms.is_empty() {
            return Err(SetupError("name at least one JWT algorithm".into()));
        }
        Ok(Self { algorithms, ..self })
    }

    /// The claim that holds the caller's id. A name that starts with `/` is a JSON Pointer.
    #[must_use]
    pub fn id_claim(mut self, name: impl Into<String>) -> Self {
        self.mapping.id = name.into();
        self
    }

    /// The claim that holds the caller's tenant. A token without it is then refused.
    #[must_use]
    pub fn tenant_claim(mut self, name: impl Into<String>) -> Self {
        self.mapping.tenant = Some(name.into());
        self
    }

    /// The claim that names the caller's [`Plan`](funccall_core::Plan). A token without it has none, so
    /// define the plan `default` for those.
    #[must_use]
    pub fn plan_claim(mut self, name: impl Into<String>) -> Self {
        self.mapping.plan = Some(name.into());
        self
    }

    /// The claim that holds the caller's permissions, as a list or as words between spaces.
    ///
    /// If a token lacks this claim and has another usual one, the log says so once.
    #[must_use]
    pub fn permissions_claim(mut self, name: impl Into<String>) -> Self {
        self.mapping.permissions = vec![name.into()];
        self
    }

    /// What the issuer writes before a permission to make its scope, such as `api://shop/`. It is
    /// taken off a token's permissions, and off the scopes of [`Http::step_up`](crate::Http::step_up).
    #[must_use]
    pub fn scope_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.mapping.scope_prefix = prefix.into();
        self
    }

    /// Accepts a token that has no `aud`, if its `client_id` is this one. Cognito issues such
    /// tokens. Repeatable.
    ///
    /// The client id then takes the place of the audience, so use that client for no other API. A
    /// token that has an `aud` must still name this server.
    #[must_use]
    pub fn accept_client_id(mut self, id: impl Into<String>) -> Self {
        self.audience.client_ids.push(id.into());
        self
    }

    fn published(source: Source, issuer: &str, audience: &str) -> Result<Self, SetupError> {
        let keys = Keys::Set(Arc::new(KeySet::new(source)?));
        Ok(Self::new(keys, &[Algorithm::RS256, Algorithm::ES256], issuer, audience))
    }

    fn new(keys: Keys, algorithms: &[Algorithm], issuer: &str, audience: &str) -> Self {
        Self {
            keys,
            algorithms: algorithms.into(),
            issuer: issuer.into(),
            audience: Audience { name: audience.into(), url: None, client_ids: Vec::new() },
            mapping: Mapping::new(),
        }
    }

    pub(super) fn issuer(&self) -> Issuer {
        Issuer {
            url: self.issuer.clone(),
            audience: self.audience.name.clone(),
            scope_prefix: self.mapping.scope_prefix.clone(),
        }
    }

    /// Whose token this is. [`Auth::jwt`](crate::Auth::jwt) calls it for you. Call it yourself to accept
    /// other tokens too, or to sign in to a console.
    ///
    /// # Errors
    /// If the token is not valid, or its issuer's keys cannot be fetched.
    pub async fn verify(&self, token: &str) -> Result<Caller, AuthError> {
        // The crate panics if a program links both of its providers and has chosen neither.
        if jsonwebtoken::crypto::CryptoProvider::try_get_default().is_none() {
            let _ = jsonwebtoken::crypto::aws_lc::DEFAULT_PROVIDER.install_default();
        }
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| AuthError::invalid("the token is not a signed JWT"))?;
        if !self.algorithms.contains(&header.alg) || header.crit.is_some() {
            return Err(AuthError::invalid(
                "the token's algorithm or a critical header is not accepted",
            ));
        }
        let key = match &self.keys {
            Keys::One(key) => key.clone(),
            Keys::Set(set) => set.find(header.kid.as_deref(), header.alg).await?,
        };
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["exp", "iss"]);
        rules.set_issuer(&[&self.issuer]);
        // The audience is checked below, where a client's id can stand for it.
        rules.validate_aud = false;
        rules.validate_nbf = true;
        (rules.leeway, rules.reject_tokens_expiring_in_less_than) = (SKEW_SECONDS, SKEW_SECONDS);
        let token = jsonwebtoken::decode::<Value>(token, &key, &rules)
            .map_err(|error| explain(error.kind()))?;
        self.audience.check(&token.claims)?;
        self.mapping.caller(&token.claims)
    }
}

fn explain(error: &ErrorKind) -> AuthError {
    match error {
        ErrorKind::ExpiredSignature => AuthError::invalid("the token has expired"),
        ErrorKind::ImmatureSignature => AuthError::invalid("the token is not valid yet"),
        ErrorKind::InvalidIssuer => AuthError::invalid("the token is from another issuer"),
        ErrorKind::InvalidSignature => AuthError::invalid("the token's signature is wrong"),
        ErrorKind::MissingRequiredClaim(name) => {
            AuthError::invalid(format_args!("the token has no `{name}`"))
        }
        _ => AuthError::invalid("the token is not valid"),
    }
}

impl fmt::Debug for Jwt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jwt")
            .field("issuer", &self.issuer)
            .field("audience", &self.audience.name)
            .finish_non_exhaustive()
    }
}
