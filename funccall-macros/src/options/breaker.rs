//! `breaker(failures = 5, open = "30s", per = tool)`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::{Result, token};

use super::literals::{self, Nanos, Per, optional};
use super::syntax::Settings;
use super::{Keyword, Options, Tool, ToolOption, Word};

pub(super) const KEYWORD: Keyword = Keyword::once("breaker", parse);

#[derive(Clone)]
pub(crate) struct Breaker {
    failures: Option<u32>,
    open: Option<Nanos>,
    per: Per,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    if !input.peek(token::Paren) {
        return Err(word.usage("(failures = 5, open = \"30s\", per = tool)"));
    }
    let mut settings = Settings::open(word, &["failures", "open", "per"], input)?;
    let (mut failures, mut open, mut per) = (None, None, None);
    while let Some(key) = settings.next_key()? {
        match key.name {
            "failures" => failures = Some(literals::count(settings.value(), 1)?),
            "open" => open = Some(literals::duration(settings.value())?),
            _ => per = Some(literals::per(settings.value())?),
        }
    }
    // No default is safe: too wide a scope lets one tenant's broken account stop the tool for all.
    let per = per.ok_or_else(|| {
        word.error("say who shares a breaker: add `per = caller`, `per = tenant` or `per = tool`")
    })?;
    options.breaker = Some(Breaker { failures, open, per });
    Ok(())
}

impl ToolOption for Breaker {
    fn spec_calls(&self, tool: &Tool<'_>) -> Vec<TokenStream> {
        let (failures, open) = (optional(self.failures), optional(self.open));
        let per = self.per.path(tool);
        vec![quote!(breaker(#failures, #open, #per))]
    }
}
