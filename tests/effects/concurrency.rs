use funccall::ErrorCode::*;
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::bank::*;
use crate::common::*;

#[tokio::test(start_paused = true)]
async fn two_run_three_wait_in_order_within_the_deadline_and_the_rest_are_refused() {
    let (bank, start) = (Bank::default(), Instant::now());
    let alice = &bank.clerk("alice");
    let arrive = async |account: u64| {
        sleep(ms(account)).await;
        (
            code(alice, "balance", json!({"account": account})).await,
            start.elapsed().as_millis() / 50 * 50,
        )
    };
    let outcomes = join_all((0..6).map(arrive)).await;
    assert_eq!(
        outcomes,
        [
            (Ok(()), 100),
            (Ok(()), 100),
            (Ok(()), 200),
            (Ok(()), 200),
            (Err(Timeout), 250),
            (Err(RateLimited), 0)
        ]
    );
    assert_eq!(
        bank.runs.all().iter().map(|run| run[0].clone()).collect::<Vec<_>>(),
        [0, 1, 2, 3, 4]
    );
}

#[tokio::test(start_paused = true)]
async fn a_place_is_given_back_however_a_call_ends() {
    let bank = Bank::default();
    let alice = bank.clerk("alice");
    for ending in [Ending::Panic, Ending::Hang, Ending::Fail].repeat(3) {
        bank.ending.set(ending);
        call(&alice, "balance", json!({"account": 0})).await.unwrap_err();
        tokio::time::timeout(ms(20), call(&alice, "balance", json!({"account": 0})))
            .await
            .unwrap_err();
    }
    assert_eq!(bank.runs.count(), 18);
}
