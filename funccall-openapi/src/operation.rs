//! One operation, and the tool that is made of it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use funccall_core::__private::{HttpOperation, Imported, PinStatus, normalized_schema};
use funccall_core::NeedsAccess;
use reqwest::Method;
use serde_json::{Value, json};

use crate::call::Endpoint;
use crate::catalogue::Entry;
use crate::document::quoted;
use crate::inputs::body::{is_json, rank};
use crate::inputs::{Inputs, Source};
use crate::schema::{Direction, Translator};
use crate::{ApiError, Shared};

/// A longer summary or description is cut.
const DESCRIPTION_BYTES: usize = 16_000;
const TITLE_BYTES: usize = 200;

/// One operation of an [`Api`](crate::Api), and the options that are for it alone.
///
/// ```
/// # fn import(api: funccall::openapi::Api, registry: funccall::Registry) -> Result<(), funccall::BoxError> {
/// let read_file = api.operation("repoGetContents")?.allow_slashes("filepath").tool()?;
/// registry.add(read_file.auth().read_only().build())?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Operation {
    api: Arc<Shared>,
    index: usize,
    slashes: BTreeSet<String>,
    has_output_schema: bool,
}

impl Operation {
    pub(crate) fn new(api: &Arc<Shared>, index: usize) -> Self {
        Self { api: api.clone(), index, slashes: BTreeSet::new(), has_output_schema: false }
    }

    /// Its `operationId`. If it has none, or shares it, this is its method and path, such as
    /// `GET /pets/{id}`.
    pub fn id(&self) -> &str {
        &self.entry().id
    }

    /// The name of its tool: the prefix, and its `operationId` or else its method and path.
    ///
    /// Any run of characters but letters, digits, `-` and `_` becomes `_`. A name that would be over
    /// 64 characters, or another's too, ends in a digest of the [`id`](Self::id).
    pub fn name(&self) -> &str {
        &self.entry().name
    }

    /// Such as `GET`.
    pub fn method(&self) -> &str {
        self.entry().method.as_str()
    }

    /// As the document writes it, such as `/pets/{id}`.
    pub fn path(&self) -> &str {
        &self.entry().path
    }

    /// The document's tags for it. Its tool does not get them, since a tag can put a tool in a toolbox.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.source().operation["tags"].texts()
    }

    /// What a review of it covers: its tool's `name`, `description` and `inputSchema`, and its
    /// `method` and `path`. The same document and builder always give the same value.
    pub fn definition(&self) -> Value {
        let schema =
            self.inputs().map(|inputs| normalized_schema(&inputs.schema)).unwrap_or_default();
        let mut definition = json!({
            "name": self.name(),
            "description": self.description(),
            "method": self.method(),
            "path": self.path(),
        });
        definition["inputSchema"] = schema;
        definition.sort_all_objects();
        definition
    }

    /// Lets the value of a path's `parameter` span segments, as `docs/a.md` does. A `.`, a `..` or
    /// an empty segment is still refused. The manifest shows it.
    ///
    /// Such a value can reach any route of the server that starts with the path before it.
    pub fn allow_slashes(mut self, parameter: impl Into<String>) -> Self {
        self.slashes.insert(parameter.into());
        self
    }

    /// Publishes the schema of its first successful reply in JSON, if the document has one. A reply
    /// is never refused for breaking it, though an MCP client may refuse it.
    pub fn with_output_schema(self) -> Self {
        Self { has_output_schema: true, ..self }
    }

    /// Its tool, with these options. See [`Api::tool`](crate::Api::tool).
    ///
    /// # Errors
    /// If its path has no parameter that `allow_slashes` names, or its output schema cannot be made.
    #[track_caller]
    pub fn tool(&self) -> Result<NeedsAccess, ApiError> {
        let Inputs { schema, layout, .. } = self.inputs().map_err(|why| self.unusable(&why))?;
        if let Some(name) =
            self.slashes.iter().find(|it| !layout.template.names().any(|name| name == *it))
        {
            let path = quoted(self.path());
            return Err(ApiError(format!(
                "`allow_slashes` names `{name}`, which is not in the path {path}"
            )));
        }
        let output_schema = if self.has_output_schema { self.output_schema() } else { Ok(None) };
        let output_schema =
            output_schema.map_err(|why| self.unusable(&format!("in its reply, {why}")))?;
        let (server, slashes) = (self.api.server.clone(), self.slashes.clone());
        let acts_as_caller = server.acts_as_caller();
        let endpoint =
            Arc::new(Endpoint { server, method: self.entry().method.clone(), layout, slashes });
        let imported = Imported::new(
            self.name().into(),
            self.description(),
            normalized_schema(&schema),
            output_schema,
        )
        .titled(self.text("summary").filter(|it| it.len() <= TITLE_BYTES).map(String::from))
        .sending(HttpOperation::new(self.method(), self.path(), self.slashes.clone()));
        // The app gave the document, and no server can change it.
        Ok(imported.tool(Arc::new(PinStatus::new(true)), acts_as_caller, move |call, arguments| {
            Box::pin(endpoint.clone().call(call, arguments))
        }))
    }

    /// Why it cannot be a tool that registers, and exports in every format.
    pub(crate) fn fault(&self) -> Option<&str> {
        let check = || match self.inputs()? {
            Inputs { schema, needs_trial: true, .. } => Imported::check_schema(schema)
                .map_err(|why| format!("its schema cannot be used: {why}")),
            _ => Ok(()),
        };
        self.entry().fault.get_or_init(|| check().err()).as_deref()
    }

    pub(crate) fn unusable(&self, why: &str) -> ApiError {
        ApiError(format!("the operation {} cannot be used: {why}", quoted(self.id())))
    }

    fn entry(&self) -> &Entry {
        &self.api.catalogue.entries[self.index]
    }

    fn source(&self) -> Source<'_> {
        self.entry().source(&self.api.document)
    }

    fn inputs(&self) -> Result<Inputs, String> {
        let source = self.source();
        if self.entry().method == Method::TRACE {
            return Err("`TRACE` would show the request's credentials to the model".into());
        }
        if !source.operation.is_map() || source.operation.get("$ref").is_some() {
            return Err("it is not written as an object in its place".into());
        }
        Inputs::of(source, &self.api.reserved)
    }

    fn text(&self, key: &str) -> Option<&str> {
        let text = self.source().operation[key].text()?.trim();
        Some(&text[..text.floor_char_boundary(DESCRIPTION_BYTES)]).filter(|text| !text.is_empty())
    }

    fn description(&self) -> String {
        let words = match (self.text("summary"), self.text("description")) {
            (Some(summary), Some(more)) if !more.starts_with(summary) => {
                format!("{summary}\n\n{more}")
            }
            (_, Some(only)) | (Some(only), _) => only.into(),
            (None, None) => self.entry().route(),
        };
        if self.source().operation["deprecated"].is_true() {
            format!("Deprecated. {words}")
        } else {
            words
        }
    }

    fn output_schema(&self) -> Result<Option<Value>, String> {
        let Source { document, operation, .. } = self.source();
        for (_, reply) in
            operation["responses"].members().filter(|(status, _)| status.starts_with('2'))
        {
            let reply = document.resolved(reply)?;
            let json = reply["content"].members().filter(|(it, _)| is_json(it) || *it == "*/*");
            let content = json.min_by_key(|(it, _)| rank(it)).map_or(reply, |(_, content)| content);
            if let Some(schema) = content.get("schema") {
                let mut translator = Translator::new(document, Direction::Reply);
                let root = translator.value(schema)?;
                return translator.finish(root).map(|schema| Some(normalized_schema(&schema)));
            }
        }
        Ok(None)
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation")
            .field("id", &self.id())
            .field("method", &self.method())
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
