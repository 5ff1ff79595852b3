//! What the guards of all tools share: the app's policy, stores and audit sink.
//!
//! These are the app's own code, or servers far away. So every question to one has a bound on its
//! time, and a failure, a hang and a panic all come back as `Unavailable`.

mod audit;
mod decision;
mod digest_keys;
mod in_flight;
mod outbox;
pub(crate) mod records;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;

pub(crate) use self::decision::{Decided, Decision, Reply};
use self::digest_keys::DigestKeys;
pub(crate) use self::in_flight::{BACKGROUND_WAIT, InFlight, RETRY_PAUSE, StoreAnswer};
pub(crate) use self::records::{RECORD_STORE, Stored, decode_all, encode};
use crate::audit::ErasedSink;
use crate::chain::contain::{Stopped, contain};
use crate::controls::state::ControlState;
use crate::guards::approval::hooks::Hook;
use crate::guards::approval::pending_counts::PendingCounts;
use crate::guards::auth::policy::ErasedPolicy;
use crate::guards::cache::writes::Writes;
use crate::jobs::Jobs;
use crate::registry::settings::Settings;
use crate::store::{ErasedLimits, ErasedRecords, MemoryLimits, MemoryRecords};
use crate::{BoxError, ToolError};

pub(crate) const LIMIT_STORE: &str = "The limit store";

pub(crate) struct Backends {
    pub(crate) settings: Settings,
    /// Without one, a caller's own permissions decide.
    pub(crate) policy: Option<Box<dyn ErasedPolicy>>,
    /// Without one, `local_limits` holds the buckets, but for quotas in a record store.
    pub(crate) limits: Option<Box<dyn ErasedLimits>>,
    pub(crate) local_limits: MemoryLimits,
    pub(crate) records: Arc<dyn ErasedRecords>,
    pub(crate) storage: Storage,
    pub(crate) digest_keys: DigestKeys,
    pub(crate) audit: Option<Arc<dyn ErasedSink>>,
    /// The record store is the audit sink too, and commits a batch with its events.
    pub(crate) store_keeps_events: bool,
    pub(crate) control_state: ControlState,
    pub(crate) writes: Writes,
    pub(crate) approval_hooks: Vec<Hook>,
    pub(crate) pending_counts: PendingCounts,
    pub(crate) jobs: Jobs,
    /// A read has waited for the sink in vain, and no event has been written since.
    sink_is_behind: AtomicBool,
    /// Each write and background task holds a receiver, so the channel is closed when none runs.
    tasks: watch::Sender<()>,
}

/// What the builder was told about `records`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    Unstated,
    InMemory,
    RecordStore,
}

impl Default for Backends {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            policy: None,
            limits: None,
            local_limits: MemoryLimits::new(),
            records: Arc::new(MemoryRecords::new()),
            storage: Storage::Unstated,
            digest_keys: DigestKeys::default(),
            audit: None,
            store_keeps_events: false,
            approval_hooks: Vec::new(),
            pending_counts: PendingCounts::default(),
            jobs: Jobs::default(),
            control_state: ControlState::default(),
            writes: Writes::default(),
            sink_is_behind: AtomicBool::new(false),
            tasks: watch::Sender::new(()),
        }
    }
}

impl Backends {
    /// Whether admission may have to wait for an answer, or has controls to look at.
    #[inline]
    pub(crate) fn admission_may_wait(&self) -> bool {
        self.policy.is_some() || self.limits.is_some() || self.control_state.is_in_use()
    }

    pub(crate) fn has_record_store(&self) -> bool {
        self.storage == Storage::RecordStore
    }

    /// Asks the policy, a store or the sink, which `what` names in the error.
    pub(crate) async fn ask<T>(
        &self,
        what: &str,
        question: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, ToolError> {
        let bound = self.settings.store_timeout;
        match contain(Some(Instant::now() + bound), question).await {
            Ok(answer) => answer.map_err(|cause| ToolError::unavailable(what, cause)),
            Err(Stopped::Deadline) => {
                Err(ToolError::unavailable(what, format_args!("no answer within {bound:?}")))
            }
            Err(Stopped::Panic(text)) => Err(ToolError::unavailable(what, text)),
        }
    }

    /// Starts a task that [`drain`](Self::drain) waits for, unless there is no runtime.
    pub(crate) fn spawn(
        &self,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> Option<JoinHandle<()>> {
        let runtime = tokio::runtime::Handle::try_current().ok()?;
        let running = self.delay_drain();
        Some(runtime.spawn(async move {
            work.await;
            drop(running);
        }))
    }

    /// [`drain`](Self::drain) waits until this is dropped.
    #[inline]
    pub(crate) fn delay_drain(&self) -> watch::Receiver<()> {
        self.tasks.subscribe()
    }

    pub(crate) async fn drain(&self) {
        self.tasks.closed().await;
    }
}
