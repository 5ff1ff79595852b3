//! Tools by name.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::RwLock;

use crate::names::portable_tool_name;
use crate::text::quoted;
use crate::tool::Tool;

#[derive(Default)]
pub(crate) struct Table {
    /// `#[tool]` fns never change, so calling one takes no lock.
    fixed: foldhash::HashMap<String, Arc<Tool>>,
    dynamic: RwLock<Dynamic>,
}

#[derive(Default)]
struct Dynamic {
    by_name: BTreeMap<String, Arc<Tool>>,
    /// By the name that a provider is given when it forbids the real one.
    by_portable_name: HashMap<String, Arc<Tool>>,
}

impl Table {
    pub(super) fn insert_fixed(&mut self, tool: Tool) -> Result<(), String> {
        if let Some(other) = self.fixed.get(&tool.info.name) {
            return Err(clash(other, &tool));
        }
        self.fixed.insert(tool.info.name.clone(), Arc::new(tool));
        Ok(())
    }

    pub(super) fn insert(&self, tool: Tool) -> Result<(), String> {
        let portable = portable_tool_name(&tool.info.name).into_owned();
        let mut dynamic = self.dynamic.write();
        if let Some(other) =
            self.fixed.get(&portable).or_else(|| dynamic.by_portable_name.get(&portable))
        {
            return Err(clash(other, &tool));
        }
        let tool = Arc::new(tool);
        dynamic.by_name.insert(tool.info.name.clone(), tool.clone());
        dynamic.by_portable_name.insert(portable, tool);
        Ok(())
    }

    pub(super) fn remove(&self, name: &str) -> bool {
        let mut dynamic = self.dynamic.write();
        dynamic.by_name.remove(name).is_some()
            && dynamic.by_portable_name.remove(&*portable_tool_name(name)).is_some()
    }

    #[inline]
    pub(crate) fn find(&self, name: &str) -> Option<Cow<'_, Arc<Tool>>> {
        match self.fixed.get(name) {
            Some(tool) => Some(Cow::Borrowed(tool)),
            None => self.dynamic.read().by_name.get(name).cloned().map(Cow::Owned),
        }
    }

    pub(crate) fn find_by_portable_name(&self, name: &str) -> Option<Arc<Tool>> {
        self.dynamic.read().by_portable_name.get(name).cloned()
    }

    /// The tools that `wanted` accepts, by name, so that prompts are stable and caches hit.
    pub(crate) fn sorted(&self, wanted: impl Fn(&Tool) -> bool) -> Vec<Arc<Tool>> {
        let dynamic = self.dynamic.read();
        let all = self.fixed.values().chain(dynamic.by_name.values());
        let mut tools: Vec<_> = all.filter(|tool| wanted(tool)).cloned().collect();
        tools.sort_by(|a, b| a.info.name.cmp(&b.info.name));
        tools
    }
}

fn clash(first: &Tool, second: &Tool) -> String {
    let (a, b) = (quoted(&first.info.name), quoted(&second.info.name));
    let (here, there) = (&first.location, &second.location);
    if a == b {
        return format!("two tools are named {a}, at {here} and {there}: give one another `name`");
    }
    let shared = portable_tool_name(&second.info.name);
    format!("{a} ({here}) and {b} ({there}) would both be `{shared}` to a provider: rename one")
}
