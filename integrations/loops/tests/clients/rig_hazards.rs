//! What only a rig agent can do: other hooks, other tools, and a list that is made once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use funccall::testing::Reply;
use funccall::{Call, DynamicTool, Format};
use funccall_rig::RigTools;
use futures_util::StreamExt;
use rig::agent::{
    AgentHook, CompletionCallAction, CompletionCallEvent, DispatchAction, DispatchEvent,
    HookContext, OutcomeAction, OutcomeEvent, RequestPatch,
};
use rig::effect::EffectKind;
use rig::tool::ToolOutput;
use serde_json::{Value, json};

use crate::server::Server;
use crate::shop::Shop;
use crate::ways::agent;

struct Scene {
    shop: Shop,
    server: Server,
    tools: RigTools,
}

impl Scene {
    async fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::in_shop(Shop::new(), replies).await
    }

    async fn in_shop(shop: Shop, replies: impl IntoIterator<Item = Reply>) -> Self {
        let tools = RigTools::new(&shop.toolbox).await.unwrap();
        Self { shop, server: Server::start(Format::OpenAiChat, replies).await, tools }
    }

    /// Runs the agent with one more hook, after ours.
    async fn run(&self, hook: impl AgentHook + 'static) -> Result<(), String> {
        let agent = self.tools.add_to(agent(&self.server)).add_hook(hook).build();
        agent.prompt("Go.").max_turns(8).await.map(drop).map_err(|error| error.to_string())
    }
}

fn tracks_two() -> Reply {
    Reply::call("track", json!({"order": 1})).and_call("track", json!({"order": 2}))
}

/// Does `action` to the dispatch of the call for one order.
struct OnOrder(u32, DispatchAction);

impl AgentHook for OnOrder {
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        match event.kind {
            EffectKind::ToolCall { args, .. } if args.contains(&self.0.to_string()) => {
                self.1.clone()
            }
            _ => DispatchAction::Proceed,
        }
    }
}

fn to_order_7() -> DispatchAction {
    DispatchAction::Patch(EffectKind::ToolCall {
        name: "track".into(),
        args: r#"{"order":7}"#.into(),
    })
}

struct Redact;

impl AgentHook for Redact {
    async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        OutcomeAction::rewrite_tool_result(&event, "[hidden]")
    }
}

struct OnlyTrack;

impl AgentHook for OnlyTrack {
    async fn on_completion_call(
        &self,
        _: &HookContext,
        _: CompletionCallEvent<'_>,
    ) -> CompletionCallAction {
        CompletionCallAction::patch(RequestPatch::new().active_tools(["track"]))
    }
}

#[tokio::test]
async fn a_hook_can_deny_or_change_the_first_call() {
    let scene = Scene::new([tracks_two()]).await;
    scene.run(OnOrder(1, DispatchAction::skip("No."))).await.unwrap();
    assert_eq!(scene.server.reads(), ["No.", "Order 2 is in Oslo."]);
    assert_eq!(scene.shop.runs.all(), ["track 2"]);

    let scene = Scene::new([tracks_two()]).await;
    scene.run(OnOrder(1, to_order_7())).await.unwrap();
    assert_eq!(scene.shop.runs.all(), ["track 7", "track 2"]);
}

#[tokio::test]
async fn a_hook_that_comes_too_late_for_a_later_call_ends_the_run() {
    for action in [DispatchAction::skip("No."), to_order_7()] {
        let scene = Scene::new([tracks_two()]).await;
        let error = scene.run(OnOrder(2, action)).await.unwrap_err();
        assert!(error.contains("had already answered"), "{error}");
        assert_eq!(scene.server.model.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_later_hook_redacts_results_and_an_earlier_one_is_never_undone() {
    let scene = Scene::new([tracks_two()]).await;
    scene.run(Redact).await.unwrap();
    assert_eq!(scene.server.reads(), ["[hidden]", "[hidden]"]);

    let scene = Scene::new([tracks_two()]).await;
    let agent = scene.tools.add_to(agent(&scene.server).add_hook(Redact)).build();
    let error = agent.prompt("Go.").max_turns(8).await.unwrap_err().to_string();
    assert!(error.contains("before any other hook"), "{error}");
    assert!(scene.shop.runs.all().is_empty());
}

#[tokio::test]
async fn a_tool_that_a_hook_has_hidden_does_not_run() {
    let scene = Scene::new([Reply::call("pack", json!({"order": 1}))]).await;
    scene.run(OnlyTrack).await.unwrap();
    assert!(scene.server.reads()[0].contains("unknown_tool"));
    assert!(scene.shop.runs.all().is_empty());
}

/// A run-time tool that removes itself from the shop when it runs.
fn once(shop: &Shop, name: &'static str) -> Arc<AtomicBool> {
    let (registry, has_run) = (shop.registry.clone(), Arc::new(AtomicBool::new(false)));
    let flag = has_run.clone();
    let tool =
        DynamicTool::builder(name, "Once.", json!({"type": "object"}), move |_, _: Value| {
            flag.store(registry.remove(name), Relaxed);
            async { Ok("Gone.") }
        });
    shop.registry.add(tool.public().build()).unwrap();
    has_run
}

#[tokio::test]
async fn a_tool_that_has_gone_is_no_longer_offered() {
    let shop = Shop::new();
    let has_run = once(&shop, "once");
    let scene = Scene::in_shop(shop, [Reply::call("once", "{}")]).await;
    scene.run(()).await.unwrap();
    assert!(has_run.load(Relaxed));
    assert_eq!([0, 1].map(|at| scene.server.tools(at).len()), [6, 5]);
}

#[tokio::test]
async fn a_tool_that_came_after_the_agent_does_not_run() {
    let scene = Scene::new([Reply::call("late", "{}")]).await;
    let has_run = once(&scene.shop, "late");
    scene.run(()).await.unwrap();
    assert!(!has_run.load(Relaxed));
    assert!(scene.server.reads()[0].contains("unknown_tool"));
}

#[tokio::test]
async fn the_agents_own_tools_still_work() {
    let scene =
        Scene::new([Reply::call("time", "{}").and_call("track", json!({"order": 1}))]).await;
    let name = rig::message::ToolName::new("time").unwrap();
    let time = rig::tool::DynamicTool::new(name, "The time.", json!({"type": "object"}), |_| {
        Box::pin(async { Ok(ToolOutput::text("Noon.")) })
    });
    let agent = scene.tools.add_to(agent(&scene.server)).dynamic_tool(time).build();
    agent.prompt("Go.").max_turns(8).await.unwrap();
    assert_eq!(scene.server.reads(), ["Noon.", "Order 1 is in Oslo."]);
}

#[tokio::test]
async fn all_the_calls_of_a_reply_count_against_one_limit() {
    let calls = vec![Call::new("track", r#"{"order":1}"#); 129];
    let scene = Scene::new([Reply::calls(calls)]).await;
    scene.run(()).await.unwrap();
    let reads = scene.server.reads();
    assert_eq!(reads.iter().filter(|read| read.contains("too_large")).count(), 129);
    assert!(scene.shop.runs.all().is_empty());
}

#[tokio::test]
async fn arguments_are_judged_as_the_model_wrote_them() {
    let reply =
        Reply::call("track", r#"{"order":1,"order":2}"#).and_call("track", r#"{"order":3,}"#);
    let scene = Scene::new([reply]).await;
    scene.run(()).await.unwrap();
    let reads = scene.server.reads();
    assert!(reads[0].contains("invalid_arguments"), "{reads:?}");
    assert_eq!(
        reads[1],
        "The arguments were repaired, and the call succeeded: Order 3 is in Oslo."
    );
    assert_eq!(scene.shop.runs.all(), ["track 3"]);
}

#[tokio::test]
async fn two_calls_with_one_id_get_their_own_results() {
    let call = |order: u32| Call::new("track", json!({"order": order}).to_string()).with_id("same");
    let scene = Scene::new([Reply::calls([call(1), call(2)])]).await;
    scene.run(()).await.unwrap();
    assert_eq!(scene.server.reads(), ["Order 1 is in Oslo.", "Order 2 is in Oslo."]);
}

#[tokio::test]
async fn a_held_call_that_the_model_repeats_is_pending_once() {
    let refund = Reply::call("refund", json!({"order": 1}));
    let scene = Scene::new([refund.clone(), refund]).await;
    scene.run(()).await.unwrap();
    assert_eq!([scene.tools.take_pending().len(), scene.tools.take_pending().len()], [1, 0]);
}

#[tokio::test]
async fn a_stream_with_no_known_reason_for_its_end_runs_nothing() {
    const REASON: &str = r#""finish_reason":"tool_calls""#;
    let garbles: [fn(String) -> String; 3] = [
        |stream| stream,
        |stream| stream.replace(REASON, r#""finish_reason":null"#),
        |stream| stream.replace(REASON, r#""finish_reason":"overheated""#),
    ];
    for (garble, runs) in garbles.into_iter().zip([2, 0, 0]) {
        let shop = Shop::new();
        let server = Server::garbling(Format::OpenAiChat, [tracks_two()], garble).await;
        let agent = agent(&server).accept_unknown_finish_reasons(true);
        let agent = RigTools::new(&shop.toolbox).await.unwrap().add_to(agent).build();
        agent.prompt("Go.").max_turns(8).stream().count().await;
        assert_eq!(shop.runs.all().len(), runs);
    }
}

#[tokio::test]
async fn a_run_can_move_to_another_task() {
    let scene = Scene::new([tracks_two()]).await;
    let task = tokio::spawn(async move {
        let tools = RigTools::new(&scene.shop.toolbox).await.unwrap();
        tools.resume(&Call::new("track", r#"{"order":3}"#)).await.unwrap();
        scene.run(()).await.unwrap();
        scene.shop.runs.all()
    });
    assert_eq!(task.await.unwrap(), ["track 3", "track 1", "track 2"]);
}
