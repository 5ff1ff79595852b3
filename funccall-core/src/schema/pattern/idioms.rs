//! Finds what Rust's `regex` reads as syntax, and JavaScript as plain characters.

/// What may follow a backslash.
const ESCAPES: &[&str] = &["A", "z", "p", "P", "x{", "u{", "b{start", "b{end"];
/// How a set starts.
const SETS: &[&str] = &["[", r"\d", r"\D", r"\s", r"\S", r"\w", r"\W", r"\p", r"\P"];
const POSIX_CLASSES: &[&str] = &[
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

#[derive(Default)]
pub(super) struct Idioms {
    /// `\A`, `\pL` or the like.
    pub(super) has_escape: bool,
    /// `[[:alpha:]]` or the like.
    pub(super) has_posix_class: bool,
    /// `&&`, `--` or `~~` in a class, and then a set. Before a character they may be characters.
    pub(super) has_set_operation: bool,
    /// `\a`, `\U`, or a class that starts with `]`, which JavaScript's authors write too.
    pub(super) has_lookalike: bool,
}

impl Idioms {
    pub(super) fn of(pattern: &str) -> Self {
        let (mut idioms, mut depth, mut chars) = (Self::default(), 0_usize, pattern.chars());
        while let Some(next) = chars.next() {
            let rest = chars.as_str();
            match next {
                '\\' => {
                    idioms.has_escape |= ESCAPES.iter().any(|escape| rest.starts_with(escape));
                    idioms.has_lookalike |= matches!(chars.next(), Some('a' | 'U'));
                }
                '[' if depth > 0 => {
                    depth += 1;
                    idioms.has_posix_class |= starts_with_posix_class(rest);
                }
                '[' => {
                    depth = 1;
                    idioms.has_lookalike |= rest.starts_with(']') || rest.starts_with("^]");
                }
                ']' => depth = depth.saturating_sub(1),
                '&' | '-' | '~' if depth > 0 => {
                    let operand = rest.strip_prefix(next).unwrap_or_default();
                    idioms.has_set_operation |= SETS.iter().any(|set| operand.starts_with(set));
                }
                _ => {}
            }
        }
        idioms
    }
}

/// Whether `:alpha:]`, `:^alpha:]` or the like comes next.
fn starts_with_posix_class(rest: &str) -> bool {
    let Some(named) = rest.strip_prefix(":^").or(rest.strip_prefix(':')) else { return false };
    POSIX_CLASSES
        .iter()
        .filter_map(|name| named.strip_prefix(name))
        .any(|end| end.starts_with(":]"))
}
