//! A call's page shows the result that is stored, as far as its reader may see it.

use funccall::console::Console;
use funccall::sqlite::SqliteStore;
use funccall::{Caller, Content, Registry, tool};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::site::*;
use crate::common::*;

/// Give a text back later.
#[tool(auth(signed_in), read_only, background, timeout = "1min")]
async fn later(text: String, times: usize, phone: Option<String>) -> Content {
    Content::new().text(text.repeat(times) + &phone.unwrap_or_default())
}

/// Open an account.
#[tool(auth(signed_in), idempotency(key = number, per = caller, ttl = "1s"))]
async fn open(number: u32, name: String, #[secret] code: Option<String>) -> Value {
    json!({"greeting": format!("Hello, {name}."), "keys": [{"api_key": "k-123"}], "code": code})
}

async fn site() -> (Site, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("db")).await.unwrap();
    (Site::on(Registry::builder().store(store).tools(funccall::tools!(self))), folder)
}

/// Makes the call, and gives the address of its page.
async fn finished(site: &Site, tool: &str, arguments: Value) -> String {
    call(&site.alice().with_jobs("chat"), tool, arguments).await.unwrap();
    site.work().await;
    site.get("sam", "?screen=activity").await.address("call=")
}

#[tokio::test]
async fn a_jobs_result_is_text_and_is_only_for_those_who_see_the_whole_call() {
    let (site, _folder) = site().await;
    let link = finished(&site, "later", json!({"text": HTML, "times": 2})).await;
    let page = site.get("sam", &link).await;
    page.says(200, &[&format!("Result {HTML}{HTML}")]);
    page.lacks("<script");
    for outsider in ["gus", "ann"] {
        site.get(outsider, &link).await.says(200, &["No such call"]);
    }
    let only_jobs = |_| async { Ok(Some(Caller::new("jo").with_permissions(["funccall:jobs"]))) };
    let page =
        send(&Console::new(&site.registry, only_jobs), request("GET", "jo", &link), "").await;
    page.says(200, &["later Succeeded"]);
    page.lacks("Result");
}

#[tokio::test]
async fn a_result_is_bounded_and_redacted_or_else_is_not_shown() {
    let (site, _folder) = site().await;
    let (cut, withheld) =
        ("Result It is long, so this is only its start. €€", "Result It is not shown");
    for (tool, arguments, said) in [
        ("later", json!({"text": "€", "times": 80_000}), cut),
        ("later", json!({"text": "€", "times": 90_000}), withheld),
        (
            "later",
            json!({"text": "Ring ", "times": 1, "phone": "555-0123"}),
            "Result Ring [redacted]",
        ),
        ("later", json!({"text": r#"{"token":"t"}"#, "times": 1}), "Result token [redacted]"),
        ("later", json!({"text": r#"{"token":"t"}"#, "times": 2}), withheld),
        (
            "open",
            json!({"number": 1, "name": "Al"}),
            "greeting Hello, Al. keys 1 api_key [redacted]",
        ),
        ("open", json!({"number": 2, "name": "Al", "code": "c-123"}), withheld),
    ] {
        let page = site.get("sam", &finished(&site, tool, arguments).await).await;
        page.says(200, &[said]);
        assert!(page.html.matches('€').count() < 3000);
        page.lacks("-123");
    }
}

#[tokio::test]
async fn a_settled_call_has_the_result_that_was_given() {
    let (site, _folder) = site().await;
    site.call("charge", json!({"cents": 1})).await.unwrap_err();
    let page = site.act("sam", "?screen=outcomes", "resolve", &[("result", "Receipt 7")]).await;
    page.says(200, &["Result Receipt 7"]);
}

#[tokio::test]
async fn a_call_never_has_the_result_of_a_later_one_with_its_key() {
    let (site, _folder) = site().await;
    let first = finished(&site, "open", json!({"number": 1, "name": "Al"})).await;
    // The database keeps its own time.
    tokio::time::sleep(ms(1100)).await;
    site.call("open", json!({"number": 1, "name": "Bo"})).await.unwrap();
    let page = site.get("sam", &first).await;
    page.says(200, &["name Al"]);
    page.lacks("Hello");
}
