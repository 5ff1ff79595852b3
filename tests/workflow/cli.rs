//! The approval commands, on the `back_office` example. Each command is a process of its own.

use serde_json::{Value, json};

use crate::common::*;

#[test]
fn requests_are_listed_decided_and_withdrawn() {
    let folder = tempfile::tempdir().unwrap();
    let command = |who: &str, words: &[&str]| {
        let mut command = example("back_office");
        command.current_dir(&folder).args(who.split_whitespace()).args(words);
        command
    };
    let fails = |who: &str, words: &[&str]| {
        let output = command(who, words).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    let run = |who: &str, words: &[&str]| succeeds(&mut command(who, words));
    let alice = "--as alice --tenant acme --permission refund";
    let boss = "--as boss --tenant acme --permission refunds:approve";
    let refund = |order: &str, cents: u64| json!({"order": order, "cents": cents}).to_string();
    for order in ["A", "B", "C\u{1b}[2J\u{202e}"] {
        assert_has(fails(alice, &["call", "refund", &refund(order, 20_000)]), &["approval"]);
    }
    let table = run(boss, &["approvals"]);
    assert_has(&table, &["alice", "refund", "cents", "20000"]);
    assert!(!table.contains(['\u{1b}', '\u{202e}']));
    assert_has(run(boss, &["approvals", "--tool", "other"]), &["No request"]);
    assert_has(run(boss, &["approvals", "--caller", "bob"]), &["No request"]);
    assert_has(fails("", &["approvals"]), &["--as"]);

    let first: Value = run(boss, &["approvals", "--json", "--limit", "2"]).parse().unwrap();
    let cursor = first["next"].as_str().unwrap();
    let rest: Value = run(boss, &["approvals", "--json", "--cursor", cursor]).parse().unwrap();
    let requests = [&first["requests"][0], &first["requests"][1], &rest["requests"][0]];
    let [a, b, c] = requests.map(|request| request["id"].as_str().unwrap());

    assert_has(fails(alice, &["approve", a]), &["someone else"]);
    assert_has(fails(boss, &["approve", a, "--with", r#"{"order":"Z"}"#]), &["cannot be changed"]);
    run(boss, &["approve", a, "--with", r#"{"cents":15000}"#]);
    assert_has(run(alice, &["approval", a]), &["edited", "boss", "15000"]);
    assert_has(run(alice, &["call", "refund", &refund("A", 15_000)]), &["15000"]);
    run(boss, &["reject", b, "Too much."]);
    assert_has(run(alice, &["approval", b, "--json"]), &["rejected", "Too much."]);
    run(boss, &["approve", c]);
    run(alice, &["withdraw", c]);
    assert_has(fails(alice, &["approval", c]), &["no such request"]);
}
