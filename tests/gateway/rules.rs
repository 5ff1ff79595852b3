//! Each option of a rule reaches the guard of its name.

use serde_json::{Value, json};

use super::home::{Home, rule};
use super::shop::Shop;
use crate::common::*;

#[test]
fn every_option_is_in_the_manifest() {
    let shop = Shop::start();
    let rules = r#"
[[servers.shop.tools]]
match = "pay"
name = "send_money"
description = "Send it."
auth = { all = ["a", "shop:{name}"] }
errors_change_nothing = true
rate_limit = ["10/s", { rate = "100/min", burst = 20, per = "tenant" }]
timeout = "2s"
idempotency = { key = "/order", per = "tenant", ttl = "2h" }
approval = { by = "approve", ttl = "3h", editable = "cents", when = { at = "/cents", above = 100 } }
budget = { rate = "500/day", cost = "/cents", per = "tool" }
concurrency = { limit = 4, queue = 7 }
breaker = { failures = 6, open = "9s", per = "tool" }
flow = { result = "trusted", sink = { except = ["kind"] } }
bind."/owner" = "{tenant}"
not_secret = "/order"
tags = ["money"]
background = true

[[servers.shop.tools]]
match = "stock"
public = true
read_only = true
retry = { attempts = 5, backoff = "20ms", attempt_timeout = "1s" }
cache = { ttl = "5s", per = "tool" }
concurrency = 2
flow = { result = "untrusted", sink = "never" }

[[servers.shop.tools]]
match = "w*"
auth = true
idempotent = true
destructive = true
retry = true
approval = true
flow = { result = "untrusted", sink = "always" }

[[servers.shop.tools]]
match = "refuse"
auth = { any = ["a", "b"] }
approval = false
flow = { result = "untrusted", sink = "always" }
"#;
    let mut manifest: Value = Home::of(&shop, rules).succeeds(&["manifest"]).parse().unwrap();
    for tool in manifest["tools"].as_object_mut().unwrap().values_mut() {
        tool.as_object_mut().unwrap().retain(|key, _| !key.contains("schema") && key != "reading");
    }
    manifest.sort_all_objects();
    insta::assert_snapshot!(format!("{:#}", manifest["tools"]));
}

#[test]
fn a_condition_holds_what_it_names_and_what_it_cannot_judge() {
    let shop = Shop::start();
    let when = r#"approval.when = { at = "/kind", above = 9007199254740992, below = -0.5 }"#;
    let home = Home::of(&shop, &rule("pay", when));
    let gateway = home.serve();
    let is_held = |kind: Value| {
        gateway.call("alice", "shop_pay", json!({"kind": kind})).contains("approval_required")
    };
    assert_eq!([json!(0), json!(-0.5), json!(1_u64 << 53)].map(is_held), [false; 3]);
    assert_eq!(
        [json!(-1), json!((1_u64 << 53) + 1), json!(1e300), json!("5"), json!([1])].map(is_held),
        [true; 5]
    );
    assert_has(gateway.call("alice", "shop_pay", json!({})), &["approval_required"]);

    gateway.reloads(|| {
        home.set_rules(&rule("pay", r#"approval.when = { at = "/kind", one_of = ["wire", 7] }"#))
    });
    assert_eq!([json!("card"), json!(8)].map(is_held), [false; 2]);
    assert_eq!(
        [json!("wire"), json!(7), json!(7.0), json!(["wire"]), json!(true)].map(is_held),
        [true; 5]
    );
    assert_eq!(shop.runs.count(), 5);
}

#[test]
fn bind_takes_the_caller_the_tenant_or_a_constant() {
    let shop = Shop::start();
    let home = Home::of(
        &shop,
        &rule("pay", r#"bind = { "/owner" = "{tenant}", order = "{caller}", cents = 5 }"#),
    );
    home.succeeds(&["--as", "alice", "call", "shop_pay"]);
    assert_has(
        home.fails(&["call", "shop_pay", r#"{"owner":"other"}"#, "--as", "alice"]),
        &["invalid_arguments"],
    );
    assert_has(
        home.fails(&["call", "shop_pay", "--as", "guest", "--permission", "shop"]),
        &["forbidden"],
    );
    home.edit("funccall.toml", "tenant = \"acme\"", "");
    assert_has(home.succeeds(&["check"]), &["alice (always refused, for want of a `tenant`)"]);
    assert_eq!(shop.runs.all(), [json!({"owner": "acme", "order": "alice", "cents": 5})]);
}

#[test]
fn a_secret_stays_out_of_the_log_the_console_and_the_store() {
    let shop = Shop::start();
    let mut home = Home::of(&shop, "");
    home.head.insert_str(0, "digest_key = \"${SECRET}\"\nredact_keys = [\"owner\"]\n");
    home.set_rules(&rule("pay", "secret = \"/order\"\napproval = true"));
    let gateway = home.serve();
    assert_has(
        gateway.call("alice", "shop_pay", json!({"order": "marker-1", "owner": "marker-2"})),
        &["approval_required"],
    );
    assert_has(gateway.page("alice", ""), &["shop_pay", "redacted"]);
    let stored = ["funccall.db", "funccall.db-wal"]
        .map(|name| std::fs::read(home.path.join(name)).unwrap())
        .concat();
    assert!(!String::from_utf8_lossy(&stored).contains("marker-1"));
}

#[test]
fn check_says_who_may_call_what_and_the_commands_take_the_files_users() {
    let shop = Shop::start();
    let rules = rule("pay", "approval.by = \"approve\"")
        + "[[servers.shop.tools]]\nmatch = \"stock\"\npublic = true\n"
        + "[[servers.shop.tools]]\nmatch = \"wait\"\nauth = \"typo\"\napproval.by = \"typo\"\n";
    let home = Home::of(&shop, &rules);
    let expected = "\
Server `shop` is up. Not served, since no rule matches: 1 tool.
  shop_pay    alice (waits for bob, who cannot approve their own)
  shop_stock  anyone, with no token
  shop_wait   no user of the file (waits for `typo`, which no user of the file holds)

funccall.toml has no mistakes, and serves 3 tools.
";
    assert_eq!(home.succeeds(&["check"]), expected);
    let config = home.path.join("funccall.toml");
    let elsewhere = Home::empty();
    assert_has(
        elsewhere.succeeds(&["list", "--as", "alice", "--config", config.to_str().unwrap()]),
        &["shop_pay"],
    );
    assert!(!home.succeeds(&["list", "--as", "bob"]).contains("shop_pay"));
    assert_has(home.run(&["list", "--as", "eve"]).err, &["no user `eve`", "alice, bob, root"]);
    assert_has(
        home.run(&["list", "--as", "bob", "--permission", "shop"]).err,
        &["leave out `--permission`"],
    );
    assert_has(elsewhere.succeeds(&["approve", "--help"]), &["--with"]);

    let gateway = home.serve();
    assert_eq!(gateway.call_with("", "shop_stock", json!({})), "3 left");
    assert_has(gateway.call("bob", "shop_pay", json!({})), &["forbidden"]);
    assert_has(gateway.call("alice", "shop_refuse", json!({})), &["-32602"]);
    assert_eq!(gateway.call("eve", "shop_stock", json!({})), "401");
}

#[test]
fn search_takes_the_place_of_the_list() {
    let shop = Shop::start();
    let mut home = Home::of(&shop, "");
    home.head.insert_str(0, "search = true\n");
    home.set_rules(&rule("*", ""));
    let gateway = home.serve();
    assert_eq!(gateway.tools("alice").len(), 2);
    assert_has(gateway.call("alice", "search_tools", json!({"query": "count"})), &["shop_stock"]);
    assert_eq!(
        gateway.call("alice", "call_tool", json!({"name": "shop_stock", "arguments": {}})),
        "3 left"
    );
}
