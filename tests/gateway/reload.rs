//! A changed file, with no restart.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::home::{Home, rule, token};
use super::shop::Shop;
use crate::common::*;

#[test]
fn no_call_fails_while_rules_and_servers_change() {
    let shop = Shop::start();
    let home = Home::of(&shop, &(rule("stock", "read_only = true") + &rule("wait", "")));
    let (gateway, is_done) = (home.serve(), AtomicBool::new(false));
    std::thread::scope(|threads| {
        let waiting = threads.spawn(|| gateway.call("alice", "shop_wait", json!({})));
        for _ in 0..2 {
            threads.spawn(|| {
                while !is_done.load(SeqCst) {
                    assert_eq!(gateway.call("alice", "shop_stock", json!({})), "3 left");
                }
            });
        }
        let changes = threads.spawn(|| {
            wait_until("the slow call runs", || shop.runs.count() == 1);
            gateway.reloads(|| {
                home.set_rules(&(rule("stock", "read_only = true") + &rule("pay", "")))
            });
            // This one takes a new connection.
            gateway.reloads(|| {
                home.edit("funccall.toml", "headers.", "call_timeout = \"59s\"\nheaders.")
            });
        });
        let changed = changes.join();
        is_done.store(true, SeqCst);
        shop.release.add_permits(1);
        changed.unwrap();
        assert_eq!(waiting.join().unwrap(), "waited");
    });
    assert_eq!(gateway.tools("alice"), ["shop_pay", "shop_stock"]);
}

#[test]
fn a_bad_file_leaves_the_old_rules_and_the_console_says_so() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("stock", ""));
    let gateway = home.serve();
    gateway.refuses(|| home.set_rules("[[servers.shop.tools]]\nmatch = \"*\"\n"));
    assert_has(gateway.log(), &["does not say who may call it"]);
    gateway.refuses(|| std::fs::remove_file(home.path.join("funccall.toml")).unwrap());
    assert_eq!(gateway.tools("alice"), ["shop_stock"]);
    assert_has(gateway.page("root", ""), &["the old rules are still in force"]);

    gateway.reloads(|| home.set_rules(&rule("pay", "")));
    assert!(!gateway.page("root", "").contains("old rules"));
    gateway.reloads(|| home.edit(".env", &token("alice"), &token("alice-renewed")));
    assert_eq!(gateway.call("alice", "shop_pay", json!({})), "401");
    assert_eq!(gateway.tools("alice-renewed"), ["shop_pay"]);
}

#[test]
fn limits_breakers_and_sessions_carry_over() {
    let shop = Shop::start();
    let limited = rule("stock", "rate_limit = \"1/30min\"");
    let rules =
        limited + &rule("refuse", "breaker = { failures = 1, open = \"1h\", per = \"tool\" }");
    let home = Home::of(&shop, &rules);
    let gateway = home.serve();
    assert_eq!(gateway.call("alice", "shop_stock", json!({})), "3 left");
    assert_has(gateway.call("alice", "shop_refuse", json!({})), &["outcome_unknown"]);
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let (opened, _) = gateway.mcp(
        &token("alice"),
        &[],
        &json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}),
    );
    let session = [("mcp-session-id", opened["mcp-session-id"].to_str().unwrap())];
    gateway.mcp(
        &token("alice"),
        &session,
        &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
    );

    gateway.reloads(|| {
        home.set_rules(&(rules.replace("auth =", "tags = \"new\"\nauth =") + &rule("pay", "")))
    });
    assert_has(gateway.call("alice", "shop_stock", json!({})), &["rate_limited"]);
    assert_has(gateway.call("alice", "shop_refuse", json!({})), &["unavailable"]);
    let (_, listed) = gateway.mcp(
        &token("alice"),
        &session,
        &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    );
    assert_has(listed.to_string(), &["shop_pay"]);
}

#[test]
fn a_change_that_would_miss_stored_keys_waits_for_a_restart() {
    let shop = Shop::start();
    let keyed = rule("pay", r#"idempotency = { key = "/order", per = "tenant" }"#);
    let home = Home::of(&shop, &keyed);
    let gateway = home.serve();
    let pay = || {
        assert_has(
            gateway.call("alice", "shop_pay", json!({"order": "A", "cents": 1})),
            &["\"order\":\"A\""],
        )
    };
    pay();
    for (rules, why) in [
        (keyed.replace("/order", "/cents"), "has another idempotency `key` or `per`"),
        (keyed.replace("\"tenant\"", "\"caller\""), "so the change waits for a restart"),
        (format!("{keyed}name = \"send\"\n"), "tool `send` was named `shop_pay`"),
        (format!("prefix = \"store\"\n{keyed}"), "tool `store_pay` was named `shop_pay`"),
    ] {
        gateway.refuses(|| home.set_rules(&rules));
        assert_has(gateway.log(), &[why]);
        pay();
    }
    gateway.refuses(|| {
        home.write("funccall.toml", format!("store = \"other.db\"\n{}{keyed}", home.head))
    });
    assert_has(gateway.log(), &["another `store` would miss stored keys"]);
    assert_has(gateway.page("root", ""), &["waits for a restart"]);

    // To take a tool away must never wait, nor be a way around the rule.
    gateway.reloads(|| home.set_rules(&rule("stock", "")));
    gateway.refuses(|| home.set_rules(&keyed.replace("/order", "/cents")));
    gateway.reloads(|| home.set_rules(&keyed));
    pay();
    assert_eq!(shop.runs.count(), 1);
}

#[test]
fn a_rename_does_not_lift_a_switch() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("stock", ""));
    home.succeeds(&["disable", "shop_stock", "--reason", "A drill.", "--as", "root"]);
    let gateway = home.serve();
    gateway.refuses(|| home.set_rules(&format!("prefix = \"\"\n{}", rule("stock", ""))));
    gateway.refuses(|| {
        home.edit("funccall.pins.json", "\"shop\"", "\"store\"");
        home.write(
            "funccall.toml",
            format!("{}{}", home.head, rule("stock", "")).replace("servers.shop", "servers.store"),
        );
    });
    assert_has(
        gateway.log(),
        &["`stock` was named `shop_stock`", "`store_stock` was named `shop_stock`"],
    );
    assert!(gateway.tools("alice").is_empty());
}

#[test]
fn what_is_taken_from_a_user_goes_even_if_the_rest_of_the_change_does_not() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("stock", ""));
    let (gateway, env) = (home.serve(), home.read(".env"));
    let stock = |user| gateway.call(user, "shop_stock", json!({}));
    gateway.refuses(|| home.edit(".env", "ROOT=", "#"));
    assert_eq!([stock("root"), stock("alice")], ["401", "3 left"]);
    gateway.reloads(|| home.write(".env", env));

    let swapped =
        home.read("funccall.toml").replace("[\"shop\"]", "[]").replace("\"approve\"", "\"shop\"");
    gateway.refuses(|| {
        home.write(
            "funccall.toml",
            format!("search = true\n{}", swapped.replace("users.root", "users.admin")),
        )
    });
    assert_eq!(stock("root"), "401");
    assert!(stock("alice").contains("forbidden") && stock("bob").contains("forbidden"));
}
