//! One `tools/call`: a pass through the chain, and a second one once its user has confirmed it.

use funccall_core::__private::after_decision;
use funccall_core::{ApprovalRequest, Call, Caller, Format, Guard, Stop, Toolbox, Turn};
use http::request::Parts;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::{Value, json};

use super::confirm::{self, Asked};
use super::fault;
use super::names::real_name;
use super::request::{AuthVerdict, Authenticated, FirstPass, RawArguments, attached};
use super::running::Running;
use super::{progress, tasks};

pub(super) struct Exchange<'a> {
    pub(super) running: &'a Running,
    pub(super) caller: &'a Caller,
    pub(super) trace_id: Option<String>,
    pub(super) params: CallToolRequestParams,
    pub(super) context: &'a RequestContext<RoleServer>,
}

impl Exchange<'_> {
    pub(super) async fn answer(self) -> Result<CallToolResponse, ErrorData> {
        let toolbox = self.toolbox(self.caller, self.head())?;
        if !tasks::are_declared(self.context) {
            let arguments = self.arguments()?;
            let tool = || real_name(&toolbox, &self.params.name, arguments);
            tasks::check_not_required(&self.running.server, &toolbox, tool).await?;
        }
        let has_decided =
            confirm::take_repeated_answer(&toolbox, &self.params, self.arguments()?).await?;
        let turn = match (attached(self.context), &self.params.request_state) {
            (Some(FirstPass(turn)), _) => turn.clone(),
            (None, Some(id)) if has_decided => self.run_decided(toolbox, id).await?,
            (None, _) => self.run(toolbox).await?,
        };
        self.report_auth(&turn);
        if let Some(id) = tasks::job_in(&turn).filter(|_| tasks::are_declared(self.context)) {
            return Ok(tasks::created(&self.toolbox(self.caller, self.head())?, id).await.into());
        }
        // A job can be confirmed elsewhere, and its id leads to the result.
        let may_ask = tasks::job_in(&turn).is_none() || confirm::can_ask(self.context);
        // Someone else's approval is not this client's to give.
        match turn.pending().find(|request| may_ask && request.by().is_none()) {
            Some(request) => self.confirm_and_run(request).await,
            None => Ok(result(&turn)?.into()),
        }
    }

    async fn confirm_and_run(
        &self,
        request: &ApprovalRequest,
    ) -> Result<CallToolResponse, ErrorData> {
        let Running { answerers, no_more_answers, .. } = self.running;
        let expected = self.head().and_then(|head| answerers.expect(head));
        let answer =
            match confirm::ask(request, &self.params, self.context, no_more_answers).await? {
                Asked::Answered(answer) => answer,
                Asked::Ended(response) => return Ok(response),
            };
        let toolbox = match self.head() {
            None => self.toolbox(self.caller, None)?,
            // What the caller may do can have changed while they thought about it.
            Some(_) => {
                let unknown = || fault("The answer has no caller, so the call did not run.");
                let head = expected.and_then(|expected| expected.latest()).ok_or_else(unknown)?;
                let Authenticated(caller) = head.extensions.get().ok_or_else(unknown)?;
                self.toolbox(caller, Some(&head))?
            }
        };
        confirm::decide(&toolbox, request.id(), &answer).await?;
        Ok(result(&self.run_decided(toolbox, request.id()).await?)?.into())
    }

    /// The second pass takes no tokens, or a limit of one call would refuse its own confirmation.
    async fn run_decided(&self, toolbox: Toolbox, request_id: &str) -> Result<Turn, ErrorData> {
        let turn = self.run(after_decision(toolbox.clone(), request_id)).await?;
        // Held again, it is not the call that was decided. A new question must cost its token.
        if turn.pending().next().is_some() { self.run(toolbox).await } else { Ok(turn) }
    }

    async fn run(&self, toolbox: Toolbox) -> Result<Turn, ErrorData> {
        let RawArguments(arguments) = self.arguments()?;
        let call = Call::new(&*self.params.name, &**arguments).with_id(self.context.id.to_string());
        let answer = |toolbox: Toolbox| async move {
            toolbox.answer(Format::Mcp, [call], Stop::Complete).await
        };
        Ok(progress::forwarded(toolbox, self.context, answer).await)
    }

    fn arguments(&self) -> Result<&RawArguments, ErrorData> {
        attached(self.context).ok_or_else(|| {
            ErrorData::invalid_params("The params must be an object with the tool's `name`.", None)
        })
    }

    fn report_auth(&self, turn: &Turn) {
        if let Some(AuthVerdict(listener)) = attached(self.context) {
            let error = turn.results().find_map(|(_, result)| result.err());
            let refusal = error.filter(|error| error.guard() == Some(Guard::Auth));
            let _ = listener.try_send(refusal.map(|error| error.code()));
        }
    }

    fn toolbox(&self, caller: &Caller, head: Option<&Parts>) -> Result<Toolbox, ErrorData> {
        let toolbox = self.running.server.toolbox(caller, head)?;
        Ok(match &self.trace_id {
            Some(id) => toolbox.with_trace_id(id),
            None => toolbox,
        })
    }

    /// The call's HTTP request, which stdio does not have.
    fn head(&self) -> Option<&Parts> {
        self.context.extensions.get()
    }
}

pub(super) fn result(turn: &Turn) -> Result<CallToolResult, ErrorData> {
    let mut response = turn.messages().pop().unwrap_or_default();
    if let Some(error) = response.get_mut("error") {
        return Err(serde_json::from_value(error.take()).map_err(fault)?);
    }
    let mut result = response["result"].take();
    for block in result["content"].as_array_mut().into_iter().flatten() {
        if ContentBlock::deserialize(&*block).is_err() {
            keep_essentials(block);
        }
    }
    CallToolResult::deserialize(result).map_err(fault)
}

/// An upstream may have described a block in a way that `rmcp` refuses, and its call has run.
fn keep_essentials(block: &mut Value) {
    const ESSENTIAL: &[&str] =
        &["blob", "data", "mimeType", "name", "resource", "text", "type", "uri"];
    let is_for_user = block["annotations"]["audience"] == json!(["user"]);
    let Some(members) = block.as_object_mut() else { return };
    members.retain(|key, value| {
        ESSENTIAL.contains(&key.as_str()) && (value.is_string() || key == "resource")
    });
    members.get_mut("resource").into_iter().for_each(keep_essentials);
    if is_for_user {
        members.insert("annotations".into(), json!({"audience": ["user"]}));
    }
}
