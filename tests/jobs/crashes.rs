//! Three worker processes, which are killed at random while the database restarts.
//!
//! `FUNCCALL_TEST_JOBS=2000` and `FUNCCALL_TEST_SEED` give a longer or another run.

use std::collections::{HashMap, HashSet};
use std::future::{pending, ready};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use funccall::postgres::{PostgresOptions, PostgresStore};
use funccall::sqlite::SqliteStore;
use funccall::{Caller, ErrorCode, JobQuery, JobState, Registry, State, tool};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::shop::{job_id, secs};
use crate::common::servers::Server;
use crate::common::*;

/// A file with a line for each thing that any process does.
#[derive(Clone)]
struct Ledger(PathBuf);

impl Ledger {
    fn note(&self, what: &str, of: impl std::fmt::Display) {
        let mut file = std::fs::File::options().create(true).append(true).open(&self.0).unwrap();
        file.write_all(format!("{what} {of}\n").as_bytes()).unwrap();
    }

    /// How often each thing had `what` noted.
    fn counts(&self, what: &str) -> HashMap<String, usize> {
        let (text, mut counts) =
            (std::fs::read_to_string(&self.0).unwrap_or_default(), HashMap::new());
        for of in text.lines().filter_map(|line| line.strip_prefix(what)) {
            *counts.entry(of.trim().to_owned()).or_default() += 1;
        }
        counts
    }

    async fn body(&self, n: u64) -> u64 {
        self.note("start", n);
        sleep(ms(50 + n % 7 * 50)).await;
        self.note("end", n);
        n
    }
}

/// Read.
#[tool(auth(signed_in), read_only, background, timeout = "5min")]
async fn read(State(ledger): State<Ledger>, n: u64) -> u64 {
    ledger.body(n).await
}

/// Write.
#[tool(auth(signed_in), background, timeout = "5min")]
async fn write(State(ledger): State<Ledger>, n: u64) -> u64 {
    ledger.body(n).await
}

/// Write once a person agrees.
#[tool(auth(signed_in), approval)]
async fn close(State(ledger): State<Ledger>, n: u64) -> u64 {
    ledger.body(n).await
}

/// Pay.
#[tool(auth(signed_in), approval, idempotency(key = n, per = tenant), budget("1000000000/day", cost = n))]
async fn pay(State(ledger): State<Ledger>, n: u64) -> u64 {
    ledger.body(n).await
}

async fn open(url: &str, ledger: &Ledger) -> std::io::Result<Registry> {
    let builder = Registry::builder().tools(funccall::tools!(self)).state(ledger.clone());
    let builder = match url.starts_with("postgres") {
        true => builder.store(
            PostgresStore::connect_with(&PostgresOptions::new(url).max_wait(secs(60))).await?,
        ),
        false => builder.store(SqliteStore::open(url).await?),
    };
    Ok(builder.lease(secs(3)).store_timeout(secs(20)).build().unwrap())
}

async fn work(job: &str) {
    let job: Value = job.parse().unwrap();
    let ledger = Ledger(job["ledger"].as_str().unwrap().into());
    let registry = loop {
        match open(job["url"].as_str().unwrap(), &ledger).await {
            Ok(registry) => break registry,
            Err(_) => sleep(ms(200)).await,
        }
    };
    let tools = registry.clone();
    let worker = registry.worker(move |job| ready(Ok(Some(tools.toolbox(job.caller())))));
    worker
        .on_finished(move |job| {
            ledger.note("told", job.id());
            ready(Ok(()))
        })
        .concurrency(8)
        .run(pending::<()>())
        .await;
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

/// Returns each job's id by its number.
async fn submit(registry: &Registry, count: u64) -> Vec<String> {
    let one = async |n: u64| {
        let caller =
            Caller::new(format!("user-{}", n % 30)).with_tenant(format!("tenant-{}", n % 5));
        let toolbox = registry.toolbox(&caller).with_jobs("chat");
        let id =
            job_id(&toolbox, ["read", "write", "close", "pay"][n as usize % 4], json!({"n": n}))
                .await;
        if let Some(request) = toolbox.job(&id).await.unwrap().unwrap().request_id() {
            toolbox.approve(request).await.unwrap();
        }
        id
    };
    stream::iter(0..count).map(one).buffered(8).collect().await
}

async fn run_under_crashes(url: &str, folder: &Path, mut restart_database: impl FnMut()) {
    let (count, seed) = (setting("FUNCCALL_TEST_JOBS", 200), setting("FUNCCALL_TEST_SEED", 22));
    let (ledger, mut random) = (Ledger(folder.join("ledger")), fastrand::Rng::with_seed(seed));
    let ids = submit(&open(url, &ledger).await.unwrap(), count).await;

    let job = json!({"url": url, "ledger": ledger.0}).to_string();
    let start = || Process(worker(&job).stdout(Stdio::null()).spawn().unwrap());
    let (mut workers, kills) = ([(); 3].map(|()| start()), (count / 80).max(5));
    for kill in 1..=kills {
        let (share, deadline) = ((count * kill / (kills + 2)) as usize, Instant::now() + secs(180));
        while ledger.counts("start").len() < share {
            assert!(Instant::now() < deadline, "the workers have stopped");
            sleep(ms(20)).await;
        }
        sleep(ms(random.u64(0..100))).await;
        workers[random.usize(0..3)] = start();
        if kill == kills / 2 {
            restart_database();
        }
    }

    let registry = open(url, &ledger).await.unwrap();
    let controls = registry.controls(&Caller::new("olga").with_permissions(["funccall:jobs"]));
    let undelivered = JobQuery::new()
        .with_states(JobState::ALL.iter().copied().filter(|state| *state != JobState::Delivered));
    let deadline = Instant::now() + secs(180);
    while let Some(job) = controls.jobs(&undelivered).await.unwrap().items().first() {
        assert!(Instant::now() < deadline, "{job:?} waits for {:?}", job.waiting_for());
        sleep(ms(200)).await;
    }

    let (starts, ends, told) =
        (ledger.counts("start"), ledger.counts("end"), ledger.counts("told"));
    let unknown = registry.unknown_outcomes().await.unwrap();
    let listed: HashSet<_> = unknown.iter().map(|one| one.arguments()).collect();
    let (mut cut, mut reads_repeated) = (0, 0);
    for (n, id) in ids.iter().enumerate() {
        let job = controls.job(id).await.unwrap().unwrap();
        let [starts, ends] =
            [&starts, &ends].map(|counts| counts.get(&n.to_string()).copied().unwrap_or(0));
        let (is_read, is_listed) = (job.tool() == "read", listed.contains(job.arguments()));
        assert!(
            told.contains_key(id) && (is_read || starts <= 1),
            "{job:?} started {starts} times"
        );
        match job.outcome().unwrap() {
            Ok(()) => assert!(ends >= 1 && !is_listed, "{job:?}"),
            Err(code) => {
                assert!(code == ErrorCode::OutcomeUnknown && is_listed && !is_read, "{job:?}")
            }
        }
        cut += usize::from(!is_read && starts > ends);
        reads_repeated += usize::from(starts > 1);
    }
    assert!(cut > 0 && listed.len() == unknown.len(), "{cut} writes were cut short");
    let told_twice = told.values().filter(|times| **times > 1).count();
    println!(
        "{count} jobs, {kills} kills: {cut} writes cut short, {} listed as unknown, {reads_repeated} reads repeated, {told_twice} told twice",
        unknown.len()
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes half a minute"]
async fn on_one_sqlite_file_no_write_runs_twice_and_no_job_is_lost() {
    if let Some(job) = worker_job() {
        return work(&job).await;
    }
    let folder = tempfile::tempdir().unwrap();
    run_under_crashes(folder.path().join("jobs.db").to_str().unwrap(), folder.path(), || ()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn through_pgbouncer_no_write_runs_twice_and_no_job_is_lost() {
    if let Some(job) = worker_job() {
        return work(&job).await;
    }
    let mut server = Server::postgres();
    let bouncer = server.pgbouncer();
    let restart = || {
        server.stop();
        server.start();
    };
    run_under_crashes(&bouncer.url(), bouncer.folder.path(), restart).await;
}
