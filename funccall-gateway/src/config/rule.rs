//! A rule: which tools, and their guards. The names are those of `#[tool(…)]`. Each doc comment
//! here is a key's help, in an editor and in an error.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Number, Value};

use super::values::{OneOrMore, OrSwitch, Time};

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Rule {
    /// The server's own names for its tools, such as "write_file" or ["read_*", "list_*"]. An operation also matches as "GET /pets/*".
    #[serde(rename = "match", default)]
    pub patterns: OneOrMore<String>,
    /// Write a permission such as "files:read", or `true` for the one named after each tool, or { all = […] }, { any = […] } or { signed_in = true }.
    pub auth: Option<OrSwitch<Auth>>,
    /// Write `true` to let anyone call it, with no token.
    #[serde(default)]
    pub public: bool,
    /// Write `true` if the tool changes nothing. Any other counts as a write.
    #[serde(default)]
    pub read_only: bool,
    /// Write `true` if a repeat changes nothing more.
    #[serde(default)]
    pub idempotent: bool,
    /// Write `true` if the tool may delete or overwrite.
    #[serde(default)]
    pub destructive: bool,
    /// Write `true` if the tool has changed nothing when it answers with an error. Otherwise a write's outcome is then unknown.
    #[serde(default)]
    pub errors_change_nothing: bool,
    /// Write "10/s", or { rate = "100/min", burst = 20, per = "tenant" }, or a list of those.
    #[serde(default)]
    pub rate_limit: OneOrMore<RateLimit>,
    /// One deadline for the whole call, such as "2s". The default is "5min".
    pub timeout: Option<Time>,
    /// Write `true`, or { attempts = 3, backoff = "100ms", attempt_timeout = "500ms" }.
    pub retry: Option<OrSwitch<Retry>>,
    /// Runs at most once for each key. Write { key = "/order_id", per = "tenant", ttl = "24h" }.
    pub idempotency: Option<Idempotency>,
    /// Write `true` for the caller to confirm, or { by = "files:approve", when = { at = "/cents", above = 100 } }.
    pub approval: Option<OrSwitch<Approval>>,
    /// Caps the sum of an amount. Write { rate = "50000/day", cost = "/cents", per = "caller" }, or a list of those.
    #[serde(default)]
    pub budget: OneOrMore<Budget>,
    /// The most calls at once. Write 4, or { limit = 4, queue = 256 }.
    pub concurrency: Option<Concurrency>,
    /// Pauses the tool while it keeps failing. Write { failures = 5, open = "30s", per = "tool" }.
    pub breaker: Option<Breaker>,
    /// Keeps a `read_only` tool's results. Write { ttl = "60s", per = "caller" }.
    pub cache: Option<Cache>,
    /// Write { result = "untrusted", sink = "never" }. If one rule has `flow`, all need it.
    pub flow: Option<Flow>,
    /// Write `true` to answer at once with a job's id. It needs a `timeout`.
    #[serde(default)]
    pub background: bool,
    /// Fills values that the model never sees. Write { "/owner" = "{tenant}" }, with "{caller}", "{tenant}" or a constant.
    #[serde(default)]
    pub bind: BTreeMap<String, Value>,
    /// For a REST API: the path parameters whose value may have slashes, such as "filepath".
    #[serde(default)]
    pub allow_slashes: OneOrMore<String>,
    /// Values to keep out of logs, errors and the store, such as "/card/number".
    #[serde(default)]
    pub secret: OneOrMore<String>,
    /// Values that are no secret, although their names look like one, such as "/page_token".
    #[serde(default)]
    pub not_secret: OneOrMore<String>,
    /// Labels by which tools are switched off together, such as ["billing"].
    #[serde(default)]
    pub tags: OneOrMore<String>,
    /// Another whole name, for a rule that matches one tool.
    pub name: Option<String>,
    /// Replaces what the model is told about the tool.
    pub description: Option<String>,
}

impl Rule {
    /// Whether the library refuses a caller who has none.
    pub fn needs_tenant(&self) -> bool {
        let limits = self.rate_limit.iter().map(|limit| match limit {
            RateLimit::Rate(_) => None,
            RateLimit::Whole { per, .. } => *per,
        });
        let others = [
            self.idempotency.as_ref().map(|stated| stated.per),
            self.breaker.as_ref().map(|stated| stated.per),
            self.cache.as_ref().map(|stated| stated.per),
        ];
        let mut shared = limits.chain(self.budget.iter().map(|budget| budget.per)).chain(others);
        shared.any(|per| per == Some(Per::Tenant))
            || self.bind.values().any(|value| value == "{tenant}")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Auth {
    Permission(String),
    Choice(AuthChoice),
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct AuthChoice {
    /// The caller holds each of these permissions.
    pub all: Option<Vec<String>>,
    /// The caller holds one of these permissions.
    pub any: Option<Vec<String>>,
    /// Any user may call it.
    #[serde(default)]
    pub signed_in: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    Caller,
    Tenant,
    Tool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(deny_unknown_fields)]
pub enum RateLimit {
    Rate(String),
    Whole {
        /// Such as "10/s" or "5/15min".
        rate: String,
        /// How many calls may come at once. The default is the rate's count.
        burst: Option<u32>,
        /// Who shares the limit. The default is "caller".
        per: Option<Per>,
    },
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Retry {
    /// The most attempts, counting the first. The default is 3.
    pub attempts: Option<u32>,
    /// The first wait. The default is "100ms".
    pub backoff: Option<Time>,
    /// Stops and repeats an attempt that takes longer.
    pub attempt_timeout: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Idempotency {
    /// The values that make a call the same one, such as "/order_id".
    pub key: OneOrMore<String>,
    /// Who shares a key: "caller", "tenant" or "tool".
    pub per: Per,
    /// How long a result is replayed. The default is "24h".
    pub ttl: Option<Time>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Approval {
    /// Someone else, who holds this permission, must approve. Without it, the caller confirms.
    pub by: Option<String>,
    /// Holds only some calls. Write { at = "/cents", above = 100 }, with `above`, `below` or `one_of`.
    pub when: Option<Condition>,
    /// How long a request waits for a decision. The default is "24h".
    pub ttl: Option<Time>,
    /// The parameters that an approver may change.
    #[serde(default)]
    pub editable: OneOrMore<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Condition {
    /// The value to look at, such as "/cents". A call that lacks it, or has another kind of value there, is held.
    pub at: String,
    /// Holds a call whose value is greater.
    pub above: Option<Number>,
    /// Holds a call whose value is less.
    pub below: Option<Number>,
    /// Holds a call whose value is exactly one of these.
    #[serde(default)]
    pub one_of: Vec<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Budget {
    /// Such as "50000/day".
    pub rate: String,
    /// The whole number that a call costs, such as "/cents".
    pub cost: String,
    /// Who shares the budget. The default is "caller".
    pub per: Option<Per>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(deny_unknown_fields)]
pub enum Concurrency {
    Limit(u32),
    Whole {
        /// The most calls at once in a process.
        limit: u32,
        /// How many more may wait. The default is 256.
        queue: Option<u32>,
    },
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Breaker {
    /// How many calls in a row must fail. The default is 5.
    pub failures: Option<u32>,
    /// How long calls are then refused. The default is "30s".
    pub open: Option<Time>,
    /// Who shares a breaker: "caller", "tenant" or "tool".
    pub per: Per,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Cache {
    /// How long a result is kept. The default is "60s".
    pub ttl: Option<Time>,
    /// Who shares a result: "caller", "tenant" or "tool".
    pub per: Per,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Flow {
    /// Who may have written the result: "trusted" or "untrusted".
    pub result: Trust,
    /// Whether the tool can send anything out: "never", "always" or { except = ["subject"] }. The gateway cannot see what else a model has read, so it holds every call that can.
    pub sink: Sink,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    Trusted,
    Untrusted,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sink {
    Never,
    Always,
    Except(Vec<String>),
}
