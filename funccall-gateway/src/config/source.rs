//! The config's text, where each key is in it, and its mistakes as a compiler would show them.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::variables::REFERENCE;
use crate::terminal::count;

/// A file that is no config at all has a mistake on every line.
const MOST_SHOWN: usize = 100;

/// The keys and list positions that lead to a value.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Place(Vec<String>);

impl Place {
    pub fn root(key: &str) -> Self {
        Self::default().at(key)
    }

    pub fn at(&self, step: impl ToString) -> Self {
        Self([&self.0[..], &[step.to_string()]].concat())
    }

    pub fn server(name: &str) -> Self {
        Self::root("servers").at(name)
    }

    pub fn rule(server: &str, index: usize) -> Self {
        Self::server(server).at("tools").at(index)
    }

    /// The last step that is no list position.
    pub(super) fn key(&self) -> &str {
        self.0.iter().rev().find(|step| step.parse::<usize>().is_err()).map_or("", String::as_str)
    }
}

pub struct Source {
    name: String,
    text: String,
    spans: HashMap<Place, Range<usize>>,
    /// What is known to hold no secret. An error stars out the rest.
    harmless: Vec<Range<usize>>,
    mistakes: Vec<Mistake>,
}

struct Mistake {
    place: Option<Place>,
    span: Range<usize>,
    what: String,
    fix: String,
}

/// All that is wrong with a config, ready to print.
#[derive(Debug)]
pub struct Mistakes(String);

impl Source {
    pub(super) fn new(path: &Path, text: &str) -> Self {
        let (spans, harmless, mistakes) = Default::default();
        Self { name: path.display().to_string(), text: text.into(), spans, harmless, mistakes }
    }

    pub(super) fn locate(&mut self, place: &Place, span: Range<usize>) {
        self.spans.entry(place.clone()).or_insert(span);
    }

    pub(super) fn show(&mut self, span: Range<usize>) {
        self.harmless.push(span);
    }

    /// A table's span is its `[header]`, if it has one.
    pub(super) fn show_if_header(&mut self, span: Range<usize>) {
        if self.text.get(span.clone()).is_some_and(|text| text.starts_with('[')) {
            self.show(span);
        }
    }

    /// Whether the file has this key, even with a wrong value.
    pub fn has(&self, place: &Place) -> bool {
        self.spans.contains_key(place)
    }

    /// Whether there is a mistake at `place` or inside it. Another there would be an echo of that one.
    pub fn is_wrong(&self, place: &Place) -> bool {
        self.mistakes
            .iter()
            .flat_map(|mistake| &mistake.place)
            .any(|wrong| wrong.0.starts_with(&place.0))
    }

    /// Such as `funccall.toml:12`.
    pub fn line_of(&self, place: &Place) -> String {
        format!("{}:{}", self.name, self.text[..self.span(place).start].split('\n').count())
    }

    pub fn refuse(&mut self, place: &Place, what: impl Into<String>, fix: impl Into<String>) {
        self.refuse_span(Some(place), self.span(place), what.into(), fix.into());
    }

    pub(super) fn refuse_span(
        &mut self,
        place: Option<&Place>,
        span: Range<usize>,
        what: String,
        fix: String,
    ) {
        self.mistakes.push(Mistake { place: place.cloned(), span, what, fix });
    }

    pub(super) fn forget_mistakes(&mut self) {
        self.mistakes.clear();
    }

    /// Fails with every mistake so far, in the order of the file.
    pub fn verdict(&self) -> Result<(), Mistakes> {
        if self.mistakes.is_empty() {
            return Ok(());
        }
        let (text, mut all) = (self.without_secrets(), Vec::from_iter(&self.mistakes));
        all.sort_by_key(|mistake| mistake.span.start);
        let render = |mistake: &&Mistake| {
            let Range { start, end } = mistake.span;
            let span = text.floor_char_boundary(start)..text.ceil_char_boundary(end);
            let line = Snippet::source(&text)
                .path(&self.name)
                .annotation(AnnotationKind::Primary.span(span));
            let fix = Some(Level::HELP.message(&mistake.fix)).filter(|_| !mistake.fix.is_empty());
            let report = Level::ERROR.primary_title(&mistake.what).element(line).elements(fix);
            Renderer::plain().render(&[report]) + "\n\n"
        };
        let shown: String = all.iter().take(MOST_SHOWN).map(render).collect();
        Err(Mistakes(format!("{shown}{} has {}.", self.name, count(all.len(), "mistake"))))
    }

    /// That of the nearest key which the file has.
    fn span(&self, place: &Place) -> Range<usize> {
        let mut outwards = (0..=place.0.len()).rev().map(|steps| Place(place.0[..steps].into()));
        outwards.find_map(|place| self.spans.get(&place).cloned()).unwrap_or_default()
    }

    /// It has the text's own length, so that spans still hold.
    fn without_secrets(&self) -> String {
        let mut is_shown = vec![false; self.text.len()];
        let references = REFERENCE.find_iter(&self.text).map(|found| found.range());
        for span in self.harmless.iter().cloned().chain(references) {
            is_shown.get_mut(span).unwrap_or_default().fill(true);
        }
        let shown = |(at, c): (usize, char)| match is_shown[at] || " \t\r\n\"'[]{}=,.#".contains(c)
        {
            true => c.to_string(),
            false => "*".repeat(c.len_utf8()),
        };
        self.text.char_indices().map(shown).collect()
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Mistakes {}
