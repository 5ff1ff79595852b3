//! The values inside options: strings, rates, durations, counts and scopes.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::{Error, LitInt, LitStr, Result};

use super::{Tool, refuse};

/// Its nanoseconds still fit a `u64`.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// A string that is not blank.
pub(super) fn string(input: ParseStream<'_>, example: &str) -> Result<LitStr> {
    let text: LitStr = input
        .parse()
        .map_err(|e| Error::new(e.span(), format!("expected a string, such as `\"{example}\"`")))?;
    if text.value().trim().is_empty() {
        let message = format!("this cannot be blank: write something such as `\"{example}\"`");
        return refuse(text.span(), message);
    }
    Ok(text)
}

/// A duration, which generated code passes as a plain number.
#[derive(Clone, Copy)]
pub(super) struct Nanos(u64);

impl ToTokens for Nanos {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

pub(super) fn duration(input: ParseStream<'_>) -> Result<Nanos> {
    let text = string(input, "2s")?;
    let message = match humantime::parse_duration(&text.value()) {
        Ok(duration) if !duration.is_zero() && duration <= LONGEST => {
            return Ok(Nanos(duration.as_nanos() as u64));
        }
        Ok(_) => "a duration must be above zero and under 100 years, such as `\"2s\"`",
        Err(_) => "expected a number and a unit, such as `\"500ms\"`, `\"2s\"` or `\"24h\"`",
    };
    refuse(text.span(), message)
}

/// Checks the grammar that `funccall-core` parses when the tool is registered.
pub(super) fn rate(input: ParseStream<'_>) -> Result<LitStr> {
    let text = string(input, "10/s")?;
    let message = match Rate::parse(&text.value()) {
        Some(Rate { count, period }) if count == 0 || period.is_zero() => {
            "a rate's count and period must be above zero, such as `\"10/s\"`"
        }
        Some(_) => return Ok(text),
        None => "expected a count and a period, such as `\"10/s\"`, `\"100/min\"` or `\"5/15min\"`",
    };
    refuse(text.span(), message)
}

struct Rate {
    count: u64,
    period: Duration,
}

impl Rate {
    fn parse(text: &str) -> Option<Self> {
        let (count, period) = text.split_once('/')?;
        let period = period.trim();
        // A bare unit, as in `10/s`, means one of it.
        let one = if period.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
        Some(Self {
            count: count.trim().replace('_', "").parse().ok()?,
            period: humantime::parse_duration(&format!("{one}{period}")).ok()?,
        })
    }
}

/// A whole number that is `least` or more.
pub(super) fn count<N>(input: ParseStream<'_>, least: u8) -> Result<N>
where
    N: FromStr<Err: Display> + PartialOrd + From<u8>,
{
    let wrong = |span| Error::new(span, format!("expected a whole number, {least} or more"));
    let number: LitInt = input.parse().map_err(|error| wrong(error.span()))?;
    match number.base10_parse() {
        Ok(count) if count >= N::from(least) => Ok(count),
        _ => Err(wrong(number.span())),
    }
}

/// Who shares a limit or a key: a variant of core's `Per`.
#[derive(Clone)]
pub(super) struct Per {
    variant: Ident,
}

impl Per {
    pub(super) fn caller() -> Self {
        Self { variant: Ident::new("Caller", Span::call_site()) }
    }

    pub(super) fn is_caller(&self) -> bool {
        self.variant == "Caller"
    }

    pub(super) fn path(&self, tool: &Tool<'_>) -> TokenStream {
        let (krate, variant) = (&tool.options.crate_path, &self.variant);
        quote!(#krate::Per::#variant)
    }
}

pub(super) fn per(input: ParseStream<'_>) -> Result<Per> {
    let wrong = |span| Error::new(span, "expected `caller`, `tenant` or `tool`, without quotes");
    let word: Ident = input.parse().map_err(|error| wrong(error.span()))?;
    let variant = match word.to_string().as_str() {
        "caller" => "Caller",
        "tenant" => "Tenant",
        "tool" => "Tool",
        _ => return Err(wrong(word.span())),
    };
    Ok(Per { variant: Ident::new(variant, word.span()) })
}

/// An `Option` as code. A setting that was left out is `None`, so that core owns its default.
pub(super) fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
