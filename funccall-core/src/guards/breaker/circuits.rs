//! The state of one tool's breakers. Only one whose last call failed takes any memory.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::Breaker;

const SMALLEST_SWEEP: usize = 1024;
/// Once there are many, a circuit that could have had a call for this long is forgotten.
const IDLE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Circuits {
    by_key: HashMap<u128, Circuit>,
    trials: u64,
    sweep_at_len: usize,
}

struct Circuit {
    tenant: Option<String>,
    failures: u32,
    failed_at: Instant,
    /// `None` while it is closed.
    open_until: Option<Instant>,
    trial: Option<Trial>,
}

/// The one call that an open circuit has let through.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Trial {
    number: u64,
    /// After this, another may start.
    until: Instant,
}

impl Circuit {
    /// How long until it lets a trial through, if it is open.
    fn wait(&self, now: Instant) -> Option<Duration> {
        let until = self.trial.map(|trial| trial.until).or(self.open_until)?;
        Some(until.saturating_duration_since(now))
    }

    /// Once it is open, only its trial counts: any other call began before it opened.
    fn listens_to(&self, trial: Option<Trial>) -> bool {
        self.open_until.is_none() || (trial.is_some() && self.trial == trial)
    }
}

impl Circuits {
    /// Lets a call through, on trial if the circuit is open, or says how long it must wait.
    pub(super) fn admit(
        &mut self,
        key: u128,
        now: Instant,
        trial_until: Instant,
    ) -> Result<Option<Trial>, Duration> {
        let Some(circuit) = self.by_key.get_mut(&key) else { return Ok(None) };
        match circuit.wait(now) {
            None => Ok(None),
            Some(Duration::ZERO) => {
                self.trials += 1;
                circuit.trial = Some(Trial { number: self.trials, until: trial_until });
                Ok(circuit.trial)
            }
            Some(wait) => Err(wait),
        }
    }

    /// Leaves the trial to the next call.
    pub(super) fn withdraw(&mut self, key: u128, trial: Option<Trial>) {
        if let Some(circuit) = self.by_key.get_mut(&key) {
            circuit.trial.take_if(|running| Some(*running) == trial);
        }
    }

    /// Returns whether that closed the circuit. A trial that took too long still shows that the
    /// tool works, or one that is always slower than `open` would never close.
    pub(super) fn succeed(&mut self, key: u128, trial: Option<Trial>) -> bool {
        let counts = self
            .by_key
            .get(&key)
            .is_some_and(|circuit| trial.is_some() || circuit.listens_to(trial));
        counts && self.by_key.remove(&key).is_some_and(|circuit| circuit.open_until.is_some())
    }

    /// Returns whether that opened a closed circuit.
    pub(super) fn fail(
        &mut self,
        key: u128,
        trial: Option<Trial>,
        tenant: Option<&str>,
        options: &Breaker,
    ) -> bool {
        let now = Instant::now();
        if self.by_key.len() >= self.sweep_at_len.max(SMALLEST_SWEEP) {
            self.by_key.retain(|_, circuit| now < circuit.failed_at + options.open + IDLE);
            self.sweep_at_len = self.by_key.len() * 2;
        }
        let circuit = self.by_key.entry(key).or_insert_with(|| Circuit {
            tenant: tenant.map(Into::into),
            failures: 0,
            failed_at: now,
            open_until: None,
            trial: None,
        });
        if !circuit.listens_to(trial) {
            return false;
        }
        circuit.failures = circuit.failures.saturating_add(1);
        circuit.failed_at = now;
        circuit.trial = None;
        circuit.failures >= options.failures
            && circuit.open_until.replace(now + options.open).is_none()
    }

    /// For each open circuit in the tenant, or in any, how long until its next trial.
    pub(super) fn waits(&self, tenant: Option<&str>, now: Instant) -> Vec<Duration> {
        let seen = self
            .by_key
            .values()
            .filter(|circuit| tenant.is_none() || circuit.tenant.as_deref() == tenant);
        seen.filter_map(|circuit| circuit.wait(now)).collect()
    }
}
