use funccall::ErrorCode::*;
use funccall::{Caller, DynamicTool, ErrorCode, Registry};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::bank::*;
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

/// A tool that notes when it starts, in milliseconds, and then takes 100 of them.
fn slow(running: u32, queue: u32, starts: &Runs, epoch: Instant) -> DynamicTool {
    let starts = starts.clone();
    let body = move |_, arguments: Value| {
        starts.note(json!([arguments["label"], epoch.elapsed().as_millis() as u64]));
        async {
            sleep(ms(100)).await;
            Ok(())
        }
    };
    let schema = json!({"properties": {"label": {"type": "string"}}});
    DynamicTool::builder("slow", "Wait.", schema, body).public().concurrency(running, queue).build()
}

/// Calls `slow` with a label such as `a1 second`: tenant `a`, caller `1`. `-` is no tenant.
async fn send(registry: &Registry, label: &str) -> Result<(), ErrorCode> {
    let caller = Caller::new(&label[1..2]).with_tenant(label[..1].trim_matches('-'));
    code(&registry.toolbox(&caller), "slow", json!({"label": label})).await
}

/// Sends calls in order to a tool with one turn, and returns those that ran, in order.
async fn served(queue: u32, labels: &str) -> String {
    let (starts, labels) = (Runs::default(), labels.split(' '));
    let registry =
        Registry::builder().tool(slow(1, queue, &starts, Instant::now())).build().unwrap();
    let outcomes = join_all(labels.map(|label| send(&registry, label))).await;
    let refused = outcomes.iter().filter(|outcome| **outcome == Err(RateLimited)).count();
    assert_eq!(starts.count() + refused, outcomes.len());
    starts.all().iter().map(|start| start[0].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[tokio::test(start_paused = true)]
async fn tenants_take_turns_and_so_do_their_callers() {
    for (sent, ran) in [
        ("a1p a1q a1r a1s b1p b1q", "a1p a1q b1p a1r b1q a1s"),
        ("a1p a1q a1r a1s a2p a2q", "a1p a1q a2p a1r a2q a1s"),
        ("a1p a1q a2p a3p b1p b1q", "a1p a1q b1p a2p b1q a3p"),
        ("a1p a1q a2p -1p -1q -2p", "a1p a1q -1p -2p a2p -1q"),
    ] {
        assert_eq!(served(9, sent).await, ran);
    }
}

#[tokio::test(start_paused = true)]
async fn whoever_fills_the_queue_loses_their_last_calls_to_others() {
    for (queue, sent, ran) in [
        (3, "a1p a1q a1r a1s a1t b1p b1q b1r a1u", "a1p a1q b1p b1q"),
        (3, "a1p a1q a1r a1s a2p a2q a2r", "a1p a1q a2p a2q"),
        // Many callers give a tenant no larger share.
        (3, "a1p a2p a2q a3p b1p a4p a5p", "a1p a2p b1p a3p"),
        (1, "a1p a1q b1p c1p", "a1p b1p"),
        (2, "a1p b1p c1p d1p", "a1p b1p c1p"),
        (0, "a1p b1p", "a1p"),
    ] {
        assert_eq!(served(queue, sent).await, ran);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_floods_the_tool_starves_no_other() {
    let tool = slow(4, 16, &Runs::default(), Instant::now());
    let registry = &Registry::builder().tool(tool).build().unwrap();
    let flood = (0..2000).map(async |n| {
        sleep(ms(n * 4)).await;
        send(registry, &format!("a{}", n % 10)).await
    });
    let modest = (0..78).map(async |n| {
        sleep(ms(200 + n * 100)).await;
        let start = Instant::now();
        send(registry, "b1").await.map(|()| start.elapsed() <= ms(200))
    });
    let (flood, modest) = tokio::join!(join_all(flood), join_all(modest));
    assert!(flood.iter().filter(|outcome| outcome.is_err()).count() > 1500);
    assert_eq!(modest, [Ok(true); 78]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_its_call_never_saw_goes_to_the_next() {
    let tool = slow(1, 2, &Runs::default(), Instant::now());
    let registry = Registry::builder().tool(tool).build().unwrap();
    let [mut first, mut second, mut third] =
        ["a1", "b1", "c1"].map(|label| Box::pin(send(&registry, label)));
    for call in [&mut first, &mut second, &mut third] {
        assert!(futures_util::FutureExt::now_or_never(call).is_none());
    }
    first.await.unwrap();
    drop(second);
    assert_eq!(tokio::time::timeout(ms(1000), third).await, Ok(Ok(())));
}

#[tokio::test(start_paused = true)]
async fn the_calls_of_a_removed_tool_count_against_the_next_of_its_name() {
    // Two calls come before the change, and two after it.
    for (old, new, starts_at) in
        [(1, 1, [0, 100, 200, 300]), (2, 1, [0, 0, 100, 200]), (1, 3, [0, 10, 10, 100])]
    {
        for is_atomic in [false, true] {
            let (starts, epoch) = (Runs::default(), Instant::now());
            let registry = Registry::builder().tool(slow(old, 9, &starts, epoch)).build().unwrap();
            let two_calls = || join_all([send(&registry, "a1"), send(&registry, "a1")]);
            let change = async {
                sleep(ms(10)).await;
                // A version in between, with no limit, does not lose the count.
                let unlimited = echo("slow", json!({}), &starts).public().build();
                for tool in [unlimited, slow(new, 9, &starts, epoch)] {
                    if is_atomic {
                        assert!(registry.replace(tool).unwrap());
                    } else {
                        assert!(registry.remove("slow"));
                        registry.add(tool).unwrap();
                    }
                }
                two_calls().await
            };
            let (before, after) = tokio::join!(two_calls(), change);
            assert_eq!([before, after].concat(), [Ok(()); 4]);
            let times: Vec<_> = starts.all().iter().map(|start| start[1].clone()).collect();
            assert_eq!(times, starts_at, "from {old} to {new}");
        }
    }
}

#[tokio::test]
async fn replace_swaps_a_tool_in_one_step_or_changes_nothing() {
    let registry = Bank::default().replica();
    let tool = |name| echo(name, json!({}), &Runs::default()).public();
    let mut changes = registry.changes();
    assert!(!registry.replace(tool("a.b").build()).unwrap());
    assert!(changes.changed().await);
    for wrong in [tool("a.b").concurrency(0, 0), tool("a_b"), tool("refund")] {
        registry.replace(wrong.build()).unwrap_err();
    }
    std::thread::scope(|scope| {
        let swaps =
            scope.spawn(|| (0..500).all(|_| registry.replace(tool("a.b").build()).unwrap()));
        while !swaps.is_finished() {
            assert!(registry.schema("a.b").is_some());
        }
        assert!(swaps.join().unwrap());
    });
}

#[test]
fn all_run_time_tools_are_replaced_in_one_step_or_not_at_all() {
    let runs = Runs::default();
    let tool = |name: &str| echo(name, json!({"type": "object"}), &runs).public();
    let registry =
        Registry::builder().tool(tool("kept").build()).tool(tool("old").build()).build().unwrap();
    let wrong = [
        tool("a.b"),
        tool("kept"),
        tool("kept").defined_at("tools.toml:7"),
        tool("new").rate_limit("often"),
    ];
    let error = registry.replace_all(wrong.map(|tool| tool.build())).unwrap_err();
    assert_eq!(error.problems().len(), 2, "{error}");
    assert_has(error.to_string(), &["two tools are named `kept`", "tools.toml:7", "`often`"]);
    assert!(registry.schema("old").is_some() && registry.schema("a.b").is_none());

    std::thread::scope(|threads| {
        let replacing = threads.spawn(|| {
            for _ in 0..300 {
                registry.replace_all([tool("new").build(), tool("kept").build()]).unwrap();
            }
        });
        while !replacing.is_finished() {
            assert!(registry.schema("kept").is_some());
        }
    });
    assert!(registry.schema("old").is_none() && registry.schema("new").is_some());
}
