//! rig's side: what to do at each step of a run, whole or streamed.

use std::sync::Arc;

use rig_agent::agent::{
    AgentHook, DispatchAction, DispatchEvent, HookContext, InvalidToolCallAction,
    InvalidToolCallContext, InvalidToolCallReason, ModelTurnAction, ModelTurnFinished,
    OutcomeAction, OutcomeEvent, RunSettled,
};
use rig_core::effect::{EffectKind, Outcome};
use rig_core::error::{ErrorKind, ErrorReport};
use rig_core::message::AssistantContent;
use rig_core::tool::ToolResult;
use tokio::sync::Mutex;

use crate::batch::{Batch, TooLate};
use crate::convert::{self, NOT_RUN};
use crate::session::Session;

pub(crate) struct Hook(pub(crate) Arc<Session>);

/// The latest reply's calls. They are kept with the run, since an agent can have several at once.
type Current = Arc<Mutex<Batch>>;

impl AgentHook for Hook {
    /// Before each request, hides the tools that the caller has since lost.
    async fn on_dispatch(&self, run: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        let EffectKind::Completion { request, stream } = event.kind else {
            return DispatchAction::Proceed;
        };
        run.scratchpad().remove::<Current>();
        let usable = match self.0.usable().await {
            Ok(usable) => usable,
            Err(error) => {
                let message = format!("funccall could not list the caller's tools: {error}");
                return DispatchAction::Deny(ErrorReport::new(ErrorKind::Denied, message));
            }
        };
        let mut request = request.clone();
        request.tools.retain(|tool| {
            !self.0.offers(tool.name.as_str()) || usable.iter().any(|kept| kept.name == tool.name)
        });
        DispatchAction::Patch(EffectKind::Completion { request, stream: *stream })
    }

    /// Only here does rig show a whole reply, and why it ended. Nothing runs yet, as rig or another
    /// hook may still end the run.
    async fn on_model_turn_finished(
        &self,
        run: &HookContext,
        event: ModelTurnFinished<'_>,
    ) -> ModelTurnAction {
        let calls = event.content.iter().filter_map(|content| match content {
            AssistantContent::ToolCall(call) => Some(call),
            _ => None,
        });
        let ours = calls.filter(|call| self.0.offers(call.function.name.as_str()));
        let batch = Batch::new(ours, convert::reason(event.finish_reason, run.is_streaming()));
        run.scratchpad().insert::<Current>(Arc::new(Mutex::new(batch)));
        ModelTurnAction::Continue
    }

    /// Puts a call's result in the place of its stand-in's.
    async fn on_outcome(&self, run: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        let (EffectKind::ToolCall { name, args }, Some(id), Some(batch)) =
            (event.kind, event.call_id, run.scratchpad().get::<Current>())
        else {
            return OutcomeAction::Proceed;
        };
        let mut batch = batch.lock().await;
        let Some(at) = batch.find(id, args).filter(|_| self.0.offers(name)) else {
            return OutcomeAction::Proceed;
        };
        let too_late = |TooLate| {
            OutcomeAction::stop(format!(
                "a hook denied or changed a call to `{name}` that funccall had already answered, \
                 along with the rest of its reply: make that rule a funccall `check` or middleware"
            ))
        };
        match event.tool_result() {
            Some(result) if result.is_skipped() => {
                return batch.deny(at).map_or_else(too_late, |()| OutcomeAction::Proceed);
            }
            Some(result) if result.output().as_text() == Some(NOT_RUN) => {}
            // Replacing this would silently undo the other hook's work, such as redaction.
            _ => {
                return OutcomeAction::stop(format!(
                    "something else answered the call to `{name}`: add funccall's tools before \
                     any other hook, and give no other tool that name"
                ));
            }
        }
        if let Err(late) = batch.amend(at, args) {
            return too_late(late);
        }
        let result = batch.take_result(at, &self.0).await;
        result.map_or(OutcomeAction::Proceed, |result| {
            OutcomeAction::replace(Ok(Outcome::ToolResult { result }))
        })
    }

    /// Answers the calls that rig will not dispatch, where it would end the run or use its own words.
    async fn on_invalid_tool_call(
        &self,
        run: &HookContext,
        event: &InvalidToolCallContext,
    ) -> Option<InvalidToolCallAction> {
        let words = match event.reason {
            InvalidToolCallReason::UnknownTool => self.0.refuse_unoffered(&event.tool_name).await,
            InvalidToolCallReason::MalformedArguments { .. } if self.0.offers(&event.tool_name) => {
                let batch = run.scratchpad().get::<Current>()?;
                let mut batch = batch.lock().await;
                let at = batch.find(event.tool_call_id.as_ref()?, event.args.as_deref()?)?;
                words_for_malformed(&batch.take_result(at, &self.0).await?)
            }
            _ => return None,
        };
        Some(InvalidToolCallAction::skip(words))
    }

    /// rig ends the run at a refused reply, whose calls the audit trail should still show.
    async fn on_run_settled(&self, run: &HookContext, _: RunSettled<'_>) {
        if let Some(batch) = run.scratchpad().remove::<Current>() {
            batch.lock().await.abandon(&self.0).await;
        }
    }
}

/// rig marks the answer as an error, even where funccall repaired the arguments and the tool ran.
fn words_for_malformed(result: &ToolResult) -> String {
    let texts = result.output().as_content().iter().filter_map(|content| content.as_text());
    let text = texts.collect::<Vec<_>>().join("\n");
    if result.is_success() {
        format!("The arguments were repaired, and the call succeeded: {text}")
    } else {
        text
    }
}
