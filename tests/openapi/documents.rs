//! Reading a document, and finding its operations.

use funccall::openapi::Api;
use funccall::{Format, Registry};
use serde_json::json;

use super::stage::*;
use crate::common::*;

const PETS: &str = "
openapi: 3.0
x-id: &id {name: id, in: path, required: true, schema: {type: integer}}
paths:
  x-note: not a path
  /pets/{id}:
    parameters:
      - *id
      - {name: 200, in: query, schema: {type: string, enum: [no, on, 007, 1, true, 2020-01-01]}}
      - {name: depth, in: query, schema: {type: string}}
    get:
      operationId: op
      summary: Find a pet.
      description: Or an old one.
      tags: [pets, old]
      parameters:
        - {<<: *id, name: depth, in: query, required: false}
        - name: by
          in: query
          schema: {properties: {404: {type: boolean}, null: {type: boolean}, no: {type: boolean}}}
      responses:
        200: {description: A pet.}
";

#[test]
fn yaml_is_read_with_its_aliases_and_keys_that_are_not_text() {
    let flag = json!({"type": "boolean"});
    let expected = json!({
        "name": "op",
        "description": "Find a pet.\n\nOr an old one.",
        "method": "GET",
        "path": "/pets/{id}",
        "inputSchema": {"type": "object", "required": ["id"], "properties": {
            "id": {"type": "integer"},
            "depth": {"type": "integer"},
            "200": {"type": "string", "enum": ["no", "on", "007", "1", "true", "2020-01-01"]},
            "by": {"properties": {"404": flag, "null": flag, "no": flag}},
        }},
    });
    for text in [PETS.into(), format!("\u{feff}---{}", PETS.replace('\n', "\r\n"))] {
        let api = api(text);
        let operation = api.operation("get /pets/{id}").unwrap();
        assert_eq!(operation.definition(), expected);
        assert_eq!(operation.tags().collect::<Vec<_>>(), ["pets", "old"]);
        assert_eq!(api.names().collect::<Vec<_>>(), ["op"]);
    }
}

#[test]
fn a_document_that_cannot_be_read_is_refused_with_its_line() {
    assert_has(refusal_of("{\n\"openapi\": \"3.0.0\",\n\"paths\": {,}\n}"), &["JSON", "line 3"]);
    assert_has(refusal_of("openapi: 3.0.0\npaths:\n  a: b: c\n"), &["YAML", "line 3"]);
    assert_has(refusal_of("openapi: 3.0.0\n\npaths: *gone\n"), &["YAML", "line 3"]);
    assert_has(refusal_of("// Exported today.\n{}"), &["JSON", "line 1"]);
    assert_has(refusal_of(" \n"), &["is empty"]);
    for other in ["<html></html>", "[1]", "{}"] {
        assert_has(refusal_of(other), &["no `openapi` or `swagger` key"]);
    }
    assert_has(refusal_of("openapi: 4.0.0"), &["\"4.0.0\"", "only 2 and 3"]);
    assert_has(refusal_of("openapi: 3.1.0\nwebhooks: {}"), &["no operation"]);
}

#[tokio::test]
async fn every_operation_gets_an_id_and_a_name_of_its_own() {
    let long = "x".repeat(70);
    let with_id = |id: &str| json!({"operationId": id});
    let document = json!({"swagger": "2.0", "paths": {
        "/a": {"get": with_id("repos/get"), "put": with_id("twice"), "post": with_id("twice")},
        "/b/{id}": {"get": {}, "put": with_id("a.b"), "post": with_id("a b")},
        "/c": {"get": with_id(&format!("{long}1")), "put": with_id(&format!("{long}2"))},
        "/d": {"get": with_id("GET /a"), "PUT": with_id("猫")},
    }});
    let api = Api::builder(&document.to_string(), NOWHERE).prefix("git").build().unwrap();
    let name = |id: &str| api.operation(id).unwrap().name().to_owned();
    assert_eq!(
        ["repos/get", "GET /a", "GET /b/{id}", "猫"].map(name),
        ["git_repos_get", "git_repos_get", "git_get_b_id", "git_put_d"]
    );
    // A name is a permission, so it must be the same in every release.
    assert_eq!(name("a.b"), "git_a_b_2e7336dc");
    assert_has(api.tool("twice").unwrap_err().to_string(), &["\"PUT /a\"", "\"POST /a\""]);
    assert_has(api.tool("repos/got").unwrap_err().to_string(), &["nearest is \"repos/get\""]);

    let export = everything(&api).list().await.unwrap().export(Format::OpenAiChat).unwrap();
    let mut exported: Vec<_> =
        declared(Format::OpenAiChat, &export).into_iter().map(|it| it.0).collect();
    let mut names: Vec<_> = api.operations().map(|it| it.name().to_owned()).collect();
    exported.sort();
    names.sort();
    assert_eq!((exported.len(), exported), (10, names));
}

#[tokio::test]
async fn one_bad_operation_spoils_no_other_and_nothing_is_fetched() {
    let mock = Mock::start().await;
    let taking = |schema| json!({"post": {"requestBody": body("application/json", schema)}});
    let with = |parameter| json!({"post": {"parameters": [parameter]}});

    let document = json!({
        "openapi": "3.1.0",
        "servers": [{"url": mock.url}],
        "components": {"parameters": {"loop": {"$ref": "#/components/parameters/loop"}}},
        "paths": {
            "/good": {"post": {"responses": {"200": {"$ref": "replies.yaml"}}}},
            "/same": {"$ref": "#/paths/~1good"},
            "/elsewhere": {"$ref": "paths.yaml"},
            "/url": taking(json!({"$ref": format!("{}/schema.json", mock.url)})),
            "/file": taking(json!({"$ref": "pet.yaml#/Pet"})),
            "/gone": taking(named("Gone")),
            "/loop": with(json!({"$ref": "#/components/parameters/loop"})),
            "/nameless": with(json!({"in": "query"})),
            "/placeless": with(json!({"name": "a"})),
            "/cookie": with(json!({"name": "session", "in": "cookie", "required": true})),
            "/keys": taking(json!({"patternProperties": {"(": {}}})),
            "/xml": {"post": {"requestBody": body("application/xml", json!({"properties": {"a": {}}}))}},
            "/../admin": {"post": {}},
            "/{open": {"post": {}},
            "/null": {"post": null},
            "/trace": {"trace": {}},
        },
    });
    let api = api(document);
    assert_eq!(api.names().collect::<Vec<_>>(), ["POST /good", "POST /same"]);
    let skipped: std::collections::BTreeMap<_, _> = api.skipped().into_iter().collect();
    let expected = [
        ("/elsewhere", "leads out of the document"),
        ("POST /url", "leads out of the document"),
        ("POST /file", "\"pet.yaml#/Pet\" leads out"),
        ("POST /gone", "points to nothing"),
        ("POST /loop", "circular"),
        ("POST /nameless", "has no name"),
        ("POST /placeless", "no known `in`"),
        ("POST /cookie", "cookie \"session\""),
        ("POST /keys", "its schema cannot be used"),
        ("POST /xml", "application/xml"),
        ("POST /../admin", "`..`"),
        ("POST /{open", "no `}`"),
        ("POST /null", "not written as an object"),
        ("TRACE /trace", "credentials"),
    ];
    expected.iter().for_each(|(id, why)| assert_has(&skipped[*id], &[why]));
    assert_eq!(skipped.len(), expected.len());
    assert_has(
        api.tool("POST /gone").unwrap_err().to_string(),
        &["POST /gone", "points to nothing"],
    );
    let toolbox = everything(&api);
    assert_eq!(toolbox.list().await.unwrap().len(), 2);
    assert!(mock.take().is_empty());
}

#[test]
fn a_mistake_in_a_setting_is_named_and_no_secret_is_shown() {
    let builder = |url: &str| Api::builder(PETS, url);
    let secure = || builder("https://pets.invalid/?key=hunter2");
    for (builder, words) in [
        (builder("/api/v3?key=hunter2"), "must start with `https://`"),
        (builder("https://me:hunter2@pets.invalid"), "cannot have a user"),
        (builder("http://pets.invalid").header("x-key", "hunter2"), "in the clear"),
        (builder("http://pets.invalid/?key=hunter2"), "in the clear"),
        (builder("http://pets.invalid").credentials("x-key", async |_| Ok(None)), "in the clear"),
        (secure().header("x-key", "hunter2\n"), "`x-key` has a value that is not valid"),
        (secure().header("x-key: hunter2", ""), "a name that is not valid"),
        (secure().header("Content-Length", "hunter2"), "`content-length` is set for each request"),
        (secure().max_reply_bytes(0), "above zero"),
    ] {
        let shown = format!("{builder:?}");
        let error = builder.build().unwrap_err();
        assert_has(error.to_string(), &[words]);
        assert!(!format!("{shown} {error:?}").contains("hunter2"), "{shown} {error:?}");
    }
    let api = builder("http://pets.invalid")
        .header("x-key", "hunter2")
        .allow_plain_http()
        .build()
        .unwrap();
    let registry =
        Registry::builder().tool(api.tool("op").unwrap().auth().build()).build().unwrap();
    let shown =
        format!("{api:?} {:?} {:?} {}", api.operation("op"), api.tool("op"), registry.manifest());
    assert!(!shown.contains("hunter2"), "{shown}");
    let error = api.operation("op").unwrap().allow_slashes("depth").tool().unwrap_err();
    assert_has(error.to_string(), &["`depth`", "not in the path"]);
}
