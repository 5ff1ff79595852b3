//! `flow(result = untrusted, sink = never)` and `flow(result = trusted, sink(except(body)))`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Result, Token, parenthesized, token};

use super::{Keyword, Options, Tool, ToolOption, Word, refuse};
use crate::signature::Origin;

pub(super) const KEYWORD: Keyword = Keyword::once("flow", parse);

const SINKS: &str = "`sink = never`, `sink = always` or `sink(except(body))`";

#[derive(Clone)]
pub(crate) struct Flow {
    is_trusted: bool,
    sink: Sink,
    /// Of the word that names the sink's kind.
    sink_span: Span,
}

#[derive(Clone)]
enum Sink {
    Never,
    Always,
    /// The free parameters.
    Except(Vec<Ident>),
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    if !input.peek(token::Paren) {
        return Err(word.usage("(result = untrusted, sink = never)"));
    }
    let inside;
    parenthesized!(inside in input);
    let (mut is_trusted, mut sink) = (None, None);
    while !inside.is_empty() {
        let key = Word::one_of(&["result", "sink"], word.position, &inside)?;
        let is_repeated = match key.name {
            "result" => is_trusted.replace(parse_result(&key, &inside)?).is_some(),
            _ => sink.replace(parse_sink(&key, &inside)?).is_some(),
        };
        if is_repeated {
            return Err(key.error(format!("`{}` is given twice: remove one", key.name)));
        }
        if !inside.is_empty() {
            inside.parse::<Token![,]>()?;
        }
    }
    // Neither half has a safe default that is not also a nuisance, so both are a decision.
    let is_trusted = is_trusted.ok_or_else(|| {
        word.error(
            "say who may have written the result: add `result = trusted` or `result = untrusted`",
        )
    })?;
    let (sink, sink_span) = sink.ok_or_else(|| {
        word.error(format!("say whether the tool sends anything out: add {SINKS}"))
    })?;
    options.flow = Some(Flow { is_trusted, sink, sink_span });
    Ok(())
}

fn parse_result(key: &Word, input: ParseStream<'_>) -> Result<bool> {
    key.expect_equals("untrusted", input)?;
    Ok(Word::one_of(&["trusted", "untrusted"], key.position, input)?.name == "trusted")
}

fn parse_sink(key: &Word, input: ParseStream<'_>) -> Result<(Sink, Span)> {
    let usage = |span| Error::new(span, format!("write {SINKS}"));
    let kind =
        |input: ParseStream<'_>| Ident::parse_any(input).map_err(|error| usage(error.span()));
    if !input.peek(token::Paren) {
        input.parse::<Token![=]>().map_err(|_| usage(key.span))?;
        return match kind(input)? {
            kind if kind == "never" => Ok((Sink::Never, kind.span())),
            kind if kind == "always" => Ok((Sink::Always, kind.span())),
            kind => Err(usage(kind.span())),
        };
    }
    let (inside, names);
    parenthesized!(inside in input);
    let except = kind(&inside)?;
    if except != "except" || !inside.peek(token::Paren) {
        return Err(usage(except.span()));
    }
    parenthesized!(names in inside);
    let free = names.parse_terminated(Ident::parse_any, Token![,]).map_err(|error| {
        Error::new(error.span(), "name whole parameters, without quotes: `except(subject, body)`")
    })?;
    inside.parse::<Option<Token![,]>>()?;
    Ok((Sink::Except(free.into_iter().collect()), except.span()))
}

impl ToolOption for Flow {
    fn validate(&self, tool: &Tool<'_>) -> Result<()> {
        let effects = &tool.options.effects;
        if effects.destructive.is_some() && !matches!(self.sink, Sink::Always) {
            let message =
                "a `destructive` tool can do harm with known values too: write `sink = always`";
            return refuse(self.sink_span, message);
        }
        match &self.sink {
            Sink::Never if effects.read_only.is_none() => refuse(
                self.sink_span,
                "a write can carry data out: add `read_only`, or write `sink(except(…))` or `sink = always`",
            ),
            Sink::Except(free) => free.iter().try_for_each(|name| json_name(name, tool).map(drop)),
            Sink::Never | Sink::Always => Ok(()),
        }
    }

    fn spec_calls(&self, tool: &Tool<'_>) -> Vec<TokenStream> {
        let krate = &tool.options.crate_path;
        let result = if self.is_trusted { quote!(Trusted) } else { quote!(Untrusted) };
        let sink = match &self.sink {
            Sink::Never => quote!(never()),
            Sink::Always => quote!(always()),
            Sink::Except(free) => {
                let names: Vec<_> = free.iter().flat_map(|name| json_name(name, tool)).collect();
                // The type is for an empty list.
                let count = names.len();
                quote!(except({
                    let free: [&::core::primitive::str; #count] = [#(#names),*];
                    free
                }))
            }
        };
        vec![quote!(flow(#krate::Trust::#result, #krate::Sink::#sink))]
    }
}

/// The key under which the model sends a free parameter.
fn json_name(name: &Ident, tool: &Tool<'_>) -> Result<String> {
    let parameter = tool.parameter(name)?;
    if matches!(&parameter.origin, Origin::Model(argument) if argument.is_flattened()) {
        let message =
            "a flattened parameter is always guarded: make its free fields parameters of their own";
        return refuse(name.span(), message);
    }
    parameter.json_name().ok_or_else(|| {
        Error::new(
            name.span(),
            format!("the model does not send `{name}`, so it is not guarded: remove it"),
        )
    })
}
