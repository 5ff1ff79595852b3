//! Writes the audit events that arrive together in one statement, so that they share one sync.

use tokio::sync::{mpsc, oneshot};

use crate::BoxError;

/// Past this many, an event waits to join the queue, within its caller's `store_timeout`.
const QUEUE: usize = 1024;
const LARGEST_BATCH: usize = 128;

struct Queued {
    row: String,
    stored: oneshot::Sender<Result<(), String>>,
}

/// The way to a task that writes. The task ends with the last clone.
#[derive(Clone)]
pub(crate) struct Batches(mpsc::Sender<Queued>);

impl Batches {
    pub(crate) fn start<Write>(write: impl Fn(&[String]) -> Write + Send + 'static) -> Self
    where
        Write: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let (sender, mut queue) = mpsc::channel::<Queued>(QUEUE);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while queue.recv_many(&mut batch, LARGEST_BATCH).await > 0 {
                let (rows, waiters): (Vec<_>, Vec<_>) =
                    batch.drain(..).map(|queued| (queued.row, queued.stored)).unzip();
                let statement = write(&rows);
                let result = statement.await.map_err(|error| error.to_string());
                for waiter in waiters {
                    let _ = waiter.send(result.clone());
                }
            }
        });
        Self(sender)
    }

    /// Returns once the row is committed.
    pub(crate) async fn write(&self, row: String) -> Result<(), BoxError> {
        const GONE: &str = "the runtime that opened the audit sink has shut down";
        let (stored, answer) = oneshot::channel();
        self.0.send(Queued { row, stored }).await.map_err(|_| GONE)?;
        Ok(answer.await.map_err(|_| GONE)??)
    }
}
