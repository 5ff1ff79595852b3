//! One `tools/call`: its run through the chain, its progress, and its wait for a person.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ProgressNotificationParam,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::handler::fault;
use crate::{Format, Progress, Toolbox, Turn};

/// A client that reads slowly misses reports past this many, and never holds the tool up.
const QUEUED_REPORTS: usize = 64;

pub(super) struct Exchange<'a> {
    pub(super) toolbox: Toolbox,
    pub(super) params: CallToolRequestParams,
    pub(super) context: &'a RequestContext<RoleServer>,
    pub(super) closing: &'a CancellationToken,
}

impl Exchange<'_> {
    pub(super) async fn answer(self) -> Result<CallToolResponse, ErrorData> {
        self.take_confirmation().await?;
        let mut turn = self.run().await?;
        // Someone else's approval is not this client's to give.
        let own = turn.pending().find(|request| request.by().is_none()).cloned();
        if let Some(request) = own {
            if let Some(answer) = self.ask(&request).await? {
                return Ok(answer);
            }
            turn = self.run().await?;
        }
        let mut response = turn.messages().pop().unwrap_or_default();
        match response.get_mut("error") {
            Some(error) => Err(serde_json::from_value(error.take()).map_err(fault)?),
            None => Ok(serde_json::from_value::<CallToolResult>(response["result"].take())
                .map_err(fault)?
                .into()),
        }
    }

    async fn run(&self) -> Result<Turn, ErrorData> {
        let params = json!({"name": self.params.name, "arguments": self.params.arguments.clone().unwrap_or_default()});
        let request = json!({"jsonrpc": "2.0", "id": self.context.id, "method": "tools/call", "params": params}).to_string();
        let turn = match self.context.meta.get_progress_token() {
            None => self.toolbox.respond(Format::Mcp, &request).await,
            Some(token) => {
                let (reports, mut queue) = mpsc::channel::<Progress>(QUEUED_REPORTS);
                let toolbox = self
                    .toolbox
                    .clone()
                    .with_progress(move |report| drop(reports.try_send(report)));
                let has_ended = CancellationToken::new();
                let work = async {
                    let _ends = has_ended.drop_guard_ref();
                    toolbox.respond(Format::Mcp, &request).await
                };
                let forward = async {
                    let mut last = f64::NEG_INFINITY;
                    while let Some(report) = next(&mut queue, &has_ended).await {
                        // The protocol wants progress to grow, and a retry starts it again.
                        if report.done() > last && report.done().is_finite() {
                            last = report.done();
                            let mut note = ProgressNotificationParam::new(token.clone(), last);
                            (note.total, note.message) =
                                (report.total(), report.message().map(Into::into));
                            let _ = self.context.peer.notify_progress(note).await;
                        }
                    }
                };
                tokio::join!(work, forward).0
            }
        };
        turn.map_err(|error| ErrorData::invalid_params(error.to_string(), None))
    }
}

/// The next report, until the call has ended and those that it made are sent.
async fn next(
    queue: &mut mpsc::Receiver<Progress>,
    has_ended: &CancellationToken,
) -> Option<Progress> {
    if let Some(report) = has_ended.run_until_cancelled(queue.recv()).await {
        return report;
    }
    queue.close();
    queue.recv().await
}
