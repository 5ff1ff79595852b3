//! The quick way for the usual call, which spares it the tasks and the trees that `rmcp` would build.
//!
//! It never refuses. A request with anything unusual goes to `rmcp` untouched, and so does a call
//! that ends in a question, a job or the protocol's own error. A test holds the two ways to one answer.

use funccall_core::{Call, Caller, Format, Stop};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderName};
use rmcp::model::{ClientCapabilities, Implementation, RequestId};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tracing::Instrument;

use super::response::{Response, one_event};
use crate::server::request::{FirstPass, RawArguments};
use crate::server::running::Running;
use crate::server::{tasks, trace};

/// It has no sessions, so a request holds all that there is to check.
const REVISION: &str = "2026-07-28";

/// Runs the call in `envelope`, if it is a usual one. With `None`, the request goes on to `rmcp`.
pub(super) async fn answer(
    running: &Running,
    caller: &Caller,
    head: &mut Parts,
    envelope: &str,
) -> Option<Response> {
    let Envelope { id, params, .. } = read(&head.headers, envelope)?;
    if !running.server.only_as_tasks.is_empty() && !params.meta.capabilities.supports_tasks() {
        return None;
    }
    let RawArguments(arguments) = head.extensions.get()?;
    let call = Call::new(params.name, &**arguments).with_id(id.to_string());

    let _counted = running.calls.token();
    if running.closing.is_cancelled() {
        return None;
    }
    let toolbox = running.server.toolbox(caller, Some(head)).ok()?;
    let turn = toolbox.answer(Format::Mcp, [call], Stop::Complete).instrument(trace::span()).await;
    let mut message = turn.messages().pop().unwrap_or_default();
    if turn.pending().next().is_some()
        || tasks::job_in(&turn).is_some()
        || message.get("result").is_none()
    {
        head.extensions.insert(FirstPass(turn));
        return None;
    }
    message["id"] = json!(id);
    Some(one_event(&message))
}

fn read<'a>(headers: &HeaderMap, text: &'a str) -> Option<Envelope<'a>> {
    let only = |name: HeaderName| match headers.get_all(name).iter().collect::<Vec<_>>()[..] {
        [value] => value.to_str().ok(),
        _ => None,
    };
    let named = |name| only(HeaderName::from_static(name));
    let has_usual_headers = named("mcp-protocol-version")? == REVISION
        && named("mcp-method")? == "tools/call"
        && only(ACCEPT)? == "application/json, text/event-stream"
        && only(CONTENT_TYPE)? == "application/json"
        && headers.keys().filter(|name| name.as_str().starts_with("mcp-")).count() == 3
        && !headers.contains_key("traceparent");
    let envelope: Envelope<'_> = has_usual_headers.then(|| serde_json::from_str(text))?.ok()?;
    let Params { name, meta, .. } = &envelope.params;
    // `=?base64?` starts a header that `rmcp` decodes.
    let is_named = named("mcp-name")? == *name && !name.starts_with('=');
    (is_named && envelope.jsonrpc == "2.0" && meta.revision == REVISION).then_some(envelope)
}

// Below, a field whose name starts with `_` only has to be valid.

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<'a> {
    jsonrpc: &'a str,
    id: RequestId,
    /// The body has been read as a `tools/call`.
    #[serde(rename = "method")]
    _method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    name: &'a str,
    /// Only a stand-in of the right type is left here.
    #[serde(default, rename = "arguments")]
    _arguments: Map<String, Value>,
    #[serde(borrow, rename = "_meta")]
    meta: Meta<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: &'a str,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: ClientCapabilities,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    _client: Option<Implementation>,
}
