//! Finds the `#[tool]` methods in an impl. All else stays as tokens, so it may be half typed.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, ItemImpl, Meta, Path, Result, Token};

use crate::options::CratePath;
use crate::signature::{self, Function};
use crate::source;

pub(super) struct Block {
    /// The impl with its attributes, and no items.
    pub(super) header: ItemImpl,
    pub(super) items: Vec<Item>,
    /// The header as it was written, up to its braces.
    opening: TokenStream,
    braces: Span,
}

pub(super) enum Item {
    Tool(Box<Method>),
    Other(TokenStream),
}

pub(super) struct Method {
    pub(super) mark: Mark,
    /// A second `#[tool]`, which is a mistake.
    repeated: Option<Path>,
    pub(super) function: Result<Function>,
    other_attrs: Vec<Attribute>,
}

/// A `#[tool(…)]`, or a `#[cfg_attr(condition, tool(…))]`.
pub(super) struct Mark {
    pub(super) path: Path,
    meta: Meta,
    pub(super) condition: Option<TokenStream>,
}

impl Block {
    /// `crate_path` is `None` if the group's options could not be read.
    pub(super) fn read(item: TokenStream, crate_path: Option<&CratePath>) -> Result<Self> {
        let mut opening: Vec<_> = item.into_iter().collect();
        let Some(TokenTree::Group(braces)) = opening.pop() else {
            return Err(Error::new(Span::call_site(), "expected braces"));
        };
        let opening = TokenStream::from_iter(opening);
        let mut header: ItemImpl = syn::parse2(quote!(#opening {}))?;
        let read_items = |input: ParseStream<'_>| {
            let inner = Attribute::parse_inner(input)?;
            let mut items = vec![Item::Other(quote!(#(#inner)*))];
            header.attrs.extend(inner);
            while !input.is_empty() {
                items.push(read_item(input, crate_path)?);
            }
            Ok(items)
        };
        let items = read_items.parse2(braces.stream())?;
        Ok(Self { header, items, opening, braces: braces.span() })
    }

    pub(super) fn methods(&self) -> impl Iterator<Item = &Method> {
        self.items.iter().filter_map(|item| match item {
            Item::Tool(method) => Some(&**method),
            Item::Other(_) => None,
        })
    }

    /// The impl as it was written, with other items.
    pub(super) fn around(&self, items: TokenStream) -> TokenStream {
        let opening = &self.opening;
        let mut braces = Group::new(Delimiter::Brace, items);
        braces.set_span(self.braces);
        quote!(#opening #braces)
    }
}

/// Reads a marked method, or else a run of attributes, or else one token.
fn read_item(input: ParseStream<'_>, crate_path: Option<&CratePath>) -> Result<Item> {
    if !input.peek(Token![#]) || input.fork().call(Attribute::parse_outer).is_err() {
        return Ok(Item::Other(input.parse::<TokenTree>()?.into()));
    }
    let mut marks = Vec::new();
    let mut other_attrs = Vec::new();
    for attribute in Attribute::parse_outer(input)? {
        other_attrs.extend(take_marks(attribute, crate_path, &mut marks));
    }
    let mut marks = marks.into_iter();
    let Some(mark) = marks.next() else { return Ok(Item::Other(quote!(#(#other_attrs)*))) };
    let ahead = input.fork();
    let function = match ahead.parse::<Function>() {
        Ok(function) => {
            input.advance_to(&ahead);
            Ok(Function { attrs: other_attrs.clone(), ..function })
        }
        Err(error) => Err(Function::expected(&error)),
    };
    let repeated = marks.next().map(|mark| mark.path);
    Ok(Item::Tool(Box::new(Method { mark, repeated, function, other_attrs })))
}

/// Moves each `tool` in `attribute` to `marks`, and returns what is left of it.
fn take_marks(
    attribute: Attribute,
    crate_path: Option<&CratePath>,
    marks: &mut Vec<Mark>,
) -> Option<Attribute> {
    let mark = |meta: Meta, condition| Mark { path: meta.path().clone(), meta, condition };
    if is_tool(attribute.path(), crate_path) {
        marks.push(mark(attribute.meta, None));
        return None;
    }
    if !attribute.path().is_ident("cfg_attr") {
        return Some(attribute);
    }
    let Ok(CfgAttr { condition, metas }) = attribute.parse_args() else { return Some(attribute) };
    let (ours, others): (Vec<_>, Vec<_>) =
        metas.into_iter().partition(|meta| is_tool(meta.path(), crate_path));
    if ours.is_empty() {
        return Some(attribute);
    }
    marks.extend(ours.into_iter().map(|meta| mark(meta, Some(condition.clone()))));
    (!others.is_empty()).then(|| syn::parse_quote!(#[cfg_attr(#condition, #(#others),*)]))
}

/// What is between the parentheses of `#[cfg_attr(…)]`.
struct CfgAttr {
    condition: TokenStream,
    metas: Punctuated<Meta, Token![,]>,
}

impl Parse for CfgAttr {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut condition = TokenStream::new();
        while input.parse::<Option<Token![,]>>()?.is_none() {
            condition.extend([input.parse::<TokenTree>()?]);
        }
        Ok(Self { condition, metas: Punctuated::parse_terminated(input)? })
    }
}

/// `tool` or `funccall::tool`. Another crate's, such as `rmcp::tool`, is left to that crate.
fn is_tool(path: &Path, crate_path: Option<&CratePath>) -> bool {
    if path.segments.last().is_none_or(|last| last.ident != "tool") {
        return false;
    }
    let Some(crate_path) = crate_path else { return true };
    let spelt = source::spell(&path.segments);
    let renamed = source::spell(&quote!(#crate_path::tool));
    ["tool", "funccall::tool", renamed.trim_start_matches("::")].contains(&spelt.as_str())
}

impl Method {
    /// The tokens between the parentheses of `#[tool(…)]`.
    pub(super) fn options(&self) -> Result<TokenStream> {
        if let Some(repeated) = &self.repeated {
            let message = "a method is one tool: put all of its options in one `#[tool(…)]`";
            return Err(Error::new_spanned(repeated, message));
        }
        match &self.mark.meta {
            Meta::Path(_) => Ok(TokenStream::new()),
            Meta::List(list) => Ok(list.tokens.clone()),
            Meta::NameValue(wrong) => {
                Err(Error::new_spanned(wrong, "write the options in parentheses: `#[tool(auth)]`"))
            }
        }
    }

    /// The method as one that is no tool.
    pub(super) fn as_plain(&self) -> TokenStream {
        let Ok(function) = &self.function else {
            // The rest of it follows as other tokens.
            return self.other_attrs.iter().map(ToTokens::to_token_stream).collect();
        };
        let mut function = function.clone();
        // Only to take off the parameters' attributes, which the compiler would refuse.
        let _ = signature::take_parameters(&mut function);
        function.as_unchecked()
    }
}
