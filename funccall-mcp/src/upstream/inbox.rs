//! Acts on what an upstream sends unasked, in order, and slows a flood of it at its source.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use funccall_core::Progress;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::given::GivenValues;
use super::incoming::{self, Answered, Incoming, our_id, string};
use super::limits::Limits;
use super::outgoing::{Outgoing, OutgoingCall};
use crate::wire::Line;
use crate::wire::members::pick;

const PROGRESS_BYTES: usize = 1_000;
/// A request with a longer id gets no answer, which would have to repeat it.
const LONGEST_ID: usize = 1_000;
/// What a message that is too long weighs when the reader is paced.
const LONG_MESSAGE: usize = 1 << 20;

/// One connection's, whichever stream a message comes on.
pub(super) struct Inbox {
    pub(super) limits: Limits,
    /// What must not be repeated of the upstream's errors.
    pub(super) given: Arc<GivenValues>,
    /// The connection takes no new calls. Those under way may still be answered.
    pub(super) ended: CancellationToken,
    /// The server has agreed to tell of changes.
    pub(super) subscribed: Notify,
    /// Something is amiss, and a listing would show whether the connection still works.
    pub(super) in_doubt: Notify,
    /// Counts each `list_changed`.
    notices: watch::Sender<u64>,
    /// By id, which is also the call's progress token.
    pub(super) calls: Mutex<HashMap<u64, Arc<OutgoingCall>>>,
    pace: Mutex<Pace>,
}

/// What is left for the transport to do.
pub(super) enum Next {
    Deliver(Answered),
    Reply(Outgoing),
    Nothing,
}

impl Inbox {
    pub(super) fn new(
        limits: Limits,
        notices: watch::Sender<u64>,
        given: Arc<GivenValues>,
    ) -> Arc<Self> {
        let (ended, subscribed, in_doubt, calls, pace) = Default::default();
        Arc::new(Self { limits, given, ended, subscribed, in_doubt, notices, calls, pace })
    }

    /// `is_awaited` says whether a request waits for an answer. Only those are read at full speed.
    pub(super) async fn take(
        self: &Arc<Self>,
        line: Line,
        is_awaited: impl Fn(&Answered) -> bool,
    ) -> Next {
        let bytes = if let Line::Whole(bytes) = &line { bytes.len() } else { LONG_MESSAGE };
        let inbox = self.clone();
        let next = match incoming::aside(bytes, move || inbox.read(line)).await {
            Some(Next::Deliver(answered)) if is_awaited(&answered) => {
                return Next::Deliver(answered);
            }
            Some(Next::Reply(reply)) => Next::Reply(reply),
            _ => Next::Nothing,
        };
        let rest = self.pace.lock().count(bytes);
        if let Some(until) = rest {
            sleep_until(until).await;
        }
        next
    }

    fn read(&self, line: Line) -> Next {
        incoming::read(line, &self.limits, |message| match message {
            Incoming::Answered(answered) => Next::Deliver(answered),
            Incoming::Request { id, method } if id.len() <= LONGEST_ID => {
                Next::Reply(reply(id, &method))
            }
            Incoming::Notification { method, params } => {
                self.note(&method, params);
                Next::Nothing
            }
            _ => Next::Nothing,
        })
    }

    fn note(&self, method: &str, params: &str) {
        match method {
            "notifications/progress" => drop(self.report_progress(params)),
            "notifications/tools/list_changed" => self.notices.send_modify(|count| *count += 1),
            "notifications/subscriptions/acknowledged" => self.subscribed.notify_waiters(),
            _ => {}
        }
    }

    fn report_progress(&self, params: &str) -> Option<()> {
        let [token, done, total, words] =
            pick(params, ["progressToken", "progress", "total", "message"]).ok()?;
        let call = self.calls.lock().get(&our_id(token?)?)?.clone();
        let mut progress = Progress::new(done?.parse::<f64>().ok()?);
        if let Some(total) = total.and_then(|total| total.parse::<f64>().ok()) {
            progress = progress.of(total);
        }
        if let Some(words) = string(words) {
            progress = progress.with_message(&words[..words.floor_char_boundary(PROGRESS_BYTES)]);
        }
        // The listener is one caller's code, and this task may serve them all.
        let report = || call.dispatch.context().report_progress(progress);
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(report)).ok()
    }
}

/// We declare no capability, and answer nothing but a ping.
fn reply(id: &str, method: &str) -> Outgoing {
    let outcome = match method {
        "ping" => r#""result":{}"#,
        _ => r#""error":{"code":-32601,"message":"Method not found"}"#,
    };
    let json = format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#);
    Outgoing { method: "", json, headers: Default::default(), call: None }
}

/// Rests a reader after each burst of messages that nobody asked for. That holds them to 10,000 or
/// 10 MB a second, and leaves the thread to other work.
#[derive(Default)]
struct Pace {
    /// In messages of 1 kB.
    weight: usize,
    rests_until: Option<Instant>,
}

impl Pace {
    const BURST: usize = 100;
    const REST: Duration = Duration::from_millis(10);

    /// When the reader may go on, if that is not now.
    fn count(&mut self, bytes: usize) -> Option<Instant> {
        let now = Instant::now();
        self.rests_until = self.rests_until.filter(|until| *until > now);
        self.weight += 1 + bytes.min(10_000_000) / 1_000;
        if self.weight >= Self::BURST {
            let bursts = u32::try_from(self.weight / Self::BURST).unwrap_or(1);
            self.rests_until = Some(self.rests_until.unwrap_or(now) + Self::REST * bursts);
            self.weight = 0;
        }
        self.rests_until
    }
}
