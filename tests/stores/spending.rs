//! Two processes of 32 callers each spend one budget, and are killed as they do.

use std::time::{SystemTime, UNIX_EPOCH};

use funccall::postgres::{PostgresOptions, PostgresStore};
use funccall::sqlite::SqliteStore;
use funccall::{Budget, DynamicTool, ErrorCode, Per, Registry};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::processes::Ledger;
use crate::common::servers::Server;
use crate::common::*;

const CALLERS: usize = 32;

fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

/// The ledger gets a line for each payment, with the times between which it was charged. It gets
/// another for each refusal.
async fn spend(job: &str) {
    let (url, ledger, rate, rounds): (String, _, String, usize) =
        serde_json::from_str(job).unwrap();
    let (ledger, builder) = (Ledger(ledger), Registry::builder().store_timeout(ms(60_000)));
    let builder = if url.starts_with("postgres:") {
        let options = PostgresOptions::new(url).max_wait(ms(60_000));
        builder.store(PostgresStore::connect_with(&options).await.unwrap())
    } else {
        builder.store(SqliteStore::open(url).await.unwrap())
    };
    let paid = ledger.clone();
    let schema = json!({"properties": {"n": {"type": "integer"}, "sent": {}}});
    let tool = DynamicTool::builder("pay", "Pay.", schema, move |_, arguments: Value| {
        paid.note(&json!([arguments["sent"], now_ms()]).to_string());
        async { Ok(()) }
    });
    let tool = tool.auth().budget(Budget::new(rate, "n").per(Per::Tool)).build();
    let registry = builder.tool(tool).build().unwrap();
    let caller = async |number: usize| {
        let toolbox = registry.toolbox(&user(&number.to_string(), &["pay"]));
        for _ in 0..rounds {
            if let Err(error) = call(&toolbox, "pay", json!({"n": 1, "sent": now_ms()})).await {
                let is_full = error.code() == ErrorCode::RateLimited;
                ledger.note(&if is_full { "full".into() } else { format!("{error:?}") });
                tokio::time::sleep(ms(100)).await;
            }
        }
    };
    join_all((0..CALLERS).map(caller)).await;
}

/// The payments, and how many calls found the budget full.
fn read(ledger: &Ledger) -> (Vec<[u64; 2]>, usize) {
    let (full, rest): (Vec<_>, Vec<_>) =
        ledger.lines().into_iter().partition(|line| line == "full");
    let payment = |line: &String| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"));
    (rest.iter().map(payment).collect(), full.len())
}

fn one_budget_holds(url: &str, folder: &std::path::Path) {
    let start = |ledger: &Ledger, rate: &str, rounds: usize| {
        Process(worker(&json!([url, ledger.0, rate, rounds]).to_string()).spawn().unwrap())
    };

    // It has room for ten of each caller's eleven calls.
    let ledger = Ledger(folder.join("exact"));
    for mut process in [(); 2].map(|()| start(&ledger, "640/day", 11)) {
        assert!(process.0.wait().unwrap().success());
    }
    let (paid, full) = read(&ledger);
    assert_eq!((paid.len(), full), (640, 64));

    let ledger = Ledger(folder.join("killed"));
    let mut processes = [(); 2].map(|()| start(&ledger, "60/s", usize::MAX));
    for kill in 1..=6 {
        wait_until("more is paid", || {
            ledger.lines().iter().filter(|line| line.starts_with('[')).count() >= kill * 45
        });
        processes[kill % 2] = start(&ledger, "60/s", usize::MAX);
    }
    drop(processes);
    let (paid, full) = read(&ledger);
    let in_the_second_from = |[start, _]: &[u64; 2]| {
        paid.iter().filter(|[sent, ran]| sent >= start && *ran < start + 1000).count()
    };
    let most = paid.iter().map(in_the_second_from).max().unwrap();
    println!("{} paid, {full} refused, and at most {most} in one second", paid.len());
    assert!(most <= 60 && full > 0, "{most} {full}");
}

#[tokio::test]
async fn on_sqlite() {
    if let Some(job) = worker_job() {
        return spend(&job).await;
    }
    let folder = tempfile::tempdir().unwrap();
    one_budget_holds(folder.path().join("db").to_str().unwrap(), folder.path());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres() {
    if let Some(job) = worker_job() {
        return spend(&job).await;
    }
    let server = Server::postgres();
    one_budget_holds(&server.url(), server.folder.path());
}
