//! The attribute's options, each with the span that an error should point at.

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, LitStr, Path, Result, Token, parenthesized, token};

use crate::literals::{count, duration, per, rate, string};

const NAMES: &[&str] = &[
    "auth",
    "public",
    "check",
    "rate_limit",
    "timeout",
    "retry",
    "read_only",
    "idempotent",
    "destructive",
    "idempotency",
    "approval",
    "budget",
    "concurrency",
    "middleware",
    "name",
    "description",
    "crate",
];
const REPEATABLE: &[&str] = &["check", "rate_limit", "budget", "middleware"];

#[derive(Default)]
pub(crate) struct Options {
    /// Each option that was written, with the span of its name.
    written: Vec<(String, Span)>,
    pub(crate) auth: Option<Auth>,
    pub(crate) checks: Vec<Check>,
    pub(crate) rate_limits: Vec<RateLimit>,
    pub(crate) timeout: Option<u64>,
    pub(crate) retry: Option<Retry>,
    pub(crate) idempotency: Option<Idempotency>,
    pub(crate) approval: Option<Approval>,
    pub(crate) budgets: Vec<Budget>,
    /// How many calls run, and how many wait.
    pub(crate) concurrency: Option<(u32, Option<u32>)>,
    pub(crate) middleware: Vec<Expr>,
    pub(crate) name: Option<LitStr>,
    pub(crate) description: Option<LitStr>,
    pub(crate) krate: Option<Path>,
}

pub(crate) enum Auth {
    OwnName,
    SignedIn,
    All(Vec<LitStr>),
    Any(Vec<LitStr>),
}

pub(crate) struct Check {
    pub(crate) function: Path,
    pub(crate) parameters: Vec<Ident>,
}

pub(crate) struct RateLimit {
    pub(crate) rate: LitStr,
    pub(crate) burst: Option<u64>,
    pub(crate) per: Option<Ident>,
}

#[derive(Default)]
pub(crate) struct Retry {
    pub(crate) attempts: Option<u32>,
    pub(crate) backoff: Option<u64>,
    pub(crate) attempt_timeout: Option<(u64, Span)>,
}

pub(crate) struct Idempotency {
    pub(crate) key: Vec<Expr>,
    pub(crate) per: Ident,
    pub(crate) ttl: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Approval {
    pub(crate) when: Option<Expr>,
    pub(crate) by: Option<LitStr>,
    pub(crate) ttl: Option<u64>,
}

pub(crate) struct Budget {
    pub(crate) rate: LitStr,
    pub(crate) cost: Expr,
    pub(crate) per: Option<Ident>,
}

impl Options {
    pub(crate) fn span_of(&self, option: &str) -> Option<Span> {
        self.written.iter().find(|(name, _)| name == option).map(|(_, span)| *span)
    }

    pub(crate) fn has(&self, option: &str) -> bool {
        self.span_of(option).is_some()
    }

    fn option(&mut self, name: &str, span: Span, input: ParseStream<'_>) -> Result<()> {
        let usage = |example: &str| Error::new(span, format!("write `{name}{example}`"));
        let equals = |example: &str| input.parse::<Token![=]>().map_err(|_| usage(example));
        let list = input.peek(token::Paren);
        match name {
            "auth" => self.auth = Some(auth(input)?),
            "check" => self
                .checks
                .push(equals(" = owns_order(caller, order_id)").and_then(|_| check(input))?),
            "rate_limit" => self.rate_limits.push(if list {
                rate_limit(input)?
            } else {
                equals(" = \"10/s\"")?;
                RateLimit { rate: rate(input)?, burst: None, per: None }
            }),
            "timeout" => self.timeout = Some(equals(" = \"2s\"").and_then(|_| duration(input))?),
            "retry" if input.peek(Token![=]) => return Err(usage("` or `retry(attempts = 3)")),
            "retry" => self.retry = Some(if list { retry(input)? } else { Retry::default() }),
            "idempotent" if list => {
                return Err(Error::new(
                    span,
                    "to run once for each key, write `idempotency(…)`: `idempotent` says that a repeat does no harm, and takes nothing",
                ));
            }
            "idempotency" if !list => return Err(usage("(key = order_id, per = tenant)")),
            "idempotency" => self.idempotency = Some(idempotency(span, input)?),
            "approval" => {
                self.approval = Some(if list { approval(input)? } else { Approval::default() })
            }
            "budget" if !list => return Err(usage("(\"50000/day\", cost = amount_cents)")),
            "budget" => self.budgets.push(budget(span, input)?),
            "concurrency" if list => self.concurrency = Some(concurrency(input)?),
            "concurrency" => {
                self.concurrency = Some((equals(" = 4").and_then(|_| count(input, 1))?, None))
            }
            "middleware" => {
                self.middleware.push(equals(" = my_middleware").and_then(|_| input.parse())?)
            }
            "name" => {
                self.name = Some(equals(" = \"my_tool\"").and_then(|_| string(input, "my_tool"))?)
            }
            "description" => {
                self.description =
                    Some(equals(" = \"…\"").and_then(|_| string(input, "Refund an order."))?)
            }
            "crate" => {
                self.krate = Some(equals(" = path").and_then(|_| Path::parse_mod_style(input))?)
            }
            _ => {}
        }
        if input.is_empty() || input.peek(Token![,]) {
            Ok(())
        } else if input.peek(Ident::peek_any) {
            Err(input.error("expected `,` before this option"))
        } else {
            Err(input.error(format!("`{name}` does not take this: remove it")))
        }
    }
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let (name, span) = known_name(input, NAMES)?;
            if options.has(&name) && !REPEATABLE.contains(&name.as_str()) {
                let hint = if name == "auth" {
                    "for several permissions, write `auth(all(\"a\", \"b\"))`"
                } else {
                    "remove one"
                };
                return Err(Error::new(span, format!("`{name}` is given twice: {hint}")));
            }
            options.option(&name, span, input)?;
            options.written.push((name, span));
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(options)
    }
}

fn known_name(input: ParseStream<'_>, known: &[&str]) -> Result<(String, Span)> {
    let all = || format!("expected one of `{}`", known.join("`, `"));
    let word = Ident::parse_any(input).map_err(|error| Error::new(error.span(), all()))?;
    let name = word.unraw().to_string();
    if known.contains(&name.as_str()) {
        return Ok((name, word.span()));
    }
    let distance = |option: &&&str| {
        if name.starts_with(**option) {
            1
        } else {
            strsim::osa_distance(&name.to_lowercase(), option)
        }
    };
    let nearest = known.iter().min_by_key(distance).filter(|option| distance(option) <= 2);
    let hint = nearest.map_or_else(all, |option| format!("did you mean `{option}`?"));
    Err(Error::new(word.span(), format!("unknown option `{name}`: {hint}")))
}

/// Reads `(first, key = value, …)`, where `first` may read nothing.
fn settings<T>(
    input: ParseStream<'_>,
    first: impl FnOnce(ParseStream<'_>) -> Result<T>,
    keys: &[&str],
    mut set: impl FnMut(&str, Span, ParseStream<'_>) -> Result<()>,
) -> Result<T> {
    let inside;
    parenthesized!(inside in input);
    let start = inside.cursor();
    let first = first(&inside)?;
    let mut seen = Vec::new();
    while !inside.is_empty() {
        if inside.cursor() != start && inside.parse::<Token![,]>().map(|_| inside.is_empty())? {
            break;
        }
        let (key, span) = known_name(&inside, keys)?;
        if seen.contains(&key) {
            return Err(Error::new(span, format!("`{key}` is given twice: remove one")));
        }
        inside.parse::<Token![=]>()?;
        set(&key, span, &inside)?;
        seen.push(key);
    }
    Ok(first)
}

fn auth(input: ParseStream<'_>) -> Result<Auth> {
    let permission = |input: ParseStream<'_>| string(input, "orders:refund");
    if input.parse::<Option<Token![=]>>()?.is_some() {
        return Ok(Auth::All(vec![permission(input)?]));
    }
    if !input.peek(token::Paren) {
        return Ok(Auth::OwnName);
    }
    let (inside, list);
    parenthesized!(inside in input);
    let usage = "write `auth = \"a\"`, `auth(all(\"a\", \"b\"))`, `auth(any(\"a\", \"b\"))` or `auth(signed_in)`";
    let word: Ident = inside.parse().map_err(|error| Error::new(error.span(), usage))?;
    if word == "signed_in" && inside.is_empty() {
        return Ok(Auth::SignedIn);
    }
    if !(word == "all" || word == "any") || !inside.peek(token::Paren) {
        return Err(Error::new(word.span(), usage));
    }
    parenthesized!(list in inside);
    let names: Vec<_> = list
        .parse_terminated(|input| string(input, "orders:refund"), Token![,])?
        .into_iter()
        .collect();
    if names.is_empty() || !inside.is_empty() {
        return Err(Error::new(word.span(), usage));
    }
    Ok(if word == "all" { Auth::All(names) } else { Auth::Any(names) })
}

fn check(input: ParseStream<'_>) -> Result<Check> {
    let usage =
        "name the fn and the parameters that it takes, such as `owns_order(caller, order_id)`";
    let function: Path = input.parse().map_err(|error| Error::new(error.span(), usage))?;
    if !input.peek(token::Paren) {
        return Err(Error::new_spanned(function, usage));
    }
    let inside;
    parenthesized!(inside in input);
    let bare = |error: Error| {
        Error::new(
            error.span(),
            "expected the bare name of a parameter: the check gets a reference to it",
        )
    };
    let parameters = Punctuated::<Ident, Token![,]>::parse_terminated(&inside).map_err(bare)?;
    Ok(Check { function, parameters: parameters.into_iter().collect() })
}

fn rate_limit(input: ParseStream<'_>) -> Result<RateLimit> {
    let (mut burst, mut scope) = (None, None);
    let rate = settings(input, rate, &["burst", "per"], |key, _, value| match key {
        "burst" => count(value, 1).map(|count| burst = Some(count)),
        _ => per(value).map(|per| scope = Some(per)),
    })?;
    Ok(RateLimit { rate, burst, per: scope })
}

fn retry(input: ParseStream<'_>) -> Result<Retry> {
    let mut retry = Retry::default();
    settings(
        input,
        |_| Ok(()),
        &["attempts", "backoff", "attempt_timeout"],
        |key, span, value| match key {
            "attempts" => count(value, 1).map(|count| retry.attempts = Some(count)),
            "backoff" => duration(value).map(|nanos| retry.backoff = Some(nanos)),
            _ => duration(value).map(|nanos| retry.attempt_timeout = Some((nanos, span))),
        },
    )?;
    Ok(retry)
}

fn idempotency(span: Span, input: ParseStream<'_>) -> Result<Idempotency> {
    let (mut parts, mut scope, mut ttl) = (None, None, None);
    settings(
        input,
        |_| Ok(()),
        &["key", "per", "ttl"],
        |key, _, value| match key {
            "key" => value.parse().map(|key| parts = Some(key)),
            "per" => per(value).map(|per| scope = Some(per)),
            _ => duration(value).map(|nanos| ttl = Some(nanos)),
        },
    )?;
    let key = match parts {
        Some(Expr::Tuple(parts)) if !parts.elems.is_empty() => parts.elems.into_iter().collect(),
        Some(Expr::Paren(one)) => vec![*one.expr],
        Some(Expr::Tuple(_)) | None => {
            return Err(Error::new(
                span,
                "say what makes two calls the same: add `key = (order_id, amount)`",
            ));
        }
        Some(one) => vec![one],
    };
    let per = scope.ok_or_else(|| {
        Error::new(span, "say who shares a key: add `per = caller`, `per = tenant` or `per = tool`")
    })?;
    Ok(Idempotency { key, per, ttl })
}

fn approval(input: ParseStream<'_>) -> Result<Approval> {
    let mut approval = Approval::default();
    settings(
        input,
        |_| Ok(()),
        &["when", "by", "ttl"],
        |key, _, value| match key {
            "when" => value.parse().map(|when| approval.when = Some(when)),
            "by" => string(value, "refunds:approve").map(|by| approval.by = Some(by)),
            _ => duration(value).map(|nanos| approval.ttl = Some(nanos)),
        },
    )?;
    Ok(approval)
}

fn budget(span: Span, input: ParseStream<'_>) -> Result<Budget> {
    let (mut cost, mut scope) = (None, None);
    let rate = settings(input, rate, &["cost", "per"], |key, _, value| match key {
        "cost" => value.parse().map(|expr| cost = Some(expr)),
        _ => per(value).map(|per| scope = Some(per)),
    })?;
    let cost =
        cost.ok_or_else(|| Error::new(span, "say what a call costs: add `cost = amount_cents`"))?;
    Ok(Budget { rate, cost, per: scope })
}

fn concurrency(input: ParseStream<'_>) -> Result<(u32, Option<u32>)> {
    let mut queue = None;
    let running = settings(
        input,
        |first| count(first, 1),
        &["queue"],
        |_, _, value| count(value, 0).map(|count| queue = Some(count)),
    )?;
    Ok((running, queue))
}
