//! The attribute's options. Each has a file that parses it, checks it and writes its code.
//!
//! To add one, write its file and give it a line in each of the three lists below. A missing line
//! does not compile: either a name is not found, or the new code is dead.

#![deny(dead_code)]

mod literals;
mod syntax;

mod access;
mod approval;
mod budget;
mod check;
mod concurrency;
mod crate_path;
mod description;
mod effects;
mod idempotency;
mod middleware;
mod name;
mod rate_limit;
mod retry;
mod timeout;

use proc_macro2::{Ident, Span, TokenStream};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Result, Token};

use crate::signature::{Function, Parameter};
use syntax::Word;

/// Every word that starts an option, in the order in which an error message lists them.
const KEYWORDS: &[Keyword] = &[
    access::AUTH,
    access::PUBLIC,
    check::KEYWORD,
    rate_limit::KEYWORD,
    timeout::KEYWORD,
    retry::KEYWORD,
    effects::READ_ONLY,
    effects::IDEMPOTENT,
    effects::DESTRUCTIVE,
    idempotency::KEYWORD,
    approval::KEYWORD,
    budget::KEYWORD,
    concurrency::KEYWORD,
    middleware::KEYWORD,
    name::KEYWORD,
    description::KEYWORD,
    crate_path::KEYWORD,
];

/// Declares `Options` together with the walk over its fields, so that the walk can miss none.
macro_rules! options {
    ($($field:ident: $ty:ty,)*) => {
        /// What the attribute says.
        #[derive(Default)]
        pub(crate) struct Options {
            $(pub(crate) $field: $ty,)*
        }

        impl Options {
            /// The options that apply, in the order in which they are checked and emitted.
            pub(crate) fn each(&self) -> impl Iterator<Item = &dyn ToolOption> {
                [$(self.$field.options()),*].into_iter().flatten()
            }
        }
    };
}

options! {
    access: access::Access,
    name: name::Name,
    description: description::Description,
    crate_path: crate_path::CratePath,
    effects: effects::Effects,
    rate_limits: Vec<rate_limit::RateLimit>,
    timeout: Option<timeout::Timeout>,
    retry: Option<retry::Retry>,
    checks: Vec<check::Check>,
    middleware: Vec<middleware::Middleware>,
    idempotency: Option<idempotency::Idempotency>,
    approval: Option<approval::Approval>,
    budgets: Vec<budget::Budget>,
    concurrency: Option<concurrency::Concurrency>,
}

/// A fn and its options: all that a rule may look at.
pub(crate) struct Tool<'a> {
    pub(crate) options: &'a Options,
    pub(crate) function: &'a Function,
    pub(crate) parameters: &'a [Parameter],
}

impl Tool<'_> {
    /// The name that the model sees.
    pub(crate) fn name(&self) -> String {
        self.options.name.of(self.function)
    }

    /// The parameter that options know as `name`.
    pub(crate) fn parameter(&self, name: &Ident) -> Result<&Parameter> {
        let found = self.parameters.iter().find(|parameter| parameter.name.as_ref() == Some(name));
        found.ok_or_else(|| {
            let known = self.parameters.iter().flat_map(|parameter| &parameter.name);
            let known: Vec<_> = known.map(|name| format!("`{name}`")).collect();
            let known = known.join(", ");
            let message =
                format!("the tool has no parameter `{name}`: add it, or use one of [{known}]");
            Error::new(name.span(), message)
        })
    }
}

/// An option, once it is parsed.
pub(crate) trait ToolOption {
    /// Refuses what cannot work, such as a clash with another option or with a parameter.
    fn validate(&self, _tool: &Tool<'_>) -> Result<()> {
        Ok(())
    }

    /// The method calls that state this option on core's `Spec`, such as `timeout(2_000)`.
    fn spec_calls(&self, tool: &Tool<'_>) -> Vec<TokenStream>;

    /// The user's expressions that are worked out for each call, from its arguments.
    fn facts(&self) -> Vec<Fact<'_>> {
        Vec::new()
    }
}

/// An expression over a call's parameters, such as its `cost`.
pub(crate) struct Fact<'a> {
    pub(crate) expression: &'a Expr,
    /// The method call that hands its value to core's `Facts`, such as `cost(cents)`.
    pub(crate) report: TokenStream,
}

/// A field of `Options`. A bare option always applies, so it can refuse its own absence.
trait Field {
    fn options(&self) -> Vec<&dyn ToolOption>;
}

impl<T: ToolOption> Field for T {
    fn options(&self) -> Vec<&dyn ToolOption> {
        vec![self]
    }
}

impl<T: ToolOption> Field for Option<T> {
    fn options(&self) -> Vec<&dyn ToolOption> {
        self.iter().flat_map(T::options).collect()
    }
}

impl<T: ToolOption> Field for Vec<T> {
    fn options(&self) -> Vec<&dyn ToolOption> {
        self.iter().flat_map(T::options).collect()
    }
}

/// The word that starts an option, and how to read what follows it.
struct Keyword {
    name: &'static str,
    /// What to tell someone who wrote it twice, or `None` if it may be repeated.
    if_repeated: Option<&'static str>,
    parse: Parser,
}

/// Reads from just after the keyword up to the next comma, and stores what it read.
type Parser = fn(&mut Options, &Word, ParseStream<'_>) -> Result<()>;

impl Keyword {
    const fn once(name: &'static str, parse: Parser) -> Self {
        Self { name, if_repeated: Some("remove one"), parse }
    }

    const fn repeatable(name: &'static str, parse: Parser) -> Self {
        Self { name, if_repeated: None, parse }
    }
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let names: Vec<_> = KEYWORDS.iter().map(|keyword| keyword.name).collect();
        let mut options = Self::default();
        let mut seen = Vec::new();
        while !input.is_empty() {
            let word = Word::one_of(&names, input)?;
            let keyword = &KEYWORDS[word.position];
            if let Some(advice) = keyword.if_repeated.filter(|_| seen.contains(&word.name)) {
                return Err(word.error(format!("`{}` is given twice: {advice}", word.name)));
            }
            seen.push(word.name);
            (keyword.parse)(&mut options, &word, input)?;
            word.expect_end(input)?;
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(options)
    }
}

/// Fails at `span`, for a rule that is broken.
fn refuse<T>(span: Span, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new(span, message))
}
