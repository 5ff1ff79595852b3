//! Ten thousand tools, each with a permission of its own, and real queries for them.

use std::path::Path;

use funccall::{Caller, DynamicTool, Registry, Toolbox};
use serde_json::Value;

const TOOLS: usize = 10_000;

/// BFCL's tools, repeated under new names, in the hands of a caller who may use them all.
pub fn toolbox(data: &Path) -> Toolbox {
    let text = std::fs::read_to_string(data.join("search/bfcl/tools.json")).unwrap();
    let tools: Vec<Value> = serde_json::from_str(&text).unwrap();
    let (mut builder, mut names) = (Registry::builder(), Vec::new());
    for (number, tool) in tools.iter().cycle().take(TOOLS).enumerate() {
        let [name, description] = ["name", "description"].map(|key| tool[key].as_str().unwrap());
        let (name, schema) = (format!("{name:.56}_{number}"), tool["inputSchema"].clone());
        let tool = DynamicTool::builder(&name, description, schema, async |_, _| Ok(()));
        builder = builder.tool(tool.auth().build());
        names.push(name);
    }
    builder.build().unwrap().toolbox(&Caller::new("alice").with_permissions(names))
}

pub fn queries(data: &Path) -> Vec<String> {
    let lines = std::fs::read_to_string(data.join("search/bfcl/queries.jsonl")).unwrap();
    let query = |line: &str| line.parse::<Value>().unwrap()["query"].as_str().unwrap().to_owned();
    lines.lines().map(query).collect()
}
