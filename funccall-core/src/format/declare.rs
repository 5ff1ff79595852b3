//! Prepares tools for export: names, schemas and counts that the provider accepts.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::{ExportError, Format};
use crate::ToolInfo;
use crate::names::{is_made_of, portable_parameter_name, portable_tool_name};
use crate::schema::census::Census;
use crate::schema::dialect::{Dialect, GENERAL, OPENAI_STRICT};
use crate::schema::export::{self, Exported};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strict {
    Off,
    /// A tool that strict mode cannot express is an error.
    On,
    /// Such a tool goes without `strict`.
    WherePossible,
}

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

    pub(super) fn exported_parameter<'n>(&self, real: &'n str) -> Cow<'n, str> {
        if (self.parameter_name)(real) { real.into() } else { portable_parameter_name(real) }
    }
}

/// One tool, ready for a format to wrap.
pub(super) struct Declaration<'a> {
    pub(super) tool: &'a ToolInfo,
    pub(super) name: Cow<'a, str>,
    pub(super) schema: Value,
    pub(super) is_strict: bool,
    format: Format,
    strict: Strict,
}

impl Format {
    /// Hands each tool's name, description and schema to `make`, with no provider's wrapping.
    pub(crate) fn export_with<'a, T>(
        self,
        tools: impl ExactSizeIterator<Item = &'a ToolInfo>,
        mut make: impl FnMut(&str, &str, Value) -> T,
    ) -> Result<Vec<T>, ExportError> {
        let declared = all(self, tools, Strict::Off)?.into_iter();
        Ok(declared.map(|one| make(&one.name, one.tool.description(), one.schema)).collect())
    }
}

pub(super) fn all<'a>(
    format: Format,
    tools: impl ExactSizeIterator<Item = &'a ToolInfo>,
    strict: Strict,
) -> Result<Vec<Declaration<'a>>, ExportError> {
    let (most, count) = (format.wire().rules(strict != Strict::Off).most_tools, tools.len());
    if count > most {
        return Err(ExportError::new(format!(
            "`{format}` takes {most} tools, not {count}: pick some with `Toolbox::only`"
        )));
    }
    tools.map(|tool| one(tool, format, strict)).collect()
}

fn one(tool: &ToolInfo, format: Format, strict: Strict) -> Result<Declaration<'_>, ExportError> {
    let rules = format.wire().rules(strict != Strict::Off);
    let schema = match schema(tool, &rules) {
        Ok(Exported { confuses_null: true, .. }) => return one(tool, format, Strict::Off),
        Err(_) if strict == Strict::WherePossible => return one(tool, format, Strict::Off),
        exported => exported?.schema,
    };
    let name = if (rules.tool_name)(tool.name()) {
        tool.name().into()
    } else {
        portable_tool_name(tool.name())
    };
    let is_strict = rules.dialect.is_some_and(|dialect| dialect.is_strict);
    Ok(Declaration { tool, name, schema, is_strict, format, strict })
}

fn schema(tool: &ToolInfo, rules: &Rules) -> Result<Exported, ExportError> {
    let source = tool.contract.source();
    let Some(dialect) = rules.dialect else {
        return Ok(Exported { schema: export::plain(source), confuses_null: false });
    };
    let mut real_names = HashMap::new();
    for real in source.parameters().filter(|name| !(rules.parameter_name)(name)) {
        let exported = rules.exported_parameter(real);
        let is_taken = source.parameters().any(|other| other == exported)
            || *real_names.entry(exported.clone()).or_insert(real) != real;
        if is_taken {
            let why = format!("it would be `{exported}`, which is taken");
            return Err(ExportError::in_tool(tool.name(), real, &why));
        }
    }
    export::rewrite(source, dialect, &|name| rules.exported_parameter(name))
        .map_err(|fault| ExportError::in_tool(tool.name(), &fault.path, &fault.why))
}

impl Declaration<'_> {
    /// The name, and the description if there is one: Bedrock refuses an empty one.
    pub(super) fn heading(&self) -> Value {
        match self.tool.description() {
            blank if blank.trim().is_empty() => json!({"name": self.name}),
            description => json!({"name": self.name, "description": description}),
        }
    }

    /// The heading, and the schema under `key`.
    pub(super) fn with_schema_as(self, key: &str) -> Value {
        let mut fields = self.heading();
        fields[key] = self.schema;
        if self.is_strict {
            fields["strict"] = true.into();
        }
        fields
    }

    /// The shape that Chat, Ollama and Hermes share.
    pub(super) fn into_function(self) -> Value {
        json!({"type": "function", "function": self.with_schema_as("parameters")})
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
            Some(_) if self.strict == Strict::WherePossible => self.without_strict(),
            Some((count, most, what)) => Err(ExportError::in_tool(
                self.tool.name(),
                "",
                &format!("strict mode takes {most} {what}, not {count}"),
            )),
            None => Ok(self),
        }
    }

    fn without_strict(&self) -> Result<Self, ExportError> {
        one(self.tool, self.format, Strict::Off)
    }
}

/// Anthropic budgets strict tools over a whole request. Those that no longer fit go without
/// `strict`; their arguments are validated here all the same.
pub(super) fn within_anthropic_budget(tools: &mut [Declaration<'_>]) -> Result<(), ExportError> {
    const OPTIONAL: usize = 24;
    const UNIONS: usize = 16;
    let mut left = [20, OPTIONAL, UNIONS];
    for tool in tools.iter_mut().filter(|tool| tool.is_strict) {
        let Census { optional, unions, .. } = Census::of(&tool.schema);
        let needs = [1, optional, unions];
        // One tool that takes either budget whole passes an unpublished limit on its grammar. So
        // a tool's shares of the two may add up to a half.
        let is_simple = 2 * (optional * UNIONS + unions * OPTIONAL) <= OPTIONAL * UNIONS;
        if is_simple && needs.iter().zip(left).all(|(need, left)| *need <= left) {
            left = std::array::from_fn(|at| left[at] - needs[at]);
        } else {
            *tool = tool.without_strict()?;
        }
    }
    Ok(())
}
