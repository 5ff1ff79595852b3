//! Just enough HTTP/1.1, so that the client's own cost hides no difference.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use funccall::BoxError;
use serde_json::{Value, json};

pub const NEWEST: &str = "2026-07-28";
pub const WITH_SESSIONS: &str = "2025-11-25";
/// A request that takes longer counts as unanswered.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Client {
    socket: BufReader<TcpStream>,
    path: &'static str,
    revision: &'static str,
    headers: String,
    next_id: u64,
}

impl Client {
    pub fn open(
        port: u16,
        path: &'static str,
        revision: &'static str,
        token: &str,
    ) -> Result<Self, BoxError> {
        let socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let headers = format!(
            "host: 127.0.0.1:{port}\r\ncontent-type: application/json\r\nauthorization: Bearer {token}\r\n\
             accept: application/json, text/event-stream\r\nmcp-protocol-version: {revision}\r\n"
        );
        let mut client =
            Self { socket: BufReader::new(socket), path, revision, headers, next_id: 0 };
        if revision == WITH_SESSIONS {
            let name = json!({"name": "bench", "version": "1"});
            let params =
                json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": name});
            client.post(
                "",
                &json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}),
            )?;
            client.post("", &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        }
        Ok(client)
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<String, BoxError> {
        self.next_id += 1;
        let (mut call, mut headers) = (call(self.next_id, tool, arguments), String::new());
        if self.revision == NEWEST {
            headers = format!("mcp-method: tools/call\r\nmcp-name: {tool}\r\n");
            call["params"]["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": NEWEST,
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        self.post(&headers, &call)
    }

    /// Ends its session, if it has one.
    pub fn close(mut self) -> Result<(), BoxError> {
        if self.headers.contains("mcp-session-id") {
            self.send("DELETE", self.path, "", "")?;
        }
        Ok(())
    }

    fn post(&mut self, headers: &str, message: &Value) -> Result<String, BoxError> {
        Ok(self.send("POST", self.path, headers, &message.to_string())?.1)
    }

    /// Returns the head and the body, once all of it has come.
    pub fn send(
        &mut self,
        method: &str,
        path: &str,
        more: &str,
        body: &str,
    ) -> Result<(String, String), BoxError> {
        let (headers, length) = (&self.headers, body.len());
        let request = format!(
            "{method} {path} HTTP/1.1\r\n{headers}{more}content-length: {length}\r\n\r\n{body}"
        );
        self.socket.get_mut().write_all(request.as_bytes())?;
        let (mut length, mut head, mut body) = (Some(0), String::new(), String::new());
        loop {
            let line = line_of(&mut self.socket)?;
            match line.to_lowercase().split_once(": ") {
                Some(("content-length", bytes)) => length = Some(bytes.parse()?),
                Some(("transfer-encoding", _)) => length = None,
                Some(("mcp-session-id", _)) if !self.headers.contains(&line) => {
                    self.headers += &format!("{line}\r\n")
                }
                _ if line.is_empty() => break,
                _ => head += &format!("{line}\n"),
            }
        }
        if let Some(length) = length {
            self.socket.by_ref().take(length).read_to_string(&mut body)?;
            return Ok((head, body));
        }
        loop {
            let length = u64::from_str_radix(&line_of(&mut self.socket)?, 16)?;
            self.socket.by_ref().take(length + 2).read_to_string(&mut body)?;
            if length == 0 {
                return Ok((head, body));
            }
        }
    }
}

pub fn call(id: u64, tool: &str, arguments: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

pub fn line_of(reader: &mut impl BufRead) -> Result<String, BoxError> {
    let mut line = String::new();
    match reader.read_line(&mut line)? {
        0 => Err("the other side has closed".into()),
        _ => Ok(line.trim_end().into()),
    }
}
