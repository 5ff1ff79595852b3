//! Reads a URL, over the defaults that the `PG*` variables give.
//!
//! The driver's own parser knows no `verify-full`, certificate files, variables or password file,
//! and refuses a parameter that it does not know.

use std::env;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;
use url::Url;

use super::password_file;
use super::tls::{Pem, Tls, TlsSettings};
use crate::BoxError;

/// Where packages of PostgreSQL put the server's socket.
const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/private/tmp", "/tmp"];

pub(super) struct Address {
    host: String,
    /// Connected to in place of the host, which still names the server to TLS.
    ip: Option<IpAddr>,
    /// Connected to in place of both.
    socket_folder: Option<PathBuf>,
    port: u16,
    user: String,
    password: Option<String>,
    database: Option<String>,
    application_name: Option<String>,
    /// The server's command-line options for the session.
    options: Vec<String>,
    pub(super) tls: TlsSettings,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, BoxError> {
        let url = Url::parse(url).map_err(|error| format!("the URL is not valid: {error}"))?;
        let decode = |part: &str| percent_decode_str(part).decode_utf8().map(String::from);
        let mut address = Self::from_environment();
        if let Some(host) = url.host_str() {
            address.set("host", decode(host)?)?;
        }
        address.port = url.port().unwrap_or(address.port);
        if !url.username().is_empty() {
            address.user = decode(url.username())?;
        }
        if let Some(password) = url.password() {
            address.password = Some(decode(password)?);
        }
        let database = url.path().trim_start_matches('/');
        if !database.is_empty() {
            address.database = Some(decode(database)?);
        }
        for (name, value) in url.query_pairs() {
            let invalid = |error| format!("the URL's `{name}` is not valid: {error}");
            address.set(&name, value.into()).map_err(invalid)?;
        }
        Ok(address)
    }

    /// A variable whose value cannot be read counts as unset.
    fn from_environment() -> Self {
        let variable = |name: &str| env::var(name).ok();
        let pem = |name: &str| match variable(name)? {
            text if text.trim_start().starts_with("-----BEGIN") => Some(Pem::Text(text.into())),
            path => Some(Pem::File(path.into())),
        };
        let port = variable("PGPORT").and_then(|port| port.parse().ok()).unwrap_or(5432);
        Self {
            host: variable("PGHOST").unwrap_or_else(|| local_host(port).into()),
            ip: variable("PGHOSTADDR").and_then(|ip| ip.parse().ok()),
            socket_folder: None,
            port,
            user: variable("PGUSER")
                .or_else(|| whoami::username().ok())
                .unwrap_or_else(|| "unknown".into()),
            password: variable("PGPASSWORD"),
            database: variable("PGDATABASE"),
            application_name: variable("PGAPPNAME"),
            options: variable("PGOPTIONS").into_iter().collect(),
            tls: TlsSettings {
                mode: variable("PGSSLMODE").and_then(|mode| Tls::named(&mode).ok()),
                extra_roots: pem("PGSSLROOTCERT"),
                only_roots: None,
                certificate: pem("PGSSLCERT"),
                key: pem("PGSSLKEY"),
            },
        }
    }

    fn set(&mut self, name: &str, value: String) -> Result<(), BoxError> {
        match name {
            "host" if value.starts_with('/') => self.socket_folder = Some(value.into()),
            "host" => self.host = value,
            "hostaddr" => self.ip = Some(value.parse()?),
            "port" => self.port = value.parse()?,
            "user" => self.user = value,
            "password" => self.password = Some(value),
            "dbname" => self.database = Some(value),
            "application_name" => self.application_name = Some(value),
            "options" => self.options.push(value),
            "sslmode" | "ssl-mode" => self.tls.mode = Some(Tls::named(&value)?),
            "sslrootcert" | "ssl-root-cert" | "ssl-ca" => {
                self.tls.extra_roots = Some(Pem::File(value.into()));
            }
            "sslcert" | "ssl-cert" => self.tls.certificate = Some(Pem::File(value.into())),
            "sslkey" | "ssl-key" => self.tls.key = Some(Pem::File(value.into())),
            _ => match name.strip_prefix("options[").and_then(|rest| rest.strip_suffix(']')) {
                Some(setting) => {
                    let escaped =
                        format!("{setting}={value}").replace('\\', r"\\").replace(' ', r"\ ");
                    self.options.push(format!("-c {escaped}"));
                }
                // An app often gives the same URL to a driver of its own.
                None => tracing::warn!(target: "funccall", name, "a URL parameter is ignored"),
            },
        }
        Ok(())
    }

    /// Everything but the `sslmode`, which the app may yet override.
    pub(super) fn config(&self) -> Config {
        let mut config = Config::new();
        // A proxy that ends TLS would make channel binding fail.
        config.user(&self.user).port(self.port).channel_binding(ChannelBinding::Disable);
        if let Some(folder) = &self.socket_folder {
            config.host(folder.to_string_lossy());
        } else {
            // A URL writes an IPv6 address in brackets.
            config.host(self.host.trim_matches(['[', ']']));
            if let Some(ip) = self.ip.filter(|_| !self.host.starts_with('/')) {
                config.hostaddr(ip);
            }
        }
        if let Some(password) = self.password.clone().or_else(|| self.filed_password()) {
            config.password(password);
        }
        if let Some(database) = &self.database {
            config.dbname(database);
        }
        if let Some(name) = &self.application_name {
            config.application_name(name);
        }
        if !self.options.is_empty() {
            config.options(self.options.join(" "));
        }
        config
    }

    fn filed_password(&self) -> Option<String> {
        let database = self.database.as_deref().unwrap_or_default();
        password_file::find([&self.host, &self.port.to_string(), database, &self.user])
    }
}

fn local_host(port: u16) -> &'static str {
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or("localhost")
}
