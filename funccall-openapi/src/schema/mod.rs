//! Turns the document's schemas into JSON Schemas that stand alone.
//!
//! In arguments, a reference is written out, so that a guard's pointer names one place. Only a type
//! that contains itself goes under `$defs`. A reply's types all go there, since a large API's
//! replies reach most of its document.

pub(crate) mod keywords;
mod merge;

use std::collections::HashMap;
use std::ptr;

use funccall_core::__private::normalized_schema;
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
const DEFINITIONS: &str = "#/$defs/";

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
    /// A reply's types that have a name, and no definition yet.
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

    /// Writes out the definition that `schema` refers to, if it does.
    pub(crate) fn unroll(&mut self, schema: &mut Keywords) -> Result<(), String> {
        self.define_waiting()?;
        for _ in 0..MOST_DEPTH {
            let Some(Value::String(reference)) = schema.remove("$ref") else { break };
            let name = reference.trim_start_matches(DEFINITIONS);
            if let Some(Value::Object(definition)) = self.definitions.get(name) {
                merge(schema, definition.clone());
            }
        }
        Ok(())
    }

    /// `root` with its definitions, in the words of JSON Schema 2020-12.
    pub(crate) fn finish(mut self, mut root: Keywords) -> Result<Value, String> {
        self.define_waiting()?;
        if !self.definitions.is_empty() {
            root.insert("$defs".into(), self.definitions.into());
        }
        Ok(normalized_schema(&root.into()))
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
        let (key, at) =
            (ptr::from_ref(target), self.around.iter().position(|it| ptr::eq(*it, target)));
        // A parent lists its kinds, and each kind extends the parent: its rules apply already.
        if at.is_some_and(|at| at >= self.same_value_from) {
            return Ok(Keywords::new());
        }
        if !self.names.contains_key(&key) {
            if at.is_some() {
                self.name(target, reference);
            } else if self.direction == Direction::Reply && self.same_value_from > 0 {
                self.name(target, reference);
                self.waiting.push(target);
            } else {
                let schema = self.written_out(target)?;
                if !self.names.contains_key(&key) {
                    return Ok(schema);
                }
                self.define(target, schema);
            }
        }
        let mut schema = Keywords::new();
        schema.insert("$ref".into(), format!("{DEFINITIONS}{}", self.names[&key]).into());
        Ok(schema)
    }

    fn written_out(&mut self, target: &'d Node) -> Result<Keywords, String> {
        self.around.push(target);
        let schema = self.part(target);
        self.around.pop();
        schema
    }

    fn name(&mut self, target: &Node, reference: &str) {
        let last = reference.rsplit('/').next().unwrap_or_default().chars().take(64);
        let mut name: String =
            last.map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        while self.definitions.contains_key(&name) {
            name = format!("{name}_{}", self.names.len());
        }
        self.definitions.insert(name.clone(), Value::Null);
        self.names.insert(ptr::from_ref(target), name);
        self.needs_trial = true;
    }

    fn define(&mut self, target: &Node, mut schema: Keywords) {
        self.drop_one_way_properties(&mut schema);
        self.definitions.insert(self.names[&ptr::from_ref(target)].clone(), schema.into());
    }

    fn define_waiting(&mut self) -> Result<(), String> {
        while let Some(target) = self.waiting.pop() {
            let schema = self.written_out(target)?;
            self.define(target, schema);
        }
        Ok(())
    }

    /// A request has no `readOnly` property and a reply no `writeOnly` one, even if it is required.
    fn drop_one_way_properties(&self, schema: &mut Keywords) {
        let mark = if self.direction == Direction::Request { "readOnly" } else { "writeOnly" };
        let Some(Value::Object(properties)) = schema.get("properties") else { return };
        let marked = properties.iter().filter(|(_, property)| property[mark] == true);
        let names: Vec<_> = marked.map(|(name, _)| name.clone()).collect();
        if !names.is_empty() {
            drop_properties(schema, &names);
        }
    }
}

fn drop_properties(schema: &mut Keywords, names: &[String]) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(all)) => all.retain(|name, _| !names.contains(name)),
            ("required", Value::Array(all)) => all.retain(|name| names.iter().all(|it| name != it)),
            ("anyOf" | "oneOf", Value::Array(branches)) => {
                for branch in branches.iter_mut().filter_map(Value::as_object_mut) {
                    drop_properties(branch, names);
                }
            }
            _ => {}
        }
    }
}
