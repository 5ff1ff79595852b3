//! Puts a rule's options on a tool. The library judges whether they are sound.

use std::cmp::Ordering;
use std::mem::discriminant;

use funccall::{
    Access, Approval, Breaker, Budget, Cache, Caller, DynamicToolBuilder, Idempotency, NeedsAccess,
    Per, RateLimit, Retry, Sink, Trust,
};
use serde_json::{Number, Value};

use crate::config::OrSwitch;
use crate::config::rule::{self, Rule};

/// As for the attribute's `concurrency = 4`.
const USUAL_QUEUE: u32 = 256;

/// Applies an optional setting to a builder.
pub trait Optional: Sized {
    fn maybe<T>(self, setting: Option<T>, apply: impl FnOnce(Self, T) -> Self) -> Self {
        match setting {
            Some(setting) => apply(self, setting),
            None => self,
        }
    }

    fn when_on(self, is_on: bool, apply: impl FnOnce(Self) -> Self) -> Self {
        if is_on { apply(self) } else { self }
    }

    fn each<T>(
        self,
        settings: impl IntoIterator<Item = T>,
        apply: impl FnMut(Self, T) -> Self,
    ) -> Self {
        settings.into_iter().fold(self, apply)
    }
}

impl<Builder> Optional for Builder {}

/// `own_name` is the server's name for the tool, and `name` is ours.
pub fn guard(tool: NeedsAccess, own_name: &str, name: &str, rule: &Rule) -> DynamicToolBuilder {
    type Tool = DynamicToolBuilder;
    let (usual_retry, usual_approval) = Default::default();
    tool.name(name)
        .access(access(rule, own_name, name))
        .maybe(rule.description.as_ref(), Tool::description)
        .when_on(rule.read_only, Tool::read_only)
        .when_on(rule.idempotent, Tool::idempotent)
        .when_on(rule.destructive, Tool::destructive)
        .when_on(rule.errors_change_nothing, Tool::errors_change_nothing)
        .when_on(rule.background, Tool::background)
        .tags(&*rule.tags)
        .each(&*rule.secret, Tool::secret)
        .each(&*rule.not_secret, Tool::not_secret)
        .each(&rule.bind, |tool, (at, value)| tool.bind(at, filler(value.clone())))
        .each(rule.rate_limit.iter().map(rate_limit), Tool::rate_limit)
        .each(rule.budget.iter().map(budget), Tool::budget)
        .maybe(rule.timeout.map(|time| time.0), Tool::timeout)
        .maybe(
            rule.retry.as_ref().and_then(|stated| stated.or(&usual_retry)).map(retry),
            Tool::retry,
        )
        .maybe(
            rule.approval.as_ref().and_then(|stated| stated.or(&usual_approval)).map(approval),
            Tool::approval,
        )
        .maybe(rule.idempotency.as_ref().map(idempotency), Tool::idempotency)
        .maybe(rule.breaker.as_ref().map(breaker), Tool::breaker)
        .maybe(rule.cache.as_ref().map(cache), Tool::cache)
        .maybe(rule.concurrency.as_ref(), concurrency)
        .maybe(rule.flow.as_ref(), flow)
}

/// What is not clearly stated needs the tool's own permission. Such a file is refused anyway.
fn access(rule: &Rule, own_name: &str, name: &str) -> Access {
    let filled = |permission: &String| permission.replace("{name}", own_name);
    match &rule.auth {
        Some(OrSwitch::Value(rule::Auth::Permission(permission))) => {
            Access::permission(filled(permission))
        }
        Some(OrSwitch::Value(rule::Auth::Choice(choice))) => match (&choice.all, &choice.any) {
            (Some(all), _) => Access::all(all.iter().map(filled)),
            (None, Some(any)) => Access::any(any.iter().map(filled)),
            (None, None) if choice.signed_in => Access::signed_in(),
            (None, None) => Access::permission(name),
        },
        None | Some(OrSwitch::Switch(false)) if rule.public => Access::public(),
        _ => Access::permission(name),
    }
}

fn filler(value: Value) -> impl Fn(&Caller) -> Option<Value> {
    move |caller| match value.as_str() {
        Some("{caller}") => caller.is_signed_in().then(|| caller.id().into()),
        Some("{tenant}") => caller.tenant().map(Into::into),
        _ => Some(value.clone()),
    }
}

fn per(per: rule::Per) -> Per {
    match per {
        rule::Per::Caller => Per::Caller,
        rule::Per::Tenant => Per::Tenant,
        rule::Per::Tool => Per::Tool,
    }
}

fn rate_limit(stated: &rule::RateLimit) -> RateLimit {
    match stated {
        rule::RateLimit::Rate(rate) => RateLimit::new(rate),
        rule::RateLimit::Whole { rate, burst, per: shared } => RateLimit::new(rate)
            .maybe(burst.map(u64::from), RateLimit::burst)
            .maybe(shared.map(per), RateLimit::per),
    }
}

fn budget(stated: &rule::Budget) -> Budget {
    Budget::new(&stated.rate, &stated.cost).maybe(stated.per.map(per), Budget::per)
}

fn retry(stated: &rule::Retry) -> Retry {
    Retry::default()
        .maybe(stated.attempts, Retry::attempts)
        .maybe(stated.backoff.map(|time| time.0), Retry::backoff)
        .maybe(stated.attempt_timeout.map(|time| time.0), Retry::attempt_timeout)
}

fn idempotency(stated: &rule::Idempotency) -> Idempotency {
    Idempotency::new(&*stated.key, per(stated.per))
        .maybe(stated.ttl.map(|time| time.0), Idempotency::ttl)
}

fn breaker(stated: &rule::Breaker) -> Breaker {
    Breaker::new(per(stated.per))
        .maybe(stated.failures, Breaker::failures)
        .maybe(stated.open.map(|time| time.0), Breaker::open)
}

fn cache(stated: &rule::Cache) -> Cache {
    Cache::new(per(stated.per)).maybe(stated.ttl.map(|time| time.0), Cache::ttl)
}

fn concurrency(tool: DynamicToolBuilder, stated: &rule::Concurrency) -> DynamicToolBuilder {
    match *stated {
        rule::Concurrency::Limit(limit) => tool.concurrency(limit, USUAL_QUEUE),
        rule::Concurrency::Whole { limit, queue } => {
            tool.concurrency(limit, queue.unwrap_or(USUAL_QUEUE))
        }
    }
}

fn flow(tool: DynamicToolBuilder, stated: &rule::Flow) -> DynamicToolBuilder {
    let result = match stated.result {
        rule::Trust::Trusted => Trust::Trusted,
        rule::Trust::Untrusted => Trust::Untrusted,
    };
    let sink = match &stated.sink {
        rule::Sink::Never => Sink::never(),
        rule::Sink::Always => Sink::always(),
        rule::Sink::Except(free) => Sink::except(free),
    };
    tool.flow(result, sink)
}

fn approval(stated: &rule::Approval) -> Approval {
    Approval::default()
        .editable(&*stated.editable)
        .maybe(stated.by.as_ref(), Approval::by)
        .maybe(stated.ttl.map(|time| time.0), Approval::ttl)
        .maybe(stated.when.clone(), |approval, condition| {
            approval.when_at(condition.at.clone(), move |value: Value| holds(&condition, &value))
        })
}

/// A value of a kind that the condition cannot judge is held too.
fn holds(condition: &rule::Condition, value: &Value) -> bool {
    let is_past = |bound: &Option<Number>, side| {
        bound.as_ref().is_some_and(|bound| {
            value.as_number().is_none_or(|number| compare(number, bound) == Some(side))
        })
    };
    let is_equal = |listed: &Value| match (listed, value) {
        (Value::Number(listed), Value::Number(number)) => {
            compare(listed, number) == Some(Ordering::Equal)
        }
        _ => listed == value,
    };
    let listed = &condition.one_of;
    let is_foreign =
        !listed.is_empty() && listed.iter().all(|one| discriminant(one) != discriminant(value));
    is_past(&condition.above, Ordering::Greater)
        || is_past(&condition.below, Ordering::Less)
        || listed.iter().any(is_equal)
        || is_foreign
}

/// Whole numbers are compared exactly, which floats cannot do past 2^53.
fn compare(one: &Number, other: &Number) -> Option<Ordering> {
    match (one.as_i128(), other.as_i128()) {
        (Some(one), Some(other)) => Some(one.cmp(&other)),
        _ => one.as_f64()?.partial_cmp(&other.as_f64()?),
    }
}
