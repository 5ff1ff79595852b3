//! Writes for a person. Servers' words pass through here, and must not drive the terminal.

use std::io::{self, Write};
use std::time::Duration;

use funccall::BoxError;
use tokio::time::{Instant, timeout};

use crate::config::Mistakes;

const PROGRESS_EVERY: Duration = Duration::from_secs(3);

pub fn print(text: impl AsRef<str>) {
    let _ = writeln!(io::stdout(), "{}", visible(text.as_ref()));
}

pub fn note(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", visible(text.as_ref()));
}

pub fn report(error: &BoxError) {
    note(if error.is::<Mistakes>() { error.to_string() } else { format!("error: {error}") });
}

/// Runs `work`, and says every few seconds that it is still waiting for `what`.
pub async fn with_progress<T>(what: &str, work: impl Future<Output = T>) -> T {
    let (start, mut work) = (Instant::now(), std::pin::pin!(work));
    loop {
        match timeout(PROGRESS_EVERY, &mut work).await {
            Ok(outcome) => return outcome,
            Err(_) => note(format!("Waiting for {what} ({} s)", start.elapsed().as_secs())),
        }
    }
}

/// Such as "1 tool" or "3 tools".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Spells out controls and invisible characters, in which a description could hide an order.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '"' | '\'' | '\\' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}
