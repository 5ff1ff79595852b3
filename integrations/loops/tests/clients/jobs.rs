//! Every client with jobs on.

use funccall::testing::{Reply, run_jobs};
use funccall::{Call, Caller, Format, Registry, State, tool};
use serde_json::json;

use crate::server::Server;
use crate::shop::Runs;
use crate::ways::{Way, ask};

/// Make a report.
#[tool(auth(signed_in), read_only, background, timeout = "1min")]
async fn report(month: String) -> String {
    format!("{month} was good.")
}

/// Refund an order.
#[tool(auth(signed_in), approval)]
async fn refund(runs: State<Runs>, order: u8) -> &'static str {
    runs.note(order.to_string());
    "Refunded."
}

#[tokio::test]
async fn a_model_reads_a_job_and_starts_one_and_a_resume_finishes_a_held_one() {
    for way in [Way::Respond, Way::Rig, Way::RigStreaming, Way::AsyncOpenAi, Way::Genai] {
        let runs = Runs::default();
        let registry = Registry::builder().tools(funccall::tools!(self)).state(runs.clone());
        let registry = registry.in_memory().build().unwrap();
        let toolbox = registry.toolbox(&Caller::new("alice")).with_jobs("chat");
        let earlier = toolbox.call(Call::new("report", r#"{"month":"May"}"#)).await.unwrap();
        run_jobs(&registry).await;

        let replies = [
            Reply::call("get_result", json!({"id": earlier.job_id()}))
                .and_call("report", json!({"month": "June"})),
            Reply::call("refund", json!({"order": 1})),
        ];
        let server = Server::start(Format::OpenAiChat, replies).await;
        ask(way, &server, &toolbox).await.unwrap();
        let reads = server.reads();
        assert_eq!([&reads[0], reads.last().unwrap()], ["May was good.", "Refunded."], "{way:?}");
        assert!(reads[1].contains("get_result"), "{way:?}: {reads:?}");
        assert_eq!((run_jobs(&registry).await.len(), runs.all().len()), (2, 1), "{way:?}");
    }
}
