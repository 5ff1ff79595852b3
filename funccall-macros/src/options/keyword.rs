//! The words that start options, where each may stand, and the loop that reads them.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Result, Token};

use super::Options;
use super::syntax::{Position, Word};

/// The word that starts an option, and how to read what follows it.
pub(super) struct Keyword {
    pub(super) name: &'static str,
    /// What to tell someone who wrote it twice, or `None` if it may be repeated.
    if_repeated: Option<&'static str>,
    /// What to tell someone who wrote it on a toolset, or `None` if it may stand there.
    if_on_a_group: Option<&'static str>,
    /// The same, for a tool.
    if_on_a_tool: Option<&'static str>,
    parse: Parser,
}

/// Reads from just after the keyword up to the next comma, and stores what it read.
type Parser = fn(&mut Options, &Word, ParseStream<'_>) -> Result<()>;

impl Keyword {
    pub(super) const fn once(name: &'static str, parse: Parser) -> Self {
        let if_on_a_group = Some("write it on each method that needs it");
        Self { name, if_repeated: Some("remove one"), if_on_a_group, if_on_a_tool: None, parse }
    }

    pub(super) const fn repeatable(name: &'static str, parse: Parser) -> Self {
        Self { if_repeated: None, ..Self::once(name, parse) }
    }

    pub(super) const fn if_repeated(self, advice: &'static str) -> Self {
        Self { if_repeated: Some(advice), ..self }
    }

    pub(super) const fn if_on_a_group(self, advice: &'static str) -> Self {
        Self { if_on_a_group: Some(advice), ..self }
    }

    pub(super) const fn if_on_a_tool(self, advice: &'static str) -> Self {
        Self { if_on_a_tool: Some(advice), ..self }
    }

    pub(super) const fn also_on_a_group(self) -> Self {
        Self { if_on_a_group: None, ..self }
    }

    /// Why it cannot stand at `position`, if it cannot.
    fn misplaced(&self, position: Position) -> Option<String> {
        let name = self.name;
        match position {
            Position::Group => {
                Some(format!("a toolset cannot state `{name}`: {}", self.if_on_a_group?))
            }
            Position::Function | Position::Method => {
                Some(format!("a tool cannot state `{name}`: {}", self.if_on_a_tool?))
            }
        }
    }
}

/// Reads one attribute into `options`, on top of what they already hold.
pub(super) fn read_all(
    keywords: &[Keyword],
    position: Position,
    mut options: Options,
    input: ParseStream<'_>,
) -> Result<Options> {
    let allowed: Vec<_> = keywords.iter().filter(|one| one.misplaced(position).is_none()).collect();
    let names: Vec<_> = allowed.iter().map(|keyword| keyword.name).collect();
    let mut seen = Vec::new();
    while !input.is_empty() {
        refuse_misplaced(keywords, position, input)?;
        let word = Word::one_of(&names, position, input)?;
        let keyword = allowed[word.index];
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

fn refuse_misplaced(
    keywords: &[Keyword],
    position: Position,
    input: ParseStream<'_>,
) -> Result<()> {
    let Ok(next) = Ident::parse_any(&input.fork()) else { return Ok(()) };
    let name = next.unraw().to_string();
    let keyword = keywords.iter().find(|keyword| keyword.name == name);
    match keyword.and_then(|keyword| keyword.misplaced(position)) {
        Some(message) => Err(Error::new(next.span(), message)),
        None => Ok(()),
    }
}
