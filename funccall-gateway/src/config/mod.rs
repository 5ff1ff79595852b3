//! The config file: what it may say, and what is wrong with it.
//!
//! The types in `settings` and `rule` give its JSON Schema. `reader` holds the TOML to that schema,
//! and `verify` finds what a schema cannot. Both go on after a mistake, to report all at once.

mod reader;
pub mod rule;
mod settings;
mod source;
mod values;
mod variables;
mod verify;

use std::path::{Path, PathBuf};

use funccall::BoxError;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

pub use self::settings::{Server, Settings, SignIn};
pub use self::source::{Mistakes, Place, Source};
pub use self::values::{OrSwitch, closest};
pub use self::variables::{Variables, env_line};
pub use self::verify::is_server_name;
use crate::files;

pub struct Config {
    pub settings: Settings,
    /// The same, to compare two files by. Its variables are filled in, so it holds secrets.
    pub json: Value,
    pub source: Source,
    pub paths: Paths,
}

/// The files of one gateway.
#[derive(Clone)]
pub struct Paths {
    pub config: PathBuf,
    /// It is absolute. Relative paths in the config start here.
    pub folder: PathBuf,
    pub env: PathBuf,
    pub pins: PathBuf,
}

impl Paths {
    pub fn of(config: &Path) -> Result<Self, BoxError> {
        let folder = std::path::absolute(config)?.parent().map(PathBuf::from).unwrap_or_default();
        let (env, pins) = (config.with_file_name(".env"), config.with_extension("pins.json"));
        Ok(Self { config: config.into(), folder, env, pins })
    }
}

impl Config {
    /// Unless the file is not even TOML, its mistakes are left in `source`, for the caller to add to.
    pub fn read(paths: &Paths) -> Result<Self, BoxError> {
        let text = files::read_if_there(&paths.config)?.ok_or_else(|| {
            let name = paths.config.display();
            format!("there is no {name}: write one with `funccall init --from FILE`, or name yours with `--config`")
        })?;
        files::keep_private(&paths.env)?;
        Self::parse(&text, &Variables::read(&paths.env)?, paths)
    }

    pub fn parse(text: &str, variables: &Variables, paths: &Paths) -> Result<Self, BoxError> {
        let (json, mut source) = reader::read(&paths.config, text, variables)?;
        // Serde's own message would quote the value.
        let settings =
            Settings::deserialize(&json).map_err(|_| "the config does not fit its own schema")?;
        verify::settings(&settings, &mut source);
        Ok(Self { settings, json, source, paths: paths.clone() })
    }
}

pub fn schema() -> Value {
    let flat = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = flat.into_generator().into_root_schema_for::<Settings>().to_value();
    schema.sort_all_objects();
    schema
}

/// What the schema says of one option of a rule.
pub fn help_for_option(key: &str) -> String {
    let rule = "/properties/servers/additionalProperties/properties/tools/items/properties";
    let schema = schema();
    schema
        .pointer(&format!("{rule}/{key}/description"))
        .and_then(Value::as_str)
        .unwrap_or_default()
        .into()
}
