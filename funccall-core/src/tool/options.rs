//! The attribute's options as values, for run-time tools and registry-wide defaults.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::duration::DAY;
use crate::{Per, RateLimit};

/// How a call is repeated, as `retry(…)` states it. The default is 3 attempts, from 100 ms apart.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub(crate) attempts: u32,
    pub(crate) backoff: Duration,
    pub(crate) attempt_timeout: Option<Duration>,
}

impl Default for Retry {
    fn default() -> Self {
        Self { attempts: 3, backoff: Duration::from_millis(100), attempt_timeout: None }
    }
}

impl Retry {
    /// The most attempts, counting the first.
    #[must_use]
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// The first wait. Each later one doubles, and up to as much again is added at random.
    #[must_use]
    pub fn backoff(self, backoff: Duration) -> Self {
        Self { backoff, ..self }
    }

    /// Stops and repeats an attempt that takes longer. The tool must be read-only or idempotent.
    #[must_use]
    pub fn attempt_timeout(self, timeout: Duration) -> Self {
        Self { attempt_timeout: Some(timeout), ..self }
    }
}

/// At most one run for each key, as `idempotency(…)` states it.
#[derive(Clone, Debug)]
pub struct Idempotency {
    /// The key as its author wrote it, for the manifest.
    pub(crate) source: String,
    pub(crate) parameters: Vec<String>,
    pub(crate) per: Per,
    pub(crate) ttl: Duration,
}

impl Idempotency {
    /// A key made of these top-level parameters, which is remembered for 24 hours.
    pub fn new(parameters: impl IntoIterator<Item = impl AsRef<str>>, per: Per) -> Self {
        let parameters: Vec<_> =
            parameters.into_iter().map(|name| name.as_ref().to_owned()).collect();
        Self { source: parameters.join(", "), parameters, per, ttl: DAY }
    }

    /// How long a result is replayed.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }
}

pub(crate) type Condition = Arc<dyn Fn(&Value) -> bool + Send + Sync>;

/// A wait for a person, as `approval(…)` states it. By default the caller confirms every call,
/// within 24 hours.
#[derive(Clone)]
pub struct Approval {
    /// The condition as its author wrote it, for the manifest.
    pub(crate) source: Option<String>,
    pub(crate) when: Option<Condition>,
    pub(crate) by: Option<String>,
    pub(crate) ttl: Duration,
}

impl Default for Approval {
    fn default() -> Self {
        Self { source: None, when: None, by: None, ttl: DAY }
    }
}

impl Approval {
    /// Holds only the calls whose validated arguments meet `condition`.
    #[must_use]
    pub fn when(self, condition: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self { source: Some("closure".into()), when: Some(Arc::new(condition)), ..self }
    }

    /// Someone else in the caller's tenant, who holds `permission`, must approve.
    #[must_use]
    pub fn by(self, permission: impl Into<String>) -> Self {
        Self { by: Some(permission.into()), ..self }
    }

    /// How long a request lasts, from when it is made until it is used.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }
}

impl fmt::Debug for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Approval")
            .field("when", &self.source)
            .field("by", &self.by)
            .finish_non_exhaustive()
    }
}

/// A rate limit on an amount, as `budget(…)` states it.
#[derive(Clone, Debug)]
pub struct Budget {
    pub(crate) limit: RateLimit,
    pub(crate) cost: String,
}

impl Budget {
    /// A budget for each caller, such as `"50000/day"`. A call costs the value of the top-level
    /// integer parameter named `cost`.
    pub fn new(rate: impl Into<String>, cost: impl Into<String>) -> Self {
        Self { limit: RateLimit::new(rate), cost: cost.into() }
    }

    /// Who shares the budget.
    #[must_use]
    pub fn per(self, per: Per) -> Self {
        Self { limit: self.limit.per(per), ..self }
    }
}
