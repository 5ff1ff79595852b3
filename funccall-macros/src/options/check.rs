//! `check = owns_order(caller, order_id)`: the app's own rule about one call's arguments.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Path, Result, Token, parenthesized, token};

use super::{Keyword, Options, Tool, ToolOption, Word};
use crate::source;

pub(super) const KEYWORD: Keyword = Keyword::repeatable("check", parse);

pub(crate) struct Check {
    pub(crate) function: Path,
    pub(crate) parameters: Vec<Ident>,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    let usage =
        "name the fn and the parameters that it takes, such as `owns_order(caller, order_id)`";
    word.expect_equals("owns_order(caller, order_id)", input)?;
    let function: Path = input.parse().map_err(|error| Error::new(error.span(), usage))?;
    if !input.peek(token::Paren) {
        return Err(Error::new_spanned(function, usage));
    }
    let inside;
    parenthesized!(inside in input);
    let parameters =
        Punctuated::<Ident, Token![,]>::parse_terminated(&inside).map_err(|error| {
            let message = "expected the bare name of a parameter: the check gets a reference to it";
            Error::new(error.span(), message)
        })?;
    options.checks.push(Check { function, parameters: parameters.into_iter().collect() });
    Ok(())
}

impl ToolOption for Check {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        for name in &self.parameters {
            tool.parameter(name)?;
        }
        Ok(())
    }

    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        let Self { function, parameters } = self;
        let source = source::spell(&quote!(#function(#(#parameters),*)));
        vec![quote!(check(#source))]
    }
}
