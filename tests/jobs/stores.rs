//! Every store against one suite, and jobs that an earlier release has stored.

use std::path::Path;
use std::time::Duration;

use funccall::audit::AuditSink;
use funccall::postgres::PostgresStore;
use funccall::sqlite::SqliteStore;
use funccall::store::{MemoryRecords, RecordStore};
use funccall::{Approval, Caller, ErrorCode, JobQuery, JobState, Registry, RegistryBuilder};
use serde_json::json;

use super::shop::*;
use crate::common::servers::Server;
use crate::common::*;

async fn suite(store: impl RecordStore + Clone) {
    let builder = Registry::builder().record_store(store.clone()).store_timeout(secs(60));
    let shop = Shop::on(builder, World::default());
    let odd = format!("\0'{}", "é".repeat(3000));
    let mut ids = Vec::new();
    for (tenant, caller, count) in
        [("acme", "alice", 6), ("acme", "bob", 1), (&odd, &odd, 2), ("", "nomad", 1)]
    {
        let caller = Caller::new(caller).with_tenant(tenant).with_permissions(["use"]);
        let toolbox = shop.registry.toolbox(&caller).with_jobs(&odd);
        for bytes in 0..count {
            ids.push(job_id(&toolbox, "report", json!({"seconds": 0, "bytes": bytes})).await);
        }
    }
    ids.push(shop.start("close", 0).await);

    let (mut listed, mut query) = (Vec::new(), JobQuery::new().with_limit(4));
    loop {
        let page = shop.operator().jobs(&query).await.unwrap();
        listed.extend(page.items().iter().cloned());
        let Some(next) = page.next() else { break };
        query = query.with_cursor(next);
    }
    assert!(
        listed.len() == 11
            && listed.is_sorted_by(|a, b| (a.created_at(), a.id()) < (b.created_at(), b.id()))
    );
    let acme = JobQuery::new().with_tenant("acme");
    for (query, count) in [
        (acme.clone(), 8),
        (acme.clone().with_limit(5), 5),
        (acme.clone().with_caller("bob"), 1),
        (acme.clone().with_states([JobState::Held]), 1),
        (acme.clone().with_states([]), 0),
        (JobQuery::new().with_tenant(&odd).with_caller(&odd), 2),
        (JobQuery::new().with_tenant(""), 1),
        (JobQuery::new().with_caller("alice"), 7),
    ] {
        assert_eq!(
            [store.count_jobs(&query).await.unwrap(), store.list_jobs(&query).await.unwrap().len()],
            [count; 2],
            "{query:?}"
        );
    }
    let bytes: usize =
        store.list_jobs(&acme).await.unwrap().iter().map(|record| record.body().len()).sum();
    assert_eq!(store.job_bytes(&acme).await.unwrap(), bytes as u64);

    let due = store.take_due_jobs(3, Duration::from_secs(3600)).await.unwrap();
    let tenants = due[..3]
        .iter()
        .map(|record| record.body().parse::<serde_json::Value>().unwrap()["tenant"].to_string());
    assert_eq!(tenants.collect::<std::collections::HashSet<_>>().len(), 3, "each has a turn");

    shop.approve().await;
    shop.work().await;
    // A store that hides what it has given still has those three.
    assert_eq!(shop.told().len(), if due.len() == 3 { 8 } else { 11 });
    for id in &ids {
        shop.worker().run_job(id).await.unwrap();
    }
    assert_eq!((shop.told().len(), shop.world.runs.count()), (11, 11));
    assert!(store.take_due_jobs(9, secs(1)).await.unwrap().is_empty());
    assert_eq!(shop.result(&ids[10]).await.unwrap(), "Closed.");
    let delivered =
        store.list_jobs(&acme.clone().with_states([JobState::Delivered])).await.unwrap();
    let without_results: usize = delivered.iter().map(|record| record.body().len()).sum();
    assert!(store.job_bytes(&acme).await.unwrap() > without_results as u64);
}

#[tokio::test]
async fn memory_sqlite_and_a_users_own_store_agree() {
    suite(MemoryRecords::new()).await;
    suite(FakeStore::instant()).await;
    let folder = tempfile::tempdir().unwrap();
    suite(SqliteStore::open(folder.path().join("jobs.db")).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_agrees() {
    let server = Server::postgres();
    suite(PostgresStore::connect(&server.url()).await.unwrap()).await;
}

/// The app that wrote `fixtures/jobs-v1`. Everything in it lasts 40 years.
fn released(store: impl RecordStore + AuditSink, runs: &Runs) -> RegistryBuilder {
    let ttl = secs(40 * 365 * 24 * 3600);
    let tool =
        |name| echo(name, json!({"type": "object"}), runs).access(funccall::Access::signed_in());
    let stuck =
        funccall::DynamicTool::builder("stuck", "Hang.", json!({"type": "object"}), |_, _| {
            std::future::pending::<Result<(), funccall::ToolError>>()
        });
    Registry::builder()
        .store(store)
        .job_ttl(ttl)
        .result_ttl(ttl)
        .tool(tool("ship").background().timeout(secs(60)).build())
        .tool(tool("pay").approval(Approval::default().ttl(ttl)).build())
        .tool(stuck.public().background().timeout(secs(60)).build())
}

async fn has_a_job_in_each_state(store: impl RecordStore + AuditSink) {
    let runs = Runs::default();
    let registry = released(store, &runs).store_timeout(secs(60)).build().unwrap();
    let alice = registry.toolbox(&user("alice", &[])).with_jobs("chat");
    let jobs = alice.jobs().await.unwrap();
    let states = Vec::from_iter(jobs.iter().map(|job| job.state().as_str()));
    assert_eq!(states, ["delivered", "running", "finished", "held", "ready"]);
    assert_eq!(said(&alice.job(jobs[0].id()).await.unwrap().unwrap()), r#"{"n":1}"#);
    assert_eq!(job_id(&alice, "ship", json!({"n": 4})).await, jobs[4].id());

    alice.approve(jobs[3].request_id().unwrap()).await.unwrap();
    let mut told = funccall::testing::run_jobs(&registry).await;
    told.sort_by_key(|job| job.created_at());
    let outcomes = Vec::from_iter(told.iter().map(|job| job.outcome().unwrap()));
    assert_eq!(
        outcomes,
        [Err(ErrorCode::OutcomeUnknown), Err(ErrorCode::Forbidden), Ok(()), Ok(())]
    );
    assert_eq!((runs.count(), registry.unknown_outcomes().await.unwrap().len()), (2, 1));
}

fn fixture(file: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/jobs-v1").join(file)
}

#[tokio::test]
async fn sqlite_opens_stored_jobs() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(fixture("sqlite.db"), folder.path().join("jobs.db")).unwrap();
    has_a_job_in_each_state(SqliteStore::open(folder.path().join("jobs.db")).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_opens_stored_jobs() {
    let server = Server::postgres();
    server.client(&["-v", "ON_ERROR_STOP=1", "-f", fixture("postgres.sql").to_str().unwrap()]);
    has_a_job_in_each_state(PostgresStore::connect(&server.url()).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_tables_from_before_jobs_take_jobs() {
    let (server, folder) = (Server::postgres(), tempfile::tempdir().unwrap());
    let (dump, file) = (fixture("../store-v2/postgres.sql"), folder.path().join("jobs.db"));
    server.client(&["-v", "ON_ERROR_STOP=1", "-f", dump.to_str().unwrap()]);
    std::fs::copy(fixture("../store-v2/sqlite.db"), &file).unwrap();
    let url = server.url();
    let (postgres, _) =
        tokio::try_join!(PostgresStore::connect(&url), PostgresStore::connect(&url)).unwrap();
    let sqlite = SqliteStore::open(file).await.unwrap();
    for builder in [Registry::builder().store(postgres), Registry::builder().store(sqlite)] {
        let shop = Shop::on(builder, World::default());
        shop.start("export", 0).await;
        shop.work().await;
        assert_eq!(shop.news(), ["chat: Exported."]);
    }
}

/// Left to itself, the planner makes a worker ten times slower beside 100,000 finished jobs.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_is_told_to_use_the_indexes_and_to_compile_nothing() {
    let server = Server::postgres();
    let store = PostgresStore::connect(&server.url()).await.unwrap();
    let are_off = ["enable_seqscan", "enable_bitmapscan", "jit"]
        .map(|setting| format!("current_setting('{setting}') = 'off'"))
        .join(" AND ");
    server.client(&["-c", &format!("ALTER TABLE funccall_records_v2 ADD CHECK ({are_off})")]);
    let shop = Shop::on(Registry::builder().store(store).store_timeout(secs(60)), World::default());
    let id = job_id(&shop.alice(), "report", json!({"seconds": 0})).await;
    shop.work().await;
    assert_eq!(shop.alice().job(&id).await.unwrap().unwrap().state(), JobState::Delivered);
}
