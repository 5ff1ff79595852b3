//! `idempotency(…)` as a value, for run-time tools.

use std::time::Duration;

use crate::Per;
use crate::duration::DAY;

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
    /// A key made of these top-level parameters, which is remembered for 24 hours. Each may also
    /// be a JSON Pointer, such as `/order/id`: a call that has no value there is refused.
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
