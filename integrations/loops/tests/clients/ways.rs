//! Each way to hold a conversation, pointed at a test's server.

use async_openai::config::OpenAIConfig;
use funccall::{ApprovalRequest, BoxError, Format, Toolbox};
use funccall_rig::RigTools;
use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::resolver::{AuthData, Endpoint};
use loops::{with_async_openai, with_genai, with_rig};
use rig::AgentBuilder;
use rig::agent::MultiTurnStreamItem;
use rig::providers::{anthropic, openai};
use serde_json::json;

use crate::server::Server;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Respond,
    Rig,
    RigStreaming,
    AsyncOpenAi,
    Genai,
}

const QUESTION: &str = "Where is my order?";
const KEY: &str = "not-a-key";

/// Holds one conversation, in which the caller approves a refund of order 1 and rejects any other.
pub async fn ask(way: Way, server: &Server, toolbox: &Toolbox) -> Result<String, BoxError> {
    let decide = async |held: &ApprovalRequest| match held.arguments().contains('1') {
        true => Ok(toolbox.approve(held.id()).await?),
        false => Ok(toolbox.reject(held.id(), "Not that one.").await?),
    };
    match way {
        Way::Respond => respond(server, toolbox, decide).await,
        Way::Rig => with_rig::ask(agent(server), toolbox, QUESTION, decide).await,
        Way::RigStreaming => rig_streaming(server, toolbox, decide).await,
        Way::AsyncOpenAi => {
            let config = OpenAIConfig::new().with_api_base(&server.url).with_api_key(KEY);
            let client = async_openai::Client::with_config(config);
            with_async_openai::ask(&client, "scripted", toolbox, QUESTION, decide).await
        }
        Way::Genai => {
            let is_anthropic = server.format == Format::Anthropic;
            let kind = if is_anthropic { AdapterKind::Anthropic } else { AdapterKind::OpenAI };
            let url = Endpoint::from_owned(format!("{}/", server.url));
            let client = genai::Client::builder()
                .with_adapter_kind(kind)
                .append_provider_config(kind, (url, AuthData::from_single(KEY)));
            with_genai::ask(&client.build()?, "scripted", toolbox, QUESTION, decide).await
        }
    }
}

pub fn agent(server: &Server) -> AgentBuilder {
    if server.format == Format::Anthropic {
        let client = anthropic::AnthropicConfig::new(KEY).with_base_url(&server.url).client();
        AgentBuilder::new(client.completion(anthropic::CLAUDE_SONNET_4_6)).max_tokens(1000)
    } else {
        let client = openai::OpenAIConfig::new(KEY).with_base_url(&server.url).client();
        AgentBuilder::new(client.chat("scripted"))
    }
}

/// What the others are held to. It has no client, so it hands its requests straight to the model.
async fn respond(
    server: &Server,
    toolbox: &Toolbox,
    decide: impl AsyncFn(&ApprovalRequest) -> Result<(), BoxError>,
) -> Result<String, BoxError> {
    let mut history = vec![json!({"role": "user", "content": QUESTION})];
    loop {
        let tools = toolbox.list().await?.export(server.format)?;
        let reply = server.model.complete(&json!({"messages": history, "tools": tools}));
        let turn = toolbox.respond(server.format, &reply).await?;
        if turn.is_empty() {
            return Ok(turn.text().into());
        }
        history.extend([turn.assistant(), turn.messages()].concat());
        for held in turn.pending() {
            decide(held).await?;
            let turn = toolbox.resume(server.format, held.call().unwrap()).await?;
            history.extend([turn.assistant(), turn.messages()].concat());
        }
    }
}

/// It also lets rig dispatch several calls at once, which must change nothing.
async fn rig_streaming(
    server: &Server,
    toolbox: &Toolbox,
    decide: impl AsyncFn(&ApprovalRequest) -> Result<(), BoxError>,
) -> Result<String, BoxError> {
    let tools = RigTools::new(toolbox).await?;
    let agent = tools.add_to(agent(server)).default_max_turns(8).build();
    let mut history = vec![rig::message::Message::user(QUESTION)];
    loop {
        let run = agent.prompt(history.pop().unwrap()).history(history.clone());
        let mut stream = run.tool_concurrency(4).stream();
        let answer = loop {
            if let MultiTurnStreamItem::FinalResponse(answer) = stream.next().await.unwrap()? {
                break answer;
            }
        };
        let pending = tools.take_pending();
        if pending.is_empty() {
            return Ok(answer.output());
        }
        history.extend(answer.messages);
        for held in pending {
            decide(&held).await?;
            history.extend(tools.resume(held.call().unwrap()).await?);
        }
    }
}
