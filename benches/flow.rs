//! How the time that `flow` takes grows with the arguments and with the typed text.

mod common;

use common::*;
use funccall::{Call, DynamicTool, Flow, Registry, Sink, Trust};
use serde_json::json;

const SIZES: [usize; 2] = [10_000, 1_000_000];

/// Different addresses, about `bytes` of them.
fn addresses(bytes: usize) -> Vec<String> {
    (0..bytes / 22).map(|n| format!("n{n:06}@example.com")).collect()
}

fn main() {
    let schema = json!({"type": "object", "properties": {"to": {"type": "array"}, "body": {}}});
    let send = DynamicTool::builder("send", "Send.", schema, async |_, _| Ok(())).public();
    let send = send.flow(Trust::Trusted, Sink::except(["body"])).build();
    let (registry, runtime, flow) =
        (Registry::builder().tool(send).build().unwrap(), runtime(), Flow::fresh());
    flow.taint();
    // Each call gets a new toolbox, so that it also pays for indexing the typed text.
    let time = |arguments: String, typed: String| {
        let call = async || {
            let toolbox = registry.toolbox(&caller("alice")).with_flow(&flow, [&typed]);
            toolbox.call(Call::new("send", &arguments)).await.unwrap()
        };
        let nanos = race(&mut [batch(&runtime, call)], 5)[0];
        format!(
            "{:.2} ms, {:.0} ns a byte",
            nanos / 1e6,
            nanos / (arguments.len() + typed.len()) as f64
        )
    };
    println!("| Arguments | Typed | Many addresses | One word, repeated |\n|---|---|---|---|");
    for argument_bytes in SIZES {
        for typed_bytes in SIZES {
            let typed = addresses(typed_bytes);
            // From the end of the text, where a plain search would find them last.
            let to: Vec<_> = typed.iter().rev().cycle().take(argument_bytes / 22).collect();
            let many = time(json!({"to": to}).to_string(), typed.join(" , "));
            let phrase = format!("{}b", "a ".repeat(2_000));
            let to = vec![phrase; argument_bytes / 4_004];
            let repeated =
                time(json!({"to": to}).to_string(), format!("{}b", "a ".repeat(typed_bytes / 2)));
            println!("| {argument_bytes} | {typed_bytes} | {many} | {repeated} |");
        }
    }
}
