//! The manifest's format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reading::StoredReading;
use crate::Registry;
use crate::guards::Entries;
use crate::guards::auth::access::Rule;
use crate::store::version::Version;
use crate::tool::Tool;
use crate::tool::info::HttpOperation;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    version: Version<1>,
    pub(super) custom_policy: bool,
    pub(super) shared_middleware: usize,
    pub(super) tools: BTreeMap<String, StoredTool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredTool {
    pub(super) access: Rule,
    pub(super) read_only: bool,
    pub(super) idempotent: bool,
    pub(super) destructive: bool,
    // Written only where used, so that the entry of any other tool is as it always was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) direct: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) errors_change_nothing: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) tags: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) not_secret: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) bound: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) operation: Option<HttpOperation>,
    #[serde(flatten)]
    pub(super) guards: Entries,
    pub(super) description: String,
    pub(super) schema: Value,
    #[serde(flatten)]
    pub(super) reading: StoredReading,
    pub(super) output_schema: Option<Value>,
}

impl Stored {
    pub(super) fn of(registry: &Registry) -> Self {
        let shared = registry.shared();
        let tools = shared.table.sorted(|_| true);
        Self {
            version: Version,
            custom_policy: shared.backends.policy.is_some(),
            shared_middleware: shared.middleware.len(),
            tools: tools
                .iter()
                .map(|tool| (tool.info.name.clone(), StoredTool::of(tool)))
                .collect(),
        }
    }
}

impl StoredTool {
    fn of(tool: &Tool) -> Self {
        let info = &tool.info;
        Self {
            access: info.access.0.clone(),
            read_only: info.is_read_only(),
            idempotent: info.is_idempotent(),
            destructive: info.is_destructive(),
            direct: info.is_direct,
            errors_change_nothing: info.effects.errors_change_nothing,
            tags: info.tags.clone(),
            not_secret: info.contract.not_secret().clone(),
            bound: info
                .contract
                .bound()
                .iter()
                .flat_map(|all| all.pointers())
                .map(Into::into)
                .collect(),
            operation: info.operation.as_deref().cloned(),
            guards: tool.guards.entries(),
            description: info.description.clone(),
            schema: sorted(info.contract.schema()),
            reading: StoredReading::of(info.contract.source().reading),
            output_schema: info.output_schema().map(sorted),
        }
    }
}

/// Any dependency can turn on `serde_json`'s `preserve_order`.
fn sorted(schema: &Value) -> Value {
    let mut schema = schema.clone();
    schema.sort_all_objects();
    schema
}
