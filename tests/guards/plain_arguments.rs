//! Arguments with only doc comments are described without schemars' derive, and to the same effect.

use std::collections::BTreeMap;

use funccall::{Registry, Secret, tool};
use serde_json::{Value, json};

use crate::common::*;

/// A folder.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Tree {
    _children: Vec<Tree>,
}

type Note = Option<String>;

/// Writes a tool twice. The attribute on the second changes nothing, but needs the derive.
macro_rules! twins {
    ($plain:ident, $derived:ident, $($parameters:tt)*) => {
        /// One of two.
        #[tool(public)]
        fn $plain(_first: Option<u8>, $($parameters)*) {}

        /// One of two.
        #[tool(public)]
        fn $derived(#[schemars(title = "")] _first: Option<u8>, $($parameters)*) {}
    };
}

twins!(optional, optional_derived, _aliased: Note, _boxed: Option<Box<u8>>, _secret: Secret<Note>);
twins!(required, required_derived, _text: &str, _any: Value, _map: BTreeMap<String, i8>);
twins!(recursive, recursive_derived, _tree: Tree, _other: Option<Tree>);
twins! {
    documented, documented_derived,
    ///
    /// Two lines,
    ///   one indented.
    _any: Value,
    /// In place of the type's own.
    _tree: Tree,
    ///
    _blank: Tree
}
twins! {
    headed, headed_derived,
    /// # A title
    /// The rest.
    _count: u8
}

#[tokio::test]
async fn the_schema_is_the_one_that_the_derive_gives() {
    let registry = Registry::builder().tools(funccall::tools!(self)).build().unwrap();
    let tools = registry.toolbox(&user("alice", &[])).list().await.unwrap();
    let schema = |name: &str| tools.iter().find(|tool| tool.name() == name).unwrap().schema();
    for name in ["optional", "required", "recursive", "documented", "headed"] {
        assert_eq!(schema(name).to_string(), schema(&format!("{name}_derived")).to_string());
    }
    assert_eq!(schema("required")["required"], json!(["_text", "_any", "_map"]));
    let described = &schema("documented")["properties"]["_any"];
    assert_eq!(described["description"], "Two lines,\n  one indented.");
}
