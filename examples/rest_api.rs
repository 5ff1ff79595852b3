//! A REST API as guarded tools, from its OpenAPI document.
//!
//! The API is a stand-in on loopback, which answers with the request that it got.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use funccall::openapi::Api;
use funccall::{BoxError, Call, Caller, Registry};

const DOCUMENT: &str = "
openapi: 3.1.0
paths:
  /companies/{company}/invoices/{id}:
    get:
      operationId: getInvoice
      summary: Read an invoice.
      parameters:
        - {name: company, in: path, schema: {type: string}}
        - {name: id, in: path, schema: {type: string}}
        - {name: lines, in: query, schema: {type: integer}}
    delete:
      operationId: deleteInvoice
";

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let api = Api::builder(DOCUMENT, start_stand_in()?).header("x-api-key", "demo").build()?;
    let get_invoice = api.tool("getInvoice")?.auth().read_only().rate_limit("10/s");
    let get_invoice = get_invoice.bind("/company", |caller| caller.tenant().map(Into::into));
    let registry = Registry::builder().tool(get_invoice.build()).build()?;
    let alice = Caller::new("alice").with_tenant("acme").with_permissions(["getInvoice"]);

    for (tool, arguments) in [
        ("getInvoice", r#"{"id": "2026 #7", "lines": 5}"#),
        ("getInvoice", r#"{"id": "7", "lines": "many"}"#),
        ("getInvoice", r#"{"id": "../../globex/invoices/7"}"#),
        ("getInvoice", r#"{"id": "7", "company": "globex"}"#),
        ("deleteInvoice", r#"{"id": "7"}"#),
    ] {
        println!("{tool} {arguments}");
        match registry.toolbox(&alice).call(Call::new(tool, arguments)).await {
            Ok(output) => println!("  ok: {}", output.text()),
            Err(error) => println!("  {error}"),
        }
    }
    Ok(())
}

/// Returns its address.
fn start_stand_in() -> std::io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let request = head.first().map_or("", String::as_str);
            let _ =
                write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nThe API got {request}");
        }
    });
    Ok(url)
}
