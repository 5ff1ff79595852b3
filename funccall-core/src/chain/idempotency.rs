//! Step 9: replays a result, waits for one, or claims the key and runs the call to its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::{Run, effects};
use crate::backends::{Backends, Stored};
use crate::contain::contain;
use crate::digest::Digest;
use crate::guards::idempotency::record::{KeyRecord, KeyState, store_key};
use crate::handler::{Facts, Parsed};
use crate::observe::watch;
use crate::store::Record;
use crate::text::random_id;
use crate::version::Version;
use crate::{ErrorCode, Guard, Idempotency, Output, ToolError};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// How long an outcome is offered to a store that is down.
const KEEP_TRYING: Duration = Duration::from_secs(60);
/// A result is handed over this long before the deadline, even if the store has yet to answer.
const HANDOVER: Duration = Duration::from_millis(20);

type Reply = oneshot::Sender<Result<Output, ToolError>>;

/// This call's hold on a key.
pub(super) struct Claim {
    key: String,
    body: KeyRecord,
    reserved: Record,
    running: Record,
    has_started: AtomicBool,
}

/// The work happens in a task of its own, so that dropping the call cannot cut it in half.
pub(super) async fn once(
    run: Run<'_>,
    options: &Idempotency,
    facts: Facts,
    arguments: Parsed,
    text: &str,
) -> Result<Output, ToolError> {
    let claim =
        Claim::new(run, options, &facts, text).map_err(|error| error.by(Guard::Idempotency))?;
    run.context.trail().idempotency_key.get_or_init(|| claim.body.key.clone());
    let (reply, result) = oneshot::channel();
    let (owned, text) = (run.to_owned(), text.to_owned());
    let task = async move {
        Arc::new(claim).see_through(owned.as_run(), &facts, arguments, &text, reply).await
    };
    run.backends.spawn(task.in_current_span());
    result
        .await
        .unwrap_or_else(|_| Err(ToolError::internal("`idempotency` needs a running tokio runtime")))
}

impl Claim {
    fn new(
        run: Run<'_>,
        options: &Idempotency,
        facts: &Facts,
        text: &str,
    ) -> Result<Self, ToolError> {
        let (shared, tool, caller) = (run.backends, &run.tool.info, run.context.caller());
        let keyed = |covers_secret: bool| shared.digest_key.as_deref().filter(|_| covers_secret);
        let [tenant, id] = caller.scope(options.per)?;
        let mut parts = vec!["idempotency", tool.name(), options.per.as_str(), tenant, id];
        parts.extend(facts.key.iter().map(String::as_str));
        let key =
            Digest::keyed(keyed(run.tool.guards.idempotency.key_may_cover_secret), &parts).hex();

        let mut all = tool.contract.canonical(text, &shared.settings)?;
        tool.contract.drop_defaults(&mut all);
        let (arguments, holds_secret) = tool.contract.stored(text, &shared.settings);
        let millis = |duration: Duration| duration.as_nanos().div_ceil(1_000_000) as u64;
        let body = KeyRecord {
            version: Version,
            state: KeyState::Reserved,
            owner: random_id(),
            tool: tool.name.clone(),
            caller: caller.id().into(),
            tenant: caller.tenant().map(Into::into),
            arguments,
            fingerprint: Digest::keyed(keyed(holds_secret), &["arguments", &key, &all.to_string()])
                .hex(),
            time: SystemTime::now(),
            lease_ms: millis(shared.settings.lease),
            ttl_ms: millis(options.ttl),
            result: None,
            key,
        };
        Ok(Self {
            key: store_key(&body.key),
            reserved: body.in_state(KeyState::Reserved),
            running: body.in_state(KeyState::Running),
            has_started: AtomicBool::new(false),
            body,
        })
    }

    async fn see_through(
        self: Arc<Self>,
        run: Run<'_>,
        facts: &Facts,
        arguments: Parsed,
        text: &str,
        mut reply: Reply,
    ) {
        if let Some(answer) = self.reserve(run, &reply).await.transpose() {
            return drop(reply.send(answer.map_err(|error| error.by(Guard::Idempotency))));
        }
        // In a task of its own, so that a body which blocks its thread keeps its lease.
        let mut renewal = JoinSet::new();
        renewal.spawn(self.clone().renew(run.backends.clone()).in_current_span());
        // Tokio keeps the newest task for this thread, where no other worker can take it.
        tokio::task::yield_now().await;
        let work =
            contain(run.context.due(), effects::launch(run, facts, arguments, text, Some(&self)));
        let abandoned = async {
            reply.closed().await;
            if !run.context.abandon() {
                std::future::pending::<()>().await;
            }
        };
        let result = tokio::select! {
            biased;
            () = abandoned => Err(run.timed_out()),
            outcome = work => outcome.unwrap_or_else(|stopped| Err(run.stopped(stopped))),
        };
        renewal.shutdown().await;

        let has_run = run.context.attempt() > 0;
        let outcome = match result.as_ref().map_err(ToolError::code) {
            Ok(output) => Some(self.body.done(output)),
            Err(ErrorCode::Internal | ErrorCode::Timeout | ErrorCode::OutcomeUnknown)
                if has_run =>
            {
                Some(self.body.in_state(KeyState::Unknown))
            }
            Err(_) => None,
        };
        let mut first_try = std::pin::pin!(self.record(run, outcome.as_ref()));
        let handover = run.context.due().map(|due| due.checked_sub(HANDOVER).unwrap_or(due));
        let in_time = contain(handover, first_try.as_mut()).await;
        if let (Err(result), true) = (reply.send(result), has_run) {
            watch::settled(run.observed(), text, result);
        }
        let mut recorded = match in_time {
            Ok(recorded) => recorded,
            Err(_) => first_try.await,
        };
        let give_up = Instant::now() + KEEP_TRYING;
        while recorded.is_err() && Instant::now() < give_up {
            sleep(LONGEST_PAUSE).await;
            recorded = self.record(run, outcome.as_ref()).await;
        }
        if let Err(error) = recorded {
            let (tool, key) = (run.tool.info.name(), &self.body.key);
            tracing::error!(target: "funccall", tool, key, cause = error.cause(), "a call's outcome was not recorded");
        }
    }

    /// `None` means that the key is now this call's. A reservation that lands although the store
    /// reported a failure does no harm: it expires with its lease.
    async fn reserve(&self, run: Run<'_>, reply: &Reply) -> Result<Option<Output>, ToolError> {
        let mut pause = FIRST_PAUSE;
        while !reply.is_closed() {
            match run.backends.read::<KeyRecord>(&self.key).await? {
                None if run.backends.replace(&self.key, None, Some(&self.reserved)).await? => {
                    return Ok(None);
                }
                Some(theirs) if theirs.is_unknown() => {
                    return Err(outcome_unknown());
                }
                Some(Stored {
                    body: KeyRecord { result: Some(result), fingerprint, .. }, ..
                }) => {
                    if fingerprint != self.body.fingerprint {
                        return Err(conflict());
                    }
                    return Ok(Some(Output {
                        is_replay: true,
                        ..Output::from_json(result.json, result.is_content)
                    }));
                }
                _ => sleep(pause).await,
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        Err(run.timed_out())
    }

    /// From this write on, a crash leaves the outcome unknown rather than the key free.
    pub(super) async fn start(&self, run: Run<'_>) -> Result<(), ToolError> {
        self.has_started.store(true, Ordering::Relaxed);
        if run.backends.replace(&self.key, Some(&self.reserved), Some(&self.running)).await? {
            return Ok(());
        }
        Err(ToolError::unavailable(
            "The record store",
            "the key's lease lapsed before the tool started",
        ))
    }

    async fn renew(self: Arc<Self>, backends: Arc<Backends>) {
        loop {
            sleep(self.body.lease() / 3).await;
            let held = if self.has_started.load(Ordering::Relaxed) {
                &self.running
            } else {
                &self.reserved
            };
            if let Err(error) = backends.replace(&self.key, Some(held), Some(held)).await {
                tracing::warn!(target: "funccall", cause = error.cause(), "an idempotency lease was not renewed");
            }
        }
    }

    /// Stores the outcome, or with `None` frees the key. If the record is no longer this call's,
    /// the app has settled it, and its word stands.
    async fn record(&self, run: Run<'_>, outcome: Option<&Record>) -> Result<(), ToolError> {
        // In this order, a write in `start` that timed out is undone whenever it lands.
        let is_undone = run.context.attempt() == 0
            && run.backends.replace(&self.key, Some(&self.reserved), None).await?;
        let is_stored =
            is_undone || run.backends.replace(&self.key, Some(&self.running), outcome).await?;
        if !is_stored && run.context.attempt() > 0 {
            let (tool, key) = (run.tool.info.name(), &self.body.key);
            tracing::warn!(target: "funccall", tool, key, "a call's key was already settled when it ended");
        }
        Ok(())
    }
}

fn outcome_unknown() -> ToolError {
    let message = "An earlier call with these values may or may not have taken effect, so this one \
                   did not run. Do not repeat it or try variations: a person must check first.";
    ToolError::new(ErrorCode::OutcomeUnknown, message)
}

fn conflict() -> ToolError {
    let message = "This was already done, by an earlier call whose other arguments differed. It \
                   was not done again. Do not try variations.";
    ToolError::new(ErrorCode::Conflict, message)
}
