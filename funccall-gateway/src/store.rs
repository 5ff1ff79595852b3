//! Opens the store that the config names.

use std::io;
use std::path::Path;

use funccall::postgres::PostgresStore;
use funccall::sqlite::SqliteStore;
use funccall::{BoxError, RegistryBuilder};

use crate::config::{Config, OrSwitch, Settings};
use crate::files;
use crate::terminal::with_progress;

/// A file or a URL. With `store = false` there is none.
pub fn location(settings: &Settings) -> Option<&str> {
    match &settings.store {
        None | Some(OrSwitch::Switch(true)) => Some("funccall.db"),
        Some(OrSwitch::Switch(false)) => None,
        Some(OrSwitch::Value(location)) => Some(location.trim()),
    }
}

pub fn is_postgres(location: &str) -> bool {
    location.starts_with("postgres://") || location.starts_with("postgresql://")
}

pub async fn add_to(
    registry: RegistryBuilder,
    config: &Config,
) -> Result<RegistryBuilder, BoxError> {
    let Some(location) = location(&config.settings) else { return Ok(registry) };
    let open = async {
        io::Result::Ok(if is_postgres(location) {
            registry.store(PostgresStore::connect(location).await?)
        } else {
            let path = config.paths.folder.join(location);
            make_private(&path)?;
            registry.store(SqliteStore::open(path).await?)
        })
    };
    with_progress("the store", open)
        .await
        .map_err(|error| format!("the store cannot be opened: {error}").into())
}

/// It holds calls' arguments and results. SQLite gives its other files the same permissions.
fn make_private(path: &Path) -> io::Result<()> {
    match files::create_private(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            files::keep_private(path).map_err(io::Error::other)
        }
        created => created.map(drop),
    }
}
