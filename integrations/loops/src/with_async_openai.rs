use async_openai::{Client, config::OpenAIConfig};
use funccall::{ApprovalRequest, BoxError, Format, Toolbox};
use serde_json::{Value, json};

pub async fn ask(
    client: &Client<OpenAIConfig>,
    model: &str,
    toolbox: &Toolbox,
    question: &str,
    decide: impl AsyncFn(&ApprovalRequest) -> Result<(), BoxError>,
) -> Result<String, BoxError> {
    let mut history = vec![json!({"role": "user", "content": question})];
    for _ in 0..8 {
        let mut request = json!({"model": model, "messages": history});
        let tools = toolbox.list().await?;
        if !tools.is_empty() {
            request["tools"] = tools.export(Format::OpenAiChat)?;
        }
        let reply: Value = client.chat().create_byot(request).await?;
        let turn = toolbox.respond(Format::OpenAiChat, &reply.to_string()).await?;
        if turn.is_final() {
            return Ok(turn.text().into());
        }
        history.extend([turn.assistant(), turn.messages()].concat());
        for held in turn.pending() {
            decide(held).await?;
            let turn = toolbox.resume(Format::OpenAiChat, held.call().ok_or("no call")?).await?;
            history.extend([turn.assistant(), turn.messages()].concat());
        }
    }
    Err("the model was still calling tools after 8 rounds".into())
}
