//! The guards on an imported operation, with pointers into its body.

use std::sync::atomic::{AtomicU32, Ordering};

use funccall::ErrorCode::*;
use funccall::openapi::{Api, Operation};
use funccall::testing::AuditLog;
use funccall::{
    Approval, Breaker, Budget, Cache, Caller, DynamicToolBuilder, Flow, Idempotency, Per, Registry,
    Retry, Sink, ToolError, Trust,
};
use http::StatusCode;
use serde_json::{Value, json};

use super::stage::*;
use crate::common::*;

/// `Party` is used twice, and a guard can still name one of the two.
fn payments() -> Value {
    posting(
        json!({"allOf": [named("Payment")]}),
        json!({
            "Payment": {"properties": {"invoice": named("Invoice"), "from": named("Party"), "to": named("Party")}},
            "Invoice": {"properties": {"id": {"type": "string"}, "cents": {"type": "integer"}}},
            "Party": {"properties": {"name": {"type": "string"}, "iban": {"type": "string"}}},
        }),
    )
}

fn pay(mock: &Mock) -> DynamicToolBuilder {
    signed_in(
        mock.api(&payments())
            .idempotency_header("idempotency-key")
            .build()
            .unwrap()
            .tool("op")
            .unwrap(),
    )
}

fn invoice(id: &str, cents: u64) -> Value {
    json!({"invoice": {"id": id, "cents": cents}})
}

#[tokio::test]
async fn access_a_rate_limit_and_a_check_come_before_the_request() {
    let mock = Mock::start().await;
    let tool =
        mock.api(&payments()).build().unwrap().tool("op").unwrap().auth().rate_limit("2/min");
    let registry =
        registry(tool.check(async |_, sent: Value| match sent["invoice"]["id"] == "mine" {
            true => Ok(()),
            false => Err(ToolError::forbidden("Not yours.")),
        }));
    let (alice, bob) =
        (registry.toolbox(&user("alice", &["op"])), registry.toolbox(&user("bob", &[])));
    assert!(bob.list().await.unwrap().is_empty());
    assert_eq!(code(&bob, "op", invoice("mine", 1)).await, Err(Forbidden));
    for (id, expected) in [("other", Err(Forbidden)), ("mine", Ok(())), ("mine", Err(RateLimited))]
    {
        assert_eq!(code(&alice, "op", invoice(id, 1)).await, expected);
    }
    assert_eq!(mock.take().len(), 1);
}

#[tokio::test]
async fn a_key_a_budget_and_an_approval_read_the_body() {
    let mock = Mock::start().await;
    let registry = registry(
        pay(&mock)
            .idempotency(Idempotency::new(["/invoice/id"], Per::Tenant))
            .budget(Budget::new("1000/day", "/invoice/cents"))
            .approval(
                Approval::default()
                    .when_at("/invoice/cents", |cents: u64| cents > 500)
                    .by("approve"),
            ),
    );
    let alice = registry.toolbox(&user("alice", &[]));
    let first = mock.sent(&alice, invoice("a", 100)).await;
    assert!(call(&alice, "op", invoice("a", 100)).await.unwrap().is_replay());
    let held = call(&alice, "op", invoice("b", 800)).await.unwrap_err();
    assert!(mock.take().is_empty());
    registry
        .toolbox(&user("bob", &["approve"]))
        .approve(held.approval().unwrap().id())
        .await
        .unwrap();
    let second = mock.sent(&alice, invoice("b", 800)).await;
    assert_eq!(code(&alice, "op", invoice("c", 200)).await, Err(RateLimited));
    assert!(mock.take().is_empty());

    let keys = [&first, &second].map(|seen| seen.header("idempotency-key").unwrap());
    assert!(keys[0].len() == 64 && keys[0] != keys[1], "{keys:?}");
    assert_eq!(mock.sent(&toolbox(pay(&mock)), json!({})).await.header("idempotency-key"), None);
}

#[tokio::test]
async fn a_value_in_the_body_is_bound_or_kept_secret() {
    let (mock, audit) = (Mock::start().await, AuditLog::new());
    let tool =
        pay(&mock).bind("/from/name", |caller| Some(caller.id().into())).secret("/from/iban");
    let registry =
        Registry::builder().in_memory().tool(tool.build()).audit(audit.clone()).build().unwrap();
    let alice = registry.toolbox(&user("alice", &[]));
    let to = json!({"name": "bob", "iban": "shown"});
    let seen = mock.sent(&alice, json!({"from": {"iban": "hidden"}, "to": to})).await;
    assert_eq!(seen.json(), json!({"from": {"name": "alice", "iban": "hidden"}, "to": to}));
    mock.refusal(&alice, json!({"from": {"name": "bob"}})).await;
    let trail = serde_json::to_string(&audit.events()).unwrap();
    assert!(trail.contains("shown") && !trail.contains("hidden"), "{trail}");
}

#[tokio::test]
async fn a_read_is_retried_cached_and_paused_and_a_write_is_sent_once() {
    let count = AtomicU32::new(0);
    let second_time = move |_: &Seen| match count.fetch_add(1, Ordering::Relaxed) {
        1 => StatusCode::OK,
        _ => StatusCode::BAD_GATEWAY,
    };
    let (mock, retry) =
        (Mock::answering(second_time).await, || Retry::default().attempts(2).backoff(ms(1)));
    let read = pay(&mock).read_only().retry(retry()).cache(Cache::new(Per::Caller));
    let read = toolbox(read.breaker(Breaker::new(Per::Tool).failures(1)));
    for (id, expected, requests) in
        [("a", Ok(()), 2), ("a", Ok(()), 0), ("b", Err(Unavailable), 2), ("c", Err(Unavailable), 0)]
    {
        assert_eq!(
            (code(&read, "op", invoice(id, 1)).await, mock.take().len()),
            (expected, requests),
            "{id}"
        );
    }
    assert_eq!(code(&toolbox(pay(&mock).retry(retry())), "op", "{}").await, Err(OutcomeUnknown));
    assert_eq!(mock.take().len(), 1);
}

#[tokio::test]
async fn a_slow_call_meets_its_queue_and_its_deadline() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api =
        Api::builder(&payments().to_string(), format!("http://{}", silent.local_addr().unwrap()));
    let toolbox = toolbox(
        signed_in(api.build().unwrap().tool("op").unwrap()).concurrency(1, 0).timeout(ms(60_000)),
    );
    let second = async {
        let _open = silent.accept().await.unwrap();
        let refused = code(&toolbox, "op", "{}").await;
        tokio::time::pause();
        tokio::time::sleep(ms(61_000)).await;
        refused
    };
    assert_eq!(
        tokio::join!(code(&toolbox, "op", "{}"), second),
        (Err(OutcomeUnknown), Err(RateLimited))
    );
}

#[tokio::test]
async fn a_sink_is_held_once_the_conversation_is_tainted() {
    let (mock, flow) = (Mock::start().await, Flow::fresh());
    let toolbox =
        toolbox(pay(&mock).flow(Trust::Untrusted, Sink::always())).with_flow(&flow, [""; 0]);
    mock.sent(&toolbox, invoice("a", 1)).await;
    assert!(flow.is_tainted());
    assert_eq!(code(&toolbox, "op", invoice("b", 1)).await, Err(ApprovalRequired));
    assert!(mock.take().is_empty());
}

#[tokio::test]
async fn a_background_call_is_sent_by_the_worker() {
    let mock = Mock::start().await;
    let registry = registry(pay(&mock).background().timeout(ms(60_000)));
    let alice = registry.toolbox(&user("alice", &[]));
    let notice = call(&alice.clone().with_jobs("chat"), "op", invoice("a", 1)).await.unwrap();
    assert!(mock.take().is_empty());
    let worker = registry.worker(move |_| std::future::ready(Ok(Some(alice.clone()))));
    worker.run_job(notice.job_id().unwrap()).await.unwrap();
    assert_eq!(mock.take()[0].json(), invoice("a", 1));
}

#[tokio::test]
async fn each_caller_sends_their_own_credentials_or_nothing() {
    let mock = Mock::start().await;
    let api = mock.api(&payments()).header("authorization", "shared").credentials(
        "authorization",
        async |caller: Caller| match caller.id() {
            "carol" => Ok(None),
            "dave" => Err("the vault is down".into()),
            id => Ok(Some(format!("Bearer {id}"))),
        },
    );
    let api = api.build().unwrap();
    let tool = || signed_in(api.tool("op").unwrap());
    let registry = registry(tool());
    for id in ["alice", "bob"] {
        let seen = mock.sent(&registry.toolbox(&user(id, &[])), json!({})).await;
        assert_eq!(
            seen.headers.get_all("authorization").iter().collect::<Vec<_>>(),
            [&format!("Bearer {id}")]
        );
    }
    for (id, expected) in [("carol", Forbidden), ("dave", Unavailable)] {
        assert_eq!(code(&registry.toolbox(&user(id, &[])), "op", "{}").await, Err(expected));
    }
    assert!(mock.take().is_empty());
    let shared_cache = tool().read_only().cache(Cache::new(Per::Tool)).build();
    assert_has(
        Registry::builder().tool(shared_cache).build().unwrap_err().to_string(),
        &["caller"],
    );
}

#[test]
fn the_manifest_shows_each_request_and_one_that_has_moved() {
    let manifest = |route: &str, options: fn(Operation) -> Operation| {
        let operation =
            options(api(one(route, json!({"summary": "Read a file."}))).operation("op").unwrap());
        registry(operation.tool().unwrap().auth().read_only()).manifest()
    };
    let slashes = |operation: Operation| operation.allow_slashes("path");
    let committed = include_str!("../fixtures/operations-v1/manifest.json");
    let same = manifest("GET /files/{path}", slashes);
    assert_eq!(same.to_string(), committed);
    same.check(committed).unwrap();
    for moved in ["DELETE /files/{path}", "GET /admin/{path}"] {
        let report = manifest(moved, slashes).check(committed).unwrap_err().to_string();
        assert_has(report, &[&format!("Looser:\n  op: operation GET /files/{{path}} -> {moved}")]);
    }
    let report = same.check(&manifest("GET /files/{path}", |plain| plain).to_string()).unwrap_err();
    assert_has(report.to_string(), &["Looser:\n  op: allow_slashes [] -> [\"path\"]"]);
}
