//! What the model reads when a request does not succeed. `Api`'s docs have it as a table.

use std::error::Error;
use std::time::{Duration, SystemTime};

use funccall_core::__private::{Dispatch, quote};
use funccall_core::ToolError;
use reqwest::Response;
use reqwest::header::{LOCATION, RETRY_AFTER};
use tokio::time::{Instant, timeout_at};

use crate::{call, reply};

/// The status is the answer, so its body is not waited for long.
const BODY_TIME: Duration = Duration::from_secs(2);
const BODY_BYTES: usize = 64 << 10;
/// The most characters of a server's words that the model reads, and that the log gets.
const ERROR_CHARS: usize = 4_000;
const CAUSE_CHARS: usize = 300;
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) fn of_transport(error: &reqwest::Error, call: &Dispatch) -> ToolError {
    // Its own words name the URL, whose query may hold a key.
    let causes = std::iter::successors(error.source(), |error| (*error).source());
    let cause = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    if error.is_builder() {
        call.take_back();
        return ToolError::invalid_arguments("Invalid arguments: they make too long a URL.");
    }
    if error.is_connect() {
        call.take_back();
        return Dispatch::transient("The API cannot be reached".into(), &cause);
    }
    not_answered("closed the connection", &cause, call)
}

/// The request has left, and nothing says what came of it. `what` completes "The API …".
pub(crate) fn not_answered(what: &str, cause: &str, call: &Dispatch) -> ToolError {
    let reason = format!("The API {what}");
    match call.is_safe_to_repeat() {
        true => Dispatch::transient(reason, cause),
        false => Dispatch::caused_by(ToolError::outcome_unknown(reason), cause),
    }
}

/// The code and the advice are ours, and the server's words stay within their quotes.
pub(crate) async fn of_status(
    mut response: Response,
    due: Instant,
    secrets: &[String],
    call: &Dispatch,
) -> ToolError {
    let (status, wait) = (response.status(), retry_after(&response));
    if status.is_client_error() || matches!(status.as_u16(), 301 | 307 | 308) {
        call.take_back();
    }
    let redacted =
        |text: String| secrets.iter().fold(text, |text, it| text.replace(it, "[redacted]"));
    let answered = format!("answered with HTTP {}", status.as_u16());
    if status.is_redirection() {
        let message = format!("The API {answered}, and redirects are not followed.");
        // A 302 or a 303 is also how a server says that a write is done.
        let error = match status.as_u16() {
            301 | 307 | 308 => ToolError::failed(message),
            _ if call.is_read_only() => ToolError::failed(message),
            _ => ToolError::outcome_unknown(message),
        };
        let address = redacted(new_address(&response).unwrap_or_default());
        return Dispatch::caused_by(
            error,
            &format!("it points to {}", quote(&address, CAUSE_CHARS)),
        );
    }
    let (mut bytes, due) = (Vec::new(), due.min(Instant::now() + BODY_TIME));
    let _ = timeout_at(due, call::read(&mut response, &mut bytes, BODY_BYTES)).await;
    let words = redacted(reply::decoded(response.headers(), &bytes));
    let what = match words.trim() {
        "" => answered.clone(),
        words => format!("{answered}. Its words: {}", quote(words, ERROR_CHARS)),
    };
    let message = format!("The API {what}.");
    match (status.as_u16(), wait) {
        // GitHub, for one, throttles with a 403 that says when to come back.
        (429, _) | (403, Some(_)) => Dispatch::throttled(message, wait),
        (401 | 403, _) => ToolError::forbidden(message),
        (400..500, _) => ToolError::failed(message),
        _ => {
            let error = not_answered(&what, &format!("it {answered}"), call);
            wait.filter(|_| error.is_retryable()).into_iter().fold(error, Dispatch::retrying_after)
        }
    }
}

/// In seconds, or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let wait = match httpdate::parse_http_date(text) {
        Ok(date) => date.duration_since(SystemTime::now()).unwrap_or_default(),
        Err(_) => Duration::try_from_secs_f64(text.parse().ok()?).ok()?,
    };
    Some(wait.min(LONGEST_WAIT))
}

/// Without the parts that may hold a key.
fn new_address(response: &Response) -> Option<String> {
    let url = response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
    Some(format!("{}{}", url.origin().ascii_serialization(), url.path()))
}
