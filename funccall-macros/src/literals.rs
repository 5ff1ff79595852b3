//! The values inside options: rates, durations, counts and scopes.

use std::time::Duration;

use proc_macro2::Ident;
use syn::parse::ParseStream;
use syn::{Error, LitInt, LitStr, Result};

const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub(crate) fn string(input: ParseStream<'_>, example: &str) -> Result<LitStr> {
    let text: LitStr = input
        .parse()
        .map_err(|e| Error::new(e.span(), format!("expected a string, such as `\"{example}\"`")))?;
    if text.value().trim().is_empty() {
        return Err(Error::new(
            text.span(),
            format!("this cannot be blank: write something such as `\"{example}\"`"),
        ));
    }
    Ok(text)
}

/// A duration, in nanoseconds.
pub(crate) fn duration(input: ParseStream<'_>) -> Result<u64> {
    let text = string(input, "2s")?;
    match humantime::parse_duration(&text.value()) {
        Ok(duration) if !duration.is_zero() && duration <= LONGEST => {
            Ok(duration.as_nanos() as u64)
        }
        Ok(_) => Err(Error::new(
            text.span(),
            "a duration must be above zero and under 100 years, such as `\"2s\"`",
        )),
        Err(_) => Err(Error::new(
            text.span(),
            "expected a number and a unit, such as `\"500ms\"`, `\"2s\"` or `\"24h\"`",
        )),
    }
}

/// Checks the grammar that `funccall-core` parses when the tool is registered.
pub(crate) fn rate(input: ParseStream<'_>) -> Result<LitStr> {
    let text = string(input, "10/s")?;
    let parse = |rate: &str| {
        let (count, period) = rate.split_once('/')?;
        let one = if period.trim().starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
        let period = humantime::parse_duration(&format!("{one}{}", period.trim())).ok()?;
        Some((count.trim().replace('_', "").parse::<u64>().ok()?, period))
    };
    let message = match parse(&text.value()) {
        Some((count, period)) if count == 0 || period.is_zero() => {
            "a rate's count and period must be above zero, such as `\"10/s\"`"
        }
        Some(_) => return Ok(text),
        None => "expected a count and a period, such as `\"10/s\"`, `\"100/min\"` or `\"5/15min\"`",
    };
    Err(Error::new(text.span(), message))
}

pub(crate) fn count<N: std::str::FromStr<Err: std::fmt::Display> + PartialOrd + From<u8>>(
    input: ParseStream<'_>,
    least: u8,
) -> Result<N> {
    let wrong = |span| Error::new(span, format!("expected a whole number, {least} or more"));
    let number: LitInt = input.parse().map_err(|error| wrong(error.span()))?;
    number
        .base10_parse()
        .ok()
        .filter(|count| *count >= N::from(least))
        .ok_or_else(|| wrong(number.span()))
}

/// The name of the `Per` variant.
pub(crate) fn per(input: ParseStream<'_>) -> Result<Ident> {
    let wrong = |span| Error::new(span, "expected `caller`, `tenant` or `tool`, without quotes");
    let word: Ident = input.parse().map_err(|error| wrong(error.span()))?;
    let variant =
        ["Caller", "Tenant", "Tool"].into_iter().find(|variant| word == variant.to_lowercase());
    variant.map(|variant| Ident::new(variant, word.span())).ok_or_else(|| wrong(word.span()))
}
