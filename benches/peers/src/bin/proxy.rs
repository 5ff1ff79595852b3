//! The time that a gateway adds to a call: funccall with a signed token, validation and a rate
//! limit, against the `mcp-proxy` crate with no middleware.
//!
//! ```sh
//! cargo run --release --manifest-path benches/peers/Cargo.toml --features proxy --bin proxy
//! ```
//!
//! Each gateway is a process that serves HTTP on loopback, in front of the same stdio server. One
//! client calls each in turn over a kept connection, and that server directly. What a gateway adds
//! is its median less the direct one. The last column is our server with the same guards on a tool of
//! its own, which shows how much of the time is not the upstream's.
//!
//! Each round has a new session. `rmcp` keeps a session's answers for a minute, and scans them on
//! every message, so thousands of calls a second in one session would measure that scan.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use axum::serve::ListenerExt;
use funccall::mcp::{Auth, Http, Jwt, Server, Upstream};
use funccall::{BoxError, DynamicTool, Registry};
use serde_json::{Value, json};
use tokio::net::TcpListener;

const ROUNDS: usize = 101;
const CALLS_IN_A_ROUND: usize = 100;
const NEWEST: &str = "2026-07-28";
const WITH_SESSIONS: &str = "2025-11-25";
const REVISIONS: [&str; 2] = [WITH_SESSIONS, NEWEST];
const SECRET: &str = "a secret for the benchmark, of 32 bytes or more";
/// For `alice`, with the scope `shop_refund`, until 2100.
const TOKEN: &str = "eyJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJiZW5jaCIsImF1ZCI6ImJlbmNoIiwic3ViIjoiYWxpY2UiLCJzY29wZSI6InNob3BfcmVmdW5kIiwiZXhwIjo0MTAyNDQ0ODAwfQ.uhSEI4TG3OCPoqH6iJrL5Xz0tlXuJj5Bk9KbSsGJkcQ";

fn main() -> Result<(), BoxError> {
    match std::env::args().nth(1).as_deref() {
        Some("upstream") => upstream(),
        Some(name) => tokio::runtime::Runtime::new()?.block_on(gateway(name)),
        None => compare(),
    }
}

fn compare() -> Result<(), BoxError> {
    let mut direct = Part::start("upstream")?;
    let (mut gateways, mut running) = (Vec::new(), Vec::new());
    for (role, token) in [("funccall", Some(TOKEN)), ("mcp-proxy", None), ("alone", Some(TOKEN))] {
        let mut gateway = Part::start(role)?;
        gateways.push((gateway.line()?, token));
        running.push(gateway);
    }
    let (mut times, mut id) = (vec![Vec::new(); 1 + REVISIONS.len() * gateways.len()], 0);
    // The first round warms up, and each starts with another side.
    for round in 0..=ROUNDS {
        for side in (0..times.len()).map(|at| (at + round) % times.len()).collect::<Vec<_>>() {
            let open = |at: usize| {
                let (address, token) = &gateways[at % gateways.len()];
                Client::open(address, REVISIONS[at / gateways.len()], *token)
            };
            let mut client = side.checked_sub(1).map(open).transpose()?;
            for _ in 0..CALLS_IN_A_ROUND {
                id += 1;
                let arguments = json!({"order_id": "A-1001", "amount_cents": 500});
                let params = json!({"name": "shop_refund", "arguments": arguments});
                let call =
                    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
                let start = Instant::now();
                let answer = match &mut client {
                    Some(client) => client.call(call)?,
                    None => direct.ask(&call)?,
                };
                let micros = start.elapsed().as_secs_f64() * 1e6;
                assert!(answer.contains("Refunded 500."), "side {side}: {answer}");
                times[side].extend((round > 0).then_some(micros));
            }
        }
    }

    let medians: Vec<f64> = times.into_iter().map(median).collect();
    println!("A direct call takes {:.0} µs. A gateway adds:\n", medians[0]);
    println!(
        "| Client's revision | funccall, guarded | mcp-proxy, bare | Ratio | funccall alone |"
    );
    println!("|---|---|---|---|---|");
    for (revision, row) in REVISIONS.iter().zip(medians[1..].chunks(gateways.len())) {
        let (ours, theirs, alone) = (row[0] - medians[0], row[1] - medians[0], row[2]);
        let ratio = ours / theirs;
        println!("| {revision} | {ours:.0} µs | {theirs:.0} µs | {ratio:.2} | {alone:.0} µs |");
    }
    Ok(())
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "order_id": {"type": "string", "pattern": "^[A-Z]-[0-9]{4}$"},
            "amount_cents": {"type": "integer", "minimum": 1},
        },
        "required": ["order_id", "amount_cents"],
    })
}

/// A server with one tool, which does as little as it can.
fn upstream() -> Result<(), BoxError> {
    let schema = schema();
    for line in std::io::stdin().lines() {
        let request: Value = line?.parse()?;
        let Some(id) = request.get("id") else { continue };
        let (member, value) = match request["method"].as_str().unwrap_or_default() {
            "initialize" => {
                let name = json!({"name": "shop", "version": "1"});
                let tools = json!({"tools": {}});
                (
                    "result",
                    json!({"protocolVersion": WITH_SESSIONS, "capabilities": tools, "serverInfo": name}),
                )
            }
            "tools/list" => {
                ("result", json!({"tools": [{"name": "refund", "inputSchema": schema}]}))
            }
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

/// Prints its address, and serves until its stdin closes.
async fn gateway(name: &str) -> Result<(), BoxError> {
    let program = std::env::current_exe()?;
    let router = if name != "mcp-proxy" {
        let refund = if name == "alone" {
            DynamicTool::builder("shop_refund", "", schema(), async |_, arguments: Value| {
                Ok(format!("Refunded {}.", arguments["amount_cents"]))
            })
        } else {
            let mut command = Command::new(program);
            command.arg("upstream");
            Upstream::stdio(command).prefix("shop").connect().await?.tool("refund")?
        };
        let refund = refund.auth().rate_limit("1000000/s").build();
        let server = Server::new(Registry::builder().tool(refund).build()?, "gateway", "1");
        let auth = Auth::jwt(Jwt::secret(SECRET, "bench", "bench")?);
        axum::Router::new().route_service("/", server.http(Http::new(auth)))
    } else {
        let proxy = mcp_proxy::ProxyBuilder::new("gateway").separator("_");
        let proxy = proxy.stdio_backend("shop", program.to_string_lossy(), &["upstream"]);
        proxy.build().await?.into_router().0
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, router).into_future());
    tokio::task::spawn_blocking(|| std::io::stdin().lines().count()).await?;
    Ok(())
}

/// This program again, in another role.
struct Part {
    child: Child,
    output: BufReader<std::process::ChildStdout>,
}

impl Part {
    fn start(role: &str) -> Result<Self, BoxError> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child = command.arg(role).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("no stdout")?);
        Ok(Self { child, output })
    }

    fn line(&mut self) -> Result<String, BoxError> {
        line_of(&mut self.output)
    }

    fn ask(&mut self, request: &Value) -> Result<String, BoxError> {
        self.child
            .stdin
            .as_mut()
            .ok_or("no stdin")?
            .write_all(format!("{request}\n").as_bytes())?;
        self.line()
    }
}

fn line_of(reader: &mut impl BufRead) -> Result<String, BoxError> {
    let mut line = String::new();
    match reader.read_line(&mut line)? {
        0 => Err("the other side has closed".into()),
        _ => Ok(line.trim_end().into()),
    }
}

/// Just enough HTTP/1.1, so that the client's own cost hides no difference.
struct Client {
    socket: BufReader<TcpStream>,
    revision: &'static str,
    headers: String,
}

impl Client {
    fn open(address: &str, revision: &'static str, token: Option<&str>) -> Result<Self, BoxError> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        let mut headers = format!(
            "host: {address}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\nmcp-protocol-version: {revision}\r\n"
        );
        headers.extend(token.map(|token| format!("authorization: Bearer {token}\r\n")));
        let mut client = Self { socket: BufReader::new(socket), revision, headers };
        if revision == NEWEST {
            client.headers += "mcp-method: tools/call\r\nmcp-name: shop_refund\r\n";
        } else {
            let name = json!({"name": "bench", "version": "1"});
            let params =
                json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": name});
            client.post(
                &json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}),
            )?;
            client.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        }
        Ok(client)
    }

    fn call(&mut self, mut call: Value) -> Result<String, BoxError> {
        if self.revision == NEWEST {
            call["params"]["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": NEWEST,
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        self.post(&call)
    }

    /// Returns the body, once all of it has come.
    fn post(&mut self, message: &Value) -> Result<String, BoxError> {
        let (headers, body) = (&self.headers, message.to_string());
        let request =
            format!("POST / HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
        self.socket.get_mut().write_all(request.as_bytes())?;
        let (mut length, mut body) = (None, String::new());
        loop {
            let line = line_of(&mut self.socket)?;
            match line.split_once(": ") {
                Some(("content-length", bytes)) => length = Some(bytes.parse()?),
                Some(("mcp-session-id", _)) if !self.headers.contains(&line) => {
                    self.headers += &format!("{line}\r\n");
                }
                _ if line.is_empty() => break,
                _ => {}
            }
        }
        if let Some(length) = length {
            self.socket.by_ref().take(length).read_to_string(&mut body)?;
            return Ok(body);
        }
        loop {
            let length = u64::from_str_radix(&line_of(&mut self.socket)?, 16)?;
            self.socket.by_ref().take(length + 2).read_to_string(&mut body)?;
            if length == 0 {
                return Ok(body);
            }
        }
    }
}
