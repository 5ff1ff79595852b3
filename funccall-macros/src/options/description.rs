//! `description = "…"`: what the model reads about the tool, in place of its doc comment.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{Expr, ExprLit, Lit, LitStr, Meta, Result};

use super::{Keyword, Options, Tool, ToolOption, Word, literals, refuse};
use crate::signature::Function;

pub(super) const KEYWORD: Keyword = Keyword::once("description", parse);

#[derive(Clone, Default)]
pub(crate) struct Description {
    written: Option<LitStr>,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    word.expect_equals("\"…\"", input)?;
    options.description.written = Some(literals::string(input, "Refund an order.")?);
    Ok(())
}

impl Description {
    /// An expression for each line. Core joins them, since a line may be an `include_str!`.
    pub(crate) fn lines(&self, function: &Function) -> Vec<TokenStream> {
        match &self.written {
            Some(text) => vec![text.to_token_stream()],
            None => doc_comments(function).map(ToTokens::to_token_stream).collect(),
        }
    }
}

impl ToolOption for Description {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        if self.written.is_none() && doc_comments(tool.function).all(is_blank) {
            let message = format!(
                "tool `{}` has no description, and the model needs one: add a `///` doc comment, or `description = \"…\"`",
                tool.name()
            );
            return refuse(tool.function.sig.ident.span(), message);
        }
        Ok(())
    }

    /// The lines go to `Spec::describe`, together with the schemas.
    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        Vec::new()
    }
}

fn doc_comments(function: &Function) -> impl Iterator<Item = &Expr> {
    function.attrs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(&doc.value),
        _ => None,
    })
}

fn is_blank(line: &Expr) -> bool {
    match line {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => text.value().trim().is_empty(),
        _ => false,
    }
}
