use funccall::{ApprovalRequest, BoxError, Toolbox};
use funccall_rig::RigTools;
use rig::AgentBuilder;

pub async fn ask(
    agent: AgentBuilder,
    toolbox: &Toolbox,
    question: &str,
    decide: impl AsyncFn(&ApprovalRequest) -> Result<(), BoxError>,
) -> Result<String, BoxError> {
    let tools = RigTools::new(toolbox).await?;
    let agent = tools.add_to(agent).default_max_turns(8).build();
    let (mut history, mut prompt) = (Vec::new(), question.into());
    for _ in 0..8 {
        let answer = agent.chat(prompt, &mut history).await?;
        let pending = tools.take_pending();
        if pending.is_empty() {
            return Ok(answer.output());
        }
        for held in pending {
            decide(&held).await?;
            history.extend(tools.resume(held.call().ok_or("no call")?).await?);
        }
        prompt = history.pop().ok_or("no result")?;
    }
    Err("calls were still held after 8 rounds".into())
}
