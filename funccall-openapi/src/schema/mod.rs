//! Turns the document's schemas into JSON Schemas that stand alone.
//!
//! In arguments, a reference is written out, so that a guard's pointer names one place. Only where a
//! type contains itself does it refer to `$defs`. A reply's inner types all go there, since a large
//! API's replies reach most of its document.

pub(crate) mod keywords;
mod merge;

use std::collections::{HashMap, HashSet};
use std::ptr;

use parking_lot::Mutex;
use serde_json::{Map, Value};

pub(crate) use self::merge::merge;
use crate::document::{Document, Node};

pub(crate) type Keywords = Map<String, Value>;

const MOST_SCHEMAS: usize = 20_000;
const MOST_BYTES: usize = 4 << 20;
/// Of schemas within schemas, where a reference counts as a level.
const MOST_DEPTH: usize = 100;
/// A schema within these, with no rare keyword, is far from any limit of the registry's.
const PLAIN_SCHEMAS: usize = 2_000;
const PLAIN_DEPTH: usize = 30;

/// What is slow to find out about a document's schemas, and the same for each operation.
#[derive(Default)]
pub(crate) struct Memo {
    /// Whether each pattern can be enforced.
    patterns: Mutex<HashMap<String, bool>>,
    failures: Mutex<HashMap<Start, String>>,
}

/// A type's address, whether it is in a request, and what was used of the limits before it.
type Start = (usize, bool, [usize; 3]);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Request,
    Reply,
}

/// Translates all the schemas of one tool's arguments, or of its reply.
pub(crate) struct Translator<'d> {
    document: &'d Document,
    direction: Direction,
    /// The types that are being written out around the schema in hand.
    around: Vec<&'d Node>,
    /// Those from this index on describe the same value as the schema in hand.
    same_value_from: usize,
    /// The name of each type that goes under `$defs`.
    names: HashMap<*const Node, String>,
    definitions: Keywords,
    /// The types that have a name, and no definition yet.
    waiting: Vec<&'d Node>,
    schemas: usize,
    bytes: usize,
    depth: usize,
    /// Only a trial can tell whether the result registers and exports.
    pub(crate) needs_trial: bool,
}

impl<'d> Translator<'d> {
    pub(crate) fn new(document: &'d Document, direction: Direction) -> Self {
        Self {
            document,
            direction,
            around: Vec::new(),
            same_value_from: 0,
            names: HashMap::new(),
            definitions: Keywords::new(),
            waiting: Vec::new(),
            schemas: 0,
            bytes: 0,
            depth: 0,
            needs_trial: false,
        }
    }

    /// The schema of a value of its own, such as a parameter, a property or an item.
    pub(crate) fn value(&mut self, node: &'d Node) -> Result<Keywords, String> {
        let outer = std::mem::replace(&mut self.same_value_from, self.around.len());
        let schema = self.whole(node);
        self.same_value_from = outer;
        schema
    }

    /// `root` with its definitions. It still has the words of OpenAPI, such as `nullable`.
    pub(crate) fn finish(mut self, mut root: Keywords) -> Result<Value, String> {
        while let Some(target) = self.waiting.pop() {
            let mut schema = self.written_out(target)?;
            self.drop_one_way_properties(&mut schema);
            self.definitions.insert(self.names[&ptr::from_ref(target)].clone(), schema.into());
        }
        if !self.definitions.is_empty() {
            root.insert("$defs".into(), self.definitions.into());
        }
        Ok(root.into())
    }

    /// Counts text that is copied from the document.
    pub(crate) fn count_bytes(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes > MOST_BYTES {
            let most = MOST_BYTES >> 20;
            return Err(format!(
                "with each `$ref` written out, it is past the limit of {most} MiB"
            ));
        }
        Ok(())
    }

    /// A schema that no other will be merged with.
    fn whole(&mut self, node: &'d Node) -> Result<Keywords, String> {
        let mut schema = self.part(node)?;
        self.drop_one_way_properties(&mut schema);
        Ok(schema)
    }

    fn part(&mut self, node: &'d Node) -> Result<Keywords, String> {
        (self.schemas, self.depth) = (self.schemas + 1, self.depth + 1);
        if self.schemas > MOST_SCHEMAS || self.depth > MOST_DEPTH {
            let limit = match self.depth > MOST_DEPTH {
                true => format!("{MOST_DEPTH} levels"),
                false => format!("{MOST_SCHEMAS} schemas"),
            };
            return Err(format!("with each `$ref` written out, it is past the limit of {limit}"));
        }
        self.needs_trial |= self.schemas > PLAIN_SCHEMAS || self.depth > PLAIN_DEPTH;
        let mut schema = self.keywords(node)?;
        if let Some(reference) = node["$ref"].text() {
            merge(&mut schema, self.referred(reference)?);
        }
        for part in node["allOf"].items() {
            merge(&mut schema, self.part(part)?);
        }
        self.depth -= 1;
        Ok(schema)
    }

    fn referred(&mut self, reference: &str) -> Result<Keywords, String> {
        let target = self.document.target(reference)?;
        let is_target = |node: &&Node| ptr::eq(*node, target);
        let (outer, same_value) = self.around.split_at(self.same_value_from);
        // A parent lists its kinds, and each kind extends the parent: its rules apply already.
        if same_value.iter().any(is_target) {
            return Ok(Keywords::new());
        }
        if self.around.is_empty() && self.names.is_empty() {
            return self.written_out_first(target);
        }
        // Only the first type of a value refers to `$defs`, so no reference there is circular.
        if !same_value.is_empty() {
            return self.written_out(target);
        }
        let key = ptr::from_ref(target);
        if !self.names.contains_key(&key) {
            if self.direction == Direction::Request && !outer.iter().any(is_target) {
                return self.written_out(target);
            }
            self.name(target, reference);
        }
        let reference = format!("#/$defs/{}", self.names[&key]);
        Ok(Keywords::from_iter([("$ref".into(), reference.into())]))
    }

    fn written_out(&mut self, target: &'d Node) -> Result<Keywords, String> {
        self.around.push(target);
        let schema = self.part(target);
        self.around.pop();
        schema
    }

    /// Many operations may start with one type that is past a limit. Only one pays to find that out.
    fn written_out_first(&mut self, target: &'d Node) -> Result<Keywords, String> {
        let is_request = self.direction == Direction::Request;
        let start =
            (ptr::from_ref(target).addr(), is_request, [self.schemas, self.bytes, self.depth]);
        let failures = &self.document.memo.failures;
        if let Some(why) = failures.lock().get(&start) {
            return Err(why.clone());
        }
        self.written_out(target).inspect_err(|why| drop(failures.lock().insert(start, why.clone())))
    }

    fn name(&mut self, target: &'d Node, reference: &str) {
        let last = reference.rsplit('/').next().unwrap_or_default().chars().take(64);
        let mut name: String =
            last.map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        while self.definitions.contains_key(&name) {
            name = format!("{name}_{}", self.names.len());
        }
        self.definitions.insert(name.clone(), Value::Null);
        self.names.insert(ptr::from_ref(target), name);
        self.waiting.push(target);
        self.needs_trial = true;
    }

    /// A request has no `readOnly` property and a reply no `writeOnly` one, even if it is required.
    fn drop_one_way_properties(&self, schema: &mut Keywords) {
        let mark = if self.direction == Direction::Request { "readOnly" } else { "writeOnly" };
        let Some(Value::Object(properties)) = schema.get("properties") else { return };
        let marked = properties.iter().filter(|(_, property)| property[mark] == true);
        let names: HashSet<_> = marked.map(|(name, _)| name.clone()).collect();
        if !names.is_empty() {
            drop_properties(schema, &names);
        }
    }
}

fn drop_properties(schema: &mut Keywords, names: &HashSet<String>) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(all)) => all.retain(|name, _| !names.contains(name)),
            ("required", Value::Array(all)) => {
                all.retain(|name| name.as_str().is_none_or(|name| !names.contains(name)))
            }
            ("anyOf" | "oneOf", Value::Array(branches)) => {
                for branch in branches.iter_mut().filter_map(Value::as_object_mut) {
                    drop_properties(branch, names);
                }
            }
            _ => {}
        }
    }
}
