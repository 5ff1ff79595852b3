//! An upgrade, with the released crates and today's in one program. `.ci/released` builds it.

#[path = "../../common/mod.rs"]
mod common;
#[path = "../../stores/servers.rs"]
#[allow(dead_code)]
mod servers;
#[path = "../../stores/urls.rs"]
mod urls;
mod workflow;

mod old {
    use released as library;
    include!("replica.rs");
}

mod new {
    use funccall as library;
    include!("replica.rs");
}

use common::*;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use servers::Server;

/// The app before and after its tools gained a secret, which changes the kind of their digests.
#[derive(Clone, Copy, Debug)]
enum App {
    Plain,
    WithPin,
}

const APPS: [App; 2] = [App::Plain, App::WithPin];

/// What a call came to, in terms that both versions share.
#[derive(Debug, PartialEq)]
enum Outcome {
    Ran(String),
    Replayed(String),
    /// With the request's id.
    Held(String),
    /// With the error's code.
    Refused(String),
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Invoice {
    id: String,
    cents: u64,
}

/// A replica of each version, on one store.
struct Pair {
    old: old::Replica,
    new: new::Replica,
    runs: Runs,
}

impl Pair {
    async fn start(store: &str, old: App, new: App) -> Self {
        let runs = Runs::default();
        let old = old::Replica::start(store, old, &runs).await;
        Self { old, new: new::Replica::start(store, new, &runs).await, runs }
    }
}

fn sqlite(folder: &tempfile::TempDir) -> String {
    folder.path().join("records.db").display().to_string()
}

fn refused(code: &str) -> Outcome {
    Outcome::Refused(code.into())
}

#[track_caller]
fn held(outcome: Outcome) -> String {
    let Outcome::Held(id) = outcome else { panic!("not held: {outcome:?}") };
    id
}

#[track_caller]
fn replay_of(outcome: Outcome) -> Outcome {
    let Outcome::Ran(result) = outcome else { panic!("did not run: {outcome:?}") };
    Outcome::Replayed(result)
}

#[tokio::test]
async fn a_released_manifest_passes_check() {
    let folder = tempfile::tempdir().unwrap();
    for app in APPS {
        let pair = Pair::start(&sqlite(&folder), app, app).await;
        pair.new.registry.manifest().check(&pair.old.registry.manifest().to_string()).unwrap();
    }
    let changed = Pair::start(&sqlite(&folder), App::Plain, App::WithPin).await;
    changed
        .new
        .registry
        .manifest()
        .check(&changed.old.registry.manifest().to_string())
        .unwrap_err();
}

async fn runs_once_in_turn(pair: &Pair, name: &str) {
    let invoice = |part: &str, cents: u64| json!({"id": format!("{name} {part}"), "cents": cents});
    let Pair { old, new, runs } = pair;

    let first = old.call("pay", &invoice("old first", 5)).await;
    assert_eq!(new.call("pay", &invoice("old first", 5)).await, replay_of(first));
    assert_eq!(new.call("pay", &invoice("old first", 6)).await, refused("conflict"));
    let first = new.call("pay", &invoice("new first", 5)).await;
    assert_eq!(old.call("pay", &invoice("new first", 5)).await, replay_of(first));
    assert_eq!(old.call("pay", &invoice("new first", 6)).await, refused("conflict"));

    old.call("pay", &invoice("old lost", 0)).await;
    assert_eq!(new.call("pay", &invoice("old lost", 0)).await, refused("outcome_unknown"));
    new.call("pay", &invoice("new lost", 0)).await;
    assert_eq!(old.call("pay", &invoice("new lost", 0)).await, refused("outcome_unknown"));
    assert_eq!(runs.count(), 4);
}

async fn runs_once_in_a_race(pair: &Pair, name: &str) {
    for round in 0..20 {
        let invoice = json!({"id": format!("{name} race {round}"), "cents": 5});
        let before = pair.runs.count();
        // Each side gets a head start in some rounds.
        let on_old = async {
            tokio::time::sleep(ms(round % 4)).await;
            join_all([(); 2].map(|()| pair.old.call("pay", &invoice))).await
        };
        let on_new = async {
            tokio::time::sleep(ms(round % 5)).await;
            join_all([(); 2].map(|()| pair.new.call("pay", &invoice))).await
        };
        let (on_old, on_new) = tokio::join!(on_old, on_new);
        let outcomes: Vec<_> = on_old.into_iter().chain(on_new).collect();
        let replays = outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Replayed(_)));
        assert_eq!((pair.runs.count() - before, replays.count()), (1, 3), "{outcomes:?}");
    }
}

async fn a_keyed_call_never_runs_on_both(store: &str) {
    for app in APPS {
        let pair = Pair::start(store, app, app).await;
        runs_once_in_turn(&pair, &format!("{app:?}")).await;
        runs_once_in_a_race(&pair, &format!("{app:?}")).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_keyed_call_never_runs_on_both_with_sqlite() {
    a_keyed_call_never_runs_on_both(&sqlite(&tempfile::tempdir().unwrap())).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_keyed_call_never_runs_on_both_with_postgres() {
    a_keyed_call_never_runs_on_both(&Server::postgres().url()).await;
}

#[tokio::test]
async fn a_released_record_with_a_secret_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let Pair { old, new, runs } = Pair::start(&sqlite(&folder), App::WithPin, App::WithPin).await;
    let invoice = |pin: &str| json!({"id": "A", "cents": 5, "pin": pin});
    let first = old.call("pay", &invoice("1234")).await;
    assert_eq!(new.call("pay", &invoice("1234")).await, replay_of(first));
    assert_eq!((new.call("pay", &invoice("4321")).await, runs.count()), (refused("conflict"), 1));
}

#[tokio::test]
async fn a_released_key_is_found_after_its_digest_changed_kind() {
    for (before, after) in [(App::Plain, App::WithPin), (App::WithPin, App::Plain)] {
        let folder = tempfile::tempdir().unwrap();
        let pair = Pair::start(&sqlite(&folder), before, after).await;
        let Pair { old, new, runs } = &pair;
        let invoice = |id: &str, cents: u64| json!({"id": id, "cents": cents});
        let first = old.call("pay", &invoice("paid", 5)).await;
        assert_eq!(new.call("pay", &invoice("paid", 5)).await, replay_of(first));
        assert_eq!(new.call("pay", &invoice("paid", 6)).await, refused("conflict"));
        old.call("pay", &invoice("lost", 0)).await;
        assert_eq!(new.call("pay", &invoice("lost", 0)).await, refused("outcome_unknown"));
        assert_eq!(runs.count(), 2);
    }
}

/// Requests that the released replica stored: one approved, one rejected, and one that waits.
async fn finds_released_requests(old: App, new: App, arguments: fn(u8) -> Value) {
    let folder = tempfile::tempdir().unwrap();
    let Pair { old, new, runs } = Pair::start(&sqlite(&folder), old, new).await;
    let [approved, rejected, waiting] = [1, 2, 3].map(arguments);
    old.approve(&held(old.call("close", &approved).await)).await;
    old.reject(&held(old.call("close", &rejected).await)).await;
    let request = held(old.call("close", &waiting).await);

    assert_eq!(new.call("close", &approved).await, Outcome::Ran("1".into()));
    held(old.call("close", &approved).await);
    assert_eq!(new.call("close", &rejected).await, refused("forbidden"));
    assert_eq!(held(new.call("close", &waiting).await), request);
    new.approve(&request).await;
    assert_eq!(old.call("close", &waiting).await, Outcome::Ran("3".into()));
    held(new.call("close", &waiting).await);
    assert_eq!(runs.count(), 2);
}

#[tokio::test]
async fn released_approvals_and_rejections_are_found() {
    for app in APPS {
        finds_released_requests(app, app, |account| json!({"account": account})).await;
        finds_released_requests(app, app, |account| json!({"account": account, "note": null}))
            .await;
    }
    let with_pin = |account| json!({"account": account, "pin": "1234"});
    finds_released_requests(App::WithPin, App::WithPin, with_pin).await;
}

#[tokio::test]
async fn released_requests_are_found_after_a_tool_gains_its_first_secret() {
    let folder = tempfile::tempdir().unwrap();
    let Pair { old, new, .. } = Pair::start(&sqlite(&folder), App::Plain, App::WithPin).await;
    let [approved, rejected] = [1, 2].map(|account| json!({"account": account}));
    old.approve(&held(old.call("close", &approved).await)).await;
    old.reject(&held(old.call("close", &rejected).await)).await;
    assert_eq!(new.call("close", &approved).await, Outcome::Ran("1".into()));
    held(old.call("close", &approved).await);
    assert_eq!(new.call("close", &rejected).await, refused("forbidden"));
}

#[tokio::test]
async fn a_released_rejection_holds_when_an_absent_option_is_sent_as_null() {
    for app in APPS {
        let folder = tempfile::tempdir().unwrap();
        let Pair { old, new, .. } = Pair::start(&sqlite(&folder), app, app).await;
        old.reject(&held(old.call("close", &json!({"account": 1})).await)).await;
        let respelt = json!({"account": 1, "note": null});
        assert_eq!(new.call("close", &respelt).await, refused("forbidden"));
    }
}

#[tokio::test]
async fn a_released_replica_finds_todays_approvals_and_rejections() {
    for app in APPS {
        let folder = tempfile::tempdir().unwrap();
        let Pair { old, new, .. } = Pair::start(&sqlite(&folder), app, app).await;
        let [approved, rejected] = [json!({"account": 1}), json!({"account": 2, "note": null})];
        new.approve(&held(new.call("close", &approved).await)).await;
        new.reject(&held(new.call("close", &rejected).await)).await;
        assert_eq!(old.call("close", &approved).await, Outcome::Ran("1".into()));
        assert_eq!(old.call("close", &rejected).await, refused("forbidden"));
    }
}

#[tokio::test]
async fn a_released_replica_obeys_no_controls_and_works_beside_them() {
    let folder = tempfile::tempdir().unwrap();
    let pair = Pair::start(&sqlite(&folder), App::Plain, App::Plain).await;
    let store = funccall::sqlite::SqliteRecords::open(sqlite(&folder)).await.unwrap();
    let builder =
        funccall::Registry::builder().tool(echo("pay", json!({}), &pair.runs).auth().build());
    let registry = builder.record_store(store).shared_controls().build().unwrap();
    let controls = registry.controls(
        &funccall::Caller::new("olga").with_permissions(["funccall:switch", "funccall:plan"]),
    );
    controls.disable(funccall::Switch::tool("pay"), "The bank is down.").await.unwrap();
    controls.set_plan("default", funccall::Plan::new().rate_limit("1/day")).await.unwrap();

    runs_once_in_turn(&pair, "beside controls").await;
    held(pair.old.call("close", &json!({"account": 1})).await);
    assert_eq!(pair.old.registry.approvals().await.unwrap().len(), 1);
    assert_eq!(pair.old.registry.unknown_outcomes().await.unwrap().len(), 2);
    assert_eq!(
        code(&registry.toolbox(&user("alice", &["pay"])), "pay", "{}").await,
        Err(funccall::ErrorCode::Unavailable)
    );
}

/// Today's store is held to the same table, in `tests/stores`.
#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn the_table_of_urls_is_true_of_the_release() {
    urls::check(async |url| released::postgres::PostgresRecords::connect(url).await.map(drop))
        .await;
}
