//! Our requests, as `openapi-core` judges them against the same documents.

use funccall::openapi::Api;
use serde_json::{Value, json};

use super::corpus::document;
use super::samples::Sampler;
use super::stage::*;
use crate::common::*;

/// For each operation, a request with only what it requires, and one with most of what it takes.
async fn requests(file: &str) -> Vec<Value> {
    let (mock, mut sampler, mut requests) = (Mock::start().await, Sampler::new(), Vec::new());
    let api = Api::builder(&document(file), &mock.url).build().unwrap();
    let toolbox = everything(&api);
    for operation in api.operations() {
        let schema = &operation.definition()["inputSchema"];
        for fullness in [0.0, 0.8] {
            for attempt in 1.. {
                // Some schemas need one of their optional properties.
                sampler.fullness = if attempt < 10 { fullness } else { 0.4 };
                match call(&toolbox, operation.name(), sampler.arguments(schema)).await {
                    Ok(_) => break,
                    // Only the schema may refuse them, and not the making of the request.
                    Err(error) => assert!(
                        error.guard() == Some(funccall::Guard::Arguments) && attempt < 50,
                        "{}: {error}",
                        operation.id()
                    ),
                }
            }
            let [seen] = mock.take().try_into().unwrap();
            let headers =
                seen.headers.keys().map(|name| (name.as_str(), seen.header(name.as_str())));
            requests.push(json!({
                "id": operation.id(),
                "path": operation.path(),
                "method": seen.method,
                "target": seen.target,
                "headers": headers.collect::<Value>(),
                "body": seen.body,
            }));
        }
    }
    requests
}

/// Why it refuses each of those that it does.
fn refusals(file: &str, requests: &[Value]) -> Vec<String> {
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, json!(requests).to_string()).unwrap();
    let printed =
        succeeds(python("check_requests.py").arg(openapi_document(file)).arg(list.path()));
    let verdicts: Vec<Option<String>> = serde_json::from_str(&printed).unwrap();
    assert_eq!(verdicts.len(), requests.len());
    let refused = requests.iter().zip(verdicts);
    refused.filter_map(|(request, why)| Some(format!("{}: {}", request["id"], why?))).collect()
}

/// It accepts 98% or more, and refuses the rest for one of the `known` reasons.
async fn check(file: &str, known: &[&str]) {
    let requests = requests(file).await;
    let refusals = refusals(file, &requests);
    println!("{file}: {} of {} are accepted", requests.len() - refusals.len(), requests.len());
    for reason in known {
        println!("  {}: {reason}", refusals.iter().filter(|why| why.contains(reason)).count());
    }
    for why in &refusals {
        assert!(known.iter().any(|reason| why.contains(reason)), "{why}");
    }
    assert!(refusals.len() * 50 <= requests.len());
}

#[tokio::test]
#[ignore = "needs Python, and reads ../shared"]
async fn the_validator_refuses_what_the_document_does_not_allow() {
    let all = requests("petstore.yaml").await;
    let wrong = [
        ("getPetById", "target", "/pet/many"),
        ("findPetsByStatus", "target", "/pet/findByStatus?status=lost"),
        ("addPet", "body", "{}"),
    ]
    .map(|(id, part, text)| {
        let mut request = all.iter().find(|request| request["id"] == id).unwrap().clone();
        request[part] = text.into();
        request
    });
    assert_eq!(refusals("petstore.yaml", &wrong).len(), wrong.len());
}

#[tokio::test]
#[ignore = "needs Python, and reads ../shared"]
async fn it_accepts_our_requests_to_petstore_adyen_and_discord() {
    check("petstore.yaml", &[]).await;
    check("adyen.json", &[]).await;
    let empty_enum = "is not one of []";
    let list_of_types_in_a_part =
        "it crashed: TypeError(\"Expected a string value, got <class 'list'>";
    check("discord.json", &[empty_enum, list_of_types_in_a_part]).await;
}

#[tokio::test]
#[ignore = "needs Python, and Node's packages"]
async fn it_accepts_our_requests_to_github() {
    let read_only_parameter = "Tried to write read-only property";
    let nullable_beside_a_union = "None is not valid under any";
    let nullable_beside_an_enum = "None is not one of";
    check("github.json", &[read_only_parameter, nullable_beside_a_union, nullable_beside_an_enum])
        .await;
}
