//! Between funccall's types and rig's.

use funccall::{Answer, BoxError, Call, Part, Turn};
use rig_core::completion::{FinishReason, ToolDefinition};
use rig_core::message::{
    AssistantContent, AssistantMessage, ImageMediaType, Message, MimeType, ToolCall, ToolFunction,
    ToolName, ToolResultContent,
};
use rig_core::tool::{DynamicTool, ToolExecutionError, ToolOutput, ToolResult};
use rig_core::transcript::tool_result_output;

/// All that rig's own dispatch gets from one of our tools. The hook puts the result in its place.
pub(crate) const NOT_RUN: &str = "This call did not run: funccall did not see the whole reply.";

/// A tool that rig can list, and that runs nothing.
pub(crate) fn stand_in(tool: &ToolDefinition) -> DynamicTool {
    DynamicTool::new(tool.name.clone(), &tool.description, tool.parameters.clone(), |_| {
        Box::pin(async { Err(ToolExecutionError::other(NOT_RUN).with_model_feedback(NOT_RUN)) })
    })
}

pub(crate) fn call(call: &ToolCall, arguments: &str) -> Call {
    let plain = Call::new(call.function.name.as_str(), arguments);
    match call.id.provider() {
        Some(id) => plain.with_id(id.as_str()),
        None => plain,
    }
}

/// The arguments as near to the model's own text as rig has kept them.
pub(crate) fn arguments(call: &ToolCall) -> String {
    let item = call.native.as_ref().map(|native| &native.item);
    let text = item.and_then(|item| item.get("function").unwrap_or(item)["arguments"].as_str());
    let original =
        text.filter(|text| ToolFunction::parse(call.function.name.clone(), text) == call.function);
    match call.function.invalid_arguments.as_deref().or(original) {
        Some(text) => text.to_owned(),
        // rig reads blank text as `{}`, but in a reply that was cut off, blank must not run.
        None if call.function.arguments.is_empty() => String::new(),
        None => call.function.arguments_value().to_string(),
    }
}

/// Why a reply ended, in a provider's word.
pub(crate) fn reason(finish: Option<&FinishReason>, is_streaming: bool) -> Option<&str> {
    match finish {
        Some(FinishReason::Stop | FinishReason::ToolCalls) => Some("stop"),
        Some(FinishReason::Length) => Some("length"),
        Some(FinishReason::ContentFilter) => Some("content_filter"),
        Some(FinishReason::Other(word)) => Some(word),
        Some(_) => Some("unknown"),
        // A stream that gives no reason may have broken off.
        None => is_streaming.then_some("unknown"),
    }
}

pub(crate) fn result(answer: &Answer<'_>) -> ToolResult {
    match answer.result() {
        Ok(_) => ToolResult::success(output(answer)),
        Err(error) => ToolResult::failed(
            ToolExecutionError::other(error.message())
                .with_code(error.code().as_str())
                .with_retryable(error.is_retryable())
                .with_model_feedback(answer.text()),
        ),
    }
}

/// rig's results hold text and images. Other media becomes a notice.
fn output(answer: &Answer<'_>) -> ToolOutput {
    if !answer.parts().iter().any(|part| image(part).is_some()) {
        return ToolOutput::text(answer.text());
    }
    // Providers refuse a blank text block.
    let text = |part: &Part| {
        Some(part.as_text()).filter(|text| !text.trim().is_empty()).map(ToolResultContent::text)
    };
    let blocks = answer.parts().iter().filter_map(|part| image(part).or_else(|| text(part)));
    ToolOutput::content(blocks.collect()).unwrap_or_else(|_| ToolOutput::text(answer.text()))
}

/// An image of a type that every provider takes.
fn image(part: &Part) -> Option<ToolResultContent> {
    use ImageMediaType::{GIF, JPEG, PNG, WEBP};
    let (media_type, base64) = part.as_media()?;
    let kind = ImageMediaType::from_mime_type(media_type);
    let kind = kind.filter(|kind| matches!(kind, GIF | JPEG | PNG | WEBP))?;
    Some(ToolResultContent::image_base64(base64, Some(kind), None))
}

/// A resumed call and its result, as a model's message and the reply to it.
pub(crate) fn exchange(turn: &Turn) -> Result<[Message; 2], BoxError> {
    let (assistant, answer) = (turn.assistant(), turn.answers().next());
    let (message, answer) = assistant.first().zip(answer).ok_or("the turn has no call")?;
    let block = &message["content"][0];
    let text = |key: &str| block[key].as_str().unwrap_or_default();
    let function = ToolFunction::new(ToolName::new(text("name"))?, block["input"].clone());
    let call = ToolCall::from_wire(text("id"), function);
    let result = tool_result_output(call.id.clone(), call.function.name.clone(), &result(&answer));
    let assistant = AssistantMessage::new(vec![AssistantContent::ToolCall(call)]);
    Ok([Message::Assistant(assistant), Message::User { content: vec![result] }])
}
