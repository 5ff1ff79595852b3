//! What a `pattern` means: what JavaScript makes of it with the `u` flag, or else without.
//!
//! `jsonschema-regex` checks the grammar, and translates a plain subset of it faithfully. This
//! module only respells a pattern into that subset. The matching is left to the regex crates.

mod characters;
mod respell;

use self::respell::{Flag, Respelt, respell};

/// What Rust reads as syntax, and JavaScript without `u` as plain letters.
const RUST_IDIOMS: &[&str] = &[r"\A", r"\z", r"\p", r"\P", r"\x{", r"\u{"];

pub(crate) enum Meaning {
    /// For `jsonschema`, which matches it in linear time.
    Linear(String),
    /// It has look-around or back-references. This is for `fancy-regex`, and makes it count each
    /// character that it tries as a step.
    Backtracking(String),
}

/// A pattern that is not JavaScript is left as it is. So is one on a Rust type that uses Rust's own
/// idioms, which its author cannot have meant as letters.
pub(crate) fn meaning(pattern: &str, is_on_rust_type: bool) -> Meaning {
    let is_rust = is_on_rust_type && RUST_IDIOMS.iter().any(|idiom| pattern.contains(idiom));
    let legacy = || respell(pattern, Flag::None).filter(|it| !is_rust || it.backtracks);
    match respell(pattern, Flag::Unicode).or_else(legacy) {
        Some(Respelt { backtracks: true, counted, .. }) => {
            let translated = jsonschema_regex::to_rust_regex(&counted).map(String::from);
            Meaning::Backtracking(translated.unwrap_or(counted))
        }
        Some(Respelt { linear, .. }) => Meaning::Linear(linear),
        None => Meaning::Linear(pattern.into()),
    }
}

/// Whether a provider's grammar may be given `pattern`. It has no backtracking, and it may read
/// JavaScript's older spellings in another way.
pub(super) fn suits_a_grammar(pattern: &str) -> bool {
    match respell(pattern, Flag::Unicode) {
        Some(respelt) => !respelt.backtracks,
        None => respell(pattern, Flag::None).is_none(),
    }
}
