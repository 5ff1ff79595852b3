use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Access;
use crate::arguments::Contract;

/// What is known about a registered tool.
pub struct ToolInfo {
    pub(crate) name: String,
    pub(crate) title: Option<String>,
    pub(crate) description: String,
    pub(crate) contract: Contract,
    /// A `#[tool]`'s parameters in the order of its signature, which a schema does not keep.
    pub(crate) parameters: Vec<&'static str>,
    pub(crate) output_schema: Option<Value>,
    pub(crate) access: Access,
    pub(crate) effects: Effects,
    pub(crate) tags: BTreeSet<String>,
    /// The app's own code may call the fn, with no guards.
    pub(crate) is_direct: bool,
    pub(crate) operation: Option<Box<HttpOperation>>,
    pub(crate) guards: Vec<String>,
}

/// What a tool says that a run does to the world.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effects {
    pub(crate) read_only: bool,
    pub(crate) idempotent: bool,
    pub(crate) destructive: bool,
    /// Of an imported tool. The app's own tools say that by the error that they choose.
    pub(crate) errors_change_nothing: bool,
}

impl Effects {
    pub(crate) fn is_safe_to_repeat(self) -> bool {
        self.read_only || self.idempotent
    }
}

/// The request that a tool from an OpenAPI document sends. The manifest stores this form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpOperation {
    method: String,
    path: String,
    /// The path's parameters whose values may span segments.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) slashes: BTreeSet<String>,
}

impl HttpOperation {
    /// `path` is the document's template.
    pub fn new(method: &str, path: &str, slashes: BTreeSet<String>) -> Self {
        Self { method: method.into(), path: path.into(), slashes }
    }

    pub(crate) fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }
}

impl ToolInfo {
    /// Whether the schema came from Rust types, not from the app at run time.
    pub(crate) fn is_derived(&self) -> bool {
        self.contract.source().reading.is_derived
    }

    /// The name that calls use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name for people to read, if an imported tool has one. MCP lists it, and a search finds it.
    pub fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    /// What the model is told about the tool.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema that arguments are held to, as it was written or derived. It has no
    /// [bound](crate::DynamicToolBuilder::bind) value.
    pub fn schema(&self) -> &Value {
        self.contract.shown().written()
    }

    /// The JSON Schema of the result, if its type has one.
    pub fn output_schema(&self) -> Option<&Value> {
        self.output_schema.as_ref()
    }

    /// Who may use the tool.
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Whether the tool says that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.effects.read_only
    }

    /// Whether the tool says that a repeat changes nothing more.
    pub fn is_idempotent(&self) -> bool {
        self.effects.idempotent
    }

    /// Whether the tool says that it may delete or overwrite.
    pub fn is_destructive(&self) -> bool {
        self.effects.destructive
    }

    /// Its tags, in alphabetical order. See [`Toolbox::only_tagged`](crate::Toolbox::only_tagged).
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.tags.iter().map(String::as_str)
    }

    /// Whether the tool has `direct`, which lets the app's own code call its fn with no guards.
    pub fn is_direct(&self) -> bool {
        self.is_direct
    }

    /// A few words on each guard, for people. Programs should read the [`Manifest`](crate::Manifest).
    pub fn guards(&self) -> impl Iterator<Item = &str> {
        self.guards.iter().map(String::as_str)
    }
}

impl std::fmt::Debug for ToolInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ToolInfo")
            .field("name", &self.name)
            .field("access", &self.access)
            .finish_non_exhaustive()
    }
}
