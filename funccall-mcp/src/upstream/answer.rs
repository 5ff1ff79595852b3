//! What the model reads of an upstream's answer, or of the lack of one.
//!
//! | The call                       | `read_only` or `idempotent` | Any other tool    |
//! |--------------------------------|-----------------------------|-------------------|
//! | was not sent, or not accepted  | `unavailable`               | `unavailable`     |
//! | got no answer                  | `unavailable`               | `outcome_unknown` |
//! | got an error, or a question    | `failed`                    | `outcome_unknown` |
//!
//! With `errors_change_nothing`, an error is `failed` for any tool.

use std::sync::Arc;

use funccall_core::__private::{Dispatch, ImportedResult, NOT_OURS, looks_like_an_error};
use funccall_core::{Output, ToolError};
use serde_json::Value;

use super::fault::{Fault, Kind, quote};
use super::given::GivenValues;
use super::inbox::Inbox;
use super::incoming::{Answer, RpcError, aside, string};
use crate::wire::members::pick;
use crate::wire::scan::count_values;

/// The most characters of an upstream's error that the model reads.
const ERROR_CHARS: usize = 4_000;
/// Longer requests for input are not read for their words.
const QUESTION_BYTES: usize = 16 << 10;

pub(super) enum Round {
    Last(Result<Output, ToolError>),
    /// The upstream wants the same call again, with this `requestState`.
    Again {
        state: String,
    },
}

pub(super) fn not_sent(fault: &Fault) -> ToolError {
    let reason = format!("The upstream server {}", fault.reason);
    let for_good = format_args!("{reason}, so nothing was done.");
    let error = match (fault.kind, fault.wait) {
        (Kind::Denied, _) => ToolError::forbidden(for_good),
        (Kind::Rejected, _) => ToolError::failed(for_good),
        (Kind::Throttled, Some(wait)) => ToolError::rate_limited(wait),
        _ => return transient(reason, fault),
    };
    Dispatch::caused_by(error, &fault.cause)
}

pub(super) fn not_answered(fault: &Fault, call: &Dispatch) -> ToolError {
    let reason = format!("The upstream server {}", fault.reason);
    let error = match fault.kind {
        _ if !call.is_safe_to_repeat() => ToolError::outcome_unknown(reason),
        Kind::Unusable | Kind::Rejected => failed(format!("{reason}."), call),
        _ => return transient(reason, fault),
    };
    Dispatch::caused_by(error, &fault.cause)
}

fn transient(reason: String, fault: &Fault) -> ToolError {
    let error = Dispatch::transient(reason, &fault.cause);
    fault.wait.into_iter().fold(error, Dispatch::retrying_after)
}

pub(super) async fn read(answer: Answer, call: &Dispatch, inbox: Arc<Inbox>) -> Round {
    let (bytes, own) =
        (if let Answer::Result(json) = &answer { json.len() } else { 0 }, call.clone());
    let round = aside(bytes, move || round(answer, &own, &inbox)).await;
    round.unwrap_or_else(|| Round::Last(Err(not_answered(&Fault::lost("the runtime ended"), call))))
}

fn round(answer: Answer, call: &Dispatch, Inbox { limits, given, .. }: &Inbox) -> Round {
    let result = match answer {
        Answer::Result(result) => result,
        // Servers send even "invalid params" after a tool has run.
        Answer::Error(RpcError { code, message }) => {
            let is_harmless = call.errors_change_nothing() && code != RpcError::INTERNAL;
            let what = format!("answered with error {code}");
            return Round::Last(Err(in_its_words(
                &what,
                &given.redact(&message),
                is_harmless,
                call,
            )));
        }
    };
    let [kind, questions, state, task, content, meta] =
        pick(&result, ["resultType", "inputRequests", "requestState", "task", "content", "_meta"])
            .unwrap_or_default();
    let values: usize = [content, meta].into_iter().flatten().map(count_values).sum();
    let unusable = |fault: Fault| Err(not_answered(&fault, call));
    let not_a_result = || unusable(Fault::unreadable("it is not a tool's result"));
    Round::Last(match string(kind).as_deref() {
        _ if values > limits.max_message_values => {
            unusable(Fault::too_many_values(limits.max_message_values))
        }
        Some("input_required") => match (words_of(questions), string(state)) {
            (None, Some(state)) => return Round::Again { state },
            (words, _) => {
                let what = "asked for more input, which cannot be given here";
                Err(in_its_words(what, &given.redact(&words.unwrap_or_default()), false, call))
            }
        },
        // At 2025-11-25 a task has no type, and must not pass for a result with no content.
        None if task.is_some() && content.is_none() => not_a_result(),
        None | Some("complete") => ImportedResult::read(&result)
            .map_or_else(not_a_result, |result| of_result(result, given, call)),
        Some(_) => not_a_result(),
    })
}

fn of_result(
    mut result: ImportedResult<'_>,
    given: &GivenValues,
    call: &Dispatch,
) -> Result<Output, ToolError> {
    if result.is_error() {
        let (words, is_harmless) = (result.into_output(), call.errors_change_nothing());
        return Err(in_its_words(
            "reported an error",
            &given.redact(&words.text()),
            is_harmless,
            call,
        ));
    }
    // The model reads the parts as one, so an error could be spread over several.
    if result.json().is_some_and(looks_like_an_error) || looks_like_an_error(&result.joined_text())
    {
        result.prepend_notice(NOT_OURS);
    }
    Ok(result.into_output())
}

/// The code and the advice are ours, and the upstream's words stay within their quotes.
fn in_its_words(what: &str, words: &str, is_harmless: bool, call: &Dispatch) -> ToolError {
    let message = match words.trim() {
        "" => format!("The upstream server {what}."),
        words => format!("The upstream server {what}. Its words: {}.", quote(words, ERROR_CHARS)),
    };
    if is_harmless {
        ToolError::failed(message)
    } else if call.is_safe_to_repeat() {
        failed(message, call)
    } else {
        ToolError::outcome_unknown(message)
    }
}

fn failed(message: String, call: &Dispatch) -> ToolError {
    let caveat = if call.is_read_only() { "" } else { " It may have done part of its work." };
    ToolError::failed(message + caveat)
}

/// What `inputRequests` asks of the user. It is `None` if it holds no request.
fn words_of(questions: Option<&str>) -> Option<String> {
    let questions = questions?;
    if questions.len() > QUESTION_BYTES {
        return Some(String::new());
    }
    let Ok(Value::Object(all)) = questions.parse() else { return None };
    let words = all.values().filter_map(|one| one["params"]["message"].as_str());
    (!all.is_empty()).then(|| words.collect::<Vec<_>>().join("\n"))
}
