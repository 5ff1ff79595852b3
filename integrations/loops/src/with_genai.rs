use funccall::{Answer, ApprovalRequest, BoxError, Call, Format::Anthropic, Toolbox};
use genai::chat::{ChatRequest, Tool, ToolCall, ToolResponse};

pub async fn ask(
    client: &genai::Client,
    model: &str,
    toolbox: &Toolbox,
    question: &str,
    decide: impl AsyncFn(&ApprovalRequest) -> Result<(), BoxError>,
) -> Result<String, BoxError> {
    let call = |c: &ToolCall| Call::new(&c.fn_name, c.fn_arguments.to_string()).with_id(&c.call_id);
    let result = |(c, answer): (&ToolCall, Answer)| ToolResponse::from_tool_call(c, answer.text());
    let mut chat = ChatRequest::from_user(question);
    for _ in 0..8 {
        let tools = toolbox.list().await?.export_with(Anthropic, |name, description, schema| {
            Tool::new(name).with_description(description).with_schema(schema)
        })?;
        chat.tools = Some(tools).filter(|tools| !tools.is_empty());
        let reply = client.exec_chat(model, chat.clone(), None).await?;
        let sent = reply.content.clone().into_tool_calls();
        if sent.is_empty() {
            return Ok(reply.texts().concat());
        }
        let reason = reply.stop_reason.as_ref().map(|reason| reason.raw());
        let turn = toolbox.answer_with_reason(Anthropic, sent.iter().map(call), reason).await;
        chat.messages.extend(reply.into_assistant_message_for_tool_use());
        chat.messages.push(Vec::from_iter(sent.iter().zip(turn.answers()).map(result)).into());
        for (mut again, answer) in sent.into_iter().zip(turn.answers()) {
            let Some(held) = answer.result().err().and_then(|e| e.approval()) else { continue };
            decide(held).await?;
            again.call_id += "r";
            let turn = toolbox.resume(Anthropic, answer.call()).await?;
            let results = Vec::from_iter([&again].into_iter().zip(turn.answers()).map(result));
            chat.messages.extend([vec![again].into(), results.into()]);
        }
    }
    Err("the model was still calling tools after 8 rounds".into())
}
