//! Puts a tool's body where only its registry entry can call it.
//!
//! An `auth` tool's own name is left to a stub, whose bound no call can meet, so that the compiler
//! says why. The body goes into the entry's unnamed `const`: a fn as it is, and a method into a
//! private trait, since an inherent method could be called from anywhere. Unit tests get the plain fn.

use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, FnArg, Meta, Signature, parse_quote};

use crate::options::Tool;
use crate::owner::{self, Owner};
use crate::signature::{Function, Parameter, is_any_of};
use crate::source;

pub(crate) struct Placed {
    /// What stands where the user wrote the fn.
    pub(crate) in_place: TokenStream,
    /// What goes into the entry's `const`.
    pub(crate) hidden: TokenStream,
}

fn is_sealed(tool: &Tool<'_>) -> bool {
    !tool.options.access.is_public() && !tool.options.direct.is_stated()
}

pub(crate) fn place(tool: &Tool<'_>) -> Placed {
    let Function { attrs, vis, sig, .. } = tool.function;
    let body = body_using_parameters(tool);
    let plain = quote!(#(#attrs)* #vis #sig #body);
    if !is_sealed(tool) {
        return Placed { in_place: plain, hidden: quote!() };
    }
    let krate = &tool.options.crate_path;
    let kept = attrs.iter().filter(|a| is_any_of(a, &["doc", "cfg", "deprecated", "allow"]));
    let stub = stub_signature(tool.function);
    let in_place = quote! {
        #[cfg(test)]
        #plain
        #[cfg(not(test))]
        #[allow(dead_code, unused_variables, unused_mut, clippy::all, clippy::pedantic, clippy::nursery)]
        #(#kept)*
        #vis #stub where for<'a> #krate::__private::Guarded<'a>: #krate::__private::Direct { loop {} }
    };
    let hidden = match tool.owner {
        Some(owner) => in_private_trait(owner, tool.function, &body),
        None => quote!(#[cfg(not(test))] #(#attrs)* #sig #body),
    };
    Placed { in_place, hidden }
}

/// An `async fn`'s future would carry the unmet bound, and `.await` would report it twice more.
fn stub_signature(function: &Function) -> Signature {
    let written = &function.sig;
    if written.asyncness.is_none() {
        return written.clone();
    }
    let returned = function.returned();
    let output = parse_quote!(-> ::core::future::Pending<#returned>);
    Signature { asyncness: None, output, ..written.clone() }
}

/// The statement `let value = body(arguments);`, wherever the body was put.
pub(crate) fn call(tool: &Tool<'_>, value: &impl ToTokens, arguments: &TokenStream) -> TokenStream {
    let name = &tool.function.sig.ident;
    let wait = tool.function.sig.asyncness.map(|_| quote!(.await));
    let through = |path: TokenStream| quote_spanned!(source::at(name)=> let #value = #path #name(#arguments)#wait;);
    let Some(owner) = tool.owner else { return through(quote!()) };
    let ty = owner::alias(source::at(name));
    let written = match &owner.implemented {
        Some(implemented) => through(quote!(<#ty as #implemented>::)),
        None => through(quote!(#ty::)),
    };
    if !is_sealed(tool) {
        return written;
    }
    let hidden = through(quote!(<#ty as __FunccallBody>::));
    quote!(#[cfg(test)] #written #[cfg(not(test))] #hidden)
}

/// The method keeps its name, which `#[tracing::instrument]` and backtraces show.
fn in_private_trait(owner: &Owner, function: &Function, body: &Group) -> TokenStream {
    // A trait's method cannot be `const`.
    let sig = Signature { constness: None, ..function.sig.clone() };
    let Signature { asyncness, abi, ident, .. } = &sig;
    let inputs = sig.inputs.iter().map(|input| match input {
        FnArg::Receiver(_) => quote!(&self),
        FnArg::Typed(typed) => {
            let cfgs = typed.attrs.iter().filter(|attribute| is_any_of(attribute, &["cfg"]));
            let ty = owner.resolve_type(typed.ty.to_token_stream());
            quote!(#(#cfgs)* _: #ty)
        }
    });
    let output = owner.resolve_type(sig.output.to_token_stream());
    let lints = owner.attrs.iter().filter(|a| is_any_of(a, &["allow", "expect", "warn", "deny"]));
    let lints = lints.map(lenient);
    // These speak to callers, and the compiler refuses them in a trait's impl.
    let attrs = function.attrs.iter().filter(|a| !is_any_of(a, &["doc", "deprecated", "must_use"]));
    let attrs = attrs.map(lenient);
    let ty = owner::alias(Span::call_site());
    quote! {
        #[cfg(not(test))]
        #[allow(non_snake_case, deprecated, clippy::all, clippy::pedantic, clippy::nursery)]
        trait __FunccallBody { #asyncness #abi fn #ident(#(#inputs),*) #output; }
        #[cfg(not(test))]
        #(#lints)*
        impl __FunccallBody for #ty { #(#attrs)* #sig #body }
    }
}

/// An `expect` as an `allow`, since many lints are silent in a trait's impl.
fn lenient(attribute: &Attribute) -> TokenStream {
    match &attribute.meta {
        Meta::List(list) if list.path.is_ident("expect") => {
            let lints = &list.tokens;
            quote!(#[allow(#lints)])
        }
        meta => quote!(#[#meta]),
    }
}

/// The body, after a use of each parameter that the options name, so that none counts as unused.
fn body_using_parameters(tool: &Tool<'_>) -> Group {
    let mut mentioned = tool.options.names_in_facts();
    mentioned.extend(tool.options.checks.iter().flat_map(|check| check.parameters()).cloned());
    let uses = tool.parameters.iter().filter_map(|Parameter { name, cfgs, .. }| {
        let name = name.as_ref().filter(|name| mentioned.contains(name))?;
        let is_marked_unused = name.to_string().starts_with('_');
        (!is_marked_unused).then(|| quote!(#(#cfgs)* let _ = &#name;))
    });
    let uses = quote!(#(#uses)*);
    let written = &tool.function.body;
    if uses.is_empty() {
        return written.clone();
    }
    // As a block of its own, the body may still start with items and inner attributes.
    let mut inner = Group::new(Delimiter::Brace, written.stream());
    inner.set_span(Span::call_site().located_at(written.span()));
    let mut body = Group::new(Delimiter::Brace, quote!(#uses #inner));
    body.set_span(written.span());
    body
}
