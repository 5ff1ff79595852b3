//! One call's hold on a key, from `reserved` to its outcome.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::key::Key;
use super::line::{News, Place};
use super::record::{KeyRecord, KeyState, store_key};
use crate::backends::{Answer, Backends, PATIENCE, Pending, RECORD_STORE};
use crate::store::Record;
use crate::{Output, ToolError};

/// The wait before a store that has failed is tried again.
const PAUSE: Duration = Duration::from_millis(250);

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

    /// From this write on, a crash leaves the outcome unknown rather than the key free.
    pub(crate) async fn start(&self) -> Result<(), ToolError> {
        self.is_running.store(true, Ordering::Relaxed);
        if self.replace(&self.reserved, Some(&self.running)).await? {
            return Ok(());
        }
        Err(ToolError::unavailable(RECORD_STORE, "the key's lease lapsed before the tool started"))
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

    /// Stores the outcome, and keeps trying while the store is down. `tried` hears of the first try.
    pub(crate) async fn finish(&self, outcome: Outcome, tried: oneshot::Sender<()>) {
        let give_up = Instant::now() + PATIENCE;
        let mut recorded = self.record(&outcome).await;
        let _ = tried.send(());
        while recorded.is_err() && Instant::now() < give_up {
            sleep(PAUSE).await;
            recorded = self.record(&outcome).await;
        }
        self.place.line.look_now.notify_one();
        if let Err(error) = recorded {
            let (tool, key) = (&self.body.tool, &self.body.key);
            tracing::error!(target: "funccall", tool, key, cause = error.cause(), "a call's outcome was not recorded");
        }
    }

    async fn record(&self, outcome: &Outcome) -> Result<(), ToolError> {
        let ending = match outcome {
            Outcome::Done(output) => Some(self.body.done(output)),
            Outcome::Unknown => Some(self.body.in_state(KeyState::Unknown)),
            Outcome::DidNothing => None,
            Outcome::NeverStarted => {
                // In this order, a write in `start` that timed out is undone whenever it lands.
                if !self.replace(&self.reserved, None).await? {
                    self.replace(&self.running, None).await?;
                }
                return Ok(());
            }
        };
        // If the record is no longer this call's, the app has settled it, and its word stands.
        if !self.replace(&self.running, ending.as_ref()).await? {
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
    insert: Option<Pending<bool>>,
}

impl Reserving {
    pub(super) fn new(claim: &Arc<Claim>) -> Self {
        let Claim { backends, store_key, reserved, .. } = &**claim;
        let insert = backends.start_replace(store_key.clone(), None, Some(reserved.clone()));
        Self { claim: claim.clone(), insert: Some(insert) }
    }

    /// Whether the key was free.
    pub(super) async fn wait(&mut self) -> Result<bool, ToolError> {
        let Some(insert) = &mut self.insert else { return Ok(false) };
        let was_free = insert.wait(&self.claim.backends, RECORD_STORE).await?;
        if !was_free {
            self.insert = None;
        }
        Ok(was_free)
    }

    /// The store tried the write, and gave an error.
    pub(super) fn has_failed(&self) -> bool {
        self.insert.as_ref().is_some_and(Pending::has_failed)
    }

    pub(super) fn keep(mut self) {
        self.insert = None;
    }

    pub(super) async fn undo(mut self) -> Result<(), ToolError> {
        self.claim.replace(&self.claim.reserved, None).await?;
        self.insert = None;
        Ok(())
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

async fn free(claim: &Claim, insert: Pending<bool>) {
    // The write may have landed although its answer never comes, so this does not wait for it.
    let meanwhile = async {
        loop {
            sleep(PAUSE).await;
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
    if matches!(answer, Answer::Given(true) | Answer::Lost) {
        delete_reservation(claim).await;
    }
}

/// Tries until the store answers, and returns whether the reservation was there.
async fn delete_reservation(claim: &Claim) -> bool {
    let _cleaner = claim.place.lines.cleaners.acquire().await;
    loop {
        match claim.replace(&claim.reserved, None).await {
            Ok(was_there) => return was_there,
            Err(_) => sleep(PAUSE).await,
        }
    }
}
