//! What a tool must say, and what it may not say together. The first broken rule is the error.

use proc_macro2::Span;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, ExprLit, Lit, Meta, Result, Safety};

use crate::options::Options;
use crate::signature::{Function, Origin, Parameter};
use crate::source;

pub(crate) fn check(
    options: &Options,
    function: &Function,
    parameters: &[Parameter],
) -> Result<()> {
    access(options, function, parameters)?;
    shape(function)?;
    naming(options, function)?;
    effects(options, function)?;
    quoted_key(options, parameters)?;
    let mut named = options.checks.iter().flat_map(|check| &check.parameters);
    let is_known = |name| parameters.iter().any(|parameter| parameter.name.as_ref() == Some(name));
    match named.find(|name| !is_known(name)) {
        Some(name) => {
            let known: Vec<_> = parameters
                .iter()
                .filter_map(|parameter| Some(format!("`{}`", parameter.name.as_ref()?)))
                .collect();
            Err(Error::new(
                name.span(),
                format!(
                    "the tool has no parameter `{name}`: add it, or use one of [{}]",
                    known.join(", ")
                ),
            ))
        }
        None => Ok(()),
    }
}

/// `key = "order_id"` would give every call the same key.
fn quoted_key(options: &Options, parameters: &[Parameter]) -> Result<()> {
    let is_parameter = |word: &str| {
        parameters.iter().flat_map(|parameter| &parameter.name).any(|name| name.unraw() == word)
    };
    for part in options.idempotency.iter().flat_map(|idempotency| &idempotency.key) {
        if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = part {
            let names_one =
                text.value().split(|c: char| !c.is_alphanumeric() && c != '_').any(is_parameter);
            forbid(
                Some(text.span()),
                names_one,
                "in quotes, this is the same for every call: name the parameter without them",
            )?;
        }
    }
    Ok(())
}

pub(crate) fn tool_name(options: &Options, function: &Function) -> String {
    options.name.as_ref().map_or_else(|| function.sig.ident.unraw().to_string(), syn::LitStr::value)
}

/// The expression of each doc comment, which may be a macro such as `include_str!`.
pub(crate) fn docs(attrs: &[Attribute]) -> impl Iterator<Item = &Expr> {
    attrs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(&doc.value),
        _ => None,
    })
}

fn forbid(span: Option<Span>, broken: bool, message: &str) -> Result<()> {
    span.filter(|_| broken).map_or(Ok(()), |span| Err(Error::new(span, message)))
}

fn access(options: &Options, function: &Function, parameters: &[Parameter]) -> Result<()> {
    let (name, public) = (tool_name(options, function), options.span_of("public"));
    let undecided = format!(
        "tool `{name}` does not say who may call it\n\
         write `#[tool(auth)]` to require the permission \"{name}\", or `#[tool(public)]` to let anyone call it"
    );
    forbid(Some(function.sig.ident.span()), public.is_none() && !options.has("auth"), &undecided)?;
    forbid(public, options.has("auth"), "a tool is either `auth` or `public`: remove one")?;
    for option in ["idempotency", "approval"] {
        let message = format!(
            "`{option}` needs to know who calls, so the tool cannot be `public`: write `auth` or `auth(signed_in)`"
        );
        forbid(options.span_of(option), public.is_some(), &message)?;
    }
    match parameters
        .iter()
        .find(|parameter| public.is_some() && matches!(parameter.origin, Origin::Caller))
    {
        Some(caller) => Err(Error::new_spanned(
            &caller.ty,
            "anyone may call a `public` tool, signed in or not: write `Option<&Caller>`",
        )),
        None => Ok(()),
    }
}

fn shape(function: &Function) -> Result<()> {
    let signature = &function.sig;
    if !signature.generics.params.is_empty() || signature.generics.where_clause.is_some() {
        let (generics, bounds) = (&signature.generics, &signature.generics.where_clause);
        return Err(Error::new_spanned(
            quote::quote!(#generics #bounds),
            "a tool cannot be generic: name the types, and leave lifetimes out",
        ));
    }
    if let Safety::Unsafe(word) = &signature.safety {
        return Err(Error::new_spanned(
            word,
            "a model cannot uphold a safety contract: remove `unsafe`",
        ));
    }
    let opaque =
        source::idents(signature.output.to_token_stream()).into_iter().find(|word| word == "impl");
    forbid(
        opaque.map(|word| word.span()),
        true,
        "a tool cannot return `impl Trait`: name the type, so that its errors can be told from its results",
    )
}

fn naming(options: &Options, function: &Function) -> Result<()> {
    let name = tool_name(options, function);
    let is_portable = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    let span = options.name.as_ref().map_or(function.sig.ident.span(), syn::LitStr::span);
    let message = "some providers refuse this name: set `name = \"…\"` to at most 64 ASCII letters, digits, `_` and `-`, starting with a letter or `_`";
    forbid(Some(span), !is_portable, message)?;

    let is_blank = |doc: &Expr| matches!(doc, Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if text.value().trim().is_empty());
    let message = format!(
        "tool `{name}` has no description, and the model needs one: add a `///` doc comment, or `description = \"…\"`"
    );
    forbid(
        Some(function.sig.ident.span()),
        options.description.is_none() && docs(&function.attrs).all(is_blank),
        &message,
    )
}

fn effects(options: &Options, function: &Function) -> Result<()> {
    let (read_only, idempotent, destructive) =
        (options.has("read_only"), options.has("idempotent"), options.has("destructive"));
    forbid(
        options.span_of("destructive"),
        read_only,
        "a `read_only` tool cannot be `destructive`: remove one",
    )?;
    forbid(
        options.span_of("retry"),
        destructive && !idempotent && !options.has("idempotency"),
        "retrying a `destructive` tool could destroy twice: add `idempotent` or `idempotency(…)`, or remove `retry`",
    )?;
    let attempt_timeout =
        options.retry.as_ref().and_then(|retry| retry.attempt_timeout).map(|(_, span)| span);
    forbid(
        attempt_timeout,
        !read_only && !idempotent,
        "an attempt that hung may have taken effect: add `read_only` or `idempotent`, or remove `attempt_timeout`",
    )?;
    forbid(
        options.span_of("timeout").or(attempt_timeout),
        function.sig.asyncness.is_none(),
        "nothing can interrupt a fn that is not async: write `async fn`, or remove the timeout",
    )
}
