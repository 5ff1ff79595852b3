//! Jobs as tasks: served to a client that has them and to one that has not, and called upstream.

use std::future::{pending, ready};
use std::time::Duration;

use funccall::mcp::{Auth, Http, HttpService, Server, Upstream};
use funccall::{Caller, Context, ErrorCode, Progress, Registry, State, ToolError, tool};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::client::*;
use super::tools::by_name;
use crate::common::*;

// The conformance suite asks for tools of these names.

/// Greet.
#[tool(auth(signed_in), read_only)]
fn greet(name: String) -> String {
    format!("Hello, {name}!")
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Computed {
    label: Option<String>,
}

/// Compute.
#[tool(auth(signed_in), read_only, background, timeout = "10min")]
async fn slow_compute(context: &Context, seconds: u32, label: Option<String>) -> Computed {
    context.report_progress(Progress::new(0).of(seconds).with_message("computing"));
    sleep(Duration::from_secs(seconds.into())).await;
    Computed { label }
}

/// Fail.
#[tool(auth(signed_in), background, timeout = "1min")]
async fn failing_job() -> Result<(), ToolError> {
    Err(ToolError::failed("It failed."))
}

/// Break down.
#[tool(auth(signed_in), read_only, background, timeout = "1min")]
async fn protocol_error_job() -> Result<(), ToolError> {
    Err(ToolError::internal("a bug"))
}

/// Delete.
#[tool(auth(signed_in), approval)]
async fn confirm_delete(State(runs): State<Runs>, filename: String) -> String {
    runs.note(&*filename);
    format!("Deleted {filename}.")
}

/// Wipe.
#[tool(auth(signed_in), approval(by = "approve"))]
async fn wipe(State(runs): State<Runs>) {
    runs.note("wipe");
}

/// A call over MCP takes a while, so that the worker can get ahead of it.
fn serving(http: Http, runs: &Runs) -> (HttpService, Registry) {
    let store = FakeStore::default();
    let builder = store.builder(true).tools(funccall::tools!(self)).state(runs.clone());
    let slow = |request: funccall::Request, next: funccall::Next| async move {
        let is_over_mcp = request.context().extension::<OverMcp>().is_some();
        sleep(ms(if is_over_mcp { 50 } else { 0 })).await;
        next.run(request).await
    };
    let registry = builder.middleware(slow).build().unwrap();
    let tools = registry.clone();
    let worker = registry.worker(move |job| ready(Ok(Some(tools.toolbox(job.caller())))));
    tokio::spawn(worker.run(pending::<()>()));
    let server = Server::new(registry.clone(), "test", "1").with_task_required("failing_job");
    (server.with_toolbox(|toolbox, _| toolbox.with_extension(OverMcp)).http(http), registry)
}

#[derive(Clone)]
struct OverMcp;

fn with_tasks(service: &HttpService, token: &str) -> Client {
    let mut client = Client::new(service, token);
    client.capabilities["extensions"] = json!({"io.modelcontextprotocol/tasks": {}});
    client
}

async fn task(client: &Client, id: &Value) -> Value {
    client.ask("tasks/get", json!({"taskId": id})).await["result"].take()
}

fn yes() -> Value {
    json!({"confirm": {"action": "accept", "content": {"confirm": true}}})
}

#[tokio::test(start_paused = true)]
async fn a_client_with_no_tasks_gets_the_same_result_and_another_caller_gets_nothing() {
    let (service, _) = serving(by_name(), &Runs::default());
    let (modern, bob) = (with_tasks(&service, "alice"), with_tasks(&service, "bob"));
    let arguments = json!({"seconds": 10, "label": "mine"});
    let created = modern.call("slow_compute", arguments.clone()).await["result"].take();
    let id = &created["taskId"];
    assert_eq!(
        (&created["resultType"], created["ttlMs"].as_u64() > Some(80_000_000)),
        (&json!("task"), true)
    );
    sleep(ms(2000)).await;
    assert_eq!(task(&modern, id).await["statusMessage"], "0 of 10: computing");

    let mut results = Vec::new();
    for revision in [CURRENT, OLDER] {
        let plain = Client::new(&service, "alice").at(revision).await;
        assert!(plain.tool_names().await.contains(&"get_result".into()));
        let started = plain.call("slow_compute", arguments.clone()).await;
        let wanted = text(&started).lines().next().unwrap().parse().unwrap();
        results.push(plain.ask("tools/call", wanted).await["result"].take());
    }
    let done = task(&modern, id).await;
    assert_eq!(
        (&done["status"], &done["result"]["structuredContent"]["label"]),
        (&json!("completed"), &json!("mine"))
    );
    for result in results {
        assert_eq!(
            [&result["content"], &result["structuredContent"]],
            [&done["result"]["content"], &done["result"]["structuredContent"]]
        );
    }

    for method in ["tasks/get", "tasks/cancel", "tasks/update"] {
        let ask =
            async |id: &Value| bob.ask(method, json!({"taskId": id, "inputResponses": {}})).await;
        let refusal = ask(id).await;
        assert_eq!(refusal["error"]["code"], -32602);
        assert_eq!(refusal, ask(&json!("job_0123456789abcdef")).await);
    }
    assert_has(text(&bob.call("get_result", json!({"id": id})).await), &["no job with this id"]);
}

#[tokio::test(start_paused = true)]
async fn a_task_takes_its_own_callers_confirmation_and_no_other_approval() {
    let runs = Runs::default();
    let (service, registry) = serving(by_name(), &runs);
    let (alice, bob) = (with_tasks(&service, "alice,approve"), with_tasks(&service, "bob"));
    let own =
        alice.call("confirm_delete", json!({"filename": "a"})).await["result"]["taskId"].take();
    let others = alice.call("wipe", json!({})).await["result"]["taskId"].take();
    assert_eq!(task(&alice, &own).await["status"], "input_required");
    assert_eq!(task(&alice, &others).await["status"], "working");

    bob.ask("tasks/update", json!({"taskId": own, "inputResponses": yes()})).await;
    alice.ask("tasks/update", json!({"taskId": others, "inputResponses": yes()})).await;
    sleep(ms(1000)).await;
    assert_eq!(runs.count(), 0);
    for _ in 0..2 {
        alice.ask("tasks/update", json!({"taskId": own, "inputResponses": yes()})).await;
        sleep(ms(1000)).await;
    }
    assert_eq!((text(&task(&alice, &own).await), runs.count()), ("Deleted a.", 1));

    alice.ask("tasks/cancel", json!({"taskId": others})).await;
    assert_eq!(task(&alice, &others).await["status"], "cancelled");
    assert!(registry.approvals().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_confirmation_gets_the_result_of_a_job_that_the_worker_has_already_finished() {
    let runs = Runs::default();
    let (service, registry) = serving(by_name(), &runs);
    let (alice, arguments) = (Client::new(&service, "alice"), json!({"filename": "a"}));
    let state =
        alice.call("confirm_delete", arguments.clone()).await["result"]["requestState"].take();
    let again = json!({"name": "confirm_delete", "arguments": arguments, "requestState": state, "inputResponses": yes()});
    assert_eq!((text(&alice.ask("tools/call", again).await), runs.count()), ("Deleted a.", 1));
    assert!(registry.approvals().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_requires_a_task_is_refused_to_a_client_with_none() {
    let (service, registry) = serving(by_name(), &Runs::default());
    for revision in [CURRENT, OLDER] {
        let plain = Client::new(&service, "alice").at(revision).await;
        assert_eq!(plain.call("failing_job", json!({})).await["error"]["code"], -32021);
    }
    let operator = registry.controls(&Caller::new("olga").with_permissions(["funccall:jobs"]));
    let all = funccall::JobQuery::new().with_states(funccall::JobState::ALL.iter().copied());
    assert!(operator.jobs(&all).await.unwrap().items().is_empty());
    let created = with_tasks(&service, "alice").call("failing_job", json!({})).await;
    assert_eq!(created["result"]["resultType"], "task");

    let hiding = Server::new(registry, "test", "1").with_task_required("failing_job");
    let hiding = hiding.with_toolbox(|toolbox, _| toolbox.only(["greet"])).http(by_name());
    let refusal = Client::new(&hiding, "alice").call("failing_job", json!({})).await;
    assert_eq!(refusal["error"]["code"], -32602);
}

/// On a port, where everyone is Alice.
async fn listening(runs: &Runs) -> (String, Registry) {
    let auth = Auth::from_fn(|_| ready(Ok(Caller::new("alice"))));
    let (service, registry) = serving(Http::new(auth), runs);
    let address = serve(axum::Router::new().route_service("/mcp", service)).await;
    (format!("http://{address}/mcp"), registry)
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upstreams_task_is_waited_for_and_cancelled_if_it_cannot_be() {
    let runs = Runs::default();
    let (url, theirs) = listening(&runs).await;
    let upstream = Upstream::http(url).connect().await.unwrap();
    let registry = Registry::builder().build().unwrap();
    for name in ["slow_compute", "failing_job", "protocol_error_job", "confirm_delete"] {
        registry.add(upstream.tool(name).unwrap().public().timeout(ms(60_000)).build()).unwrap();
    }
    let toolbox = registry.toolbox(&Caller::anonymous());
    let result =
        call(&toolbox, "slow_compute", json!({"seconds": 1, "label": "far"})).await.unwrap();
    assert_eq!(result.json(), r#"{"label":"far"}"#);
    for (name, arguments, words) in [
        ("failing_job", json!({}), "It failed."),
        ("protocol_error_job", json!({}), "failed unexpectedly"),
    ] {
        let error = call(&toolbox, name, arguments).await.unwrap_err();
        assert!(
            error.code() == ErrorCode::OutcomeUnknown && error.message().contains(words),
            "{error}"
        );
    }

    // It waits for a confirmation that this client cannot ask for.
    let there = theirs.toolbox(&Caller::new("alice"));
    let until = async |holds: fn(&funccall::Job) -> bool| {
        while !there.jobs().await.unwrap().iter().any(holds) {
            sleep(ms(20)).await;
        }
    };
    let is_held = until(|job| job.state() == funccall::JobState::Held);
    tokio::select! {
        ended = call(&toolbox, "confirm_delete", json!({"filename": "a"})) => panic!("{ended:?}"),
        () = async { is_held.await; sleep(ms(1500)).await } => {}
    }
    tokio::time::timeout(ms(60_000), until(funccall::Job::is_cancelled)).await.unwrap();
    assert_eq!(runs.count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node 22 and the packages that .ci/run installs"]
async fn the_conformance_scenarios_for_tasks_pass() {
    let (url, _) = listening(&Runs::default()).await;
    for (scenario, failed) in [
        ("lifecycle", 0),
        ("capability-negotiation", 0),
        ("wire-fields", 0),
        ("request-state-removal", 0),
        ("request-headers", 0),
        ("dispatch-and-envelope", 0),
        ("required-task-error", 0),
        // That check needs a tool which asks two questions of its own.
        ("mrtr-input", 1),
    ] {
        let mut suite = node("node_modules/.bin/conformance");
        suite.args(["server", "--url", &url, "--scenario", &format!("tasks-{scenario}")]);
        let output = tokio::task::spawn_blocking(move || suite.output().unwrap()).await.unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        let is_expected = report.contains(&format!(" {failed} failed"))
            && (failed == 0 || report.contains("multi_input"));
        assert!(
            is_expected && !report.contains("Passed: 0/"),
            "{scenario}: {report}{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
