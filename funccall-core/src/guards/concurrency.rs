//! `concurrency`: a fixed number of calls run at once, and a fixed number more may wait.

use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::changes::{Changes, Risk, json};
use super::setup::Setup;
use super::{Guards, Rules, Stage};
use crate::{ErrorCode, ToolError};

/// Calls that may wait for a turn, unless the tool states its own number.
const DEFAULT_QUEUE: u32 = 256;

#[derive(Default)]
pub(crate) struct Concurrency {
    size: Option<Size>,
    gate: Option<Gate>,
}

/// Manifests store this form.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Size {
    running: u32,
    queue: u32,
}

struct Gate {
    /// One for each call that runs or waits.
    places: Semaphore,
    turns: Semaphore,
}

impl Guards {
    /// The attribute's `concurrency`.
    pub fn concurrency(&mut self, running: u32, queue: Option<u32>) {
        self.concurrency.size = Some(Size { running, queue: queue.unwrap_or(DEFAULT_QUEUE) });
    }
}

impl Concurrency {
    pub(crate) fn set(&mut self, running: u32, queue: u32) {
        self.size = Some(Size { running, queue });
    }

    /// The step: waits for a turn, which lasts until it is dropped.
    pub(crate) async fn enter(&self) -> Result<Option<[SemaphorePermit<'_>; 2]>, ToolError> {
        let Some(gate) = &self.gate else { return Ok(None) };
        let full = || {
            ToolError::new(
                ErrorCode::RateLimited,
                "The tool is busy, and its queue is full. Try again shortly.",
            )
        };
        let place = gate.places.try_acquire().map_err(|_| full())?;
        Ok(Some([gate.turns.acquire().await.map_err(|_| full())?, place]))
    }
}

impl Rules for Concurrency {
    const STAGE: Stage = Stage::Effects;
    type Entry = Option<Size>;

    fn is_on(&self) -> bool {
        self.size.is_some()
    }

    fn prepare(&mut self, setup: &mut Setup<'_>) {
        let Some(size) = self.size else { return };
        if size.running == 0 {
            setup.refuse("it must let one call run");
        }
        let permits = |count: u32| Semaphore::new((count as usize).min(Semaphore::MAX_PERMITS));
        let places = permits(size.running.saturating_add(size.queue));
        self.gate = Some(Gate { places, turns: permits(size.running) });
    }

    fn words(&self) -> Vec<String> {
        self.size.iter().map(|size| format!("concurrency {}", size.running)).collect()
    }

    fn entry(&self) -> Self::Entry {
        self.size
    }

    fn compare(old: &Self::Entry, new: &Self::Entry, changes: &mut Changes<'_>) {
        let running = |entry: &Self::Entry| entry.map(|size| u64::from(size.running));
        let risk = Risk::of_bound(running(old), running(new));
        changes.note(risk, "concurrency", json(old), json(new));
    }
}
