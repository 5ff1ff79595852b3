//! A tool whose name MCP forbids, such as `files/read`, is listed under another.

use crate::{Format, Toolbox};

/// The real name of the tool that `toolbox` lists as `listed`. It costs as much as a listing.
pub(super) async fn real_name(toolbox: &Toolbox, listed: &str) -> Option<String> {
    let tools = toolbox.list().await.ok()?;
    let exported = tools.export(Format::Mcp).ok()?;
    let position = exported.as_array()?.iter().position(|tool| tool["name"] == listed)?;
    tools.iter().nth(position).map(|tool| tool.name().into())
}
