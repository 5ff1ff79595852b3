//! The body of an operation's tool. It sends one request, and never sends it again.

use std::collections::BTreeSet;
use std::sync::Arc;

use funccall_core::__private::Dispatch;
use funccall_core::{Output, ToolError};
use reqwest::{Method, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::inputs::Layout;
use crate::request::Request;
use crate::server::{Server, expects_body};
use crate::{failure, reply};

/// All that a tool keeps. The document is not among it.
pub(crate) struct Endpoint {
    pub(crate) server: Arc<Server>,
    pub(crate) method: Method,
    pub(crate) layout: Layout,
    pub(crate) slashes: BTreeSet<String>,
}

impl Endpoint {
    pub(crate) async fn call(
        self: Arc<Self>,
        call: Dispatch,
        arguments: Value,
    ) -> Result<Output, ToolError> {
        let Self { server, method, layout, slashes } = &*self;
        let request = Request::new(layout, slashes, expects_body(method), arguments)?;
        let request =
            server.address((method, &layout.template.query), request, call.context()).await?;
        let (secrets, limits) = (server.secrets_in(&request), server.limits);
        if !call.commit() {
            return Err(Dispatch::transient(
                "The API was not ready in time".into(),
                "the call was withdrawn",
            ));
        }
        let due = Instant::now() + limits.call_timeout;
        let late = || format!("did not answer within {:?} (`call_timeout`)", limits.call_timeout);
        let mut response = match timeout_at(due, server.client.execute(request)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Err(failure::of_transport(&error, &call)),
            Err(_) => return Err(failure::not_answered(&late(), "time ran out", &call)),
        };
        let status = response.status();
        if !status.is_success() && status != reqwest::StatusCode::NOT_MODIFIED {
            return Err(failure::of_status(response, due, &secrets, &call).await);
        }
        let (most, mut bytes) = (limits.max_reply_bytes, Vec::new());
        let (why, may_pass) = match timeout_at(due, read(&mut response, &mut bytes, most)).await {
            Ok(Ok(true)) => return reply::output(status, response.headers(), bytes),
            Ok(Ok(false)) => (format!("sent more than {most} bytes (`max_reply_bytes`)"), false),
            Ok(Err(_)) => ("broke off its reply".into(), true),
            Err(_) => (late(), true),
        };
        match (call.is_read_only(), may_pass) {
            (true, true) => Err(failure::not_answered(&why, "its reply is not whole", &call)),
            (true, false) => Err(ToolError::failed(format_args!("The API {why}. Ask for less."))),
            // The status has said that it is done, and an error would invite a repeat.
            (false, _) => Output::new(&format!(
                "The request succeeded with HTTP {status}, but its result is lost: the API {why}."
            )),
        }
    }
}

/// Reads the body into `bytes`, and says whether all of it fitted.
pub(crate) async fn read(
    response: &mut Response,
    bytes: &mut Vec<u8>,
    most: usize,
) -> reqwest::Result<bool> {
    while let Some(chunk) = response.chunk().await? {
        let room = most - bytes.len();
        bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok(false);
        }
    }
    Ok(true)
}
