//! `tags("orders", "billing")`: labels that a toolbox can choose its tools by.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::{LitStr, Result, Token, parenthesized, token};

use super::{Keyword, Options, Tool, ToolOption, Word, literals};

pub(super) const KEYWORD: Keyword = Keyword::repeatable("tags", parse).also_on_a_group();

#[derive(Clone)]
pub(crate) struct Tags {
    names: Vec<LitStr>,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    let usage = || word.usage("(\"orders\", \"billing\")");
    if !input.peek(token::Paren) {
        return Err(usage());
    }
    let inside;
    parenthesized!(inside in input);
    let names = inside.parse_terminated(|tag| literals::string(tag, "orders"), Token![,])?;
    if names.is_empty() {
        return Err(usage());
    }
    options.tags.push(Tags { names: names.into_iter().collect() });
    Ok(())
}

impl ToolOption for Tags {
    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        let names = &self.names;
        vec![quote!(tags(&[#(#names),*]))]
    }
}
