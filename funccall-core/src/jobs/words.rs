//! What a model reads about a job that has no result yet.

use super::record::StoredProgress;
use super::{JobState, StoredJob};
use crate::call::output::InJob;
use crate::registry::settings::Settings;
use crate::{ErrorCode, Guard, Output, ToolError};

pub(crate) const SEND_AGAIN: &str =
    "It does not run by itself: only once it is approved, send the very same call again.";

pub(crate) fn runs_when_approved(id: &str) -> String {
    format!("It is the job {id}, and runs by itself once it is approved.")
}

pub(super) fn waiting_for<'a>(job: &'a StoredJob, settings: &Settings) -> Option<&'a str> {
    let is_neglected = job.overdue().is_some_and(|overdue| overdue >= settings.lease);
    match job.body.state {
        JobState::Held => Some("It waits for a person's approval."),
        JobState::Ready if is_neglected => {
            Some("No worker has taken it: they are all busy, or none is running.")
        }
        JobState::Ready => job.body.history.waiting_for.as_deref(),
        JobState::Running if job.is_due() => Some("Its worker has stopped answering."),
        JobState::Running | JobState::Finished | JobState::Delivered => None,
    }
}

/// The answer to a call that has become the job `id`.
pub(crate) fn started(id: &str) -> Output {
    unfinished(id, "The job has started.")
}

pub(crate) fn status(job: &StoredJob, settings: &Settings) -> Output {
    let standing = match (waiting_for(job, settings), &job.body.history.progress) {
        _ if job.body.state.is_finished() => "The job has finished.".into(),
        (Some(why), _) => format!("The job has not finished. {why} Do not start it again."),
        (None, Some(progress)) => format!("The job is still running: {}.", how_far(progress)),
        (None, None) => "The job is still running.".into(),
    };
    unfinished(&job.body.id, &standing)
}

fn how_far(StoredProgress { done, total, message }: &StoredProgress) -> String {
    let of_total = total.map(|total| format!(" of {total}")).unwrap_or_default();
    let message = message.as_ref().map(|message| format!(" ({message})")).unwrap_or_default();
    format!("{done}{of_total} done{message}")
}

/// The call comes first, and in full: a small model copies the start of what it has just read.
fn unfinished(id: &str, standing: &str) -> Output {
    let call = format!(r#"{{"name": "get_result", "arguments": {{"id": "{id}"}}}}"#);
    let text = format!("{call}\nMake this call for the result. {standing}");
    Output::of_text(&text).in_job(InJob::Unfinished(id.into()))
}

/// For a caller who has joined a job, and cannot wait for it any longer.
pub(crate) fn still_unfinished(id: &str, why: &ToolError) -> ToolError {
    let message = format!(
        "The same action is the job {id}, and how that ended is not known yet. Do not repeat it \
         or try variations."
    );
    let error = ToolError::new(ErrorCode::OutcomeUnknown, message).by(Guard::Job).of_job(id);
    error.caused_by(why.cause().unwrap_or(why.message()))
}

pub(super) fn no_such_job() -> ToolError {
    let message = "The user has no job with this id. It may have expired. Copy the id exactly.";
    ToolError::invalid_arguments(message).by(Guard::Job)
}
