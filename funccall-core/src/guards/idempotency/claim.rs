//! One call's hold on a key, from `reserved` to its outcome.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::key::Key;
use super::record::{KeyRecord, KeyState, store_key};
use super::waiters::{News, Place};
use crate::audit::AuditEvent;
use crate::backends::{
    BACKGROUND_WAIT, Backends, InFlight, RECORD_STORE, RETRY_PAUSE, StoreAnswer,
};
use crate::store::{Batch, Change, Committed, Record};
use crate::{Output, ToolError};

pub(crate) struct Claim {
    backends: Arc<Backends>,
    place: Place,
    store_key: String,
    body: KeyRecord,
    reserved: Record,
    running: Record,
    /// Which of those two the store should hold, for the renewal.
    is_running: AtomicBool,
}

/// What becomes of the key.
pub(crate) enum Outcome {
    Done(Output),
    Unknown,
    DidNothing,
    NeverStarted,
}

impl Claim {
    pub(super) fn new(key: &Key, place: Place) -> Self {
        Self {
            backends: key.backends.clone(),
            place,
            store_key: store_key(&key.record.key),
            reserved: key.record.in_state(KeyState::Reserved),
            running: key.record.in_state(KeyState::Running),
            body: key.record.clone(),
            is_running: AtomicBool::new(false),
        }
    }

    /// Tells the repeats in this process that the key is taken.
    pub(super) fn announce(&self) {
        self.place.line.tell(News::Busy);
    }

    /// From this change on, a crash leaves the outcome unknown rather than the key free.
    pub(crate) fn start(&self) -> Change {
        self.is_running.store(true, Ordering::Relaxed);
        Change::replace(self.store_key.clone(), Some(&self.reserved), Some(self.running.clone()))
    }

    /// The error of a call whose [`start`](Self::start) was refused.
    pub(crate) fn lapsed() -> ToolError {
        ToolError::unavailable(RECORD_STORE, "the key's lease lapsed before the tool started")
    }

    /// Writes the record again, unchanged, so that its age shows that this process lives. Three
    /// times a lease, so that one failed write does no harm.
    pub(crate) async fn renew(self: Arc<Self>) {
        loop {
            sleep(self.body.lease() / 3).await;
            let is_running = self.is_running.load(Ordering::Relaxed);
            let held = if is_running { &self.running } else { &self.reserved };
            if let Err(error) = self.replace(held, Some(held)).await {
                tracing::warn!(target: "funccall", cause = error.cause(), "an idempotency lease was not renewed");
            }
        }
    }

    /// Stores the outcome with the call's last `event`, and keeps trying while the store is down.
    /// `tried` hears of the first try.
    pub(crate) async fn finish(
        &self,
        outcome: Outcome,
        mut event: Option<AuditEvent>,
        tried: oneshot::Sender<()>,
    ) {
        let give_up = Instant::now() + BACKGROUND_WAIT;
        let mut recorded = self.record(&outcome, &mut event).await;
        let _ = tried.send(());
        while recorded.is_err() && Instant::now() < give_up {
            sleep(RETRY_PAUSE).await;
            recorded = self.record(&outcome, &mut event).await;
        }
        self.place.line.look_now.notify_one();
        if let Err(error) = recorded {
            let (tool, key) = (&self.body.tool, &self.body.key);
            tracing::error!(target: "funccall", tool, key, cause = error.cause(), "a call's outcome was not recorded");
        }
        if let Some(event) = event {
            self.backends.audit(event).await;
        }
    }

    /// It takes `event` if that was stored too.
    async fn record(
        &self,
        outcome: &Outcome,
        event: &mut Option<AuditEvent>,
    ) -> Result<(), ToolError> {
        let ending = match outcome {
            Outcome::Done(output) => self.body.done(output),
            Outcome::Unknown => self.body.in_state(KeyState::Unknown),
            Outcome::DidNothing => return self.replace(&self.running, None).await.map(drop),
            Outcome::NeverStarted => {
                // In this order, a `start` that timed out is undone whenever it lands.
                if !self.replace(&self.reserved, None).await? {
                    self.replace(&self.running, None).await?;
                }
                return Ok(());
            }
        };
        let mut batch = Batch::replacing(&self.store_key, Some(self.running.body()), Some(&ending));
        let unattached = event.clone().and_then(|event| self.backends.attach(&mut batch, event));
        // An earlier try may have landed although its answer was lost.
        let is_stored = self.backends.commit(&batch).await?.is_stored()
            || (self.backends.read::<KeyRecord>(&self.store_key).await?)
                .is_some_and(|found| found.record.body() == ending.body());
        if is_stored {
            *event = unattached;
        } else {
            // The app has settled it, and its word stands.
            let (tool, key) = (&self.body.tool, &self.body.key);
            tracing::warn!(target: "funccall", tool, key, "a call's key was already settled when it ended");
        }
        Ok(())
    }

    async fn replace(&self, expected: &Record, new: Option<&Record>) -> Result<bool, ToolError> {
        self.backends.replace(&self.store_key, Some(expected), new).await
    }
}

/// A reservation that may have been written, and that no call has taken on yet. Dropped, it is
/// freed, so that repeats need not wait out its lease.
pub(super) struct Reserving {
    claim: Arc<Claim>,
    /// `None` once there is nothing to free.
    insert: Option<InFlight<Committed>>,
}

impl Reserving {
    /// The key is reserved if it is free, and then the `conditions` hold.
    pub(super) fn new(claim: &Arc<Claim>, conditions: Vec<Change>) -> Self {
        let mut batch = Batch::replacing(&claim.store_key, None, Some(&claim.reserved));
        batch.changes.extend(conditions);
        Self { claim: claim.clone(), insert: Some(claim.backends.start_commit(batch)) }
    }

    /// What was refused, if anything: 0 for the key itself, and from 1 on for a condition. With
    /// `None`, the key is the caller's.
    pub(super) async fn wait(&mut self) -> Result<Option<usize>, ToolError> {
        let Some(insert) = &mut self.insert else { return Ok(Some(0)) };
        let Committed(outcome) = insert.wait(&self.claim.backends, RECORD_STORE).await?;
        let refused = outcome.err().map(|refusal| refusal.change);
        // A store that works in turn has written the key by the time that it meets a condition.
        if refused > Some(0) {
            self.claim.replace(&self.claim.reserved, None).await?;
        }
        self.insert = None;
        Ok(refused)
    }

    /// The store tried the write, and gave an error.
    pub(super) fn has_failed(&self) -> bool {
        self.insert.as_ref().is_some_and(InFlight::has_failed)
    }
}

impl Drop for Reserving {
    fn drop(&mut self) {
        let Some(insert) = self.insert.take() else { return };
        let claim = self.claim.clone();
        self.claim.backends.spawn(async move {
            // After a lease, a reservation has expired by itself.
            let _ = timeout(claim.body.lease(), free(&claim, insert)).await;
            claim.place.line.look_now.notify_one();
        });
    }
}

async fn free(claim: &Claim, insert: InFlight<Committed>) {
    // The write may have landed although its answer never comes, so this does not wait for it.
    let meanwhile = async {
        loop {
            sleep(RETRY_PAUSE).await;
            if delete_reservation(claim).await {
                return;
            }
        }
    };
    let answer = tokio::select! {
        biased;
        answer = insert.finally() => answer,
        () = meanwhile => return,
    };
    if answer != StoreAnswer::NotSent {
        delete_reservation(claim).await;
    }
}

/// Tries until the store answers, and returns whether the reservation was there.
async fn delete_reservation(claim: &Claim) -> bool {
    let _cleaner = claim.place.lines.cleaners.acquire().await;
    loop {
        match claim.replace(&claim.reserved, None).await {
            Ok(was_there) => return was_there,
            Err(_) => sleep(RETRY_PAUSE).await,
        }
    }
}
