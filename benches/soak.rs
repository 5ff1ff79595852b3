//! Ten minutes of mixed calls and disconnects against the MCP server, on loopback.
//! `SOAK_SECONDS` sets another length.

mod common;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use common::mebibytes;
use funccall::mcp::{Auth, AuthError, Http, Server};
use funccall::{Caller, Registry, tool};
use serde_json::{Value, json};

static RUNNING: AtomicI64 = AtomicI64::new(0);

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}

/// Wait. Zero panics.
#[tool(auth(signed_in), rate_limit = "1000/s", timeout = "200ms")]
async fn wait(millis: u64) {
    let _counted = (RUNNING.fetch_add(1, SeqCst), Counted);
    assert!(millis > 0, "on purpose");
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

/// Wait, with no deadline: only cancellation ends it.
#[tool(auth(signed_in), read_only)]
async fn hang() {
    let _counted = (RUNNING.fetch_add(1, SeqCst), Counted);
    std::future::pending().await
}

/// Be out of everyone's reach.
#[tool(auth)]
async fn admin() {}

/// Sends one request on a connection of its own.
fn send(
    address: SocketAddr,
    method: &str,
    headers: &str,
    body: &str,
) -> impl Iterator<Item = String> + use<> {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
    let fixed = "Host: localhost\r\nConnection: close\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream";
    stream
        .write_all(
            format!(
                "{method} /mcp HTTP/1.1\r\n{fixed}\r\n{headers}Content-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .as_bytes(),
        )
        .unwrap();
    BufReader::new(stream).lines().map(|line| line.expect("a request was not answered"))
}

/// Makes one random exchange, checks its answer, and names its kind.
fn exchange(address: SocketAddr) -> &'static str {
    let (kind, name, arguments, expected) = match fastrand::u8(..40) {
        0 => ("slow", "wait", json!({"millis": 5000}), "outcome_unknown"),
        1 | 2 => ("panic", "wait", json!({"millis": 0}), "internal"),
        3..6 => ("bad arguments", "wait", json!({"millis": "soon"}), "invalid_arguments"),
        6..9 => ("forbidden", "admin", json!({}), "forbidden"),
        9 | 10 => ("unknown tool", "wiat", json!({}), "-32602"),
        11 | 12 => ("no token", "wait", json!({}), " 401 "),
        13 | 14 => ("malformed", "wait", json!({}), "HTTP/1.1 4"),
        15..19 => ("disconnect", "hang", json!({}), ""),
        _ => ("good", "wait", json!({"millis": 1}), "\"isError\":false"),
    };
    let message = |id: Value, method: &str, params: Value| {
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
            .to_string()
            .replace("\"id\":null,", "")
    };
    let mut headers = if kind == "no token" {
        String::new()
    } else {
        format!("Authorization: Bearer caller-{}\r\n", fastrand::u32(..))
    };
    let (mut params, has_session) = (
        json!({"name": name, "arguments": arguments}),
        kind != "no token" && fastrand::u8(..4) == 0,
    );
    if has_session {
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "soak", "version": "1"}});
        let opened: Vec<_> =
            send(address, "POST", &headers, &message(0.into(), "initialize", hello)).collect();
        headers += &format!(
            "{}\r\nMCP-Protocol-Version: 2025-11-25\r\n",
            opened.iter().find(|line| line.starts_with("mcp-session-id")).unwrap()
        );
        send(
            address,
            "POST",
            &headers,
            &message(Value::Null, "notifications/initialized", json!({})),
        )
        .count();
    } else {
        params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        headers += &format!(
            "MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: {name}\r\n"
        );
    }
    let body = message(1.into(), "tools/call", params);
    let answer =
        send(address, "POST", &headers, if kind == "malformed" { &body[..20] } else { &body });
    if kind == "disconnect" {
        std::thread::sleep(Duration::from_millis(fastrand::u64(..10)));
        drop(answer);
    } else {
        let answer: String = answer.collect();
        assert!(answer.contains(expected), "{kind}: {answer}");
    }
    if has_session {
        send(address, "DELETE", &headers, "").count();
    }
    kind
}

#[tokio::main]
async fn main() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.payload_as_str() != Some("on purpose") {
            report(panic);
            std::process::exit(1);
        }
    }));
    let registry = Registry::builder()
        .tools(funccall::tools!(crate::wait, crate::hang, crate::admin))
        .build()
        .unwrap();
    let service = Server::new(registry, "soak", "1")
        .http(Http::new(Auth::bearer(async |id| Ok::<_, AuthError>(Caller::new(id)))));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route_service("/mcp", service.clone()))
            .into_future(),
    );

    let length = Duration::from_secs(
        std::env::var("SOAK_SECONDS").map_or(600, |seconds| seconds.parse().unwrap()),
    );
    let (start, counts) = (Instant::now(), Mutex::new(BTreeMap::<_, u64>::new()));
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                while start.elapsed() < length {
                    let kind = exchange(address);
                    *counts.lock().unwrap().entry(kind).or_default() += 1;
                }
            });
        }
        for _ in 0..10 {
            std::thread::sleep(length / 10);
            println!(
                "{:4} s: {:.1} MiB, {} bodies running",
                start.elapsed().as_secs(),
                mebibytes("VmRSS"),
                RUNNING.load(SeqCst)
            );
        }
    });
    tokio::time::timeout(Duration::from_secs(20), service.shutdown())
        .await
        .expect("a call was neither answered nor cancelled");
    let counts = counts.into_inner().unwrap();
    println!("{} calls, {counts:?}", counts.values().sum::<u64>());
    assert_eq!(RUNNING.load(SeqCst), 0);
}
