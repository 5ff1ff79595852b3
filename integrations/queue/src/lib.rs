//! For a team that already runs a queue: apalis carries each job's id, and funccall runs the job.

use apalis::prelude::*;
use apalis_postgres::{PgPool, PostgresStorage};
use funccall::Worker;

/// Puts the id of each due job in the queue, and again if nobody takes it.
pub async fn send_ids(worker: Worker, pool: PgPool, shutdown: impl Future) {
    let send = move |id: String| {
        let mut queue = PostgresStorage::new(&pool);
        async move { Ok(queue.push(id).await?) }
    };
    worker.on_ready(send).run(shutdown).await;
}

/// Runs and delivers the job of each id in the queue, however often that comes.
pub async fn run_ids(worker: Worker, pool: PgPool, name: &str) -> Result<(), WorkerError> {
    let run = move |id: String| {
        let worker = worker.clone();
        async move { worker.run_job(&id).await }
    };
    let queue =
        PostgresStorage::new(&pool).poll_with_interval(std::time::Duration::from_millis(200));
    WorkerBuilder::new(name).backend(queue).concurrency(16).build(run).run().await
}
