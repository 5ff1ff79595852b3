//! Outages, secrets, metrics, stdio and stopping.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use super::home::{Home, Serving, rule, token};
use super::shop::Shop;
use crate::common::*;

#[test]
fn a_server_that_is_down_is_named_and_stops_no_other() {
    let (shop, other) = (Shop::start(), Shop::start());
    let second =
        format!("[servers.other]\nurl = \"{}\"\nheaders.x-key = \"${{KEY}}\"\n", other.url);
    let home = Home::of(
        &shop,
        &(rule("stock", "") + &second + &rule("stock", "").replace("shop.", "other.")),
    );
    other.is_down.store(true, SeqCst);
    assert_has(
        home.succeeds(&["check"]),
        &["Server `shop` is up", "Server `other` is down", "[redacted x-key]"],
    );

    let gateway = home.serve();
    assert_eq!(gateway.call("alice", "shop_stock", json!({})), "3 left");
    assert_has(gateway.call("alice", "other_stock", json!({})), &["unavailable"]);
    assert_has(
        gateway.page("root", "screen=tools"),
        &["other</bdi></code><bdi> is down", "HTTP 503"],
    );
    let approvers = gateway.page("bob", "");
    assert!(
        approvers.contains("other</bdi></code><bdi> is down") && !approvers.contains("HTTP 503")
    );

    other.is_down.store(false, SeqCst);
    gateway.wait_for("Server `other` is up", 1);
    assert_eq!(gateway.call("alice", "other_stock", json!({})), "3 left");
    assert!(!gateway.page("root", "").contains("is down"));
}

#[test]
fn what_a_server_repeats_of_its_secrets_is_taken_out() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("refuse", ""));
    let gateway = home.serve();
    assert_has(
        gateway.call("alice", "shop_refuse", json!({})),
        &["the key [redacted x-key] has expired"],
    );
    assert_has(gateway.page("root", "screen=activity"), &["shop_refuse"]);
    assert_eq!([".env", "funccall.db", "funccall.db-wal"].map(|name| home.mode(name)), [0o600; 3]);

    let child = "[servers.child]\ncommand = \"sh\"\nargs = [\"-c\", \"echo bad $KEY $ALICE. >&2\"]\nenv.KEY = \"${KEY}\"\n";
    home.set_rules(child);
    assert_has(home.succeeds(&["check"]), &["Server `child` is down", "bad [redacted $KEY] ."]);
}

#[test]
fn a_slow_start_shows_progress() {
    let home = Home::empty();
    home.write("funccall.toml", "[servers.slow]\ncommand = \"sleep\"\nargs = [\"600\"]\n");
    Serving::start(home.command(&["pin"])).wait_for("Waiting for server `slow`", 1);
}

#[test]
fn health_is_open_and_metrics_need_a_permission() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("stock", ""));
    let gateway = home.serve();
    assert!(gateway.url.starts_with("http://127.0.0.1:"));
    gateway.call("alice", "shop_stock", json!({}));
    assert_eq!(gateway.call_with("", "shop_stock", json!({})), "401");
    assert_eq!(gateway.http("/health", &[], None).2, "ok\n");
    let metrics = |user| {
        gateway.http("/metrics", &[("authorization", &format!("Bearer {}", token(user)))], None)
    };
    assert_has(metrics("root").2, &["funccall_calls{", "shop_stock", "_bucket{"]);
    assert_eq!(
        [metrics("eve").0, metrics("alice").0, gateway.http("/metrics", &[], None).0],
        [403; 3]
    );
    let port = gateway.url.rsplit(':').next().unwrap();
    assert_has(home.fails(&["serve", "--listen", port]), &["cannot listen", "--listen"]);
}

#[test]
fn sigterm_lets_a_running_call_finish() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("wait", ""));
    let mut gateway = home.serve();
    std::thread::scope(|threads| {
        let call = threads.spawn(|| gateway.call("alice", "shop_wait", json!({})));
        wait_until("the call runs", || shop.runs.count() == 1);
        gateway.terminate();
        gateway.wait_for("Waiting for running calls", 1);
        shop.release.add_permits(1);
        assert_eq!(call.join().unwrap(), "waited");
    });
    assert!(gateway.child.wait().unwrap().success());
    assert_has(home.serve().page("root", "screen=activity"), &["shop_wait", "Succeeded"]);
}

#[test]
fn a_desktop_user_is_asked_in_their_client_follows_the_file_and_is_drained() {
    let shop = Shop::start();
    let home = Home::of(&shop, &(rule("pay", "approval = true") + &rule("wait", "")));
    let config = home.path.join("funccall.toml");
    let mut command =
        home.command(&["serve", "--stdio", "--as", "alice", "--config", config.to_str().unwrap()]);
    command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut gateway = Serving::start(command);
    let (mut input, output) =
        (gateway.child.stdin.take().unwrap(), gateway.child.stdout.take().unwrap());
    let mut answers =
        BufReader::new(output).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
    let mut next = || answers.find(|message| message.get("id").is_some()).unwrap();
    let mut send = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        writeln!(input, "{message}").unwrap();
    };
    let call = |id: u8, name: &str| json!({"id": id, "method": "tools/call", "params": {"name": name, "arguments": {}}});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"}});
    send(json!({"id": 0, "method": "initialize", "params": params}));
    next();
    send(json!({"method": "notifications/initialized"}));

    send(call(1, "shop_pay"));
    let question = next();
    assert_eq!((&question["method"], shop.runs.count()), (&json!("elicitation/create"), 0));
    send(
        json!({"id": question["id"], "result": {"action": "accept", "content": {"confirm": true}}}),
    );
    assert_eq!(next()["result"]["content"][0]["text"], "{}");

    send(call(2, "shop_wait"));
    wait_until("the call runs", || shop.runs.count() == 2);
    gateway.reloads(|| home.edit("funccall.toml", "permissions = [\"shop\"]", ""));
    send(call(3, "shop_pay"));
    assert_has(next().to_string(), &["forbidden"]);

    gateway.terminate();
    gateway.wait_for("Waiting for running calls", 1);
    shop.release.add_permits(1);
    assert_eq!(next()["result"]["content"][0]["text"], "waited");
    assert!(gateway.child.wait().unwrap().success());
}
