//! The definitions of the tools that were reviewed, as a stored format.
//!
//! Version 1 is `{"version": 1, "servers": {NAME: PIN}}`. A `PIN` is `{"mcp": …}` around the
//! library's own pin, or `{"openapi": […]}` with each operation's definition.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use funccall::BoxError;
use funccall::mcp::Pin;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::config::Server;
use crate::files;

const VERSION: u64 = 1;

#[derive(Default, Deserialize)]
pub struct Pins {
    pub servers: BTreeMap<String, ServerPin>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerPin {
    Mcp(Value),
    OpenApi(Vec<Value>),
}

impl Pins {
    /// A file that is not there has no pins.
    pub fn read(path: &Path) -> Result<Self, BoxError> {
        let Some(text) = files::read_if_there(path)? else { return Ok(Self::default()) };
        let name = path.display();
        let damaged = |error| {
            format!("{name} is damaged ({error}): restore it, or delete it and run `funccall pin`")
        };
        let json: Value = serde_json::from_str(&text).map_err(damaged)?;
        if json["version"] != VERSION {
            let version = &json["version"];
            return Err(format!(
                "{name} has format version {version}, and this release reads {VERSION}"
            )
            .into());
        }
        Ok(serde_json::from_value(json).map_err(damaged)?)
    }

    pub fn to_text(&self) -> String {
        let mut json = json!({"version": VERSION, "servers": self.servers});
        json.sort_all_objects();
        format!("{json:#}\n")
    }

    /// In one step, since a running gateway may read the file at any time.
    pub fn save(&self, path: &Path, folder: &Path) -> Result<(), BoxError> {
        let save = || {
            let mut file =
                tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
            file.write_all(self.to_text().as_bytes())?;
            file.persist(path).map_err(|failure| failure.error)
        };
        save()
            .map(drop)
            .map_err(|error| format!("{} cannot be saved: {error}", path.display()).into())
    }

    /// By server, and then by tool.
    pub fn definitions(&self) -> BTreeMap<&str, BTreeMap<&str, &Value>> {
        self.servers.iter().map(|(name, pin)| (name.as_str(), pin.definitions())).collect()
    }

    /// What was reviewed as an MCP server grants nothing of a REST API, nor the other way round.
    pub fn of(&self, name: &str, server: &Server) -> Option<&ServerPin> {
        self.servers
            .get(name)
            .filter(|pin| matches!(pin, ServerPin::OpenApi(_)) == server.openapi.is_some())
    }
}

impl ServerPin {
    pub fn of_upstream(pin: &Pin) -> Result<Self, BoxError> {
        Ok(Self::Mcp(pin.to_string().parse()?))
    }

    pub fn for_upstream(&self) -> Option<Result<Pin, BoxError>> {
        let Self::Mcp(pin) = self else { return None };
        Some(pin.to_string().parse().map_err(Into::into))
    }

    /// To tell whether it has changed, without keeping it.
    pub fn to_digest(&self) -> [u8; 32] {
        Sha256::digest(json!(self).to_string()).into()
    }

    /// By the server's own name for each tool.
    pub fn definitions(&self) -> BTreeMap<&str, &Value> {
        let tools = match self {
            Self::Mcp(pin) => pin["tools"].as_array().map_or(&[][..], Vec::as_slice),
            Self::OpenApi(operations) => operations,
        };
        tools.iter().filter_map(|tool| Some((tool["name"].as_str()?, tool))).collect()
    }

    /// The names of the tools that are new in `later`, changed there, or gone from it.
    pub fn differences(&self, later: &Self) -> Result<Vec<String>, BoxError> {
        if let (Some(was), Some(is)) = (self.for_upstream(), later.for_upstream()) {
            return Ok(was?.differences(&is?));
        }
        let (was, is) = (self.definitions(), later.definitions());
        let changed =
            was.keys().filter(|name| !is.get(*name).is_some_and(|now| is_same(was[*name], now)));
        let new = is.keys().filter(|name| !was.contains_key(*name));
        Ok(changed.chain(new).map(|name| (*name).into()).collect())
    }
}

/// Saving a float and reading it again can move it by its last digit.
pub fn is_same(was: &Value, is: &Value) -> bool {
    match (was, is) {
        (Value::Object(was), Value::Object(is)) => {
            was.len() == is.len()
                && was.iter().all(|(key, was)| is.get(key).is_some_and(|is| is_same(was, is)))
        }
        (Value::Array(was), Value::Array(is)) => {
            was.len() == is.len() && was.iter().zip(is).all(|(was, is)| is_same(was, is))
        }
        _ if was.is_f64() && is.is_f64() => was
            .as_f64()
            .zip(is.as_f64())
            .is_some_and(|(was, is)| (was - is).abs() <= was.abs() * 4.0 * f64::EPSILON),
        _ => was == is,
    }
}

/// Such as `GET /pets/{id}`. Only an operation has one.
pub fn route(definition: &Value) -> Option<String> {
    Some(format!("{} {}", definition["method"].as_str()?, definition["path"].as_str()?))
}
