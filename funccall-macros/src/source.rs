//! Tokens as text.

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;

/// The span of generated code whose errors point at `tokens`. Lints still know that it is generated.
pub(crate) fn at(tokens: &impl Spanned) -> Span {
    Span::call_site().located_at(tokens.span())
}

/// Makes errors in `code` point at `place`, without changing what its names mean.
pub(crate) fn located(code: TokenStream, place: Span) -> TokenStream {
    let relocate = |token: TokenTree| {
        let span = token.span().located_at(place);
        let mut token = match token {
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), located(group.stream(), place)).into()
            }
            other => other,
        };
        token.set_span(span);
        token
    };
    code.into_iter().map(relocate).collect()
}

/// Whether a type names a lifetime other than `'static`.
pub(crate) fn has_lifetime(ty: TokenStream) -> bool {
    let tokens: Vec<_> = ty.into_iter().collect();
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Group(group) => has_lifetime(group.stream()),
        TokenTree::Punct(mark) if mark.as_char() == '\'' => {
            tokens.get(at + 1).is_some_and(|name| name.to_string() != "static")
        }
        _ => false,
    })
}

/// Every identifier, at any depth.
pub(crate) fn idents(tokens: TokenStream) -> Vec<Ident> {
    let within = |token| match token {
        TokenTree::Ident(ident) => vec![ident],
        TokenTree::Group(group) => idents(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(within).collect()
}

/// Every name that code may use: its identifiers, and those that a format string captures.
pub(crate) fn names(tokens: TokenStream) -> Vec<Ident> {
    let within = |token| match token {
        TokenTree::Ident(ident) => vec![ident],
        TokenTree::Group(group) => names(group.stream()),
        TokenTree::Literal(literal) => {
            let text = literal.to_string();
            let captured = text.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
            let name = |word: &str| {
                syn::parse_str(word).or_else(|_| syn::parse_str(&format!("r#{word}"))).ok()
            };
            captured
                .filter(|word| word.chars().all(|c| c.is_alphanumeric() || c == '_'))
                .filter_map(name)
                .collect()
        }
        TokenTree::Punct(_) => Vec::new(),
    };
    tokens.into_iter().flat_map(within).collect()
}

/// Spells code the same way under every compiler and formatter: manifests hold this text.
pub(crate) fn spell(code: &impl ToTokens) -> String {
    let (mut text, mut operator) = (String::new(), String::new());
    for token in code.to_token_stream() {
        let follows_value = text.ends_with(|c: char| c.is_alphanumeric() || "_)]\"".contains(c));
        match token {
            TokenTree::Punct(mark)
                if mark.spacing() == Spacing::Joint && mark.as_char() != '\'' =>
            {
                operator.push(mark.as_char())
            }
            TokenTree::Punct(mark) => {
                operator.push(mark.as_char());
                text += &match std::mem::take(&mut operator).as_str() {
                    "," => ", ".into(),
                    tight @ ("." | "::" | "?" | "!" | "'") => tight.into(),
                    binary if follows_value => format!(" {binary} "),
                    unary => unary.to_owned(),
                };
            }
            TokenTree::Group(group) => {
                let inside = spell(&group.stream());
                text += &match group.delimiter() {
                    Delimiter::Parenthesis => format!("({inside})"),
                    Delimiter::Bracket => format!("[{inside}]"),
                    Delimiter::Brace => format!(" {{ {inside} }}"),
                    Delimiter::None => inside,
                };
            }
            word => text += &format!("{}{word}", if follows_value { " " } else { "" }),
        }
    }
    text.trim_end_matches(", ").to_owned()
}
