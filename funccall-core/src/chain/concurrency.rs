//! Step 11: lets a fixed number of calls run at once, first come, first served.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{ErrorCode, ToolError};

pub(crate) struct Gate {
    pub(crate) running: u32,
    pub(crate) queue: u32,
    /// One for each call that runs or waits.
    places: Semaphore,
    turns: Semaphore,
}

impl Gate {
    pub(crate) fn new(running: u32, queue: u32) -> Self {
        let permits = |count: u32| Semaphore::new((count as usize).min(Semaphore::MAX_PERMITS));
        Self {
            running,
            queue,
            places: permits(running.saturating_add(queue)),
            turns: permits(running),
        }
    }

    pub(super) async fn enter(&self) -> Result<[SemaphorePermit<'_>; 2], ToolError> {
        let full = || {
            ToolError::new(
                ErrorCode::RateLimited,
                "The tool is busy, and its queue is full. Try again shortly.",
            )
        };
        let place = self.places.try_acquire().map_err(|_| full())?;
        Ok([self.turns.acquire().await.map_err(|_| full())?, place])
    }
}
