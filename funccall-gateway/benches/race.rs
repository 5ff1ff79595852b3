//! The gateway against `mcp-proxy` and FastMCP's proxy: added latency, calls a second, and memory.
//!
//! ```sh
//! cargo install mcp-proxy --version 0.6.0 --no-default-features --features protocol-2026-07-28
//! pip install fastmcp==4.2.11
//! cargo bench -p funccall-gateway --bench race
//! ```
//!
//! Each is its own program on loopback, in front of its own copy of one stdio server, and logs no
//! calls. For latency, one client calls each in turn, and that server directly. What a gateway
//! adds is its median less the direct one. Each turn has a new session.

mod common;

use std::io::{BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::time::{Duration, Instant};

use common::client::{Client, NEWEST, WITH_SESSIONS, call, line_of};
use common::{Running, TOKEN, own_path};
use funccall::BoxError;
use serde_json::{Value, json};

const TURNS: usize = 21;
const CALLS_IN_A_TURN: u64 = 50;
const CLIENTS: usize = 32;
const LOAD_TURNS: usize = 3;
const LOAD_TIME: Duration = Duration::from_secs(2);
const REVISIONS: [&str; 2] = [NEWEST, WITH_SESSIONS];

struct Side {
    name: &'static str,
    path: &'static str,
    tool: &'static str,
    running: Running,
}

fn main() -> Result<(), BoxError> {
    if std::env::args().any(|argument| argument == "upstream") {
        return common::upstream();
    }
    let folder = tempfile::tempdir()?;
    let sides = [
        funccall("funccall, guards only", folder.path(), "false")?,
        funccall("funccall, with the audit trail", folder.path(), "true")?,
        mcp_proxy(folder.path())?,
        fastmcp(folder.path())?,
    ];
    let mut at_rest = Vec::new();
    for side in &sides {
        side.timed(NEWEST, 1)?;
        at_rest.push(side.running.mebibytes()?);
    }
    let (mut direct, mut times) = (Vec::new(), vec![[Vec::new(), Vec::new()]; sides.len()]);
    for turn in 0..TURNS {
        direct.extend(directly()?);
        for at in (0..sides.len()).map(|at| (at + turn) % sides.len()) {
            for (revision, times) in REVISIONS.iter().zip(&mut times[at]) {
                times.extend(sides[at].timed(revision, CALLS_IN_A_TURN)?);
            }
        }
    }
    let mut rates = vec![[Vec::new(), Vec::new()]; sides.len()];
    for _ in 0..LOAD_TURNS {
        for (side, rates) in sides.iter().zip(&mut rates) {
            for (revision, rates) in REVISIONS.iter().zip(rates) {
                rates.push(side.calls_a_second(revision)?);
            }
        }
    }

    let direct = median(direct);
    println!("A direct call takes {direct:.0} µs. Each pair is {NEWEST}, then {WITH_SESSIONS}.\n");
    println!(
        "| Gateway | Added latency, µs | Calls a second, {CLIENTS} clients | At rest |\n|---|---|---|---|"
    );
    for (((side, times), rates), memory) in sides.iter().zip(times).zip(rates).zip(at_rest) {
        let ([new, old], [new_rate, old_rate]) =
            (times.map(|times| median(times) - direct), rates.map(median));
        println!(
            "| {} | {new:.0}, {old:.0} | {new_rate:.0}, {old_rate:.0} | {memory:.0} MiB |",
            side.name
        );
    }
    Ok(())
}

/// A write, behind a token, a permission, validation, a rate limit and a deadline.
fn funccall(name: &'static str, folder: &Path, store: &str) -> Result<Side, BoxError> {
    let config = format!(
        r#"
        store = {store}
        users.alice = {{ token = "${{TOKEN}}", permissions = ["refund"] }}
        [servers.shop]
        command = {}
        args = ["upstream"]
        tools = [{{ match = "refund", auth = "refund", rate_limit = "1000000/s", timeout = "30s" }}]
        "#,
        own_path()?
    );
    let folder = folder.join(store);
    std::fs::create_dir(&folder)?;
    Ok(Side {
        name,
        path: "/mcp",
        tool: "shop_refund",
        running: Running::funccall(&folder, &config, "warn")?,
    })
}

fn mcp_proxy(folder: &Path) -> Result<Side, BoxError> {
    let running = Running::start(|port| {
        let config = format!(
            r#"
            proxy = {{ name = "race", separator = "_", listen = {{ host = "127.0.0.1", port = {port} }} }}
            observability.log_level = "error"
            backends = [{{ name = "shop", transport = "stdio", command = {}, args = ["upstream"] }}]
            "#,
            own_path()?
        );
        std::fs::write(folder.join("proxy.toml"), config)?;
        let mut command = Command::new("mcp-proxy");
        command.current_dir(folder);
        Ok(command)
    })?;
    Ok(Side { name: "`mcp-proxy`, no guards", path: "/", tool: "shop_refund", running })
}

fn fastmcp(folder: &Path) -> Result<Side, BoxError> {
    let running = Running::start(|port| {
        let mut command = Command::new("python3");
        command
            .args(["-c", include_str!("../../tests/interop/fastmcp_proxy.py")])
            .arg(std::env::current_exe()?)
            .arg(port.to_string());
        command.current_dir(folder).env("FASTMCP_CHECK_FOR_UPDATES", "off");
        Ok(command)
    })?;
    Ok(Side { name: "FastMCP, no guards", path: "/mcp", tool: "refund", running })
}

fn arguments() -> Value {
    json!({"order_id": "A-1001", "amount_cents": 500})
}

impl Side {
    fn client(&self, revision: &'static str) -> Result<Client, BoxError> {
        Client::open(self.running.port, self.path, revision, TOKEN)
    }

    fn refund(&self, client: &mut Client) -> Result<(), BoxError> {
        match client.call(self.tool, &arguments())? {
            answer if answer.contains("Refunded 500.") => Ok(()),
            answer => Err(format!("{}: {answer}", self.name).into()),
        }
    }

    fn timed(&self, revision: &'static str, calls: u64) -> Result<Vec<f64>, BoxError> {
        let mut client = self.client(revision)?;
        let times = (0..calls).map(|_| micros(|| self.refund(&mut client))).collect();
        client.close()?;
        times
    }

    fn calls_a_second(&self, revision: &'static str) -> Result<f64, BoxError> {
        let clients: Vec<_> =
            (0..CLIENTS).map(|_| self.client(revision)).collect::<Result<_, _>>()?;
        let together = Barrier::new(CLIENTS);
        let rate = |mut client: Client| {
            together.wait();
            let (start, mut calls) = (Instant::now(), 0.0);
            while start.elapsed() < LOAD_TIME {
                self.refund(&mut client)?;
                calls += 1.0;
            }
            let rate = calls / start.elapsed().as_secs_f64();
            client.close().map(|()| rate)
        };
        std::thread::scope(|threads| {
            let all: Vec<_> =
                clients.into_iter().map(|client| threads.spawn(|| rate(client))).collect();
            all.into_iter().map(|one| one.join().map_err(|_| "a client panicked")?).sum()
        })
    }
}

fn directly() -> Result<Vec<f64>, BoxError> {
    let mut command = Command::new(std::env::current_exe()?);
    let mut child = command.arg("upstream").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) =
        child.stdin.take().zip(child.stdout.take()).ok_or("it has no pipes")?;
    let mut output = BufReader::new(output);
    let mut ask = |id| {
        input.write_all(format!("{}\n", call(id, "refund", &arguments())).as_bytes())?;
        line_of(&mut output).map(drop)
    };
    let times = (0..CALLS_IN_A_TURN).map(|id| micros(|| ask(id))).collect();
    drop(input);
    child.wait()?;
    times
}

fn micros(work: impl FnOnce() -> Result<(), BoxError>) -> Result<f64, BoxError> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
