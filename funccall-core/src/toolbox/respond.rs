//! From a model's reply, whole or streamed, to a turn.

use std::fmt;

use serde_json::Value;

use super::Turn;
use super::batch::Job;
use crate::format::{Found, Reply, StreamReader};
use crate::{Call, Format, Guard, ReplyError, Toolbox};

impl Toolbox {
    /// Runs the calls in a model's reply, which is the response body as text.
    ///
    /// A call that is refused or fails is still answered: see [`Turn::messages`].
    ///
    /// # Errors
    /// If the body is a provider's error, in another format, or past a limit. Then nothing ran.
    pub async fn respond(&self, format: Format, reply: &str) -> Result<Turn, ReplyError> {
        let reply = format.read(reply, self.settings())?;
        Ok(self.answer(format, reply).await)
    }

    /// Starts reading a streamed reply.
    pub fn stream(&self, format: Format) -> ReplyStream {
        let reader = StreamReader::new(format, self.settings());
        ReplyStream { toolbox: self.clone(), format, reader }
    }

    /// Sends a call again, once a person has approved it, as if the model had just made it. The
    /// turn holds that call under a new id, and its result, ready for the history.
    ///
    /// # Errors
    /// If the call is past the limit on a reply's size.
    pub async fn resume(&self, format: Format, call: &Call) -> Result<Turn, ReplyError> {
        self.respond(format, &format.repeat(call)).await
    }

    async fn answer(&self, format: Format, mut reply: Reply) -> Turn {
        let jobs: Vec<_> = reply.calls.iter_mut().map(|found| self.job(format, found)).collect();
        let results = self.run_in_order(&jobs).await;
        let calls = jobs.into_iter().map(|(call, _)| call).zip(results).collect();
        Turn::new(format, reply, calls, self.settings())
    }

    /// Undoes the export's renaming of the tool and its parameters.
    fn job(&self, format: Format, found: &mut Found) -> Job {
        let mapped = self.find_by_portable_name(&found.name);
        let mapped = mapped.filter(|tool| !format.accepts_name(&tool.info.name));
        let tool = mapped.or_else(|| self.find(&found.name).map(|tool| tool.into_owned()));
        let name = tool.as_ref().map_or(&found.name, |tool| &tool.info.name).clone();
        let arguments = found.take_arguments(
            format,
            tool.as_ref().map(|tool| tool.info.schema()),
            self.settings(),
        );
        let mut call = Call::new(name, arguments);
        call.id = found.provider_id.take();
        (call, found.refusal.take().map(|error| error.by(Guard::Reply)))
    }
}

/// Collects a streamed reply. Nothing runs before [`finish`](Self::finish), because only the end
/// of a stream says whether its last call was cut off.
///
/// ```
/// # async fn read(toolbox: funccall::Toolbox, chunks: Vec<Vec<u8>>) -> Result<(), funccall::ReplyError> {
/// let mut stream = toolbox.stream(funccall::Format::Anthropic);
/// for chunk in chunks {
///     stream.push(&chunk)?;
/// }
/// let turn = stream.finish().await?;
/// # Ok(()) }
/// ```
pub struct ReplyStream {
    toolbox: Toolbox,
    format: Format,
    reader: StreamReader,
}

impl ReplyStream {
    /// Adds bytes of the response body, cut anywhere: server-sent events, JSON lines, or for
    /// `Hermes` the text itself.
    ///
    /// # Errors
    /// If the stream carries an error, is in another format, or has passed a limit. Every later
    /// step then gives the same error.
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<(), ReplyError> {
        self.reader.push(bytes.as_ref())
    }

    /// Adds one event that a client has decoded. Bedrock's are `{"<event type>": payload}`.
    ///
    /// # Errors
    /// As for [`push`](Self::push).
    pub fn push_event(&mut self, event: &Value) -> Result<(), ReplyError> {
        self.reader.push_event(event)
    }

    /// Ends the stream, and runs its calls.
    ///
    /// # Errors
    /// As for [`push`](Self::push), and if the stream ended early. Then nothing ran.
    pub async fn finish(self) -> Result<Turn, ReplyError> {
        let reply = self.reader.finish(self.toolbox.settings())?;
        Ok(self.toolbox.answer(self.format, reply).await)
    }
}

impl fmt::Debug for ReplyStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyStream").field("format", &self.format).finish_non_exhaustive()
    }
}
