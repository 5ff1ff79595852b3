//! A job as a task of the tasks extension. `rmcp`'s own task manager knows no caller.

use std::time::SystemTime;

use funccall_core::{ApprovalRequest, ErrorCode, Format, Job, JobState, ToolError, Toolbox, Turn};
use rmcp::model::{
    ClientCapabilities, CreateTaskResult, DetailedTask, GetTaskResult, InputRequest,
    InputResponses, Task, TaskPayload, TaskStatus,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Map, Value, json};

use super::{Server, call, confirm, fault};

const POLL_MS: u64 = 1000;

/// The job that a call has become, if it has yet to finish.
pub(super) fn job_in(turn: &Turn) -> Option<&str> {
    // It tells of a job that an earlier call has made.
    let (_, result) = turn.results().find(|(call, _)| call.name() != "get_result")?;
    match result {
        Ok(output) => output.job_id(),
        Err(error) => error.approval().and(error.job_id()),
    }
}

pub(super) fn are_declared(context: &RequestContext<RoleServer>) -> bool {
    context.client_capabilities().is_some_and(|client| client.supports_tasks())
}

/// For a client with no tasks. A caller who does not see the tool gets the usual refusal instead.
pub(super) async fn check_not_required(
    server: &Server,
    toolbox: &Toolbox,
    tool: impl FnOnce() -> String,
) -> Result<(), ErrorData> {
    if server.only_as_tasks.is_empty() {
        return Ok(());
    }
    let tool = tool();
    if !server.only_as_tasks.contains(&tool)
        || toolbox.only([tool]).list().await.is_ok_and(|seen| seen.is_empty())
    {
        return Ok(());
    }
    let needed = ClientCapabilities::builder().enable_tasks().build();
    Err(ErrorData::missing_required_client_capability(needed))
}

/// The job is stored, so a failure to read it must not keep its id from the client.
pub(super) async fn created(toolbox: &Toolbox, id: &str) -> CreateTaskResult {
    CreateTaskResult::new(match toolbox.job(id).await {
        Ok(Some(job)) => task_of(&job),
        _ => working(id, SystemTime::now(), SystemTime::now()),
    })
}

fn working(id: &str, created: SystemTime, updated: SystemTime) -> Task {
    let task = Task::new(id, TaskStatus::Working, timestamp(created), timestamp(updated));
    task.with_poll_interval_ms(POLL_MS)
}

fn task_of(job: &Job) -> Task {
    let mut task = working(job.id(), job.created_at(), job.updated_at());
    let ttl = job.expires_at().duration_since(job.created_at()).unwrap_or_default();
    task.ttl_ms = ttl.as_millis().try_into().ok();
    task.status_message = job.waiting_for().map(Into::into).or_else(|| how_far(job));
    task
}

pub(super) async fn get(
    toolbox: &Toolbox,
    id: &str,
    context: &RequestContext<RoleServer>,
) -> Result<GetTaskResult, ErrorData> {
    let job = own_job(toolbox, id).await?;
    let payload = match job.result() {
        Some(_) if job.is_cancelled() => TaskPayload::Cancelled,
        Some(Err(error)) if error.code() == ErrorCode::Internal => {
            TaskPayload::Failed { error: object(json!(fault(error.message()))) }
        }
        Some(_) => {
            let result = call::result(&job.turn(Format::Mcp).map_err(fault)?)?;
            TaskPayload::Completed { result: object(json!(result)) }
        }
        None => match to_confirm(toolbox, &job).await?.filter(|_| confirm::can_ask(context)) {
            Some(request) => {
                let question = InputRequest::Elicitation(confirm::question(&request)?);
                TaskPayload::InputRequired {
                    input_requests: [(confirm::KEY.into(), question)].into(),
                }
            }
            None => TaskPayload::Working,
        },
    };
    Ok(GetTaskResult::new(DetailedTask::new(task_of(&job), payload)))
}

/// An answer to a question that is not open changes nothing.
pub(super) async fn update(
    toolbox: &Toolbox,
    id: &str,
    answers: &InputResponses,
) -> Result<(), ErrorData> {
    let request = to_confirm(toolbox, &own_job(toolbox, id).await?).await?;
    match request.zip(confirm::decision_in(answers)) {
        Some((request, answer)) => confirm::decide(toolbox, request.id(), &answer).await,
        None => Ok(()),
    }
}

pub(super) async fn cancel(toolbox: &Toolbox, id: &str) -> Result<(), ErrorData> {
    match toolbox.cancel_job(id).await {
        // It is too late, which the task's status shows.
        Err(error) if error.code() == ErrorCode::Conflict => Ok(()),
        outcome => outcome.map_err(refusal),
    }
}

async fn own_job(toolbox: &Toolbox, id: &str) -> Result<Job, ErrorData> {
    let unknown = || ErrorData::invalid_params("There is no such task. It may have expired.", None);
    toolbox.job(id).await.map_err(refusal)?.ok_or_else(unknown)
}

/// The job's request, if it waits for this caller's own word.
async fn to_confirm(toolbox: &Toolbox, job: &Job) -> Result<Option<ApprovalRequest>, ErrorData> {
    let Some(id) = job.request_id().filter(|_| job.state() == JobState::Held) else {
        return Ok(None);
    };
    match toolbox.approval(id).await {
        Ok(request) => Ok(Some(request).filter(|request| request.by().is_none())),
        Err(error) if error.code() == ErrorCode::Unavailable => Err(refusal(error)),
        Err(_) => Ok(None),
    }
}

fn how_far(job: &Job) -> Option<String> {
    let progress = job.progress()?;
    let total = progress.total().map(|total| format!(" of {total}")).unwrap_or_default();
    let message = progress.message().map(|message| format!(": {message}")).unwrap_or_default();
    Some(format!("{}{total}{message}", progress.done()))
}

fn refusal(error: ToolError) -> ErrorData {
    match error.status() {
        ..500 => ErrorData::invalid_params(error.message().to_owned(), None),
        _ => fault(error.message()),
    }
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(members) = value { members } else { Map::new() }
}

fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH)).to_string()
}
