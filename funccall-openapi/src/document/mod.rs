//! The document as plain values, and the references within it.

mod node;
mod read;

use std::collections::HashSet;
use std::ptr;

use funccall_core::__private::quote;
use percent_encoding::percent_decode_str;

pub(crate) use self::node::Node;
use crate::schema::Memo;

/// The most references that may lead from one to the next.
const MOST_HOPS: usize = 32;
const QUOTED_CHARS: usize = 200;

pub(crate) struct Document {
    pub(crate) root: Node,
    pub(crate) memo: Memo,
}

impl Document {
    /// The error completes "the OpenAPI document …".
    pub(crate) fn read(text: &str) -> Result<Self, String> {
        let root = read::read(text)?;
        let version = root["openapi"].spelling().or_else(|| root["swagger"].spelling());
        let version = version.ok_or("has no `openapi` or `swagger` key that gives its version")?;
        if !matches!(version.trim().split('.').next(), Some("2" | "3")) {
            return Err(format!("has the version {}, and only 2 and 3 are read", quoted(&version)));
        }
        let mut document = Self { root, memo: Memo::default() };
        document.drop_unused_schemas();
        Ok(document)
    }

    /// Those that no path leads to, such as the schemas of webhooks, can be half of a document.
    fn drop_unused_schemas(&mut self) {
        let (mut targets, mut waiting) = (HashSet::new(), vec![&self.root["paths"]]);
        while let Some(node) = waiting.pop() {
            let target = node["$ref"].text().and_then(|reference| self.target(reference).ok());
            waiting.extend(target.filter(|target| targets.insert(ptr::from_ref(*target))));
            waiting.extend(node.children());
        }
        for section in [&["definitions"][..], &["components", "schemas"]] {
            let section = section.iter().try_fold(&mut self.root, |node, key| node.get_mut(key));
            let Some(Node::Map(schemas)) = section else { continue };
            for (_, schema) in schemas.iter_mut().filter(|(_, it)| !has_any(it, &targets)) {
                *schema = Node::Null;
            }
        }
    }

    /// What `reference` points to. No other file is read, and nothing is fetched.
    pub(crate) fn target(&self, reference: &str) -> Result<&Node, String> {
        let fault = |what: &str| format!("its `$ref` {} {what}", quoted(reference));
        let pointer = reference.strip_prefix('#');
        let pointer =
            pointer.ok_or_else(|| fault("leads out of the document, and is not followed"))?;
        // A name with a percent sign is often left as it is.
        let found = self.at(&percent_decode_str(pointer).decode_utf8_lossy());
        found.or_else(|| self.at(pointer)).ok_or_else(|| fault("points to nothing"))
    }

    /// `node`, or what it refers to.
    pub(crate) fn resolved<'d>(&'d self, mut node: &'d Node) -> Result<&'d Node, String> {
        for _ in 0..MOST_HOPS {
            let Some(reference) = node["$ref"].text() else { return Ok(node) };
            node = self.target(reference)?;
        }
        Err(format!("a `$ref` is circular, or leads through more than the limit of {MOST_HOPS}"))
    }

    fn at(&self, pointer: &str) -> Option<&Node> {
        pointer.strip_prefix('/')?.split('/').try_fold(&self.root, |node, step| match node {
            Node::List(items) => items.get(step.parse::<usize>().ok()?),
            _ if step.contains('~') => node.get(&step.replace("~1", "/").replace("~0", "~")),
            _ => node.get(step),
        })
    }
}

fn has_any(node: &Node, targets: &HashSet<*const Node>) -> bool {
    targets.contains(&ptr::from_ref(node)) || node.children().any(|it| has_any(it, targets))
}

/// The document's own text, for a message.
pub(crate) fn quoted(text: &str) -> String {
    quote(text, QUOTED_CHARS)
}
