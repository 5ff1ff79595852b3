//! Where replies come from. funccall makes no request of its own.

use std::time::Duration;

use funccall::{BoxError, Format};
use serde_json::{Value, json};

use crate::script;

pub const FORMAT: Format = Format::OpenAiChat;

const INSTRUCTIONS: &str = "You are a shop's support assistant. Use the tools, and be brief.";
const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub enum Model {
    /// A few fixed rules, so that the app runs with no key.
    Scripted,
    /// Any server with OpenAI's Chat Completions API. `url` ends before `/chat/completions`.
    Server { client: reqwest::Client, url: String, name: String, api_key: Option<String> },
}

impl Model {
    /// The response body as text, which is what `Toolbox::respond` reads.
    pub async fn reply(&self, history: &[Value], tools: &Value) -> Result<String, BoxError> {
        let Self::Server { client, url, name, api_key } = self else {
            return Ok(script::reply(history).body(FORMAT));
        };
        let messages = [&[json!({"role": "system", "content": INSTRUCTIONS})], history].concat();
        let mut body = json!({"model": name, "messages": messages});
        // OpenAI refuses an empty list, and a supervisor has no tools.
        if *tools != json!([]) {
            body["tools"] = tools.clone();
        }

        let mut request = client
            .post(format!("{}/chat/completions", url.trim_end_matches('/')))
            .timeout(LONGEST_WAIT)
            .header("content-type", "application/json")
            .body(body.to_string());
        if let Some(key) = api_key {
            request = request.bearer_auth(key);
        }
        // An error status has a body too, which `respond` turns into an error that quotes it.
        Ok(request.send().await?.text().await?)
    }
}
