//! What a `pattern` means: what JavaScript makes of it with the `u` flag, or else without.
//!
//! `jsonschema-regex` checks the grammar, and translates a plain subset of it faithfully. This
//! module only respells a pattern into that subset. The matching is left to the regex crates.

mod characters;
mod flatten;
mod idioms;
mod respell;

use self::flatten::with_flat_classes;
use self::idioms::Idioms;
use self::respell::{Flag, Respelt, respell};

pub(crate) enum Meaning {
    /// For `jsonschema`, which matches it in linear time.
    Linear(String),
    /// It has look-around or back-references. This is for `fancy-regex`, and makes it count each
    /// character that it tries as a step.
    Backtracking(String),
}

/// A pattern that is not JavaScript has Rust's meaning, and so has one in Rust's own idiom.
pub(crate) fn meaning(pattern: &str, is_on_rust_type: bool) -> Meaning {
    let idioms = Idioms::of(pattern);
    match as_javascript(pattern, &idioms, is_on_rust_type) {
        Some(Respelt { backtracks: true, counted, .. }) => {
            let translated = jsonschema_regex::to_rust_regex(&counted).map(String::from);
            Meaning::Backtracking(translated.unwrap_or(counted))
        }
        Some(Respelt { linear, .. }) => Meaning::Linear(linear),
        None if idioms.has_posix_class || idioms.has_set_operation => {
            Meaning::Linear(with_flat_classes(pattern).unwrap_or_else(|| pattern.into()))
        }
        None => Meaning::Linear(pattern.into()),
    }
}

fn as_javascript(pattern: &str, idioms: &Idioms, is_on_rust_type: bool) -> Option<Respelt> {
    let (respelt, may_be_rust) = match respell(pattern, Flag::Unicode) {
        Some(respelt) => (respelt, is_on_rust_type && idioms.has_set_operation),
        None if idioms.has_escape || idioms.has_posix_class => return None,
        None => (
            respell(pattern, Flag::None)?,
            idioms.has_set_operation || (is_on_rust_type && idioms.has_lookalike),
        ),
    };
    let is_rust = may_be_rust && with_flat_classes(pattern).is_some();
    (!is_rust).then_some(respelt)
}

/// Whether a provider's grammar may be given `pattern`. It has no backtracking, and it may read
/// JavaScript's older spellings in another way.
pub(super) fn suits_a_grammar(pattern: &str) -> bool {
    match respell(pattern, Flag::Unicode) {
        Some(respelt) => !respelt.backtracks,
        None => respell(pattern, Flag::None).is_none(),
    }
}
