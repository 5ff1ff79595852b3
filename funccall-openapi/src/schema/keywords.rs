//! One schema's own keywords. One that is unknown, or whose value makes no sense, is left out.

use funccall_core::__private::Imported;
use serde_json::{Number, Value, json};

use super::{Direction, Keywords, Translator};
use crate::document::Node;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

impl<'d> Translator<'d> {
    /// All but `$ref` and `allOf`.
    pub(super) fn keywords(&mut self, node: &'d Node) -> Result<Keywords, String> {
        let mut schema = Keywords::new();
        if matches!(node, Node::Bool(false)) {
            schema.insert("not".into(), json!({}));
        }
        for (keyword, value) in node.members() {
            let kept = match self.with_schemas(keyword, value)? {
                Some(kept) => Some(kept),
                None => self.plain(keyword, value)?,
            };
            schema.extend(kept.map(|kept| (keyword.into(), kept)));
        }
        self.read_together(node, &mut schema);
        Ok(schema)
    }

    fn with_schemas(&mut self, keyword: &str, value: &'d Node) -> Result<Option<Value>, String> {
        let (is_list, is_map) = (!value.items().is_empty(), value.is_map());
        let kept = match keyword {
            "properties" if is_map => return self.each_named(value, Self::value).map(Some),
            "items" | "additionalProperties" if is_map => {
                return Ok(Some(self.value(value)?.into()));
            }
            "anyOf" | "oneOf" if is_list => return self.each(value, Self::whole).map(Some),
            "items" | "prefixItems" if is_list => self.each(value, Self::value)?,
            "patternProperties" if is_map => self.each_named(value, Self::value)?,
            "dependentSchemas" if is_map => self.each_named(value, Self::whole)?,
            "not" | "if" | "then" | "else" if is_map => self.whole(value)?.into(),
            "contains" | "propertyNames" | "unevaluatedProperties" if is_map => {
                self.value(value)?.into()
            }
            _ => return Ok(None),
        };
        self.needs_trial = true;
        Ok(Some(kept))
    }

    fn plain(&mut self, keyword: &str, value: &Node) -> Result<Option<Value>, String> {
        let kept = match keyword {
            "type" => types(value),
            "description" | "format" | "pattern" | "contentEncoding" | "contentMediaType" => {
                value.text().filter(|text| !text.is_empty()).map(Value::from)
            }
            "const" | "default" => Some(value.to_value()),
            // An empty one would let nothing pass. Generators write it when they know no value.
            "enum" => (!value.items().is_empty()).then(|| value.to_value()),
            "required" => names(value),
            "dependentRequired" => {
                Some(value.members().filter_map(|(key, all)| Some((key, names(all)?))).collect())
            }
            "minimum" | "maximum" => number(value).map(Value::from),
            "exclusiveMinimum" | "exclusiveMaximum" => {
                number(value).map(Value::from).or(value.flag().map(Value::from))
            }
            "multipleOf" => number(value).filter(|it| it.as_f64() > Some(0.0)).map(Value::from),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
            | "maxProperties" => number(value).and_then(count),
            "additionalProperties" | "unevaluatedProperties" | "items" => {
                value.flag().map(Value::from)
            }
            "nullable" | "x-nullable" | "readOnly" | "writeOnly" | "uniqueItems" | "deprecated" => {
                value.is_true().then_some(true.into())
            }
            _ => None,
        };
        if kept.is_some() {
            self.count_bytes(value.bytes())?;
        }
        Ok(kept)
    }

    /// The keywords whose meaning depends on another.
    fn read_together(&mut self, node: &Node, schema: &mut Keywords) {
        let flagged = node["properties"].members().filter(|(_, it)| it["required"].is_true());
        for (name, _) in flagged {
            require(schema, name);
        }
        if node["type"].text() == Some("file") {
            schema.insert("format".into(), "binary".into());
        }
        if node["format"].text() == Some("password") && self.direction == Direction::Request {
            schema.insert("writeOnly".into(), true.into());
        }
        repair_choices(schema);
        // Its title is all that says what a numbered choice means.
        if let (Some(_), Some(title)) = (node.get("const"), node["title"].text()) {
            schema
                .entry("description")
                .or_insert_with(|| title.chars().take(200).collect::<String>().into());
        }
        if node.get("discriminator").is_some() {
            // A property picks the kind, so the kinds need not exclude each other. If they are not
            // listed here, their properties are not known here.
            if let Some(kinds) = schema.remove("oneOf") {
                schema.entry("anyOf").or_insert(kinds);
            } else if !schema.contains_key("anyOf") {
                schema.entry("additionalProperties").or_insert(true.into());
            }
        }
        // It is the server's own rule, in some other dialect, and the server will enforce it.
        if let Some(pattern) = node["pattern"].text().filter(|it| !self.can_enforce(it)) {
            schema.remove("pattern");
            describe(schema, &format!("It must match the pattern {pattern}"));
        }
    }

    fn can_enforce(&self, pattern: &str) -> bool {
        let trial = || Imported::check_schema(json!({"properties": {"a": {"pattern": pattern}}}));
        *self.document.memo.patterns.lock().entry(pattern.into()).or_insert_with(|| trial().is_ok())
    }

    fn each(&mut self, list: &'d Node, translate: Translate<'d>) -> Result<Value, String> {
        list.items().iter().map(|item| translate(self, item)).collect()
    }

    fn each_named(&mut self, map: &'d Node, translate: Translate<'d>) -> Result<Value, String> {
        let named = |(name, inner): (&'d str, _)| {
            self.count_bytes(name.len())?;
            Ok((name, translate(self, inner)?))
        };
        map.members().map(named).collect()
    }
}

type Translate<'d> = fn(&mut Translator<'d>, &'d Node) -> Result<Keywords, String>;

/// Adds a paragraph to a schema's description.
pub(crate) fn describe(schema: &mut Keywords, more: &str) {
    let text = match schema.get("description").and_then(Value::as_str) {
        Some(text) if text.contains(more) => return,
        Some(text) if !more.contains(text) => format!("{text}\n{more}"),
        _ => more.into(),
    };
    schema.insert("description".into(), text.into());
}

pub(crate) fn require(schema: &mut Keywords, name: &str) {
    if let Value::Array(names) = schema.entry("required").or_insert(json!([])) {
        // Repeats are dropped when the schema is normalized.
        names.push(name.into());
    }
}

fn types(value: &Node) -> Option<Value> {
    let standard = |one: &Node| match one {
        Node::Null => Some("null"),
        Node::Text(name) if &**name == "file" => Some("string"),
        _ => TYPES
            .into_iter()
            .find(|name| one.text().is_some_and(|it| it.eq_ignore_ascii_case(name))),
    };
    match value {
        Node::List(all) if !all.is_empty() => {
            let mut names = all.iter().map(standard).collect::<Option<Vec<_>>>()?;
            names.sort_unstable_by_key(|name| (*name == "null", *name));
            names.dedup();
            Some(names.into())
        }
        Node::Text(_) => standard(value).map(Value::from),
        _ => None,
    }
}

fn names(value: &Node) -> Option<Value> {
    let mut seen = std::collections::HashSet::new();
    let all = value.items().iter().filter_map(Node::spelling);
    let names: Vec<_> = all.filter(|name| seen.insert(name.clone())).collect();
    (!names.is_empty()).then(|| names.into())
}

fn number(value: &Node) -> Option<Number> {
    match value {
        Node::Number(number) => Some(number.clone()),
        other => other.text()?.parse().ok(),
    }
}

fn count(number: Number) -> Option<Value> {
    let whole =
        number.as_f64().filter(|it| it.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(it));
    whole.map(|whole| (whole as u32).into())
}

/// Repairs an `enum` that no value of its `type` could meet.
fn repair_choices(schema: &mut Keywords) {
    let Some(Value::Array(mut choices)) = schema.remove("enum") else { return };
    let is_for_items =
        schema.get("type").is_some_and(|it| it == "array") && !choices.iter().any(Value::is_array);
    let holder = match is_for_items {
        true => schema.entry("items").or_insert(json!({})).as_object_mut(),
        false => Some(schema),
    };
    let Some(holder) = holder else { return };
    for choice in &mut choices {
        *choice = match (holder.get("type").and_then(Value::as_str), choice.take()) {
            // YAML would have needed quotes.
            (Some("string"), bare @ (Value::Number(_) | Value::Bool(_))) => bare.to_string().into(),
            (Some("integer" | "number" | "boolean"), Value::String(text)) => {
                text.parse().unwrap_or(Value::String(text))
            }
            (_, choice) => choice,
        };
    }
    holder.entry("enum").or_insert(choices.into());
}
