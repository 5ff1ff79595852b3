//! Puts the differences between two manifests in words, the dangerous ones first.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::reading::StoredReading;
use super::schema_changes;
use super::stored::{Stored, StoredTool};
use crate::call::text::excerpt;
use crate::guards::changes::{Change, Changes, Risk, json};
use crate::guards::{Entries, auth};

const LONGEST_LINE: usize = 400;

/// `None` if the two are the same.
pub(super) fn report(old: &Stored, new: &Stored) -> Option<String> {
    let mut changes = registry_changes(old, new);
    for name in old.tools.keys().chain(new.tools.keys()).collect::<BTreeSet<_>>() {
        let found = match (old.tools.get(name), new.tools.get(name)) {
            (Some(old), Some(new)) => tool_changes(name, old, new),
            (None, Some(new)) => {
                let words = format!("new tool, {}", auth::words(name, &new.access));
                vec![Change { risk: Risk::Looser, words }]
            }
            (Some(old), None) if old.guards.idempotency.is_some() => {
                let words = "removed; under a new name it would not find its keys".into();
                vec![Change { risk: Risk::KeysMiss, words }]
            }
            (_, None) => vec![Change { risk: Risk::Other, words: "removed".into() }],
        };
        for Change { risk, words } in found {
            changes.push(Change { risk, words: format!("{name}: {words}") });
        }
    }
    if changes.is_empty() {
        return None;
    }
    changes.sort_by_key(|change| change.risk);
    let mut report = String::from("the tools differ from their manifest");
    for group in changes.chunk_by(|a, b| a.risk == b.risk) {
        report += match group[0].risk {
            Risk::Looser => "\n\nLooser:",
            Risk::KeysMiss => "\n\nOld idempotency keys would miss, so a repeat could run again:",
            Risk::Other => "\n\nOther changes:",
        };
        for change in group {
            let _ = write!(report, "\n  {}", excerpt(&change.words, LONGEST_LINE));
        }
    }
    Some(report)
}

fn registry_changes(old: &Stored, new: &Stored) -> Vec<Change> {
    let mut changes = Vec::new();
    // A policy's code is not in the manifest, so either way it may let more callers in.
    if old.custom_policy != new.custom_policy {
        let what = if new.custom_policy { "now decides" } else { "no longer decides" };
        let words = format!("every tool: a custom policy {what} access");
        changes.push(Change { risk: Risk::Looser, words });
    }
    let (was, is) = (old.shared_middleware, new.shared_middleware);
    if was != is {
        let words = format!("every tool: shared middleware {was} -> {is}");
        changes.push(Change { risk: Risk::looser_if(is < was), words });
    }
    changes
}

fn tool_changes(name: &str, old: &StoredTool, new: &StoredTool) -> Vec<Change> {
    let mut changes =
        Changes { old_schema: &old.schema, new_schema: &new.schema, found: Vec::new() };
    auth::compare(name, &old.access, &new.access, &mut changes);
    // A tool that claims to be harmless is guarded less.
    changes.note(Risk::looser_if(new.read_only), "read_only", old.read_only, new.read_only);
    changes.note(Risk::looser_if(new.idempotent), "idempotent", old.idempotent, new.idempotent);
    changes.note(Risk::looser_if(old.destructive), "destructive", old.destructive, new.destructive);
    changes.note(Risk::looser_if(new.direct), "direct", old.direct, new.direct);
    let (was, is) = (old.errors_change_nothing, new.errors_change_nothing);
    changes.note(Risk::looser_if(is), "errors_change_nothing", was, is);
    // A new tag puts the tool into more toolboxes, and a lost one takes it out of what limits them.
    let tags = |tool: &StoredTool| format!("[{}]", Vec::from_iter(tool.tags.clone()).join(", "));
    changes.note(Risk::Looser, "tags", tags(old), tags(new));
    let risk = Risk::looser_if(!new.not_secret.is_subset(&old.not_secret));
    changes.note(risk, "not_secret", json(&old.not_secret), json(&new.not_secret));
    let risk = Risk::looser_if(!old.bound.is_subset(&new.bound));
    changes.note(risk, "bound", json(&old.bound), json(&new.bound));
    // Its guards were chosen for the request that it used to send.
    let route = |tool: &StoredTool| tool.operation.as_ref().map_or("none".into(), |it| it.route());
    changes.note(Risk::Looser, "operation", route(old), route(new));
    let slashes =
        |tool: &StoredTool| tool.operation.clone().map(|it| it.slashes).unwrap_or_default();
    let (was, is) = (slashes(old), slashes(new));
    changes.note(Risk::looser_if(!is.is_subset(&was)), "allow_slashes", json(&was), json(&is));
    Entries::compare(&old.guards, &new.guards, &mut changes);
    schema_changes::compare(&mut changes);
    StoredReading::compare(&old.reading, &new.reading, &mut changes);
    if old.description != new.description {
        changes.push(Risk::Other, "the description changed".into());
    }
    if old.output_schema != new.output_schema {
        changes.push(Risk::Other, "the output schema changed".into());
    }
    // No difference goes unreported, even one that has no words of its own.
    if changes.found.is_empty() && old != new {
        changes.push(Risk::Other, "its entry changed".into());
    }
    changes.found
}
