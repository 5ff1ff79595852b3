//! An issuer's published keys, kept fresh as they rotate.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use jsonwebtoken::{Algorithm, DecodingKey};
use reqwest::{Client, Url};
use serde_json::Value;
use tokio::sync::{Mutex, RwLock};
use tokio::time::Instant;

use super::{AuthError, SetupError};
use crate::BoxError;

/// A key that the issuer withdraws stops working within this time.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// Anyone can send a token with an unknown key, so that may cause only so many fetches.
const BETWEEN_FETCHES: Duration = Duration::from_secs(5);
const MOST_BYTES: usize = 1 << 20;

pub(super) struct KeySet {
    url: Url,
    client: Client,
    keys: RwLock<Option<(Instant, Vec<Key>)>>,
    /// When the last fetch ended, and how. It is locked while one runs.
    last_fetch: Mutex<Option<(Instant, Result<(), AuthError>)>>,
}

struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    key: Arc<DecodingKey>,
}

impl KeySet {
    pub(super) fn new(url: &str) -> Result<Self, SetupError> {
        let is_loopback = |url: &Url| {
            let host = url.host_str().unwrap_or_default();
            host == "localhost"
                || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
        };
        let is_safe =
            |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
        let url = Url::parse(url)
            .ok()
            .filter(is_safe)
            .ok_or_else(|| SetupError("the JWKS URL must be HTTPS, or on loopback".into()))?;
        let client = Client::builder()
            .timeout(Duration::from_secs(5))
            .redirect(reqwest::redirect::Policy::none());
        let client = if is_loopback(&url) { client.no_proxy() } else { client };
        let client = client
            .build()
            .map_err(|error| SetupError(format!("the JWKS client cannot start: {error:?}")))?;
        Ok(Self { url, client, keys: RwLock::default(), last_fetch: Mutex::default() })
    }

    pub(super) async fn find(
        self: &Arc<Self>,
        id: Option<&str>,
        algorithm: Algorithm,
    ) -> Result<Arc<DecodingKey>, AuthError> {
        if let Some(key) = self.fresh(id, algorithm).await {
            return Ok(key);
        }
        // In a task of its own, so that a client who hangs up cannot cut the fetch short.
        tokio::spawn(self.clone().refresh()).await.map_err(AuthError::unavailable)??;
        self.fresh(id, algorithm)
            .await
            .ok_or_else(|| AuthError::invalid("the token's key is not one of the issuer's"))
    }

    async fn fresh(&self, id: Option<&str>, algorithm: Algorithm) -> Option<Arc<DecodingKey>> {
        let known = self.keys.read().await;
        let (_, keys) = known.as_ref().filter(|(fetched, _)| fetched.elapsed() < FRESH_FOR)?;
        let mut fitting = keys.iter().filter(|key| {
            key.key.family() == algorithm.family()
                && key.algorithm.is_none_or(|stated| stated == algorithm)
                && id.is_none_or(|id| key.id.as_deref() == Some(id))
        });
        // A token that names no key needs a set with only one that fits.
        fitting
            .next()
            .filter(|_| id.is_some() || fitting.next().is_none())
            .map(|key| key.key.clone())
    }

    async fn refresh(self: Arc<Self>) -> Result<(), AuthError> {
        let mut last = self.last_fetch.lock().await;
        if let Some((_, outcome)) =
            last.as_ref().filter(|(ended, _)| ended.elapsed() < BETWEEN_FETCHES)
        {
            return outcome.clone();
        }
        let outcome = match self.fetch().await {
            Ok(keys) => {
                *self.keys.write().await = Some((Instant::now(), keys));
                Ok(())
            }
            Err(error) => {
                Err(AuthError::unavailable(format_args!("the JWKS cannot be fetched: {error:?}")))
            }
        };
        last.insert((Instant::now(), outcome)).1.clone()
    }

    async fn fetch(&self) -> Result<Vec<Key>, BoxError> {
        let response = self.client.get(self.url.clone()).send().await?;
        if !response.status().is_success() {
            return Err(format!("the answer is {}", response.status()).into());
        }
        let body =
            Limited::new(reqwest::Body::from(response), MOST_BYTES).collect().await?.to_bytes();
        let set: Value = serde_json::from_slice(&body)?;
        Ok(set["keys"]
            .as_array()
            .ok_or("it has no `keys`")?
            .iter()
            .filter_map(signing_key)
            .collect())
    }
}

/// A set may also hold keys for encryption, and kinds that we do not know.
fn signing_key(jwk: &Value) -> Option<Key> {
    jwk.get("use").is_none_or(|purpose| purpose == "sig").then_some(())?;
    Some(Key {
        id: jwk["kid"].as_str().map(Into::into),
        algorithm: jwk["alg"].as_str().map(str::parse).transpose().ok()?,
        key: Arc::new(DecodingKey::from_jwk(&serde_json::from_value(jwk.clone()).ok()?).ok()?),
    })
}
