//! What the model sees of an operation, as documents are really written.

use funccall::Format;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::stage::*;
use crate::common::*;

fn keys(object: &Value) -> Vec<&str> {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort();
    keys
}

async fn exports_everywhere(toolbox: &funccall::Toolbox) {
    let list = toolbox.list().await.unwrap();
    Format::ALL.iter().for_each(|format| drop(list.export(*format).unwrap()));
}

#[tokio::test]
async fn parameters_stand_beside_the_bodys_properties_unless_a_name_is_shared() {
    let mock = Mock::start().await;
    let parameter = |name, place| json!({"name": name, "in": place, "schema": {"type": "string"}});
    let with_body = |properties: Value| {
        let parameters =
            [parameter("id", "query"), parameter("id", "header"), parameter("body", "query")];
        let body = body("application/json", json!({"properties": properties}));
        one("PUT /pets/{id}", json!({"parameters": parameters, "requestBody": body}))
    };
    let flat = with_body(json!({"name": {}}));
    assert_eq!(keys(&schema(&flat)["properties"]), ["body", "header_id", "id", "name", "query_id"]);
    let arguments =
        json!({"id": "p", "query_id": "q", "header_id": "h", "body": "b", "name": "Rex"});
    let seen = mock.sent(&mock.toolbox(&flat), arguments).await;
    assert_eq!((&*seen.target, seen.header("id")), ("/pets/p?body=b&id=q", Some("h")));
    assert_eq!(seen.json(), json!({"name": "Rex"}));

    let arguments = json!({"id": "p", "query_body": "b", "body": {"id": 7}});
    let seen = mock.sent(&mock.toolbox(&with_body(json!({"id": {}}))), arguments).await;
    assert_eq!((&*seen.target, seen.json()), ("/pets/p?body=b", json!({"id": 7})));
}

#[tokio::test]
async fn names_that_a_provider_would_spell_alike_are_told_apart() {
    let mock = Mock::start().await;
    let parameters =
        ["date", "date<", "date>", "a.b", "a_b"].map(|name| json!({"name": name, "in": "query"}));
    let body = body("application/json", json!({"properties": {"+1": {}, "-1": {}}}));
    let toolbox =
        mock.toolbox(&one("POST /", json!({"parameters": parameters, "requestBody": body})));
    let arguments =
        json!({"date": 1, "date_lt": 2, "date_gt": 3, "a.b": 4, "query_a_b": 5, "body": {"+1": 6}});
    let seen = mock.sent(&toolbox, arguments).await;
    assert_eq!(
        (&*seen.target, &*seen.body),
        ("/?a.b=4&a_b=5&date=1&date%3C=2&date%3E=3", r#"{"+1":6}"#)
    );
    exports_everywhere(&toolbox).await;
}

#[tokio::test]
async fn a_body_with_no_known_keys_goes_under_body() {
    let mock = Mock::start().await;
    for (schema, value) in [
        (json!({"type": "array", "items": {"type": "integer"}}), json!([1])),
        (json!({"type": "object"}), json!({"any": 1})),
        (json!({"type": "string"}), json!("text")),
        (
            json!({"oneOf": [{"properties": {"a": {}}, "type": "object"}, {"type": "array"}]}),
            json!({"a": 1}),
        ),
        (json!({"properties": {"a": {}}, "maxProperties": 1}), json!({"a": 1})),
    ] {
        let toolbox = mock.toolbox(&posting(schema, json!({})));
        assert_eq!(mock.sent(&toolbox, json!({"body": value})).await.json(), value);
        assert_eq!(mock.sent(&toolbox, json!({})).await.header("content-length"), Some("0"));
    }
}

#[tokio::test]
async fn a_union_of_objects_is_flat_too() {
    let mock = Mock::start().await;
    let only = |name: &str| json!({"properties": {name: {}}, "required": [name], "additionalProperties": false});
    let body = body("application/json", json!({"oneOf": [only("card"), only("iban")]}));
    let toolbox = mock.toolbox(&one("POST /{shop}", json!({"requestBody": body})));
    assert_eq!(
        mock.sent(&toolbox, json!({"shop": "a", "iban": 1})).await.json(),
        json!({"iban": 1})
    );
    mock.refusal(&toolbox, json!({"shop": "a", "iban": 1, "card": 1})).await;
    exports_everywhere(&toolbox).await;
}

#[tokio::test]
async fn all_of_extends_a_type_and_a_read_only_property_is_not_asked_for() {
    let mock = Mock::start().await;
    let document = posting(
        json!({"allOf": [named("Base"), {
            "required": ["id", "name"],
            "properties": {
                "name": {"maxLength": 3},
                "age": {"type": "integer", "minimum": 0, "exclusiveMinimum": true},
                "colour": {"nullable": true, "allOf": [named("Colour")]},
            },
        }]}),
        json!({
            "Base": {"type": "object", "additionalProperties": false, "required": ["id"], "properties": {
                "id": named("Id"),
                "name": {"type": "string", "maxLength": 5},
            }},
            "Id": {"type": "integer", "readOnly": true},
            "Colour": {"type": "string", "enum": ["red"]},
        }),
    );
    let toolbox = mock.toolbox(&document);
    let good = json!({"name": "Rex", "age": 1, "colour": null});
    assert_eq!(mock.sent(&toolbox, good.clone()).await.json(), good);
    for (key, bad) in [
        ("id", json!(1)),
        ("name", json!("Rexy")),
        ("age", json!(0)),
        ("age", json!("many")),
        ("colour", json!("blue")),
    ] {
        let mut arguments = good.clone();
        arguments[key] = bad;
        assert_has(mock.refusal(&toolbox, arguments).await, &[key]);
    }
}

#[tokio::test]
async fn a_type_may_contain_itself_or_list_its_own_kinds() {
    let mock = Mock::start().await;
    let kind =
        |own: &str| json!({"allOf": [named("Pet"), {"properties": {own: {"type": "boolean"}}}]});
    let document = posting(
        named("Tree"),
        json!({
            "Tree": {"type": "object", "properties": {
                "pet": named("Pet"),
                "children": {"type": "array", "items": named("Tree")},
            }},
            "Pet": {
                "properties": {"kind": {"type": "string"}},
                "discriminator": {"propertyName": "kind"},
                "oneOf": [named("Cat"), named("Dog")],
            },
            "Cat": kind("purrs"),
            "Dog": kind("barks"),
            "Unused": {"type": "string"},
        }),
    );
    assert_eq!(keys(&schema(&document)["$defs"]), ["Tree"]);
    let toolbox = mock.toolbox(&document);
    let tree = |pet: Value| json!({"children": [{"children": [{"pet": pet}]}]});
    let good = tree(json!({"kind": "Dog", "barks": true}));
    assert_eq!(mock.sent(&toolbox, good.clone()).await.json(), good);
    mock.refusal(&toolbox, tree(json!({"kind": "Dog", "flies": true}))).await;
    exports_everywhere(&toolbox).await;
}

#[tokio::test]
async fn a_kind_that_contains_itself_keeps_its_parents_properties() {
    let mock = Mock::start().await;
    let group = json!({"properties": {"first": named("Group"), "last": named("Shape")}});
    let toolbox = mock.toolbox(&posting(
        named("Shape"),
        json!({
            "Shape": {"properties": {"name": {"type": "string"}}, "anyOf": [named("Group")]},
            "Group": {"allOf": [named("Shape"), group]},
        }),
    ));
    let nested = |name: Value| json!({"first": {"last": {"first": {"first": {"name": name}}}}});
    assert_eq!(mock.sent(&toolbox, nested(json!("a"))).await.json(), nested(json!("a")));
    mock.refusal(&toolbox, nested(json!({}))).await;
}

#[test]
fn a_reference_may_point_into_a_type_that_nothing_else_uses() {
    let schemas = json!({"Pet": {"properties": {"age": named("Age")}}, "Age": {"type": "integer"}});
    let document = posting(json!({"properties": {"a": named("Pet/properties/age")}}), schemas);
    assert_eq!(schema(document)["properties"]["a"], json!({"type": "integer"}));
}

#[test]
fn a_keyword_that_makes_no_sense_is_left_out() {
    for (written, read) in [
        (json!({"type": "string", "enum": []}), json!({"type": "string"})),
        (json!({"type": "integer", "oneOf": []}), json!({"type": "integer"})),
        (json!({"type": "Money", "minimum": "1", "maxLength": -1}), json!({"minimum": 1})),
        (json!({"type": "String", "x-nullable": "true"}), json!({"type": ["string", "null"]})),
        (json!({"$id": "a", "example": 1, "xml": {}, "description": 5}), json!({})),
        (json!({"const": 0, "title": "TEXT"}), json!({"const": 0, "description": "TEXT"})),
        (json!({"format": "password"}), json!({"format": "password", "writeOnly": true})),
        (json!({"type": "integer", "enum": ["1"]}), json!({"type": "integer", "enum": [1]})),
        (
            json!({"type": "array", "enum": ["a"]}),
            json!({"type": "array", "items": {"enum": ["a"]}}),
        ),
        (json!({"pattern": "(a"}), json!({"description": "It must match the pattern (a"})),
        (json!({"pattern": "^(?!a)"}), json!({"pattern": "^(?!a)"})),
    ] {
        let document = posting(json!({"properties": {"a": written}}), json!({}));
        assert_eq!(schema(document)["properties"]["a"], read);
    }
}

#[test]
fn what_carries_a_credential_or_routes_a_request_is_never_the_models() {
    let hidden = [
        "Authorization",
        "Cookie",
        "X-API-Key",
        "Private-Token",
        "X-Token",
        "X-Scheme",
        "X-Shared",
        "x_shared",
        "X-Own",
        "Idempotency-Key",
        "Host",
        "Content-Type",
        "Accept",
        "Transfer-Encoding",
        "X-HTTP-Method-Override",
        "X-Forwarded-For",
    ];
    let headers = hidden
        .iter()
        .chain(&["If-Match", "X-Page-Token"])
        .map(|name| json!({"name": name, "in": "header"}));
    let queries = ["sudo", "key", "page"].map(|name| json!({"name": name, "in": "query"}));
    let all: Vec<_> =
        headers.chain(queries).chain([json!({"name": "theme", "in": "cookie"})]).collect();
    let mut document = one("GET /", json!({"parameters": all}));
    document["components"] = json!({"securitySchemes": {
        "a": {"type": "apiKey", "in": "header", "name": "x-scheme"},
        "b": {"type": "apiKey", "in": "query", "name": "sudo"},
    }});
    let api = funccall::openapi::Api::builder(&document.to_string(), format!("{NOWHERE}?key=1"))
        .header("x-shared", "1")
        .credentials("x-own", async |_| Ok(None))
        .idempotency_header("idempotency-key");
    let definition = api.build().unwrap().operation("op").unwrap().definition();
    assert_eq!(
        keys(&definition["inputSchema"]["properties"]),
        ["If-Match", "X-Page-Token", "page"]
    );
}

#[tokio::test]
async fn an_output_schema_is_published_only_if_asked_for_and_never_enforced() {
    let mock = Mock::start().await;
    let mut document =
        one("GET /", json!({"responses": {"200": body("application/json", named("Pet"))}}));
    document["components"] = json!({"schemas": {
        "Pet": {"type": "object", "required": ["id", "pin"], "properties": {
            "id": {"type": "integer", "readOnly": true},
            "pin": {"type": "string", "writeOnly": true},
            "owner": named("Owner"),
        }},
        "Owner": {"type": "object", "nullable": true, "properties": {"pet": named("Pet")}},
    }});
    let operation = mock.api(&document).build().unwrap().operation("op").unwrap();
    let published = async |operation: &funccall::openapi::Operation| {
        let toolbox = toolbox(signed_in(operation.tool().unwrap()));
        assert_eq!(call(&toolbox, "op", "{}").await.unwrap().json(), "{}");
        toolbox.list().await.unwrap().export(Format::Mcp).unwrap()[0]["outputSchema"].take()
    };
    assert_eq!(published(&operation).await, Value::Null);
    let validator =
        jsonschema::validator_for(&published(&operation.with_output_schema()).await).unwrap();
    assert!(validator.is_valid(&json!({"id": 1, "owner": {"pet": {"id": 2, "owner": null}}})));
    assert!(!validator.is_valid(&json!({"id": 1, "owner": {"pet": {}}})));
}

/// Any keyword with any value.
fn untidy() -> impl Strategy<Value = Value> {
    const KEYWORDS: &[&str] = &[
        "type",
        "properties",
        "required",
        "items",
        "allOf",
        "anyOf",
        "oneOf",
        "not",
        "enum",
        "const",
        "nullable",
        "additionalProperties",
        "patternProperties",
        "readOnly",
        "writeOnly",
        "pattern",
        "minimum",
        "exclusiveMinimum",
        "multipleOf",
        "maxItems",
        "default",
        "discriminator",
        "$ref",
        "format",
        "if",
        "then",
        "dependentRequired",
        "propertyNames",
        "prefixItems",
        "a",
        "a-b",
        "a_b",
    ];
    let leaves = json!([
        null, true, false, 0, -1, 1.5, "", "object", "array", "string", "(", "a", "#", [], {}, ["a", "a"],
        "#/components/schemas/A", named("A"), named("B"), {"type": "string"},
    ]);
    prop::sample::select(leaves.as_array().unwrap().clone()).prop_recursive(5, 40, 4, |inner| {
        let map = prop::collection::vec((prop::sample::select(KEYWORDS), inner.clone()), 1..6);
        prop_oneof![
            4 => map.prop_map(Value::from_iter),
            1 => prop::collection::vec(inner.clone(), 1..4).prop_map(Value::from),
            2 => (inner.clone(), inner.clone()).prop_map(|(a, b)| json!({"properties": {"a": a, "b": b}})),
            2 => (prop::sample::select(&KEYWORDS[4..7]), inner.clone(), inner).prop_map(|(key, a, b)| json!({key: [a, b]})),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn whatever_is_not_skipped_registers_and_exports(root in untidy(), a in untidy(), b in untidy()) {
        let mut document = posting(root, json!({"A": a, "B": b}));
        document["paths"]["/things"]["post"]["parameters"] = json!([{"name": "q", "in": "query", "schema": named("B")}]);
        paused(exports_everywhere(&everything(&api(document))));
    }
}
