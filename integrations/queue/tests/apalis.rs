#![cfg(unix)]

#[path = "../src/database.rs"]
mod database;

use std::future::{pending, ready};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use apalis::prelude::*;
use apalis_postgres::{PgPool, PostgresStorage};
use database::{Server, wait_until};

use funccall::{Call, Caller, Registry, State};

type Numbers = Arc<Mutex<Vec<u32>>>;

/// Ship an order.
#[funccall::tool(auth(signed_in), background, timeout = "1min")]
async fn ship(State(runs): State<Numbers>, order: u32) -> u32 {
    runs.lock().unwrap().push(order);
    tokio::time::sleep(Duration::from_millis(20)).await;
    order
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn each_job_runs_once_though_apalis_delivers_some_twice() {
    let (server, runs, told) = (Server::postgres(), Numbers::default(), Numbers::default());
    let pool = PgPool::connect(&server.url()).await.unwrap();
    PostgresStorage::setup(&pool).await.unwrap();
    let registry = Registry::builder().tools(funccall::tools!()).state(runs.clone());
    let registry = registry.in_memory().build().unwrap();

    let toolbox = registry.toolbox(&Caller::new("alice")).with_jobs("chat");
    for order in 0..60 {
        let answer =
            toolbox.call(Call::new("ship", format!(r#"{{"order":{order}}}"#))).await.unwrap();
        // Side by side, so that they run at once. `send_ids` adds a third.
        for _ in (0..2).filter(|_| order % 2 == 0) {
            PostgresStorage::new(&pool).push(answer.job_id().unwrap().to_owned()).await.unwrap();
        }
    }

    let (tools, list) = (registry.clone(), told.clone());
    let worker = registry.worker(move |job| ready(Ok(Some(tools.toolbox(job.caller())))));
    let worker = worker.on_finished(move |job| {
        list.lock().unwrap().push(job.result().unwrap().unwrap().json().parse().unwrap());
        ready(Ok(()))
    });
    tokio::spawn(queue::send_ids(worker.clone(), pool.clone(), pending::<()>()));
    for name in ["one", "two"] {
        tokio::spawn(queue::run_ids(worker.clone(), pool.clone(), name));
    }
    let count = |which: &str| {
        let query = format!("SELECT count(*) FROM apalis.jobs WHERE status {which}");
        server.client(&["-c", &query]).parse::<u32>().unwrap()
    };
    wait_until("all is done", || told.lock().unwrap().len() >= 60 && count("<> 'Done'") == 0);

    assert!(count("= 'Done'") >= 90);
    for numbers in [runs, told] {
        numbers.lock().unwrap().sort_unstable();
        assert_eq!(*numbers.lock().unwrap(), Vec::from_iter(0..60));
    }
}
