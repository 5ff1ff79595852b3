//! The fn, and where each of its parameters comes from.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Error, FnArg, GenericArgument, LitStr, Meta, Pat, PatType, PathArguments, Result,
    Safety, Signature, Token, Type, Visibility, parse_quote,
};

use crate::source;

/// The body stays as tokens, so that half-typed code does not break the macro.
pub(crate) struct Function {
    pub(crate) attrs: Vec<Attribute>,
    pub(crate) vis: Visibility,
    pub(crate) sig: Signature,
    pub(crate) body: Group,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Ok(Self {
            attrs: Attribute::parse_outer(input)?,
            vis: input.parse()?,
            sig: input.parse()?,
            body: input.parse()?,
        })
    }
}

pub(crate) struct Parameter {
    pub(crate) origin: Origin,
    /// The name that options use: `shop` in `State(shop)`.
    pub(crate) name: Option<Ident>,
    pub(crate) ty: Type,
    pub(crate) cfgs: Vec<Attribute>,
}

impl Parameter {
    pub(crate) fn is_one_of(&self, names: &[Ident]) -> bool {
        self.name.as_ref().is_some_and(|name| names.contains(name))
    }

    /// The key that the model writes, or `None` if the value comes from the app.
    pub(crate) fn json_name(&self) -> Option<String> {
        let Origin::Model(argument) = &self.origin else { return None };
        let name = self.name.as_ref()?;
        Some(argument.renamed().unwrap_or_else(|| name.unraw().to_string()))
    }
}

pub(crate) enum Origin {
    Caller,
    OptionalCaller,
    Context,
    State(Wrapped),
    Extension(Wrapped),
    Model(Argument),
}

pub(crate) struct Wrapped {
    pub(crate) inner: Type,
    /// The pattern is `State(shop)`, not `state`.
    pub(crate) is_unpacked: bool,
}

pub(crate) struct Argument {
    pub(crate) owned: Type,
    pub(crate) is_lent: bool,
    pub(crate) is_secret: bool,
    /// Doc comments, `serde` and `schemars`.
    pub(crate) attrs: Vec<Attribute>,
}

impl Argument {
    /// The name in `#[serde(rename = "…")]`.
    fn renamed(&self) -> Option<String> {
        let lists = self.attrs.iter().filter(|attribute| attribute.path().is_ident("serde"));
        let options = |list: &Attribute| {
            list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
        };
        lists.flat_map(options).flatten().find_map(|option| match option {
            Meta::NameValue(option) if option.path.is_ident("rename") => {
                syn::parse2::<LitStr>(option.value.to_token_stream()).ok().map(|name| name.value())
            }
            _ => None,
        })
    }
}

/// Refuses a signature that no tool can have, whatever its options.
pub(crate) fn validate(function: &Function) -> Result<()> {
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
    let returned = source::idents(signature.output.to_token_stream());
    if let Some(word) = returned.iter().find(|word| *word == "impl") {
        return Err(Error::new(
            word.span(),
            "a tool cannot return `impl Trait`: name the type, so that its errors can be told from its results",
        ));
    }
    Ok(())
}

/// Reads the parameters, and takes off the attributes that only this macro understands. It does so
/// even where one is wrong, so that the fn that is left still compiles.
pub(crate) fn take_parameters(function: &mut Function) -> Result<Vec<Parameter>> {
    let read = |input: &mut FnArg| match input {
        FnArg::Receiver(receiver) => Err(Error::new_spanned(
            receiver,
            "a tool cannot be a method: make it a free fn that takes `State<T>`",
        )),
        FnArg::Typed(typed) => {
            let (ours, theirs) = std::mem::take(&mut typed.attrs).into_iter().partition(is_ours);
            typed.attrs = theirs;
            parameter(typed, ours)
        }
    };
    function.sig.inputs.iter_mut().map(read).collect::<Vec<_>>().into_iter().collect()
}

fn is_ours(attribute: &Attribute) -> bool {
    let is_known = |name: &Ident| {
        ["doc", "secret", "serde", "schemars", "validate", "garde"]
            .iter()
            .any(|known| name == known)
    };
    let is_conditional = attribute.path().is_ident("cfg_attr")
        && source::idents(attribute.to_token_stream()).iter().any(is_known);
    is_conditional || attribute.path().get_ident().is_some_and(is_known)
}

fn parameter(typed: &PatType, mut attrs: Vec<Attribute>) -> Result<Parameter> {
    let ty = bare(&typed.ty);
    let (name, is_unpacked) = match &*typed.pat {
        Pat::Ident(plain) => (Some(plain.ident.clone()), false),
        Pat::TupleStruct(wrapper) => match wrapper.elems.first() {
            Some(Pat::Ident(inner)) => (Some(inner.ident.clone()), true),
            _ => (None, true),
        },
        _ => (None, false),
    };
    let wrapped = |inner: &Type| Wrapped { inner: inner.clone(), is_unpacked };
    let origin = match (referent(ty).and_then(last_segment), last_segment(ty)) {
        (Some((name, _)), _) if name == "Caller" => Origin::Caller,
        (Some((name, _)), _) if name == "Context" => Origin::Context,
        (_, Some((name, Some(inner)))) if name == "State" => Origin::State(wrapped(inner)),
        (_, Some((name, Some(inner)))) if name == "Extension" => Origin::Extension(wrapped(inner)),
        (_, Some((name, Some(inner))))
            if name == "Option"
                && referent(inner).and_then(last_segment).is_some_and(|(n, _)| n == "Caller") =>
        {
            Origin::OptionalCaller
        }
        (_, Some((name, None))) if name == "Caller" => {
            return Err(Error::new_spanned(ty, "take the caller by reference: `&Caller`"));
        }
        _ if name.is_none() || is_unpacked => {
            return Err(Error::new_spanned(
                &typed.pat,
                "an argument needs a plain name, which the model will see",
            ));
        }
        _ => Origin::Model(argument(ty, std::mem::take(&mut attrs))?),
    };
    if let Some(misplaced) = attrs.iter().find(|attribute| !attribute.path().is_ident("doc")) {
        return Err(Error::new_spanned(
            misplaced,
            "this parameter comes from the app, not the model: remove the attribute",
        ));
    }
    let cfgs =
        typed.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect();
    Ok(Parameter { origin, name, ty: ty.clone(), cfgs })
}

fn argument(ty: &Type, attrs: Vec<Attribute>) -> Result<Argument> {
    let (secret, attrs): (Vec<_>, Vec<_>) =
        attrs.into_iter().partition(|attribute| attribute.path().is_ident("secret"));
    let is_flat = attrs.iter().any(|a| {
        a.path().is_ident("serde")
            && source::idents(a.to_token_stream()).iter().any(|i| i == "flatten")
    });
    if let (Some(mark), true) = (secret.first(), is_flat) {
        return Err(Error::new_spanned(
            mark,
            "a flattened parameter cannot be `#[secret]`: make its fields `Secret<T>`",
        ));
    }
    let flattened = last_segment(ty).filter(|_| is_flat).map(|(name, _)| name.to_string());
    let why_not = match flattened.as_deref() {
        Some("Secret") => Some(
            "a flattened `Secret` would hide every argument from an approver: make its fields `Secret<T>`",
        ),
        Some("Option") => Some(
            "a flattened `Option` turns half-given fields into `None` without a word: remove `flatten`, or make each field optional",
        ),
        _ => None,
    };
    if let Some(message) = why_not {
        return Err(Error::new_spanned(ty, message));
    }
    let words = source::idents(ty.to_token_stream());
    // A stand-in schema replaces the one that carries the mark.
    let has_stand_in = source::idents(quote::quote!(#(#attrs)*))
        .iter()
        .any(|word| word == "with" || word == "schema_with");
    let is_secret =
        !secret.is_empty() || (has_stand_in && words.iter().any(|word| word == "Secret"));
    if words.iter().any(|word| word == "impl") {
        return Err(Error::new_spanned(
            ty,
            "a tool cannot be generic: name the type that the model sends, such as `String`",
        ));
    }
    let lent: Option<Type> = match referent(ty).map(bare) {
        Some(Type::Slice(slice)) => {
            Some(&slice.elem).map(|item| parse_quote!(::std::vec::Vec<#item>))
        }
        Some(Type::Path(path)) if path.path.is_ident("str") => {
            Some(parse_quote!(::std::string::String))
        }
        _ => None,
    };
    let is_static = matches!(ty, Type::Reference(reference) if reference.lifetime.as_ref().is_some_and(|l| l.ident == "static"));
    let owned = lent.clone().filter(|_| !is_static).unwrap_or_else(|| ty.clone());
    if borrows(owned.to_token_stream()) {
        let instead = source::owned_form(ty);
        let is_unknown = referent(ty).is_some()
            && lent.is_none()
            && !instead.contains("String")
            && !instead.contains("Vec<");
        let or_state = if is_unknown {
            format!(", or `State<{instead}>` for a value of the app's own")
        } else {
            String::new()
        };
        return Err(Error::new_spanned(
            ty,
            format!("an argument cannot borrow here: write `{instead}`{or_state}"),
        ));
    }
    Ok(Argument { owned, is_lent: lent.is_some(), is_secret, attrs })
}

fn borrows(tokens: TokenStream) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Group(group) => borrows(group.stream()),
        TokenTree::Punct(mark) if mark.as_char() == '\'' => {
            tokens.get(at + 1).is_some_and(|name| name.to_string() != "static")
        }
        TokenTree::Punct(mark) => mark.as_char() == '&',
        _ => false,
    })
}

/// A type from a `macro_rules!` expansion arrives in an invisible group.
fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

fn referent(ty: &Type) -> Option<&Type> {
    match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_none() => Some(&reference.elem),
        _ => None,
    }
}

/// A path type's last name, and its first type argument.
fn last_segment(ty: &Type) -> Option<(&Ident, Option<&Type>)> {
    let Type::Path(path) = bare(ty) else { return None };
    let segment = path.path.segments.last()?;
    let PathArguments::AngleBracketed(generics) = &segment.arguments else {
        return Some((&segment.ident, None));
    };
    let inner = generics.args.iter().find_map(|argument| {
        if let GenericArgument::Type(inner) = argument { Some(inner) } else { None }
    });
    Some((&segment.ident, inner))
}
