//! Drafts a server's rules from its tools' hints, which are never trusted after this.

use funccall::BoxError;
use serde_json::Value;

use super::draft::{Draft, quoted};
use crate::pins::ServerPin;
use crate::servers::Connection;
use crate::terminal::note;

pub(super) struct Rules {
    pub(super) text: String,
    /// All that they need.
    pub(super) permissions: Vec<String>,
}

/// Each tool is named in full, so that a later pin grants nothing by itself.
pub(super) fn draft(
    Draft { name: server, disabled_tools, .. }: &Draft,
    connection: &Connection,
    pin: &ServerPin,
) -> Result<Rules, BoxError> {
    let (mut reads, mut writes, mut left_out) = (Vec::new(), Vec::new(), connection.skipped());
    let trial = funccall::Registry::builder().build()?;
    for (name, definition) in pin.definitions() {
        match trial.replace_all([connection.tool(name, &[])?.auth().defined_at(server).build()]) {
            _ if disabled_tools.iter().any(|tool| tool == name) => {
                left_out.push((name.into(), "it is switched off in the file".into()))
            }
            Err(error) => left_out.push((name.into(), Vec::from_iter(error.problems()).join("; "))),
            Ok(()) if name.contains(['*', '?']) => {
                left_out.push((name.into(), "its name is a pattern".into()))
            }
            Ok(()) if says_it_only_reads(definition) => reads.push(name),
            Ok(()) => writes.push(name),
        }
    }
    for (tool, why) in left_out {
        note(format!("Tool `{tool}` of server `{server}` is left out: {why}"));
    }
    let kinds = [
        (
            reads,
            "read",
            "The server says that these change nothing. Check that it is right.",
            "read_only",
        ),
        (writes, "write", "Each call waits for its caller to confirm it.", "approval"),
    ];
    let mut rules = Rules { text: String::new(), permissions: Vec::new() };
    for (tools, verb, comment, option) in kinds.into_iter().filter(|(tools, ..)| !tools.is_empty())
    {
        let names: String = tools.iter().map(|name| format!("    {},\n", quoted(name))).collect();
        rules.text += &format!(
            "\n# {comment}\n[[servers.{server}.tools]]\nmatch = [\n{names}]\nauth = \"{server}:{verb}\"\n{option} = true\n"
        );
        rules.permissions.push(format!("{server}:{verb}"));
    }
    Ok(rules)
}

fn says_it_only_reads(definition: &Value) -> bool {
    definition["annotations"]["readOnlyHint"] == true
        || matches!(definition["method"].as_str(), Some("GET" | "HEAD"))
}
