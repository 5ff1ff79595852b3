use serde_json::{Value, json};

use crate::client::*;
use crate::common::*;
use crate::tools::*;

fn yes() -> Value {
    json!({"action": "accept", "content": {"confirm": true}})
}

async fn repeat(
    client: &Client,
    name: &str,
    arguments: Value,
    state: &Value,
    answer: Value,
) -> Value {
    client.ask("tools/call", json!({"name": name, "arguments": arguments, "requestState": state, "inputResponses": {"confirm": answer}})).await
}

#[tokio::test(start_paused = true)]
async fn a_repeated_call_is_bound_to_its_caller_and_arguments_and_works_once() {
    let (runs, account) = (Runs::default(), json!({"account": 1, "_pin": "marker"}));
    let service = service(&runs);
    let (alice, bob) = (Client::new(&service, "alice"), Client::new(&service, "bob,approve"));
    let asked = alice.call("close", account.clone()).await;
    let (state, question) =
        (&asked["result"]["requestState"], asked["result"]["inputRequests"]["confirm"].to_string());
    assert!(
        question.contains(r#"\"account\":1"#) && !asked.to_string().contains("marker"),
        "{asked}"
    );

    assert_eq!(repeat(&bob, "close", account.clone(), state, yes()).await["error"]["code"], -32602);
    assert_eq!(
        repeat(&alice, "close", account.clone(), &json!("forged"), yes()).await["error"]["code"],
        -32602
    );
    let unasked =
        json!({"name": "close", "arguments": account, "inputResponses": {"confirm": yes()}});
    assert_eq!(alice.ask("tools/call", unasked).await["result"]["resultType"], "input_required");
    assert_eq!(runs.count(), 0);
    assert_eq!(
        repeat(&alice, "close", account.clone(), state, yes()).await["result"]["isError"],
        false
    );
    assert_eq!(
        repeat(&alice, "close", account.clone(), state, yes()).await["error"]["code"],
        -32602
    );

    let state = &alice.call("close", account).await["result"]["requestState"];
    assert_eq!(
        repeat(&alice, "close", json!({"account": 2}), state, yes()).await["result"]["resultType"],
        "input_required"
    );
    assert_eq!(runs.all(), [1]);
}

#[tokio::test(start_paused = true)]
async fn only_a_ticked_acceptance_runs_the_call() {
    for revision in [CURRENT, OLDER] {
        for (answer, says) in [
            (yes(), "null"),
            (json!({"action": "accept", "content": {"confirm": false}}), "declined"),
            (json!({"action": "accept"}), "declined"),
            (json!({"action": "decline", "content": {"confirm": true}}), "declined"),
            (json!({"action": "cancel"}), "has not run"),
        ] {
            let (runs, account) = (Runs::default(), json!({"account": 1}));
            let alice = Client::new(&service(&runs), "alice").at(revision).await;
            let mut events =
                alice.start("tools/call", json!({"name": "close", "arguments": account})).await;
            let asked = events.next().await.unwrap();
            let result = if revision == CURRENT {
                repeat(&alice, "close", account, &asked["result"]["requestState"], answer).await
            } else {
                alice.post(json!({"id": asked["id"], "result": answer})).await;
                events.next().await.unwrap()
            };
            assert_has(text(&result), &[says]);
            assert_eq!(runs.count(), usize::from(says == "null"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_cannot_ask_is_refused_clearly() {
    for (revision, capabilities) in
        [(CURRENT, json!({})), (OLDER, json!({})), (CURRENT, json!({"elicitation": {"url": {}}}))]
    {
        let mut alice = Client::new(&service(&Runs::default()), "alice");
        alice.capabilities = capabilities;
        assert_has(
            text(&alice.at(revision).await.call("close", json!({"account": 1})).await),
            &["approval_required", "this client cannot ask"],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_client_gives_a_supervisors_approval() {
    let runs = Runs::default();
    let registry = registry(&runs);
    let service = server(registry.clone()).http(by_name());
    let alice = Client::new(&service, "alice");
    assert_has(text(&alice.call("payout", json!({})).await), &["waits for a person"]);
    let id = json!(registry.approvals().await.unwrap()[0].id());
    for client in [&alice, &Client::new(&service, "supervisor,approve")] {
        assert_eq!(repeat(client, "payout", json!({}), &id, yes()).await["error"]["code"], -32602);
    }
    assert_eq!((registry.approvals().await.unwrap().len(), runs.count()), (1, 0));
}
