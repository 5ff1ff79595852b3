use funccall::ErrorCode::{InvalidArguments, TooLarge};
use serde_json::json;

use crate::common::*;

fn nested(depth: usize) -> String {
    format!(r#"{{"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
}

#[tokio::test]
async fn size_and_nesting_stop_exactly_at_their_limits() {
    let toolbox = echo_box(json!({}));
    let padded = |bytes: usize| format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8));
    assert_eq!(code(&toolbox, "echo", padded(1 << 20)).await, Ok(()));
    assert_has(
        call(&toolbox, "echo", padded((1 << 20) + 1)).await.unwrap_err().to_string(),
        &["too_large", "1048576"],
    );
    assert_eq!(code(&toolbox, "echo", nested(64)).await, Ok(()));
    for depth in [65, 129, 400_000] {
        assert_has(
            call(&toolbox, "echo", nested(depth)).await.unwrap_err().to_string(),
            &["too_large", "64 levels"],
        );
    }
    assert_eq!(code(&toolbox, "echo", json!(nested(65))).await, Err(TooLarge));
}

#[tokio::test]
async fn a_string_cannot_smuggle_in_more_nesting() {
    let schema = json!({"properties": {"b": {"type": "object"}}});
    assert_eq!(code(&echo_box(schema.clone()), "echo", json!({"b": nested(63)})).await, Ok(()));
    assert_eq!(
        code(&echo_box(schema), "echo", json!({"b": nested(64)})).await,
        Err(InvalidArguments)
    );
}

/// These would not end in a lifetime if their cost were exponential.
#[tokio::test]
async fn a_backtracking_pattern_and_a_recursive_union_are_decided() {
    let toolbox = echo_box(json!({"properties": {"a": {"type": "string", "pattern": "^(a+)+$"}}}));
    assert_has(
        call(&toolbox, "echo", json!({"a": "a".repeat(100_000) + "!"}))
            .await
            .unwrap_err()
            .message(),
        &["must match"],
    );

    let branch = |op: &str| json!({"type": "object", "properties": {"a": {"$ref": "#"}, "n": {"type": "integer"}, "op": {"const": op}}});
    let toolbox = echo_box(json!({"anyOf": [branch("add"), branch("mul"), branch("neg")]}));
    for (leaf, expected) in [("1", Ok(())), ("\"1\"", Ok(())), ("true", Err(InvalidArguments))] {
        let text =
            format!(r#"{}{{"n":{leaf}}}{}"#, r#"{"a":"#.repeat(60), r#","op":"neg"}"#.repeat(60));
        assert_eq!(code(&toolbox, "echo", &text).await, expected);
        if let Err(error) = call(&toolbox, "echo", text).await {
            assert_has(error.message(), &["a.a.n` has the wrong type"]);
        }
    }
}

#[tokio::test]
async fn a_fault_in_long_arguments_is_still_named() {
    let toolbox = echo_box(json!({"properties": {"a": {"items": {"maximum": 1}}}}));
    let text = format!(r#"{{"a":[1,{}2]}}"#, "2,".repeat(100_000));
    assert_has(
        call(&toolbox, "echo", text).await.unwrap_err().message(),
        &["`a[1]` is out of range"],
    );
}

#[tokio::test]
async fn long_arguments_list_their_first_ten_faults_wherever_they_are() {
    let variant = |n: usize| json!({"type": "object", "properties": {"kind": {"const": format!("k{n}")}, "n": {"maximum": 9}}, "required": ["kind"]});
    let items = json!({"type": "array", "items": {"oneOf": (0..20).map(variant).collect::<Vec<_>>()}, "maxItems": 5_000});
    let toolbox = echo_box(json!({
        "properties": {"all": {"anyOf": [{"$ref": "#/$defs/a%20list"}, {"type": "null"}]}, "id": {"type": "integer"}},
        "required": ["id"],
        "additionalProperties": false,
        "$defs": {"a list": items},
    }));
    let list = |good: usize, bad: usize| {
        [vec![json!({"kind": "K7", "n": 1}); good], vec![json!({"kind": "k7", "n": 10}); bad]]
            .concat()
    };
    let message = async |sent| call(&toolbox, "echo", sent).await.unwrap_err().message().to_owned();
    let ten: Vec<_> = (2_000..2_010)
        .map(|at| format!("`all[{at}].n` is out of range: it must be at most 9"))
        .collect();
    assert_eq!(
        message(json!({"id": 1, "all": list(2_000, 2_000)})).await,
        format!("Invalid arguments: {}; and more.", ten.join("; "))
    );
    assert_has(
        message(json!({"all": list(100, 1), "Id": 1})).await,
        &[
            "`id` is missing",
            "`all[100].n` is out of range",
            "`Id` is unknown (did you mean `id`?)",
        ],
    );
    assert_eq!(
        message(json!({"id": 1, "all": list(5_001, 0)})).await,
        "Invalid arguments: `all` must have at most 5000 items."
    );
    assert_eq!(
        message(json!({"id": list(100, 0)})).await,
        "Invalid arguments: `id` must be an integer."
    );
}

#[tokio::test]
async fn a_long_enum_and_a_wide_object_are_read_like_short_ones() {
    let names = |prefix: &str| (0..1_000).rev().map(|n| format!("{prefix}{n}")).collect::<Vec<_>>();
    let toolbox = echo_box(json!({"properties": {"a": {"items": {"enum": names("é")}}}}));
    for sent in [names("é"), names("É")] {
        let output = call(&toolbox, "echo", json!({"a": sent})).await.unwrap();
        assert_eq!(output.json(), json!({"a": names("é")}).to_string());
    }
    assert_eq!(code(&toolbox, "echo", json!({"a": ["é1000"]})).await, Err(InvalidArguments));
    for keys in [1, 15, 16, 17, 40] {
        let members: String = (0..keys).map(|n| format!(r#""k{n}":1,"#)).collect();
        for twice in [0, keys - 1] {
            let error = call(&toolbox, "echo", format!(r#"{{{members}"k{twice}":1}}"#)).await;
            assert_has(error.unwrap_err().message(), &[&format!("`k{twice}` appears twice")]);
        }
    }
}
