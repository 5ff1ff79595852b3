//! Ten minutes of calls, jobs and approvals through the gateway, while its upstream crashes and its
//! config changes. `SOAK_SECONDS` sets another length.
//!
//! It fails on the first request that gets no answer within 30 s, or a wrong one.

mod common;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use common::client::{Client, NEWEST, WITH_SESSIONS};
use common::{Running, TOKEN, own_path};
use funccall::BoxError;
use regex::Regex;
use serde_json::{Value, json};

/// What a call may get while its upstream is being started again.
const OUTAGE: [&str; 2] = ["unavailable", "outcome_unknown"];
const DONE: &str = "Refunded";
const FORM: &str = "sec-fetch-site: same-origin\r\n";

struct Soak {
    port: u16,
    until: Instant,
    counts: Mutex<BTreeMap<String, u64>>,
}

fn main() -> Result<(), BoxError> {
    if std::env::args().any(|argument| argument == "upstream") {
        return common::upstream();
    }
    let length =
        Duration::from_secs(std::env::var("SOAK_SECONDS").map_or(Ok(600), |text| text.parse())?);
    let folder = tempfile::tempdir()?;
    let gateway = Running::funccall(folder.path(), &config(0)?, "error")?;
    let soak =
        &Soak { port: gateway.port, until: Instant::now() + length, counts: Mutex::default() };
    std::thread::scope(|threads| {
        for at in 0..8 {
            let revision = [NEWEST, WITH_SESSIONS][at % 2];
            threads.spawn(move || {
                soak.repeat(Duration::from_millis(100), |turn| soak.converse(revision, at, turn))
            });
        }
        threads.spawn(|| soak.repeat(Duration::from_millis(100), |_| soak.approve()));
        threads.spawn(|| soak.repeat(Duration::from_secs(7), |_| soak.crash()));
        threads.spawn(|| soak.repeat(Duration::from_secs(3), |turn| change(folder.path(), turn)));
        for _ in 0..10 {
            sleep(length / 10);
            println!("{:.0} MiB", gateway.mebibytes().unwrap_or(f64::NAN));
        }
    });
    let log = std::fs::read_to_string(folder.path().join("log"))?;
    println!(
        "{} reloads, and {} files refused",
        log.matches("Reloaded ").count(),
        log.matches("Not reloaded").count()
    );
    let counts = soak.counts.lock().map_err(|_| "a client panicked")?;
    println!("{} requests: {counts:#?}", counts.values().sum::<u64>());
    Ok(())
}

/// Every fourth version has the upstream started again.
fn config(version: u64) -> Result<String, BoxError> {
    Ok(format!(
        r#"
        users.alice = {{ token = "${{TOKEN}}", permissions = ["shop"] }}
        users.bob = {{ token = "${{OTHER_TOKEN}}", permissions = ["approve"] }}
        [servers.shop]
        command = {}
        args = ["upstream", "{}"]
        tools = [
            {{ match = "quote", auth = "shop", read_only = true, rate_limit = "100000/s", tags = "v{version}" }},
            {{ match = "refund", auth = "shop", approval.by = "approve", idempotency = {{ key = "/order_id", per = "caller" }} }},
            {{ match = "report", auth = "shop", read_only = true, background = true, timeout = "10s" }},
            {{ match = "crash", auth = "shop" }},
        ]
        "#,
        own_path()?,
        version / 4
    ))
}

/// Every fifth has a mistake.
fn change(folder: &Path, turn: u64) -> Result<(), BoxError> {
    let text = if turn % 5 == 4 { config(turn)?.replace("auth", "auht") } else { config(turn)? };
    Ok(std::fs::write(folder.join("funccall.toml"), text)?)
}

impl Soak {
    fn repeat(&self, pause: Duration, work: impl Fn(u64) -> Result<(), BoxError>) {
        for turn in (0..).take_while(|_| Instant::now() < self.until) {
            if let Err(error) = work(turn) {
                eprintln!("The soak failed: {error}");
                std::process::exit(1);
            }
            sleep(pause);
        }
    }

    fn count(&self, what: String) -> Result<(), BoxError> {
        *self.counts.lock().map_err(|_| "a client panicked")?.entry(what).or_default() += 1;
        Ok(())
    }

    /// The answer must have one of the `expected` words, or else tell of an outage.
    fn call(
        &self,
        client: &mut Client,
        tool: &str,
        arguments: &Value,
        expected: &[&str],
    ) -> Result<String, BoxError> {
        let answer = client.call(tool, arguments)?;
        let outcome = expected.iter().chain(&OUTAGE).find(|words| answer.contains(**words));
        self.count(format!("{tool}: {}", outcome.ok_or_else(|| format!("{tool}: {answer}"))?))?;
        Ok(answer)
    }

    fn converse(&self, revision: &'static str, who: usize, turn: u64) -> Result<(), BoxError> {
        let mut client = Client::open(self.port, "/mcp", revision, TOKEN)?;
        let order = json!({"order_id": format!("A-{who}{turn}"), "amount_cents": 500});
        for _ in 0..20 {
            self.call(&mut client, "shop_quote", &order, &[DONE])?;
        }
        self.call(&mut client, "shop_quote", &json!({}), &["invalid_arguments"])?;
        let job = Regex::new("job_[0-9a-f]+")?;
        for (tool, expected) in [("shop_report", "job_"), ("shop_refund", "approval_required")] {
            let answer = self.call(&mut client, tool, &order, &[expected])?;
            // The approver has stopped.
            if Instant::now() + Duration::from_secs(5) > self.until {
                break;
            }
            if let Some(id) = job.find(&answer) {
                self.call(&mut client, "get_result", &json!({"id": id.as_str()}), &[DONE])?;
            }
        }
        client.close()
    }

    fn approve(&self) -> Result<(), BoxError> {
        let mut browser = Client::open(self.port, "/mcp", NEWEST, "none")?;
        let (head, _) =
            browser.send("POST", "/console?do=sign-in", FORM, &format!("token={TOKEN}-2"))?;
        let cookie = head.split("set-cookie: ").nth(1).and_then(|rest| rest.split(';').next());
        let headers = format!("{FORM}cookie: {}\r\n", cookie.ok_or("the sign-in failed")?);
        let (_, page) = browser.send("GET", "/console", &headers, "")?;
        for form in Regex::new(r#"action="([^"]*do=approve[^"]*)""#)?.captures_iter(&page) {
            let (head, _) = browser.send(
                "POST",
                &format!("/console{}", form[1].replace("&amp;", "&")),
                &headers,
                "",
            )?;
            if !head.starts_with("HTTP/1.1 303") {
                return Err(head.into());
            }
            self.count("an approval in the console".into())?;
        }
        Ok(())
    }

    fn crash(&self) -> Result<(), BoxError> {
        let mut client = Client::open(self.port, "/mcp", NEWEST, TOKEN)?;
        self.call(&mut client, "shop_crash", &json!({"order_id": "A-1", "amount_cents": 1}), &[])
            .map(drop)
    }
}
