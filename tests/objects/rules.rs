//! Once one tool of a crate checks ownership, `build()` lists what the others leave uncovered.
#![expect(dead_code, reason = "only the schemas of these types are read")]

use std::collections::HashMap;

use funccall::{Authorized, Caller, Registry, ToolError, Tools, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::orders::*;
use crate::common::*;

fn owns<T: ?Sized>(_: &Caller, _: &T) -> Result<(), ToolError> {
    Ok(())
}

fn is_well_formed<T: ?Sized>(_: &T) -> Result<(), ToolError> {
    Ok(())
}

/// Check by type.
#[tool(auth)]
async fn by_type(_order: Authorized<Order>) {}

/// Check by a fn.
#[tool(auth, check = owns(caller, order_id))]
async fn by_check(caller: &Caller, order_id: String) {}

/// Check something that is no id, and an id without the caller.
#[tool(auth, check = owns(caller, path), check = is_well_formed(shape_id), check = is_well_formed(url))]
async fn no_ownership(caller: &Caller, path: String, shape_id: String, url: String) {}

/// Forget the check.
#[tool(auth)]
async fn get_invoice(_caller: &Caller, _invoice_id: String) {}

/// Need no check.
#[tool(public)]
async fn get_article(_article_id: String) {}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Line {
    product_id: u8,
    seller_id: u8,
    parts: Vec<Line>,
}

#[derive(Deserialize, JsonSchema)]
enum Source {
    Web { urls: Vec<String> },
    Disk { path: String },
}

#[derive(Deserialize, JsonSchema)]
struct Paging {
    after_id: u8,
}

/// Hide names at depth.
#[tool(auth)]
async fn deep(_sources: Option<HashMap<String, Source>>, #[serde(flatten)] _paging: Paging) {}

/// Check one field of several.
#[tool(auth, check = owns(caller, line.product_id))]
async fn partly(caller: &Caller, line: Line) {}

/// Cover whole parameters.
#[tool(auth, check = owns(caller, line))]
async fn wholly(
    caller: &Caller,
    line: Line,
    #[unchecked] _source: Source,
    #[unchecked]
    #[serde(flatten)]
    _paging: Paging,
) {
}

#[derive(Deserialize, JsonSchema)]
#[expect(non_snake_case)]
struct Styles {
    ID: u8,
    URLs: u8,
    XMLPath: u8,
    fileURL: u8,
    #[serde(rename = "order-id")]
    kebab: u8,
    orderIDs: u8,
    USER_IDS: u8,
    id_: u8,
    paid: u8,
    PAID: u8,
    UUIDs: u8,
    curl: u8,
    id_card: u8,
    Android: u8,
}

/// Name things in every style.
#[tool(auth)]
async fn styles(#[serde(flatten)] _all: Styles) {}

/// Each as `tool name`.
fn uncovered(tools: Tools) -> Vec<String> {
    let Err(error) = Db::new().builder(tools).build() else { return Vec::new() };
    let name = |line: &str| {
        let quoted: Vec<_> = line.split('`').collect();
        format!("{} {}", quoted[1], quoted[3])
    };
    error.to_string().lines().skip(1).map(name).collect()
}

#[test]
fn a_forgotten_check_does_not_build_beside_one_that_was_remembered() {
    let tools = funccall::tools!(self::by_type, self::get_invoice, self::get_article);
    let error = Db::new().builder(tools).build().unwrap_err().to_string();
    assert_has(
        &error,
        &["`get_invoice` (", "rules.rs:", "`_invoice_id`, although `by_type`", "`#[unchecked]`"],
    );
    assert!(!error.contains("get_article"));
    assert_eq!(
        uncovered(funccall::tools!(self::by_check, self::get_invoice)),
        ["get_invoice _invoice_id"]
    );
    assert_eq!(
        uncovered(funccall::tools!(self::by_check, self::no_ownership)),
        ["no_ownership shape_id"]
    );
}

#[test]
fn a_crate_that_checks_no_ownership_is_not_stopped() {
    assert!(
        uncovered(funccall::tools!(self::no_ownership, self::get_invoice, self::deep)).is_empty()
    );
}

#[test]
fn fields_are_found_at_any_depth_and_a_check_covers_only_what_it_gets() {
    assert_eq!(
        uncovered(funccall::tools!(self::deep, self::partly, self::wholly)),
        [
            "deep _sources.Disk.path",
            "deep _sources.Web.urls",
            "deep after_id",
            "partly line.parts.productId",
            "partly line.parts.sellerId",
            "partly line.sellerId",
        ]
    );
}

#[test]
fn the_last_word_is_found_in_any_letter_style() {
    let expected = ["ID", "URLs", "USER_IDS", "XMLPath", "fileURL", "id_", "order-id", "orderIDs"];
    assert_eq!(
        uncovered(funccall::tools!(self::by_type, self::styles)),
        expected.map(|name| format!("styles {name}"))
    );
}

/// Forget the check.
#[tool(auth, name = "get_invoice")]
async fn marked(_caller: &Caller, #[unchecked] _invoice_id: String) {}

#[test]
fn a_new_unchecked_is_looser() {
    let manifest = |tools| Registry::builder().tools(tools).build().unwrap().manifest();
    let old = manifest(funccall::tools!(self::get_invoice)).to_string();
    let report = manifest(funccall::tools!(self::marked)).check(&old).unwrap_err();
    assert_has(
        report.to_string(),
        &["Looser:\n  get_invoice: parameter `_invoice_id` plain -> unchecked"],
    );
    assert!(!manifest(funccall::tools!(self::by_check)).to_string().contains("coverage"));
}

#[test]
fn a_committed_manifest_with_coverage_and_a_bound_parameter_checks_clean() {
    let schema = serde_json::json!({"type": "object", "properties": {"owner": {"type": "string"}}});
    let bound = echo("list_repos", schema, &Runs::default()).auth();
    let bound = bound.bind("/owner", |caller| caller.tenant().map(Into::into)).build();
    let builder = Db::new().builder(funccall::tools!(self::by_type, self::marked)).tool(bound);
    let manifest = builder.build().unwrap().manifest();
    let committed = include_str!("../fixtures/coverage-v1/manifest.json");
    assert_has(committed, &[r#""coverage""#, r#""bound""#]);
    manifest.check(committed).unwrap();
}

#[test]
fn another_crates_tools_are_not_stopped() {
    let tools = funccall::tools!(self::by_type, billing);
    let registry = Db::new().builder(tools).build().unwrap();
    assert!(registry.schema("close_books").unwrap()["properties"].get("_ledger_id").is_some());
}
