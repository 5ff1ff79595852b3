//! Loads the files again when they change. A bad change leaves the old rules in force.

mod restart;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use funccall::BoxError;

use self::restart::History;
use crate::config::{Config, Paths, Place};
use crate::gateway::Gateway;
use crate::setup::Setup;
use crate::terminal::{count, note, report};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct Reloader {
    paths: Paths,
    files: Vec<PathBuf>,
    /// The files as they were last loaded, or refused.
    tried: Vec<Stamp>,
    history: History,
    had_public_tool: bool,
}

/// When a file was changed, and its length. One that is missing has none.
type Stamp = Option<(SystemTime, u64)>;

impl Reloader {
    /// Reads the setup to start with.
    pub async fn load(paths: &Paths) -> Result<(Self, Setup), BoxError> {
        let mut files = vec![paths.config.clone(), paths.env.clone(), paths.pins.clone()];
        // First, so that a change during the load is not missed.
        let mut tried = stamps(&files);
        let setup = Setup::load(paths).await?;
        files.extend(documents(&setup));
        tried.extend(stamps(&files[tried.len()..]));
        let (history, had_public_tool) = (History::new(&setup), setup.has_public_tool());
        Ok((Self { paths: paths.clone(), files, tried, history, had_public_tool }, setup))
    }

    /// It also says when a server comes up or goes down.
    pub async fn watch(mut self, gateway: Arc<Gateway>) {
        let (mut last_look, mut were_up) = (self.tried.clone(), BTreeMap::new());
        loop {
            for (name, outage) in gateway.outages() {
                if were_up.insert(name.clone(), outage.is_none()) != Some(outage.is_none()) {
                    note(outage.map_or(format!("Server `{name}` is up."), |why| {
                        format!("Server `{name}` is down: {why}")
                    }));
                }
            }
            tokio::time::sleep(LOOK_EVERY).await;
            let now = stamps(&self.files);
            // Half a file can be valid, and lack a guard. So it must first have been left alone.
            if now == last_look && now != self.tried {
                self.reload(&gateway, &now).await;
            }
            last_look = now;
        }
    }

    async fn reload(&mut self, gateway: &Gateway, settled: &[Stamp]) {
        let loaded = Setup::load(&self.paths).await;
        if stamps(&self.files) != settled {
            return;
        }
        self.tried = settled.into();
        let mistaken =
            "The config has a mistake, so the old rules are still in force. Run `funccall check`.";
        let outcome = match loaded {
            Err(error) => {
                // To delete a token from `.env` is a mistake in the config, and must still revoke it.
                if let Ok(Config { source, .. }) = Config::read(&self.paths) {
                    gateway.users.revoke_tokens(|user| {
                        source.is_wrong(&Place::root("users").at(user).at("token"))
                    });
                }
                Err((error, mistaken))
            }
            Ok(mut setup) => {
                self.watch_too(documents(&setup));
                gateway.users.narrow(&setup.config.settings);
                match self.history.objection(&setup) {
                    Some(why) => Err((
                        why.into(),
                        "The config waits for a restart, so the old rules are still in force. The log says why.",
                    )),
                    None => gateway
                        .apply(&mut setup)
                        .await
                        .map(|()| setup)
                        .map_err(|error| (error, mistaken)),
                }
            }
        };
        *gateway.not_reloaded.lock() = outcome.as_ref().err().map(|(_, notice)| *notice);
        match outcome {
            Ok(setup) => {
                self.history.add(&setup);
                if setup.has_public_tool() && !self.had_public_tool {
                    note("Over HTTP, callers with no token are let in only after a restart.");
                }
                note(format!(
                    "Reloaded {}: {}.",
                    self.paths.config.display(),
                    count(setup.grants.len(), "tool")
                ));
            }
            Err((error, _)) => {
                report(&error);
                note("Not reloaded. The old rules are still in force.");
            }
        }
    }

    fn watch_too(&mut self, documents: Vec<PathBuf>) {
        for document in documents {
            if !self.files.contains(&document) {
                self.tried.push(stamp(&document));
                self.files.push(document);
            }
        }
    }
}

fn documents(Setup { config, .. }: &Setup) -> Vec<PathBuf> {
    let named = config.settings.servers.values().filter_map(|server| server.openapi.as_deref());
    named.map(|file| config.paths.folder.join(file)).collect()
}

fn stamps(files: &[PathBuf]) -> Vec<Stamp> {
    files.iter().map(|file| stamp(file)).collect()
}

fn stamp(file: &Path) -> Stamp {
    let metadata = file.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
