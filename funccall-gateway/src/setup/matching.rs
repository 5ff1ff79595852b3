//! Finds the one rule of each pinned tool.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use wildmatch::WildMatch;

use super::Grant;
use crate::config::{Config, Place, Server, Source, closest};
use crate::pins::{Pins, route};

const MOST_NAMED: usize = 30;

pub fn matches(pattern: &str, definition: &Value) -> bool {
    let pattern = WildMatch::new(pattern);
    ["name", "id"]
        .iter()
        .filter_map(|key| definition[key].as_str())
        .any(|name| pattern.matches(name))
        || route(definition).is_some_and(|route| pattern.matches(&route))
}

pub(super) fn grants(Config { settings, source, .. }: &mut Config, pins: &Pins) -> Vec<Grant> {
    let (mut grants, mut taken) = (Vec::new(), HashMap::new());
    for (name, server) in &settings.servers {
        let Some(pin) = pins.of(name, server) else { continue };
        for (own_name, rule) in rules(name, server, &pin.definitions(), source) {
            let served = server.tools[rule].name.clone().unwrap_or_else(|| {
                match server.prefix.as_ref().unwrap_or(name) {
                    prefix if prefix.is_empty() => own_name.into(),
                    prefix => format!("{prefix}_{own_name}"),
                }
            });
            let grant =
                Grant { server: name.clone(), own_name: own_name.into(), name: served, rule };
            if let Some(other) = taken.insert(grant.name.clone(), grant.place()) {
                let what = format!(
                    "another tool is served as `{}`, by the rule at {}",
                    grant.name,
                    source.line_of(&other)
                );
                source.refuse(
                    &grant.place().at("name"),
                    what,
                    "give one a rule and a `name` of its own",
                );
            }
            grants.push(grant);
        }
    }
    grants
}

/// The position of each matched tool's rule.
fn rules<'a>(
    name: &str,
    server: &Server,
    tools: &BTreeMap<&'a str, &Value>,
    source: &mut Source,
) -> BTreeMap<&'a str, usize> {
    let mut rules = BTreeMap::new();
    for (index, rule) in server.tools.iter().enumerate() {
        for (position, pattern) in rule.patterns.iter().enumerate() {
            let place = Place::rule(name, index).at("match").at(position);
            let found = tools.iter().filter(|(_, definition)| matches(pattern, definition));
            let found: Vec<_> =
                found.map(|(tool, _)| (*tool, *rules.entry(*tool).or_insert(index))).collect();
            if found.is_empty() {
                let what = format!("`{pattern}` matches no pinned tool of server `{name}`");
                source.refuse(&place, what, suggestion(pattern, name, tools));
            } else if let Some((tool, other)) = found.iter().find(|(_, first)| *first != index) {
                let other = source.line_of(&Place::rule(name, *other));
                let what = format!(
                    "tool `{tool}` is matched by two rules: this one, and the one at {other}"
                );
                source.refuse(
                    &place,
                    what,
                    "narrow one of them, so that it is plain which guards apply",
                );
            }
        }
    }
    rules
}

fn suggestion(pattern: &str, server: &str, tools: &BTreeMap<&str, &Value>) -> String {
    let own_name = pattern.strip_prefix(&format!("{server}_")).unwrap_or(pattern);
    if let Some(meant) = closest(own_name, tools.keys().copied()) {
        return format!("write `{meant}`");
    }
    let named = Vec::from_iter(tools.keys().copied().take(MOST_NAMED)).join(", ");
    let more = if tools.len() > MOST_NAMED { ", …" } else { "" };
    format!("if the tool is new, run `funccall pin`. The pins have: {named}{more}")
}
