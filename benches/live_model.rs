//! How often a real model starts a job and reads its result.
//!
//! `LLM_URL=http://127.0.0.1:8080/v1 cargo bench -p funccall-dev --bench live_model`
//!
//! A very small model calls a tool only if it must, and has seen a call. So each request requires
//! one, and the history starts with a worked call: of a plain tool, or of a whole job.

use std::future::ready;

use funccall::testing::Reply;
use funccall::{BoxError, Caller, Format, Registry, Toolbox, Turn, tool};
use serde_json::{Value, json};

const FORMAT: Format = Format::OpenAiChat;
const MONTHS: [&str; 6] = ["January", "March", "May", "July", "August", "October"];

/// Make the sales report for a month.
#[tool(auth(signed_in), read_only, background, timeout = "1min")]
async fn sales_report(month: String) -> String {
    format!("In {month} there were 42 sales.")
}

/// Get the weather in a city.
#[tool(auth(signed_in), read_only)]
async fn weather(city: String) -> String {
    format!("It is sunny in {city}.")
}

struct Chat {
    toolbox: Toolbox,
    history: Vec<Value>,
}

impl Chat {
    fn say(&mut self, role: &str, text: &str) {
        self.history.push(json!({"role": role, "content": text}));
    }

    async fn add(&mut self, reply: &str) -> Result<Turn, BoxError> {
        let turn = self.toolbox.respond(FORMAT, reply).await?;
        self.history.extend(turn.assistant().into_iter().chain(turn.messages()));
        Ok(turn)
    }

    async fn show_example(&mut self, of_a_job: bool) -> Result<(), BoxError> {
        let (question, mut call) = match of_a_job {
            true => (
                "Make the sales report for December.",
                Reply::call("sales_report", json!({"month": "December"})),
            ),
            false => ("Get the weather in Oslo.", Reply::call("weather", json!({"city": "Oslo"}))),
        };
        self.say("user", question);
        loop {
            let turn = self.add(&call.body(FORMAT)).await?;
            let Some(id) = job_of(&turn) else {
                self.say(
                    "assistant",
                    &turn.answers().map(|answer| answer.text()).collect::<String>(),
                );
                return Ok(());
            };
            call = Reply::call("get_result", json!({"id": id}));
        }
    }

    async fn ask_model(&mut self, url: &str) -> Result<Turn, BoxError> {
        let tools = self.toolbox.list().await?.export(FORMAT)?;
        let request = json!({
            "messages": self.history, "tools": tools, "tool_choice": "required",
            "parallel_tool_calls": false, "temperature": 0, "max_tokens": 70,
        });
        let post = ureq::post(format!("{url}/chat/completions")).content_type("application/json");
        self.add(&post.send(request.to_string())?.body_mut().read_to_string()?).await
    }
}

fn job_of(turn: &Turn) -> Option<&str> {
    turn.results().find_map(|(_, result)| result.ok()?.job_id())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url =
        std::env::var("LLM_URL").map_err(|_| "set LLM_URL to a server with OpenAI's Chat API")?;
    let registry = Registry::builder().tools(funccall::tools!()).in_memory().build()?;
    let tools = registry.clone();
    let worker = registry.worker(move |job| ready(Ok(Some(tools.toolbox(job.caller())))));
    tokio::spawn(worker.run(std::future::pending::<()>()));

    for has_seen_a_job in [false, true] {
        let toolbox = registry.toolbox(&Caller::new("alice")).with_jobs("chat");
        let mut example = Chat { toolbox: toolbox.clone(), history: Vec::new() };
        example.show_example(has_seen_a_job).await?;
        let (mut started, mut read) = (0, 0);
        for month in MONTHS {
            let mut chat = Chat { toolbox: toolbox.clone(), history: example.history.clone() };
            chat.say("user", &format!("Make the sales report for {month}."));
            let first = chat.ask_model(&url).await?;
            if job_of(&first).is_some() {
                started += 1;
                let second = chat.ask_model(&url).await?;
                read += second
                    .answers()
                    .filter(|answer| answer.text().contains(&format!("In {month} there")))
                    .count();
            }
        }
        println!(
            "has seen a job: {has_seen_a_job:5}  of {}, started {started}, read the result {read}",
            MONTHS.len()
        );
    }
    Ok(())
}
