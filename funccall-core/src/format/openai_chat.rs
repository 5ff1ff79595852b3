//! OpenAI Chat Completions, and the servers that copy it.

use serde_json::{Value, json};

use super::envelope::{self, is_blank, objects, set, take};
use super::openai_chat_stream::Deltas;
use super::reply::Layout;
use super::{Answer, Assembler, Declaration, ExportError, Reply, ReplyError, Rules, Wire};

pub(super) struct OpenAiChat;

const CALL: Layout = Layout {
    id: "id",
    needs_id: true,
    function: "/function",
    arguments: "arguments",
    as_string: true,
};
const NORMAL: &[&str] = &[
    "tool_calls",
    "stop",
    "function_call",
    "tool_call",
    "tool_use",
    "end_turn",
    "eos",
    "eos_token",
    "stop_sequence",
];
const CUT_OFF: &[&str] = &["length", "model_length", "max_tokens", "max_output_tokens"];

impl Wire for OpenAiChat {
    fn name(&self) -> &'static str {
        "openai-chat"
    }

    fn rules(&self, strict: bool) -> Rules {
        Rules { most_tools: 128, ..Rules::openai(strict) }
    }

    fn export(&self, tools: Vec<Declaration<'_>>) -> Result<Value, ExportError> {
        tools.into_iter().map(|tool| Ok(tool.within_openai_limits()?.into_function())).collect()
    }

    fn recognizes(&self, body: &Value) -> bool {
        body["choices"].is_array()
    }

    fn read(&self, mut body: Value) -> Result<Reply, ReplyError> {
        let mut choice = take(&mut body, "/choices/0");
        if choice.get("delta").is_some() && choice.get("message").is_none() {
            return Err(ReplyError::wrong_format(
                "the body is one event of a stream: read it with `Toolbox::stream`",
            ));
        }
        let mut message = take(&mut choice, "/message");
        drop_blanks(&mut message);
        if !message.is_object() || message.get("tool_calls").is_some_and(|calls| !calls.is_array())
        {
            return Err(ReplyError::malformed(
                "`choices[0].message` is missing, or its `tool_calls` is not a list",
            ));
        }
        if message.get("function_call").is_some() && message.get("tool_calls").is_none() {
            return Err(ReplyError::wrong_format(
                "the reply uses the retired `function_call`: send `tools`, not `functions`",
            ));
        }
        let mut reply = Reply::default();
        for entry in objects(&mut message, "/tool_calls") {
            drop_blanks(entry);
            if entry.get("type").is_none_or(|kind| kind == "function") {
                set(entry, "type", "function");
                reply.add(entry, &CALL);
            }
        }
        set(&mut message, "role", "assistant");
        if message["content"].is_null() && message.get("tool_calls").is_none() {
            set(&mut message, "content", "");
        }
        // A snapshot of a stream that broke off has no reason, and may lack a call's arguments.
        if choice.get("finish_reason") == Some(&Value::Null) {
            let empty = reply.calls.iter_mut().filter(|call| call.arguments.trim().is_empty());
            empty.for_each(|call| call.cut_off());
        }
        reply.text = match &message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().into(),
        };
        reply.assistant.push(message);
        // A gateway may say `tool_calls` where the model behind it ran out of tokens.
        let native = &choice["native_finish_reason"];
        let was_cut = envelope::text(native)
            .is_some_and(|native| CUT_OFF.iter().any(|r| r.eq_ignore_ascii_case(native)));
        Ok(reply.stop(if was_cut { native } else { &choice["finish_reason"] }, NORMAL, CUT_OFF))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Deltas>::default()
    }

    fn write(&self, answers: &[Answer<'_>]) -> Vec<Value> {
        answers.iter().map(|answer| json!({"role": "tool", "tool_call_id": answer.address, "content": answer.text()})).collect()
    }

    fn repeat(&self, id: &str, name: &str, arguments: &str) -> Value {
        let call = json!({"id": id, "function": {"name": name, "arguments": arguments}});
        json!({"choices": [{"message": {"content": null, "tool_calls": [call]}}]})
    }
}

/// Takes out what a response has and a request may not.
fn drop_blanks(object: &mut Value) {
    if let Some(members) = object.as_object_mut() {
        members.retain(|key, value| match key.as_str() {
            // DeepSeek wants its reasoning back even when that is empty.
            "content" => true,
            "reasoning_content" => !value.is_null(),
            "index" | "annotations" => false,
            _ => !is_blank(value),
        });
    }
}
