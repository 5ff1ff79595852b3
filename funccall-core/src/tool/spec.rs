//! A tool as its author stated it, by attribute or by builder.

use std::any::{TypeId, type_name};
use std::time::Duration;

use serde_json::Value;

use super::handler::Parse;
use crate::chain::middleware::{self, Middleware};
use crate::info::Effects;
use crate::schema::derive::{self, Describe};
use crate::{
    Access, Approval, Budget, Idempotency, Next, Output, Per, RateLimit, Request, Retry, ToolError,
};

/// Calls that may wait for a turn, unless the tool states its own number.
pub(crate) const DEFAULT_QUEUE: u32 = 256;

/// A tool before it is checked and compiled.
pub struct Spec {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Value,
    pub(crate) output_schema: Option<Value>,
    pub(crate) access: Access,
    pub(crate) effects: Effects,
    pub(crate) rate_limits: Vec<RateLimit>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<Retry>,
    pub(crate) checks: Vec<String>,
    pub(crate) middleware: Vec<(String, Middleware)>,
    pub(crate) idempotency: Option<Idempotency>,
    pub(crate) approval: Option<Approval>,
    pub(crate) budgets: Vec<Budget>,
    /// How many calls run at once, and how many wait.
    pub(crate) concurrency: Option<(u32, u32)>,
    pub(crate) states: Vec<(TypeId, &'static str)>,
    pub(crate) extensions: Vec<(TypeId, &'static str)>,
    pub(crate) is_derived: bool,
    /// Why the parameters' types would not be read as their schema says.
    pub(crate) hazard: Option<String>,
}

/// A spec, and the code that it guards.
pub(crate) struct Declared {
    pub(crate) spec: Spec,
    pub(crate) parse: Parse,
    pub(crate) location: String,
}

impl Spec {
    /// Until told otherwise, only those who hold the permission `name` may use the tool.
    pub(crate) fn new(name: String) -> Self {
        Self {
            access: Access::permission(&name),
            name,
            description: String::new(),
            schema: Value::Null,
            output_schema: None,
            effects: Effects::default(),
            rate_limits: Vec::new(),
            timeout: None,
            retry: None,
            checks: Vec::new(),
            middleware: Vec::new(),
            idempotency: None,
            approval: None,
            budgets: Vec::new(),
            concurrency: None,
            states: Vec::new(),
            extensions: Vec::new(),
            is_derived: false,
            hazard: None,
        }
    }
}

/// What generated code calls, one method an option. Plain values keep that code small.
#[expect(missing_docs, reason = "each is the attribute option of the same name")]
impl Spec {
    pub fn describe(&mut self, lines: &[&str], arguments: Describe, result: Option<Describe>) {
        let lines = lines.iter().flat_map(|doc| doc.split('\n'));
        let lines: Vec<_> =
            lines.map(|line| line.strip_prefix(' ').unwrap_or(line).trim_end()).collect();
        self.description = lines.join("\n").trim().to_owned();
        (self.schema, self.hazard) = derive::arguments(arguments);
        self.output_schema = result.map(derive::result);
        self.is_derived = true;
    }

    pub fn public(&mut self) {
        self.access = Access::public();
    }

    pub fn signed_in(&mut self) {
        self.access = Access::signed_in();
    }

    pub fn all(&mut self, permissions: &[&str]) {
        self.access = Access::all(permissions);
    }

    pub fn any(&mut self, permissions: &[&str]) {
        self.access = Access::any(permissions);
    }

    pub fn read_only(&mut self) {
        self.effects.read_only = true;
    }

    pub fn idempotent(&mut self) {
        self.effects.idempotent = true;
    }

    pub fn destructive(&mut self) {
        self.effects.destructive = true;
    }

    pub fn rate_limit(&mut self, rate: &str, burst: Option<u64>, per: Per) {
        self.rate_limits.push(RateLimit { rate: rate.into(), burst, per });
    }

    pub fn timeout(&mut self, nanos: u64) {
        self.timeout = Some(Duration::from_nanos(nanos));
    }

    pub fn retry(
        &mut self,
        attempts: Option<u32>,
        backoff: Option<u64>,
        attempt_timeout: Option<u64>,
    ) {
        let usual = Retry::default();
        self.retry = Some(Retry {
            attempts: attempts.unwrap_or(usual.attempts),
            backoff: backoff.map_or(usual.backoff, Duration::from_nanos),
            attempt_timeout: attempt_timeout.map(Duration::from_nanos),
        });
    }

    pub fn check(&mut self, source: &str) {
        self.checks.push(source.into());
    }

    pub fn middleware<F, Fut>(&mut self, source: &str, middleware: F)
    where
        F: Fn(Request, Next) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        self.middleware.push((source.into(), middleware::erase(middleware)));
    }

    pub fn idempotency(&mut self, source: &str, parameters: &[&str], per: Per, ttl: Option<u64>) {
        let usual = Idempotency::new(parameters, per);
        let ttl = ttl.map_or(usual.ttl, Duration::from_nanos);
        self.idempotency = Some(Idempotency { source: source.into(), ttl, ..usual });
    }

    pub fn approval(&mut self, source: Option<&str>, by: Option<&str>, ttl: Option<u64>) {
        let usual = Approval::default();
        let ttl = ttl.map_or(usual.ttl, Duration::from_nanos);
        self.approval =
            Some(Approval { source: source.map(Into::into), by: by.map(Into::into), ttl, ..usual });
    }

    pub fn budget(&mut self, rate: &str, source: &str, per: Per) {
        self.budgets.push(Budget::new(rate, source).per(per));
    }

    pub fn concurrency(&mut self, running: u32, queue: Option<u32>) {
        self.concurrency = Some((running, queue.unwrap_or(DEFAULT_QUEUE)));
    }

    pub fn state<T: 'static>(&mut self) {
        self.states.push((TypeId::of::<T>(), type_name::<T>()));
    }

    pub fn extension<T: 'static>(&mut self) {
        self.extensions.push((TypeId::of::<T>(), type_name::<T>()));
    }
}

impl std::fmt::Debug for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Spec").field("name", &self.name).finish_non_exhaustive()
    }
}
