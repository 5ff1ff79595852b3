//! The body of an imported tool. It sends its call again only where the upstream says to.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use funccall_core::__private::{Dispatch, PinStatus};
use funccall_core::{Output, ToolError};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout_at};

use super::answer::{self, Round};
use super::callers::Callers;
use super::catalogue::Catalogue;
use super::connection::Connection;
use super::fault::{Fault, Kind};
use super::http::headers;
use super::limits::Limits;
use super::link::Link;
use super::outgoing::OutgoingCall;
use super::tasks;

/// How often an upstream may ask for the same call again, as with the official clients.
const MOST_ROUNDS: u32 = 10;
/// Times the number of rounds so far.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(50);

/// What an upstream's handle and its tools share.
pub(super) struct Shared {
    /// Such as "upstream `fs`".
    pub(super) label: Arc<str>,
    pub(super) prefix: Option<String>,
    pub(super) catalogue: Arc<Catalogue>,
    pub(super) links: Links,
    pub(super) calls: Semaphore,
    pub(super) limits: Limits,
}

pub(super) struct Links {
    pub(super) shared: Link,
    /// With these, no call goes over the shared link.
    pub(super) callers: Option<Callers>,
}

/// A call that got no last answer.
struct Failure {
    fault: Fault,
    may_have_run: bool,
}

pub(super) async fn run(
    upstream: Arc<Shared>,
    tool: Arc<str>,
    dispatch: Dispatch,
    arguments: Value,
) -> Result<Output, ToolError> {
    let Shared { catalogue, links, limits, .. } = &*upstream;
    let Ok(_place) = upstream.calls.try_acquire() else {
        let reason = format!("already has {} calls waiting (`max_calls`)", limits.max_calls);
        return Err(answer::not_sent(&Fault::new(Kind::Refused, reason, "it is busy")));
    };
    if !arguments.is_object() {
        return Err(ToolError::invalid_arguments("The arguments must be a JSON object."));
    }
    let own = match &links.callers {
        Some(callers) => Some(callers.link(dispatch.context().caller(), catalogue, limits).await?),
        None => None,
    };
    let link = own.as_deref().unwrap_or(&links.shared);
    let (mut params, mut was_sent_again) = (json!({"name": *tool}), false);
    params["arguments"] = arguments;
    loop {
        let compared = link.connection(limits).await.map_err(|fault| answer::not_sent(&fault))?;
        // The change may have come to light since the call was admitted.
        if let Some(mismatch) = compared.mismatches.get(&*tool) {
            return Err(PinStatus::refusal(&mismatch.for_the_model));
        }
        let sent = send(&upstream, &compared.connection, &tool, &mut params, &dispatch).await;
        let Failure { fault, may_have_run } = match sent {
            Ok(outcome) => return outcome,
            Err(failure) => failure,
        };
        if fault.kind.ends_connection() {
            compared.connection.ended().cancel();
        }
        if may_have_run {
            return Err(answer::not_answered(&fault, &dispatch));
        }
        dispatch.take_back();
        let may_send_again = fault.kind == Kind::SessionUnknown
            || (fault.kind == Kind::SessionRefused && dispatch.is_safe_to_repeat());
        if !may_send_again || std::mem::replace(&mut was_sent_again, true) {
            return Err(answer::not_sent(&fault));
        }
    }
}

/// Sends the call, and again for as long as the upstream answers only with a state to send back.
async fn send(
    Shared { catalogue, limits, .. }: &Shared,
    connection: &Connection,
    tool: &str,
    params: &mut Value,
    dispatch: &Dispatch,
) -> Result<Result<Output, ToolError>, Failure> {
    let (client, due) = (&connection.client, Instant::now() + limits.call_timeout);
    let entry = catalogue.find(tool).filter(|_| client.mirrors_in_headers());
    let schema = entry.map(|entry| &entry.definition.input_schema);
    let headers = schema.map(|schema| headers::of_call(tool, schema, &params["arguments"]));
    let needs_task = client.task_tools.lock().contains(tool);
    if needs_task {
        params["task"] = tasks::request(limits.call_timeout);
    }
    for round in 0..=MOST_ROUNDS {
        let call = OutgoingCall::new(dispatch.clone(), round > 0);
        let sent = client.call(&call, params, headers.clone().unwrap_or_default());
        let answer = timeout_at(due, sent).await.unwrap_or_else(|_| Err(Fault::late(limits)));
        let answer = answer.map_err(|fault| Failure {
            may_have_run: round > 0 || (call.end() && fault.kind.may_have_run()),
            fault,
        })?;
        connection.has_served.store(true, Ordering::Relaxed);
        let last = timeout_at(due, tasks::follow(client, answer, needs_task)).await;
        let answer = last
            .unwrap_or_else(|_| Err(Fault::late(limits)))
            .map_err(|fault| Failure { fault, may_have_run: true })?;
        match answer::read(answer, dispatch, client.inbox.clone()).await {
            Round::Last(outcome) => return Ok(outcome),
            Round::Again { state } => params["requestState"] = state.into(),
        }
        sleep(BETWEEN_ROUNDS * (round + 1).min(5)).await;
    }
    let reason = format!("asked for the call again more than {MOST_ROUNDS} times");
    Err(Failure {
        fault: Fault::new(Kind::Unusable, reason, "it was given up"),
        may_have_run: true,
    })
}
