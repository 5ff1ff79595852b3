//! `funccall pin`: shows how the servers' tools differ from their pins, and saves them.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use funccall::BoxError;
use futures_util::future::join_all;
use serde_json::Value;
use similar::TextDiff;

use crate::config::{Config, Paths, Place};
use crate::pins::{Pins, ServerPin};
use crate::servers::Connection;
use crate::setup::{Setup, matches};
use crate::terminal::{count, note, print};

/// A server that is down keeps its pins, and the others are saved.
pub async fn run(only: &[String], paths: &Paths) -> Result<(), BoxError> {
    let (config, mut pins) = (Config::read(paths)?, Pins::read(&paths.pins)?);
    config.source.verdict()?;
    let servers = &config.settings.servers;
    if let Some(unknown) = only.iter().find(|name| !servers.contains_key(*name)) {
        return Err(format!("the config has no server `{unknown}`").into());
    }
    let chosen = servers.iter().filter(|(name, _)| only.is_empty() || only.contains(name));
    let opened = chosen.map(async |(name, server)| {
        (name, Connection::open(name, server, &paths.folder, None).await)
    });
    let (mut changes, mut down) = (0, Vec::new());
    for (name, connection) in join_all(opened).await {
        match connection {
            Ok(connection) => {
                for (tool, why) in connection.skipped() {
                    note(format!("Server `{name}` has a tool `{tool}` that cannot be used: {why}"));
                }
                let now = connection.pin()?;
                let shown = show_differences(name, pins.of(name, &servers[name]), &now, &config)?;
                if shown > 0 {
                    pins.servers.insert(name.clone(), now);
                }
                changes += shown;
            }
            Err(error) => down.push(format!("server `{name}` keeps its old pins: {error}")),
        }
    }
    if changes == 0 {
        print("No tool has changed.");
    } else if is_confirmed()? {
        pins.servers.retain(|name, _| servers.contains_key(name));
        pins.save(&paths.pins, &paths.folder)?;
        print(format!("Saved {} in {}.", count(changes, "change"), paths.pins.display()));
    } else {
        return Err("nothing was saved".into());
    }
    if !down.is_empty() {
        return Err(down.join("\n").into());
    }
    // A rule may now match nothing, or not fit its tool's schema.
    Setup::load(paths).await.map(drop)
}

/// Each difference in full, since a description is what a server would hide an order in.
fn show_differences(
    server: &str,
    was: Option<&ServerPin>,
    is: &ServerPin,
    config: &Config,
) -> Result<usize, BoxError> {
    let (old, new) = (was.map_or_else(BTreeMap::new, ServerPin::definitions), is.definitions());
    let names = match was {
        Some(was) => was.differences(is)?,
        None => new.keys().map(|name| (*name).into()).collect(),
    };
    for name in &names {
        let (old, new) = (old.get(&**name).copied(), new.get(&**name).copied());
        let how = match (old, new) {
            (None, _) => "is new",
            (_, None) => "is gone",
            _ => "has changed",
        };
        let serving =
            new.map(|definition| served_by(server, definition, config)).unwrap_or_default();
        print(format!("Tool `{name}` of server `{server}` {how}.{serving}"));
        let [old, new] = [old, new].map(text);
        print(TextDiff::from_lines(&old, &new).unified_diff().to_string());
    }
    Ok(names.len())
}

fn text(definition: Option<&Value>) -> String {
    let Some(mut definition) = definition.cloned() else { return String::new() };
    definition.sort_all_objects();
    format!("{definition:#}\n")
}

fn served_by(server: &str, definition: &Value, config: &Config) -> String {
    let mut rules = config.settings.servers[server].tools.iter();
    match rules.position(|rule| rule.patterns.iter().any(|pattern| matches(pattern, definition))) {
        Some(rule) => format!(
            " The rule at {} will serve it.",
            config.source.line_of(&Place::rule(server, rule))
        ),
        None => " No rule matches it, so it will not be served.".into(),
    }
}

/// A script is not asked. Its author reviews the saved file.
fn is_confirmed() -> io::Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(true);
    }
    note("Save these? [y/N]");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
