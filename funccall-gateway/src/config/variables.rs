//! `${NAME}`, from the process's environment or else from `.env`.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::files;

/// A reference, or `$${`, which stands for `${`. One that lacks a name is a mistake.
pub(super) static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?").expect("it is valid")
});

/// A line of `.env` in which the crate would take `$def` out of `abc$def`.
static BARE_DOLLAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[^#=\n]+=[ \t]*(\$|[^'\s]\$|[^'\s][^\n]*[^\\\n]\$)").expect("it is valid")
});

pub struct Variables(HashMap<String, String>);

impl Variables {
    /// A file that is not there has no variables.
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = files::read_if_there(path)?.unwrap_or_default().replace("\r\n", "\n");
        let refusal = |at: Option<usize>, what: &str| {
            let line =
                at.map(|at| format!(":{}", text[..at].split('\n').count())).unwrap_or_default();
            format!("{}{line} {what}: put the value between single quotes", path.display())
        };
        if let Some(found) = BARE_DOLLAR.find(&text) {
            return Err(refusal(
                Some(found.start()),
                "has a `$`, which would be read as another variable",
            ));
        }
        // The crate's own message would quote the line.
        dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
            let at = if let dotenvy::Error::LineParse(part, _) = &error {
                text.find(part.trim())
            } else {
                None
            };
            refusal(at, "is not `NAME=value`")
        })
    }

    pub fn into_pairs(self) -> impl Iterator<Item = (String, String)> {
        self.0.into_iter()
    }

    /// `text` with its variables filled in, and what is wrong with those that are not.
    pub(super) fn expand(&self, text: &str) -> (String, Vec<Unfilled>) {
        let mut unfilled = Vec::new();
        let expanded = REFERENCE.replace_all(text, |found: &Captures<'_>| {
            match found.get(1).map(|name| (name.as_str(), self.get(name.as_str()))) {
                Some((_, Some(value))) => return value,
                Some((name, None)) => unfilled.push(Unfilled::Unset(name.into())),
                None if &found[0] == "$${" => return "${".into(),
                None => unfilled.push(Unfilled::Malformed),
            }
            found[0].into()
        });
        (expanded.into(), unfilled)
    }

    /// An empty value counts as unset, since it is what a forgotten secret looks like.
    fn get(&self, name: &str) -> Option<String> {
        let values = [std::env::var(name).ok(), self.0.get(name).cloned()];
        values.into_iter().flatten().find(|value| !value.is_empty())
    }
}

impl FromIterator<(String, String)> for Variables {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

pub(super) enum Unfilled {
    Unset(String),
    Malformed,
}

/// A line of `.env`, which gives exactly `value` back.
pub fn env_line(name: &str, value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@".contains(c)) {
        return format!("{name}={value}\n");
    }
    let escaped =
        value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('\n', r"\n");
    format!("{name}=\"{escaped}\"\n")
}
