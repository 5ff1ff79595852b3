//! Writes the fn, its seal and its registry entry, for a tool that is known to be valid.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Error, ReturnType};

use crate::options::{Options, Tool};
use crate::signature::{Function, Origin, Parameter};
use crate::{reader, shim};

/// The error, and the fn as it was written, so that editors and callers still see it.
pub(crate) fn fallback(function: &Function, error: Error) -> TokenStream {
    let Function { attrs, vis, sig, body } = function;
    let error = error.into_compile_error();
    quote!(#[allow(dead_code, unused_variables)] #(#attrs)* #vis #sig #body #error)
}

pub(crate) fn tool(tool: &Tool<'_>) -> TokenStream {
    let Tool { options, function, parameters } = *tool;
    let krate = options.crate_path.to_token_stream();
    let Function { attrs, vis, sig, .. } = function;
    let body = body_using(options, function, parameters);
    let plain = quote!(#(#attrs)* #vis #sig #body);

    // Outside unit tests, the body of an `auth` tool is where only its registry entry can name it.
    let (outer, inner) = if !options.access.is_public() {
        let kept = attrs.iter().filter(|a| {
            ["doc", "cfg", "deprecated", "allow"].iter().any(|name| a.path().is_ident(name))
        });
        let sealed = quote! {
            #[cfg(not(test))]
            #[allow(dead_code, unused_variables, unused_mut, clippy::all, clippy::pedantic, clippy::nursery)]
            #(#kept)*
            #vis #sig where for<'a> #krate::__private::Guarded<'a>: #krate::__private::Direct { loop {} }
        };
        (quote!(#[cfg(test)] #plain #sealed), quote!(#[cfg(not(test))] #(#attrs)* #sig #body))
    } else {
        (plain, quote!())
    };

    let cfgs = attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let (name, path) = (tool.name(), format!("::{}", sig.ident.unraw()));
    let shim = shim::arguments(&krate, options, function, parameters);
    let text = Ident::new("text", Span::mixed_site());
    let parser = reader::body(&krate, &text, parameters);
    let spec = Ident::new("spec", Span::mixed_site());
    let describe = describe(&krate, &spec, tool);
    quote! {
        #outer
        #(#cfgs)*
        const _: () = {
            #inner
            #shim
            #[allow(deprecated)]
            fn __funccall_describe(#spec: &mut #krate::__private::Spec) {
                #describe
            }
            fn __funccall_parse(#text: &::core::primitive::str) -> #krate::__private::serde_json::Result<#krate::__private::Parsed> {
                #parser
            }
            #krate::__private::inventory::submit! {
                #krate::__private::Entry::new(
                    #name,
                    ::core::concat!(::core::module_path!(), #path),
                    ::core::option_env!("CARGO_BIN_NAME"),
                    ::core::concat!(::core::file!(), ":", ::core::line!()),
                    __funccall_describe,
                    __funccall_parse,
                )
            }
        };
    }
}

/// A parameter that only the options use is not unused.
fn body_using(options: &Options, function: &Function, parameters: &[Parameter]) -> Group {
    let mut mentioned = shim::weighed_names(options);
    mentioned.extend(options.checks.iter().flat_map(|check| check.parameters.clone()));
    let uses = parameters.iter().filter_map(|Parameter { name, cfgs, .. }| {
        let name = name
            .as_ref()
            .filter(|name| mentioned.contains(name) && !name.to_string().starts_with('_'))?;
        Some(quote!(#(#cfgs)* let _ = &#name;))
    });
    let (uses, written) = (quote!(#(#uses)*), &function.body);
    if uses.is_empty() {
        return written.clone();
    }
    // As a block of its own, the body may still start with items and inner attributes.
    let mut written = Group::new(Delimiter::Brace, written.stream());
    written.set_span(Span::call_site().located_at(function.body.span()));
    let mut body = Group::new(Delimiter::Brace, quote!(#uses #written));
    body.set_span(function.body.span());
    body
}

fn describe(krate: &TokenStream, spec: &Ident, tool: &Tool<'_>) -> TokenStream {
    let Tool { options, function, parameters } = *tool;
    let calls = options.each().flat_map(|option| option.spec_calls(tool));
    let injected = parameters.iter().filter_map(|Parameter { origin, cfgs, .. }| match origin {
        Origin::State(state) => {
            Some(&state.inner).map(|ty| quote!(#(#cfgs)* #spec.state::<#ty>();))
        }
        Origin::Extension(extension) => {
            Some(&extension.inner).map(|ty| quote!(#(#cfgs)* #spec.extension::<#ty>();))
        }
        _ => None,
    });
    let docs = options.description.lines(function);
    let returned = match &function.sig.output {
        ReturnType::Type(_, ty) => ty.to_token_stream(),
        ReturnType::Default => quote!(()),
    };
    quote! {
        #[allow(unused_imports)]
        use #krate::__private::{Described as _, Fallible as _, Plain as _, Undescribed as _};
        #spec.describe(
            &[#(#docs),*],
            <__FunccallArguments as #krate::__private::schemars::JsonSchema>::json_schema,
            (&(&#krate::__private::Type::<#returned>::IT).funccall_success()).funccall_schema(),
        );
        #(#spec.#calls;)*
        #(#injected)*
    }
}
