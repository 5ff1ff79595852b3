//! `name = "…"`: what the model calls the tool, in place of the fn's name, and a toolset's
//! `prefix = "…"`, which goes before the names of its methods.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{LitStr, Result};

use super::{Keyword, Options, Tool, ToolOption, Word, literals, refuse};
use crate::signature::Function;

pub(super) const KEYWORD: Keyword =
    Keyword::once("name", parse).if_on_a_group("write `prefix = \"orders\"`, or name each method");
pub(super) const PREFIX: Keyword = Keyword::once("prefix", parse_prefix)
    .also_on_a_group()
    .if_on_a_tool("write it on the `#[toolset]`, or give the whole name with `name = \"…\"`");

#[derive(Clone, Default)]
pub(crate) struct Name {
    /// The whole name, which no prefix changes.
    written: Option<LitStr>,
    prefix: Option<String>,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    word.expect_equals("\"my_tool\"", input)?;
    options.name.written = Some(literals::string(input, "my_tool")?);
    Ok(())
}

fn parse_prefix(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    word.expect_equals("\"orders\"", input)?;
    let prefix = literals::string(input, "orders")?;
    if !is_portable(&prefix.value()) {
        return refuse(
            prefix.span(),
            "some providers refuse a name that starts like this: use ASCII letters, digits, `_` and `-`, starting with a letter or `_`",
        );
    }
    options.name.prefix = Some(prefix.value());
    Ok(())
}

impl Name {
    pub(super) fn of(&self, function: &Function) -> String {
        let own = function.sig.ident.unraw();
        match (&self.written, &self.prefix) {
            (Some(name), _) => name.value(),
            (None, Some(prefix)) => format!("{prefix}_{own}"),
            (None, None) => own.to_string(),
        }
    }
}

impl ToolOption for Name {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        if is_portable(&tool.name()) {
            return Ok(());
        }
        let span = self.written.as_ref().map_or(tool.function.sig.ident.span(), LitStr::span);
        refuse(
            span,
            "some providers refuse this name: set `name = \"…\"` to at most 64 ASCII letters, digits, `_` and `-`, starting with a letter or `_`",
        )
    }

    /// The name is in the registry entry, so that tools can be chosen before they are described.
    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        Vec::new()
    }
}

/// Whether every provider takes it.
fn is_portable(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
