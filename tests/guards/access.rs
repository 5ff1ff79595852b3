use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use funccall::ErrorCode::{
    Forbidden, Internal, InvalidArguments, Unauthenticated, Unavailable, UnknownTool,
};
use funccall::{
    BoxError, Call, Caller, Format, Guard, Need, Policy, Registry, RegistryBuilder, State, Subject,
    ToolError, Toolbox, tool,
};

use crate::common::*;

/// Reset.
#[tool(auth = "admin")]
async fn reset_stock(State(runs): State<Runs>) {
    runs.note("reset");
}

/// Own name.
#[tool(auth)]
async fn refund() {}

/// Both.
#[tool(auth(all("a", "b")))]
async fn both() {}

/// Either.
#[tool(auth(any("a", "b")))]
async fn either() {}

/// Anyone.
#[tool(public)]
async fn whoami(caller: Option<&Caller>) -> Option<String> {
    caller.map(|caller| caller.id().into())
}

async fn owns(caller: &Caller, owner: &str) -> Result<(), ToolError> {
    if caller.id() == owner { Ok(()) } else { Err(ToolError::forbidden("Not yours.")) }
}

async fn in_order(from: &u8, to: &u8, runs: &Runs) -> Result<(), ToolError> {
    assert!(*to < 200, "a check can panic too");
    runs.note("checked");
    if from <= to { Ok(()) } else { Err(ToolError::invalid_arguments("`from` is after `to`.")) }
}

/// Checked.
#[tool(auth(signed_in), check = owns(caller, owner), check = in_order(from, to, runs))]
async fn history(caller: &Caller, State(runs): State<Runs>, owner: String, from: u8, to: u8) {
    runs.note("ran");
}

fn builder(runs: &Runs) -> RegistryBuilder {
    Registry::builder().tools(funccall::tools!(self)).state(runs.clone())
}

async fn listed(toolbox: &Toolbox) -> String {
    toolbox.list().await.unwrap().iter().map(|tool| tool.name()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn listing_and_calling_agree_on_each_form_of_auth() {
    let registry = builder(&Runs::default()).build().unwrap();
    for (caller, expected) in [
        (Caller::anonymous().with_permissions(["a", "b", "refund"]), "whoami"),
        (user(" ", &["refund"]), "whoami"),
        (user("alice", &[]), "history whoami"),
        (user("alice", &["refund", "b"]), "either history refund whoami"),
        (user("alice", &["a", "b", "Refund", "*"]), "both either history whoami"),
    ] {
        let toolbox = registry.toolbox(&caller);
        assert_eq!(listed(&toolbox).await, expected);
        for name in ["both", "either", "refund", "whoami"] {
            let refusal = if caller.is_signed_in() { Forbidden } else { Unauthenticated };
            assert_eq!(
                code(&toolbox, name, "{}").await,
                if expected.contains(name) { Ok(()) } else { Err(refusal) }
            );
        }
    }
    assert_eq!(
        call(&registry.toolbox(&Caller::anonymous()), "whoami", "{}").await.unwrap().json(),
        "null"
    );
    assert_eq!(
        call(&registry.toolbox(&user("bob", &[])), "whoami", "{}").await.unwrap().text(),
        "bob"
    );
}

#[tokio::test]
async fn a_hidden_tool_is_not_callable_by_any_route() {
    let runs = Runs::default();
    let registry = builder(&runs).build().unwrap();
    for (permissions, expected) in [(&[][..], 0), (&["admin"][..], 2 + Format::ALL.len())] {
        let toolbox = registry.toolbox(&user("bob", permissions));
        let _ = call(&toolbox, "reset_stock", "{}").await;
        toolbox.call_all([Call::new("reset_stock", "{}")]).await;
        for &format in Format::ALL {
            let turn =
                toolbox.respond(format, &reply(format, &[("reset_stock", "{}")])).await.unwrap();
            assert_eq!(turn.messages()[0].to_string().contains("forbidden"), expected == 0);
        }
        assert_eq!(runs.count(), expected);
    }
}

#[tokio::test]
async fn a_near_miss_runs_nothing_and_suggests_only_what_the_caller_may_use() {
    let runs = Runs::default();
    let registry = builder(&runs).build().unwrap();
    for name in ["functions.reset_stock", "Reset_Stock", "reset_stok", "resetStock"] {
        let error =
            call(&registry.toolbox(&user("alice", &["admin"])), name, "{}").await.unwrap_err();
        assert_eq!((error.code(), error.status()), (UnknownTool, 404));
        assert_has(error.message(), &["Did you mean `reset_stock`?"]);
        let error = call(&registry.toolbox(&user("bob", &[])), name, "{}").await.unwrap_err();
        assert!(!error.message().contains("Did you mean"));
    }
    let error =
        call(&registry.toolbox(&user("bob", &[])), &"é\n".repeat(1 << 20), "{}").await.unwrap_err();
    assert!(error.message().len() < 300 && !error.message().contains('\n'));
    assert_eq!(runs.count(), 0);
}

#[tokio::test]
async fn only_binds_listing_and_calls_and_cannot_widen() {
    let all = builder(&Runs::default()).build().unwrap().toolbox(&user("alice", &["refund", "a"]));
    let some = all.only(["refund", "both"]).only(["refund", "either", "both"]);
    assert_eq!(listed(&some).await, "refund");
    assert_eq!(code(&some, "either", "{}").await, Err(UnknownTool));
    assert!(!call(&some, "eithr", "{}").await.unwrap_err().message().contains("either"));
    assert_eq!(code(&all, "either", "{}").await, Ok(()));
}

#[tokio::test]
async fn checks_run_in_order_after_validation_and_before_the_body() {
    let runs = Runs::default();
    let toolbox = builder(&runs).build().unwrap().toolbox(&user("alice", &[]));
    let refused =
        call(&toolbox, "history", r#"{"owner":"bob","from":1,"to":2}"#).await.unwrap_err();
    assert_eq!(
        (refused.code(), refused.guard(), refused.message()),
        (Forbidden, Some(Guard::Check), "Not yours.")
    );
    assert_eq!(
        code(&toolbox, "history", r#"{"owner":"alice","from":1}"#).await,
        Err(InvalidArguments)
    );
    assert_eq!(
        code(&toolbox, "history", r#"{"owner":"alice","from":1,"to":201}"#).await,
        Err(Internal)
    );
    assert_eq!(runs.count(), 0);
    assert_eq!(
        code(&toolbox, "history", r#"{"owner":"alice","from":3,"to":2}"#).await,
        Err(InvalidArguments)
    );
    assert_eq!(code(&toolbox, "history", r#"{"owner":"alice","from":1,"to":2}"#).await, Ok(()));
    assert_eq!(runs.all(), ["checked", "checked", "ran"]);
}

/// Does as the toolbox's extension says, and counts its queries.
struct Scripted(Arc<AtomicUsize>);

impl Policy for Scripted {
    async fn allows(&self, _: &Subject<'_>, _: &Need<'_>) -> Result<bool, BoxError> {
        unreachable!("every decision goes through `allows_each`")
    }

    async fn allows_each(
        &self,
        who: &Subject<'_>,
        needs: &[Need<'_>],
    ) -> Result<Vec<bool>, BoxError> {
        self.0.fetch_add(1, Ordering::SeqCst);
        match *who.extension::<&str>().unwrap() {
            "fail" => Err("database password wrong".into()),
            "hang" => std::future::pending().await,
            "panic" => panic!("policy bug"),
            "short" => Ok(Vec::new()),
            "everything" => Ok(vec![true; needs.len()]),
            held => Ok(needs.iter().map(|need| need.is_met_by(|name| name == held)).collect()),
        }
    }
}

#[tokio::test]
async fn a_policy_replaces_permissions_but_cannot_admit_the_anonymous() {
    let queries = Arc::new(AtomicUsize::new(0));
    let registry = builder(&Runs::default()).policy(Scripted(queries.clone())).build().unwrap();
    let toolbox = registry.toolbox(&user("alice", &["refund"])).with_extension("admin");
    assert_eq!(listed(&toolbox).await, "history reset_stock whoami");
    assert_eq!(queries.load(Ordering::SeqCst), 1);
    assert_eq!(code(&toolbox, "reset_stock", "{}").await, Ok(()));
    assert_eq!(code(&toolbox, "refund", "{}").await, Err(Forbidden));

    let guest = registry.toolbox(&Caller::anonymous()).with_extension("everything");
    assert_eq!(listed(&guest).await, "whoami");
    assert_eq!(code(&guest, "refund", "{}").await, Err(Unauthenticated));
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_cannot_decide_closes_the_tool() {
    let runs = Runs::default();
    let registry = builder(&runs).policy(Scripted(Arc::default())).build().unwrap();
    for fault in ["fail", "hang", "panic", "short"] {
        let (toolbox, start) = (
            registry.toolbox(&user("alice", &["admin"])).with_extension(fault),
            tokio::time::Instant::now(),
        );
        let error = call(&toolbox, "reset_stock", "{}").await.unwrap_err();
        assert_eq!((error.code(), error.guard()), (Unavailable, Some(Guard::Auth)), "{fault}");
        assert!(start.elapsed() <= ms(5000) && !error.to_json().contains("password"));
        assert_eq!(toolbox.list().await.unwrap_err().code(), Unavailable);
        assert_eq!(code(&toolbox, "whoami", "{}").await, Ok(()));
    }
    assert_eq!(runs.count(), 0);
}

#[test]
fn a_caller_holds_each_permission_whole_and_once() {
    let many = (0..1000).map(|number| format!("é{number}"));
    let caller = user("ann", &["b", "ab", "b"]).with_permissions(many.clone());
    assert!(many.clone().all(|name| caller.has_permission(&name)));
    assert!(!["", "a", "bab", "é", "é1000"].iter().any(|name| caller.has_permission(name)));
    assert_eq!(caller.permissions().take(3).collect::<Vec<_>>(), ["ab", "b", "é0"]);
    assert_eq!(caller.permissions().count(), 1002);
}
