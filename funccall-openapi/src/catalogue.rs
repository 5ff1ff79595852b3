//! The document's operations, each with an id and a tool's name that no other has.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use reqwest::Method;
use sha2::{Digest, Sha256};

use crate::document::{Document, Node};
use crate::inputs::Source;

const METHODS: [&str; 9] =
    ["GET", "PUT", "POST", "DELETE", "OPTIONS", "HEAD", "PATCH", "TRACE", "QUERY"];
const MOST_OPERATIONS: usize = 50_000;
/// A longer `operationId` counts as missing.
const LONGEST_ID: usize = 1_000;
/// Every provider takes a name of this length.
const LONGEST_NAME: usize = 64;

pub(crate) struct Catalogue {
    /// By path, and then by method.
    pub(crate) entries: Vec<Entry>,
    /// The index of each entry, by its id and by its method and path.
    index: HashMap<String, usize>,
    /// Each path whose operations cannot be found, with why.
    pub(crate) unread: BTreeMap<String, String>,
}

pub(crate) struct Entry {
    pub(crate) id: String,
    /// The `operationId`, which others may have too.
    pub(crate) written_id: Option<String>,
    pub(crate) name: String,
    pub(crate) method: Method,
    pub(crate) path: String,
    /// Why it cannot be used. That is found out when somebody first asks.
    pub(crate) fault: OnceLock<Option<String>>,
}

impl Catalogue {
    /// The error completes "the OpenAPI document …".
    pub(crate) fn of(document: &Document, prefix: Option<&str>) -> Result<Self, String> {
        let (mut entries, mut unread) = (Vec::new(), BTreeMap::new());
        let paths = document.root["paths"].members().filter(|(path, _)| !path.starts_with("x-"));
        for (path, own) in paths {
            let referred = document.resolved(own).unwrap_or_else(|why| {
                unread.insert(path.to_owned(), why);
                own
            });
            for method in METHODS {
                let operation = of_method(own, method).or_else(|| of_method(referred, method));
                if let (Some(operation), Ok(method)) = (operation, method.parse()) {
                    entries.push(Entry::new(method, path, operation));
                }
            }
            if entries.len() > MOST_OPERATIONS {
                return Err(format!("is past the limit of {MOST_OPERATIONS} operations"));
            }
        }
        if entries.is_empty() && unread.is_empty() {
            return Err("has no operation under `paths`".into());
        }
        let mut index: HashMap<_, _> = entries.iter().map(Entry::route).zip(0..).collect();
        let uses = count(entries.iter().filter_map(|entry| entry.written_id.clone()));
        for (at, entry) in entries.iter_mut().enumerate() {
            let is_its_own = |id: &&String| uses[*id] == 1 && !index.contains_key(*id);
            if let Some(id) = entry.written_id.as_ref().filter(is_its_own) {
                entry.id.clone_from(id);
                index.insert(id.clone(), at);
            }
        }
        give_names(&mut entries, prefix);
        Ok(Self { entries, index, unread })
    }

    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        let as_route = || {
            let (method, path) = id.split_once(' ')?;
            self.index.get(&format!("{} {path}", method.to_ascii_uppercase()))
        };
        self.index.get(id).or_else(as_route).copied()
    }
}

impl Entry {
    fn new(method: Method, path: &str, operation: &Node) -> Self {
        let written_id = operation["operationId"].spelling();
        let written_id =
            written_id.filter(|id| (1..=LONGEST_ID).contains(&id.len())).map(String::from);
        let (id, path) = (format!("{method} {path}"), path.into());
        Self { id, written_id, name: String::new(), method, path, fault: OnceLock::new() }
    }

    /// Such as `GET /pets/{id}`.
    pub(crate) fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub(crate) fn source<'d>(&'d self, document: &'d Document) -> Source<'d> {
        let (own, method) = (&document.root["paths"][&self.path], self.method.as_str());
        let referred = document.resolved(own).unwrap_or(own);
        let item = if own.get("parameters").is_some() { own } else { referred };
        let operation = of_method(own, method).or_else(|| of_method(referred, method));
        Source { document, path: &self.path, item, operation: operation.unwrap_or(&Node::Null) }
    }
}

/// The specification wants the key in lower case, which not every author knows.
fn of_method<'d>(item: &'d Node, method: &str) -> Option<&'d Node> {
    item.get(&method.to_lowercase()).or_else(|| item.get(method))
}

/// A name is a permission too. So where two would be equal, neither has it: a new operation never
/// takes over what was granted for an old one.
fn give_names(entries: &mut [Entry], prefix: Option<&str>) {
    for entry in &mut *entries {
        let of_route =
            || plain(&format!("{} {}", entry.method.as_str().to_lowercase(), entry.path));
        let own = entry.written_id.as_deref().map(plain).filter(|own| !own.is_empty());
        let own = own.unwrap_or_else(of_route);
        entry.name = match prefix {
            Some(prefix) => format!("{prefix}_{own}"),
            None if own.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => own,
            None => format!("_{own}"),
        };
    }
    let uses = count(entries.iter().map(|entry| entry.name.clone()));
    for entry in entries.iter_mut().filter(|it| uses[&it.name] > 1 || it.name.len() > LONGEST_NAME)
    {
        let digest: String =
            Sha256::digest(&entry.id)[..4].iter().map(|it| format!("{it:02x}")).collect();
        entry.name.truncate(entry.name.floor_char_boundary(LONGEST_NAME - digest.len() - 1));
        entry.name = format!("{}_{digest}", entry.name);
    }
}

/// With one `_` for each run of characters that some provider refuses.
fn plain(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

fn count(all: impl Iterator<Item = String>) -> HashMap<String, usize> {
    let mut uses = HashMap::new();
    all.for_each(|one| *uses.entry(one).or_default() += 1);
    uses
}
