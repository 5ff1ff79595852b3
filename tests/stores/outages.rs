//! Each server is paused, stopped and restarted under load.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use funccall::{Budget, ErrorCode, Toolbox};
use serde_json::{Value, json};

use crate::common::*;
use crate::processes::{Ledger, builder};
use crate::servers::Server;

#[derive(Default)]
struct Load {
    sent: AtomicUsize,
    answered: AtomicUsize,
    unavailable: AtomicUsize,
    is_over: AtomicBool,
}

/// Returns the arguments and the result of each success.
async fn through_outages(
    mut server: Server,
    toolbox: Toolbox,
    tool: &'static str,
    arguments: fn(usize) -> Value,
) -> Vec<(Value, String)> {
    let load = Arc::<Load>::default();
    let client = |_| {
        let (load, toolbox, mut successes) = (load.clone(), toolbox.clone(), Vec::new());
        tokio::spawn(async move {
            while !load.is_over.load(SeqCst) {
                let arguments = arguments(load.sent.fetch_add(1, SeqCst));
                let result = tokio::time::timeout(ms(30_000), call(&toolbox, tool, &arguments))
                    .await
                    .expect("a call hangs");
                let is_unavailable =
                    result.as_ref().is_err_and(|error| error.code() == ErrorCode::Unavailable);
                if is_unavailable { &load.unavailable } else { &load.answered }
                    .fetch_add(1, SeqCst);
                successes.extend(result.map(|output| (arguments, output.json().to_owned())));
                tokio::time::sleep(ms(2)).await;
            }
            successes
        })
    };
    let clients: Vec<_> = (0..12).map(client).collect();
    let grows = |what: &str, count: &AtomicUsize| {
        let goal = count.load(SeqCst) + 60;
        wait_until(what, || count.load(SeqCst) >= goal);
    };
    grows("calls are answered", &load.answered);
    server.signal("-STOP", true);
    grows("a paused server gives `Unavailable`", &load.unavailable);
    server.signal("-CONT", true);
    grows("service is back after a pause", &load.answered);
    server.stop();
    grows("a stopped server gives `Unavailable`", &load.unavailable);
    server.start();
    grows("service is back after a restart", &load.answered);
    load.is_over.store(true, SeqCst);
    futures_util::future::join_all(clients).await.into_iter().flat_map(Result::unwrap).collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn no_refund_runs_twice() {
    let (server, file) = (Server::postgres(), tempfile::NamedTempFile::new().unwrap());
    let ledger = Ledger(file.path().into());
    let registry = builder(&server.url(), &ledger)
        .await
        .store_timeout(ms(400))
        .lease(ms(1500))
        .build()
        .unwrap();
    // Each order is sent several times, both at once and long apart.
    let order = |n: usize| json!({"order": (if n.is_multiple_of(4) { n / 40 } else { n / 4 }).to_string(), "millis": 10});
    let successes =
        through_outages(server, registry.toolbox(&user("alice", &[])), "refund", order).await;
    let (runs, paid) = (ledger.lines(), successes.into_iter().collect::<HashMap<_, _>>());
    assert_eq!(runs.iter().collect::<HashSet<_>>().len(), runs.len());
    assert!(
        paid.len() > 20
            && paid.keys().all(|arguments| runs.iter().any(|order| arguments["order"] == *order))
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Redis"]
async fn nothing_passes_its_budget() {
    let (server, runs) = (Server::redis(&[]), Runs::default());
    let tool = echo("pay", json!({"properties": {"n": {}}}), &runs)
        .public()
        .budget(Budget::new("100/year", "n"))
        .build();
    let registry = builder(&server.url(), &Ledger("".into()))
        .await
        .tool(tool)
        .store_timeout(ms(400))
        .build()
        .unwrap();
    let successes =
        through_outages(server, registry.toolbox(&user("alice", &[])), "pay", |_| json!({"n": 1}))
            .await;
    assert!(
        (60..=100).contains(&runs.count()) && successes.len() == runs.count(),
        "{}",
        runs.count()
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn calls_that_give_up_on_a_locked_table_do_not_pile_up_on_the_server() {
    use funccall::store::RecordStore;

    let server = Server::postgres();
    let records = funccall::postgres::PostgresRecords::connect(&server.url()).await.unwrap();
    let psql = |statement: &str| {
        let mut command = std::process::Command::new("psql");
        command.args([&server.url(), "-Atc", statement]);
        command
    };
    let count = |filter: &str| -> u32 {
        let query = format!("SELECT count(*) FROM pg_stat_activity WHERE {filter}");
        succeeds(&mut psql(&query)).trim().parse().unwrap()
    };
    let mut holder = psql("BEGIN; LOCK funccall_records_v1; SELECT pg_sleep(600)").spawn().unwrap();
    wait_until("the table is locked", || count("wait_event = 'PgSleep'") == 1);
    for _ in 0..40 {
        tokio::time::timeout(ms(50), records.read("key")).await.unwrap_err();
    }
    assert!(count("wait_event_type = 'Lock'") <= 10);
    wait_until("the server gives up too", || count("wait_event_type = 'Lock'") == 0);
    holder.kill().and_then(|()| holder.wait()).unwrap();
}
