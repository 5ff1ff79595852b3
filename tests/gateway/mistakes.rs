//! What a wrong config is told.

use super::home::{Home, rule};
use super::shop::Shop;
use crate::common::*;

#[test]
fn a_forgotten_auth_does_not_start() {
    let shop = Shop::start();
    let home = Home::of(&shop, "[[servers.shop.tools]]\nmatch = \"pay\"\n");
    let expected = "\
error: tool `pay` does not say who may call it
  --> funccall.toml:19:1
   |
19 | [[servers.shop.tools]]
   | ^^^^^^^^^^^^^^^^^^^^^^
   |
   = help: write `auth = \"NAME\"` to require that permission, or `public = true` to let anyone call it

funccall.toml has 1 mistake.
";
    for command in
        ["check", "serve --listen 0", "serve --stdio --as alice", "call shop_pay --as alice"]
    {
        assert_eq!(home.fails(&Vec::from_iter(command.split(' '))), expected);
    }
    assert!(shop.runs.count() == 0 && !home.path.join("funccall.db").exists());
}

#[test]
fn every_mistake_is_shown_at_once_at_its_line_with_its_fix() {
    let home = Home::of(&Shop::start(), "");
    let lines = [
        ("api_key = \"marker\"", "unknown key `api_key`", "the keys here are"),
        ("store = \"mysql://app:marker@db/x\"", "this kind of store is not known", "postgres://"),
        ("[users.alice]", "", ""),
        ("token = \"marker-0123456789abcdef\"", "`token` is a secret", "in .env"),
        ("permissions = \"shop\"", "`permissions` must be a list", "files:read"),
        ("[users.bob]", "", ""),
        ("token = \"${NOBODY}\"", "the variable `NOBODY` is not set", "`NOBODY=…`"),
        ("[users.carol]", "", ""),
        ("token = \"${SHORT}\"", "under 32 characters", "openssl rand"),
        ("[users.dave]", "", ""),
        ("token = \"${ALICE}\"", "", ""),
        ("[users.erin]", "", ""),
        ("token = \"${ALICE}\"", "also used at funccall.toml:11", "openssl rand"),
        ("[servers.nowhere]", "does not say where it is", "`command"),
        ("[servers.unpinned]", "has no pins", "funccall pin"),
        ("command = \"true\"", "", ""),
        ("tools = [{ match = \"*\", public = true }]", "", ""),
        ("[servers.shop]", "", ""),
        ("url = \"http://127.0.0.1:1/?key=marker${1}\"", "not a variable's name", "`$${`"),
        ("env = { KEY = \"marker\" }", "takes no `env`", "remove"),
        ("headers = \"Bearer marker\"", "`headers` must be a table", "Authorization"),
        ("[[servers.shop.tools]]", "tool `st*` does not say who may call it", "`public = true`"),
        ("match = [\"st*\", \"shop_wait\"]", "`shop_wait` matches no pinned tool", "write `wait`"),
        ("timeout = \"soon\"", "`timeout` must be a length of time", "\"2s\""),
        ("cache = { ttl = \"1s\" }", "`cache` has no `per`", "per = \"caller\""),
        ("concurrency = -1", "a whole number from 0", "limit = 4"),
        ("[[servers.shop.tools]]", "", ""),
        (
            "match = [\"pay\", \"stock\"]",
            "matched by two rules: this one, and the one at funccall.toml:22",
            "narrow",
        ),
        ("auht = \"shop\"", "unknown key `auht`", "write `auth`"),
        ("public = true", "both `auth` and `public`", "remove"),
        ("rate_limit = \"10 per second\"", "the rate `10 per second`", "\"10/s\""),
        (
            "budget = { rate = \"5/day\", cost = \"/euros\" }",
            "`/euros`, which its schema does not have",
            "cost = ",
        ),
        ("bind.owner = \"{user}\"", "`bind` fills in nothing", "{caller}"),
        ("[[servers.shop.tools]]", "this rule names no tool", "`match"),
        ("auth = {}", "`auth` must state one thing", "signed_in"),
        ("approval.when.at = \"/cents\"", "this condition never holds", "`above`"),
        ("breaker.per = \"user\"", "must be \"caller\" or \"tenant\" or \"tool\"", "Who shares"),
    ];
    home.write("funccall.toml", lines.map(|(line, ..)| line).join("\n"));
    home.write(".env", home.read(".env") + "SHORT=marker\n");
    let report = home.fails(&["check"]);
    let mut errors = report.split("error: ").skip(1);
    for (at, (_, what, fix)) in
        lines.into_iter().enumerate().filter(|(_, (_, what, _))| !what.is_empty())
    {
        assert_has(errors.next().unwrap(), &[what, &format!("--> funccall.toml:{}:", at + 1), fix]);
    }
    assert_eq!(errors.next(), None);
}

#[test]
fn broken_files_are_reported_without_their_secrets() {
    let home = Home::of(&Shop::start(), &rule("pay", ""));
    let good = home.read("funccall.toml");
    for (text, words) in [
        ("[users.a]\ntoken = marker", "funccall.toml:2:9"),
        ("[users.a]\ntoken = \"marker\nx = 1", "funccall.toml:2:"),
        ("[servers.a.env]\nmarker-pasted-alone", "funccall.toml:2:"),
        ("[servers.a.env]\nmarker/in+base64==", "funccall.toml:2:"),
        ("[servers.a]\nurl = \"x\" # marker\nurl = \"marker\"", "duplicate key"),
        ("[servers.a]\ncwd = \"C:\\Users\\marker\"", "a Windows path between single quotes"),
        ("[servers]\na = \"https://marker\"", "`a` must be a table"),
        ("search =\u{a0}true", "no-break space"),
        ("search = true\rstore = false\r[users]\r", "has 1 mistake."),
        ("", "the file names no server"),
    ] {
        home.write("funccall.toml", text);
        assert_has(home.fails(&["check"]), &[words]);
    }
    home.write("funccall.toml", good);
    for line in ["B=marker$x", "B=$marker", "B=\"m$marker\"", "export B = marker${A}"] {
        home.write(".env", format!("A='a$b' # $5\n{line}"));
        assert_has(home.fails(&["check"]), &[".env:2 has a `$`", "single quotes"]);
    }
    home.write(".env", "A=1\nB=marker with a space\n");
    assert_has(home.fails(&["check"]), &[".env:2 is not `NAME=value`"]);
    assert_has(
        home.fails(&["check", "--config", "other.toml"]),
        &["no other.toml", "funccall init"],
    );
}

#[test]
fn a_guard_that_lacks_its_store_or_key_says_what_to_write_in_the_file() {
    let mut home = Home::of(&Shop::start(), &rule("pay", "approval = true\nsecret = \"/order\""));
    assert_has(home.fails(&["check"]), &["add `digest_key = "]);
    home.head.insert_str(0, "store = false\n");
    home.set_rules(&rule("pay", "approval = true"));
    assert_has(home.fails(&["check"]), &["| approval = true", "remove `store = false`"]);
    home.set_rules(
        &(rule("pay", "")
            + &rule(
                "stock",
                "read_only = true\nflow = { result = \"trusted\", sink = \"never\" }",
            )),
    );
    assert_has(home.fails(&["check"]), &["another rule has `flow`", "1 mistake."]);
    home.set_rules(&(rule("pay", "name = \"shop_stock\"") + &rule("stock", "")));
    assert_has(home.fails(&["check"]), &["another tool is served as `shop_stock`"]);
}

#[test]
fn files_as_windows_saves_them_give_the_same_result() {
    let shop = Shop::start();
    let home = Home::of(&shop, &rule("pay", "description = \"Zahlen, in €\""));
    let (clean, names) = (
        home.succeeds(&["list", "--json", "--as", "alice"]),
        ["funccall.toml", ".env", "funccall.pins.json"],
    );
    assert_has(&clean, &["Zahlen, in €"]);
    let texts = names.map(|name| format!("\u{feff}{}", home.read(name).replace('\n', "\r\n")));
    let encodings: [fn(&str) -> Vec<u8>; 2] =
        [|text| text.into(), |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()];
    for encode in encodings {
        names.iter().zip(&texts).for_each(|(name, text)| home.write(name, encode(text)));
        assert_eq!(home.succeeds(&["list", "--json", "--as", "alice"]), clean);
        assert_has(home.succeeds(&["check"]), &["`shop` is up"]);
    }
}
