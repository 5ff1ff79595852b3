//! `timeout`: one deadline for the whole call, its guards and its retries included.

use std::time::Duration;

use tokio::time::Instant;

use super::changes::{Changes, Risk, duration};
use super::setup::Setup;
use super::{Guards, Rules, Stage};
use crate::duration::millis;

#[derive(Default)]
pub(crate) struct Timeout(Option<Duration>);

impl Guards {
    /// The attribute's `timeout`.
    pub fn timeout(&mut self, nanos: u64) {
        self.timeout.0 = Some(Duration::from_nanos(nanos));
    }
}

impl Timeout {
    pub(crate) fn set(&mut self, timeout: Duration) {
        self.0 = Some(timeout);
    }

    /// The step: the tool's own deadline or the toolbox's, whichever is sooner.
    #[inline]
    pub(crate) fn deadline(&self, arrived: Instant, toolbox: Option<Instant>) -> Option<Instant> {
        match (self.0.map(|timeout| arrived + timeout), toolbox) {
            (Some(own), Some(toolbox)) => Some(own.min(toolbox)),
            (own, toolbox) => own.or(toolbox),
        }
    }
}

impl Rules for Timeout {
    const STAGE: Stage = Stage::Admission;
    /// In milliseconds.
    type Entry = Option<u64>;

    fn is_on(&self) -> bool {
        self.0.is_some()
    }

    fn prepare(&mut self, setup: &mut Setup<'_>) {
        match self.0 {
            Some(timeout) => setup.check_duration(timeout),
            None => self.0 = setup.backends.settings.default_timeout,
        }
    }

    fn words(&self) -> Vec<String> {
        let words =
            |timeout: &Duration| format!("timeout {}", humantime::format_duration(*timeout));
        self.0.iter().map(words).collect()
    }

    fn entry(&self) -> Self::Entry {
        self.0.map(millis)
    }

    fn compare(old: &Self::Entry, new: &Self::Entry, changes: &mut Changes<'_>) {
        let words = |entry: &Self::Entry| entry.map_or("none".into(), duration);
        changes.note(Risk::of_bound(*old, *new), "timeout", words(old), words(new));
    }
}
