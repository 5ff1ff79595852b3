//! `retry` and `retry(attempts = 5, backoff = "50ms", attempt_timeout = "1s")`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::ParseStream;
use syn::{Result, Token, token};

use super::literals::{self, Nanos, optional};
use super::syntax::Settings;
use super::timeout::Timeout;
use super::{Keyword, Options, Tool, ToolOption, Word, refuse};

pub(super) const KEYWORD: Keyword = Keyword::once("retry", parse);

#[derive(Clone)]
pub(crate) struct Retry {
    span: Span,
    attempts: Option<u32>,
    backoff: Option<Nanos>,
    attempt_timeout: Option<Timeout>,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    if input.peek(Token![=]) {
        return Err(word.error("write `retry` or `retry(attempts = 3)`"));
    }
    let mut retry = Retry { span: word.span, attempts: None, backoff: None, attempt_timeout: None };
    if input.peek(token::Paren) {
        let mut settings =
            Settings::open(word, &["attempts", "backoff", "attempt_timeout"], input)?;
        while let Some(key) = settings.next_key()? {
            match key.name {
                "attempts" => retry.attempts = Some(literals::count(settings.value(), 1)?),
                "backoff" => retry.backoff = Some(literals::duration(settings.value())?),
                _ => retry.attempt_timeout = Some(Timeout::read(&key, settings.value())?),
            }
        }
    }
    options.retry = Some(retry);
    Ok(())
}

impl ToolOption for Retry {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        let effects = &tool.options.effects;
        let is_idempotent = effects.idempotent.is_some();
        if effects.destructive.is_some() && !is_idempotent && tool.options.idempotency.is_none() {
            return refuse(
                self.span,
                "retrying a `destructive` tool could destroy twice: add `idempotent` or `idempotency(…)`, or remove `retry`",
            );
        }
        let Some(timeout) = &self.attempt_timeout else { return Ok(()) };
        if effects.read_only.is_none() && !is_idempotent {
            return refuse(
                timeout.span,
                "an attempt that hung may have taken effect: add `read_only` or `idempotent`, or remove `attempt_timeout`",
            );
        }
        timeout.validate(tool)
    }

    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        let attempts = optional(self.attempts);
        let backoff = optional(self.backoff);
        let attempt_timeout = optional(self.attempt_timeout.as_ref().map(|timeout| timeout.limit));
        vec![quote!(retry(#attempts, #backoff, #attempt_timeout))]
    }
}
