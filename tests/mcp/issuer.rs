//! An issuer on loopback, which publishes documents and signs tokens.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use http::{StatusCode, Uri};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

use crate::common::*;

pub const AUDIENCE: &str = "https://shop.example.com/mcp";

pub struct Issuer {
    pub url: String,
    pub origin: String,
    /// By path.
    pub documents: Arc<Mutex<HashMap<String, Value>>>,
    pub fetches: Runs,
    key: EncodingKey,
    algorithm: Algorithm,
}

impl Issuer {
    /// Its URL ends in `path`, and its keys are at `/keys`.
    pub async fn start(path: &str, key: EncodingKey, algorithm: Algorithm) -> Self {
        let (documents, fetches) =
            (Arc::<Mutex<HashMap<String, Value>>>::default(), Runs::default());
        let (published, noted) = (documents.clone(), fetches.clone());
        let answer = async move |uri: Uri| {
            noted.note(uri.path());
            let document = published.lock().unwrap().get(uri.path()).map(Value::to_string);
            document.ok_or(StatusCode::NOT_FOUND)
        };
        let origin = format!("http://{}", serve(axum::Router::new().fallback(answer)).await);
        let mut jwk = json!(Jwk::from_encoding_key(&key, algorithm).unwrap());
        jwk["kid"] = "key-1".into();
        let url = format!("{origin}{path}");
        let issuer = Self { url, origin, documents, fetches, key, algorithm };
        issuer.publish("/keys", json!({"keys": [jwk]}));
        let openid = format!("{}/.well-known/openid-configuration", path.trim_end_matches('/'));
        issuer.publish(&openid, issuer.metadata());
        issuer
    }

    /// With a key that takes no other program to make.
    pub async fn with_ed25519(path: &str) -> Self {
        let prefix = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
        let key = EncodingKey::from_ed_der(&[&prefix[..], &[1; 32]].concat());
        Self::start(path, key, Algorithm::EdDSA).await
    }

    pub fn metadata(&self) -> Value {
        json!({"issuer": self.url, "jwks_uri": format!("{}/keys", self.origin)})
    }

    pub fn publish(&self, path: &str, document: Value) {
        self.documents.lock().unwrap().insert(path.into(), document);
    }

    /// A token with these claims, and the issuer's name and times. A null claim is left out.
    pub fn sign(&self, claims: Value) -> String {
        let now = get_current_timestamp();
        let all = merged(&json!({"iss": self.url, "iat": now, "exp": now + 600}), claims);
        let header = Header { kid: Some("key-1".into()), ..Header::new(self.algorithm) };
        jsonwebtoken::encode(&header, &all, &self.key).unwrap()
    }
}

pub fn merged(claims: &Value, changes: Value) -> Value {
    let mut all = claims.as_object().unwrap().clone();
    all.extend(changes.as_object().unwrap().clone());
    all.retain(|_, claim| !claim.is_null());
    all.into()
}
