//! Tools that take every ordinary kind of Rust type.
#![allow(dead_code, unused_variables)]

use std::collections::{BTreeSet, HashMap};

use funccall::{Caller, Registry, Toolbox, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

macro_rules! types {
    ($($item:item)*) => {$(#[derive(Debug, Deserialize, JsonSchema)] $item)*};
}

types! {
    struct Place { lat: f64, lon: f64 }
    enum Seat {
        /// Easy to leave.
        Aisle,
        /// Has a view.
        Window,
    }
    struct Paging { #[serde(default)] offset: u32, cursor: Option<String> }
    struct Tree { label: String, children: Vec<Tree> }
    enum External { Stop, Move { metres: u8 }, Say(String) }
    #[serde(tag = "kind")]
    enum Internal { Card { last4: String, #[serde(default)] saved: bool }, Cash }
    #[serde(tag = "t", content = "c")]
    enum Adjacent { Days(u8), Never }
    #[serde(untagged)]
    enum Untagged { Id(u32), Name(String) }
}

fn twenty() -> u32 {
    20
}

/// Plan a route.
#[tool(public)]
fn route(
    /// Where it starts.
    from: Place,
    /// Where it ends.
    to: Place,
) {
}

/// Turn to a page.
#[tool(public)]
fn page(number: u32, size: u8, offset: usize) {}

/// Store anything.
#[tool(public)]
fn store(data: Value, more: Vec<Value>) {}

/// Filter by tags.
#[tool(public)]
fn filter(tags: Option<Vec<String>>) {}

/// Book a seat.
#[tool(public)]
fn book(seat: Seat) {}

/// Say how long the server has run.
#[tool(public, read_only)]
fn uptime() {}

/// Set labels.
#[tool(public)]
fn label(pairs: HashMap<String, String>) {}

/// Click a point.
#[tool(public)]
fn click(at: (u32, u32)) {}

/// Rank a name.
#[tool(public)]
fn rank(entry: (u32, String)) {}

/// Take each of serde's enum forms.
#[tool(public)]
fn enums(a: External, b: Internal, c: Adjacent, d: Untagged, e: Option<Seat>) {}

/// Search, with defaults at several depths.
#[tool(public)]
fn search(
    #[serde(default = "twenty")] limit: u32,
    #[serde(flatten)] paging: Paging,
    more: Vec<Paging>,
    near: Option<Place>,
) -> String {
    format!("{limit} {paging:?} {more:?} {near:?}")
}

/// Pay, with a union at the root.
#[tool(public)]
fn pay(cents: u64, #[serde(flatten)] method: Internal) {}

/// Plant a tree.
#[tool(public)]
fn plant(tree: Tree) {}

/// Take values with formats and constraints.
#[tool(public)]
fn schedule(
    id: uuid::Uuid,
    at: chrono::DateTime<chrono::Utc>,
    day: chrono::NaiveDate,
    local: Option<chrono::NaiveDateTime>,
    #[schemars(length(min = 2, max = 8), regex(pattern = "^[a-z]+$"))] code: String,
    #[schemars(length(min = 2))] rooms: BTreeSet<u8>,
) {
}

pub fn toolbox() -> Toolbox {
    Registry::builder().tools(funccall::tools!(self)).build().unwrap().toolbox(&Caller::anonymous())
}
