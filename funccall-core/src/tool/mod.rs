//! Tools: how they are stated, checked and compiled.

pub(crate) mod dynamic;
pub(crate) mod handler;
pub(crate) mod options;
pub(crate) mod rules;
pub(crate) mod select;
pub(crate) mod spec;

use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

use humantime::format_duration;

use self::handler::Parse;
use self::spec::Declared;
use crate::arguments::Contract;
use crate::chain::concurrency::Gate;
use crate::chain::meters::Meters;
use crate::chain::middleware::Middleware;
use crate::chain::refusals::Refusals;
use crate::rate::Rate;
use crate::registry::Shared;
use crate::schema::place::has_secret;
use crate::schema::vet::has_reference;
use crate::text::quoted;
use crate::{Approval, Idempotency, Retry, ToolInfo};

/// A tool with its chain composed.
pub(crate) struct Tool {
    pub(crate) info: ToolInfo,
    pub(crate) parse: Parse,
    pub(crate) location: String,
    /// Narrowest first.
    pub(crate) rate_limits: Vec<Rate>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<Retry>,
    pub(crate) checks: Vec<String>,
    /// The registry's, then the tool's own.
    pub(crate) middleware: Vec<Middleware>,
    pub(crate) middleware_names: Vec<String>,
    pub(crate) extensions: Vec<(TypeId, &'static str)>,
    pub(crate) idempotency: Option<Idempotency>,
    pub(crate) key_covers_secret: bool,
    pub(crate) approval: Option<Approval>,
    /// Each with its cost as written.
    pub(crate) budgets: Vec<(Rate, String)>,
    pub(crate) gate: Option<Gate>,
    /// Some step from idempotency to budget applies.
    pub(crate) guards_effects: bool,
    /// Time can pass before the body starts, so the clock must be read again.
    pub(crate) may_wait: bool,
    /// Its arguments must be searched before they are logged.
    pub(crate) may_be_sensitive: bool,
    pub(crate) refusals: Arc<Refusals>,
    pub(crate) meters: Meters,
}

impl Tool {
    /// Returns every mistake in the tool, each with its name and location.
    pub(crate) fn compile(declared: Declared, shared: &Shared) -> Result<Self, Vec<String>> {
        let Declared { mut spec, parse, location } = declared;
        let mut broken = rules::broken(&spec, shared);
        if spec.rate_limits.is_empty() {
            spec.rate_limits.extend(shared.settings.default_rate_limit.clone());
        }
        let mut note = |why: String| broken.push(why);
        let rate_limits = Rate::all(&spec.name, "rate", spec.rate_limits.iter()).map_err(&mut note);
        let budgets = Rate::all(&spec.name, "budget", spec.budgets.iter().map(|b| &b.limit))
            .map_err(&mut note);
        let contract = Contract::new(spec.schema)
            .map_err(|why| note(format!("its schema does not compile: {why}")));

        let keeps_records = spec.idempotency.is_some() || spec.approval.is_some();
        if keeps_records
            && shared.digest_key.is_none()
            && contract.as_ref().is_ok_and(Contract::has_secrets)
        {
            note(
                "it has a secret argument whose digest would be stored, so call `.digest_key(…)`"
                    .into(),
            );
        }
        let (Ok(mut rate_limits), Ok(budgets), Ok(contract), true) =
            (rate_limits, budgets, contract, broken.is_empty())
        else {
            let name = quoted(&spec.name);
            return Err(broken
                .iter()
                .map(|why| format!("tool {name} ({location}): {why}"))
                .collect());
        };
        rate_limits.sort_by_key(|rate| rate.per.breadth());

        // A flattened parameter is not found here, and counts as secret if any is.
        let may_be_secret = |name: &String| {
            contract.schema()["properties"]
                .get(name)
                .is_none_or(|s| has_secret(s) || has_reference(s))
        };
        let key_covers_secret = contract.has_secrets()
            && spec
                .idempotency
                .iter()
                .flat_map(|idempotency| &idempotency.parameters)
                .any(may_be_secret);
        let guards_effects = keeps_records
            || !budgets.is_empty()
            || spec.concurrency.is_some()
            || (shared.audit.is_some() && !spec.effects.read_only);
        let (middleware_names, own): (Vec<_>, Vec<_>) = spec.middleware.into_iter().unzip();
        let middleware: Vec<_> = shared.middleware.iter().cloned().chain(own).collect();
        let mut tool = Self {
            may_wait: guards_effects
                || shared.admits_slowly()
                || !spec.checks.is_empty()
                || !middleware.is_empty(),
            may_be_sensitive: contract.may_be_sensitive(&shared.settings.sensitive_keys),
            refusals: Arc::new(Refusals::new(Some(spec.name.clone()))),
            meters: Meters::new(&spec.name),
            info: ToolInfo {
                name: spec.name,
                description: spec.description,
                contract,
                output_schema: spec.output_schema,
                access: spec.access,
                effects: spec.effects,
                guards: Vec::new(),
                is_derived: spec.is_derived,
            },
            parse,
            location,
            rate_limits,
            timeout: spec.timeout.or(shared.settings.default_timeout),
            retry: spec.retry,
            checks: spec.checks,
            middleware,
            middleware_names,
            extensions: spec.extensions,
            idempotency: spec.idempotency,
            key_covers_secret,
            approval: spec.approval,
            budgets: budgets
                .into_iter()
                .zip(spec.budgets.into_iter().map(|budget| budget.cost))
                .collect(),
            gate: spec.concurrency.map(|(running, queue)| Gate::new(running, queue)),
            guards_effects,
        };
        tool.info.guards = tool.guards_in_words();
        Ok(tool)
    }

    fn guards_in_words(&self) -> Vec<String> {
        let rate =
            |kind: &str, rate: &Rate| format!("{kind} {} per {}", rate.text, rate.per.as_str());
        let mut words: Vec<_> =
            self.rate_limits.iter().map(|limit| rate("rate_limit", limit)).collect();
        words.extend(self.middleware_names.iter().map(|name| format!("middleware {name}")));
        words.extend(
            self.checks
                .iter()
                .map(|check| format!("check {}", check.split('(').next().unwrap_or(check))),
        );
        words.extend(self.idempotency.iter().map(|_| "idempotency".into()));
        words.extend(self.approval.iter().map(|_| "approval".into()));
        words.extend(self.gate.iter().map(|gate| format!("concurrency {}", gate.running)));
        words.extend(self.budgets.iter().map(|(budget, _)| rate("budget", budget)));
        words.extend(self.retry.map(|retry| format!("retry {}", retry.attempts)));
        words.extend(self.timeout.map(|timeout| format!("timeout {}", format_duration(timeout))));
        words
    }
}
