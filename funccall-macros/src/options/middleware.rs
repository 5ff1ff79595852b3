//! `middleware = freeze_writes`: the app's own code around this tool's calls.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Result};

use super::{Keyword, Options, Tool, ToolOption, Word};
use crate::source;

pub(super) const KEYWORD: Keyword = Keyword::repeatable("middleware", parse);

pub(crate) struct Middleware {
    function: Expr,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    word.expect_equals("my_middleware", input)?;
    options.middleware.push(Middleware { function: input.parse()? });
    Ok(())
}

impl ToolOption for Middleware {
    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        let function = &self.function;
        let source = source::spell(function);
        vec![quote_spanned!(function.span()=> middleware(#source, #function))]
    }
}
