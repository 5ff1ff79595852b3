//! The `#[tool]` attribute. Depend on `funccall`, which re-exports and documents it.
//!
//! `options` and `signature` parse, `rules` validates, and `expand` writes a description and a thin
//! typed shim. All logic lives in `funccall-core`.

mod expand;
mod literals;
mod options;
mod reader;
mod rules;
mod shim;
mod signature;
#[cfg(test)]
mod snapshot;
mod source;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;

/// Turns a fn into a guarded tool.
#[proc_macro_attribute]
pub fn tool(attribute: TokenStream, item: TokenStream) -> TokenStream {
    expand_tool(attribute.into(), item.into()).into()
}

/// Works on `proc_macro2` tokens, so that a test can call it outside the compiler.
fn expand_tool(attribute: Tokens, item: Tokens) -> Tokens {
    let mut function = match syn::parse2::<signature::Function>(item.clone()) {
        Ok(function) => function,
        Err(error) => {
            let error = syn::Error::new(error.span(), "`#[tool]` goes on a fn with a body");
            return [item, error.into_compile_error()].into_iter().collect();
        }
    };
    let parameters = signature::take_parameters(&mut function);
    let checked = syn::parse2::<options::Options>(attribute).and_then(|options| {
        let parameters = parameters?;
        rules::check(&options, &function, &parameters)?;
        Ok(expand::tool(&options, &function, &parameters))
    });
    checked.unwrap_or_else(|error| expand::fallback(&function, error))
}
