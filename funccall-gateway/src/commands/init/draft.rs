//! Writes a server's table, and moves whatever in it may be a secret to `.env`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::config::env_line;

// Only what is plainly no secret stays in the config.
static FLAG: LazyLock<Regex> = LazyLock::new(|| pattern("^--?[A-Za-z]$|^--[a-z-]+$"));
/// Such as `run`, `server.py` or `@scope/package@1.2`.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^@?[a-z]{1,16}([-_./][a-z]{1,24})*(@(latest|[0-9.]+))?$"));
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^https?://[A-Za-z0-9.:\[\]-]+(/(mcp|api|rest|v[0-9.]+))*/?$"));
static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern("^(Basic|Bearer|[Tt]oken) $"));
/// The flags of `npx`, `uvx`, `python` and `docker` that a package's name follows.
const BEFORE_A_PACKAGE: &[&str] = &["-y", "--yes", "--from", "-m", "-i", "--rm"];

#[derive(Default)]
pub(super) struct Draft {
    pub(super) name: String,
    pub(super) command: Option<Given>,
    pub(super) args: Vec<Given>,
    pub(super) env: BTreeMap<String, Given>,
    pub(super) cwd: Option<PathBuf>,
    pub(super) url: Option<Given>,
    pub(super) openapi: Option<PathBuf>,
    pub(super) headers: BTreeMap<String, Given>,
    /// Those that the user has switched off in their client.
    pub(super) disabled_tools: Vec<String>,
}

/// A value from the client's file.
pub(super) struct Given {
    pub(super) text: String,
    /// Some of it came from a variable.
    pub(super) is_private: bool,
    /// The variables that have no value. Each is still in the text, as `${NAME}`.
    pub(super) unset: Vec<String>,
}

/// What goes into `.env`.
#[derive(Default)]
pub(super) struct Secrets {
    pub(super) values: BTreeMap<String, String>,
    pub(super) unset: Vec<String>,
}

impl Given {
    pub(super) fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_private: false, unset: Vec::new() }
    }
}

impl Draft {
    pub(super) fn named(name: &str) -> Self {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
        let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        Self { name: if name.is_empty() { "server".into() } else { name }, ..Self::default() }
    }

    /// `folder` is the config's.
    pub(super) fn table(&self, folder: &Path, secrets: &mut Secrets) -> String {
        let mut value = |given: &Given, key: &str, is_secret: bool| {
            secrets.place(given, &format!("{}_{key}", self.name), is_secret || given.is_private)
        };
        let mut lines = vec![format!("[servers.{}]", self.name)];
        lines.extend(
            self.command
                .as_ref()
                .map(|command| format!("command = {}", value(command, "command", false))),
        );
        if !self.args.is_empty() {
            let args = self.args.iter().enumerate().map(|(at, argument)| {
                value(argument, &format!("arg_{}", at + 1), !self.is_plain_argument(at))
            });
            lines.push(format!("args = [{}]", Vec::from_iter(args).join(", ")));
        }
        lines.extend(
            self.url
                .as_ref()
                .map(|url| format!("url = {}", value(url, "url", !ADDRESS.is_match(&url.text)))),
        );
        for (key, path) in [("cwd", &self.cwd), ("openapi", &self.openapi)] {
            let path = path
                .as_deref()
                .map(|path| path.strip_prefix(folder).unwrap_or(path).display().to_string());
            lines.extend(
                path.filter(|path| !path.is_empty())
                    .map(|path| format!("{key} = {}", literal(&path))),
            );
        }
        for (table, all) in [("env", &self.env), ("headers", &self.headers)] {
            lines.extend(all.iter().map(|(name, given)| {
                format!("{table}.{} = {}", key(name), value(given, name, true))
            }));
        }
        lines.join("\n") + "\n"
    }

    fn is_plain_argument(&self, at: usize) -> bool {
        let (text, before) =
            (&self.args[at].text, at.checked_sub(1).map_or("", |before| &self.args[before].text));
        let is_a_value = before.starts_with('-') && !BEFORE_A_PACKAGE.contains(&before);
        FLAG.is_match(text)
            || self.cwd.as_ref().is_some_and(|folder| folder.join(text).exists())
            || (!is_a_value && (WORD.is_match(text) || ADDRESS.is_match(text)))
    }
}

impl Secrets {
    /// The TOML for `given`. A secret goes under a variable that is named after `label`.
    fn place(&mut self, given: &Given, label: &str, is_secret: bool) -> String {
        let (mut text, mut rest) = (String::new(), &*given.text);
        for name in &given.unset {
            let reference = format!("${{{name}}}");
            let (before, after) = rest.split_once(&reference).unwrap_or((rest, ""));
            text += &(self.piece(before, label, is_secret) + &reference);
            rest = after;
        }
        self.unset.extend(given.unset.iter().cloned());
        quoted(&(text + &self.piece(rest, label, is_secret)))
    }

    fn piece(&mut self, text: &str, label: &str, is_secret: bool) -> String {
        if !is_secret || text.is_empty() || SCHEME.is_match(text) {
            return text.replace("${", "$${");
        }
        // The environment wins over `.env`, so a name that it has would get another value.
        let is_free = |name: &String| {
            !self.values.contains_key(name)
                && std::env::var(name).ok().is_none_or(|value| value == text)
        };
        let name = unique(&variable_name(label), is_free);
        self.values.insert(name.clone(), text.into());
        format!("${{{name}}}")
    }

    pub(super) fn to_text(&self) -> String {
        let set = self.values.iter().map(|(name, value)| env_line(name, value));
        set.chain(self.unset.iter().map(|name| format!("# {name}=\n"))).collect()
    }
}

/// `name`, or else that with the first number that makes it free.
pub(super) fn unique(name: &str, is_free: impl Fn(&String) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.into()).chain(numbered).find(is_free).unwrap_or_default()
}

pub(super) fn variable_name(label: &str) -> String {
    let name = label.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase();
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}

/// JSON's strings are TOML's too, and never take more than one line. Only DEL needs more.
pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

fn literal(text: &str) -> String {
    quoted(&text.replace("${", "$${"))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

fn key(name: &str) -> String {
    if crate::config::is_server_name(name) { name.into() } else { quoted(name) }
}
