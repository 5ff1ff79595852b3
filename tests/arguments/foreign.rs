//! Schemas that others wrote mean what their authors' validators mean.

use funccall::{Caller, DynamicToolBuilder, Format, Registry, Toolbox};
use serde_json::{Value, json};

use crate::common::dialects::assert_accepted;
use crate::common::*;

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

type Options = fn(DynamicToolBuilder) -> DynamicToolBuilder;

fn registry(schema: &Value, options: Options) -> Registry {
    let tool = options(echo("echo", schema.clone(), &Runs::default()).public());
    Registry::builder().tool(tool.build()).build().unwrap()
}

fn toolbox(schema: &Value, options: Options) -> Toolbox {
    registry(schema, options).toolbox(&Caller::anonymous())
}

async fn received(toolbox: &Toolbox, sent: &Value) -> Option<Value> {
    call(toolbox, "echo", sent).await.ok().map(|output| output.json().parse().unwrap())
}

/// The tool gets `valid` as it is and refuses `invalid`, and its exports tell a model the same.
async fn assert_means(schema: &Value, options: Options, valid: &Value, invalid: &Value) {
    let toolbox = toolbox(schema, options);
    assert_eq!(received(&toolbox, valid).await.as_ref(), Some(valid), "{schema}");
    assert_eq!(received(&toolbox, invalid).await, None, "{schema} {invalid}");
    for format in [Format::Anthropic, Format::Mcp] {
        let export = toolbox.list().await.unwrap().export(format).unwrap();
        if format != Format::Mcp {
            assert_accepted(format, &export);
        }
        let exported = declared(format, &export).remove(0).1;
        assert!(exported["$schema"].as_str().is_none_or(|draft| draft == DRAFT_7), "{exported}");
        let oracle = jsonschema::validator_for(&exported).unwrap();
        assert!(oracle.is_valid(valid) && !oracle.is_valid(invalid), "{format}: {exported}");
    }
}

#[tokio::test]
async fn nullable_lets_null_through() {
    let day = json!({"$ref": "#/components/Day"});
    for due in [
        json!({"type": "string", "nullable": true}),
        json!({"type": "string", "x-nullable": true}),
        json!({"type": "string", "enum": ["mon"], "nullable": true}),
        json!({"const": "mon", "nullable": true}),
        json!({"allOf": [day], "nullable": true}),
        json!({"oneOf": [day, {"type": "array"}], "nullable": true}),
        json!({"$ref": "#/components/Day", "nullable": true}),
        json!({"$ref": "#/components/MaybeDay"}),
    ] {
        for draft in [Value::Null, DRAFT_7.into()] {
            let schema = json!({
                "$schema": draft,
                "properties": {"due": due, "all": {"type": "array", "items": due}},
                "components": {"Day": {"type": "string"}, "MaybeDay": {"type": "string", "nullable": true}},
            });
            let valid = json!({"due": null, "all": ["mon", null]});
            assert_means(&schema, |tool| tool, &valid, &json!({"due": true})).await;
        }
    }
    let not_nullable = json!({"properties": {"due": {"type": "string", "nullable": false}}});
    assert_eq!(received(&echo_box(not_nullable), &json!({"due": null})).await, Some(json!({})));
}

#[tokio::test]
async fn a_reference_into_a_respelt_schema_keeps_its_target() {
    let schema = json!({"properties": {
        "a b": {"nullable": true, "anyOf": [{"type": "integer"}, {"type": "boolean"}]},
        "keys": {"patternProperties": {r"^\<": {"type": "boolean"}}},
        "n": {"$ref": "#/properties/a%20b/anyOf/0"},
        "flag": {"$ref": "#/properties/keys/patternProperties/%5E%5C%3C"},
    }});
    assert_means(&schema, |tool| tool, &json!({"n": 1, "flag": true}), &json!({"n": true})).await;
}

#[tokio::test]
async fn older_and_careless_spellings_have_their_one_meaning() {
    for (a, valid, invalid) in [
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!(0.5), json!(0)),
        (json!({"maximum": 1, "exclusiveMaximum": true}), json!(0.5), json!(1)),
        (json!({"minimum": 0, "exclusiveMinimum": false}), json!(0), json!(-1)),
        (json!({"exclusiveMinimum": 0, "exclusiveMaximum": true}), json!(1), json!(0)),
        (json!({"type": "object", "required": null, "properties": null}), json!({}), json!(1)),
        (json!({"type": "object", "required": [], "properties": []}), json!({}), json!(1)),
        (json!({"required": ["b", "b"], "description": null}), json!({"b": 1}), json!({})),
        (json!({"type": "STRING", "enum": null, "examples": "x"}), json!("x"), json!(1)),
        (
            json!({"required": false, "properties": {"b": {"required": true}, "c": {"required": false}}}),
            json!({"b": 1}),
            json!({"c": 1}),
        ),
        (
            json!({"type": "array", "items": [{"type": "integer"}], "additionalItems": false}),
            json!([1]),
            json!([1, 2]),
        ),
    ] {
        for draft in [Value::Null, DRAFT_4.into(), DRAFT_7.into()] {
            let schema = json!({"$schema": draft, "properties": {"a": a}, "required": null});
            let [valid, invalid] = [&valid, &invalid].map(|a| json!({"a": a}));
            assert_means(&schema, |tool| tool, &valid, &invalid).await;
        }
    }
}

#[tokio::test]
async fn a_keyword_is_respelt_only_where_it_is_one() {
    let odd = json!({"nullable": true, "required": null, "pattern": "("});
    let schema = json!({"properties": {"nullable": {"const": odd}, "required": {"type": "null"}}});
    let valid = json!({"nullable": odd, "required": null});
    assert_means(&schema, |tool| tool, &valid, &json!({"nullable": {}})).await;
}

#[tokio::test]
async fn format_can_be_a_hint() {
    for draft in [Value::Null, DRAFT_7.into()] {
        let link = json!({"type": "string", "format": "uri", "maxLength": 40});
        let schema = json!({"$schema": draft, "properties": {"link": link}});
        let sent = json!({"link": "https://example.com/wiki/Zürich"});
        assert_eq!(received(&toolbox(&schema, |tool| tool), &sent).await, None);
        let lenient = toolbox(&schema, DynamicToolBuilder::format_as_hint);
        assert_eq!(received(&lenient, &sent).await, Some(sent));
        assert_eq!(received(&lenient, &json!({"link": "x".repeat(41)})).await, None);
    }
}

#[tokio::test]
async fn a_closed_tool_refuses_keys_that_its_schema_does_not_declare() {
    let with = |name: &str| json!({"type": "object", "properties": {name: {"type": "integer"}}});
    let tagged =
        |tag: &str| json!({"properties": {"kind": {"const": tag}, tag: {}}, "required": ["kind"]});
    for (inner, valid, stray) in [
        (with("a"), json!({"a": 1}), json!({"b": 1})),
        (json!({"type": "array", "items": with("a")}), json!([{"a": 1}]), json!([{"b": 1}])),
        (
            json!({"additionalProperties": with("a")}),
            json!({"k": {"a": 1}}),
            json!({"k": {"b": 1}}),
        ),
        (json!({"allOf": [with("a"), with("b")]}), json!({"a": 1, "b": 2}), json!({"c": 1})),
        (
            json!({"$ref": "#/definitions/Tree"}),
            json!({"left": {"left": {}}}),
            json!({"left": {"a": 1}}),
        ),
        (
            json!({"properties": {"id": {}}, "oneOf": [tagged("a"), tagged("b")]}),
            json!({"id": 1, "kind": "a", "a": 1}),
            json!({"id": 1, "kind": "a", "b": 1}),
        ),
        (
            json!({"properties": {"a": {}}, "if": {"required": ["a"]}, "then": with("b")}),
            json!({"a": 1, "b": 2}),
            json!({"c": 1}),
        ),
        (
            json!({"allOf": [{"properties": {"o": with("a")}}, {"properties": {"o": with("b")}}]}),
            json!({"o": {"a": 1, "b": 2}}),
            json!({"o": {"c": 1}}),
        ),
    ] {
        for draft in [Value::Null, DRAFT_7.into()] {
            let schema = json!({
                "$schema": draft,
                "properties": {"p": inner, "free": {"type": "object", "properties": {}}},
                "definitions": {"Tree": {"properties": {"left": {"$ref": "#/definitions/Tree"}}}},
            });
            let (valid, stray) = (json!({"p": valid, "free": {"any": 1}}), json!({"p": stray}));
            assert!(received(&toolbox(&schema, |tool| tool), &stray).await.is_some(), "{schema}");
            assert_means(&schema, DynamicToolBuilder::closed, &valid, &stray).await;
        }
    }
    let edit = toolbox(&with("dryRun"), DynamicToolBuilder::closed);
    let error = call(&edit, "echo", json!({"dry_run": true})).await.unwrap_err();
    assert_has(error.message(), &["`dry_run` is unknown (did you mean `dryRun`?)"]);
    let bare = json!({"type": "object"});
    assert_means(&bare, DynamicToolBuilder::closed, &json!({}), &json!({"a": 1})).await;
}

#[tokio::test]
async fn closing_lets_nothing_new_through() {
    let either = json!({"oneOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]});
    let toolbox = toolbox(&json!({"properties": {"p": either}}), DynamicToolBuilder::closed);
    // As written, this fits both branches. Closed, it would fit exactly one.
    assert_eq!(received(&toolbox, &json!({"p": {"a": 1}})).await, None);
}

#[test]
fn the_manifest_keeps_a_schema_as_written_and_names_only_the_options_in_use() {
    let schema = json!({"required": null, "properties": {
        "due": {"type": "string", "nullable": true, "pattern": r"^\<"},
        "n": {"minimum": 0, "exclusiveMinimum": true},
    }});
    let entry = |options| {
        let manifest = registry(&schema, options).manifest().to_string();
        manifest.parse::<Value>().unwrap()["tools"]["echo"].take()
    };
    let (plain, full) = (
        entry(|tool| tool),
        entry(|tool| tool.closed().format_as_hint().backtracking_patterns(99)),
    );
    assert_eq!((&plain["schema"], &full["schema"]), (&schema, &schema));
    for (option, value) in [
        ("closed", json!(true)),
        ("format_as_hint", json!(true)),
        ("backtracking_steps", json!(99)),
    ] {
        assert_eq!((plain.get(option), &full[option]), (None, &value));
    }
}

#[test]
fn the_manifest_calls_a_loosened_reading_looser() {
    let with = |a: Value, options| registry(&json!({"properties": {"a": a}}), options);
    let option = |options| with(json!({}), options);
    let keyword = |a| with(a, |tool| tool);
    for (tight, loose, says) in [
        (option(|tool| tool.closed()), option(|tool| tool), "closed"),
        (option(|tool| tool), option(|tool| tool.format_as_hint()), "format_as_hint"),
        (option(|tool| tool), option(|tool| tool.backtracking_patterns(99)), "backtracking"),
        (
            option(|tool| tool.backtracking_patterns(99)),
            option(|tool| tool.backtracking_patterns(999)),
            "backtracking",
        ),
        (keyword(json!({})), keyword(json!({"nullable": true})), "nullable"),
        (
            keyword(json!({"minimum": 0, "exclusiveMinimum": true})),
            keyword(json!({"minimum": 0, "exclusiveMinimum": false})),
            "exclusiveMinimum",
        ),
        (
            with(json!({"properties": {"b": {}}}), |tool| tool.closed()),
            with(json!({"properties": {"b": {}}, "additionalProperties": true}), |tool| {
                tool.closed()
            }),
            "additionalProperties",
        ),
    ] {
        let report = |old: &Registry, new: &Registry| {
            new.manifest().check(&old.manifest().to_string()).unwrap_err().to_string()
        };
        assert_has(report(&tight, &loose), &["Looser:", says]);
        assert!(
            says == "additionalProperties" || !report(&loose, &tight).contains("Looser:"),
            "{says}"
        );
    }
}
