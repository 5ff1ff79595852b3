use funccall::{Caller, Registry};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::common::*;

const KEYS: [&str; 3] = ["a", "aé", "a key of 17 bytes"];

fn scalar() -> impl Strategy<Value = Value> + Clone {
    let numbers = json!([
        0,
        1,
        -1,
        2,
        3,
        2.5,
        0.5,
        -0.5,
        1e300,
        u64::MAX,
        i64::MIN,
        9_007_199_254_740_993_u64
    ]);
    let others = json!([
        null,
        true,
        "",
        "a",
        "A",
        "ab",
        "é😀",
        "q\"\\\n",
        "1",
        "2.0",
        "true",
        "[1]",
        "{}",
        "a long string here"
    ]);
    select(
        [numbers, others]
            .iter()
            .flat_map(|all| all.as_array().unwrap().clone())
            .collect::<Vec<_>>(),
    )
}

fn object(inner: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec((select(&KEYS[..]), inner), 0..3).prop_map(Value::from_iter)
}

fn arguments() -> impl Strategy<Value = Value> {
    object(scalar().prop_recursive(2, 8, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    }))
}

fn keywords(inner: BoxedStrategy<Value>) -> impl Strategy<Value = Value> {
    let types = json!([
        "string",
        "integer",
        "number",
        "boolean",
        "array",
        "object",
        ["integer", "null"],
        ["string", "number"]
    ]);
    let number = scalar().prop_filter_map("a number", |value| value.is_number().then_some(value));
    let keyword = prop_oneof![
        4 => select(types.as_array().unwrap().clone()).prop_map(|types| ("type", types)),
        2 => (select(&["minimum", "maximum", "exclusiveMinimum"][..]), number),
        2 => (select(&["minLength", "maxLength", "minItems", "maxItems"][..]), (0..3).prop_map(Value::from)),
        1 => select(vec![json!(["a", "ab"]), json!(["a", null]), json!([1, "A"])]).prop_map(|all| ("enum", all)),
        2 => (select(&["items", "additionalProperties"][..]), inner.clone()),
        2 => object(inner.clone()).prop_map(|all| ("properties", all)),
        1 => select(&KEYS[..]).prop_map(|key| ("required", json!([key]))),
        1 => inner.prop_map(|one| ("anyOf", json!([one, {"type": "null"}]))),
    ];
    prop::collection::vec(keyword, 0..3).prop_map(Value::from_iter)
}

fn schema() -> impl Strategy<Value = Value> {
    let leaf = select(vec![
        json!(true),
        json!(false),
        json!({"type": "integer"}),
        json!({"type": "string"}),
    ])
    .boxed();
    let inner = keywords(keywords(leaf).boxed());
    (prop::array::uniform3(inner), any::<bool>())
        .prop_map(|(all, open)| json!({"properties": Value::from_iter(KEYS.into_iter().zip(all).skip(open.into())), "additionalProperties": open}))
}

proptest! {
    #![proptest_config(seeded(600))]

    /// The quick pass may only vouch for what `jsonschema` would take, so this is also the proof
    /// that the two agree.
    #[test]
    fn exactly_the_valid_input_runs_unchanged_and_the_rest_only_once_it_is_valid(
        schema in schema(),
        all in prop::collection::vec(arguments(), 30),
    ) {
        let (oracle, toolbox) = (jsonschema::validator_for(&schema).unwrap(), echo_box(schema.clone()));
        paused(async {
            for sent in all {
                let (clean, pretty) = (sent.to_string(), format!("{sent:#}"));
                // A trailing comma sends the same value down the slow path.
                let slow = if clean == "{}" { String::new() } else { format!("{},}}", &clean[..clean.len() - 1]) };
                let mut outcomes = Vec::new();
                for text in [clean.replace("😀", "\\ud83d\\ude00"), clean, pretty, slow] {
                    outcomes.push(call(&toolbox, "echo", text).await.ok().map(|output| output.json().parse::<Value>().unwrap()));
                }
                assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{schema} {sent} {outcomes:?}");
                assert_eq!(outcomes[0].as_ref() == Some(&sent), oracle.is_valid(&sent), "{schema} {sent} {outcomes:?}");
                assert!(outcomes[0].as_ref().is_none_or(|received| oracle.is_valid(received)), "{schema} {sent}");
            }
        });
    }

    #[test]
    fn no_proper_prefix_of_an_object_runs(sent in arguments(), form in 0..4) {
        let text = match form {
            0 => sent.to_string(),
            1 => format!("{sent:#}"),
            2 => format!("```json\n{sent}\n```"),
            _ => json!(sent.to_string()).to_string(),
        };
        let runs = Runs::default();
        let registry = Registry::builder().tool(echo("echo", json!({}), &runs).public().build()).build().unwrap();
        paused(async {
            for (end, _) in text.char_indices().skip(1) {
                call(&registry.toolbox(&Caller::anonymous()), "echo", &text[..end]).await.unwrap_err();
            }
            call(&registry.toolbox(&Caller::anonymous()), "echo", &text).await.unwrap();
        });
        prop_assert_eq!(runs.all(), [sent]);
    }
}
