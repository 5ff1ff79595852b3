//! The built-in authenticator: a signed JSON Web Token, with its claims mapped to a caller.

use std::fmt;
use std::sync::Arc;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use serde_json::Value;

use super::jwks::KeySet;
use super::{AuthError, SetupError};
use crate::Caller;

/// RFC 7518 wants a secret as long as the hash.
const SHORTEST_SECRET: usize = 32;
/// How far the issuer's clock may be ahead of ours. Expiry gets no such grace.
const SKEW_SECONDS: u64 = 60;

/// Verifies tokens: the signature, the algorithm, `iss`, `aud`, `exp` and `nbf`.
///
/// By default the caller's id is `sub`, their permissions are `scope`, and they have no tenant.
///
/// ```
/// use funccall::mcp::{Auth, Jwt};
///
/// let (issuer, audience) = ("https://login.example.com/", "https://shop.example.com/mcp");
/// let jwt = Jwt::jwks("https://login.example.com/.well-known/jwks.json", issuer, audience)?;
/// let auth = Auth::jwt(jwt.tenant_claim("org_id").permissions_claim("/realm_access/roles"));
/// # Ok::<(), funccall::mcp::SetupError>(())
/// ```
#[derive(Clone)]
pub struct Jwt {
    keys: Keys,
    algorithms: Vec<Algorithm>,
    issuer: String,
    audience: String,
    id_claim: String,
    tenant_claim: Option<String>,
    permissions_claim: String,
}

#[derive(Clone)]
enum Keys {
    One(Arc<DecodingKey>),
    Set(Arc<KeySet>),
}

impl Jwt {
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
    /// # Errors
    /// If `url` is neither HTTPS nor on loopback.
    pub fn jwks(url: &str, issuer: &str, audience: &str) -> Result<Self, SetupError> {
        let keys = Keys::Set(Arc::new(KeySet::new(url)?));
        Ok(Self::new(keys, &[Algorithm::RS256, Algorithm::ES256], issuer, audience))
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
    pub fn id_claim(self, name: impl Into<String>) -> Self {
        Self { id_claim: name.into(), ..self }
    }

    /// The claim that holds the caller's tenant. A token without it is then refused.
    #[must_use]
    pub fn tenant_claim(self, name: impl Into<String>) -> Self {
        Self { tenant_claim: Some(name.into()), ..self }
    }

    /// The claim that holds the caller's permissions, as a list or as words between spaces.
    #[must_use]
    pub fn permissions_claim(self, name: impl Into<String>) -> Self {
        Self { permissions_claim: name.into(), ..self }
    }

    fn new(keys: Keys, algorithms: &[Algorithm], issuer: &str, audience: &str) -> Self {
        Self {
            keys,
            algorithms: algorithms.into(),
            issuer: issuer.into(),
            audience: audience.into(),
            id_claim: "sub".into(),
            tenant_claim: None,
            permissions_claim: "scope".into(),
        }
    }

    pub(super) fn audience_and_issuer(&self) -> (String, String) {
        (self.audience.clone(), self.issuer.clone())
    }

    pub(super) async fn verify(&self, token: &str) -> Result<Caller, AuthError> {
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
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&[&self.audience]);
        rules.validate_nbf = true;
        (rules.leeway, rules.reject_tokens_expiring_in_less_than) = (SKEW_SECONDS, SKEW_SECONDS);
        let token = jsonwebtoken::decode::<Value>(token, &key, &rules)
            .map_err(|error| explain(error.kind()))?;
        self.caller(&token.claims)
    }

    fn caller(&self, claims: &Value) -> Result<Caller, AuthError> {
        let claim = |name: &str| {
            if name.starts_with('/') { claims.pointer(name) } else { claims.get(name) }
        };
        let wrong = |name: &str| {
            AuthError::invalid(format_args!(
                "the token's claim `{name}` is missing or has the wrong type"
            ))
        };
        let id = |name: &str| match claim(name) {
            Some(Value::String(text)) if !text.trim().is_empty() => Ok(text.clone()),
            Some(Value::Number(number)) if !number.is_f64() => Ok(number.to_string()),
            _ => Err(wrong(name)),
        };
        let permissions: Option<Vec<&str>> = match claim(&self.permissions_claim) {
            None | Some(Value::Null) => Some(Vec::new()),
            Some(Value::String(words)) => {
                Some(words.split(' ').filter(|word| !word.is_empty()).collect())
            }
            Some(other) => {
                other.as_array().and_then(|list| list.iter().map(Value::as_str).collect())
            }
        };
        let tenant = self.tenant_claim.as_deref().map(id).transpose()?.unwrap_or_default();
        Ok(Caller::new(id(&self.id_claim)?)
            .with_tenant(tenant)
            .with_permissions(permissions.ok_or_else(|| wrong(&self.permissions_claim))?))
    }
}

fn explain(error: &ErrorKind) -> AuthError {
    match error {
        ErrorKind::ExpiredSignature => AuthError::invalid("the token has expired"),
        ErrorKind::ImmatureSignature => AuthError::invalid("the token is not valid yet"),
        ErrorKind::InvalidAudience => AuthError::invalid("the token is for another audience"),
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
            .field("audience", &self.audience)
            .finish_non_exhaustive()
    }
}
