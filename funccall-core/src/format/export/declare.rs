//! Prepares one tool for export: a name and a schema that the provider accepts.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::names::{is_made_of, portable_parameter_name, portable_tool_name};
use crate::ToolInfo;
use crate::call::text::quoted;
use crate::format::{ExportError, Format};
use crate::schema::census::Census;
use crate::schema::dialect::{Dialect, GENERAL, OPENAI_STRICT};
use crate::schema::export::{self, Exported, Inexpressible, Required};
use crate::schema::source::Source;

pub(crate) struct Rules {
    /// With `None`, schemas go out as they are.
    pub(crate) dialect: Option<&'static Dialect>,
    pub(crate) tool_name: fn(&str) -> bool,
    pub(crate) parameter_name: fn(&str) -> bool,
    pub(crate) most_tools: usize,
}

impl Rules {
    pub(crate) const LAX: Self = Self {
        dialect: Some(&GENERAL),
        tool_name: |_| true,
        parameter_name: |_| true,
        most_tools: usize::MAX,
    };

    pub(crate) fn openai(strict: bool) -> Self {
        let dialect = Some(if strict { &OPENAI_STRICT } else { &GENERAL });
        Self { dialect, tool_name: |name| is_made_of(name, "_-", 64), ..Self::LAX }
    }

    pub(crate) fn exported_parameter<'n>(&self, real: &'n str) -> Cow<'n, str> {
        if (self.parameter_name)(real) { real.into() } else { portable_parameter_name(real) }
    }
}

/// When the model gets to see a tool.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loading {
    Upfront,
    /// Once the provider's own search has found it.
    Deferred,
    /// Up front, as one of the two plain tools that `Search` adds.
    Search,
    /// Up front, as the search whose answer loads deferred tools.
    NativeSearch,
}

impl Loading {
    /// Whether it is one of the app's tools, and not one that `Search` adds.
    pub(crate) fn is_real(self) -> bool {
        matches!(self, Self::Upfront | Self::Deferred)
    }
}

/// The way in which a tool is to be declared.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(crate) format: Format,
    pub(crate) is_strict: bool,
    pub(crate) loading: Loading,
    pub(super) required: Required,
}

/// One tool, ready for a format to wrap.
pub(crate) struct Declaration<'a> {
    pub(crate) tool: &'a ToolInfo,
    pub(crate) name: Cow<'a, str>,
    pub(crate) schema: Value,
    /// Strict mode was asked for, the format has one, and it keeps the meaning of calls.
    pub(crate) is_strict: bool,
    style: Style,
}

impl Format {
    /// The name under which this format offers a tool.
    pub(crate) fn exported_name(self, real: &str) -> Cow<'_, str> {
        if self.accepts_name(real) { real.into() } else { portable_tool_name(real) }
    }

    /// Why some format could not offer a tool with this schema, outside strict mode.
    pub(crate) fn check_schema(source: &Source) -> Result<(), String> {
        let mut tried = Vec::new();
        for format in Self::ALL {
            let rules = format.wire().rules(false);
            // Most formats share a dialect, and rename no parameter.
            let renames = source.parameters().any(|name| !(rules.parameter_name)(name));
            let dialect = rules.dialect.map(std::ptr::from_ref);
            if renames || !tried.contains(&dialect) {
                tried.push(dialect);
                schema(source, &rules, Required::AsProperties).map_err(
                    |Inexpressible { path, why }| {
                        format!("in the format {format}, at {}, {why}", quoted(&path))
                    },
                )?;
            }
        }
        Ok(())
    }
}

fn schema(source: &Source, rules: &Rules, required: Required) -> Result<Exported, Inexpressible> {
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
            return Err(Inexpressible { path: real.into(), why });
        }
    }
    export::rewrite(source, dialect, required, &|name| rules.exported_parameter(name))
}

impl<'a> Declaration<'a> {
    pub(super) fn new(tool: &'a ToolInfo, style: Style) -> Result<Self, ExportError> {
        let rules = style.format.wire().rules(style.is_strict);
        let Exported { schema, confuses_null } =
            schema(tool.contract.shown(), &rules, style.required)
                .map_err(|fault| ExportError::in_tool(tool.name(), &fault.path, &fault.why))?;
        if confuses_null {
            return Self::new(tool, Style { is_strict: false, ..style });
        }
        let name = style.format.exported_name(tool.name());
        let is_strict = rules.dialect.is_some_and(|dialect| dialect.is_strict);
        Ok(Self { tool, name, schema, is_strict, style })
    }

    pub(crate) fn loading(&self) -> Loading {
        self.style.loading
    }

    /// The names of a `#[tool]`'s parameters as they are exported, in the order of its signature.
    pub(super) fn parameters_in_order(&self) -> Vec<String> {
        let rules = self.style.format.wire().rules(false);
        self.tool.parameters.iter().map(|real| rules.exported_parameter(real).into()).collect()
    }

    /// The name, and the description if there is one: Bedrock refuses an empty one.
    pub(crate) fn heading(&self) -> Value {
        match self.tool.description() {
            blank if blank.trim().is_empty() => json!({"name": self.name}),
            description => json!({"name": self.name, "description": description}),
        }
    }

    /// The heading, and the schema under `key`.
    pub(crate) fn with_schema_as(self, key: &str) -> Value {
        let mut fields = self.heading();
        fields[key] = self.schema;
        if self.is_strict {
            fields["strict"] = true.into();
        }
        if self.style.loading == Loading::Deferred {
            fields["defer_loading"] = true.into();
        }
        fields
    }

    /// The shape that Chat, Ollama and Hermes share.
    pub(crate) fn into_function(self) -> Value {
        json!({"type": "function", "function": self.with_schema_as("parameters")})
    }

    pub(crate) fn within_openai_limits(self) -> Result<Self, ExportError> {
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
