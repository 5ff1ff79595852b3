//! Providers' wire formats. To add one, write its file and add it to `Format` and `Format::ALL`.

mod answer;
mod anthropic;
mod bedrock;
mod declare;
mod envelope;
mod error;
mod found;
mod framing;
mod gemini;
mod gemini_stream;
mod hermes;
mod hermes_calls;
mod mcp;
mod media;
mod ollama;
mod openai_chat;
mod openai_chat_stream;
mod openai_responses;
mod reply;
mod stop;
mod stream;

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

pub use self::answer::Answer;
pub(crate) use self::answer::Room;
use self::declare::{Declaration, Rules};
pub use self::error::{ExportError, ParseFormatError, ReplyError, ReplyErrorKind};
pub(crate) use self::found::Found;
pub(crate) use self::reply::Reply;
pub use self::stop::Stop;
use self::stream::Assembler;
pub(crate) use self::stream::StreamReader;
use crate::settings::Settings;
use crate::{Call, ToolInfo, names};

/// How a provider spells tools, calls and results.
///
/// ```
/// use funccall::Format;
///
/// assert_eq!("openai-chat".parse(), Ok(Format::OpenAiChat));
/// assert_eq!(Format::Anthropic.to_string(), "anthropic");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// OpenAI's Chat Completions API, and the many servers that copy it.
    OpenAiChat,
    /// OpenAI's Responses API.
    OpenAiResponses,
    /// Anthropic's Messages API.
    Anthropic,
    /// Google's `generateContent`, on the Gemini API and Vertex AI.
    Gemini,
    /// Amazon Bedrock's Converse API.
    Bedrock,
    /// Ollama's own `/api/chat`.
    Ollama,
    /// Plain prompt text with `<tool_call>` tags, for Hermes and Qwen models.
    Hermes,
    /// The Model Context Protocol: tool definitions, a `tools/call` request, and its response.
    Mcp,
}

/// One provider's format.
trait Wire: Sync {
    fn name(&self) -> &'static str;

    fn rules(&self, strict: bool) -> Rules;

    fn export(&self, tools: Vec<Declaration<'_>>) -> Result<Value, ExportError>;

    /// Whether a body or a stream event has this format's marks.
    fn recognizes(&self, body: &Value) -> bool;

    /// The key under which a call's arguments sit.
    fn arguments_key(&self) -> &'static str {
        "arguments"
    }

    /// Whether a reply is plain text, which `read` then gets as one string.
    fn is_text(&self) -> bool {
        false
    }

    fn read(&self, body: Value) -> Result<Reply, ReplyError>;

    fn assembler(&self) -> Box<dyn Assembler>;

    fn write(&self, answers: &[Answer<'_>]) -> Vec<Value>;

    /// A reply in which the model makes this one call.
    fn repeat(&self, id: &str, name: &str, arguments: &str) -> Value;
}

impl Format {
    /// Every format of this release.
    pub const ALL: &'static [Self] = &[
        Self::OpenAiChat,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Gemini,
        Self::Bedrock,
        Self::Ollama,
        Self::Hermes,
        Self::Mcp,
    ];

    fn wire(self) -> &'static dyn Wire {
        match self {
            Self::OpenAiChat => &openai_chat::OpenAiChat,
            Self::OpenAiResponses => &openai_responses::OpenAiResponses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
            Self::Bedrock => &bedrock::Bedrock,
            Self::Ollama => &ollama::Ollama,
            Self::Hermes => &hermes::Hermes,
            Self::Mcp => &mcp::Mcp,
        }
    }

    pub(crate) fn export<'a>(
        self,
        tools: impl ExactSizeIterator<Item = &'a ToolInfo>,
        strict: bool,
    ) -> Result<Value, ExportError> {
        self.wire().export(declare::all(self, tools, strict)?)
    }

    pub(crate) fn accepts_name(self, name: &str) -> bool {
        (self.wire().rules(false).tool_name)(name)
    }

    pub(crate) fn read(self, text: &str, settings: &Settings) -> Result<Reply, ReplyError> {
        if text.len() > settings.max_reply_bytes {
            return Err(ReplyError::too_long(settings.max_reply_bytes));
        }
        let text = text.trim_start_matches('\u{feff}');
        let parsed = envelope::parse(text, self.wire().arguments_key());
        if framing::is_event_stream(text) {
            return Err(ReplyError::wrong_format(
                "the body is a stream of events: read it with `Toolbox::stream`",
            ));
        }
        let body = match parsed {
            Ok(body) if !self.wire().is_text() => self.vouch(body).map(|(body, _)| body)?,
            Err(error) if !self.wire().is_text() => return Err(ReplyError::not_json(text, &error)),
            // Text may be anything but another format's body, or its stream of JSON lines.
            parsed => {
                let first_line = |_| envelope::parse(text.lines().next().unwrap_or_default(), "");
                parsed.or_else(first_line).map_or(Ok(()), |body| self.vouch(body).map(drop))?;
                text.into()
            }
        };
        self.read_body(body, settings)
    }

    fn read_body(self, body: Value, settings: &Settings) -> Result<Reply, ReplyError> {
        if !self.wire().is_text() && !self.wire().recognizes(&body) {
            return Err(ReplyError::not_a_reply(self, &body));
        }
        let mut reply = self.wire().read(body)?;
        if reply.calls.len() > settings.max_calls {
            return Err(ReplyError::too_many_calls(settings.max_calls));
        }
        reply
            .assistant
            .iter_mut()
            .for_each(|message| envelope::restore(message, self.wire().arguments_key()));
        Ok(reply)
    }

    /// Refuses a provider's error, and a body or event of another format. Says whether it is ours.
    fn vouch(self, body: Value) -> Result<(Value, bool), ReplyError> {
        let is_ours = self.wire().recognizes(&body);
        if let Some(error) = ReplyError::reported_in(&body, is_ours || self.wire().is_text()) {
            return Err(error);
        }
        match Self::ALL.iter().find(|other| !is_ours && other.wire().recognizes(&body)) {
            Some(other) => Err(ReplyError::wrong_format(format!(
                "the reply is in the format `{other}`, not `{self}`"
            ))),
            None => Ok((body, is_ours)),
        }
    }

    pub(crate) fn write(self, answers: &[Answer<'_>]) -> Vec<Value> {
        if answers.is_empty() { Vec::new() } else { self.wire().write(answers) }
    }

    pub(crate) fn repeat(self, call: &Call) -> String {
        let name = if self.accepts_name(call.name()) {
            call.name().into()
        } else {
            names::portable_tool_name(call.name())
        };
        match self.wire().repeat(&reply::new_id(), &name, call.arguments()) {
            Value::String(text) => text,
            body => body.to_string(),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.wire().name())
    }
}

impl FromStr for Format {
    type Err = ParseFormatError;

    /// Reads a format's name, whatever its letter case, dashes and underscores.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let letters = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
        let found = Self::ALL.iter().find(|format| letters(format.wire().name()) == letters(name));
        found.copied().ok_or_else(|| ParseFormatError::new(name))
    }
}
