//! An approved call runs by itself.

use serde_json::json;

use super::home::{Home, job_in, rule, token};
use super::shop::Shop;
use crate::common::*;

const HELD: &str = "approval.by = \"approve\"";

#[test]
fn it_runs_with_the_permissions_that_the_file_has_then() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("pay", HELD));
    let gateway = home.serve();
    let job = job_in(&gateway.call("alice", "shop_pay", json!({"cents": 1})));
    assert_eq!(shop.runs.count(), 0);
    gateway.approve(&token("bob"));
    assert_eq!(gateway.call("alice", "get_result", job), r#"{"cents":1}"#);

    let job = job_in(&gateway.call("alice", "shop_pay", json!({"cents": 2})));
    gateway.reloads(|| home.edit("funccall.toml", "permissions = [\"shop\"]", "permissions = []"));
    gateway.approve(&token("bob"));
    let shown = || home.succeeds(&["job", job["id"].as_str().unwrap(), "--as", "root"]);
    wait_until("it is refused", || shown().contains("forbidden"));
    assert_eq!(shop.runs.count(), 1);
}

#[test]
fn an_issuers_user_keeps_what_they_asked_with_and_a_removed_user_does_not() {
    let shop = Shop::start();
    let mut home = Home::of(&shop, "");
    let sign_in = r#"sign_in = { issuer = "https://login.example.com", audience = "https://tools.example.com/mcp", secret = "${SECRET}", tenant_claim = "org", scopes = ["shop"] }"#;
    home.head.insert_str(0, sign_in);
    home.set_rules(&rule("pay", HELD));
    let signed = |id: &str, scope: &str| {
        let exp = jsonwebtoken::get_current_timestamp() + 600;
        let claims = json!({"iss": "https://login.example.com", "aud": "https://tools.example.com/mcp", "sub": id, "org": "acme", "scope": scope, "exp": exp});
        let key = jsonwebtoken::EncodingKey::from_secret(token("the-issuer").as_bytes()).unwrap();
        jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap()
    };
    let gateway = home.serve();
    let (status, headers, _) = gateway.http("/mcp", &[], Some("{}"));
    assert_eq!(status, 401);
    assert_has(
        headers["www-authenticate"].to_str().unwrap(),
        &["resource_metadata", "scope=\"shop\""],
    );
    assert_has(
        gateway.http("/.well-known/oauth-protected-resource/mcp", &[], None).2,
        &["login.example.com"],
    );
    assert_eq!(gateway.call_with(&signed("alice", "shop"), "shop_pay", json!({})), "401");

    let job = job_in(&gateway.call_with(&signed("carol", "shop"), "shop_pay", json!({"cents": 1})));
    gateway.approve(&signed("dave", "approve"));
    assert_eq!(gateway.call_with(&signed("carol", "shop"), "get_result", job), r#"{"cents":1}"#);

    let job = job_in(&gateway.call("alice", "shop_pay", json!({"cents": 2})));
    gateway.reloads(|| home.edit("funccall.toml", "[users.alice]", "[users.alicia]"));
    gateway.approve(&token("bob"));
    let shown = || home.succeeds(&["job", job["id"].as_str().unwrap(), "--as", "root"]);
    wait_until("it is refused", || shown().contains("forbidden"));
    assert_eq!(shop.runs.count(), 1);
}

#[test]
fn a_user_whose_client_cannot_ask_confirms_in_the_console_or_by_a_command() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("pay", "approval = true"));
    let gateway = home.serve();
    let job = job_in(&gateway.call("alice", "shop_pay", json!({"cents": 1})));
    gateway.approve(&token("alice"));
    assert_eq!(gateway.call("alice", "get_result", job), r#"{"cents":1}"#);

    let job = job_in(&gateway.call("alice", "shop_pay", json!({"cents": 2})));
    assert_has(
        home.fails(&["approve", job["id"].as_str().unwrap(), "--as", "bob"]),
        &["`approvals` lists"],
    );
    home.succeeds(&["approve", job["id"].as_str().unwrap(), "--as", "alice"]);
    assert_eq!(gateway.call("alice", "get_result", job), r#"{"cents":2}"#);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_share_postgresql() {
    let (shop, postgres) = (Shop::start(), servers::Server::postgres());
    let mut home = Home::of(&shop, "");
    home.head.insert_str(0, "store = \"${DATABASE}\"\n");
    home.set_rules(&rule(
        "pay",
        &format!("{HELD}\nbudget = {{ rate = \"10/day\", cost = \"/cents\" }}"),
    ));
    let env = home.read(".env");
    home.write(
        ".env",
        format!("{env}DATABASE=postgres://app:marker@127.0.0.1:{}/app\n", postgres.port),
    );
    assert_has(home.fails(&["serve", "--listen", "0"]), &["the store cannot be opened"]);

    home.write(".env", format!("{env}DATABASE={}\n", postgres.url()));
    let (one, other) = (home.serve(), home.serve());
    let job = job_in(&one.call("alice", "shop_pay", json!({"cents": 6})));
    other.approve(&token("bob"));
    assert_eq!(other.call("alice", "get_result", job.clone()), r#"{"cents":6}"#);
    assert_eq!(one.call("alice", "get_result", job), r#"{"cents":6}"#);
    assert!(shop.runs.count() == 1 && !home.path.join("funccall.db").exists());
}
