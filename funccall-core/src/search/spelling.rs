//! The tools that a model is shown in place of many.
//!
//! They are only a spelling on the wire. They are in no registry and no manifest, and have no
//! guards: a search lists what the caller may use, and a call is unwrapped before it is looked up.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::arguments::Contract;
use crate::format::export::names::{CALL_NAME, SEARCH_NAME};
use crate::format::{Loading, Offered, Prepared};
use crate::schema::source::Reading;
use crate::tool::info::Effects;
use crate::{Access, ToolInfo};

pub(crate) static SEARCH: LazyLock<Spelling> = LazyLock::new(|| {
    search("It returns the best matches, with their input schemas. Run one with `call_tool`.")
});

/// For a provider that loads what is found, so that the model then calls it like any other.
pub(crate) static NATIVE_SEARCH: LazyLock<Spelling> =
    LazyLock::new(|| search("The best matches are loaded, and you can then call them."));

pub(crate) static CALL: LazyLock<Spelling> = LazyLock::new(|| {
    let properties = json!({
        "name": {"type": "string", "description": "The tool's name, exactly as the search gave it."},
        "arguments": {
            "type": "object",
            "description": "The tool's arguments, which must fit its input schema.",
            "additionalProperties": true,
        },
    });
    let description = "Run a tool that `search_tools` has found.";
    Spelling::new(CALL_NAME, description.into(), properties, &["name", "arguments"])
});

fn search(what_follows: &str) -> Spelling {
    let description = format!(
        "Find tools. There are more tools than you can see, so search before you decide that you \
         cannot do something. {what_follows}"
    );
    let query = json!({"type": "string", "description": "What you want to do, in a few words, or a tool's name."});
    let mut search = Spelling::new(SEARCH_NAME, description, json!({"query": query}), &["query"]);
    search.info.effects.read_only = true;
    search
}

pub(crate) struct Spelling {
    pub(crate) info: ToolInfo,
    prepared: Prepared,
}

impl Spelling {
    fn new(name: &str, description: String, properties: Value, required: &[&'static str]) -> Self {
        let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let info = ToolInfo {
            name: name.into(),
            title: None,
            description,
            contract: Contract::new(schema, Reading::default()).expect("our own schema compiles"),
            parameters: required.into(),
            output_schema: None,
            access: Access::public(),
            effects: Effects::default(),
            tags: BTreeSet::new(),
            is_direct: false,
            operation: None,
            guards: Vec::new(),
        };
        Self { info, prepared: Prepared::default() }
    }

    pub(crate) fn offered(&self, loading: Loading) -> Offered<'_> {
        Offered { info: &self.info, prepared: &self.prepared, loading }
    }
}
