//! `auth` and `public`: who may call the tool. A tool that says neither does not compile.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::parse::ParseStream;
use syn::{Error, LitStr, Result, Token, parenthesized, token};

use super::{Keyword, Options, Tool, ToolOption, Word, literals, refuse};
use crate::signature::Origin;

pub(super) const AUTH: Keyword = Keyword {
    if_repeated: Some("for several permissions, write `auth(all(\"a\", \"b\"))`"),
    ..Keyword::once("auth", parse_auth)
};
pub(super) const PUBLIC: Keyword = Keyword::once("public", parse_public);

const USAGE: &str = "write `auth = \"a\"`, `auth(all(\"a\", \"b\"))`, `auth(any(\"a\", \"b\"))` or `auth(signed_in)`";

#[derive(Default)]
pub(crate) struct Access {
    auth: Option<Auth>,
    public: Option<Span>,
}

enum Auth {
    /// A bare `auth`: the permission has the tool's name.
    OwnName,
    SignedIn,
    All(Vec<LitStr>),
    Any(Vec<LitStr>),
}

impl Access {
    pub(crate) fn is_public(&self) -> bool {
        self.public.is_some()
    }

    /// For an option that keeps records in the caller's name.
    pub(super) fn require_caller(&self, option: &str, span: Span) -> Result<()> {
        if self.is_public() {
            let message = format!(
                "`{option}` needs to know who calls, so the tool cannot be `public`: write `auth` or `auth(signed_in)`"
            );
            return refuse(span, message);
        }
        Ok(())
    }
}

fn parse_public(options: &mut Options, word: &Word, _: ParseStream<'_>) -> Result<()> {
    options.access.public = Some(word.span);
    Ok(())
}

fn parse_auth(options: &mut Options, _: &Word, input: ParseStream<'_>) -> Result<()> {
    let auth = if input.parse::<Option<Token![=]>>()?.is_some() {
        Auth::All(vec![permission(input)?])
    } else if input.peek(token::Paren) {
        parse_list(input)?
    } else {
        Auth::OwnName
    };
    options.access.auth = Some(auth);
    Ok(())
}

/// Reads `(signed_in)`, `(all(…))` or `(any(…))`.
fn parse_list(input: ParseStream<'_>) -> Result<Auth> {
    let inside;
    parenthesized!(inside in input);
    let kind: Ident = inside.parse().map_err(|error| Error::new(error.span(), USAGE))?;
    if kind == "signed_in" && inside.is_empty() {
        return Ok(Auth::SignedIn);
    }
    if !(kind == "all" || kind == "any") || !inside.peek(token::Paren) {
        return refuse(kind.span(), USAGE);
    }
    let list;
    parenthesized!(list in inside);
    let permissions = Vec::from_iter(list.parse_terminated(permission, Token![,])?);
    if permissions.is_empty() || !inside.is_empty() {
        return refuse(kind.span(), USAGE);
    }
    Ok(if kind == "all" { Auth::All(permissions) } else { Auth::Any(permissions) })
}

fn permission(input: ParseStream<'_>) -> Result<LitStr> {
    literals::string(input, "orders:refund")
}

impl ToolOption for Access {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        match (&self.auth, self.public) {
            (Some(_), None) => Ok(()),
            (None, Some(_)) => refuse_required_caller(tool),
            (Some(_), Some(public)) => {
                refuse(public, "a tool is either `auth` or `public`: remove one")
            }
            (None, None) => {
                let name = tool.name();
                let message = format!(
                    "tool `{name}` does not say who may call it\n\
                     write `#[tool(auth)]` to require the permission \"{name}\", or `#[tool(public)]` to let anyone call it"
                );
                refuse(tool.function.sig.ident.span(), message)
            }
        }
    }

    fn spec_calls(&self, tool: &Tool<'_>) -> Vec<TokenStream> {
        let name = tool.name();
        vec![match &self.auth {
            None => quote!(public()),
            Some(Auth::SignedIn) => quote!(signed_in()),
            Some(Auth::OwnName) => quote!(all(&[#name])),
            Some(Auth::All(permissions)) => quote!(all(&[#(#permissions),*])),
            Some(Auth::Any(permissions)) => quote!(any(&[#(#permissions),*])),
        }]
    }
}

fn refuse_required_caller(tool: &Tool<'_>) -> Result<()> {
    match tool.parameters.iter().find(|parameter| matches!(parameter.origin, Origin::Caller)) {
        Some(caller) => Err(Error::new_spanned(
            &caller.ty,
            "anyone may call a `public` tool, signed in or not: write `Option<&Caller>`",
        )),
        None => Ok(()),
    }
}
