//! Writes Rust's classes as plain ranges, since `jsonschema` escapes `[` and `&&` within a class.

use regex_syntax::ast::{self, Ast, parse::Parser};
use regex_syntax::hir::{Class, HirKind};

/// `None` if the pattern is not Rust's.
pub(super) fn with_flat_classes(pattern: &str) -> Option<String> {
    let classes = ast::visit(&Parser::new().parse(pattern).ok()?, Classes::default()).ok()?;
    let (mut flat, mut done) = (String::new(), 0);
    for span in classes {
        flat += &pattern[done..span.start.offset];
        flat += &flat_class(&pattern[span.start.offset..span.end.offset])?;
        done = span.end.offset;
    }
    Some(flat + &pattern[done..])
}

fn flat_class(class: &str) -> Option<String> {
    // The `^` stays outside, so that `(?i)` applies before it.
    let (start, members) = match class.strip_prefix("[^") {
        Some(members) if !members.starts_with('^') => ("[^", members),
        _ => ("[", class.strip_prefix('[')?),
    };
    let range =
        |low: char, high: char| format!("{}-{}", low.escape_unicode(), high.escape_unicode());
    let parsed = regex_syntax::parse(&format!("[{}", with_ascii_sets(members))).ok()?;
    let ranges: String = match parsed.kind() {
        HirKind::Class(Class::Unicode(all)) => {
            all.iter().map(|one| range(one.start(), one.end())).collect()
        }
        HirKind::Literal(one) => {
            std::str::from_utf8(&one.0).ok()?.chars().map(|one| range(one, one)).collect()
        }
        _ => String::new(),
    };
    Some(match (ranges.is_empty(), start) {
        (true, "[") => r"[^\s\S]".into(),
        (true, _) => r"[\s\S]".into(),
        (false, _) => format!("{start}{ranges}]"),
    })
}

/// `\d` and `\w` know only ASCII, as in any other pattern.
fn with_ascii_sets(members: &str) -> String {
    let sets =
        [(r"\d", "[:digit:]"), (r"\D", "[:^digit:]"), (r"\w", "[:word:]"), (r"\W", "[:^word:]")];
    let respell = |part: &str| {
        sets.iter().fold(part.to_owned(), |part, (set, ascii)| part.replace(set, ascii))
    };
    members.split(r"\\").map(respell).collect::<Vec<_>>().join(r"\\")
}

/// Finds the outermost classes, in order.
#[derive(Default)]
struct Classes(Vec<ast::Span>);

impl ast::Visitor for Classes {
    type Output = Vec<ast::Span>;
    type Err = ();

    fn visit_pre(&mut self, node: &Ast) -> Result<(), ()> {
        if let Ast::ClassBracketed(class) = node {
            self.0.push(class.span);
        }
        Ok(())
    }

    fn finish(self) -> Result<Self::Output, ()> {
        Ok(self.0)
    }
}
