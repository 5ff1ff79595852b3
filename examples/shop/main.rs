//! A support desk that runs a model's replies, in OpenAI's wire format, through every guard.
//!
//! With no flag the replies are scripted. `--as alice reply.json` runs a saved one instead.

mod shop;

use std::process::ExitCode;

use funccall::{BoxError, Caller, Format, Registry};
use serde_json::json;

/// Each scene's caller, what it shows, the tool, its arguments, and how often the model calls it.
const SCRIPT: &[(&str, &str, &str, &str, usize)] = &[
    ("alice", "a refund", "refund", r#"{"order_id":"A-1001","amount_cents":500}"#, 1),
    ("bob", "no permission", "refund", r#"{"order_id":"B-2002","amount_cents":500}"#, 1),
    ("alice", "someone else's order", "refund", r#"{"order_id":"B-2002","amount_cents":500}"#, 1),
    ("alice", "bad arguments", "refund", r#"{"order_id":"A-1001","amount_cents":0}"#, 1),
    ("bob", "a burst of 4", "order_status", r#"{"order_id":"B-2002"}"#, 4),
    ("alice", "a flaky carrier", "track_parcel", r#"{"order_id":"A-1001"}"#, 1),
    ("alice", "a slow carrier", "freight_quote", r#"{"kilograms":40}"#, 1),
    ("alice", "a panic", "catalogue", r#"{"page":9}"#, 1),
];

#[tokio::main]
async fn main() -> ExitCode {
    // The chain logs a tool's panic. The default hook would print it again, among the results.
    std::panic::set_hook(Box::new(|_| {}));
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), BoxError> {
    let registry = shop::registry().build()?;
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => scripted(&registry).await,
        [flag, name, file] | [file, flag, name] if flag == "--as" => {
            let reply =
                std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;
            show(&registry, &shop::sign_in(name), &reply).await
        }
        _ => Err("usage: shop [--as NAME REPLY.json]".into()),
    }
}

async fn scripted(registry: &Registry) -> Result<(), BoxError> {
    println!("What each caller's model is offered");
    for (name, caller) in [
        ("alice", shop::sign_in("alice")),
        ("bob", shop::sign_in("bob")),
        ("guest", Caller::anonymous()),
    ] {
        let tools = registry.toolbox(&caller).list().await?;
        println!(
            "  {name:<6} {}",
            tools.iter().map(|tool| tool.name()).collect::<Vec<_>>().join(", ")
        );
    }

    println!("\nThe model's replies, which are scripted: there is no key and no network");
    for &(name, shows, tool, arguments, times) in SCRIPT {
        println!("{name}, {shows}: {tool} {arguments}");
        show(registry, &shop::sign_in(name), &reply(tool, arguments, times)).await?;
    }

    let arguments = r#"{"order_id":"A-1001","phone":"+1 202 555 0143"}"#;
    println!("\nThe log of set_contact {arguments}");
    let is_last_event = |meta: &tracing::Metadata<'_>| meta.fields().field("outcome").is_some();
    let log = tracing_subscriber::fmt::layer().without_time().with_target(false).with_ansi(false);
    let _logging = {
        use tracing_subscriber::{filter::filter_fn, prelude::*};
        tracing_subscriber::registry().with(log.with_filter(filter_fn(is_last_event))).set_default()
    };
    let toolbox = registry.toolbox(&shop::sign_in("alice")).with_trace_id("req-7");
    toolbox.respond(Format::OpenAiChat, &reply("set_contact", arguments, 1)).await?;
    Ok(())
}

async fn show(registry: &Registry, caller: &Caller, reply: &str) -> Result<(), BoxError> {
    let turn = registry.toolbox(caller).respond(Format::OpenAiChat, reply).await?;
    if turn.is_empty() {
        println!("  The reply has no tool calls.");
    }
    for (_, result) in turn.results() {
        match result {
            Ok(output) if output.attempts() > 1 => {
                println!("  {:<18} {} (attempt {})", "ok", output.json(), output.attempts())
            }
            Ok(output) => println!("  {:<18} {}", "ok", output.json()),
            Err(error) => println!("  {:<18} {}", error.code(), error.message()),
        }
    }
    Ok(())
}

/// A Chat Completions body, as OpenAI sends it.
fn reply(tool: &str, arguments: &str, times: usize) -> String {
    let call = |n| json!({"id": format!("call_{n}"), "type": "function", "function": {"name": tool, "arguments": arguments}});
    let message = json!({"role": "assistant", "content": null, "tool_calls": (0..times).map(call).collect::<Vec<_>>()});
    json!({"object": "chat.completion", "choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}]}).to_string()
}
