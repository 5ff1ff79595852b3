//! A REST API behind the gateway.

use axum::extract::Request;
use serde_json::json;

use super::home::Home;
use super::shop::KEY;
use crate::common::*;

const DOCUMENT: &str = "
openapi: 3.0.3
servers: [{url: 'https://never.example.com'}]
paths:
  /files/{path}:
    get:
      operationId: files/read
      parameters: [{name: ratio, in: query, schema: {type: number, maximum: 0.10000000000000123}}]
    delete: {operationId: files/delete}
";

#[test]
fn init_drafts_it_and_a_moved_operation_waits_for_its_pin() {
    let echo = async |request: Request| {
        let has_key = request.headers()["authorization"] == format!("token {KEY}");
        format!("{} {} {has_key}", request.method(), request.uri())
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let url = format!("http://{}/v1", runtime.block_on(serve(axum::Router::new().fallback(echo))));
    let home = Home::empty();
    home.write("api.yaml", DOCUMENT);
    assert_has(home.fails(&["init", "--from", "api.yaml"]), &["`--url`"]);
    home.succeeds(&[
        "init",
        "--from",
        "api.yaml",
        "--url",
        &url,
        "--header",
        &format!("Authorization: token {KEY}"),
    ]);
    assert!(!home.read("funccall.toml").contains("marker"));

    let (gateway, env) = (home.serve(), home.read(".env"));
    let token = env.lines().find_map(|line| line.strip_prefix("FUNCCALL_TOKEN=")).unwrap();
    let call = |tool| gateway.call_with(token, tool, json!({"path": "docs/a.md"}));
    assert_eq!(call("api_files_read"), "GET /v1/files/docs%2Fa.md true");
    assert_has(call("api_files_delete"), &["approval_required"]);

    gateway.refuses(|| {
        home.edit("funccall.toml", "read_only = true", "read_only = true\nallow_slashes = \"file\"")
    });
    assert_has(gateway.log(), &["| allow_slashes = \"file\"", "not in the path"]);
    gateway.reloads(|| home.edit("funccall.toml", "\"file\"", "\"path\""));
    assert_eq!(call("api_files_read"), "GET /v1/files/docs/a.md true");

    gateway.reloads(|| home.edit("api.yaml", "/files/", "/admin/"));
    assert_has(call("api_files_read"), &["-32602"]);
    assert_has(
        gateway.http("/console", &[("cookie", &gateway.sign_in(token))], None).2,
        &["has changed 2 tools"],
    );
    gateway.reloads(|| {
        assert_has(
            home.succeeds(&["pin"]),
            &["-  \"path\": \"/files/{path}\"", "+  \"path\": \"/admin/{path}\""],
        )
    });
    assert_eq!(call("api_files_read"), "GET /v1/admin/docs/a.md true");

    home.edit("funccall.toml", "\"files_delete\"", "\"files/delete\"");
    home.succeeds(&["check"]);
    home.write("api.yaml", "openapi: 3.0.3\npaths: [\n");
    assert_has(home.fails(&["check"]), &["| openapi = ", "line"]);
}
