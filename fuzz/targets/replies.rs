//! No reply or stream panics a reader, and where a stream is cut makes no difference.
//!
//! `FORMAT=anthropic` keeps a run to one format. Recorded replies make good seeds.
#![no_main]

use std::sync::LazyLock;

use funccall::{Caller, Format, Registry, ReplyError, ReplyErrorKind, Toolbox, Turn};
use funccall_fuzz::{block_on, echo};
use serde_json::json;

static TOOLS: LazyLock<Toolbox> = LazyLock::new(|| {
    let schema = json!({"properties": {"a b": {"type": "integer"}, "city": {"type": "string"}}});
    // One name starts the other, so that a name in pieces has two readings.
    let tools = ["get", "get.weather"].map(|name| echo(name, schema.clone()).build());
    let builder = tools.into_iter().fold(Registry::builder(), |builder, tool| builder.tool(tool));
    builder.build().unwrap().toolbox(&Caller::anonymous())
});
static FORMATS: LazyLock<Vec<Format>> = LazyLock::new(|| {
    std::env::var("FORMAT").map_or(Format::ALL.into(), |name| vec![name.parse().unwrap()])
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for &format in &*FORMATS {
        if let Ok(text) = str::from_utf8(bytes) {
            let turn = block_on(TOOLS.respond(format, text));
            if let Some((call, _)) = turn.iter().flat_map(Turn::results).next() {
                let _ = calls(block_on(TOOLS.resume(format, call)));
            }
            let _ = calls(turn);
        }
        let streamed = |size: usize| {
            let mut stream = TOOLS.stream(format);
            let pushed = bytes.chunks(size).try_for_each(|chunk| stream.push(chunk));
            calls(pushed.and_then(|()| block_on(stream.finish())))
        };
        assert_eq!(streamed(usize::MAX), streamed(1 + bytes.len() % 13), "{format}");
    }
});

/// Each call's name and arguments, and whether it ran.
fn calls(turn: Result<Turn, ReplyError>) -> Result<Vec<(String, String, bool)>, ReplyErrorKind> {
    let turn = turn.map_err(|error| error.kind())?;
    assert_eq!(turn.messages().is_empty(), turn.is_empty());
    drop((turn.assistant(), turn.plain_messages()));
    let all = turn.results();
    Ok(all
        .map(|(call, result)| (call.name().into(), call.arguments().into(), result.is_ok()))
        .collect())
}
