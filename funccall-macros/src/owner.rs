//! The impl that a method is in, for the code that is generated outside it.
//!
//! Out there, `Self` and `self` mean something else. So the user's types and expressions are
//! rewritten to use an alias of the type, and a variable that borrows the registry's state.

use proc_macro2::{Group, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Error, ItemImpl, LitStr, Path, Result, Type, TypeParamBound};

use crate::signature::bare;
use crate::source;

const ALIAS: &str = "__FunccallSelf";

pub(crate) struct Owner {
    pub(crate) ty: Type,
    /// The trait, if this is a trait's impl.
    pub(crate) implemented: Option<Path>,
    pub(crate) attrs: Vec<Attribute>,
}

impl Owner {
    pub(crate) fn of(header: &ItemImpl) -> Result<Self> {
        let advice = "a toolset cannot be generic: name the types, as in `impl Orders<Postgres>`, or put the tools on `impl dyn Trait`";
        if !header.generics.params.is_empty() {
            return Err(Error::new_spanned(&header.generics, advice));
        }
        if source::has_lifetime(header.self_ty.to_token_stream()) {
            let message =
                "a toolset's type is the registry's state, so it cannot borrow: write `'static`";
            return Err(Error::new_spanned(&header.self_ty, message));
        }
        Ok(Self {
            ty: bare(&header.self_ty).clone(),
            implemented: header.trait_.as_ref().map(|(path, _)| path.clone()),
            attrs: header.attrs.clone(),
        })
    }

    pub(crate) fn is_dyn(&self) -> bool {
        matches!(self.ty, Type::TraitObject(_))
    }

    /// What `tools!` knows it by: `Orders` for `shop::Orders<Db>`, and `Mail` for `dyn Mail`.
    pub(crate) fn name(&self) -> String {
        let path = match &self.ty {
            Type::Path(ty) => Some(&ty.path),
            Type::TraitObject(object) => object.bounds.iter().find_map(|bound| match bound {
                TypeParamBound::Trait(bound) => Some(&bound.path),
                _ => None,
            }),
            _ => None,
        };
        match path.and_then(|path| path.segments.last()) {
            Some(segment) => segment.ident.unraw().to_string(),
            None => source::spell(&self.ty),
        }
    }

    /// Declares the alias, and brings the trait's items into scope as they are inside its impl.
    pub(crate) fn scope(&self) -> TokenStream {
        let (alias, ty) = (alias(Span::call_site()), &self.ty);
        let import = self.implemented.iter().map(|path| {
            let root = path.leading_colon;
            let names = path.segments.iter().map(|segment| &segment.ident);
            quote!(#[allow(unused_imports)] use #root #(#names)::* as _;)
        });
        quote!(#[allow(dead_code, deprecated)] type #alias = #ty; #(#import)*)
    }

    /// `Self::Output` in a type needs its trait spelt out.
    pub(crate) fn resolve_type(&self, ty: TokenStream) -> TokenStream {
        rewrite(ty, &|token, place| match (&token, &self.implemented) {
            (TokenTree::Ident(word), Some(path)) if word == "Self" && place == Before::Colons => {
                let alias = alias(word.span());
                quote!(<#alias as #path>)
            }
            _ => resolve_word(token, place),
        })
    }
}

pub(crate) fn alias(span: Span) -> Ident {
    Ident::new(ALIAS, span)
}

/// The variable that stands for `self`. Hygienic, so that no parameter's name can hide it.
pub(crate) fn this() -> Ident {
    Ident::new("this", Span::mixed_site())
}

pub(crate) fn resolve_expression(expression: TokenStream) -> TokenStream {
    rewrite(expression, &resolve_word)
}

/// Serde and schemars take paths in quotes, as in `default = "Self::page_size"`.
pub(crate) fn resolve_attribute(attribute: &Attribute) -> TokenStream {
    if attribute.path().is_ident("doc") {
        return attribute.to_token_stream();
    }
    rewrite(attribute.to_token_stream(), &|token, place| {
        let text = syn::parse2::<LitStr>(token.clone().into()).map(|text| text.value());
        match text.as_deref().ok().and_then(|text| text.strip_prefix("Self::")) {
            Some(item) => {
                let mut path = Literal::string(&format!("{ALIAS}::{item}"));
                path.set_span(token.span());
                path.into_token_stream()
            }
            None => resolve_word(token, place),
        }
    })
}

/// Where `code` uses the value `self`. The module in `self::LIMIT` is another thing.
pub(crate) fn find_self(code: TokenStream) -> Option<Span> {
    let this = this();
    let resolved = source::idents(resolve_expression(code.clone()));
    let mut pairs = source::idents(code).into_iter().zip(resolved);
    pairs
        .find(|(written, resolved)| written == "self" && *resolved == this)
        .map(|(word, _)| word.span())
}

/// What follows a token.
#[derive(Clone, Copy, PartialEq)]
enum Before {
    Colons,
    Other,
}

fn resolve_word(token: TokenTree, place: Before) -> TokenStream {
    match token {
        TokenTree::Ident(word) if word == "Self" => alias(word.span()).into_token_stream(),
        TokenTree::Ident(word) if word == "self" && place != Before::Colons => {
            let mut this = this();
            this.set_span(this.span().located_at(word.span()));
            this.into_token_stream()
        }
        other => other.into(),
    }
}

/// Replaces each token, at any depth.
fn rewrite(code: TokenStream, replace: &dyn Fn(TokenTree, Before) -> TokenStream) -> TokenStream {
    let mut rewritten = TokenStream::new();
    let mut tokens = code.into_iter().peekable();
    while let Some(token) = tokens.next() {
        if let TokenTree::Group(group) = &token {
            let mut inner = Group::new(group.delimiter(), rewrite(group.stream(), replace));
            inner.set_span(group.span());
            inner.to_tokens(&mut rewritten);
            continue;
        }
        let place = match tokens.peek() {
            Some(TokenTree::Punct(next)) if next.as_char() == ':' => Before::Colons,
            _ => Before::Other,
        };
        rewritten.extend(replace(token, place));
    }
    rewritten
}
