//! `read_only`, `idempotent` and `destructive`: what the body does to the world.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::ParseStream;
use syn::{Result, token};

use super::{Keyword, Options, Tool, ToolOption, Word, refuse};

pub(super) const READ_ONLY: Keyword = Keyword::once("read_only", parse_read_only);
pub(super) const IDEMPOTENT: Keyword = Keyword::once("idempotent", parse_idempotent);
pub(super) const DESTRUCTIVE: Keyword = Keyword::once("destructive", parse_destructive);

/// Where each word was written, if it was.
#[derive(Clone, Default)]
pub(crate) struct Effects {
    pub(super) read_only: Option<Span>,
    pub(super) idempotent: Option<Span>,
    pub(super) destructive: Option<Span>,
}

fn parse_read_only(options: &mut Options, word: &Word, _: ParseStream<'_>) -> Result<()> {
    options.effects.read_only = Some(word.span);
    Ok(())
}

fn parse_idempotent(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    if input.peek(token::Paren) {
        return Err(word.error(
            "to run once for each key, write `idempotency(…)`: `idempotent` says that a repeat does no harm, and takes nothing",
        ));
    }
    options.effects.idempotent = Some(word.span);
    Ok(())
}

fn parse_destructive(options: &mut Options, word: &Word, _: ParseStream<'_>) -> Result<()> {
    options.effects.destructive = Some(word.span);
    Ok(())
}

impl ToolOption for Effects {
    fn validate(&self, _: &Tool<'_>) -> Result<()> {
        if let (Some(_), Some(destructive)) = (self.read_only, self.destructive) {
            return refuse(destructive, "a `read_only` tool cannot be `destructive`: remove one");
        }
        Ok(())
    }

    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        let calls = [
            self.read_only.map(|_| quote!(read_only())),
            self.idempotent.map(|_| quote!(idempotent())),
            self.destructive.map(|_| quote!(destructive())),
        ];
        calls.into_iter().flatten().collect()
    }
}
