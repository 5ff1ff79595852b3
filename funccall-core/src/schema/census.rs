//! Counts what strict modes put limits on, in an exported schema.

use serde_json::Value;

use super::subschemas;

#[derive(Default)]
pub(crate) struct Census {
    pub(crate) properties: usize,
    /// Properties that are not required.
    pub(crate) optional: usize,
    /// Schemas with an `anyOf` or a list of types.
    pub(crate) unions: usize,
    /// The deepest nesting of objects and arrays.
    pub(crate) levels: usize,
    /// Values, over all enums.
    pub(crate) choices: usize,
    /// Over property names, definition names and enum values.
    pub(crate) characters: usize,
    /// The most characters in one enum of more than 250 values.
    pub(crate) longest_large_enum: usize,
}

impl Census {
    pub(crate) fn of(schema: &Value) -> Self {
        let mut census = Self::default();
        census.add(schema, 0);
        census
    }

    /// Counts `schema` and all inside it. `above` is the number of levels around it.
    fn add(&mut self, schema: &Value, above: usize) {
        let names = |keyword| {
            schema.get(keyword).and_then(Value::as_object).into_iter().flat_map(|all| all.keys())
        };
        let list =
            |keyword| schema.get(keyword).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let level = above
            + usize::from(schema.get("properties").is_some() || schema.get("items").is_some());
        let length = |one: &Value| {
            one.as_str().map_or_else(|| one.to_string().len(), |text| text.chars().count())
        };
        let spelt: usize = list("enum").iter().map(length).sum();
        self.levels = self.levels.max(level);
        self.properties += names("properties").count();
        self.optional += names("properties").count().saturating_sub(list("required").len());
        self.unions += usize::from(!list("anyOf").is_empty() || !list("type").is_empty());
        self.choices += list("enum").len();
        self.characters += spelt
            + names("properties")
                .chain(names("$defs"))
                .map(|name| name.chars().count())
                .sum::<usize>();
        if list("enum").len() > 250 {
            self.longest_large_enum = self.longest_large_enum.max(spelt);
        }
        subschemas(schema).for_each(|(_, inner)| self.add(inner, level));
    }
}
