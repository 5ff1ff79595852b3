use std::fmt;

use serde::{Deserialize, Serialize};

use crate::version::Version;

/// One request to run a tool: its name, and its arguments as the model wrote them.
///
/// A `Call` serializes, so that one which waits for approval can be kept with the conversation.
/// That form holds the arguments in full, secrets included. `Debug` leaves them out.
///
/// ```
/// let call = funccall::Call::new("refund", r#"{"order_id":"A-1"}"#).with_id("call_1");
/// assert_eq!(call.name(), "refund");
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    version: Version<1>,
    pub(crate) name: String,
    pub(crate) arguments: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<String>,
}

impl Call {
    /// A call to the tool `name`, with `arguments` as JSON text.
    #[inline]
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { version: Version, name: name.into(), arguments: arguments.into(), id: None }
    }

    /// Sets the id that the provider gave the call.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments, as they were sent.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// The id that the provider gave the call, if it gave one.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("name", &self.name)
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
