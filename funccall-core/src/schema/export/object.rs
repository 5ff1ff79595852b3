//! An object's properties, and how a dialect says which of them are required.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Required, Rewriter, Rewritten};
use crate::schema::dialect::{Optional, Recursion};
use crate::schema::merge::keywords;
use crate::schema::place::{Keywords, Place};
use crate::schema::vet::has_reference;
use crate::schema::{describe, null};

impl Rewriter<'_> {
    /// Moves `properties` and `required` from `schema` to `out`, and rewrites each property.
    pub(super) fn object(&mut self, schema: &mut Keywords, out: &mut Keywords) -> Rewritten<()> {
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
}

/// Marks a property as required in its description. A reference takes no keyword beside it, so it
/// is wrapped first.
fn require_in_words(property: &mut Keywords) {
    if property.contains_key("$ref") {
        *property = keywords(&json!({"anyOf": [property]}));
    }
    describe(property, "(required)");
}
