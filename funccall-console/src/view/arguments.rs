//! A call's arguments or its result, as a table.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::value::RawValue;

use super::text::shown;
use crate::link::Link;

/// Below this, a table would be too narrow to read, so the value is shown as JSON.
const DEEPEST_TABLE: usize = 3;
const LONGEST_SUMMARY: usize = 80;
/// A table can be dozens of times the size of its JSON, and a list has many.
const MOST_KIB_IN_A_LIST: usize = 8;

pub(crate) const REDACTED: &str = "[redacted]";

/// Values stay text, so that no number is rounded on its way to the reader.
pub(crate) type Members<'a> = BTreeMap<String, &'a RawValue>;

pub(crate) fn members(json: &str) -> Option<Members<'_>> {
    serde_json::from_str(json).ok()
}

pub(crate) fn fit_in_a_list(json: &str) -> bool {
    json.len() <= MOST_KIB_IN_A_LIST * 1024
}

/// Stands in for arguments that do not fit in a list.
pub(crate) fn left_out(own_page: &Link) -> Markup {
    html! {
        p.notice.warning {
            "The arguments are longer than " (MOST_KIB_IN_A_LIST) " KiB, so this list leaves them out. "
            a href=(own_page) { "Read them in full and decide" }
        }
    }
}

/// Every argument in full: what a person approves is never cut short.
pub(crate) fn table(json: &str) -> Markup {
    html! {
        div.arguments {
            @if json == "{}" { p.muted { "No arguments." } } @else { (value(json, 0)) }
        }
        @if json.contains(&format!("\"{REDACTED}\"")) {
            p.notice.warning {
                "This page hides each value that reads " code { (REDACTED) } ". The call has the real one."
            }
        }
    }
}

/// A table for a JSON object or list, and anything else as it is.
pub(crate) fn text_or_table(text: &str) -> Markup {
    html! {
        @if rows(text).is_empty() { p.text { (shown(text)) } } @else { div.arguments { (value(text, 0)) } }
    }
}

fn value(json: &str, depth: usize) -> Markup {
    if let Ok(text) = serde_json::from_str::<String>(json) {
        return html! { @if text.is_empty() { code { "\"\"" } } @else { span.text { (shown(&text)) } } };
    }
    let rows = if depth < DEEPEST_TABLE { rows(json) } else { Vec::new() };
    html! {
        @if rows.is_empty() {
            code { (shown(json)) }
        } @else {
            table {
                @for (name, member) in &rows {
                    tr { th scope="row" { (shown(name)) } td { (value(member.get(), depth + 1)) } }
                }
            }
        }
    }
}

/// An object's members by name, or an array's items by number.
fn rows(json: &str) -> Vec<(String, &RawValue)> {
    if let Some(members) = members(json) {
        return members.into_iter().collect();
    }
    let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
    items.into_iter().enumerate().map(|(at, item)| ((at + 1).to_string(), item)).collect()
}

/// The start of the arguments, for one line of a list.
pub(crate) fn summary(json: &str) -> Markup {
    let pair = |(name, value): (String, &RawValue)| format!("{name}: {}", value.get());
    let line = rows(json).into_iter().map(pair).collect::<Vec<_>>().join(", ");
    match line.char_indices().nth(LONGEST_SUMMARY) {
        Some((end, _)) => html! { (shown(&line[..end])) "…" },
        None => shown(&line),
    }
}
