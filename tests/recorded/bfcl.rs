//! The Berkeley Function Calling Leaderboard's tools and calls, in every format.

use std::collections::BTreeMap;

use funccall::{Caller, Format, Registry};
use serde_json::Value;

use crate::common::dialects::assert_accepted;
use crate::common::*;

#[tokio::test]
#[ignore = "needs ../shared"]
async fn every_tool_exports_and_every_call_gets_its_verdict() {
    let mut counts = BTreeMap::<String, usize>::new();
    let mut count = |what: &str| *counts.entry(what.into()).or_default() += 1;
    for case in ["simple_python", "live_simple", "live_parallel"]
        .iter()
        .flat_map(|file| read_lines(shared(&format!("bfcl/{file}.jsonl"))))
    {
        let registry = Registry::builder().build().unwrap();
        for tool in case["tools"].as_array().unwrap() {
            registry
                .add(
                    echo(
                        tool["name"].as_str().unwrap(),
                        tool["parameters"].clone(),
                        &Runs::default(),
                    )
                    .public()
                    .build(),
                )
                .unwrap();
            count("tools");
        }
        let toolbox = registry.toolbox(&Caller::anonymous());
        for &format in Format::ALL {
            let list = toolbox.list().await.unwrap();
            let export = list.export(format).unwrap();
            assert_accepted(format, &export);
            match list.export_strict(format) {
                Ok(strict) => assert_accepted(format, &strict),
                Err(error) => {
                    assert_has(error.to_string(), &["strict mode cannot express"]);
                    count(&format!("no strict form in {format}"));
                }
            }
            for call in case["calls"].as_array().unwrap() {
                let at = list.iter().position(|tool| tool.name() == call["name"]).unwrap();
                let (name, schema) = &declared(format, &export)[at];
                if *name != call["name"] {
                    count(&format!("mapped name in {format}"));
                }
                let sent = as_exported(&call["arguments"], schema);
                let turn = toolbox
                    .respond(format, &reply(format, &[(name, &sent.to_string())]))
                    .await
                    .unwrap();
                let received = turn
                    .results()
                    .next()
                    .unwrap()
                    .1
                    .map(|output| output.json().parse::<Value>().unwrap());
                count(match (call["valid"] == true, received) {
                    (true, Ok(received)) if received == call["arguments"] => "valid",
                    (true, Ok(_)) => "valid, converted",
                    (false, Err(error)) if error.status() == 400 => "invalid",
                    (_, other) => panic!("{} in {format}: {other:?}", case["id"]),
                });
            }
        }
    }
    insta::assert_debug_snapshot!(counts);
}

/// A model writes each parameter under the name that it was given.
fn as_exported(arguments: &Value, schema: &Value) -> Value {
    let rename = |key: &String| {
        let start = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut known = schema["properties"].as_object().unwrap().keys();
        known
            .clone()
            .find(|name| *name == key)
            .or_else(|| known.find(|name| name.starts_with(&start)))
            .unwrap()
            .clone()
    };
    arguments.as_object().unwrap().iter().map(|(key, value)| (rename(key), value.clone())).collect()
}
