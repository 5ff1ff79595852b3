//! Takes `Search`'s two tools out of a batch, before its calls are ordered and looked up.
//!
//! ```text
//! call_tool {name, arguments}  ->  the call inside, which goes on like any other
//! search_tools {query}         ->  answered here, with tools that the caller may use
//! any other name               ->  left as it is
//! ```

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::format::{Found, Loading, Route, Searched};
use crate::search::spelling::{CALL, CALL_NAME, SEARCH, SEARCH_NAME};
use crate::tool::Tool;
use crate::{Call, Format, Output, Search, ToolError, Toolbox};

const NO_MATCH: &str = "No tool matches. Try other words.";

impl Toolbox {
    pub(super) async fn route(&self, search: &Search, format: Option<Format>, calls: &mut [Found]) {
        for found in calls {
            self.unwrap(found);
            if self.is_search(found) {
                self.answer_search(search, format, found).await;
            }
        }
    }

    /// The real name of the tool that `call` is for, if this toolbox has it.
    pub(crate) fn tool_called_by(&self, format: Format, call: Call) -> Option<String> {
        let mut found = Found::from(call);
        self.unwrap(&mut found);
        let tool = self.tool_of(Some(format), &found).filter(|_| !self.is_search(&found))?;
        Some(tool.info.name.clone())
    }

    /// Whether a reply may name `name`, though no tool has it.
    pub(super) fn is_spelling(&self, name: &str) -> bool {
        self.search.is_some() && matches!(name, SEARCH_NAME | CALL_NAME)
    }

    /// `call` as the model would make it, given what it is offered in `format`.
    pub(super) fn as_offered(&self, format: Format, call: &Call) -> Call {
        let is_found =
            |search: &Search| !search.is_native_in(format) && !search.always_offers(call.name());
        if self.search.as_ref().is_some_and(is_found) {
            call.wrapped_in(CALL_NAME)
        } else {
            call.clone()
        }
    }

    fn unwrap(&self, found: &mut Found) {
        if self.search.is_some() && found.name == CALL_NAME {
            found.unwrap_as(&CALL.info, self.settings());
        }
    }

    /// Models also wrap the search itself. That is one, unless a real tool has the name.
    fn is_search(&self, found: &Found) -> bool {
        self.search.is_some()
            && found.name == SEARCH_NAME
            && (matches!(found.route, Route::Direct) || self.find(SEARCH_NAME).is_none())
    }

    async fn answer_search(&self, search: &Search, format: Option<Format>, found: &mut Found) {
        let Some(arguments) = found.read_as(&SEARCH.info, self.settings()) else { return };
        let query = arguments["query"].as_str().unwrap_or_default();
        let is_hidden = |tool: &Tool| !search.always_offers(tool.info.name());
        let tools = self.best_among(query, search.limit, is_hidden).await;
        let native = format.filter(|format| search.is_native_in(*format));
        match tools.and_then(|tools| searched(&tools, native)) {
            Ok(searched) => found.route = Route::Searched(Box::new(searched)),
            Err(error) => found.refusal = Some(error),
        }
    }
}

#[derive(Serialize)]
struct Matches<'a> {
    tools: Vec<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

fn searched(tools: &[Arc<Tool>], native: Option<Format>) -> Result<Searched, ToolError> {
    let described = tools.iter().map(|tool| tool.offered(Loading::Upfront).as_match());
    let matches = Matches {
        tools: described.collect::<Result<_, _>>().map_err(ToolError::internal)?,
        note: tools.is_empty().then_some(NO_MATCH),
    };
    let loads = native.into_iter().flat_map(|format| {
        tools.iter().map(move |tool| format.load(tool.offered(Loading::Deferred)))
    });
    let loads: Vec<Value> = loads.collect::<Result<_, _>>().map_err(ToolError::internal)?;
    Ok(Searched { output: Output::new(&matches)?, loads })
}
