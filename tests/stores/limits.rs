//! The one suite that every limit store passes.

use std::process::Command;
use std::sync::{Arc, Mutex};

use funccall::redis::RedisLimits;
use funccall::store::{Charge, LimitStore, MemoryLimits, Verdict};
use funccall::{BoxError, Budget, Caller, ErrorCode, Per, Registry, Toolbox};
use futures_util::future::join_all;
use serde_json::json;

use crate::common::*;
use crate::servers::{Server, free_port};

fn registry(store: impl LimitStore) -> Registry {
    let tool = |name| {
        echo(name, json!({"properties": {"n": {"type": "integer"}}}), &Runs::default()).public()
    };
    let budgets = tool("spend")
        .budget(Budget::new("100/day", "n"))
        .budget(Budget::new("150/day", "n").per(Per::Tenant));
    let tools = [
        tool("slow").rate_limit("20/day"),
        tool("quick").rate_limit("1/s"),
        tool("huge").budget(Budget::new("9000000000000/day", "n")),
        budgets,
    ];
    tools
        .into_iter()
        .fold(Registry::builder().limit_store(store), |builder, tool| builder.tool(tool.build()))
        .build()
        .unwrap()
}

/// Remembers what it was last asked for, as only a registry can make a charge.
#[derive(Clone)]
struct Watched<S> {
    store: S,
    last: Arc<Mutex<Vec<Charge>>>,
}

impl<S: LimitStore> LimitStore for Watched<S> {
    async fn take(&self, charges: &[Charge]) -> Result<Verdict, BoxError> {
        *self.last.lock().unwrap() = charges.into();
        self.store.take(charges).await
    }
}

/// One version of a tool, with a budget for each caller and a larger one for all.
fn version(store: &(impl LimitStore + Clone), rate: &str, caller: &str) -> Toolbox {
    let tool = echo("pay", json!({"properties": {"n": {"type": "integer"}}}), &Runs::default());
    let for_all = Budget::new("1000000/day", "n").per(Per::Tool);
    let tool = tool.public().budget(for_all).budget(Budget::new(rate, "n")).build();
    let registry = Registry::builder().limit_store(store.clone()).tool(tool).build().unwrap();
    registry.toolbox(&user(caller, &[]))
}

async fn pays(toolbox: &Toolbox, n: u64) -> bool {
    let outcome = code(toolbox, "pay", json!({"n": n})).await;
    assert!(matches!(outcome, Ok(()) | Err(ErrorCode::RateLimited)), "{outcome:?}");
    outcome.is_ok()
}

async fn has_exactly(toolbox: &Toolbox, left: u64) -> bool {
    pays(toolbox, left).await && !pays(toolbox, 1).await
}

async fn what_was_spent_stays_spent(store: impl LimitStore + Clone) {
    for (caller, old, spent, new, left) in [
        ("lowered", "1000/day", 100, "100/day", 0),
        ("lowered a little", "1000/day", 100, "300/day", 200),
        ("raised", "100/day", 100, "1000/day", 900),
        ("uneven", "777/day", 13, "91/day", 78),
    ] {
        assert!(pays(&version(&store, old, caller), spent).await);
        assert!(has_exactly(&version(&store, new, caller), left).await, "{caller}");
    }

    // Old and new replicas take turns during an upgrade, which must forgive nothing.
    let [high, low] = ["1000/day", "10/day"].map(|rate| version(&store, rate, "both"));
    assert!(pays(&high, 600).await);
    let wait = call(&low, "pay", json!({"n": 1})).await.unwrap_err().retry_after().unwrap();
    assert_eq!((wait.as_secs() + 1800) / 3600, 24, "one refill, and not 59 of them");
    assert!(has_exactly(&high, 400).await);

    // At the old rate this bucket would be full again, and forgotten, in three seconds.
    let [high, low] = ["28800/day", "1/day"].map(|rate| version(&store, rate, "slowed"));
    assert!(pays(&high, 1).await && !pays(&low, 1).await);
    tokio::time::sleep(ms(3100)).await;
    assert!(!pays(&low, 1).await);
}

async fn a_charge_is_given_back_up_to_the_capacity(store: impl LimitStore + Clone) {
    let watched = Watched { store: store.clone(), last: Arc::default() };
    for (caller, returns, rate, left) in [
        ("once", 1, "100/day", 70),
        ("too often", 3, "100/day", 100),
        ("after a change", 1, "200/day", 170),
    ] {
        let toolbox = version(&watched, "100/day", caller);
        assert!(pays(&toolbox, 30).await && pays(&toolbox, 50).await);
        let (charges, now) = (watched.last.lock().unwrap().clone(), version(&store, rate, caller));
        assert!(pays(&now, 0).await);
        for _ in 0..returns {
            store.give_back(&charges).await.unwrap();
        }
        assert!(has_exactly(&now, left).await, "{caller}");
    }
}

async fn suite(store: impl LimitStore + Clone) {
    what_was_spent_stays_spent(store.clone()).await;
    a_charge_is_given_back_up_to_the_capacity(store.clone()).await;
    let replicas = [registry(store.clone()), registry(store)];
    let [alice, elsewhere] =
        replicas.each_ref().map(|replica| replica.toolbox(&user("alice", &[])));
    let outcomes = join_all(
        (0..25).flat_map(|_| [code(&alice, "slow", "{}"), code(&elsewhere, "slow", "{}")]),
    )
    .await;
    assert_eq!(
        (
            outcomes.iter().flatten().count(),
            outcomes.iter().filter(|outcome| **outcome == Err(ErrorCode::RateLimited)).count()
        ),
        (20, 30)
    );
    for (tenant, id) in
        [("acme:alice", "{x}"), ("acme", "alice\n"), ("acme}", "alice"), ("", "acme:alice")]
    {
        assert_eq!(
            code(&replicas[0].toolbox(&Caller::new(id).with_tenant(tenant)), "slow", "{}").await,
            Ok(())
        );
    }

    let bob = replicas[1].toolbox(&user("bob", &[]));
    for (who, n, fits) in [
        (&alice, 60, true),
        (&elsewhere, 41, false),
        (&alice, 40, true),
        (&bob, 51, false),
        (&bob, 50, true),
        (&bob, 0, true),
        (&bob, 1, false),
    ] {
        assert_eq!(code(who, "spend", json!({"n": n})).await.is_ok(), fits, "{n}");
    }
    let wait = call(&alice, "spend", json!({"n": 50})).await.unwrap_err().retry_after().unwrap();
    assert_eq!(wait.as_secs().div_ceil(600), 72);
    for fits in [true, false] {
        assert_eq!(code(&alice, "huge", json!({"n": 9_000_000_000_000_u64})).await.is_ok(), fits);
    }

    call(&alice, "quick", "{}").await.unwrap();
    tokio::time::sleep(call(&alice, "quick", "{}").await.unwrap_err().retry_after().unwrap()).await;
    call(&alice, "quick", "{}").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn memory() {
    suite(MemoryLimits::new()).await;
}

#[tokio::test(start_paused = true)]
async fn a_debt_past_a_lowered_limit_is_forgiven_once_and_when_it_said() {
    let store = MemoryLimits::new();
    let [high, low] = ["1000/day", "10/day"].map(|rate| version(&store, rate, "alice"));
    assert!(pays(&high, 600).await);
    let wait = call(&low, "pay", json!({"n": 1})).await.unwrap_err().retry_after().unwrap();
    tokio::time::sleep(wait - ms(1000)).await;
    assert!(!pays(&low, 1).await);
    tokio::time::sleep(ms(1000)).await;
    assert!(has_exactly(&low, 10).await);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn redis() {
    let server = Server::redis(&[]);
    let store = RedisLimits::connect(&server.url()).await.unwrap();
    for prefix in ["one", "two"] {
        suite(store.clone().with_prefix(prefix)).await;
    }
    for key in server.client(&["keys", "*"]).lines() {
        assert!(
            (key.starts_with("one:") || key.starts_with("two:"))
                && server.client(&["pttl", key]) != "-1",
            "{key}"
        );
    }

    server.client(&["config", "resetstat"]);
    call(&registry(store).toolbox(&user("alice", &[])), "spend", json!({"n": 1})).await.unwrap();
    assert_has(
        server.client(&["info", "commandstats"]),
        &["evalsha:calls=1,", "time:calls=1,", "set:calls=2,"],
    );
    RedisLimits::connect(&format!("redis://127.0.0.1:{}", free_port())).await.unwrap_err();
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_paused_redis_charges_nothing_for_calls_that_never_ran() {
    let (server, runs) = (Server::redis(&[]), Runs::default());
    let tool = echo("pay", json!({"properties": {"n": {"type": "integer"}}}), &runs).public();
    let tool = tool.budget(Budget::new("50000/day", "n")).build();
    let store = RedisLimits::connect(&server.url()).await.unwrap();
    let registry = Registry::builder().limit_store(store).tool(tool).build().unwrap();
    let toolbox = registry.toolbox(&user("alice", &[]));
    assert!(pays(&toolbox, 10_000).await);

    server.signal("-STOP", false);
    for _ in 0..2 {
        let hasty = toolbox.clone().with_deadline(std::time::Instant::now() + ms(2000));
        assert_eq!(code(&hasty, "pay", json!({"n": 20_000})).await, Err(ErrorCode::Timeout));
    }
    server.signal("-CONT", false);
    registry.drain().await;
    assert_eq!(runs.count(), 1);
    assert!(pays(&toolbox, 40_000).await && !pays(&toolbox, 1000).await);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn redis_reads_a_bucket_of_version_1() {
    let server = Server::redis(&[]);
    let toolbox =
        registry(RedisLimits::connect(&server.url()).await.unwrap()).toolbox(&user("alice", &[]));
    let (key, bucket) = include_str!("../fixtures/v1/bucket.txt").trim().split_once('\n').unwrap();
    server.client(&["set", key, bucket]);
    assert_eq!(
        [code(&toolbox, "slow", "{}").await, code(&toolbox, "slow", "{}").await],
        [Ok(()), Err(ErrorCode::RateLimited)]
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn redis_cluster() {
    let nodes = Server::redis_cluster();
    suite(RedisLimits::connect_cluster([nodes[0].url()]).await.unwrap().with_prefix("{}")).await;
    assert!(nodes.iter().filter(|node| node.client(&["dbsize"]) != "0").count() > 1);
}

#[tokio::test]
#[ignore = "needs Redis and openssl"]
async fn redis_over_tls() {
    if let Some(url) = worker_job() {
        return suite(RedisLimits::connect(&url).await.unwrap()).await;
    }
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port().to_string());
    let [key, certificate] =
        ["key.pem", "certificate.pem"].map(|name| folder.path().join(name).display().to_string());
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    succeeds(Command::new("openssl").args(request.split(' ')).args([
        "-keyout",
        &key,
        "-out",
        &certificate,
    ]));
    let _server = Server::redis(&[
        "--tls-port",
        &port,
        "--tls-key-file",
        &key,
        "--tls-cert-file",
        &certificate,
        "--tls-auth-clients",
        "no",
    ]);
    let url = format!("rediss://127.0.0.1:{port}");
    assert_has(RedisLimits::connect(&url).await.unwrap_err().to_string(), &["certificate"]);
    assert_has(succeeds(worker(&url).env("SSL_CERT_FILE", &certificate)), &["1 passed"]);
}
