//! Prepares tools for export: names, schemas and counts that the provider accepts.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::{ExportError, Format};
use crate::ToolInfo;
use crate::names::{is_made_of, portable_parameter_name, portable_tool_name};
use crate::schema::census::Census;
use crate::schema::dialect::{Dialect, GENERAL, OPENAI_STRICT};
use crate::schema::export;

pub(super) struct Rules {
    /// With `None`, schemas go out as they are.
    pub(super) dialect: Option<&'static Dialect>,
    pub(super) tool_name: fn(&str) -> bool,
    pub(super) parameter_name: fn(&str) -> bool,
    pub(super) most_tools: usize,
}

impl Rules {
    pub(super) const LAX: Self = Self {
        dialect: Some(&GENERAL),
        tool_name: |_| true,
        parameter_name: |_| true,
        most_tools: usize::MAX,
    };

    pub(super) fn openai(strict: bool) -> Self {
        let dialect = Some(if strict { &OPENAI_STRICT } else { &GENERAL });
        Self { dialect, tool_name: |name| is_made_of(name, "_-", 64), ..Self::LAX }
    }
}

/// One tool, ready for a format to wrap.
pub(super) struct Declaration<'a> {
    pub(super) tool: &'a ToolInfo,
    pub(super) name: Cow<'a, str>,
    pub(super) schema: Value,
    pub(super) is_strict: bool,
}

impl Format {
    /// Hands each tool's name, description and schema to `make`, with no provider's wrapping.
    pub(crate) fn export_with<'a, T>(
        self,
        tools: impl ExactSizeIterator<Item = &'a ToolInfo>,
        mut make: impl FnMut(&str, &str, Value) -> T,
    ) -> Result<Vec<T>, ExportError> {
        let declared = all(self, tools, false)?.into_iter();
        Ok(declared.map(|one| make(&one.name, one.tool.description(), one.schema)).collect())
    }
}

pub(super) fn all<'a>(
    format: Format,
    tools: impl ExactSizeIterator<Item = &'a ToolInfo>,
    strict: bool,
) -> Result<Vec<Declaration<'a>>, ExportError> {
    let (rules, count) = (format.wire().rules(strict), tools.len());
    if count > rules.most_tools {
        let most = rules.most_tools;
        return Err(ExportError::new(format!(
            "`{format}` takes {most} tools, not {count}: pick some with `Toolbox::only`"
        )));
    }
    tools.map(|tool| one(tool, &rules)).collect()
}

fn one<'a>(tool: &'a ToolInfo, rules: &Rules) -> Result<Declaration<'a>, ExportError> {
    let mut schema = match rules.dialect {
        Some(dialect) => export::rewrite(tool.schema(), dialect)
            .map_err(|fault| ExportError::in_tool(tool.name(), &fault.path, &fault.why))?,
        None => export::plain(tool),
    };
    let properties =
        schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    for name in properties.filter(|name| !(rules.parameter_name)(name)).cloned().collect::<Vec<_>>()
    {
        let mapped = portable_parameter_name(&name);
        let property = schema["properties"].as_object_mut().and_then(|all| all.remove(&name));
        if schema["properties"].get(&*mapped).is_some() {
            return Err(ExportError::in_tool(
                tool.name(),
                &name,
                &format!("it would be `{mapped}`, which is taken"),
            ));
        }
        schema["properties"][&*mapped] = property.into();
        let required =
            schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten();
        required.filter(|entry| **entry == name).for_each(|entry| *entry = (*mapped).into());
    }
    let name = if (rules.tool_name)(tool.name()) {
        tool.name().into()
    } else {
        portable_tool_name(tool.name())
    };
    Ok(Declaration {
        tool,
        name,
        schema,
        is_strict: rules.dialect.is_some_and(|dialect| dialect.is_strict),
    })
}

impl Declaration<'_> {
    /// The name, the description, and the schema under `key`.
    pub(super) fn with_schema_as(self, key: &str) -> Value {
        let mut fields =
            serde_json::json!({"name": self.name, "description": self.tool.description()});
        fields[key] = self.schema;
        if self.is_strict {
            fields["strict"] = true.into();
        }
        fields
    }

    /// The shape that Chat, Ollama and Hermes share.
    pub(super) fn into_function(self) -> Value {
        serde_json::json!({"type": "function", "function": self.with_schema_as("parameters")})
    }

    pub(super) fn within_openai_limits(self) -> Result<Self, ExportError> {
        let census = if self.is_strict { Census::of(&self.schema) } else { Census::default() };
        let limits = [
            (census.properties, 5_000, "properties"),
            (census.levels, 10, "levels of nesting"),
            (census.choices, 1_000, "enum values"),
            (census.characters, 120_000, "characters in names and enum values"),
            (census.longest_large_enum, 15_000, "characters in an enum of over 250 values"),
        ];
        match limits.iter().find(|(count, most, _)| count > most) {
            Some((count, most, what)) => Err(ExportError::in_tool(
                self.tool.name(),
                "",
                &format!("strict mode takes {most} {what}, not {count}"),
            )),
            None => Ok(self),
        }
    }
}

/// Anthropic budgets strict tools over a whole request. Those that no longer fit go without
/// `strict`; their arguments are validated here all the same.
pub(super) fn within_anthropic_budget(tools: &mut [Declaration<'_>]) {
    let mut left = [20, 24, 16];
    for tool in tools.iter_mut().filter(|tool| tool.is_strict) {
        let census = Census::of(&tool.schema);
        let needs = [1, census.optional, census.unions];
        tool.is_strict = needs.iter().zip(left).all(|(need, left)| *need <= left);
        if tool.is_strict {
            left = std::array::from_fn(|at| left[at] - needs[at]);
        }
    }
}
