//! `direct`: the app's own code may call the fn, with no guards.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Result;
use syn::parse::ParseStream;

use super::{Keyword, Options, Tool, ToolOption, Word, refuse};

pub(super) const KEYWORD: Keyword = Keyword::once("direct", parse);

#[derive(Clone, Default)]
pub(crate) struct Direct {
    is_stated: bool,
}

fn parse(options: &mut Options, _: &Word, _: ParseStream<'_>) -> Result<()> {
    options.direct.is_stated = true;
    Ok(())
}

impl Direct {
    pub(crate) fn is_stated(&self) -> bool {
        self.is_stated
    }
}

impl ToolOption for Direct {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        let implements_trait = tool.owner.is_some_and(|owner| owner.implemented.is_some());
        if implements_trait && !self.is_stated {
            return refuse(
                tool.function.sig.ident.span(),
                "any code can call a trait's method, with no guards: add `direct` to accept that, or move the tool to an impl without a trait",
            );
        }
        Ok(())
    }

    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        if self.is_stated { vec![quote!(direct())] } else { Vec::new() }
    }
}
