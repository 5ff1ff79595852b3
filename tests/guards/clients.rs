//! What a client with its own types needs. The clients themselves are tested in `integrations`.

use funccall::testing::Reply;
use funccall::{Call, Caller, Format, Registry, Stop, Turn};
use serde_json::json;

use crate::common::*;

#[tokio::test]
async fn any_providers_reason_means_to_answer_what_it_meant_to_respond() {
    let calls = [Call::new("echo", r#"{"a":1}"#), Call::new("echo", r#"{"a":2}"#)];
    let (toolbox, whole) = (echo_box(json!({"type": "object"})), Reply::calls(calls.clone()));
    let words = |turn: &Turn| turn.answers().map(|answer| answer.text()).collect::<Vec<_>>();
    for format in
        Format::ALL.iter().copied().filter(|format| ![Format::Mcp, Format::Hermes].contains(format))
    {
        for reply in [whole.clone(), whole.clone().cut_off(), whole.clone().refused()] {
            let read = toolbox.respond(format, &reply.body(format)).await.unwrap();
            let reason = read.stop_reason();
            let given = toolbox.answer_with_reason(Format::Mcp, calls.clone(), reason).await;
            assert_eq!(words(&given), words(&read), "{format} {reason:?}");
        }
    }
    let turn = toolbox.answer_with_reason(Format::Mcp, calls, None).await;
    assert_eq!(words(&turn), [r#"{"a":1}"#, r#"{"a":2}"#]);
}

#[tokio::test]
async fn a_clients_own_declarations_have_the_exported_names_which_answer_undoes() {
    let (format, runs) = (Format::Anthropic, Runs::default());
    let schema = json!({"type": "object", "properties": {"a b": {"type": "integer"}}});
    let registry = Registry::builder().tool(echo("shop.echo", schema, &runs).public().build());
    let toolbox = registry.build().unwrap().toolbox(&Caller::anonymous());
    let list = toolbox.list().await.unwrap();

    let tools = list.export_with(format, |name, description, schema| {
        assert_eq!(description, "Echo.");
        (name.to_owned(), schema)
    });
    let tools = tools.unwrap();
    assert_eq!(tools, declared(format, &list.export(format).unwrap()));

    let (name, schema) = &tools[0];
    let parameter = schema["properties"].as_object().unwrap().keys().next().unwrap();
    assert!(name != "shop.echo" && parameter != "a b");
    let call = Call::new(name, json!({parameter: 1}).to_string());
    toolbox.answer(format, [call], Stop::Complete).await;
    assert_eq!(runs.all(), [json!({"a b": 1})]);
}
