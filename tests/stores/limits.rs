//! The one suite that every limit store passes.

use std::process::Command;

use funccall::redis::RedisLimits;
use funccall::store::{LimitStore, MemoryLimits};
use funccall::{Budget, Caller, ErrorCode, Per, Registry};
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

async fn suite(store: impl LimitStore + Clone) {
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
    let nodes = [(); 3].map(|()| {
        Server::redis(&["--cluster-enabled", "yes", "--cluster-port", &free_port().to_string()])
    });
    let addresses = nodes.each_ref().map(|node| format!("127.0.0.1:{}", node.port));
    succeeds(
        Command::new("redis-cli")
            .args(["--cluster", "create"])
            .args(addresses)
            .arg("--cluster-yes"),
    );
    wait_until("the cluster is up", || {
        nodes.iter().all(|node| node.client(&["cluster", "info"]).contains("cluster_state:ok"))
    });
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
