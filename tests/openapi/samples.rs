//! Makes arguments that are likely to keep a schema.

use fastrand::Rng;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Map, Value, json};

/// With what means something in a URL, a form or a header.
const TEXT: &str = "a b&c=d+é?#%41";

pub struct Sampler {
    rng: Rng,
    patterns: TestRunner,
    /// The chance that an optional property at the top is given. It halves at each level.
    pub fullness: f64,
}

impl Sampler {
    pub fn new() -> Self {
        Self { rng: Rng::with_seed(7), patterns: TestRunner::deterministic(), fullness: 0.0 }
    }

    pub fn arguments(&mut self, schema: &Value) -> Value {
        self.value(schema, schema, self.fullness)
    }

    fn value(&mut self, root: &Value, schema: &Value, chance: f64) -> Value {
        let schema = &self.one_branch(root, schema);
        if let Some(only) = schema.get("const").or_else(|| self.pick(&schema["enum"])) {
            return only.clone();
        }
        let count = |keyword: &str| schema[keyword].as_u64().map(|count| count as usize);
        let usual = if schema.get("properties").is_some() { "object" } else { "string" };
        match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or(usual) {
            "null" => Value::Null,
            "boolean" => self.rng.bool().into(),
            "integer" | "number" => {
                let bound = |keyword: &str| schema[keyword].as_f64().map(|bound| bound as i64);
                let least = bound("minimum").unwrap_or(0).max(self.rng.i64(1..9));
                least.min(bound("maximum").unwrap_or(i64::MAX)).into()
            }
            "array" => {
                let length = count("minItems").unwrap_or(0).max(self.rng.usize(1..3));
                let length = length.min(count("maxItems").unwrap_or(usize::MAX));
                (0..length).map(|_| self.value(root, &schema["items"], chance)).collect()
            }
            "object" => self.object(root, schema, chance).into(),
            _ => self
                .text(
                    schema,
                    count("minLength").unwrap_or(0),
                    count("maxLength").unwrap_or(usize::MAX),
                )
                .into(),
        }
    }

    fn object(&mut self, root: &Value, schema: &Value, chance: f64) -> Map<String, Value> {
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let mut object = Map::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_short = Some(object.len() as u64) < schema["minProperties"].as_u64();
            if required.contains(&json!(name)) || is_short || self.rng.f64() < chance {
                object.insert(name.clone(), self.value(root, property, chance / 2.0));
            }
        }
        if object.is_empty() && schema["additionalProperties"].is_object() {
            object.insert(
                "key".into(),
                self.value(root, &schema["additionalProperties"], chance / 2.0),
            );
        }
        object
    }

    fn text(&mut self, schema: &Value, least: usize, most: usize) -> String {
        if let Some(pattern) = schema["pattern"].as_str() {
            let bare = pattern.trim_start_matches('^').trim_end_matches('$');
            let bare = bare.replace("|^", "|").replace("\\d", "[0-9]");
            let made = proptest::string::string_regex(&bare).ok();
            return made
                .map(|it| it.new_tree(&mut self.patterns).unwrap().current())
                .unwrap_or_default();
        }
        match schema["format"].as_str().unwrap_or_default() {
            "date-time" => "2026-01-02T03:04:05+01:00".into(),
            "date" => "2026-01-02".into(),
            "email" => "ann@example.com".into(),
            "uri" => "https://example.com/?a=b&c".into(),
            "uuid" => "123e4567-e89b-12d3-a456-426614174000".into(),
            "byte" => "YWJj".into(),
            _ => TEXT.chars().cycle().take(TEXT.chars().count().max(least).min(most)).collect(),
        }
    }

    /// `schema`, joined with what it refers to, its parts, and one branch of each union.
    fn one_branch(&mut self, root: &Value, schema: &Value) -> Value {
        let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(&reference[1..]));
        let picked = [referred, self.pick(&schema["oneOf"]), self.pick(&schema["anyOf"])];
        let mut joined = if schema.is_object() { schema.clone() } else { json!({}) };
        for part in
            picked.into_iter().flatten().chain(schema["allOf"].as_array().into_iter().flatten())
        {
            let Value::Object(part) = self.one_branch(root, part) else { continue };
            for (keyword, value) in part {
                match (&mut joined[&keyword], value) {
                    (Value::Array(ours), Value::Array(theirs)) if keyword == "required" => {
                        ours.extend(theirs)
                    }
                    (Value::Object(ours), Value::Object(theirs)) => {
                        ours.extend(theirs.into_iter().filter(|(_, it)| *it != json!({})));
                    }
                    (ours, theirs) => *ours = theirs,
                }
            }
        }
        joined
    }

    fn pick<'v>(&mut self, list: &'v Value) -> Option<&'v Value> {
        self.rng.choice(list.as_array()?)
    }
}
