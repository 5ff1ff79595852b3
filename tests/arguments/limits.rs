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
