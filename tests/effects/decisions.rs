//! A person's decision while the store fails: they are told the truth, and it has its event.

use funccall::{ErrorCode, ToolError, Toolbox};
use tokio::time::{sleep, timeout};

use super::till::*;
use crate::common::*;

async fn decide(toolbox: &Toolbox, how: &str, id: &str) -> Result<(), ToolError> {
    match how {
        "approved" => toolbox.approve(id).await.map(drop),
        "rejected" => toolbox.reject(id, "No.").await.map(drop),
        _ => toolbox.withdraw(id).await.map(drop),
    }
}

/// The `place`th operation of the decision meets the fault, and its future is dropped after `patience`.
async fn is_told_the_truth(till: Till, how: &str, place: usize, fault: Fault, patience: u64) {
    let case = format!("{} {how} {place} {fault:?} {patience}", till.has_transactions);
    let registry = till.builder(till.tool(0).held()).store_timeout(ms(100)).build().unwrap();
    let toolbox = registry.toolbox(&alice());
    let held = pay(&toolbox, "A").await.unwrap_err();
    let mut seen = 0..;
    till.stores.script(move |_| (seen.next() == Some(place)).then_some(fault));
    let told = timeout(ms(patience), decide(&toolbox, how, held.approval().unwrap().id())).await;
    sleep(ms(120_000)).await;

    let holds = till.stores.records(how).await == 1;
    let events = till.stores.trail().iter().filter(|event| event["kind"] == how).count();
    assert!(!holds || events > 0, "{case}: it holds with no event");
    assert!(holds || events == 0 || !till.has_transactions, "{case}: an event of nothing");
    match told {
        Ok(Ok(())) => assert!(holds, "{case}"),
        Ok(Err(error)) if error.code() == ErrorCode::OutcomeUnknown => {
            // A second look finds a write that has landed.
            assert!(!holds || matches!(fault, Fault::Late(_)), "{case}");
        }
        Ok(Err(error)) => assert!(!holds, "{case}: {error}"),
        Err(_) => {}
    }
}

#[tokio::test(start_paused = true)]
async fn a_decision_is_never_denied_and_never_lacks_its_event() {
    use Fault::*;
    for how in ["approved", "rejected", "withdrawn"] {
        for fault in [Refused, Failed, Hung, AnswerLost, NoAnswer, SlowAnswer(300), Late(300)] {
            for place in 0..4 {
                for patience in [1, 3, 5, 600_000] {
                    let till = Till { has_transactions: true, ..Till::default() };
                    is_told_the_truth(till, how, place, fault, patience).await;
                }
                is_told_the_truth(Till::default(), how, place, fault, 600_000).await;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_events_that_a_sink_elsewhere_missed_are_delivered_by_another_replica() {
    let (till, sink) = (Till { has_transactions: true, ..Till::default() }, FakeStore::default());
    let replica = || till.builder(till.tool(0).held()).audit(sink.clone()).build().unwrap();
    sink.always(Fault::Failed);
    let toolbox = replica().toolbox(&alice());
    approve(&toolbox, "A").await;
    // This decision also ends a job.
    let held = pay(&toolbox.clone().with_jobs("chat"), "B").await.unwrap_err();
    decide(&toolbox, "rejected", held.approval().unwrap().id()).await.unwrap();
    sleep(ms(1000)).await;
    sink.heal();
    let survivors = [replica(), replica()];
    for survivor in &survivors {
        survivor.toolbox(&alice()).list().await.unwrap();
    }
    sleep(ms(60_000)).await;
    let trail = sink.trail();
    let mut kinds: Vec<_> = trail.iter().filter_map(|event| event["kind"].as_str()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["approved", "finished", "rejected"]);
    assert_eq!(till.stores.records("undelivered").await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_approved_write_that_has_started_runs_to_its_end_and_no_answer_denies_it() {
    let till = Till::default();
    let registry = till.builder(till.tool(100).held()).build().unwrap();
    let toolbox = registry.toolbox(&alice());
    let held = pay(&toolbox, "A").await.unwrap_err();
    let request = held.approval().unwrap();
    toolbox.approve(request.id()).await.unwrap();
    let resume = || toolbox.resume(funccall::Format::Anthropic, request.call().unwrap());
    assert!(timeout(ms(50), resume()).await.is_err());

    let turn = resume().await.unwrap();
    let again = turn.results().next().unwrap().1.unwrap_err();
    for error in [again, &pay(&toolbox, "A").await.unwrap_err()] {
        assert!(!says(error, "has not run") && !says(error, "nothing was done"), "{error}");
    }
    registry.drain().await;
    assert_eq!(Vec::from_iter(till.runs().iter().map(|run| run.ended.is_some())), [true]);
    let is_success =
        |event: &&serde_json::Value| event["kind"] == "settled" && event["error"].is_null();
    assert_eq!(till.stores.trail().iter().filter(is_success).count(), 1);
}
