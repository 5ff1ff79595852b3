//! Measures the memory of a process of its own, under a cap.

use std::process::Command;

use super::{succeeds, worker};

/// Runs this test again for `job`, in 256 MiB. It returns what that printed after `measured: `.
pub fn capped(job: &str) -> String {
    let (test, mut command) = (worker(job), Command::new("prlimit"));
    command.arg("--data=268435456").arg(test.get_program()).args(test.get_args());
    command.envs(test.get_envs().map(|(name, value)| (name, value.unwrap())));
    let printed = succeeds(&mut command);
    let (_, rest) = printed.split_once("measured: ").expect("it measured nothing");
    format!("{}\n", rest.lines().next().unwrap())
}

/// By how many bytes the process's peak, after `work`, is above its size before.
pub async fn peak_growth<T>(work: impl Future<Output = T>) -> (usize, T) {
    let before = resident("VmRSS:");
    let outcome = work.await;
    (resident("VmHWM:").saturating_sub(before), outcome)
}

pub fn resident(key: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}
