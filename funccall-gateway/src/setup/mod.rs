//! The config and its pins together: which tools are served, under which rule.
//!
//! All of it is checked before a server is started or a store is opened.

mod matching;
mod trial;

use std::collections::BTreeMap;

use funccall::{BoxError, DynamicTool, DynamicToolBuilder, Registry};

pub use self::matching::matches;
use crate::config::rule::Rule;
use crate::config::{Config, Paths, Place};
use crate::guards::guard;
use crate::pins::Pins;
use crate::servers::Connection;
use crate::terminal::with_progress;

pub struct Setup {
    pub config: Config,
    pub pins: Pins,
    /// Each server that has rules, with nothing started.
    pub offline: BTreeMap<String, Connection>,
    pub grants: Vec<Grant>,
    /// These are not served, since their operations have changed since they were pinned.
    pub changed: Vec<Grant>,
}

/// One pinned tool, and the rule that matches it.
pub struct Grant {
    pub server: String,
    /// The server's name for the tool.
    pub own_name: String,
    /// The name under which it is served.
    pub name: String,
    /// Its position among the server's rules.
    pub rule: usize,
}

impl Setup {
    /// A large API takes seconds.
    pub async fn load(paths: &Paths) -> Result<Self, BoxError> {
        let paths = paths.clone();
        let loading = tokio::task::spawn_blocking(move || Self::read(&paths));
        with_progress("the rules to be checked", loading).await?
    }

    fn read(paths: &Paths) -> Result<Self, BoxError> {
        let (mut config, pins) = (Config::read(paths)?, Pins::read(&paths.pins)?);
        let mut offline = BTreeMap::new();
        for (name, server) in
            config.settings.servers.iter().filter(|(_, server)| !server.tools.is_empty())
        {
            let place = Place::server(name);
            match pins.of(name, server).map(|pin| Connection::offline(server, &paths.folder, pin)) {
                Some(Ok(connection)) => drop(offline.insert(name.clone(), connection)),
                Some(Err(_)) if config.source.is_wrong(&place.at("url")) => {}
                Some(Err(error)) => {
                    config.source.refuse(&place.at("openapi"), error.to_string(), "")
                }
                None => {
                    let what = format!("server `{name}` has no pins, so its rules match nothing");
                    config.source.refuse(&place, what, "run `funccall pin` to review its tools");
                }
            }
        }
        let pinned = pins.definitions();
        let (changed, grants) =
            matching::grants(&mut config, &pins).into_iter().partition(|grant: &Grant| {
                let definition = pinned[&*grant.server][&*grant.own_name];
                offline
                    .get(&grant.server)
                    .is_none_or(|server| server.has_changed(&grant.own_name, definition))
            });
        let mut setup = Self { config, pins, offline, grants, changed };
        for (place, what, fix) in trial::refusals(&setup)? {
            setup.config.source.refuse(&place, what, fix);
        }
        setup.config.source.verdict()?;
        Ok(setup)
    }

    pub fn rule(&self, grant: &Grant) -> &Rule {
        &self.config.settings.servers[&grant.server].tools[grant.rule]
    }

    pub fn has_public_tool(&self) -> bool {
        self.grants.iter().any(|grant| self.rule(grant).public)
    }

    /// Every tool that is served, from `servers`.
    pub fn tools(
        &self,
        servers: &BTreeMap<String, Connection>,
    ) -> Result<Vec<DynamicTool>, BoxError> {
        let tool = |grant: &Grant| {
            let tool = grant.tool(&servers[&grant.server], self.rule(grant))?;
            Ok(tool.defined_at(self.config.source.line_of(&grant.place())).build())
        };
        self.grants.iter().map(tool).collect()
    }

    /// A registry with the same rules, and no store. It answers who may call what.
    pub fn offline_registry(&self) -> Result<Registry, BoxError> {
        let registry = trial::registry(&self.config.settings)?;
        registry.replace_all(self.tools(&self.offline)?)?;
        Ok(registry)
    }
}

impl Grant {
    pub fn place(&self) -> Place {
        Place::rule(&self.server, self.rule)
    }

    fn tool(&self, server: &Connection, rule: &Rule) -> Result<DynamicToolBuilder, BoxError> {
        Ok(guard(
            server.tool(&self.own_name, &rule.allow_slashes)?,
            &self.own_name,
            &self.name,
            rule,
        ))
    }
}
