//! A scripted model behind HTTP, and what it was shown.

use axum::http::header::CONTENT_TYPE;
use funccall::Format;
use funccall::testing::{Reply, ScriptedModel};
use serde_json::Value;

pub struct Server {
    pub format: Format,
    pub model: ScriptedModel,
    pub url: String,
}

impl Server {
    /// Gives these replies, and then says "Done." It lives as long as the test's runtime.
    pub async fn start(format: Format, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::garbling(format, replies, |stream| stream).await
    }

    /// The same, where `garble` changes each streamed body on its way out.
    pub async fn garbling(
        format: Format,
        replies: impl IntoIterator<Item = Reply>,
        garble: fn(String) -> String,
    ) -> Self {
        let script = replies.into_iter().chain([Reply::text("Done."), Reply::text("Done.")]);
        let model = ScriptedModel::new(format, script);
        let served = model.clone();
        let answer = async move |body: String| {
            let request: Value = serde_json::from_str(&body).unwrap();
            match request["stream"] == true {
                true => (
                    [(CONTENT_TYPE, "text/event-stream")],
                    garble(served.stream(&request).concat()),
                ),
                false => ([(CONTENT_TYPE, "application/json")], served.complete(&request)),
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { format, model, url }
    }

    /// The name, description and schema of each tool in request number `at`.
    pub fn tools(&self, at: usize) -> Vec<[Value; 3]> {
        let parts = |tool: &Value| {
            let tool = tool.get("function").unwrap_or(tool);
            let schema = tool.get("parameters").unwrap_or(&tool["input_schema"]);
            [&tool["name"], &tool["description"], schema].map(Value::clone)
        };
        items(&self.model.requests()[at]["tools"]).map(parts).collect()
    }

    /// The tool results in the last request, having checked that each answers its own call.
    pub fn reads(&self) -> Vec<String> {
        let request = self.model.requests().pop().unwrap();
        let (mut asked, mut answered, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        for message in items(&request["messages"]) {
            let inner = items(&message["tool_calls"]).chain(items(&message["content"]));
            for item in inner.chain([message]) {
                if item["type"] == "function" || item["type"] == "tool_use" {
                    assert!(!asked.contains(&&item["id"]), "an id is used twice: {item}");
                    asked.push(&item["id"]);
                } else if let Some(id) = item.get("tool_call_id").or(item.get("tool_use_id")) {
                    answered.push(id);
                    reads.push(words(&item["content"]));
                }
            }
        }
        assert_eq!(asked, answered);
        reads
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Content as text, whether it was sent as a string or as blocks.
fn words(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(words).collect::<Vec<_>>().join("\n"),
        block if block["type"] == "image" => format!("<image {}>", block["source"]["data"]),
        block => words(&block["text"].as_str().unwrap().into()),
    }
}
