//! Reads the servers out of the file of Claude Desktop, Cursor or VS Code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use funccall::BoxError;
use regex::{Captures, Regex};
use serde_json::Value;

use super::draft::{Draft, Given};
use crate::config::Variables;
use crate::terminal::note;

/// Claude Desktop's and Cursor's, that of VS Code's `mcp.json`, and that of its `settings.json`.
const LISTS: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([^{}]+)\}").expect("it is valid"));

#[derive(Default)]
struct ClientFile {
    /// What `${workspaceFolder}` stands for, and where relative paths start.
    workspace: PathBuf,
    /// The default of each of VS Code's `inputs` that has one.
    defaults: BTreeMap<String, String>,
}

pub(super) fn servers(text: &str, path: &Path) -> Result<Vec<Draft>, BoxError> {
    let name = path.display();
    let as_document = "If it is an OpenAPI document, give the API's address with `--url`";
    let json: Value = jsonc_parser::parse_to_serde_value(text, &Default::default())
        .map_err(|error| format!("{name} is not JSON: {error}. {as_document}"))?;
    let lists = LISTS.iter().filter_map(|list| json.pointer(list)?.as_object());
    let entries: Vec<_> = lists.flatten().collect();
    if entries.is_empty() {
        return Err(format!(
            "{name} names no server under `mcpServers` or `servers`. {as_document}"
        )
        .into());
    }
    let inputs = ["/inputs", "/mcp/inputs"]
        .iter()
        .filter_map(|list| json.pointer(list)?.as_array())
        .flatten();
    let defaults = inputs.filter_map(|input| {
        Some((input["id"].as_str()?.into(), input["default"].as_str()?.into()))
    });
    let file = ClientFile { workspace: workspace(path)?, defaults: defaults.collect() };
    let drafts = entries.into_iter().filter_map(|(name, entry)| {
        file.server(name, entry)
            .map_err(|why| note(format!("Server `{name}` is left out: {why}.")))
            .ok()
    });
    Ok(drafts.collect())
}

/// A flag's value, in which `${NAME}` is a variable.
pub(super) fn given(text: &str) -> Given {
    ClientFile::default().given(&text.into())
}

/// An editor's file is in a hidden folder of the project. Any other has no folder of its own.
fn workspace(path: &Path) -> std::io::Result<PathBuf> {
    let path = path.canonicalize()?;
    let hidden =
        path.parent().filter(|folder| folder.ends_with(".vscode") || folder.ends_with(".cursor"));
    hidden.and_then(Path::parent).map_or_else(std::env::current_dir, |project| Ok(project.into()))
}

impl ClientFile {
    fn server(&self, name: &str, entry: &Value) -> Result<Draft, String> {
        if entry["disabled"] == true || entry["enabled"] == false {
            return Err("it is switched off in the file".into());
        }
        if entry["type"] == "sse" {
            return Err(
                "it uses the old SSE transport, and the gateway speaks Streamable HTTP".into()
            );
        }
        let mut draft = Draft::named(name);
        let disabled = entry["disabledTools"].as_array().into_iter().flatten();
        draft.disabled_tools = disabled.filter_map(|tool| Some(tool.as_str()?.into())).collect();
        if let Some(command) = entry["command"].as_str() {
            if Path::new(command).file_stem().is_some_and(|program| program == "funccall") {
                return Err("it is a gateway".into());
            }
            draft.command = Some(self.given(&entry["command"]));
            draft.args = match &entry["args"] {
                Value::Null => Vec::new(),
                Value::Array(all) => all.iter().map(|one| self.given(one)).collect(),
                _ => return Err("its `args` is not a list".into()),
            };
            draft.cwd = Some(self.workspace.join(self.given(&entry["cwd"]).text));
            if entry["envFile"].is_string() {
                let variables =
                    Variables::read(&self.workspace.join(self.given(&entry["envFile"]).text))?;
                draft.env.extend(
                    variables.into_pairs().map(|(name, value)| (name, Given::plain(value))),
                );
            }
            draft.env.extend(self.table(&entry["env"]));
        } else if entry["url"].is_string() {
            draft.url = Some(self.given(&entry["url"]));
            draft.headers = self.table(&entry["headers"]);
        } else {
            return Err("it has neither a `command` nor a `url`".into());
        }
        Ok(draft)
    }

    fn table(&self, table: &Value) -> BTreeMap<String, Given> {
        let pairs = table.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        pairs.map(|(name, value)| (name.clone(), self.given(value))).collect()
    }

    /// Fills in the client's variables now, since a desktop client will not pass them on.
    fn given(&self, value: &Value) -> Given {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        let (mut is_private, mut unset) = (false, Vec::new());
        let text = REFERENCE.replace_all(&text, |found: &Captures<'_>| {
            if let Some(place) = self.place(&found[1]) {
                return place;
            }
            is_private = true;
            let (name, default) = self.variable(&found[1]);
            std::env::var(&name).ok().filter(|value| !value.is_empty()).or(default).unwrap_or_else(
                || {
                    unset.push(name.clone());
                    format!("${{{name}}}")
                },
            )
        });
        Given { text: text.into(), is_private, unset }
    }

    fn place(&self, reference: &str) -> Option<String> {
        let path = match reference {
            "workspaceFolder" | "workspaceRoot" | "cwd" => self.workspace.clone(),
            "workspaceFolderBasename" => self.workspace.file_name()?.into(),
            "userHome" => std::env::home_dir()?,
            "pathSeparator" | "/" => std::path::MAIN_SEPARATOR_STR.into(),
            _ => return None,
        };
        Some(path.display().to_string())
    }

    /// The variable that stands for `env:NAME`, `input:id`, `NAME` or `NAME:-default`, and its default.
    fn variable(&self, reference: &str) -> (String, Option<String>) {
        if let Some(id) = reference.strip_prefix("input:") {
            return (super::draft::variable_name(id), self.defaults.get(id).cloned());
        }
        let reference = reference.strip_prefix("env:").unwrap_or(reference);
        let (name, default) = reference
            .split_once(":-")
            .map_or((reference, None), |(name, default)| (name, Some(default.into())));
        (name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), default)
    }
}
