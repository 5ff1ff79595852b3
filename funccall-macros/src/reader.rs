//! Writes the code that reads argument text into the struct of a tool's arguments.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;

use crate::signature::{Argument, Origin, Parameter};

/// The body of the fn that reads argument `text` into the struct.
pub(crate) fn body(krate: &TokenStream, text: &Ident, parameters: &[Parameter]) -> TokenStream {
    let Some(names) = plain_names(parameters) else {
        return quote!(#krate::__private::parse::<__FunccallArguments>(#text));
    };
    let keys = names.iter().map(|name| name.unraw().to_string());
    let values: Vec<_> =
        (0..names.len()).map(|n| Ident::new(&format!("field{n}"), Span::mixed_site())).collect();
    let list = values.iter().rfold(quote!(()), |rest, value| quote!((#value, #rest)));
    let error = Ident::new("error", Span::mixed_site());
    quote! {
        match #krate::__private::parse_fields(#text, &[#(#keys),*]) {
            ::core::result::Result::Ok(#list) => {
                ::core::result::Result::Ok(::std::boxed::Box::new(__FunccallArguments { #(#names: #values),* }))
            }
            ::core::result::Result::Err(#error) => ::core::result::Result::Err(#error),
        }
    }
}

/// The arguments' names, unless one has an attribute that needs serde's own derive.
pub(crate) fn plain_names(parameters: &[Parameter]) -> Option<Vec<&Ident>> {
    let plain = parameters.iter().filter_map(|Parameter { origin, name, cfgs, .. }| {
        let Origin::Model(Argument { attrs, .. }) = origin else { return None };
        let is_plain = |attribute: &syn::Attribute| {
            ["doc", "schemars"].iter().any(|known| attribute.path().is_ident(known))
        };
        Some(name.as_ref().filter(|_| cfgs.is_empty() && attrs.iter().all(is_plain)))
    });
    // Each one nests a type, and the compiler's recursion limit is 128.
    plain.collect::<Option<Vec<_>>>().filter(|names| names.len() <= 32)
}
