//! `timeout = "2s"`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Result;
use syn::parse::ParseStream;

use super::literals::{self, Nanos};
use super::{Keyword, Options, Position, Tool, ToolOption, Word, refuse};

pub(super) const KEYWORD: Keyword = Keyword::once("timeout", parse).also_on_a_group();

#[derive(Clone)]
pub(crate) struct Timeout {
    pub(super) span: Span,
    position: Position,
    pub(super) limit: Nanos,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    word.expect_equals("\"2s\"", input)?;
    options.timeout = Some(Timeout::read(word, input)?);
    Ok(())
}

impl Timeout {
    pub(super) fn read(word: &Word, input: ParseStream<'_>) -> Result<Self> {
        Ok(Self { span: word.span, position: word.position, limit: literals::duration(input)? })
    }
}

impl ToolOption for Timeout {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        let signature = &tool.function.sig;
        if signature.asyncness.is_some() {
            return Ok(());
        }
        if self.position == Position::Group {
            // The group's token would not say which method is at fault.
            return refuse(
                signature.ident.span(),
                "the toolset's `timeout` cannot interrupt a fn that is not async: write `async fn`, or move the timeout to the other methods",
            );
        }
        refuse(
            self.span,
            "nothing can interrupt a fn that is not async: write `async fn`, or remove the timeout",
        )
    }

    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        let limit = self.limit;
        vec![quote!(timeout(#limit))]
    }
}
