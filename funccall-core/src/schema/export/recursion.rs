//! Recursive types, which cannot be written out in place.

use serde_json::{Value, json};

use super::{Rewriter, Rewritten};
use crate::schema::dialect::Recursion;
use crate::schema::merge::{keywords, merge};
use crate::schema::place::Keywords;
use crate::schema::{describe, reaches_itself, resolve};

impl Rewriter<'_> {
    /// Whether the target of `reference` leads back to itself. If so, it gets a definition's name.
    pub(super) fn is_recursive(&mut self, reference: &str) -> bool {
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
    pub(super) fn next_definition(&self, done: &Keywords) -> Option<(String, String)> {
        let all = self
            .recursive
            .iter()
            .filter_map(|(reference, name)| Some((reference.clone(), name.clone()?)));
        all.filter(|_| self.dialect.recursion != Recursion::Described)
            .find(|(_, name)| !done.contains_key(name))
    }

    /// Rewrites a recursive reference, in the way that the dialect allows.
    pub(super) fn reference(&mut self, mut schema: Keywords) -> Rewritten {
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
}
