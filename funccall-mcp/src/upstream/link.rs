//! Keeps one connection up, in a task of its own, and its tools compared with the pin.
//! For a child process, to connect again is to restart it.
//!
//! ```text
//!                    handshake, list, compare
//!   Connecting ---------------------------------> Up <--+  list_changed, or a minute:
//!     ^    |                                      | |   |  list and compare again
//!     |    | it fails                             | +---+
//!     |    v                it ends, or cannot    |
//!     +-- Down <----------- be listed ------------+
//!   at once, then after 0.1 s, 0.2 s, … 10 s
//! ```
//!
//! A call is sent only on a connection that has been compared since the last `list_changed`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::catalogue::{Catalogue, Mismatches};
use super::connection::{Connection, Dialer};
use super::fault::Fault;
use super::limits::Limits;
use super::listing::Listing;

const FIRST_WAIT: Duration = Duration::from_millis(100);
/// A connection that has lasted this long, or has answered a call, starts the back-off afresh.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A `Retry-After` is obeyed for this long at most.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(5 * 60);
/// A call waits for an attempt to connect that is this near. Otherwise it is refused at once.
const BACKGROUND_WAIT: Duration = Duration::from_secs(2);
/// Finds changes that a server does not announce, and a child that hangs for good.
const RECHECK: Duration = Duration::from_secs(60);
/// Between two listings, so that a flood of `list_changed` costs little.
const BREATH: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Its listing switches tools off for everyone, and it reconnects by itself.
    Shared,
    /// Its listing holds for one caller, and it reconnects when they call.
    OneCaller,
}

/// Dropping it ends the task.
pub(super) struct Link {
    status: watch::Receiver<Status>,
    notices: watch::Receiver<u64>,
    wanted: Arc<Notify>,
    _stop: DropGuard,
}

/// A connection, and what its last listing showed.
pub(super) struct Compared {
    pub(super) connection: Arc<Connection>,
    pub(super) mismatches: Mismatches,
    notices: u64,
}

struct Status {
    phase: Phase,
    /// Counts the attempts to connect that have failed.
    failures: u64,
    /// Why there is no connection. It outlasts `Down`, until the next one is up.
    outage: Option<String>,
}

enum Phase {
    Connecting,
    Up(Arc<Compared>),
    Down { fault: Fault, until: Instant },
}

impl Link {
    pub(super) fn start(
        dialer: Dialer,
        catalogue: Arc<Catalogue>,
        role: Role,
        first: Option<(Connection, Listing)>,
    ) -> Self {
        let outage = first.is_none().then(|| "has not answered yet".into());
        let (sender, status) =
            watch::channel(Status { phase: Phase::Connecting, failures: 0, outage });
        let (notices, wanted) = (dialer.notices.subscribe(), Arc::new(Notify::new()));
        let keeper = Keeper { dialer, catalogue, role, status: sender, wanted: wanted.clone() };
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(keeper.run(first)));
        Self { status, notices, wanted, _stop: stop.drop_guard() }
    }

    pub(super) async fn first_attempt(&self) {
        let has_ended = |status: &Status| !matches!(status.phase, Phase::Connecting);
        let _ = self.status.clone().wait_for(has_ended).await;
    }

    pub(super) fn outage(&self) -> Option<String> {
        self.status.borrow().outage.clone()
    }

    /// The connection to send a call on. It waits for one attempt at most.
    pub(super) async fn connection(&self, limits: &Limits) -> Result<Arc<Compared>, Fault> {
        let (notices, failures) = (*self.notices.borrow(), self.status.borrow().failures);
        let verdict = |status: &Status| match &status.phase {
            Phase::Up(up) if up.notices >= notices && !up.connection.ended().is_cancelled() => {
                Some(Ok(up.clone()))
            }
            Phase::Down { fault, until }
                if status.failures > failures || *until > Instant::now() + BACKGROUND_WAIT =>
            {
                let wait = fault.wait.map(|_| until.saturating_duration_since(Instant::now()));
                Some(Err(Fault { wait, ..fault.clone() }))
            }
            _ => None,
        };
        if let Some(at_once) = verdict(&self.status.borrow()) {
            return at_once;
        }
        let mut status = self.status.clone();
        let wait = async {
            loop {
                let found = verdict(&status.borrow_and_update());
                if let Some(found) = found {
                    return found;
                }
                self.wanted.notify_one();
                status.changed().await.map_err(|_| Fault::unreachable("its runtime has ended"))?;
            }
        };
        let waited = timeout(limits.connect_timeout + BACKGROUND_WAIT, wait).await;
        waited.unwrap_or_else(|_| Err(Fault::slow_to_connect(limits)))
    }
}

struct Keeper {
    dialer: Dialer,
    catalogue: Arc<Catalogue>,
    role: Role,
    status: watch::Sender<Status>,
    wanted: Arc<Notify>,
}

impl Keeper {
    async fn run(mut self, mut first: Option<(Connection, Listing)>) {
        let mut wait = Duration::ZERO;
        loop {
            let opened = match first.take() {
                Some(first) => Ok(first),
                None => self.dialer.open().await,
            };
            let (since, has_failed) = (Instant::now(), opened.is_err());
            let (fault, has_served) = match opened {
                Ok((connection, listing)) => {
                    let connection = Arc::new(connection);
                    let fault = self.keep(&connection, listing).await;
                    (fault, connection.has_served.load(Ordering::Relaxed))
                }
                Err(fault) => (fault, false),
            };
            if has_served || since.elapsed() >= LONGEST_WAIT {
                wait = Duration::ZERO;
            } else if has_failed {
                wait = wait.max(FIRST_WAIT);
            }
            wait = wait.max(fault.wait.unwrap_or_default().min(LONGEST_ASKED_WAIT));
            let (upstream, until) = (&*self.catalogue.label, Instant::now() + wait);
            let (reason, cause) = (&*fault.reason, &*fault.cause);
            tracing::warn!(target: "funccall", upstream, reason, cause, ?wait, "an upstream is down");
            self.status.send_modify(|status| {
                status.outage = Some(format!("{}: {}", fault.reason, fault.cause));
                status.phase = Phase::Down { fault, until };
                status.failures += u64::from(has_failed);
            });
            sleep_until(until).await;
            if self.role == Role::OneCaller {
                self.wanted.notified().await;
            }
            wait = (wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
            self.status.send_modify(|status| status.phase = Phase::Connecting);
        }
    }

    /// Returns when the connection is of no more use. Calls under way keep it until they end.
    async fn keep(&self, connection: &Arc<Connection>, mut listing: Listing) -> Fault {
        let _retire = connection.ended().drop_guard_ref();
        let compare_for_ever = async {
            loop {
                let (mismatches, notices) = (self.catalogue.compare(&listing), listing.notices);
                if self.role == Role::Shared {
                    self.catalogue.publish(&mismatches, &listing.skipped);
                }
                drop(listing);
                let up = Compared { connection: connection.clone(), mismatches, notices };
                self.status.send_modify(|status| {
                    (status.phase, status.outage) = (Phase::Up(Arc::new(up)), None)
                });
                listing = match self.next_listing(connection, notices).await {
                    Ok(listing) => listing,
                    Err(fault) => return fault,
                };
            }
        };
        let fault = connection.ended().run_until_cancelled(compare_for_ever).await;
        fault.unwrap_or_else(|| Fault::unreachable("the connection has ended"))
    }

    async fn next_listing(&self, connection: &Connection, seen: u64) -> Result<Listing, Fault> {
        sleep(BREATH).await;
        let (limits, mut notices) = (&self.dialer.limits, self.dialer.notices.subscribe());
        let subscription_ends = async {
            match &mut *connection.subscription.lock().await {
                Some(subscription) => drop(subscription.await),
                None => std::future::pending().await,
            }
        };
        let is_deaf = tokio::select! {
            () = subscription_ends => true,
            _ = notices.wait_for(|count| *count > seen) => false,
            () = connection.client.inbox.in_doubt.notified() => false,
            () = sleep(RECHECK) => false,
        };
        let list = async {
            if is_deaf {
                // A change may have been missed.
                self.dialer.notices.send_modify(|count| *count += 1);
                connection.subscribe().await;
            }
            self.dialer.list(connection).await
        };
        let listed = timeout(limits.connect_timeout, list).await;
        listed.unwrap_or_else(|_| Err(Fault::slow_to_connect(limits)))
    }
}
