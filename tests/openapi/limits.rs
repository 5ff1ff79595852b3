//! Documents that are too large, too deep, or that expand without bound.

use serde_json::{Map, Value, json};

use super::stage::*;
use crate::common::*;

#[test]
fn a_document_past_a_limit_is_refused_by_that_limit() {
    assert_has(refusal_of(" ".repeat((64 << 20) + 1)), &["limit of 64 MiB"]);
    let nested = |levels: usize| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
    for levels in [100, 100_000] {
        assert_has(refusal_of(format!("{{\"a\": {}}}", nested(levels))), &["limit of 100 levels"]);
    }
    let indented =
        |levels| (0..levels).map(|n| format!("{}a:\n", " ".repeat(n))).collect::<String>();
    for yaml in [format!("a: {}", nested(100)), indented(101), indented(1000)] {
        assert_has(refusal_of(yaml), &["limit of 100 levels"]);
    }
    assert_has(refusal_of(format!("a: {}", nested(100_000))), &["limit"]);
    assert_has(refusal_of(indented(100)), &["no `openapi`"]);
}

#[test]
fn a_document_with_too_many_values_or_operations_is_refused() {
    let row = format!("[{}0]", "0,".repeat(999));
    let table = format!("{{\"a\": [{}]}}", vec![row; 4_000].join(","));
    assert_has(refusal_of(table), &["limit of 4000000 values"]);
    let paths = (0..50_001).map(|n| format!("\"/{n}\": {{\"get\": {{}}}}")).collect::<Vec<_>>();
    let document = format!("{{\"openapi\": \"3.0.0\", \"paths\": {{{}}}}}", paths.join(","));
    assert_has(refusal_of(document), &["limit of 50000 operations"]);
}

#[test]
fn aliases_cannot_expand_without_bound() {
    let mut laughs = String::from("openapi: 3.0.0\na0: &a0 [ha]\n");
    for n in 1..30 {
        laughs += &format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    }
    assert_has(refusal_of(laughs), &["aliases", "limit of 1000000"]);
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), vec!["*a"; 1000].join(", "));
    assert_has(refusal_of(long), &["aliases", "limit of 64 MiB"]);
}

/// Each of `levels` types has `width` properties of the next.
fn tower(levels: usize, width: usize, last: Value) -> Value {
    let level = |n: usize| {
        let properties: Map<_, _> =
            (0..width).map(|i| (format!("p{i}"), named(&format!("T{}", n + 1)))).collect();
        (format!("T{n}"), json!({"properties": properties}))
    };
    posting(named("T0"), (0..levels).map(level).chain([(format!("T{levels}"), last)]).collect())
}

#[test]
fn references_cannot_expand_without_bound() {
    for (mut document, limit) in [
        (tower(30, 9, json!({})), "limit of 20000 schemas"),
        (tower(5_000, 1, json!({})), "limit of 100 levels"),
        (tower(3, 9, json!({"description": "x".repeat(1 << 20)})), "limit of 4 MiB"),
    ] {
        let bad = json!({"post": {"requestBody": body("application/json", named("T0"))}});
        (0..1_000).for_each(|n| document["paths"][format!("/{n}")] = bad.clone());
        document["paths"]["/good"] = json!({"get": {}});
        let api = api(document);
        assert_has(api.tool("op").unwrap_err().to_string(), &[limit]);
        assert_eq!(api.names().collect::<Vec<_>>(), ["GET /good"]);
    }
}

#[tokio::test]
async fn nested_keys_cannot_multiply_a_request() {
    let mock = Mock::start().await;
    let form = body("application/x-www-form-urlencoded", json!({"properties": {"a": {}}}));
    let toolbox = mock.toolbox(&one("POST /things", json!({"requestBody": form})));
    let long = json!({"a": {"k".repeat(100_000): vec![0; 1_000]}});
    assert_has(mock.refusal(&toolbox, long).await, &["limit of 16 MiB"]);
}
