//! An upstream, a gateway in front of it, and a client.
#![allow(dead_code)]

pub mod client;

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use funccall::BoxError;
use serde_json::{Value, json};

pub const TOKEN: &str = "a-token-for-the-benchmarks-of-the-gateway";

/// A server on stdio that does as little as it can. It is the benchmark again, with `upstream`.
pub fn upstream() -> Result<(), BoxError> {
    let schema = json!({
        "type": "object",
        "properties": {
            "order_id": {"type": "string", "pattern": "^[A-Z]-[0-9]+$"},
            "amount_cents": {"type": "integer", "minimum": 1},
        },
        "required": ["order_id", "amount_cents"],
    });
    let tools = ["refund", "quote", "report", "crash"]
        .map(|name| json!({"name": name, "inputSchema": schema}));
    for line in std::io::stdin().lines() {
        let request: Value = line?.parse()?;
        let Some(id) = request.get("id") else { continue };
        let (member, value) = match request["method"].as_str().unwrap_or_default() {
            "initialize" => {
                let name = json!({"name": "shop", "version": "1"});
                (
                    "result",
                    json!({"protocolVersion": client::WITH_SESSIONS, "capabilities": {"tools": {}}, "serverInfo": name}),
                )
            }
            "tools/list" => ("result", json!({"tools": tools})),
            "tools/call" if request["params"]["name"] == "crash" => std::process::exit(1),
            "tools/call" => {
                let text = format!("Refunded {}.", request["params"]["arguments"]["amount_cents"]);
                ("result", json!({"content": [{"type": "text", "text": text}]}))
            }
            "ping" => ("result", json!({})),
            _ => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        let answer = format!("{}\n", json!({"jsonrpc": "2.0", "id": id, member: value}));
        std::io::stdout().write_all(answer.as_bytes())?;
    }
    Ok(())
}

/// This program's path, as a string of JSON or TOML.
pub fn own_path() -> Result<Value, BoxError> {
    Ok(json!(std::env::current_exe()?))
}

/// A gateway's process, which ends when this is dropped.
pub struct Running {
    child: Child,
    pub port: u16,
}

impl Running {
    /// `command` gives the command that listens on a port.
    pub fn start(command: impl FnOnce(u16) -> Result<Command, BoxError>) -> Result<Self, BoxError> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut command = command(port)?;
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
        let running = Self {
            child: child.map_err(|error| format!("{:?}: {error}", command.get_program()))?,
            port,
        };
        let start = Instant::now();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            if start.elapsed() > Duration::from_secs(60) {
                return Err(format!("{:?} did not start", command.get_program()).into());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(running)
    }

    /// Pins the servers of `config`, and serves it from `folder`, with its log in the file `log`.
    pub fn funccall(folder: &Path, config: &str, level: &str) -> Result<Self, BoxError> {
        std::fs::write(folder.join("funccall.toml"), config)?;
        let command = || {
            let mut command = Command::new(env!("CARGO_BIN_EXE_funccall"));
            command
                .current_dir(folder)
                .env("TOKEN", TOKEN)
                .env("OTHER_TOKEN", format!("{TOKEN}-2"));
            command
        };
        if !command().arg("pin").stdin(Stdio::null()).stdout(Stdio::null()).status()?.success() {
            return Err("the config was refused".into());
        }
        Self::start(|port| {
            let mut serve = command();
            serve.args(["serve", "--log", level, "--listen", &port.to_string()]);
            serve.stderr(std::fs::File::create(folder.join("log"))?);
            Ok(serve)
        })
    }

    /// Its resident memory, without its children's. It needs Linux.
    pub fn mebibytes(&self) -> Result<f64, BoxError> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line =
            status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("it has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}
