use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Charge, LimitStore, Verdict};
use crate::BoxError;

const SHARDS: usize = 64;
const SMALLEST_SWEEP: usize = 56;
const SWEEP_EVERY_NANOS: u64 = 10_000_000_000;

/// Token buckets in this process, which is the default. Clones share them.
///
/// Calls sweep out full buckets as they go, so memory follows the callers who are active. A
/// bucket that is still refilling is never dropped.
#[derive(Clone)]
pub struct MemoryLimits(Arc<Buckets>);

struct Buckets {
    epoch: Instant,
    shards: [Shard; SHARDS],
}

/// Aligned so that two threads never share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// When each bucket is full again, in nanoseconds since the epoch. This one number is the
    /// whole state of a bucket (the generic cell rate algorithm).
    full_at: HashMap<[u64; 2], u64>,
    sweep_at_len: usize,
    sweep_at_time: u64,
}

impl Default for MemoryLimits {
    fn default() -> Self {
        let shards = std::array::from_fn(|_| Shard::default());
        Self(Arc::new(Buckets { epoch: Instant::now(), shards }))
    }
}

impl MemoryLimits {
    /// Buckets that are all full.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the charges in order. If one is refused, the earlier ones are given back.
    pub(crate) fn take_all(
        &self,
        charges: impl Iterator<Item = Charge> + Clone,
        now: Instant,
    ) -> Verdict {
        let now = now.saturating_duration_since(self.0.epoch).as_nanos() as u64;
        for (taken, charge) in charges.clone().enumerate() {
            let (shard, key) = self.locate(&charge);
            let wait = shard.lock().take(key, &charge, now);
            if wait > 0 {
                return Verdict::Wait(Duration::from_nanos(
                    self.undo(charges, taken, now).max(wait),
                ));
            }
        }
        Verdict::Granted
    }

    /// Gives back the first `taken` charges, and returns the longest wait among the untried ones.
    fn undo(&self, charges: impl Iterator<Item = Charge>, taken: usize, now: u64) -> u64 {
        let mut longest = 0;
        for (index, charge) in charges.enumerate().filter(|(index, _)| *index != taken) {
            let (shard, key) = self.locate(&charge);
            match shard.lock().full_at.get_mut(&key) {
                Some(full_at) if index < taken => {
                    *full_at = full_at.saturating_sub(charge.cost_nanos)
                }
                Some(full_at) => longest = longest.max(wait(*full_at, &charge, now)),
                None => {}
            }
        }
        longest
    }

    #[inline]
    fn locate(&self, charge: &Charge) -> (&Mutex<Table>, [u64; 2]) {
        let key = [charge.bucket() as u64, (charge.bucket() >> 64) as u64];
        (&self.0.shards[key[0] as usize % SHARDS].0, key)
    }
}

#[inline]
fn wait(full_at: u64, charge: &Charge, now: u64) -> u64 {
    (full_at.saturating_sub(now) + charge.cost_nanos).saturating_sub(charge.capacity_nanos)
}

impl Table {
    /// Returns the nanoseconds to wait, which are zero if the charge was taken.
    #[inline]
    fn take(&mut self, key: [u64; 2], charge: &Charge, now: u64) -> u64 {
        if self.full_at.len() >= self.sweep_at_len || now >= self.sweep_at_time {
            self.sweep(now);
        }
        let full_at = self.full_at.entry(key).or_insert(now);
        let wait = wait(*full_at, charge, now);
        if wait == 0 {
            *full_at = now.max(*full_at) + charge.cost_nanos;
        }
        wait
    }

    #[cold]
    fn sweep(&mut self, now: u64) {
        self.full_at.retain(|_, full_at| *full_at > now);
        self.sweep_at_len = (self.full_at.len() * 3 / 2).max(SMALLEST_SWEEP);
        self.sweep_at_time = now + SWEEP_EVERY_NANOS;
        self.full_at.shrink_to(self.sweep_at_len);
    }
}

impl LimitStore for MemoryLimits {
    async fn take(&self, charges: &[Charge]) -> Result<Verdict, BoxError> {
        Ok(self.take_all(charges.iter().copied(), Instant::now()))
    }
}

impl fmt::Debug for MemoryLimits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let buckets: usize = self.0.shards.iter().map(|shard| shard.0.lock().full_at.len()).sum();
        f.debug_struct("MemoryLimits").field("buckets", &buckets).finish()
    }
}
