//! `timeout = "2s"`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Result;
use syn::parse::ParseStream;

use super::literals::{self, Nanos};
use super::{Keyword, Options, Tool, ToolOption, Word, refuse};

pub(super) const KEYWORD: Keyword = Keyword::once("timeout", parse);

pub(crate) struct Timeout {
    pub(super) span: Span,
    pub(super) limit: Nanos,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    word.expect_equals("\"2s\"", input)?;
    options.timeout = Some(Timeout { span: word.span, limit: literals::duration(input)? });
    Ok(())
}

impl ToolOption for Timeout {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        if tool.function.sig.asyncness.is_none() {
            return refuse(
                self.span,
                "nothing can interrupt a fn that is not async: write `async fn`, or remove the timeout",
            );
        }
        Ok(())
    }

    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        let limit = self.limit;
        vec![quote!(timeout(#limit))]
    }
}
