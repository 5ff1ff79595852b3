//! The whole loop, with the shop's tools, against any OpenAI-compatible server.
//!
//! ```sh
//! export LLM_URL=http://localhost:11434/v1 LLM_MODEL=qwen3
//! cargo run -p funccall-dev --example agent -- "Where is A-1001?"
//! ```
//!
//! Set `LLM_API_KEY` if the server wants one. Ollama and llama.cpp do not.

#[path = "shop/shop.rs"]
mod shop;

use std::env;
use std::time::Duration;

use funccall::{BoxError, Format};
use serde_json::{Value, json};

const MOST_ROUNDS: usize = 8;
const FORMAT: Format = Format::OpenAiChat;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let Err(error) = converse().await else { return 0.into() };
    eprintln!("error: {error}");
    1.into()
}

async fn converse() -> Result<(), BoxError> {
    let setting =
        |name: &str| env::var(name).map_err(|_| format!("set {name}: see examples/agent.rs"));
    let url = format!("{}/chat/completions", setting("LLM_URL")?.trim_end_matches('/'));
    let model = setting("LLM_MODEL")?;
    let question = env::args().nth(1).unwrap_or("Where is my order A-1001?".into());

    let toolbox = shop::registry().build()?.toolbox(&shop::sign_in("alice"));
    let tools = toolbox.list().await?.export(FORMAT)?;
    let mut history = vec![json!({"role": "user", "content": question})];

    for _ in 0..MOST_ROUNDS {
        let (url, request) =
            (url.clone(), json!({"model": model, "messages": history, "tools": tools}));
        let reply = tokio::task::spawn_blocking(move || post(&url, &request)).await??;
        let turn = toolbox.respond(FORMAT, &reply).await?;
        if turn.is_empty() {
            // A model's text must not drive the terminal.
            println!("{}", turn.text().replace(|c: char| c.is_control() && c != '\n', " "));
            return Ok(());
        }
        for (call, result) in turn.results() {
            eprintln!("{:?}: {}", call.name(), result.map_or_else(|e| e.code().as_str(), |_| "ok"));
        }
        history.extend(turn.assistant());
        history.extend(turn.messages());
    }
    Err(format!("the model was still calling tools after {MOST_ROUNDS} rounds").into())
}

/// An error status has a body too, which `respond` quotes.
fn post(url: &str, request: &Value) -> Result<String, ureq::Error> {
    let config = ureq::post(url).config().http_status_as_error(false);
    let mut post = config.timeout_global(Some(Duration::from_secs(300))).build();
    if let Ok(key) = env::var("LLM_API_KEY") {
        post = post.header("Authorization", format!("Bearer {key}"));
    }
    post.content_type("application/json").send(request.to_string())?.body_mut().read_to_string()
}
