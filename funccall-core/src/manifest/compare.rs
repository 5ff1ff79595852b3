//! Puts the differences between two manifests in words, the dangerous ones first.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Duration;

use serde_json::Value;

use super::stored::{Stored, StoredRate, StoredTool};
use crate::Access;
use crate::access::Rule;
use crate::text::excerpt;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    Looser,
    KeysMiss,
    Other,
}

type Changes = Vec<(Risk, String)>;

pub(super) fn report(old: &Stored, new: &Stored) -> Option<String> {
    let mut changes = Changes::new();
    if old.custom_policy != new.custom_policy {
        let what = if new.custom_policy { "now decides" } else { "no longer decides" };
        changes.push((Risk::Looser, format!("every tool: a custom policy {what} access")));
    }
    let (was, is) = (old.shared_middleware, new.shared_middleware);
    if was != is {
        changes.push((risk(is < was), format!("every tool: shared middleware {was} -> {is}")));
    }
    for name in old.tools.keys().chain(new.tools.keys()).collect::<BTreeSet<_>>() {
        let found = match (old.tools.get(name), new.tools.get(name)) {
            (Some(old), Some(new)) => tool_changes(name, old, new),
            (_, Some(new)) => {
                vec![(Risk::Looser, format!("new tool, {}", access(name, &new.access)))]
            }
            (Some(StoredTool { idempotency: Some(_), .. }), _) => {
                vec![(
                    Risk::KeysMiss,
                    "removed; under a new name it would not find its keys".into(),
                )]
            }
            _ => vec![(Risk::Other, "removed".into())],
        };
        changes.extend(found.into_iter().map(|(risk, words)| (risk, format!("{name}: {words}"))));
    }
    changes.sort_by_key(|(risk, _)| *risk);
    let mut report = String::from("the tools differ from their manifest");
    for group in changes.chunk_by(|a, b| a.0 == b.0) {
        report += match group[0].0 {
            Risk::Looser => "\n\nLooser:",
            Risk::KeysMiss => "\n\nOld idempotency keys would miss, so a repeat could run again:",
            Risk::Other => "\n\nOther changes:",
        };
        for (_, words) in group {
            let _ = write!(report, "\n  {}", excerpt(words, 400));
        }
    }
    (!changes.is_empty()).then_some(report)
}

fn risk(is_looser: bool) -> Risk {
    if is_looser { Risk::Looser } else { Risk::Other }
}

fn tool_changes(name: &str, old: &StoredTool, new: &StoredTool) -> Changes {
    let mut changes = Changes::new();
    let mut note = |risk: Risk, what: &str, was: String, is: String| {
        if was != is {
            changes.push((risk, format!("{what}{was} -> {is}")));
        }
    };
    note(
        risk(!implies(&new.access, &old.access)),
        "",
        access(name, &old.access),
        access(name, &new.access),
    );
    for (what, was, is, looser) in [
        ("read_only ", old.read_only, new.read_only, true),
        ("idempotent ", old.idempotent, new.idempotent, true),
        ("destructive ", old.destructive, new.destructive, false),
    ] {
        note(risk(is == looser), what, was.to_string(), is.to_string());
    }
    for (what, was, is) in [
        ("rate_limit ", &old.rate_limits, &new.rate_limits),
        ("budget ", &old.budgets, &new.budgets),
    ] {
        let is_kept = |was: &StoredRate| is.iter().any(|is| is_as_tight(is, was));
        note(risk(!was.iter().all(is_kept)), what, rates(was), rates(is));
    }
    let longer =
        |was: Option<u64>, is: Option<u64>| risk(is.unwrap_or(u64::MAX) > was.unwrap_or(u64::MAX));
    note(
        longer(old.timeout_ms, new.timeout_ms),
        "timeout ",
        duration(old.timeout_ms),
        duration(new.timeout_ms),
    );
    let [was, is] =
        [old, new].map(|tool| tool.concurrency.as_ref().map(|gate| u64::from(gate.running)));
    note(longer(was, is), "concurrency ", json(&old.concurrency), json(&new.concurrency));
    let [was, is] = [old, new]
        .map(|tool| Some(tool.retry.as_ref().map_or(1, |retry| u64::from(retry.attempts))));
    note(longer(was, is), "retry ", json(&old.retry), json(&new.retry));

    match (&old.approval, &new.approval) {
        (Some(was), Some(is)) => {
            let or = |text: &Option<String>, none: &str| text.clone().unwrap_or(none.into());
            note(
                risk(is.when.is_some()),
                "approval when ",
                or(&was.when, "always"),
                or(&is.when, "always"),
            );
            note(
                risk(was.by.is_some()),
                "approval by ",
                or(&was.by, "the caller"),
                or(&is.by, "the caller"),
            );
            note(
                risk(is.ttl_ms > was.ttl_ms),
                "approval ttl ",
                duration(Some(was.ttl_ms)),
                duration(Some(is.ttl_ms)),
            );
        }
        (was, is) => note(risk(is.is_none()), "approval ", json(was), json(is)),
    }
    match (&old.idempotency, &new.idempotency) {
        (Some(was), Some(is)) => {
            note(Risk::KeysMiss, "idempotency key ", was.key.clone(), is.key.clone());
            note(
                Risk::KeysMiss,
                "idempotency per ",
                was.per.as_str().into(),
                is.per.as_str().into(),
            );
            note(
                Risk::KeysMiss,
                "key covers a secret ",
                was.uses_digest_key.to_string(),
                is.uses_digest_key.to_string(),
            );
            note(
                risk(is.ttl_ms < was.ttl_ms),
                "idempotency ttl ",
                duration(Some(was.ttl_ms)),
                duration(Some(is.ttl_ms)),
            );
            for parameter in was.parameters.iter().filter(|_| was.key == is.key) {
                let [was, is] = [old, new].map(|tool| {
                    spelling(tool.schema["properties"].get(parameter).unwrap_or(&tool.schema))
                });
                note(
                    Risk::KeysMiss,
                    &format!("key parameter `{parameter}` "),
                    json(&was),
                    json(&is),
                );
            }
        }
        (was, is) => note(risk(is.is_none()), "idempotency ", json(was), json(is)),
    }

    for (what, was, is) in
        [("check", &old.checks, &new.checks), ("middleware", &old.middleware, &new.middleware)]
    {
        let count = |all: &[String], one: &String| all.iter().filter(|other| *other == one).count();
        let lost: BTreeSet<_> = was.iter().filter(|one| count(is, one) < count(was, one)).collect();
        if lost.is_empty() && was != is {
            changes
                .push((Risk::Other, format!("{what} [{}] -> [{}]", was.join(", "), is.join(", "))));
        }
        changes.extend(
            lost.into_iter().map(|one| (Risk::Looser, format!("{what} `{one}` was removed"))),
        );
    }
    schema_changes("", [&old.schema, &new.schema], None, &mut changes);
    for (what, differs) in [
        ("description", old.description != new.description),
        ("output schema", old.output_schema != new.output_schema),
    ] {
        changes.extend(differs.then(|| (Risk::Other, format!("the {what} changed"))));
    }
    if changes.is_empty() && old != new {
        changes.push((Risk::Other, "its entry changed".into()));
    }
    changes
}

/// Whether everyone whom `new` lets in was let in by `old`.
fn implies(new: &Rule, old: &Rule) -> bool {
    let old_allows =
        |held: &[String]| Access(old.clone()).is_met_by(|name| held.iter().any(|one| one == name));
    match new {
        Rule::Public => *old == Rule::Public,
        Rule::SignedIn => old_allows(&[]),
        Rule::All(names) => old_allows(names),
        Rule::Any(names) => names.chunks(1).all(old_allows),
    }
}

fn is_as_tight(new: &StoredRate, old: &StoredRate) -> bool {
    let per_period = |a: &StoredRate, b: &StoredRate| u128::from(a.count) * u128::from(b.period_ms);
    new.cost == old.cost
        && new.per.breadth() >= old.per.breadth()
        && new.burst <= old.burst
        && per_period(new, old) <= per_period(old, new)
}

/// Compares schemas keyword by keyword. What is not known to tighten counts as looser.
///
/// With an `owner`, the keys are the names of that new schema's properties.
fn schema_changes(
    path: &str,
    [old, new]: [&Value; 2],
    owner: Option<&Value>,
    changes: &mut Changes,
) {
    let keys: BTreeSet<_> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys()).collect();
    for key in keys.into_iter().filter(|key| old.get(key) != new.get(key)) {
        let (was, is, here) = (&old[key], &new[key], format!("{path}/{key}"));
        if was.is_object() && is.is_object() && (owner.is_some() || key != "default") {
            let owner = Some(new).filter(|_| owner.is_none() && key == "properties");
            schema_changes(&here, [was, is], owner, changes);
            continue;
        }
        let within = |a: &Value, b: &Value| {
            a.as_array().zip(b.as_array()).is_some_and(|(a, b)| a.iter().all(|one| b.contains(one)))
        };
        let is_looser = match key.as_str() {
            _ if owner.is_some() => {
                !is.is_null() || owner.is_some_and(|owner| owner["additionalProperties"] != false)
            }
            "description" | "title" | "examples" | "default" => false,
            "properties" | "patternProperties" | "prefixItems" => true,
            _ if was.is_null() => false,
            _ if is.is_null() => true,
            "enum" => !within(is, was),
            "required" => !within(was, is),
            key if key.starts_with("max") || key == "exclusiveMaximum" => {
                is.as_f64() > was.as_f64()
            }
            key if key.starts_with("min") || key == "exclusiveMinimum" => {
                is.as_f64() < was.as_f64()
            }
            _ => true,
        };
        changes.push((risk(is_looser), format!("schema {here}: {} -> {}", json(was), json(is))));
    }
}

/// The parts of a schema that decide how a value is spelt in a key.
fn spelling(schema: &Value) -> Value {
    let mut parts = serde_json::Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let each = |all: &serde_json::Map<String, Value>| {
            all.iter().map(|(name, one)| (name.clone(), spelling(one))).collect()
        };
        parts.insert(
            keyword.clone(),
            match (keyword.as_str(), value) {
                ("type" | "format" | "default" | "const" | "enum", _) => value.clone(),
                ("properties", Value::Object(all)) => each(all),
                ("anyOf" | "oneOf" | "prefixItems", Value::Array(all)) => {
                    all.iter().map(spelling).collect()
                }
                ("items", _) => spelling(value),
                _ => continue,
            },
        );
    }
    parts.sort_keys();
    parts.into()
}

fn access(tool: &str, rule: &Rule) -> String {
    let access = Access(rule.clone());
    if access == Access::permission(tool) { "auth".into() } else { access.to_string() }
}

fn rates(rates: &[StoredRate]) -> String {
    let words = rates.iter().map(|rate| {
        let period = duration(Some(rate.period_ms));
        let cost = rate.cost.as_ref().map(|cost| format!(" of {cost}")).unwrap_or_default();
        format!(
            "{}/{}{cost} per {} (burst {})",
            rate.count,
            period
                .strip_prefix('1')
                .filter(|unit| unit.chars().all(char::is_alphabetic))
                .unwrap_or(&period),
            rate.per.as_str(),
            rate.burst
        )
    });
    if rates.is_empty() { "none".into() } else { words.collect::<Vec<_>>().join(" and ") }
}

fn duration(millis: Option<u64>) -> String {
    millis.map_or("none".into(), |millis| {
        humantime::format_duration(Duration::from_millis(millis)).to_string()
    })
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).ok().filter(|text| text != "null").unwrap_or("none".into())
}
