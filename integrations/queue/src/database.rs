//! A PostgreSQL server of our own, as the main tests start it.

#[allow(dead_code)]
#[path = "../../../tests/common/servers.rs"]
mod servers;

use std::process::Command;
use std::time::{Duration, Instant};

pub use self::servers::Server;

fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
