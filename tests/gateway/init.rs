//! `funccall init`, from the files that clients write.

use serde_json::json;

use super::home::{Home, program, rule};
use super::shop::{KEY, Shop};
use crate::common::*;

/// A stdio server that starts only if it is given `$EXPECTED` and `$1` unchanged. It is another gateway.
fn child(shop: &Shop, home: &Home, value: &str) -> Home {
    let inner = Home::of(shop, &(rule("stock", "read_only = true") + &rule("pay", "")));
    inner.edit("funccall.toml", "[users.alice]", "store = false\n[users.alice]");
    inner.write("expected", value);
    let (program, folder) = (program(), inner.path.display());
    let script = format!(
        "[ \"$EXPECTED\" = \"$(cat {folder}/expected)\" ] && [ \"$2\" = marker-2 ] && \
         exec {} serve --stdio --as alice --config {folder}/funccall.toml",
        program.display()
    );
    home.write("server.sh", script);
    inner
}

#[test]
fn claude_desktops_file_gives_a_gateway_that_works_and_holds_no_secret() {
    let (shop, home, value) = (Shop::start(), Home::empty(), "marker \"a\" 'b' $HOME \\n # c\nd");
    let _inner = child(&shop, &home, value);
    let file = json!({"globalShortcut": "", "mcpServers": {
        "My Shop!": {"command": "sh", "args": ["server.sh", "--api-key", "marker-2"], "env": {"EXPECTED": value, "PORT": 5, "EMPTY": ""}},
        "remote": {"url": format!("{}?key=marker", shop.url), "headers": {"X-Key": KEY}},
    }});
    home.write("claude_desktop_config.json", file.to_string());
    let printed = home.succeeds(&[
        "init",
        "--from",
        "claude_desktop_config.json",
        "--config",
        "new/funccall.toml",
    ]);
    assert_has(
        printed,
        &[
            "`My_Shop` has 2 tools",
            "\"--stdio\"",
            home.path.join("new/funccall.toml").to_str().unwrap(),
        ],
    );
    let config = home.read("new/funccall.toml");
    assert!(
        !config.contains("marker") && !home.read("new/funccall.pins.json").contains("marker"),
        "{config}"
    );
    assert_eq!(
        (home.mode("new/.env"), &*home.read("new/.gitignore")),
        (0o600, ".env\nfunccall.db*\n")
    );

    let call = |tool| home.run(&["--config", "new/funccall.toml", "--as", "me", "call", tool]);
    assert_eq!([call("My_Shop_shop_stock").out, call("remote_stock").out], ["3 left\n"; 2]);
    assert_has(call("remote_pay").err, &["approval_required"]);
    assert_eq!(shop.runs.count(), 0);
    assert!(!home.succeeds(&["list", "--config", "new/funccall.toml"]).contains("stock"));
}

#[test]
fn an_editors_file_has_comments_variables_and_inputs() {
    let (shop, home) = (Shop::start(), Home::empty());
    let _inner = child(&shop, &home, "marker-1");
    home.write("secrets.env", "EXPECTED=marker-1\n");
    let servers = r#"{
        /* The project's own. */
        "local": {"type": "stdio", "command": "sh", "envFile": "${workspaceFolder}/secrets.env",
                  "args": ["${workspaceFolder}${/}server.sh", "-x", "${env:FROM_THE_SHELL}",],},
        "remote": {"type": "http", "url": "URL", "headers": {"X-Key": "${input:shop-key}"}}, // trailing
        "asks": {"url": "URL", "headers": {"X-Key": "Bearer ${input:other-key}"}},
        "broken": {"command": "no-such-program"},
        "old": {"type": "sse", "url": "URL"},
        "off": {"command": "sh", "disabled": true},
        "funccall": {"command": "/usr/bin/funccall"},
    }"#
    .replace("URL", &shop.url);
    let inputs = json!([{"type": "promptString", "id": "shop-key", "default": KEY}, {"id": "other-key", "password": true}]);
    for (at, (name, text)) in [
        (".vscode/mcp.json", format!("// Servers\n{{\"inputs\": {inputs}, \"servers\": {servers}}}")),
        (".vscode/settings.json", format!("{{\"editor.tabSize\": 2, \"mcp\": {{\"inputs\": {inputs}, \"servers\": {servers}}}}}")),
        (".cursor/mcp.json", format!("\u{feff}{{\"mcpServers\": {}}}", servers.replace("input:shop-key", "env:THE_KEY"))),
    ]
    .into_iter()
    .enumerate()
    {
        home.write(name, text);
        let config = format!("{at}/funccall.toml");
        let mut init = home.command(&["init", "--from", name, "--config", &config]);
        let ended = init.env("FROM_THE_SHELL", "marker-2").env("THE_KEY", KEY).output().unwrap();
        assert_has(
            String::from_utf8(ended.stderr).unwrap(),
            &["`asks` is not served yet", "OTHER_KEY", "`broken` is not served yet", "old SSE", "switched off", "it is a gateway"],
        );
        assert_has(home.read(&config), &["# headers.X-Key = \"Bearer ${OTHER_KEY}\""]);
        assert!(!home.read(&config).contains("marker"));
        assert_has(home.succeeds(&["check", "--config", &config]), &["`local` is up", "`remote` is up", "serves 6 tools"]);
    }
}

#[test]
fn it_overwrites_nothing_and_writes_nothing_from_a_bad_file() {
    let (shop, home) = (Shop::start(), Home::empty());
    for (text, why) in [
        ("{\"mcpServers\": {\n\"a\": {\"env\": {\"KEY\": \"marker}}}", "line 2"),
        ("{\"openapi\": \"3.0.0\", \"servers\": [{\"url\": \"https://example.com\"}]}", "`--url`"),
        ("{\"mcpServers\": {\"a\": {\"command\": \"false\"}}}", "nothing was written"),
    ] {
        home.write("mcp.json", text);
        assert_has(home.fails(&["init", "--from", "mcp.json"]), &[why]);
        assert_eq!(home.path.read_dir().unwrap().count(), 1);
    }
    home.write(
        "mcp.json",
        json!({"mcpServers": {"shop": {"url": shop.url, "headers": {"x-key": KEY}}}}).to_string(),
    );
    for name in [".env", "funccall.toml", "funccall.pins.json"] {
        home.write(name, "mine");
        assert_has(home.fails(&["init", "--from", "mcp.json"]), &[name, "overwrites nothing"]);
        assert_eq!((&*home.read(name), home.path.read_dir().unwrap().count()), ("mine", 2));
        std::fs::remove_file(home.path.join(name)).unwrap();
    }
    home.write(".gitignore", "mine");
    home.succeeds(&["init", "--from", "mcp.json"]);
    assert_eq!(home.read(".gitignore"), "mine\n.env\nfunccall.db*\n");
}

#[test]
fn only_what_is_plainly_no_secret_stays_in_the_config() {
    let (shop, home) = (Shop::start(), Home::empty());
    home.write("notes/a", "");
    let plain =
        ["-y", "@scope/server-files@1.2", "--root", "notes", "run", "https://example.com/mcp"];
    let secret = [
        "-p",
        "marker",
        "--pat=marker",
        "-pmarker",
        "-u",
        "admin:marker",
        "root:marker@tcp(db:3306)/app",
        "wJal/marker/K7MD",
        "https://example.com/s/marker/mcp",
        "postgres://app:marker@${input:host}/marker",
    ];
    let servers = json!({"mcpServers": {
        "shop": {"url": shop.url, "headers": {"x-key": KEY}, "disabledTools": ["pay"]},
        "other": {"command": "no-such-program", "args": Vec::from_iter(plain.iter().chain(&secret)), "env": {"A": "marker:${env:UNSET_1}"}},
    }});
    home.write("mcp.json", servers.to_string());
    home.succeeds(&["init", "--from", "mcp.json"]);
    let config = home.read("funccall.toml");
    assert_has(
        &config,
        &[&plain.map(|word| format!("\"{word}\"")).join(", "), "${HOST}", &shop.url],
    );
    assert!(!config.contains("marker") && !config.contains("\"pay\""), "{config}");
}
