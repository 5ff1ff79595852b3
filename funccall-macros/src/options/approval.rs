//! `approval` and `approval(when = cents > 10_000, by = "pay:approve", ttl = "1h")`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::{Expr, Result, token};

use super::literals::{self, Nanos, optional};
use super::permission::Permission;
use super::syntax::Settings;
use super::{Fact, Keyword, Options, Tool, ToolOption, Word};
use crate::source;

pub(super) const KEYWORD: Keyword = Keyword::once("approval", parse);

#[derive(Clone)]
pub(crate) struct Approval {
    span: Span,
    when: Option<Expr>,
    by: Option<Permission>,
    ttl: Option<Nanos>,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    let mut approval = Approval { span: word.span, when: None, by: None, ttl: None };
    if input.peek(token::Paren) {
        let mut settings = Settings::open(word, &["when", "by", "ttl"], input)?;
        while let Some(key) = settings.next_key()? {
            match key.name {
                "when" => approval.when = Some(settings.value().parse()?),
                "by" => {
                    approval.by =
                        Some(Permission::parse(word, "refunds:approve", settings.value())?)
                }
                _ => approval.ttl = Some(literals::duration(settings.value())?),
            }
        }
    }
    options.approval = Some(approval);
    Ok(())
}

impl ToolOption for Approval {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        tool.options.access.require_caller(KEYWORD.name, self.span)
    }

    fn spec_calls(&self, tool: &Tool<'_>) -> Vec<TokenStream> {
        let when = optional(self.when.as_ref().map(source::spell));
        let by = optional(self.by.as_ref().map(|by| by.value(tool)));
        let ttl = optional(self.ttl);
        vec![quote!(approval(#when, #by, #ttl))]
    }

    fn facts(&self) -> Vec<Fact<'_>> {
        let Some(when) = &self.when else { return Vec::new() };
        vec![Fact { expression: when, report: quote_spanned!(source::at(when)=> when(#when)) }]
    }
}
