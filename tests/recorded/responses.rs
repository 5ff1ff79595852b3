//! Providers' own replies, whole and streamed.

use funccall::{Caller, Format, Registry, ReplyError, ReplyErrorKind, Toolbox, Turn};
use serde_json::{Value, json};

use crate::common::*;

struct Recording {
    file: String,
    format: Format,
    is_stream: bool,
    text: String,
    calls: Vec<Value>,
    accepted: Option<Value>,
}

fn recordings() -> Vec<Recording> {
    let path = |name: &Value| name.as_str().map(|name| shared("responses").join(name));
    let read = |entry: &Value| Recording {
        file: entry["file"].as_str().unwrap().into(),
        format: entry["format"].as_str().unwrap().parse().unwrap(),
        is_stream: entry["stream"] == true,
        text: std::fs::read_to_string(path(&entry["file"]).unwrap()).unwrap(),
        calls: read_json(path(&entry["expected"]).unwrap())["calls"].as_array().unwrap().clone(),
        accepted: path(&entry["accepted"]).map(|path| read_json(path)["results"].clone()),
    };
    let all: Vec<_> =
        read_json(shared("responses/index.json")).as_array().unwrap().iter().map(read).collect();
    assert_eq!(all.len(), 152);
    all
}

impl Recording {
    fn toolbox(&self, runs: &Runs) -> Toolbox {
        let registry = Registry::builder().build().unwrap();
        for name in self.calls.iter().map(|call| call["name"].as_str().unwrap()) {
            registry.remove(name);
            registry.add(echo(name, json!({}), runs).public().build()).unwrap();
        }
        registry.toolbox(&Caller::anonymous())
    }

    async fn read(
        &self,
        runs: &Runs,
        format: Format,
        pieces: &[&[u8]],
    ) -> Result<Turn, ReplyError> {
        if !self.is_stream {
            return self.toolbox(runs).respond(format, &self.text).await;
        }
        let mut stream = self.toolbox(runs).stream(format);
        pieces.iter().try_for_each(|piece| stream.push(piece))?;
        stream.finish().await
    }

    fn check(&self, runs: &Runs, turn: Result<Turn, ReplyError>) {
        let file = &self.file;
        if file == "openai-chat/groq-error-event-stream.sse" {
            assert_eq!(
                (turn.unwrap_err().kind(), runs.count(), self.calls.len()),
                (ReplyErrorKind::Provider, 0, 0)
            );
            return;
        }
        let turn = turn.unwrap_or_else(|error| panic!("{file}: {error}"));
        let found: Vec<_> =
            turn.results().map(|(call, _)| json!([call.id(), call.name()])).collect();
        assert_eq!(
            found,
            self.calls.iter().map(|call| json!([call["id"], call["name"]])).collect::<Vec<_>>(),
            "{file}"
        );
        // Gemini itself ended this reply with `UNEXPECTED_TOOL_CALL`.
        let may_run = |call: &&Value| {
            call["truncated"] == false && file != "gemini/google-vertex-undeclared-tool.json"
        };
        assert_eq!(
            runs.all(),
            self.calls
                .iter()
                .filter(may_run)
                .map(|call| call["arguments"].clone())
                .collect::<Vec<_>>(),
            "{file}"
        );
        for ((_, result), _) in
            turn.results().zip(&self.calls).filter(|(_, call)| call["truncated"] == true)
        {
            assert_has(result.unwrap_err().message(), &["incomplete"]);
        }
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn every_recording_gives_its_calls_however_it_is_cut() {
    let mut random = fastrand::Rng::with_seed(7);
    for recording in recordings() {
        for (text, longest) in [
            (recording.text.clone(), usize::MAX),
            (recording.text.clone(), 3),
            (recording.text.replace("\r\n", "\n").replace('\n', "\r\n"), 40),
        ] {
            let (runs, mut rest, mut pieces) = (Runs::default(), text.as_bytes(), Vec::new());
            while !rest.is_empty() {
                pieces.push(rest.split_off(..random.usize(..=longest).min(rest.len())).unwrap());
            }
            recording.check(&runs, recording.read(&runs, recording.format, &pieces).await);
        }
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn decoded_events_give_the_same_calls() {
    for recording in recordings().iter().filter(|recording| recording.is_stream) {
        let runs = Runs::default();
        let mut stream = recording.toolbox(&runs).stream(recording.format);
        let events = recording
            .text
            .lines()
            .filter_map(|line| line.trim_start_matches("data:").parse::<Value>().ok());
        // An error is kept, and `finish` gives it again.
        events.for_each(|event| drop(stream.push_event(&event)));
        recording.check(&runs, stream.finish().await);
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_stream_that_stops_early_runs_nothing_or_has_all_its_calls() {
    let (mut random, mut early) = (fastrand::Rng::with_seed(7), 0);
    for recording in recordings().iter().filter(|recording| recording.is_stream) {
        for _ in 0..12 {
            let (runs, start) = (
                Runs::default(),
                &recording.text.as_bytes()[..random.usize(..recording.text.len())],
            );
            match recording.read(&runs, recording.format, &[start]).await {
                Ok(turn) => recording.check(&runs, Ok(turn)),
                Err(_) => early += 1 - runs.count(),
            }
        }
    }
    assert!(early > 700, "{early}");
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_recording_in_another_format_is_an_error() {
    for recording in recordings() {
        for &format in Format::ALL.iter().filter(|format| **format != recording.format) {
            let runs = Runs::default();
            let turn = recording.read(&runs, format, &[recording.text.as_bytes()]).await;
            assert_eq!(
                (turn.map(drop).map_err(|error| error.kind()), runs.count()),
                (Err(ReplyErrorKind::WrongFormat), 0),
                "{} as {format}",
                recording.file
            );
        }
    }
}

/// What a provider matches a result by: the role, the kind of block, the id and the name.
fn skeleton(format: Format, messages: &Value, has_ids: bool) -> Vec<Value> {
    let each = |message: &Value| -> Vec<Value> {
        let role = &message["role"];
        let blocks = |key: &str| message[key].as_array().unwrap().iter();
        let id = |id: &Value| if has_ids { id.clone() } else { Value::Null };
        let is_text = |value: &Value| value.is_string() || value[0]["text"].is_string();
        match format {
            Format::OpenAiChat => {
                vec![json!([role, id(&message["tool_call_id"]), is_text(&message["content"])])]
            }
            Format::OpenAiResponses => {
                vec![json!([message["type"], message["call_id"], is_text(&message["output"])])]
            }
            Format::Ollama => {
                vec![json!([role, message["tool_name"], message["content"].is_string()])]
            }
            Format::Anthropic => blocks("content")
                .map(|block| {
                    json!([role, block["type"], block["tool_use_id"], is_text(&block["content"])])
                })
                .collect(),
            Format::Gemini => blocks("parts")
                .filter_map(|part| part.get("functionResponse"))
                .map(|part| {
                    json!([role, id(&part["id"]), part["name"], part["response"].is_object()])
                })
                .collect(),
            _ => blocks("content")
                .filter_map(|block| block.get("toolResult"))
                .map(|block| json!([role, block["toolUseId"], block["content"].is_array()]))
                .collect(),
        }
    };
    messages.as_array().unwrap().iter().flat_map(each).collect()
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn results_have_the_shape_that_the_provider_accepted() {
    let mut compared = 0;
    for recording in recordings() {
        let Some(accepted) = &recording.accepted else { continue };
        let turn = recording
            .read(&Runs::default(), recording.format, &[recording.text.as_bytes()])
            .await
            .unwrap();
        let has_ids = recording.calls.iter().all(|call| call["id"].is_string());
        let [ours, theirs] = [&turn.messages().into(), accepted]
            .map(|messages| skeleton(recording.format, messages, has_ids));
        assert_eq!(ours, theirs, "{}", recording.file);
        assert_eq!(turn.messages().len(), accepted.as_array().unwrap().len(), "{}", recording.file);
        compared += 1;
    }
    assert_eq!(compared, 42);
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_assistant_turn_keeps_every_signature() {
    let mut kept = 0;
    for recording in recordings().iter().filter(|recording| !recording.calls.is_empty()) {
        let turn = recording
            .read(&Runs::default(), recording.format, &[recording.text.as_bytes()])
            .await
            .unwrap();
        let assistant = Value::from(turn.assistant()).to_string();
        for key in ["\"signature\"", "\"thoughtSignature\"", "\"thought_signature\""] {
            for signature in recording.text.split(key).skip(1).filter_map(|after| {
                after.trim_start_matches([':', ' ']).strip_prefix('"')?.split('"').next()
            }) {
                assert!(assistant.contains(signature), "{}: {signature}", recording.file);
                kept += usize::from(!signature.is_empty());
            }
        }
    }
    assert!(kept > 10, "{kept}");
}
