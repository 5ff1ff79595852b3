//! A running gateway: one registry for its whole life, and the users and servers that a reload swaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use funccall::mcp::Upstream;
use funccall::{BoxError, Caller, Power, Registry, RegistryBuilder, Search, Toolbox, Worker};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;

use crate::config::Place;
use crate::guards::Optional;
use crate::servers::Connection;
use crate::setup::Setup;
use crate::store;
use crate::terminal::count;
use crate::users::Users;

pub struct Gateway {
    pub registry: Registry,
    pub users: Users,
    /// Jobs need one.
    pub has_store: bool,
    has_search: bool,
    servers: Mutex<BTreeMap<String, Running>>,
    /// Why the files are not what is in force.
    pub not_reloaded: Mutex<Option<&'static str>>,
}

/// A server is started again only if its settings or its pin change.
#[derive(Clone)]
struct Running {
    settings: Value,
    pin: [u8; 32],
    connection: Connection,
    /// How many of its operations are not served, because they differ from their pins.
    changed: usize,
}

impl Gateway {
    pub async fn start(setup: &mut Setup) -> Result<Arc<Self>, BoxError> {
        let settings = &setup.config.settings;
        let registry = Registry::builder()
            .redact_keys(&settings.redact_keys)
            .maybe(settings.digest_key.as_deref(), RegistryBuilder::digest_key)
            .maybe(settings.previous_digest_key.as_deref(), RegistryBuilder::previous_digest_key);
        let gateway = Self {
            users: Users::new(settings)?,
            registry: store::add_to(registry, &setup.config).await?.build()?,
            has_store: store::location(settings).is_some(),
            has_search: settings.search,
            servers: Mutex::default(),
            not_reloaded: Mutex::default(),
        };
        gateway.apply(setup).await?;
        Ok(Arc::new(gateway))
    }

    /// Puts the setup's tools and users in force or, after an error, changes nothing. A server that
    /// is no longer needed ends with its last call.
    pub async fn apply(&self, setup: &mut Setup) -> Result<(), BoxError> {
        let servers = self.connect(setup).await?;
        let connections =
            servers.iter().map(|(name, server)| (name.clone(), server.connection.clone()));
        self.registry.replace_all(setup.tools(&connections.collect())?)?;
        self.users.replace(&setup.config.settings);
        *self.servers.lock() = servers;
        Ok(())
    }

    async fn connect(
        &self,
        Setup { config, pins, offline, changed, .. }: &mut Setup,
    ) -> Result<BTreeMap<String, Running>, BoxError> {
        let (before, json, folder) =
            (self.servers.lock().clone(), &config.json, &config.paths.folder);
        let used = config.settings.servers.iter().filter(|(_, server)| !server.tools.is_empty());
        let pinned = used.filter_map(|(name, server)| Some((name, server, pins.of(name, server)?)));
        let started = join_all(pinned.map(async |(name, server, pin)| {
            let mut settings = json["servers"][name].clone();
            settings["tools"].take();
            let connection = match before.get(name) {
                // Its document has just been read, and it needs no start.
                _ if server.openapi.is_some() => Ok(offline[name].clone()),
                Some(old) if old.settings == settings && old.pin == pin.to_digest() => {
                    Ok(old.connection.clone())
                }
                _ => Connection::open(name, server, folder, Some(pin)).await,
            };
            let changed = changed.iter().filter(|grant| grant.server == *name).count();
            (
                name,
                connection.map(|connection| Running {
                    settings,
                    pin: pin.to_digest(),
                    connection,
                    changed,
                }),
            )
        }));
        let mut servers = BTreeMap::new();
        for (name, running) in started.await {
            match running {
                Ok(running) => drop(servers.insert(name.clone(), running)),
                Err(error) => config.source.refuse(&Place::server(name), error.to_string(), ""),
            }
        }
        config.source.verdict()?;
        Ok(servers)
    }

    /// `label` says where a job was asked for.
    pub fn toolbox(&self, caller: &Caller, label: &str) -> Toolbox {
        self.registry
            .toolbox(caller)
            .when_on(self.has_store, |toolbox| toolbox.with_jobs(label))
            .when_on(self.has_search, |toolbox| toolbox.with_search(Search::new()))
    }

    pub fn worker(self: &Arc<Self>) -> Worker {
        let gateway = self.clone();
        self.registry.worker(move |job| {
            let toolbox =
                gateway.users.for_job(job.caller()).map(|caller| gateway.registry.toolbox(&caller));
            std::future::ready(Ok(toolbox))
        })
    }

    /// Each MCP server's name and, if it is down, why.
    pub fn outages(&self) -> BTreeMap<String, Option<String>> {
        let servers = self.servers.lock();
        let outage = |(name, server): (&String, &Running)| {
            Some((name.clone(), server.connection.upstream()?.outage()))
        };
        servers.iter().filter_map(outage).collect()
    }

    /// What the console warns `reader` of. Only an operator reads a server's own words.
    pub fn notices(&self, reader: &Caller) -> Vec<String> {
        let is_operator =
            reader.has_permission(Power::Switch.permission()) && reader.tenant().is_none();
        let mut notices =
            Vec::from_iter(self.not_reloaded.lock().filter(|_| is_operator).map(String::from));
        for (name, Running { connection, changed, .. }) in &*self.servers.lock() {
            let upstream = connection.upstream();
            if let Some(why) = upstream.and_then(Upstream::outage) {
                let why = if is_operator { format!(" ({why})") } else { String::new() };
                notices.push(format!("Server `{name}` is down{why}."));
            }
            if let changed @ 1.. = upstream.map_or(*changed, |upstream| upstream.mismatches().len())
            {
                let changed = count(changed, "tool");
                notices.push(format!("Server `{name}` has changed {changed}. Run `funccall pin` to review and serve the change."));
            }
        }
        notices
    }
}
