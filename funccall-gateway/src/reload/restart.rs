//! The changes that a reload does not make.

use std::collections::BTreeMap;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::config::rule::Per;
use crate::setup::Setup;

/// What the process has run with since its start.
pub(super) struct History {
    /// Its keys but `users` and `servers` are read only at the start.
    first: Value,
    /// By served name. One that is taken away stays here, or two reloads could do what one cannot.
    tools: BTreeMap<String, Served>,
}

struct Served {
    server: String,
    own_name: String,
    /// By which it is known under another server's name.
    definition: [u8; 32],
    idempotency: Option<(Vec<String>, Per)>,
}

impl History {
    pub(super) fn new(setup: &Setup) -> Self {
        Self { first: setup.config.json.clone(), tools: served(setup) }
    }

    pub(super) fn add(&mut self, setup: &Setup) {
        for (name, mut tool) in served(setup) {
            tool.idempotency = tool.idempotency.or_else(|| self.tools.remove(&name)?.idempotency);
            self.tools.insert(name, tool);
        }
    }

    /// Why `setup` waits for a restart, if it does.
    pub(super) fn objection(&self, setup: &Setup) -> Option<String> {
        let change =
            self.changed_setting(&setup.config.json).or_else(|| self.changed_tool(setup))?;
        Some(format!("{change}, so the change waits for a restart"))
    }

    fn changed_setting(&self, now: &Value) -> Option<String> {
        let keys =
            [&self.first, now].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys());
        let mut keys = keys.map(String::as_str).filter(|key| !matches!(*key, "users" | "servers"));
        Some(match keys.find(|key| self.first.get(key) != now.get(key))? {
            key @ ("store" | "digest_key") => format!("another `{key}` would miss stored keys"),
            key => format!("`{key}` is read at the start"),
        })
    }

    fn changed_tool(&self, setup: &Setup) -> Option<String> {
        let now = served(setup);
        let gone: Vec<_> = self.tools.iter().filter(|(name, _)| !now.contains_key(*name)).collect();
        now.iter().find_map(|(name, new)| match self.tools.get(name) {
            Some(old) => {
                let (old, new) = old.idempotency.as_ref().zip(new.idempotency.as_ref())?;
                (old != new).then(|| format!("tool `{name}` has another idempotency `key` or `per`. A repeat would miss its stored key and run again"))
            }
            None => {
                let is_same = |old: &Served| (old.server == new.server && old.own_name == new.own_name) || old.definition == new.definition;
                let (old_name, _) = gone.iter().find(|(_, old)| is_same(old))?;
                Some(format!("tool `{name}` was named `{old_name}`. Its switch, limits, approvals and stored keys would be missed"))
            }
        })
    }
}

fn served(setup: &Setup) -> BTreeMap<String, Served> {
    let pinned = setup.pins.definitions();
    let all = setup.grants.iter().map(|grant| {
        let (server, own_name) = (grant.server.clone(), grant.own_name.clone());
        let definition = Sha256::digest(pinned[&*server][&*own_name].to_string()).into();
        let idempotency =
            setup.rule(grant).idempotency.as_ref().map(|stated| (stated.key.to_vec(), stated.per));
        (grant.name.clone(), Served { server, own_name, definition, idempotency })
    });
    all.collect()
}
