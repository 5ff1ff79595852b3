//! How much longer untidy and wrong arguments take than clean ones of the same size.

mod common;

use common::*;
use funccall::{Call, Caller, DynamicTool, Registry};
use serde_json::{Value, json};

/// A list under `schema`, whose items are spelt in each of three ways.
struct Case {
    name: &'static str,
    count: usize,
    schema: Value,
    clean: &'static str,
    untidy: &'static str,
    wrong: &'static str,
}

fn cases() -> Vec<Case> {
    let choices: Vec<_> = (0..1_000).map(|n| format!("v{n:03}")).collect();
    let union = |variants: usize| {
        let variant = |n| json!({"type": "object", "properties": {"k": {"const": format!("t{n}")}, "n": {"type": "integer", "maximum": 5}}, "required": ["k"], "additionalProperties": false});
        json!({"oneOf": (0..variants).map(variant).collect::<Vec<_>>()})
    };
    let case = |name, count, schema, [clean, untidy, wrong]: [&'static str; 3]| Case {
        name,
        count,
        schema,
        clean,
        untidy,
        wrong,
    };
    let integer = json!({"type": "integer", "maximum": 500});
    let (object, tag) = (r#"{"k":"t0","n":1}"#, r#"{"k":"xx","n":1}"#);
    vec![
        case("integers", 100_000, integer, ["100", "1.0", "900"]),
        case(
            "values of an enum of 1,000",
            10_000,
            json!({"enum": choices}),
            [r#""v000""#, r#""V999""#, r#""x999""#],
        ),
        case("items of a union of 20", 50_000, union(20), [object, r#"{"k":"T9","n":1}"#, tag]),
        case("items of a union of 20", 100, union(20), [object, r#"{"k":"T9","n":1}"#, tag]),
        case("items of a union of 20", 5, union(20), [object, r#"{"k":"T9","n":1}"#, tag]),
    ]
}

fn main() {
    println!("| Arguments | Clean | Untidy | All wrong | Last wrong |\n|---|---|---|---|---|");
    let runtime = runtime();
    for Case { name, count, schema, clean, untidy, wrong } in cases() {
        let list = json!({"anyOf": [{"type": "array", "items": schema}, {"type": "null"}]});
        let schema = json!({"properties": {"a": list}});
        let tool = DynamicTool::builder("t", "Take a list.", schema, async |_, _| Ok(())).public();
        let registry = Registry::builder().tool(tool.build()).build().unwrap();
        let toolbox = &registry.toolbox(&Caller::anonymous());
        let sends = |item: &str, last: &str, runs: bool| {
            let text = format!(r#"{{"a":[{}{last}]}}"#, format!("{item},").repeat(count - 1));
            batch(&runtime, async move || {
                assert_eq!(toolbox.call(Call::new("t", &text)).await.is_ok(), runs)
            })
        };
        let nanos = race(
            &mut [
                sends(clean, clean, true),
                sends(untidy, untidy, true),
                sends(wrong, wrong, false),
                sends(clean, wrong, false),
            ],
            5,
        );
        let ratios: Vec<_> = nanos[1..].iter().map(|it| format!("{:.1}×", it / nanos[0])).collect();
        println!("| {count} {name} | {:.0} µs | {} |", nanos[0] / 1000.0, ratios.join(" | "));
    }
}
