//! Writes the fn, its seal and its registry entry, for a tool that is known to be valid.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, ReturnType};

use crate::options::{Auth, Options};
use crate::signature::{Function, Origin, Parameter};
use crate::{reader, rules, shim, source};

/// The error, and the fn as it was written, so that editors and callers still see it.
pub(crate) fn fallback(function: &Function, error: Error) -> TokenStream {
    let Function { attrs, vis, sig, body } = function;
    let error = error.into_compile_error();
    quote!(#[allow(dead_code, unused_variables)] #(#attrs)* #vis #sig #body #error)
}

pub(crate) fn tool(
    options: &Options,
    function: &Function,
    parameters: &[Parameter],
) -> TokenStream {
    let krate =
        options.krate.as_ref().map_or_else(|| quote!(::funccall), ToTokens::to_token_stream);
    let Function { attrs, vis, sig, .. } = function;
    let body = body_using(options, function, parameters);
    let plain = quote!(#(#attrs)* #vis #sig #body);

    // Outside unit tests, the body of an `auth` tool is where only its registry entry can name it.
    let (outer, inner) = if options.auth.is_some() {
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
    let (name, path) = (rules::tool_name(options, function), format!("::{}", sig.ident.unraw()));
    let shim = shim::arguments(&krate, options, function, parameters);
    let text = Ident::new("text", Span::mixed_site());
    let parser = reader::body(&krate, &text, parameters);
    let spec = Ident::new("spec", Span::mixed_site());
    let describe = describe(&krate, &spec, options, function, parameters);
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

fn describe(
    krate: &TokenStream,
    spec: &Ident,
    options: &Options,
    function: &Function,
    parameters: &[Parameter],
) -> TokenStream {
    let per = |per: Option<&Ident>| {
        per.map_or_else(|| quote!(#krate::Per::Caller), |per| quote!(#krate::Per::#per))
    };
    let mut calls = vec![match &options.auth {
        None => quote!(public()),
        Some(Auth::SignedIn) => quote!(signed_in()),
        Some(Auth::OwnName) => Some(rules::tool_name(options, function))
            .map(|name| quote!(all(&[#name])))
            .into_token_stream(),
        Some(Auth::All(names)) => quote!(all(&[#(#names),*])),
        Some(Auth::Any(names)) => quote!(any(&[#(#names),*])),
    }];
    for flag in
        ["read_only", "idempotent", "destructive"].into_iter().filter(|flag| options.has(flag))
    {
        let flag = Ident::new(flag, Span::call_site());
        calls.push(quote!(#flag()));
    }
    for limit in &options.rate_limits {
        let (rate, burst, per) = (&limit.rate, optional(limit.burst), per(limit.per.as_ref()));
        calls.push(quote!(rate_limit(#rate, #burst, #per)));
    }
    calls.extend(options.timeout.map(|nanos| quote!(timeout(#nanos))));
    calls.extend(options.retry.iter().map(|retry| {
        let (attempts, backoff) = (optional(retry.attempts), optional(retry.backoff));
        let attempt_timeout = optional(retry.attempt_timeout.map(|(nanos, _)| nanos));
        quote!(retry(#attempts, #backoff, #attempt_timeout))
    }));
    for check in &options.checks {
        let (function, parameters) = (&check.function, &check.parameters);
        let source = source::spell(&quote!(#function(#(#parameters),*)));
        calls.push(quote!(check(#source)));
    }
    for middleware in &options.middleware {
        let source = source::spell(middleware);
        calls.push(quote_spanned!(middleware.span()=> middleware(#source, #middleware)));
    }
    calls.extend(options.idempotency.iter().map(|idempotency| {
        let (key, per, ttl) =
            (&idempotency.key, per(Some(&idempotency.per)), optional(idempotency.ttl));
        let (source, mentioned) =
            (source::spell(&quote!(#(#key),*)), source::names(quote!(#(#key)*)));
        let names = parameters.iter().filter_map(|parameter| {
            let Origin::Model(argument) = &parameter.origin else { return None };
            let name = parameter.name.as_ref().filter(|name| mentioned.contains(name))?;
            Some(argument.renamed().unwrap_or_else(|| name.unraw().to_string()))
        });
        quote!(idempotency(#source, &[#(#names),*], #per, #ttl))
    }));
    calls.extend(options.approval.iter().map(|approval| {
        let (when, by, ttl) = (
            optional(approval.when.as_ref().map(source::spell)),
            optional(approval.by.as_ref()),
            optional(approval.ttl),
        );
        quote!(approval(#when, #by, #ttl))
    }));
    for budget in &options.budgets {
        let (rate, cost, per) =
            (&budget.rate, source::spell(&budget.cost), per(budget.per.as_ref()));
        calls.push(quote!(budget(#rate, #cost, #per)));
    }
    calls.extend(
        options
            .concurrency
            .map(|(running, queue)| (running, optional(queue)))
            .map(|(running, queue)| quote!(concurrency(#running, #queue))),
    );

    let injected = parameters.iter().filter_map(|Parameter { origin, cfgs, .. }| match origin {
        Origin::State(state) => {
            Some(&state.inner).map(|ty| quote!(#(#cfgs)* #spec.state::<#ty>();))
        }
        Origin::Extension(extension) => {
            Some(&extension.inner).map(|ty| quote!(#(#cfgs)* #spec.extension::<#ty>();))
        }
        _ => None,
    });
    let docs = match &options.description {
        Some(description) => vec![description.to_token_stream()],
        None => rules::docs(&function.attrs).map(ToTokens::to_token_stream).collect(),
    };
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

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(
        || quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}
