//! Random calls, approvals, timeouts, cancellations and store faults, against a simple reference.

use std::collections::HashMap;

use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::bank::*;
use crate::common::*;

/// What the rules allow, given the runs and approvals so far.
#[derive(Default)]
struct Reference {
    /// For each invoice, the run that may have moved money.
    paid: HashMap<String, usize>,
    approvals: HashMap<String, usize>,
    runs_seen: usize,
}

impl Reference {
    fn catch_up(&mut self, bank: &Bank, seed: u64) {
        for (at, run) in bank.runs.all().iter().enumerate().skip(self.runs_seen) {
            let (name, ending) =
                (run[0].as_str().or(run[0][1].as_str()).unwrap(), run[1].as_str().unwrap());
            assert!(!self.paid.contains_key(name), "seed {seed}: {name} ran twice");
            if !name.starts_with("small") {
                let left = self.approvals.entry(name.into()).or_default();
                assert!(*left > 0, "seed {seed}: {name} ran without an approval");
                *left -= usize::from(ending != "Transient");
            }
            if name != "account" && !matches!(ending, "Fail" | "Transient") {
                self.paid.insert(name.into(), at + 1);
            }
            self.runs_seen += 1;
        }
    }
}

/// Returns the number of runs and of replays.
async fn simulate(seed: u64) -> [usize; 2] {
    let (mut random, bank, mut reference) =
        (fastrand::Rng::with_seed(seed), Bank::default(), Reference::default());
    let replicas =
        [(); 2].map(|()| bank.builder().lease(ms(300)).store_timeout(ms(200)).build().unwrap());
    let mut calls = Vec::new();
    for _ in 0..300 {
        let replica = &replicas[random.usize(..2)];
        match random.u8(..10) {
            0 => bank.ending.set(
                random
                    .choice([
                        Ending::Fail,
                        Ending::Transient,
                        Ending::Internal,
                        Ending::Panic,
                        Ending::Hang,
                    ])
                    .unwrap(),
            ),
            1 => [&bank.records.fault, &bank.records.fault, &bank.limits.fault, &bank.trail.fault]
                [random.usize(..4)]
            .set(random.choice([Fault::Down, Fault::Hung, Fault::Unconfirmed]).unwrap()),
            2 | 3 => {
                [&bank.records.fault, &bank.limits.fault, &bank.trail.fault]
                    .iter()
                    .for_each(|fault| fault.set(Fault::None));
                bank.ending.set(Ending::Succeed);
            }
            4 => {
                for request in replica.approvals().await.unwrap_or_default() {
                    let arguments: serde_json::Value = request.arguments().parse().unwrap();
                    let name = arguments["invoice"].as_str().unwrap_or("account");
                    *reference.approvals.entry(name.into()).or_default() += 1;
                    let approver = if request.by().is_some() { "supervisor" } else { "alice" };
                    let _ =
                        replica.toolbox(&user(approver, &["approve"])).approve(request.id()).await;
                }
            }
            _ => {
                let (tool, name, arguments) = match random.u8(..9) {
                    n @ ..5 => (
                        "payout",
                        format!("small {n}"),
                        json!({"invoice": format!("small {n}"), "cents": 1}),
                    ),
                    n @ ..7 => (
                        "payout",
                        format!("large {n}"),
                        json!({"invoice": format!("large {n}"), "cents": 101}),
                    ),
                    _ => ("close", "account".into(), json!({"account": "account"})),
                };
                let mut patience =
                    || ms([random.u64(..12), random.u64(..150), 2000][random.usize(..3)]);
                let toolbox = replica
                    .toolbox(&user("alice", &TOOLS))
                    .with_deadline(Instant::now() + patience());
                let patience = patience();
                calls.push(tokio::spawn(async move {
                    (name, timeout(patience, call(&toolbox, tool, arguments)).await)
                }));
            }
        }
        sleep(ms([0, 1, 2, 30, 200][random.usize(..5)])).await;
        reference.catch_up(&bank, seed);
    }
    let mut replays = 0;
    for call in calls {
        let (name, outcome) = call.await.unwrap();
        reference.catch_up(&bank, seed);
        if let (Ok(Ok(output)), true) = (outcome, name != "account") {
            assert_eq!(
                output.json(),
                reference.paid[&name].to_string(),
                "seed {seed}: {name} got another run's result"
            );
            replays += usize::from(output.is_replay());
        }
    }
    tokio::join!(replicas[0].drain(), replicas[1].drain());
    reference.catch_up(&bank, seed);
    [reference.runs_seen, replays]
}

#[test]
fn nothing_runs_twice_or_unapproved() {
    let [runs, replays] =
        (0..120).map(|seed| paused(simulate(seed))).fold([0, 0], |a, b| [a[0] + b[0], a[1] + b[1]]);
    assert!(
        runs > 1000 && replays > 1000,
        "too little happened: {runs} runs and {replays} replays"
    );
}
