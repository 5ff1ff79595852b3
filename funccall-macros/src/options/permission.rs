//! A permission's name: a string, or a `const` that holds one.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{LitStr, Path, Result};

use super::{Position, Tool, Word, literals, refuse};
use crate::source;

/// In a toolset, this stands for the method's name. On a fn it is plain text.
const PLACEHOLDER: &str = "{name}";

#[derive(Clone)]
pub(super) enum Permission {
    Text(LitStr),
    Constant(Path),
}

impl Permission {
    pub(super) fn parse(option: &Word, example: &str, input: ParseStream<'_>) -> Result<Self> {
        if input.fork().parse().is_ok_and(|path| is_constant(&path)) {
            return input.parse().map(Self::Constant);
        }
        let text = literals::string(input, example)?;
        let has_other_braces = text.value().replace(PLACEHOLDER, "").contains(['{', '}']);
        if has_other_braces && option.position != Position::Function {
            return refuse(
                text.span(),
                "only `{name}`, the method's name, is filled in: write that, or decide by argument in a `check`",
            );
        }
        Ok(Self::Text(text))
    }

    /// An expression of type `&str`.
    pub(super) fn value(&self, tool: &Tool<'_>) -> TokenStream {
        let method = tool.owner.map(|_| tool.function.sig.ident.unraw().to_string());
        match (self, method) {
            (Self::Text(text), None) => text.to_token_stream(),
            (Self::Text(text), Some(method)) => {
                text.value().replace(PLACEHOLDER, &method).to_token_stream()
            }
            (Self::Constant(path), None) => checked(path, tool),
            (Self::Constant(path), Some(method)) => {
                let text = checked(path, tool);
                quote!((#text).replace(#PLACEHOLDER, #method).as_str())
            }
        }
    }
}

/// A lone word in lower case, as in `auth = admin`, more likely lacks its quotes.
fn is_constant(path: &Path) -> bool {
    path.get_ident().is_none_or(|word| !word.to_string().starts_with(char::is_lowercase))
}

/// In a `const` item, the compiler runs core's check for a blank name.
fn checked(path: &Path, tool: &Tool<'_>) -> TokenStream {
    let krate = &tool.options.crate_path;
    let path = tool.resolve_expression(path);
    let value = source::located(quote!(#krate::__private::permission), source::at(&path));
    quote_spanned! {source::at(&path)=>
        { const __FUNCCALL_PERMISSION: &::core::primitive::str = #value(#path); __FUNCCALL_PERMISSION }
    }
}
