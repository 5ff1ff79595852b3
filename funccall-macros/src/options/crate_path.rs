//! `crate = path`: where generated code finds funccall, if it was renamed or re-exported.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::{Path, Result};

use super::{Keyword, Options, Tool, ToolOption, Word};

pub(super) const KEYWORD: Keyword = Keyword::once("crate", parse).also_on_a_group();

#[derive(Clone, Default)]
pub(crate) struct CratePath {
    written: Option<Path>,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    word.expect_equals("path", input)?;
    options.crate_path.written = Some(Path::parse_mod_style(input)?);
    Ok(())
}

impl ToTokens for CratePath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match &self.written {
            Some(path) => path.to_tokens(tokens),
            None => tokens.extend(quote!(::funccall)),
        }
    }
}

impl ToolOption for CratePath {
    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        Vec::new()
    }
}
