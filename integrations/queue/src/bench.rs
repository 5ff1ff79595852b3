//! Jobs a second, and the time from an approval to the start, beside apalis on one PostgreSQL server.
//!
//! `cargo run --release --manifest-path integrations/Cargo.toml -p queue --features bench`
//!
//! The contenders take turns within each round, and each figure is the median of the rounds. Each
//! worker has its own connections and 16 places. A job's body only notes the time.

mod database;

use std::future::{pending, ready};
use std::time::{Duration, Instant};

use apalis::prelude::*;
use apalis_postgres::{Config, PgPool, PostgresStorage};
use database::Server;
use funccall::postgres::{PostgresOptions, PostgresStore};
use funccall::{BoxError, Call, Caller, Registry, State, Toolbox};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const JOBS: u32 = 1000;
const STARTS: u32 = 10;
const ROUNDS: usize = 5;
const LONGEST_TURN: Duration = Duration::from_secs(60);
const PLACES: usize = 16;
const KEPT: u32 = 100_000;

type Starts = mpsc::UnboundedSender<Instant>;

/// Ship an order.
#[funccall::tool(auth = "use", background, timeout = "1min", rate_limit = "100000/s")]
async fn ship(State(starts): State<Starts>, order: u32) -> u32 {
    let _ = starts.send(Instant::now());
    order
}

/// Refund an order.
#[funccall::tool(auth = "use", approval)]
async fn refund(State(starts): State<Starts>, order: u32) -> u32 {
    let _ = starts.send(Instant::now());
    order
}

/// What the two sides have in common.
enum Queue {
    Ours(Registry),
    Apalis(PgPool),
}

async fn registry(url: &str, starts: &Starts) -> Result<Registry, BoxError> {
    let patience = Duration::from_secs(60);
    let store = PostgresStore::connect_with(&PostgresOptions::new(url).max_wait(patience)).await?;
    let builder = Registry::builder().tools(funccall::tools!()).state(starts.clone());
    Ok(builder.store(store).store_timeout(patience).build()?)
}

/// For both ends, since a `Config` also names the queue.
fn storage(pool: &PgPool) -> PostgresStorage<u32> {
    PostgresStorage::new(pool).with_config(Config::default().batch_size(PLACES))
}

fn toolbox(registry: &Registry, order: u32) -> Toolbox {
    let caller = Caller::new(format!("user-{}", order % 20)).with_permissions(["use"]);
    registry.toolbox(&caller.with_tenant(format!("tenant-{}", order % 4))).with_jobs("chat")
}

fn call(tool: &str, order: u32) -> Call {
    Call::new(tool, format!(r#"{{"order":{order}}}"#))
}

impl Queue {
    async fn open(url: &str, starts: &Starts) -> Result<Self, BoxError> {
        if !url.ends_with("apalis") {
            return Ok(Self::Ours(registry(url, starts).await?));
        }
        let pool = PgPool::connect(url).await?;
        PostgresStorage::setup(&pool).await?;
        Ok(Self::Apalis(pool))
    }

    async fn add(&self, order: u32) {
        match self {
            Self::Ours(registry) => {
                drop(toolbox(registry, order).call(call("ship", order)).await.unwrap())
            }
            Self::Apalis(pool) => storage(pool).push(order).await.unwrap(),
        }
    }

    /// Approves a held call, or pushes a task, and says when that began.
    async fn release(&self, order: u32) -> Instant {
        let Self::Ours(registry) = self else {
            let began = Instant::now();
            self.add(order).await;
            return began;
        };
        let toolbox = toolbox(registry, order);
        let (held, began) =
            (toolbox.call(call("refund", order)).await.unwrap_err(), Instant::now());
        toolbox.approve(held.approval().unwrap().id()).await.unwrap();
        began
    }

    async fn work(self, name: String, starts: Starts) {
        match self {
            Self::Ours(registry) => {
                let tools = registry.clone();
                let worker =
                    registry.worker(move |job| ready(Ok(Some(tools.toolbox(job.caller())))));
                worker
                    .on_finished(|_| ready(Ok(())))
                    .concurrency(PLACES)
                    .run(pending::<()>())
                    .await;
            }
            Self::Apalis(pool) => {
                let queue =
                    storage(&pool).with_pubsub().poll_with_interval(Duration::from_millis(200));
                let run = move |order: u32| ready(starts.send(Instant::now()).map(|()| order));
                WorkerBuilder::new(name)
                    .backend(queue)
                    .concurrency(PLACES)
                    .build(run)
                    .run()
                    .await
                    .unwrap();
            }
        }
    }

    /// Waits until the database says that all is done.
    async fn until_done(&self, pool: &PgPool) -> Result<(), BoxError> {
        let undone = match self {
            Self::Ours(_) => "SELECT 1 FROM funccall_records_v2 WHERE due_ms IS NOT NULL LIMIT 1",
            Self::Apalis(_) => "SELECT 1 FROM apalis.jobs WHERE status <> 'Done' LIMIT 1",
        };
        while sqlx::query(undone).fetch_optional(pool).await?.is_some() {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}

/// Jobs added a second, jobs done a second, and the median and the longest wait for a start in ms.
async fn measure(url: &str, workers: usize, round: usize) -> Result<[f64; 4], BoxError> {
    let (starts, mut started) = mpsc::unbounded_channel();
    let (queue, pool) = (Queue::open(url, &starts).await?, PgPool::connect(url).await?);
    let began = Instant::now();
    stream::iter(0..JOBS).for_each_concurrent(PLACES, |order| queue.add(order)).await;
    let added = f64::from(JOBS) / began.elapsed().as_secs_f64();

    let (mut opened, mut tasks) = (Vec::new(), JoinSet::new());
    for _ in 0..workers {
        opened.push(Queue::open(url, &starts).await?);
    }
    let began = Instant::now();
    for (place, worker) in opened.into_iter().enumerate() {
        tasks.spawn(worker.work(format!("{round}-{workers}-{place}"), starts.clone()));
    }
    for _ in 0..JOBS {
        started.recv().await;
    }
    queue.until_done(&pool).await?;
    let done = f64::from(JOBS) / began.elapsed().as_secs_f64();

    let mut waits = Vec::new();
    for order in 0..STARTS {
        // Spread over the time between two of a worker's looks.
        sleep(Duration::from_millis(200) * order / STARTS).await;
        let began = queue.release(order).await;
        waits.push((started.recv().await.ok_or("no start")? - began).as_secs_f64() * 1000.0);
        queue.until_done(&pool).await?;
    }
    tasks.shutdown().await;
    let longest = waits.iter().copied().fold(0.0, f64::max);
    Ok([added, done, median(waits), longest])
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// Copies the records of real finished jobs, with their results and pointers.
async fn fill(url: &str) -> Result<(), BoxError> {
    measure(url, 1, ROUNDS).await?;
    let copy = format!(
        "INSERT INTO funccall_records_v2 \
         SELECT key || copy, state, body, written_ms, expires_ms, tenant, caller, tool, approver, \
         sort_key, bytes FROM funccall_records_v2, generate_series(1, {}) AS copy \
         WHERE state LIKE 'job_%'; ANALYZE; CHECKPOINT",
        KEPT / JOBS
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(copy)).execute(&PgPool::connect(url).await?).await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (server, names) = (Server::postgres(), ["funccall", "funccall_full", "apalis"]);
    let url = |name: &str| format!("postgres://test@127.0.0.1:{}/{name}", server.port);
    for name in names {
        server.client(&["-c", &format!("CREATE DATABASE {name}")]);
    }
    fill(&url("funccall_full")).await?;

    println!("{:14} workers  added/s  done/s  start ms  longest ms", "");
    let print = |name: &str,
                 workers: usize,
                 [added, done, start, longest]: [f64; 4],
                 note: &str| {
        println!("{name:14} {workers:7} {added:8.0} {done:7.0} {start:9.0} {longest:11.0}  {note}");
    };
    for workers in [1, 3] {
        let mut rounds = names.map(|_| Vec::new());
        for round in 0..ROUNDS {
            for (name, all) in names.iter().zip(&mut rounds) {
                let turn = timeout(LONGEST_TURN, measure(&url(name), workers, round)).await;
                let figures = turn.map_err(|_| format!("{name} did not finish its jobs"))??;
                print(name, workers, figures, "");
                all.push(figures);
            }
        }
        for (name, all) in names.iter().zip(rounds) {
            let column = |at: usize| all.iter().map(move |round: &[f64; 4]| round[at]);
            let [added, done, start] = [0, 1, 2].map(|at| median(column(at).collect()));
            print(name, workers, [added, done, start, column(3).fold(0.0, f64::max)], "all rounds");
        }
    }
    Ok(())
}
