//! Rewrites a tool's schema into a provider's dialect. Whatever is left out is still enforced
//! when a call arrives.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::conjoin::conjoin;
use super::dialect::{Dialect, Optional, Recursion};
use super::merge::{fold_constants, keywords, merge, take_branches};
use super::place::{Keywords, Place};
use super::reshape::{self, CONSTRAINTS, FURTHER_RULES, has_type};
use super::root::{self, Rename};
use super::source::Source;
use super::vet::{IN_PLACE, has_reference};
use super::{close, describe, for_each_subschema, mend, null, reaches_itself, resolve};

/// Writing references out can multiply a schema. These bound the result.
const MOST_NODES: usize = 50_000;
const MOST_DEPTH: usize = 100;

/// Why a schema cannot be exported, and the parameter where that shows.
pub(crate) struct Inexpressible {
    pub(crate) path: String,
    pub(crate) why: String,
}

type Rewritten<T = Keywords> = Result<T, Inexpressible>;

/// The schema for a reader that takes all of JSON Schema.
pub(crate) fn plain(source: &Source) -> Value {
    fn quieten(schema: &mut Value) {
        if let Some(node) = schema.as_object_mut() {
            reshape::drop_machine_bounds(node);
            for_each_subschema(node, |_, inner| quieten(inner));
        }
    }
    let mut schema = source.enforced().clone();
    if source.reading.is_derived {
        quieten(&mut schema);
    } else if mend::draft_of(&schema) == jsonschema::Draft::Draft4 {
        mend::leave_draft_4(&mut schema);
    }
    schema
}

/// A schema in a dialect.
pub(crate) struct Exported {
    pub(crate) schema: Value,
    /// The tool tells `null` from a parameter that is left out, and this strict form does not.
    pub(crate) confuses_null: bool,
}

/// The order of `required`, in a dialect that lists every property there.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Required {
    AsProperties,
    /// The author's list comes first, so that it can give the properties their order.
    AsWritten,
}

/// The tool's schema in `dialect`, with its top-level parameters renamed by `new_name`.
pub(crate) fn rewrite(
    source: &Source,
    dialect: &Dialect,
    required: Required,
    new_name: Rename<'_>,
) -> Rewritten<Exported> {
    let root = source.mended();
    let mut rewriter = Rewriter {
        root,
        null_is_a_value: !source.reading.is_derived,
        is_closed: source.reading.is_closed,
        confuses_null: false,
        dialect,
        required,
        path: Vec::new(),
        recursive: BTreeMap::new(),
        unrolled: Vec::new(),
        is_in_definition: false,
        is_in_rule: false,
        nodes: 0,
        depth: 0,
    };
    let mut schema = rewriter.root(new_name)?;
    let mut definitions = Keywords::new();
    // Only recursive types get a definition, and rewriting one may bring up more.
    while let Some((reference, name)) = rewriter.next_definition(&definitions) {
        (rewriter.path, rewriter.is_in_definition) = (vec![name.clone()], true);
        let definition =
            rewriter.node(resolve(root, &reference).map(keywords).unwrap_or_default())?;
        definitions.insert(name, definition.into());
    }
    if !definitions.is_empty() {
        schema.insert("$defs".into(), definitions.into());
    }
    let mut schema = Value::from(schema);
    if rewriter.is_closed && (dialect.keeps)("additionalProperties", &false.into()) {
        schema = close::closed(&schema).map_err(|why| rewriter.fail(&why))?;
    }
    Ok(Exported { schema, confuses_null: rewriter.confuses_null })
}

/// The state of one export, as it walks down from the root.
struct Rewriter<'a> {
    /// The whole schema, which references point into.
    root: &'a Value,
    /// A Rust `Option` reads `null` and a missing key alike. Other tools may not.
    null_is_a_value: bool,
    /// The tool refuses keys that its schema does not declare.
    is_closed: bool,
    confuses_null: bool,
    dialect: &'a Dialect,
    required: Required,
    /// The steps down to the schema in hand, to name it in an error.
    path: Vec<String>,
    /// For each reference met so far, the name of its definition if it is recursive.
    recursive: BTreeMap<String, Option<String>>,
    /// The recursive types that are being spelt out in place around the schema in hand.
    unrolled: Vec<String>,
    /// The schema in hand goes under `$defs`.
    is_in_definition: bool,
    /// Under `if`, `not` or the like.
    is_in_rule: bool,
    /// Schemas visited so far, which `MOST_NODES` bounds.
    nodes: usize,
    depth: usize,
}

impl Rewriter<'_> {
    /// Rewrites the root as one object, even where the tool's schema is a union.
    fn root(&mut self, new_name: Rename<'_>) -> Rewritten {
        let mut wholes = Vec::new();
        self.root_alternatives(keywords(self.root), &mut wholes)?;
        wholes.iter_mut().for_each(|whole| root::rename(self.root, whole, new_name));
        self.confuses_null = self.dialect.optional == Optional::RequiredButNull
            && self.null_is_a_value
            && !self.is_closed
            && root::takes_others_keys(&wholes);
        let mut schema = if wholes.len() == 1 {
            wholes.remove(0)
        } else {
            root::join_objects(self.root, &wholes)
        };
        let refused = ["not", "enum", "const"].iter().filter_map(|key| schema.remove_entry(*key));
        let refused = refused.collect();
        self.put_in_words(refused, &mut schema);
        schema.insert("type".into(), "object".into());
        schema.entry("properties").or_insert(json!({}));
        let mut schema = self.node(schema)?;
        root::tuck_in_rules(&mut schema);
        Ok(schema)
    }

    /// Adds to `wholes` each alternative of the root, joined with the keywords around its union.
    fn root_alternatives(
        &mut self,
        mut schema: Keywords,
        wholes: &mut Vec<Keywords>,
    ) -> Rewritten<()> {
        self.count()?;
        self.absorb(&mut schema, true)?;
        let Some(branches) = take_branches(&mut schema) else {
            wholes.push(schema);
            return Ok(());
        };
        for branch in branches {
            let mut whole = keywords(&branch);
            self.absorb(&mut whole, true)?;
            conjoin(&mut whole, &schema);
            self.root_alternatives(whole, wholes)?;
        }
        Ok(())
    }

    /// Rewrites one schema and all that is inside it, within the bounds on size and depth.
    fn node(&mut self, schema: Keywords) -> Rewritten {
        self.count()?;
        self.depth += 1;
        let rewritten = self.rewrite_node(schema);
        self.depth -= 1;
        rewritten
    }

    /// Builds the result from the keywords that it knows. Any other keyword is left out.
    fn rewrite_node(&mut self, mut schema: Keywords) -> Rewritten {
        self.absorb(&mut schema, false)?;
        // Only a recursive reference is still here after `absorb`.
        if schema.contains_key("$ref") {
            return self.reference(schema);
        }
        fold_constants(&mut schema);
        if !schema.contains_key("anyOf") && !schema.contains_key("oneOf") {
            reshape::spell_out_type(&mut schema);
            if !self.dialect.has_type_lists {
                reshape::split_types(&mut schema);
            }
        }
        if let Some(branches) = take_branches(&mut schema) {
            return self.union(schema, branches);
        }
        if self.dialect.is_strict && !schema.contains_key("type") {
            return Err(self.fail("strict mode cannot express \"any value\": give it a type"));
        }
        reshape::drop_machine_bounds(&mut schema);
        let mut out: Keywords =
            ["type", "description"].iter().filter_map(|key| schema.remove_entry(*key)).collect();
        if has_type(&out, "object") || schema.contains_key("required") {
            self.object(&mut schema, &mut out)?;
        }
        if has_type(&out, "array") {
            reshape::flatten_tuple(&mut schema);
            // The description has moved to `out`, so this one is the order of a tuple's items.
            describe(&mut out, schema.get("description").and_then(Value::as_str).unwrap_or(""));
            let items = self.inside("[]", schema.get("items").unwrap_or(&Value::Null))?;
            out.insert("items".into(), items.into());
        }
        self.constraints(schema, out)
    }

    /// Writes `allOf` and references out in place. A recursive reference stays, unless `unroll`.
    fn absorb(&mut self, schema: &mut Keywords, unroll: bool) -> Rewritten<()> {
        let reference = schema.get("$ref").and_then(Value::as_str).map(str::to_owned);
        // A reference cannot be joined with other parts, so beside them it is written out too.
        let must_join = unroll || schema.contains_key("allOf") || schema.contains_key("properties");
        let mut parts = match schema.remove("allOf") {
            Some(Value::Array(parts)) => parts,
            _ => Vec::new(),
        };
        if let Some(reference) =
            reference.filter(|reference| must_join || !self.is_recursive(reference))
        {
            schema.remove("$ref");
            parts.extend(resolve(self.root, &reference).cloned());
        }
        // A lone part is only wrapped, so a recursive reference in it can stay.
        let is_alone = parts.len() == 1 && !schema.contains_key("properties");
        for part in &parts {
            self.count()?;
            let mut part = keywords(part);
            self.absorb(&mut part, unroll || !is_alone)?;
            conjoin(schema, &part);
        }
        Ok(())
    }

    /// Whether the target of `reference` leads back to itself. If so, it gets a definition's name.
    fn is_recursive(&mut self, reference: &str) -> bool {
        if !self.recursive.contains_key(reference) {
            let start = resolve(self.root, reference);
            let name = start.filter(|start| reaches_itself(self.root, start)).map(|_| {
                let last = reference.rsplit('/').next().unwrap_or("");
                let name: String =
                    last.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
                let is_taken = name.is_empty()
                    || self.recursive.values().flatten().any(|taken| *taken == name);
                if is_taken { format!("{name}_{}", self.recursive.len()) } else { name }
            });
            self.recursive.insert(reference.into(), name);
        }
        self.recursive[reference].is_some()
    }

    /// A recursive reference that is not yet in `done`, and its name. A dialect that describes
    /// recursion in words has no definitions.
    fn next_definition(&self, done: &Keywords) -> Option<(String, String)> {
        let all = self
            .recursive
            .iter()
            .filter_map(|(reference, name)| Some((reference.clone(), name.clone()?)));
        all.filter(|_| self.dialect.recursion != Recursion::Described)
            .find(|(_, name)| !done.contains_key(name))
    }

    /// Rewrites a recursive reference, in the way that the dialect allows.
    fn reference(&mut self, mut schema: Keywords) -> Rewritten {
        let reference = schema["$ref"].as_str().unwrap_or_default().to_owned();
        let name = self.recursive.get(&reference).cloned().flatten().unwrap_or_default();
        let mut out: Keywords = schema.remove_entry("description").into_iter().collect();
        let pointer = json!({"$ref": format!("#/$defs/{name}")});
        match self.dialect.recursion {
            Recursion::Refused => {
                return Err(self.fail("strict mode cannot express a recursive type"));
            }
            Recursion::Described => {
                let target = resolve(self.root, &reference).unwrap_or(&Value::Null);
                // Each type is spelt out once on the way down.
                if !self.unrolled.contains(&name) {
                    merge(&mut out, &keywords(target));
                    describe(&mut out, &format!("({name})"));
                    self.unrolled.push(name);
                    let rewritten = self.node(out);
                    self.unrolled.pop();
                    return rewritten;
                }
                out.extend(target.get("type").map(|types| ("type".into(), types.clone())));
                describe(
                    &mut out,
                    &format!("(a nested {name}, with the same shape as the one around it)"),
                );
            }
            _ if out.is_empty() => out = keywords(&pointer),
            // A reference takes no keyword beside it.
            _ => drop(out.insert("anyOf".into(), json!([pointer]))),
        }
        Ok(out)
    }

    /// Rewrites a union as `anyOf`. The `shared` keywords, which stood beside it, move into the
    /// branches, except for the description and the default.
    fn union(&mut self, mut shared: Keywords, branches: Vec<Value>) -> Rewritten {
        let out: Keywords = shared.remove_entry("description").into_iter().collect();
        let default: Keywords = shared.remove_entry("default").into_iter().collect();
        let mut all = Vec::new();
        for branch in branches.iter().filter(|branch| **branch != false) {
            let mut whole = keywords(branch);
            self.absorb(&mut whole, false)?;
            if whole.get("type").is_none_or(|types| types != "null") {
                conjoin(&mut whole, &shared);
            }
            let mut branch = self.node(whole)?;
            // A branch that is nothing but a union gives its own branches to this one.
            match branch.get_mut("anyOf").map(Value::take) {
                Some(Value::Array(nested)) if branch.len() == 1 => all.extend(nested),
                nested => {
                    branch.extend(nested.map(|nested| ("anyOf".into(), nested)));
                    all.push(branch.into());
                }
            }
        }
        let mut out = self.constraints(default, out)?;
        out.insert("anyOf".into(), all.into());
        Ok(out)
    }

    /// Moves `properties` and `required` from `schema` to `out`, and rewrites each property.
    fn object(&mut self, schema: &mut Keywords, out: &mut Keywords) -> Rewritten<()> {
        let is_map = ["additionalProperties", "patternProperties"]
            .iter()
            .any(|k| schema.get(*k).is_some_and(|v| v != false));
        let mut declared = schema.remove("properties").as_ref().map(keywords);
        if self.dialect.is_strict {
            let is_free = declared.as_ref().is_none_or(Keywords::is_empty)
                && !schema.contains_key("additionalProperties");
            // At the root, an object with no properties is just a tool with no parameters.
            if is_map || (is_free && !self.path.is_empty()) {
                return Err(self
                    .fail("strict mode cannot express a map with free keys: use a list of pairs"));
            }
            schema.insert("additionalProperties".into(), false.into());
            declared.get_or_insert_default();
        }
        let names = schema.remove("required");
        let mut required: Vec<_> =
            names.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
        // A key that is required but not declared gets a schema that takes any value.
        for name in &required {
            declared.get_or_insert_default().entry(*name).or_insert(json!({}));
        }
        let Some(declared) = declared else { return Ok(()) };
        let is_required: HashSet<_> = required.iter().copied().collect();
        let mut properties = Keywords::new();
        for (name, written) in &declared {
            if written == false {
                // A model is not offered this key. In a rule, that it is forbidden is the point.
                properties.extend(self.is_in_rule.then(|| (name.clone(), json!({"not": {}}))));
                continue;
            }
            let mut property = self.inside(name, written)?;
            if !is_required.contains(name.as_str()) {
                self.make_optional(written, &mut property);
            }
            let mut property = Value::from(property);
            let is_in_cycle = self.is_in_definition
                && self.dialect.recursion == Recursion::ThroughOptional
                && has_reference(&property);
            // This dialect takes a cycle only through optional properties, so words require it.
            if is_in_cycle && is_required.contains(name.as_str()) {
                required.retain(|other| other != name);
                property.as_object_mut().into_iter().for_each(require_in_words);
            }
            properties.insert(name.clone(), property);
        }
        if self.dialect.optional == Optional::RequiredButNull {
            out.insert("required".into(), self.all_names(&properties, &required).into());
        } else if !required.is_empty() {
            out.insert("required".into(), required.into());
        }
        out.insert("properties".into(), properties.into());
        Ok(())
    }

    fn all_names(&self, properties: &Keywords, required: &[&str]) -> Vec<String> {
        let mut names: Vec<_> = properties.keys().cloned().collect();
        if self.required == Required::AsWritten {
            let positions: HashMap<_, _> = required.iter().copied().zip(0..).collect();
            names.sort_by_key(|name| positions.get(name.as_str()).copied().unwrap_or(usize::MAX));
        }
        names
    }

    /// Spells a property that may be left out as the dialect wants it.
    fn make_optional(&mut self, written: &Value, property: &mut Keywords) {
        let takes_null = || self.null_is_a_value && Place::of(self.root, written).allows("null");
        match self.dialect.optional {
            Optional::AsWritten => {}
            // Here `null` is a value of its own, so it must stay on offer as it is.
            _ if takes_null() => self.confuses_null |= self.dialect.is_strict,
            Optional::NeverNull => null::forbid(property),
            Optional::RequiredButNull => null::allow(property),
        }
    }

    /// Adds `constraints` to the description of `schema`.
    fn put_in_words(&self, mut constraints: Keywords, schema: &mut Keywords) {
        root::write_out_references(self.root, &mut constraints);
        describe(schema, &reshape::in_words(constraints));
    }

    /// Keeps each constraint that the dialect has, and puts the others in words.
    fn constraints(&mut self, mut schema: Keywords, mut out: Keywords) -> Rewritten {
        let (mut kept, mut worded) = (Keywords::new(), Keywords::new());
        // With its patterns only in words, a closed map could only be empty.
        if let Some(patterns @ Value::Object(all)) = schema.get("patternProperties")
            && !(self.dialect.keeps)("patternProperties", patterns)
        {
            let only = all.values().next().filter(|_| {
                all.len() == 1 && schema.get("additionalProperties") == Some(&false.into())
            });
            schema.insert("additionalProperties".into(), only.cloned().unwrap_or(true.into()));
        }
        for (keyword, value) in
            CONSTRAINTS.iter().filter_map(|(keyword, _)| schema.remove_entry(*keyword))
        {
            if (self.dialect.keeps)(&keyword, &value) {
                kept.insert(keyword, value);
            } else if keyword != "additionalProperties" || value.is_object() {
                worded.insert(keyword, value);
            }
        }
        // A kept keyword may hold schemas of its own, and they need rewriting too.
        let mut outcome = Ok(());
        for_each_subschema(&mut kept, |keyword, inner| {
            if inner.is_object() && outcome.is_ok() {
                let was_in_rule = self.is_in_rule;
                self.is_in_rule |= keyword == FURTHER_RULES || IN_PLACE.contains(&keyword);
                outcome = self.inside(keyword, inner).map(|rewritten| *inner = rewritten.into());
                self.is_in_rule = was_in_rule;
            }
        });
        out.extend(kept.remove(FURTHER_RULES).map(|rules| ("allOf".into(), rules)));
        out.extend(kept);
        self.put_in_words(worded, &mut out);
        outcome.map(|()| out)
    }

    /// Rewrites a schema that is one `step` below the one in hand.
    fn inside(&mut self, step: &str, schema: &Value) -> Rewritten {
        self.path.push(step.into());
        let rewritten = self.node(keywords(schema));
        self.path.pop();
        rewritten
    }

    /// Counts one more schema, and fails once the export is too large or too deep.
    fn count(&mut self) -> Rewritten<()> {
        self.nodes += 1;
        if self.nodes > MOST_NODES || self.depth > MOST_DEPTH {
            return Err(self.fail("it is too large once its references are written out"));
        }
        Ok(())
    }

    fn fail(&self, why: &str) -> Inexpressible {
        Inexpressible { path: self.path.join(".").replace(".[]", "[]"), why: why.into() }
    }
}

/// Marks a property as required in its description. A reference takes no keyword beside it, so it
/// is wrapped first.
fn require_in_words(property: &mut Keywords) {
    if property.contains_key("$ref") {
        *property = keywords(&json!({"anyOf": [property]}));
    }
    describe(property, "(required)");
}
