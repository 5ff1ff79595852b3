//! A call with a JSON log subscriber, beside the floor writing the same log itself.

use funccall::Call;
use tokio::runtime::Runtime;
use tracing::field::Empty;

use crate::common::*;

/// A subscriber cannot be taken away again, so these rows come after all the others.
pub fn logged<'a>(runtime: &'a Runtime, text: &'a str) -> [(&'static str, Batch<'a>); 2] {
    let _ = tracing_subscriber::fmt().json().with_writer(std::io::sink).try_init();
    let (floor, tools) = (Floor::default(), registry().build().unwrap().toolbox(&caller("alice")));
    let bare = batch(runtime, async move || with_the_same_log(&floor, text).await);
    let guarded = batch(runtime, async move || tools.call(Call::new(TOOL, text)).await.unwrap());
    [("floor, writing the same JSON log", bare), ("funccall, with a JSON log subscriber", guarded)]
}

/// funccall's span and two events, with values that cost nothing to find.
async fn with_the_same_log(floor: &Floor, text: &str) -> String {
    let (tool, caller, tenant) = (TOOL, "alice", "acme");
    let trace_id = "0123456789abcdef0123456789abcdef";
    let span = tracing::info_span!(
        target: "funccall",
        "execute_tool",
        otel.name = "execute_tool t57",
        otel.kind = "internal",
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool,
        "gen_ai.tool.type" = "function",
        gen_ai.tool.description = "Refund an order.",
        gen_ai.tool.call.id = Empty,
        "error.type" = Empty,
        trace_id,
        caller,
        tenant,
        conversions = Empty,
    );
    tracing::info!(target: "funccall", parent: &span, tool, caller, tenant, trace_id, "tool call started");
    let result = tracing::Instrument::instrument(floor.call(tool, text), span.clone()).await;
    tracing::info!(
        target: "funccall",
        parent: &span,
        tool,
        caller,
        tenant,
        trace_id,
        outcome = "ok",
        attempts = 1,
        duration_ms = 0.012,
        tokens_used = 0,
        arguments = tracing::field::display(&text[..text.len().min(4096)]),
        "tool call finished"
    );
    result
}
