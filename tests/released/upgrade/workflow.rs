//! Pages, caps and edits, beside a released replica that knows none of them.

use funccall::{ApprovalQuery, ErrorCode};
use serde_json::json;

use crate::common::*;
use crate::servers::Server;

mod old {
    use crate::common::Runs;

    /// Refund an order.
    #[released::tool(crate = released, auth(signed_in), approval(when = cents > 100, by = "approve"))]
    async fn refund(released::State(runs): released::State<Runs>, order: u8, cents: u64) {
        runs.note(serde_json::json!([order, cents]));
    }

    pub async fn alice(store: &str, runs: &Runs) -> released::Toolbox {
        let builder = released::Registry::builder().tools(released::tools!(self));
        let builder = if store.starts_with("postgres://") {
            builder.record_store(released::postgres::PostgresRecords::connect(store).await.unwrap())
        } else {
            builder.record_store(released::sqlite::SqliteRecords::open(store).await.unwrap())
        };
        let registry =
            builder.state(runs.clone()).store_timeout(super::ms(30_000)).build().unwrap();
        registry.toolbox(&released::Caller::new("alice").with_tenant("acme"))
    }
}

mod new {
    use crate::common::Runs;

    /// Refund an order.
    #[funccall::tool(auth(signed_in), approval(when = cents > 100, by = "approve", editable(cents)))]
    async fn refund(funccall::State(runs): funccall::State<Runs>, order: u8, cents: u64) {
        runs.note(serde_json::json!([order, cents]));
    }

    pub async fn registry(store: &str, runs: &Runs) -> funccall::Registry {
        let builder = funccall::Registry::builder().tools(funccall::tools!(self));
        let builder = if store.starts_with("postgres://") {
            builder.record_store(funccall::postgres::PostgresRecords::connect(store).await.unwrap())
        } else {
            builder.record_store(funccall::sqlite::SqliteRecords::open(store).await.unwrap())
        };
        let builder = builder.state(runs.clone()).store_timeout(super::ms(30_000));
        builder.max_pending_per_caller(3).build().unwrap()
    }
}

fn refund(order: u8, cents: u64) -> String {
    json!({"order": order, "cents": cents}).to_string()
}

/// A kept call, as the other release reads it.
fn reread<T: serde::de::DeserializeOwned>(call: impl serde::Serialize) -> T {
    serde_json::from_value(json!(call)).unwrap()
}

async fn share_a_store(store: &str) {
    let runs = Runs::default();
    let old = old::alice(store, &runs).await;
    let on_old =
        async |order, cents| old.call(released::Call::new("refund", refund(order, cents))).await;
    // One request is older than the indexes, and one is newer.
    let first = on_old(1, 900).await.unwrap_err().approval().unwrap().clone();
    let registry = new::registry(store, &runs).await;
    let [alice, boss] =
        [user("alice", &[]), user("boss", &["approve"])].map(|one| registry.toolbox(&one));
    let second = on_old(2, 900).await.unwrap_err().approval().unwrap().clone();
    let third =
        call(&alice, "refund", refund(3, 900)).await.unwrap_err().approval().unwrap().clone();
    let page = boss.approvals_page(&ApprovalQuery::new().with_caller("alice")).await.unwrap();
    assert_eq!(page.items().iter().flat_map(|request| request.editable()).count(), 3);
    assert_eq!(code(&alice, "refund", refund(4, 900)).await, Err(ErrorCode::RateLimited));

    // A released replica that starts now opens the store too.
    let restarted = old::alice(store, &runs).await;
    let edits: [(&str, funccall::Call, u64); 2] =
        [(first.id(), reread(first.call()), 50), (third.id(), reread(third.call()), 60)];
    for (id, kept, cents) in edits {
        boss.approve_with(id, &json!({"cents": cents}).to_string()).await.unwrap();
        for _ in 0..2 {
            let turn = restarted.resume(released::Format::Anthropic, &reread(&kept)).await.unwrap();
            let refusal = turn.results().next().unwrap().1.unwrap_err();
            assert_has(refusal.message(), &["An approver changed"]);
            assert!(!refusal.message().contains(&cents.to_string()));
            alice.resume(funccall::Format::Anthropic, &kept).await.unwrap();
        }
    }
    // Above `when`, the released replica can spend the approval, and then nobody else can.
    boss.approve_with(second.id(), r#"{"cents":500}"#).await.unwrap();
    on_old(2, 500).await.unwrap();
    alice.resume(funccall::Format::Anthropic, &reread(second.call())).await.unwrap();
    on_old(2, 500).await.unwrap_err();
    assert_eq!(runs.all(), [json!([1, 50]), json!([3, 60]), json!([2, 500])]);
}

#[tokio::test]
async fn with_sqlite() {
    share_a_store(&crate::sqlite(&tempfile::tempdir().unwrap())).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn with_postgres() {
    share_a_store(&Server::postgres().url()).await;
}
