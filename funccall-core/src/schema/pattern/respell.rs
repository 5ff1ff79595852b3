//! Reads a JavaScript pattern piece by piece, and writes each piece in a plain spelling.

use super::characters::{Cursor, literal};

/// Always holds, and makes `fancy-regex` backtrack once. It counts nothing else, so a look-ahead
/// could otherwise scan the whole text for free.
const STEP: &str = "(?!(?!))";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flag {
    Unicode,
    /// The looser grammar of ECMA-262's Annex B.
    None,
}

#[derive(Default)]
pub(super) struct Respelt {
    /// Of no use if the pattern backtracks.
    pub(super) linear: String,
    /// With a step before each character.
    pub(super) counted: String,
    pub(super) backtracks: bool,
}

/// `None` if that is a syntax error under `flag`.
pub(super) fn respell(pattern: &str, flag: Flag) -> Option<Respelt> {
    let groups = Groups::of(pattern);
    let (mut cursor, mut out) = (Cursor { rest: pattern, flag }, Respelt::default());
    // What ends each group that is open.
    let mut ends = Vec::new();
    while let Some(next) = cursor.next() {
        match next {
            '\\' => escape(&mut cursor, &groups, &mut out)?,
            '[' => out.character(&cursor.class()?),
            '(' => ends.push(group(&mut cursor, &mut out)?),
            ')' => out.syntax(ends.pop()?),
            '.' => out.character("."),
            '^' | '$' | '|' | '*' | '+' | '?' => out.syntax(&next.to_string()),
            '{' if starts_with_counts(cursor.rest) => {
                out.syntax(&format!("{{{}", cursor.through('}')?));
            }
            '{' | '}' | ']' if flag == Flag::Unicode => return None,
            _ => out.character(&literal(next.into())),
        }
    }
    jsonschema_regex::is_valid_ecma_regex(&out.counted).then_some(out)
}

impl Respelt {
    fn character(&mut self, spelling: &str) {
        self.either(spelling, &format!("(?:{STEP}{spelling})"));
    }

    fn syntax(&mut self, spelling: &str) {
        self.either(spelling, spelling);
    }

    fn backtracking(&mut self, spelling: &str) {
        self.backtracks = true;
        self.syntax(spelling);
    }

    fn either(&mut self, linear: &str, counted: &str) {
        self.linear += linear;
        self.counted += counted;
    }
}

fn escape(cursor: &mut Cursor<'_>, groups: &Groups, out: &mut Respelt) -> Option<()> {
    let digits = cursor.leading(|c| c.is_ascii_digit());
    // Rust's own boundaries take every letter for a word character, not only those of ASCII.
    if cursor.eat("b") {
        out.either(r"(?-u:\b)", r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))");
    } else if cursor.eat("B") {
        out.either(r"(?-u:\B)", r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))");
    } else if !digits.starts_with('0') && digits.parse().is_ok_and(|n: usize| n <= groups.count) {
        cursor.eat(digits);
        out.backtracking(&format!(r"\{digits}"));
    } else if groups.has_names && cursor.rest.starts_with('k') {
        out.backtracking(&format!(r"\{}", cursor.through('>')?));
    } else if let Some(set) = cursor.named_set() {
        out.character(&set);
    } else {
        out.character(&literal(cursor.escaped()?));
    }
    Some(())
}

/// Opens a group, and gives what will end it.
fn group(cursor: &mut Cursor<'_>, out: &mut Respelt) -> Option<&'static str> {
    if let Some(look) = ["?=", "?!", "?<=", "?<!"].into_iter().find(|look| cursor.eat(look)) {
        // Without `u` a look-ahead may be repeated, which the plain grammar allows only a group.
        if cursor.flag == Flag::None && !look.contains('<') {
            out.backtracking(&format!("(?:{STEP}({look}"));
            return Some("))");
        }
        out.backtracking(&format!("({look}"));
    } else if cursor.rest.starts_with("?<") {
        out.either("(", &format!("({}", cursor.through('>')?));
    } else if cursor.eat("?") {
        let flags = cursor.through(':')?;
        flags.chars().all(|c| "ims-:".contains(c)).then(|| out.syntax(&format!("(?{flags}")))?;
    } else {
        out.syntax("(");
    }
    Some(")")
}

/// Whether `2}`, `2,}` or `2,5}` comes next.
fn starts_with_counts(rest: &str) -> bool {
    let after_digits = |text| str::trim_start_matches(text, |c: char| c.is_ascii_digit());
    let after = after_digits(rest);
    after.len() < rest.len() && after.strip_prefix(',').map_or(after, after_digits).starts_with('}')
}

/// A pattern's capturing groups, which decide what `\1` and `\k` are.
#[derive(Default)]
struct Groups {
    count: usize,
    has_names: bool,
}

impl Groups {
    fn of(pattern: &str) -> Self {
        let (mut groups, mut is_in_class, mut chars) = (Self::default(), false, pattern.chars());
        while let Some(next) = chars.next() {
            let rest = chars.as_str();
            match next {
                '\\' => drop(chars.next()),
                '[' | ']' => is_in_class = next == '[',
                '(' if !is_in_class => {
                    let is_named =
                        rest.strip_prefix("?<").is_some_and(|name| !name.starts_with(['=', '!']));
                    groups.has_names |= is_named;
                    groups.count += usize::from(is_named || !rest.starts_with('?'));
                }
                _ => {}
            }
        }
        groups
    }
}
