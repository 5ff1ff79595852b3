//! `rate_limit = "10/s"` and `rate_limit("10/s", burst = 20, per = tenant)`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::{LitStr, Result, token};

use super::literals::{self, Per, optional};
use super::syntax::Settings;
use super::{Keyword, Options, Tool, ToolOption, Word};

pub(super) const KEYWORD: Keyword = Keyword::repeatable("rate_limit", parse).also_on_a_group();

#[derive(Clone)]
pub(crate) struct RateLimit {
    rate: LitStr,
    burst: Option<u64>,
    per: Per,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    let rate;
    let mut burst = None;
    let mut per = Per::caller();
    if input.peek(token::Paren) {
        let mut settings = Settings::open(word, &["burst", "per"], input)?;
        rate = literals::rate(settings.value())?;
        while let Some(key) = settings.next_key()? {
            match key.name {
                "burst" => burst = Some(literals::count(settings.value(), 1)?),
                _ => per = literals::per(settings.value())?,
            }
        }
    } else {
        word.expect_equals("\"10/s\"", input)?;
        rate = literals::rate(input)?;
    }
    options.rate_limits.push(RateLimit { rate, burst, per });
    Ok(())
}

impl ToolOption for RateLimit {
    fn spec_calls(&self, tool: &Tool<'_>) -> Vec<TokenStream> {
        let rate = &self.rate;
        let burst = optional(self.burst);
        let per = self.per.path(tool);
        vec![quote!(rate_limit(#rate, #burst, #per))]
    }
}
