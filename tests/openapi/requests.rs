//! What is sent: each style, and a model's text in each place.

use funccall::openapi::Api;
use serde_json::{Value, json};

use super::stage::*;
use crate::common::*;

const FORM: &str = "application/x-www-form-urlencoded";
const UNTIDY: &str = "a b&c=d#e?f/g\\h%2e+é;\"";

fn taking(route: &str, place: &str, mut parameter: Value) -> Value {
    (parameter["name"], parameter["in"]) = ("c".into(), place.into());
    one(route, json!({"parameters": [parameter]}))
}

fn decoded(pairs: &str) -> Vec<(String, String)> {
    form_urlencoded::parse(pairs.as_bytes()).into_owned().collect()
}

#[tokio::test]
async fn the_address_is_the_apps_and_never_the_documents() {
    let (mock, other) = (Mock::start().await, Mock::start().await);
    let mut document = taking("GET /pets?kind=cat#2", "query", json!({}));
    (document["servers"], document["basePath"]) = (json!([{"url": other.url}]), "/v9".into());
    let api =
        Api::builder(&document.to_string(), format!("{}/v1/?key=k", mock.url)).header("x-key", "k");
    let toolbox = toolbox(signed_in(api.build().unwrap().tool("op").unwrap()));
    let seen = mock.sent(&toolbox, json!({"c": 1})).await;
    assert_eq!((&*seen.method, &*seen.target), ("GET", "/v1/pets?key=k&kind=cat&c=1"));
    assert_eq!((seen.header("x-key"), seen.header("content-type")), (Some("k"), None));
    assert!(other.take().is_empty());
}

#[tokio::test]
async fn each_style_is_spelt_as_the_specification_shows() {
    let mock = Mock::start().await;
    let (list, object) = (json!(["blue", "black"]), json!({"B": 150, "R": 100}));
    let style = |style: &str, explode: bool| json!({"style": style, "explode": explode});
    let swagger = |format: Value| json!({"type": "array", "collectionFormat": format});
    for (place, parameter, value, expected) in [
        ("query", json!({}), &list, "?c=blue&c=black"),
        ("query", json!({}), &object, "?B=150&R=100"),
        ("query", json!({}), &json!(null), ""),
        ("query", json!({"explode": false}), &list, "?c=blue,black"),
        ("query", style("form", false), &json!(["a,b", "c"]), "?c=a%2Cb,c"),
        ("query", style("form", false), &object, "?c=B,150,R,100"),
        ("query", json!({"style": "spaceDelimited"}), &list, "?c=blue%20black"),
        ("query", style("pipeDelimited", false), &list, "?c=blue%7Cblack"),
        ("query", style("deepObject", true), &object, "?c%5BB%5D=150&c%5BR%5D=100"),
        ("query", json!({"content": {"application/json": {}}}), &json!([true]), "?c=%5Btrue%5D"),
        ("query", swagger(json!(null)), &list, "?c=blue,black"),
        ("query", swagger(json!("multi")), &list, "?c=blue&c=black"),
        ("query", swagger(json!("tsv")), &list, "?c=blue%09black"),
        ("path", json!({}), &list, "blue,black"),
        ("path", style("simple", true), &object, "B=150,R=100"),
        ("path", style("label", false), &list, ".blue,black"),
        ("path", style("label", true), &object, ".B=150.R=100"),
        ("path", style("matrix", false), &object, ";c=B,150,R,100"),
        ("path", style("matrix", true), &list, ";c=blue;c=black"),
        ("header", json!({}), &list, "blue,black"),
        ("header", style("simple", true), &object, "B=150,R=100"),
    ] {
        let route = if place == "path" { "GET /{c}" } else { "GET /" };
        let seen =
            mock.sent(&mock.toolbox(&taking(route, place, parameter)), json!({"c": value})).await;
        assert_eq!(seen.header("c").unwrap_or(&seen.target[1..]), expected);
    }
    for (place, parameter, item) in
        [("query", style("pipeDelimited", false), "a|b"), ("header", json!({}), "a,b")]
    {
        let toolbox = mock.toolbox(&taking("GET /", place, parameter));
        assert_has(mock.refusal(&toolbox, json!({"c": [item]})).await, &["no item can have one"]);
    }
}

#[tokio::test]
async fn a_path_value_stays_one_segment_and_never_leads_upwards() {
    let mock = Mock::start().await;
    let operation = mock
        .api(&one("DELETE /invoices/{id}/pdf", json!({})))
        .build()
        .unwrap()
        .operation("op")
        .unwrap();
    let plain = toolbox(signed_in(operation.tool().unwrap()));
    let slashed = toolbox(signed_in(operation.allow_slashes("id").tool().unwrap()));
    for (toolbox, id, sent) in [
        (&plain, UNTIDY, "a%20b%26c%3Dd%23e%3Ff%2Fg%5Ch%252e%2B%C3%A9%3B%22"),
        (&plain, "%2e%2e", "%252e%252e"),
        (&plain, "..a", "..a"),
        (&plain, ".\t.", ".%09."),
        (&slashed, "docs/a b.md", "docs/a%20b.md"),
        (&slashed, "a%2Fb?", "a%252Fb%3F"),
    ] {
        assert_eq!(
            mock.sent(toolbox, json!({"id": id})).await.target,
            format!("/invoices/{sent}/pdf")
        );
    }
    for id in
        [".", "..", "../admin", "a/../../admin", "a/./b", "a/..", "..\\admin", "..;/admin", ""]
    {
        for toolbox in [&plain, &slashed] {
            assert_has(mock.refusal(toolbox, json!({"id": id})).await, &["\"id\" goes in a path"]);
        }
    }
    for id in ["/a", "a/", "a//b"] {
        assert_has(mock.refusal(&slashed, json!({"id": id})).await, &["empty segment"]);
    }
    let beside = mock.toolbox(&one("GET /files/.{a}/x", json!({})));
    assert_has(mock.refusal(&beside, json!({"a": ";"})).await, &["`..`"]);
    assert_has(mock.refusal(&plain, json!({"id": "a".repeat(100_000)})).await, &["too long"]);
}

#[tokio::test]
async fn a_models_text_stays_text_in_a_query_a_header_and_a_form() {
    let mock = Mock::start().await;
    let parameters = json!([{"name": "q", "in": "query"}, {"name": "h", "in": "header"}]);
    let form = body(FORM, json!({"properties": {"f": {}}}));
    let toolbox =
        mock.toolbox(&one("POST /", json!({"parameters": parameters, "requestBody": form})));
    let seen = mock.sent(&toolbox, json!({"q": UNTIDY, "h": UNTIDY, "f": {UNTIDY: UNTIDY}})).await;
    assert_eq!(decoded(&seen.target[2..]), [("q".into(), UNTIDY.into())]);
    assert_eq!(decoded(&seen.body), [(format!("f[{UNTIDY}]"), UNTIDY.into())]);
    assert_eq!(seen.header("h"), Some(UNTIDY));
    for text in ["a\r\nx-admin: 1", "a\n", "a\0"] {
        assert_has(mock.refusal(&toolbox, json!({"h": text})).await, &["\"h\" goes in a header"]);
    }
}

#[tokio::test]
async fn a_key_of_the_models_cannot_pass_for_another_parameter() {
    let mock = Mock::start().await;
    let parameters =
        ["owner", "filter", "card[holder]"].map(|name| json!({"name": name, "in": "query"}));
    let form = body(FORM, json!({"properties": {"card": {}}, "additionalProperties": true}));
    let mut document = one("POST /", json!({"parameters": parameters, "requestBody": form}));
    document["securityDefinitions"] =
        json!({"a": {"type": "apiKey", "in": "query", "name": "sudo"}});
    let toolbox = mock.toolbox(&document);
    for (arguments, key) in [
        (json!({"filter": {"Owner": "bob"}}), "Owner"),
        (json!({"filter": {"sudo": "root"}}), "sudo"),
        (json!({"filter": {"owner[]": "bob"}}), "owner[]"),
        (json!({"card": {"a][b": 1}}), "a][b"),
        (json!({"card[owner]": "bob"}), "card[owner]"),
        (json!({"card": {"holder": "bob"}}), "card[holder]"),
        (json!({"sudo": "root"}), "sudo"),
        (json!({"_method": "DELETE"}), "_method"),
    ] {
        assert_has(mock.refusal(&toolbox, arguments).await, &[&format!("has the key \"{key}\"")]);
    }
    let seen = mock.sent(&toolbox, json!({"filter": {"colour": "red"}, "note": "hi"})).await;
    assert_eq!((&*seen.target, &*seen.body), ("/?colour=red", "note=hi"));
}

#[tokio::test]
async fn a_form_has_nested_keys() {
    let mock = Mock::start().await;
    let fields = json!({"card": {}, "expand": {}, "items": {}, "meta": {}, "none": {}, "tags": {}});
    let mut form = body(FORM, json!({"properties": fields}));
    form["content"][FORM]["encoding"] =
        json!({"expand": {"style": "deepObject"}, "meta": {"contentType": "application/json"}});
    let toolbox = mock.toolbox(&one("POST /", json!({"requestBody": form})));
    let arguments = json!({
        "card": {"owner": {"name": "Ann"}},
        "expand": ["a"],
        "items": [{"price": 1.5}, {"free": true}],
        "meta": {"a": 1},
        "none": null,
        "tags": ["x", "y"],
    });
    let seen = mock.sent(&toolbox, arguments).await;
    let pairs: Vec<_> =
        decoded(&seen.body).iter().map(|(key, value)| format!("{key}={value}")).collect();
    let expected = r#"card[owner][name]=Ann expand[0]=a items[0][price]=1.5 items[1][free]=true meta={"a":1} tags=x tags=y"#;
    assert_eq!((&*pairs.join(" "), seen.header("content-type")), (expected, Some(FORM)));
}

#[tokio::test]
async fn each_field_of_a_multipart_body_is_one_part() {
    let mock = Mock::start().await;
    let fields = json!({"file": {"type": "string", "format": "binary"}, "meta": {}, "tags": {}});
    let mut parts =
        body("multipart/form-data", json!({"properties": fields, "additionalProperties": true}));
    parts["content"]["multipart/form-data"]["encoding"] =
        json!({"file": {"contentType": "text/csv, image/*"}});
    let toolbox = mock.toolbox(&one("POST /", json!({"requestBody": parts})));
    let arguments = json!({"file": "a\r\n--b", "meta": {"a": 1}, "tags": [1, 2], "x\"\r\ny": "z"});
    let seen = mock.sent(&toolbox, arguments).await;
    let boundary =
        seen.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=");
    let expected = [
        "name=\"file\"; filename=\"file\"\r\nContent-Type: text/csv\r\n\r\na\r\n--b",
        "name=\"meta\"\r\nContent-Type: application/json\r\n\r\n{\"a\":1}",
        "name=\"tags\"\r\n\r\n1",
        "name=\"tags\"\r\n\r\n2",
        "name=\"x%22%0D%0Ay\"\r\n\r\nz",
    ];
    let expected =
        expected.map(|part| format!("--B\r\nContent-Disposition: form-data; {part}\r\n")).concat();
    assert_eq!(seen.body.replace(boundary.unwrap(), "B"), expected + "--B--\r\n");
}

#[tokio::test]
async fn a_body_is_sent_as_the_best_type_that_the_document_names() {
    let mock = Mock::start().await;
    let (object, text) = (json!({"properties": {"a": {}}}), json!({"type": "string"}));
    for (types, schema, arguments, expected) in [
        (
            &["application/xml", FORM, "application/json"][..],
            &object,
            json!({"a": 1}),
            ("application/json", r#"{"a":1}"#),
        ),
        (
            &["application/merge-patch+json"],
            &object,
            json!({}),
            ("application/merge-patch+json", "{}"),
        ),
        (&["application/yaml"], &object, json!({}), ("application/yaml", "{}")),
        (&["*/*"], &object, json!({"a": null}), ("application/json", r#"{"a":null}"#)),
        (&["multipart/form-data", FORM], &object, json!({"a": 1}), (FORM, "a=1")),
        (
            &["text/html", "text/plain"],
            &text,
            json!({"body": "\"a\"\n"}),
            ("text/plain", "\"a\"\n"),
        ),
        (
            &["*/*"],
            &json!({"format": "binary"}),
            json!({"body": "a"}),
            ("application/octet-stream", "a"),
        ),
    ] {
        let content: Value = types.iter().map(|it| (*it, json!({"schema": schema}))).collect();
        let toolbox = mock.toolbox(&one("PATCH /", json!({"requestBody": {"content": content}})));
        let seen = mock.sent(&toolbox, arguments).await;
        assert_eq!((seen.header("content-type").unwrap(), &*seen.body), expected);
    }
    let empty =
        body(FORM, json!({"type": "object", "properties": {}, "additionalProperties": false}));
    let seen =
        mock.sent(&mock.toolbox(&one("GET /", json!({"requestBody": empty}))), json!({})).await;
    assert_eq!(seen.header("content-type"), None);
}

#[tokio::test]
async fn swagger_has_its_body_and_its_form_among_the_parameters() {
    let mock = Mock::start().await;
    let swagger = |parameters: Value| {
        let mut document =
            json!({"swagger": "2.0", "definitions": {"Pet": {"properties": {"name": {}}}}});
        document["paths"] = one("POST /", json!({"parameters": parameters}))["paths"].take();
        mock.toolbox(&document)
    };
    let whole =
        swagger(json!([{"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}]));
    assert_eq!(mock.sent(&whole, json!({"name": "Rex"})).await.json(), json!({"name": "Rex"}));
    let ids = json!({"name": "ids", "in": "formData", "type": "array", "items": {"type": "integer"}, "required": true});
    let form = swagger(json!([ids]));
    assert_eq!(mock.sent(&form, json!({"ids": [1, 2]})).await.body, "ids=1,2");
    mock.refusal(&form, json!({})).await;
    let parts = swagger(json!([ids, {"name": "photo", "in": "formData", "type": "file"}]));
    let seen = mock.sent(&parts, json!({"ids": [1, 2], "photo": "x"})).await;
    assert_has(&seen.body, &["name=\"ids\"\r\n\r\n1,2\r\n", "filename=\"photo\""]);
}
