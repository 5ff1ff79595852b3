//! The manifest's format.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Per;
use crate::access::Rule;
use crate::rate::Rate;
use crate::registry::Shared;
use crate::tool::Tool;
use crate::version::Version;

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
    pub(super) rate_limits: Vec<StoredRate>,
    pub(super) middleware: Vec<String>,
    pub(super) checks: Vec<String>,
    pub(super) idempotency: Option<StoredKey>,
    pub(super) approval: Option<StoredApproval>,
    pub(super) concurrency: Option<StoredGate>,
    pub(super) budgets: Vec<StoredRate>,
    pub(super) retry: Option<StoredRetry>,
    pub(super) timeout_ms: Option<u64>,
    pub(super) description: String,
    pub(super) schema: Value,
    pub(super) output_schema: Option<Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredRate {
    pub(super) count: u64,
    pub(super) period_ms: u64,
    pub(super) burst: u64,
    pub(super) per: Per,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) cost: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredKey {
    pub(super) key: String,
    pub(super) parameters: Vec<String>,
    pub(super) per: Per,
    pub(super) uses_digest_key: bool,
    pub(super) ttl_ms: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredApproval {
    pub(super) when: Option<String>,
    pub(super) by: Option<String>,
    pub(super) ttl_ms: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredGate {
    pub(super) running: u32,
    queue: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredRetry {
    pub(super) attempts: u32,
    backoff_ms: u64,
    attempt_timeout_ms: Option<u64>,
}

impl Stored {
    pub(super) fn of(shared: &Shared) -> Self {
        let tools = shared.table.sorted(|_| true);
        Self {
            version: Version,
            custom_policy: shared.policy.is_some(),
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
            rate_limits: tool.rate_limits.iter().map(|limit| rate(limit, None)).collect(),
            middleware: tool.middleware_names.clone(),
            checks: tool.checks.clone(),
            idempotency: tool.idempotency.as_ref().map(|options| StoredKey {
                key: options.source.clone(),
                parameters: options.parameters.clone(),
                per: options.per,
                uses_digest_key: tool.key_covers_secret,
                ttl_ms: millis(options.ttl),
            }),
            approval: tool.approval.as_ref().map(|options| StoredApproval {
                when: options.source.clone(),
                by: options.by.clone(),
                ttl_ms: millis(options.ttl),
            }),
            concurrency: tool
                .gate
                .as_ref()
                .map(|gate| StoredGate { running: gate.running, queue: gate.queue }),
            budgets: tool
                .budgets
                .iter()
                .map(|(budget, cost)| rate(budget, Some(cost.clone())))
                .collect(),
            retry: tool.retry.map(|retry| StoredRetry {
                attempts: retry.attempts,
                backoff_ms: millis(retry.backoff),
                attempt_timeout_ms: retry.attempt_timeout.map(millis),
            }),
            timeout_ms: tool.timeout.map(millis),
            description: info.description.clone(),
            schema: sorted(info.schema()),
            output_schema: info.output_schema().map(sorted),
        }
    }
}

fn rate(rate: &Rate, cost: Option<String>) -> StoredRate {
    let unit = &rate.unit;
    StoredRate {
        count: unit.refill(),
        period_ms: millis(unit.period()),
        burst: unit.capacity(),
        per: rate.per,
        cost,
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000) as u64
}

/// Any dependency can turn on `serde_json`'s `preserve_order`.
fn sorted(schema: &Value) -> Value {
    let mut schema = schema.clone();
    schema.sort_all_objects();
    schema
}
