//! The `#[tool]` attribute. Depend on `funccall`, which re-exports and documents it.
//!
//! `signature` reads the fn, each file in `options` parses, checks and emits one option, and
//! `expand` writes the registry entry and a thin typed shim. All logic lives in `funccall-core`.

mod expand;
mod options;
mod reader;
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
        signature::validate(&function)?;
        let tool =
            options::Tool { options: &options, function: &function, parameters: &parameters };
        options.each().try_for_each(|option| option.validate(&tool))?;
        Ok(expand::tool(&tool))
    });
    checked.unwrap_or_else(|error| expand::fallback(&function, error))
}
