//! An operation's parameters, in Swagger 2.0 and OpenAPI 3.

use std::collections::BTreeMap;

use reqwest::header::HeaderName;

use super::Source;
use super::body::is_json;
use crate::document::{Node, quoted};
use crate::schema::keywords::describe;
use crate::schema::{Keywords, Translator};

const MOST_PARAMETERS: usize = 2_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Path,
    Query,
    Header,
}

impl Place {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
        }
    }
}

/// How a list or an object is spelt.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// One value, with this between its items.
    Joined(char),
    /// In a query or a form, a pair for each item. Elsewhere, `key=value` for each member.
    Exploded,
    /// `name[key][0]=value`.
    Nested,
    /// `.a,b`, or exploded `.a.b`.
    Label { explode: bool },
    /// `;name=a,b`, or exploded `;name=a;name=b`.
    Matrix { explode: bool },
    /// As JSON text.
    Json,
}

impl Style {
    /// What a parameter or an entry of `encoding` says, if it says anything.
    pub(super) fn stated(node: &Node, is_form: bool) -> Option<Self> {
        let (explode, style) = (node["explode"].flag(), node["style"].text());
        let joined = |by| if explode == Some(true) { Self::Exploded } else { Self::Joined(by) };
        Some(match style.or(node["collectionFormat"].text()) {
            Some("deepObject") => Self::Nested,
            Some("label") => Self::Label { explode: explode == Some(true) },
            Some("matrix") => Self::Matrix { explode: explode == Some(true) },
            Some("spaceDelimited" | "ssv") => joined(' '),
            Some("pipeDelimited" | "pipes") => joined('|'),
            Some("tsv") => joined('\t'),
            Some("simple" | "csv") => joined(','),
            Some("multi") => Self::Exploded,
            // Swagger 2.0 states a type here, and joins its lists.
            None if node["type"].text() == Some("array") => joined(','),
            None if explode.is_none() => return None,
            _ if is_form && explode.is_none() => Self::Exploded,
            _ => joined(','),
        })
    }
}

pub(crate) struct Parameter {
    /// In the request.
    pub(crate) name: String,
    /// In the arguments.
    pub(crate) argument: String,
    pub(crate) place: Place,
    pub(crate) style: Style,
    pub(super) is_required: bool,
}

impl Parameter {
    /// One that the path has, and the document forgot to describe.
    pub(super) fn undeclared(name: &str) -> (Self, Keywords) {
        let (name, argument, style) = (name.into(), name.into(), Style::Joined(','));
        let schema = Keywords::from_iter([("type".into(), "string".into())]);
        (Self { name, argument, place: Place::Path, style, is_required: true }, schema)
    }
}

/// A parameter as the document has it.
pub(super) struct Declared<'d> {
    pub(super) name: String,
    /// Its `in`, in lower case.
    pub(super) place: String,
    pub(super) node: &'d Node,
}

/// Those of the path and those of the operation, which replace them.
pub(super) fn declared(source: Source<'_>) -> Result<Vec<Declared<'_>>, String> {
    let (shared, own) = (source.item["parameters"].items(), source.operation["parameters"].items());
    if shared.len() + own.len() > MOST_PARAMETERS {
        return Err(format!("it is past the limit of {MOST_PARAMETERS} parameters"));
    }
    let mut all = BTreeMap::new();
    for node in shared.iter().chain(own) {
        let node = source.document.resolved(node)?;
        let place = node["in"].text().unwrap_or_default().to_lowercase();
        let name = match node["name"].spelling() {
            Some(name) if (1..=256).contains(&name.len()) => name.into_owned(),
            _ if place == "body" => String::new(),
            _ => return Err("a parameter has no name, or one past the limit of 256 bytes".into()),
        };
        let key = match place.as_str() {
            "header" => name.to_lowercase(),
            "body" => String::new(),
            _ => name.clone(),
        };
        // A query's parameter keeps its name before a header does.
        all.insert((place == "header", place.clone(), key), Declared { name, place, node });
    }
    Ok(all.into_values().collect())
}

impl<'d> Declared<'d> {
    pub(super) fn read(
        &self,
        place: Place,
        translator: &mut Translator<'d>,
    ) -> Result<(Parameter, Keywords), String> {
        if place == Place::Header && self.name.parse::<HeaderName>().is_err() {
            return Err(format!("the name of its header {} is not valid", quoted(&self.name)));
        }
        let usual = if place == Place::Query { Style::Exploded } else { Style::Joined(',') };
        let style = match self.node["content"].members().next() {
            Some((media_type, _)) if is_json(media_type) => Style::Json,
            _ => Style::stated(self.node, place == Place::Query).unwrap_or(usual),
        };
        let (name, argument) = (self.name.clone(), self.name.clone());
        let is_required = place == Place::Path || self.node["required"].is_true();
        Ok((Parameter { name, argument, place, style, is_required }, self.schema(translator)?))
    }

    pub(super) fn schema(&self, translator: &mut Translator<'d>) -> Result<Keywords, String> {
        let in_content = || self.node["content"].members().next()?.1.get("schema");
        // In Swagger 2.0 the parameter is its own schema.
        let mut schema =
            translator.value(self.node.get("schema").or_else(in_content).unwrap_or(self.node))?;
        if let Some(description) = self.node["description"].text().filter(|it| !it.is_empty()) {
            translator.count_bytes(description.len())?;
            describe(&mut schema, description);
        }
        Ok(schema)
    }
}
