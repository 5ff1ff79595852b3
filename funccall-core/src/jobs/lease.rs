//! One process's hold on a job, while it runs or delivers it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::record::{JobRecord, StoredProgress};
use super::stored::Update;
use super::{JobState, StoredJob, decisions};
use crate::backends::{BACKGROUND_WAIT, Backends, RETRY_PAUSE};
use crate::call::text::{excerpt, random_id};
use crate::store::Change;
use crate::store::duration::millis;
use crate::{Progress, ToolError};

/// How often progress is stored, and a job that may be cancelled is read.
const TICK: Duration = Duration::from_secs(1);
const LONGEST_PROGRESS_MESSAGE: usize = 500;

pub(super) struct Lease {
    pub(super) backends: Arc<Backends>,
    owner: String,
    /// What the store should hold. Others write too, to join or to cancel, so it may be stale.
    last_seen: Mutex<StoredJob>,
    writing: tokio::sync::Mutex<()>,
    progress: Mutex<Option<StoredProgress>>,
}

impl Lease {
    /// It is `None` if someone else was quicker, or the job still waits for a person.
    pub(super) async fn claim(
        backends: &Arc<Backends>,
        job: &StoredJob,
    ) -> Result<Option<Arc<Self>>, ToolError> {
        let (mut next, owner) = (job.next(), random_id());
        if next.state == JobState::Held && decisions::look_at_request(backends, &mut next).await? {
            return job.write(backends, next).await.map(|_| None);
        }
        if next.state != JobState::Finished {
            next.state = JobState::Running;
        }
        next.history.owner = Some(owner.clone());
        next.due_in_ms = Some(millis(backends.settings.lease));
        Ok(job.write(backends, next).await?.map(|claimed| {
            let (backends, last_seen) = (backends.clone(), Mutex::new(claimed));
            let (writing, progress) = Default::default();
            Arc::new(Self { backends, owner, last_seen, writing, progress })
        }))
    }

    pub(super) fn job(&self) -> StoredJob {
        self.last_seen.lock().clone()
    }

    /// Changes the job, unless it is no longer ours. Returns whether it still was. `change` may be
    /// asked several times, and gives `None` if there is nothing to do.
    pub(super) async fn write(
        &self,
        change: impl Fn(JobRecord) -> Option<Update>,
    ) -> Result<bool, ToolError> {
        let _writing = self.writing.lock().await;
        loop {
            let job = self.job();
            if !self.owns(&job) {
                return Ok(false);
            }
            let Some(update) = change(job.next()) else { return Ok(true) };
            if let Some(written) = job.write(&self.backends, update).await? {
                *self.last_seen.lock() = written;
                return Ok(true);
            }
            let Some(found) = StoredJob::find(&self.backends, &job.body.id).await? else {
                return Ok(false);
            };
            *self.last_seen.lock() = found;
        }
    }

    /// The same, and it keeps trying while the store is down.
    pub(super) async fn write_patiently(
        &self,
        change: impl Fn(JobRecord) -> Option<Update>,
    ) -> Result<bool, ToolError> {
        let give_up = Instant::now() + BACKGROUND_WAIT;
        loop {
            match self.write(&change).await {
                Err(_) if Instant::now() < give_up => sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    /// A change for someone else's batch, unless the job is no longer ours. If that batch is
    /// refused, the next write finds out.
    pub(super) fn change(&self, change: impl FnOnce(&mut JobRecord)) -> Option<Change> {
        let mut last_seen = self.last_seen.lock();
        if !self.owns(&last_seen) {
            return None;
        }
        let mut next = last_seen.next();
        change(&mut next);
        self.extend(&mut next);
        let old = std::mem::replace(&mut *last_seen, StoredJob::new(next));
        Some(old.change_to(&last_seen))
    }

    pub(super) fn extend(&self, job: &mut JobRecord) {
        job.due_in_ms = Some(millis(self.backends.settings.lease));
    }

    pub(super) fn note_progress(&self, progress: &Progress) {
        // JSON has no other numbers.
        let finite = |number: f64| Some(number).filter(|number| number.is_finite());
        *self.progress.lock() = Some(StoredProgress {
            done: finite(progress.done()).unwrap_or_default(),
            total: progress.total().and_then(finite),
            message: progress.message().map(|text| excerpt(text, LONGEST_PROGRESS_MESSAGE)),
        });
    }

    /// Renews the lease until the set is dropped. Its one task ends if the job is no longer ours.
    /// It is a task so that a body which blocks its thread keeps its lease.
    pub(super) fn keep(self: &Arc<Self>) -> JoinSet<()> {
        let (lease, mut renewal) = (self.clone(), JoinSet::new());
        renewal.spawn(async move {
            loop {
                sleep(TICK.min(lease.backends.settings.lease / 3)).await;
                match lease.renew().await {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(error) => {
                        tracing::warn!(target: "funccall", cause = error.cause(), "a job's lease was not renewed");
                    }
                }
            }
        });
        renewal
    }

    /// Three times a lease, so that one failed write does no harm.
    async fn renew(&self) -> Result<bool, ToolError> {
        let (job, progress) = (self.job(), self.progress.lock().clone());
        let has_news = job.body.state == JobState::Running && job.body.history.progress != progress;
        let left = Duration::from_millis(job.next().due_in_ms.unwrap_or_default());
        if !has_news && left > self.backends.settings.lease * 2 / 3 {
            let found = StoredJob::find(&self.backends, &job.body.id).await?;
            return Ok(found.is_some_and(|found| self.owns(&found)));
        }
        self.write(|mut job| {
            self.extend(&mut job);
            job.history.progress = progress.clone().filter(|_| job.state == JobState::Running);
            Some(job.into())
        })
        .await
    }

    fn owns(&self, job: &StoredJob) -> bool {
        job.body.history.owner.as_ref() == Some(&self.owner)
    }
}
