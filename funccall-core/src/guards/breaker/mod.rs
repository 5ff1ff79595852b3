//! `breaker`: a tool that keeps failing is left alone for a while. Each process has its own.
//!
//! ```text
//!            `failures` bodies fail in a row            `open` has passed, and a call comes
//!   closed ---------------------------------> open ----------------------------------> on trial
//!      ^                                        ^---- it fails, or its body never starts ---|
//!      \------------------------------------------------------ it ends in any other way ---/
//! ```

mod circuits;
mod options;

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use self::circuits::{Circuits, Trial};
pub use self::options::{Breaker, BreakerStatus};
use super::changes::{Changes, Risk, duration, json};
use super::setup::Setup;
use super::{CallRef, Guards, Rules, Stage};
use crate::guards::sentences;
use crate::store::duration::millis;
use crate::{ErrorCode, Per, ToolError};

#[derive(Default)]
pub(crate) struct Breakers {
    options: Option<Breaker>,
    circuits: Arc<Mutex<Circuits>>,
}

/// What a call shows of its tool's health.
#[derive(Clone, Copy)]
pub(crate) enum Health {
    /// The body never started, or was stopped for its caller's own reasons.
    NotShown,
    /// It gave an answer, though that may be an error.
    Answered,
    /// It ended `transient`, unknown or past the tool's own timeout.
    Down,
    /// It ended `internal`.
    Faulty,
}

/// A call that the breaker has let through, and must hear the end of.
pub(crate) struct Pass<'a> {
    call: CallRef<'a>,
    options: &'a Breaker,
    circuits: &'a Mutex<Circuits>,
    key: u128,
    trial: Option<Trial>,
}

/// Manifests store this form.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct BreakerEntry {
    failures: u32,
    open_ms: u64,
    per: Per,
}

impl Guards {
    /// The attribute's `breaker`.
    pub fn breaker(&mut self, failures: Option<u32>, open_nanos: Option<u64>, per: Per) {
        let usual = Breaker::new(per);
        self.breaker.set(Breaker {
            failures: failures.unwrap_or(usual.failures),
            open: open_nanos.map_or(usual.open, std::time::Duration::from_nanos),
            per,
        });
    }
}

impl Breakers {
    pub(crate) fn set(&mut self, options: Breaker) {
        self.options = Some(options);
    }

    /// Goes on from the state of the tool that this one replaces, unless others now share a breaker.
    pub(crate) fn take_over(&mut self, old: &Self) {
        let per = |breakers: &Self| breakers.options.as_ref().map(|options| options.per);
        if per(self) == per(old) {
            self.circuits = old.circuits.clone();
        }
    }

    /// The step. `timeout` is when a timeout that the app has stated will stop this call.
    pub(crate) fn admit<'a>(
        &'a self,
        call: CallRef<'a>,
        timeout: Option<Instant>,
    ) -> Result<Option<Pass<'a>>, ToolError> {
        let Some(options) = &self.options else { return Ok(None) };
        let (key, now) = (call.context.caller().bucket(options.per)?, Instant::now());
        // Any other trial could hang for minutes, and must not keep the tool from everyone.
        let trial_until = timeout.unwrap_or(now + options.open);
        let admitted = self.circuits.lock().admit(key, now, trial_until);
        match admitted {
            Ok(trial) => Ok(Some(Pass { call, options, circuits: &self.circuits, key, trial })),
            Err(wait) => {
                call.count("funccall.controls.refusals", "guard", "breaker");
                let reason = "The tool keeps failing and has been paused";
                Err(ToolError::new(ErrorCode::Unavailable, reason).retrying_after(wait))
            }
        }
    }

    /// As an operator of `tenant` may see it. With none, it covers all tenants.
    pub(crate) fn status(&self, tenant: Option<&str>) -> Option<BreakerStatus> {
        let per = self.options.as_ref()?.per;
        let waits = self.circuits.lock().waits(tenant.filter(|_| per != Per::Tool), Instant::now());
        Some(BreakerStatus { per, open: waits.len(), next_trial: waits.into_iter().min() })
    }
}

impl Pass<'_> {
    pub(crate) fn end(self, health: Health) {
        let Self { call, options, key, trial, .. } = self;
        let mut circuits = self.circuits.lock();
        let change = match health {
            Health::NotShown => return circuits.withdraw(key, trial),
            // One caller's bad input must not stop the tool for all.
            Health::Faulty if options.per == Per::Tool => {
                circuits.succeed(key, trial).then_some("closed")
            }
            Health::Answered => circuits.succeed(key, trial).then_some("closed"),
            Health::Down | Health::Faulty => {
                circuits.fail(key, trial, call.context.caller().tenant(), options).then_some("open")
            }
        };
        drop(circuits);
        if let Some(state) = change {
            let (tool, caller) = (call.tool.name(), call.context.caller());
            tracing::warn!(target: "funccall", tool, caller = caller.id(), tenant = caller.tenant(), per = options.per.as_str(), state, "a breaker changed");
            call.count("funccall.breaker.changes", "state", state);
        }
    }
}

impl Rules for Breakers {
    const STAGE: Stage = Stage::Effects;
    type Entry = Option<BreakerEntry>;

    fn is_on(&self) -> bool {
        self.options.is_some()
    }

    fn prepare(&mut self, setup: &mut Setup<'_>) {
        let Some(options) = &self.options else { return };
        if options.failures == 0 {
            setup.refuse("its breaker must wait for at least one failure");
        }
        setup.check_duration(options.open);
    }

    fn words(&self) -> Vec<String> {
        let words = |BreakerEntry { failures, open_ms, per }| {
            format!("breaker {failures} failures for {} per {}", duration(open_ms), per.as_str())
        };
        self.entry().into_iter().map(words).collect()
    }

    fn sentences(&self) -> Vec<String> {
        self.options
            .iter()
            .map(|breaker| {
                format!(
                    "After {} failures, calls are refused for {}.",
                    breaker.failures,
                    sentences::span(breaker.open)
                )
            })
            .collect()
    }

    fn entry(&self) -> Self::Entry {
        self.options.map(|Breaker { failures, open, per }| BreakerEntry {
            failures,
            open_ms: millis(open),
            per,
        })
    }

    fn compare(old: &Self::Entry, new: &Self::Entry, changes: &mut Changes<'_>) {
        let is_looser = old.is_some_and(|old| {
            new.is_none_or(|new| {
                new.failures > old.failures
                    || new.open_ms < old.open_ms
                    || new.per.breadth() < old.per.breadth()
            })
        });
        changes.note(Risk::looser_if(is_looser), "breaker", json(old), json(new));
    }
}
