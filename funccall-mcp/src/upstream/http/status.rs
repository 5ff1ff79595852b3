//! What an HTTP status other than success says of the request that got it.
//!
//! | Status                            | The request      | The session |
//! |-----------------------------------|------------------|-------------|
//! | 404 in a session                  | was not accepted | is gone     |
//! | 400 or 410 in a session           | was not accepted | is replaced |
//! | 401, 403, 429                     | was not accepted | goes on     |
//! | with an error under its own id    | has its answer   | is checked  |
//! | one that refuses it, or moves it  | was not accepted | is checked  |
//! | any other, such as 500            | may have run     | is checked  |

use std::time::{Duration, SystemTime};

use http::header::{LOCATION, RETRY_AFTER};
use reqwest::Response;

use crate::upstream::fault::{Fault, Kind, quote};
use crate::upstream::inbox::Inbox;
use crate::upstream::incoming::{self, Answer, Answered, Incoming, RpcError};
use crate::wire::Line;

/// The status is the answer, so its body is not waited for long.
const BODY_TIME: Duration = Duration::from_secs(1);
const BODY_BYTES: usize = 64 << 10;
const QUOTED_CHARS: usize = 300;
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
/// A header that differs from the body, and a revision that is not known. Both come before a tool.
const NOT_DISPATCHED: [i64; 2] = [-32020, -32022];

/// `id` is that of the request, if it has one.
pub(super) async fn read(
    mut response: Response,
    id: Option<u64>,
    is_in_session: bool,
    inbox: &Inbox,
) -> Result<Answer, Fault> {
    let body = tokio::time::timeout(BODY_TIME, super::body(&mut response, BODY_BYTES)).await;
    let body = body.ok().and_then(Result::ok).flatten().unwrap_or_default();
    let said = quote(&inbox.given.redact(String::from_utf8_lossy(&body).trim()), QUOTED_CHARS);
    let own_error = incoming::read(Line::Whole(body), &inbox.limits, |message| match message {
        Incoming::Answered(Answered { id: to, answer: Ok(Answer::Error(error)) }) => {
            Some(error).filter(|error| to.is_some() && to == id && !is_the_transports(error))
        }
        _ => None,
    });

    let (status, wait) = (response.status().as_u16(), retry_after(&response));
    let mut cause = format!("HTTP {status}, with {said}");
    if let Some(address) = new_address(&response) {
        cause = format!("HTTP {status} points to {address}, and redirects are not followed");
    }
    let answered = format!("answered with HTTP {status}");
    let (kind, reason) = match (status, own_error) {
        (401 | 403, _) => (Kind::Denied, "refused the credentials".into()),
        (429, _) => (Kind::Throttled, "is taking no more calls for now".into()),
        (404, _) if is_in_session => (Kind::SessionUnknown, "has forgotten the session".into()),
        (_, Some(error)) => {
            inbox.in_doubt.notify_one();
            return Ok(Answer::Error(error));
        }
        (400 | 410, _) if is_in_session => (Kind::SessionRefused, "refused the session".into()),
        (301 | 307 | 308, _) => (Kind::Rejected, "has moved to another address".into()),
        (406 | 411 | 413 | 414 | 415 | 431, _) => (Kind::Rejected, answered),
        // What a proxy says while the server is being replaced.
        (400 | 404 | 405 | 410 | 421, _) => (Kind::Refused, answered),
        (300..=399, _) => (Kind::Unusable, answered),
        _ => (Kind::Unanswered, answered),
    };
    if kind != Kind::Throttled {
        inbox.in_doubt.notify_one();
    }
    Err(Fault { wait, ..Fault::new(kind, reason, cause) })
}

/// Servers that follow the TypeScript SDK's example refuse a session under the request's own id.
fn is_the_transports(error: &RpcError) -> bool {
    NOT_DISPATCHED.contains(&error.code)
        || (error.code == -32000 && error.message.contains("No valid session ID"))
}

/// In seconds, or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    let wait = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => until(httpdate::parse_http_date(text).ok()?),
    };
    Some(wait.min(LONGEST_WAIT))
}

/// Without the parts that may hold a key.
fn new_address(response: &Response) -> Option<String> {
    let location =
        response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    let url = response.url().join(location.to_str().ok()?).ok()?;
    Some(format!("{}{}", url.origin().ascii_serialization(), url.path()))
}
