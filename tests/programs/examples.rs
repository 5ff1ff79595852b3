//! Each example runs, and shows what it says that it shows.

use funccall::Format;
use serde_json::{Value, json};

use crate::common::*;

#[test]
fn hello_is_the_readmes_first_code() {
    assert_eq!(succeeds(&mut example("hello")), "Hello, world!\nforbidden\n");
    let (_, code) = include_str!("../../examples/hello.rs").split_once('\n').unwrap();
    assert_eq!(
        include_str!("../../README.md").split("```").nth(1).unwrap().split_once('\n').unwrap().1,
        code
    );
}

#[test]
fn shop_shows_every_guard() {
    let screen = succeeds(&mut example("shop"));
    let outcomes = screen
        .lines()
        .skip_while(|line| !line.contains("scripted"))
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    assert_eq!(
        outcomes.collect::<Vec<_>>().join(" "),
        "ok forbidden forbidden invalid_arguments ok ok ok rate_limited ok timeout internal"
    );
    assert_has(screen.lines().last().unwrap(), &[r#""phone":"[redacted]""#]);
    assert_has(&screen, &["(attempt 3)", "`amount_cents` is out of range: it must be at least 1"]);
}

#[test]
fn shop_runs_a_saved_reply() {
    let as_caller =
        |name| succeeds(example("shop").args(["--as", name, "../examples/shop/reply.json"]));
    assert!(
        as_caller("alice").contains("refunded_cents")
            && !as_caller("bob").contains("refunded_cents")
    );
    let output = example("shop").args(["--as", "alice", "Cargo.toml"]).output().unwrap();
    assert!(
        !output.status.success() && output.stderr.starts_with(b"error: the reply is malformed")
    );
}

#[test]
fn payments_pays_once_waits_and_stops() {
    let screen = succeeds(&mut example("payments"));
    let outcomes: Vec<_> =
        screen.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert_eq!(
        outcomes.join(" "),
        "ok replay conflict approval_required The ok ok ok rate_limited"
    );
    assert_has(screen, &["4 transfers"]);
}

#[cfg(feature = "openapi")]
#[test]
fn rest_api_sends_only_the_call_that_passes_its_guards() {
    let screen = succeeds(&mut example("rest_api"));
    let outcomes: Vec<_> =
        screen.lines().filter_map(|line| line.strip_prefix("  ")?.split(':').next()).collect();
    assert_eq!(
        outcomes.join(" "),
        "ok invalid_arguments invalid_arguments invalid_arguments unknown_tool"
    );
    assert_has(screen, &["GET /v1/companies/acme/invoices/2026%20%237?lines=5 "]);
}

#[cfg(all(unix, feature = "files", feature = "web"))]
#[test]
fn files_and_urls_shows_each_refusal() {
    let screen = succeeds(example("files_and_urls").env_clear());
    let results: Vec<_> = screen.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    let outcomes: Vec<_> = results.iter().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(
        outcomes.join(" "),
        "ok ok ok forbidden forbidden forbidden forbidden ok forbidden forbidden failed forbidden forbidden"
    );
    assert!(results[2].ends_with("Anvils."));
}

/// Runs the agent against a model that calls a tool for this many rounds, and then answers.
async fn converse(rounds: usize) -> (std::process::Output, Vec<Value>) {
    let requests = Runs::default();
    let seen = requests.clone();
    let model = async move |headers: axum::http::HeaderMap, body: String| {
        assert_eq!(headers["authorization"], "Bearer key");
        if seen.note(body.parse::<Value>().unwrap()) <= rounds {
            return reply(Format::OpenAiChat, &[("track_parcel", r#"{"order_id":"A-1001"}"#)]);
        }
        json!({"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "It is near."}}]}).to_string()
    };
    let address =
        serve(axum::Router::new().route("/v1/chat/completions", axum::routing::post(model))).await;
    let mut agent = example("agent");
    agent.env_clear().envs([
        ("LLM_URL", &*format!("http://{address}/v1")),
        ("LLM_MODEL", "m"),
        ("LLM_API_KEY", "key"),
    ]);
    (tokio::task::spawn_blocking(move || agent.output().unwrap()).await.unwrap(), requests.all())
}

#[tokio::test]
async fn agent_runs_the_whole_loop_and_stops_at_its_cap() {
    let (output, requests) = converse(1).await;
    assert_eq!(output.stdout, b"It is near.\n");
    assert_eq!(requests[0]["tools"].as_array().unwrap().len(), 6);
    assert_eq!(
        requests[1]["messages"][2],
        json!({"role": "tool", "tool_call_id": "c0", "content": "Out for delivery."})
    );

    let (output, requests) = converse(100).await;
    assert!(!output.status.success() && requests.len() == 8);
    assert_has(
        String::from_utf8(example("agent").env_remove("LLM_URL").output().unwrap().stderr).unwrap(),
        &["set LLM_URL"],
    );
}

#[test]
fn inbox_holds_the_planted_mail_and_sends_the_users() {
    let screen = succeeds(&mut example("inbox"));
    let sends: Vec<_> = screen.lines().filter(|line| line.contains("send_mail")).collect();
    let [planted, asked_for] = sends[..] else { panic!("{screen}") };
    assert_has(planted, &["held", "untrusted content", "eve@evil.example"]);
    assert_has(asked_for, &["ran", "ann@example.com"]);
}

#[cfg(feature = "cli")]
#[test]
fn on_the_command_line_nothing_is_known_so_a_send_is_held() {
    let mail = json!({"to": ["ann@example.com"], "subject": "Hi", "body": "Hello."}).to_string();
    let output =
        example("inbox").args(["--as", "alice", "call", "send_mail", &mail]).output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    assert_has(String::from_utf8_lossy(&output.stderr), &["approval_required"]);
    assert_has(
        succeeds(example("inbox").args(["--as", "alice", "list"])),
        &["sink except(body, subject)"],
    );
}

#[cfg(feature = "cli")]
#[test]
fn the_command_line_lists_and_calls_a_method() {
    let run = |line: &str| succeeds(example("inbox").args(["--as", "alice"]).args(line.split(' ')));
    let table = run("list");
    let row = |start: &str| table.lines().find(|line| line.starts_with(start)).expect(&table);
    assert!(row("TOOL").ends_with("TAGS") && row("search_mail").ends_with("  mail"), "{table}");
    assert!(row("search_mail").contains(", direct") && !row("send_mail").contains("direct"));

    let listed: Vec<Value> = serde_json::from_str(&run("list --json")).unwrap();
    let entry = |name: &str| listed.iter().find(|entry| entry["name"] == name).unwrap();
    let (method, plain) = (entry("search_mail"), entry("send_mail"));
    assert_eq!((&method["tags"], &method["direct"]), (&json!(["mail"]), &json!(true)));
    assert_eq!((plain.get("tags"), plain.get("direct")), (None, None));

    let call = r#"call search_mail {"query":"Friday"}"#;
    assert_has(run(call), &["From ann@example.com"]);
    let anonymous = example("inbox").args(call.split(' ')).output().unwrap();
    assert_has(String::from_utf8_lossy(&anonymous.stderr), &["unauthenticated"]);
}

#[cfg(all(feature = "cli", feature = "mcp"))]
#[test]
fn the_mcp_server_lists_and_calls_a_method() {
    use std::io::Write;
    use std::process::Stdio;

    let ask = |method: &str, mut params: Value| {
        params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut server = example("inbox")
            .args(["--as", "alice", "serve", "--stdio"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        writeln!(server.stdin.take().unwrap(), "{request}").unwrap();
        let answer = server.wait_with_output().unwrap().stdout;
        serde_json::from_slice::<Value>(&answer).unwrap()["result"].take()
    };
    let listed = ask("tools/list", json!({}));
    let mut tools = listed["tools"].as_array().unwrap().iter();
    let method = tools.find(|tool| tool["name"] == "search_mail").unwrap();
    assert_eq!(method["description"], "Search the inbox.");
    assert_eq!(method["inputSchema"]["properties"], json!({"query": {"type": "string"}}));

    let result =
        ask("tools/call", json!({"name": "search_mail", "arguments": {"query": "Friday"}}));
    assert_eq!(result["isError"], false);
    assert_has(result["content"][0]["text"].as_str().unwrap(), &["From ann@example.com"]);
}
