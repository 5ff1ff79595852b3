//! Turns an `sslmode` and its certificates into what the driver needs.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, crypto};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::verifier::{Accept, Verifier};
use crate::BoxError;

/// Whether a connection is encrypted, and what is checked. The names are PostgreSQL's `sslmode`s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tls {
    /// Never encrypts.
    Disable,
    /// Encrypts if the server offers to, and takes any certificate.
    #[default]
    Prefer,
    /// Always encrypts, and takes any certificate.
    Require,
    /// Always encrypts, and checks that a trusted authority signed the certificate.
    VerifyCa,
    /// Also checks that the certificate names the host. Only this one keeps out an impostor.
    VerifyFull,
}

impl Tls {
    pub(super) fn named(sslmode: &str) -> Result<Self, BoxError> {
        match sslmode.to_ascii_lowercase().as_str() {
            "disable" | "allow" => Ok(Self::Disable),
            "prefer" => Ok(Self::Prefer),
            "require" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(format!(
                "sslmode {sslmode:?} is none of disable, allow, prefer, require, verify-ca and verify-full"
            )
            .into()),
        }
    }
}

#[derive(Clone)]
pub(super) enum Pem {
    Text(Vec<u8>),
    File(PathBuf),
}

impl Pem {
    fn bytes(&self) -> Result<Vec<u8>, BoxError> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::File(path) => {
                std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()).into())
            }
        }
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, BoxError> {
        Ok(CertificateDer::pem_slice_iter(&self.bytes()?).collect::<Result<_, _>>()?)
    }
}

#[derive(Clone, Default)]
pub(super) struct TlsSettings {
    pub(super) mode: Option<Tls>,
    /// Trusted beside the public authorities.
    pub(super) extra_roots: Option<Pem>,
    /// Trusted instead of all others.
    pub(super) only_roots: Option<Pem>,
    pub(super) certificate: Option<Pem>,
    pub(super) key: Option<Pem>,
}

impl TlsSettings {
    pub(super) fn or(self, fallback: Self) -> Self {
        Self {
            mode: self.mode.or(fallback.mode),
            extra_roots: self.extra_roots.or(fallback.extra_roots),
            only_roots: self.only_roots.or(fallback.only_roots),
            certificate: self.certificate.or(fallback.certificate),
            key: self.key.or(fallback.key),
        }
    }

    pub(super) fn ssl_mode(&self) -> SslMode {
        match self.mode.unwrap_or_default() {
            Tls::Disable => SslMode::Disable,
            Tls::Prefer => SslMode::Prefer,
            Tls::Require | Tls::VerifyCa | Tls::VerifyFull => SslMode::Require,
        }
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, BoxError> {
        let accept = match self.mode.unwrap_or_default() {
            Tls::VerifyFull => Accept::SignedForHost(self.roots()?),
            Tls::VerifyCa => Accept::Signed(self.roots()?),
            mode if self.only_roots.is_some() => {
                let fix = "`root_certificates` needs `.tls(Tls::VerifyFull)`";
                return Err(format!("{fix}: `{mode:?}` checks no certificate").into());
            }
            _ => Accept::Any,
        };
        // A client certificate that cannot be read matters only if the connection is encrypted.
        let (accept, identity) = match self.identity() {
            Ok(identity) => (accept, identity),
            Err(error) if self.ssl_mode() == SslMode::Require => return Err(error),
            Err(error) => (Accept::None { why: error.to_string() }, None),
        };
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let verifier = Verifier { accept, algorithms: provider.signature_verification_algorithms };
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(MakeRustlsConnect::new(match identity {
            Some(Identity { chain, key }) => config.with_client_auth_cert(chain, key)?,
            None => config.with_no_client_auth(),
        }))
    }

    fn roots(&self) -> Result<RootCertStore, BoxError> {
        let mut roots = RootCertStore::empty();
        if self.only_roots.is_none() {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        if let Some(pem) = self.only_roots.as_ref().or(self.extra_roots.as_ref()) {
            pem.certificates()?.into_iter().try_for_each(|root| roots.add(root))?;
        }
        if roots.is_empty() {
            return Err("`root_certificates` was given no certificate in PEM form".into());
        }
        Ok(roots)
    }

    fn identity(&self) -> Result<Option<Identity>, BoxError> {
        match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => Ok(Some(Identity {
                chain: certificate.certificates()?,
                key: PrivateKeyDer::from_pem_slice(&key.bytes()?)
                    .map_err(|_| "the client's key is not a private key in PEM form")?,
            })),
            (None, None) => Ok(None),
            _ => Err("`sslcert` and `sslkey` must be given together".into()),
        }
    }
}

struct Identity {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}
