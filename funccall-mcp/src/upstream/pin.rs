//! The definitions of an upstream's tools, as a stored format.

use std::fmt;
use std::future::ready;
use std::str::FromStr;
use std::sync::Arc;

use funccall_core::__private::{Imported, PinStatus};
use funccall_core::NeedsAccess;
use futures_util::FutureExt;
use rmcp::model::Tool;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fault::plain_name;
use super::{UpstreamError, difference};

const VERSION: u64 = 1;

/// The definitions of an upstream's tools, to be reviewed and committed. Its text is JSON.
///
/// Text that is damaged, or of a later version, does not parse.
///
/// ```no_run
/// use funccall::mcp::{Pin, Upstream};
///
/// # async fn pin() -> Result<(), funccall::BoxError> {
/// let url = "https://tickets.example.com/mcp";
/// std::fs::write("tickets.pin.json", Upstream::http(url).connect().await?.pin().to_string())?;
///
/// let pin: Pin = std::fs::read_to_string("tickets.pin.json")?.parse()?;
/// let tickets = Upstream::http(url).pin(pin).connect().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    /// In order of name, each name once.
    pub(super) tools: Vec<Definition>,
}

/// All that is compared of one tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Definition {
    pub(super) name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) description: Option<String>,
    pub(super) input_schema: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) output_schema: Option<Value>,
    /// They grant nothing, but whoever chose the guards may have read them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    annotations: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    #[serde(rename = "version")]
    _version: u64,
    tools: Vec<Definition>,
}

impl Pin {
    /// The names of the tools that are new in `later`, changed there, or gone from it. Another order
    /// in `required`, `enum` and their like is no change.
    pub fn differences(&self, later: &Pin) -> Vec<String> {
        let is_changed =
            |tool: &&Definition| difference::between(tool, later.find(&tool.name)).is_some();
        let new = later.tools.iter().filter(|tool| self.find(&tool.name).is_none());
        self.tools.iter().filter(is_changed).chain(new).map(|tool| tool.name.clone()).collect()
    }

    /// A pinned tool with no server behind it, so that guards can be checked against its schema
    /// before anything is started. It registers as [`Upstream::tool`](super::Upstream::tool)'s does,
    /// under the server's own name, and every call to it is `unavailable`.
    ///
    /// # Errors
    /// If the pin has no such tool.
    #[track_caller]
    pub fn offline_tool(&self, name: &str) -> Result<NeedsAccess, UpstreamError> {
        let tool = self
            .find(name)
            .ok_or_else(|| UpstreamError(format!("the pin has no tool `{name}`")))?;
        let refuse = |_, _| ready(Err(PinStatus::refusal("It has no server."))).boxed();
        Ok(tool.clone().imported(name.into()).tool(Arc::new(PinStatus::new(true)), false, refuse))
    }

    fn find(&self, name: &str) -> Option<&Definition> {
        self.tools.get(self.tools.binary_search_by(|tool| tool.name.as_str().cmp(name)).ok()?)
    }

    pub(super) fn new(mut tools: Vec<Definition>) -> Self {
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        Self { tools }
    }
}

impl Definition {
    /// `name` is the tool's name here.
    pub(super) fn imported(self, name: String) -> Imported {
        let title = self.title();
        let description = self.description.unwrap_or_default();
        Imported::new(name, description, self.input_schema, self.output_schema).titled(title)
    }

    /// Before 2025-06-18 it was among the hints.
    fn title(&self) -> Option<String> {
        let hinted = || self.annotations.as_ref()?["title"].as_str().map(String::from);
        self.title.clone().or_else(hinted)
    }
}

impl From<Tool> for Definition {
    fn from(tool: Tool) -> Self {
        // Each by name, so that a hint which a later `rmcp` learns of breaks no pin.
        let annotations = tool.annotations.map(|hints| {
            let all = [
                ("title", json!(hints.title)),
                ("readOnlyHint", json!(hints.read_only_hint)),
                ("destructiveHint", json!(hints.destructive_hint)),
                ("idempotentHint", json!(hints.idempotent_hint)),
                ("openWorldHint", json!(hints.open_world_hint)),
            ];
            all.into_iter().filter(|(_, value)| !value.is_null()).collect()
        });
        let schema = |schema| Value::Object(Arc::unwrap_or_clone(schema));
        Self {
            name: tool.name.into(),
            title: tool.title,
            description: tool.description.map(Into::into),
            input_schema: schema(tool.input_schema),
            output_schema: tool.output_schema.map(schema),
            annotations,
        }
    }
}

impl FromStr for Pin {
    type Err = UpstreamError;

    fn from_str(text: &str) -> Result<Self, UpstreamError> {
        let damaged = |why: &dyn fmt::Display| UpstreamError(format!("the pin is damaged: {why}"));
        let json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| damaged(&error))?;
        // First, since a later version may differ in everything else.
        if let Some(version) = json["version"].as_u64().filter(|version| *version != VERSION) {
            return Err(UpstreamError(format!(
                "the pin's format version {version} is not known to this release of funccall, which reads {VERSION}"
            )));
        }
        let pin = Self::new(Stored::deserialize(json).map_err(|error| damaged(&error))?.tools);
        if let Some(pair) = pin.tools.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(damaged(&format_args!("it has `{}` twice", plain_name(&pair[0].name))));
        }
        if let Some(tool) = pin.tools.iter().find(|tool| !tool.input_schema.is_object()) {
            let name = plain_name(&tool.name);
            return Err(damaged(&format_args!("the `inputSchema` of `{name}` is not an object")));
        }
        Ok(pin)
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = json!({"version": VERSION, "tools": self.tools});
        // The same text whether or not `serde_json` keeps the order of keys.
        json.sort_all_objects();
        writeln!(f, "{json:#}")
    }
}
