use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use tokio::time::Instant;

use super::Progress;
use crate::Caller;
use crate::inject::TypeMap;
use crate::text::random_id;

/// What a toolbox knows about its request.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) caller: Caller,
    pub(crate) states: Arc<TypeMap>,
    pub(crate) extensions: TypeMap,
    pub(crate) only: Option<BTreeSet<String>>,
    pub(crate) trace_id: OnceLock<String>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Scope {
    pub(crate) fn new(caller: Caller, states: Arc<TypeMap>) -> Self {
        Self {
            caller,
            states,
            extensions: TypeMap::default(),
            only: None,
            trace_id: OnceLock::new(),
            deadline: None,
            on_progress: None,
        }
    }

    pub(crate) fn trace_id(&self) -> &str {
        self.trace_id.get_or_init(random_id)
    }

    #[inline]
    pub(crate) fn includes(&self, tool: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(tool))
    }
}
