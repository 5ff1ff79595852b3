//! Asks the caller, through their client, to confirm a call that has a bare `approval`.
//!
//! The answer only decides the stored request. The call then goes through the chain again, which
//! is what binds the answer to the caller and the arguments, and spends it once.

use std::time::SystemTime;

use rmcp::ErrorData;
use rmcp::model::{
    CallToolResponse, CallToolResult, ClientResult, ContentBlock, ElicitRequest, ElicitResult,
    ElicitationAction, InputRequest, InputRequiredResult, ProtocolVersion, ServerRequest,
};
use serde_json::json;

use super::call::Exchange;
use super::handler::fault;
use crate::{ApprovalRequest, ErrorCode, ToolError};

const KEY: &str = "confirm";

impl Exchange<'_> {
    /// Returns the answer to the call, or `None` once the person has decided.
    pub(super) async fn ask(
        &self,
        request: &ApprovalRequest,
    ) -> Result<Option<CallToolResponse>, ErrorData> {
        let modes = self.context.client_capabilities().and_then(|client| client.elicitation);
        // A capability that names no mode stands for forms.
        if !modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()) {
            return Ok(Some(unconfirmed("this client cannot ask for it")));
        }
        let question = question(request)?;
        if self
            .context
            .protocol_version()
            .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
        {
            if self
                .answer_in_request()
                .is_some_and(|answer| answer.action == ElicitationAction::Cancel)
            {
                return Ok(Some(unconfirmed("they dismissed the question")));
            }
            let questions = [(KEY.to_owned(), InputRequest::Elicitation(question))];
            return Ok(Some(
                InputRequiredResult::new(Some(questions.into()), Some(request.id().into())).into(),
            ));
        }
        let left = request.expires_at().duration_since(SystemTime::now()).unwrap_or_default();
        let asked = self.context.peer.send_request(ServerRequest::ElicitRequest(question));
        match self.closing.run_until_cancelled(tokio::time::timeout(left, asked)).await {
            Some(Ok(Ok(ClientResult::ElicitResult(answer))))
                if answer.action != ElicitationAction::Cancel =>
            {
                self.decide(request.id(), &answer).await.map(|()| None)
            }
            _ => Ok(Some(unconfirmed("they gave no answer"))),
        }
    }

    /// From 2026-07-28, the client repeats the whole call with the answer and our state.
    pub(super) async fn take_confirmation(&self) -> Result<(), ErrorData> {
        let Some(id) = &self.params.request_state else { return Ok(()) };
        let request = self.toolbox.approval(id).await.map_err(undecidable)?;
        if request.by().is_some() || request.tool() != self.params.name {
            return Err(stale());
        }
        match self.answer_in_request() {
            Some(answer) if answer.action != ElicitationAction::Cancel => {
                self.decide(id, &answer).await
            }
            _ => Ok(()),
        }
    }

    fn answer_in_request(&self) -> Option<ElicitResult> {
        serde_json::from_value(self.params.input_responses.as_ref()?.get(KEY)?.clone()).ok()
    }

    async fn decide(&self, id: &str, answer: &ElicitResult) -> Result<(), ErrorData> {
        let is_ticked = answer.content.as_ref().is_some_and(|content| content[KEY] == true);
        if answer.action == ElicitationAction::Accept && is_ticked {
            self.toolbox.approve(id).await.map_err(undecidable)
        } else {
            self.toolbox.reject(id, "The user declined.").await.map_err(undecidable)
        }
    }
}

/// The form has a field to tick, so that a client which accepts empty forms unasked decides nothing.
fn question(request: &ApprovalRequest) -> Result<ElicitRequest, ErrorData> {
    let form = json!({"type": "object", "properties": {KEY: {"type": "boolean", "title": "Run this call"}}, "required": [KEY]});
    let message = format!("Run {:?} with these arguments? {}", request.tool(), request.arguments());
    let params = json!({"mode": "form", "message": message, "requestedSchema": form});
    Ok(ElicitRequest::new(serde_json::from_value(params).map_err(fault)?))
}

fn unconfirmed(why: &str) -> CallToolResponse {
    let message = format!(
        "This call needs the user's confirmation, and {why}. It has not run. Tell the user."
    );
    let error = json!({"error": {"code": ErrorCode::ApprovalRequired, "message": message, "retryable": false}});
    CallToolResult::error(vec![ContentBlock::text(error.to_string())]).into()
}

fn undecidable(error: ToolError) -> ErrorData {
    if error.code() == ErrorCode::Unavailable { fault(error.message()) } else { stale() }
}

fn stale() -> ErrorData {
    ErrorData::invalid_params(
        "This confirmation is not the caller's, or has been used or has expired. The call did not run.",
        None,
    )
}
