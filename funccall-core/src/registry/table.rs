//! Tools by name.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use super::Listing;
use crate::call::text::quoted;
use crate::controls::switches::Target;
use crate::format::export::names::portable_tool_name;
use crate::guards::concurrency::OldGate;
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
    /// By name. A removed tool's calls go on, and count against the next tool of that name.
    old_gates: HashMap<String, OldGate>,
    /// Made on first use, and dropped with each change.
    listing: OnceLock<Arc<Listing>>,
}

impl Dynamic {
    fn insert(&mut self, mut tool: Tool) {
        self.listing.take();
        if let Some(gate) = self.old_gates.get(&tool.info.name) {
            tool.guards.concurrency.take_over(gate);
        }
        let (name, tool) = (tool.info.name.clone(), Arc::new(tool));
        self.by_portable_name.insert(portable_tool_name(&name).into_owned(), tool.clone());
        self.by_name.insert(name, tool);
    }

    fn remove(&mut self, name: &str) -> bool {
        let Some(tool) = self.by_name.remove(name) else { return false };
        self.listing.take();
        self.by_portable_name.remove(&*portable_tool_name(name));
        self.old_gates.retain(|_, gate| gate.is_in_use());
        if let Some(gate) = tool.guards.concurrency.leave_behind() {
            self.old_gates.insert(name.into(), gate);
        }
        true
    }
}

impl Table {
    pub(super) fn insert_fixed(&mut self, tool: Tool) -> Result<(), String> {
        if let Some(other) = self.fixed.get(&tool.info.name) {
            return Err(clash(other, &tool));
        }
        self.fixed.insert(tool.info.name.clone(), Arc::new(tool));
        self.dynamic.get_mut().listing.take();
        Ok(())
    }

    pub(crate) fn insert(&self, tool: Tool) -> Result<(), String> {
        let mut dynamic = self.dynamic.write();
        self.check_name_is_free(&dynamic, &tool)?;
        dynamic.insert(tool);
        Ok(())
    }

    /// Returns whether a tool had the name. One lock covers both steps, so no call finds neither.
    pub(super) fn replace(&self, tool: Tool) -> Result<bool, String> {
        let mut dynamic = self.dynamic.write();
        let had_one = dynamic.remove(&tool.info.name);
        if !had_one {
            self.check_name_is_free(&dynamic, &tool)?;
        }
        dynamic.insert(tool);
        Ok(had_one)
    }

    /// The names of `tools` must have no [clashes](Self::clashes).
    pub(super) fn replace_all(&self, mut tools: Vec<Tool>) {
        let mut dynamic = self.dynamic.write();
        for tool in &mut tools {
            if let Some(old) = dynamic.by_name.get(&tool.info.name) {
                tool.guards.breaker.take_over(&old.guards.breaker);
            }
        }
        // Dropped after the lock, since to free a thousand schemas would hold up every call.
        let old: Vec<_> = dynamic.by_name.values().cloned().collect();
        for tool in &old {
            dynamic.remove(&tool.info.name);
        }
        tools.into_iter().for_each(|tool| dynamic.insert(tool));
        drop(dynamic);
    }

    /// Among `tools`, and between them and the `#[tool]` fns.
    pub(super) fn clashes(&self, tools: &[Tool]) -> Vec<String> {
        let mut seen = HashMap::new();
        let clashes = tools.iter().filter_map(|tool| {
            let portable = portable_tool_name(&tool.info.name);
            let fixed = self.fixed.get(&*portable).map(Arc::as_ref);
            Some(clash(fixed.or(seen.insert(portable, tool))?, tool))
        });
        clashes.collect()
    }

    pub(super) fn fixed(&self) -> impl Iterator<Item = &Tool> {
        self.fixed.values().map(Arc::as_ref)
    }

    pub(crate) fn remove(&self, name: &str) -> bool {
        self.dynamic.write().remove(name)
    }

    fn check_name_is_free(&self, dynamic: &Dynamic, tool: &Tool) -> Result<(), String> {
        let portable = portable_tool_name(&tool.info.name);
        let other = self.fixed.get(&*portable).or_else(|| dynamic.by_portable_name.get(&*portable));
        other.map_or(Ok(()), |other| Err(clash(other, tool)))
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

    /// Any one tool that has another name.
    pub(crate) fn any_but(&self, name: &str) -> Option<Arc<Tool>> {
        let dynamic = self.dynamic.read();
        self.fixed
            .values()
            .chain(dynamic.by_name.values())
            .find(|tool| tool.info.name != name)
            .cloned()
    }

    pub(crate) fn has_any(&self, target: &Target) -> bool {
        let dynamic = self.dynamic.read();
        self.fixed.values().chain(dynamic.by_name.values()).any(|tool| target.covers(&tool.info))
    }

    pub(crate) fn listing(&self) -> Arc<Listing> {
        let dynamic = self.dynamic.read();
        let make = || {
            let all = self.fixed.values().chain(dynamic.by_name.values());
            Arc::new(Listing::new(all.cloned().collect()))
        };
        dynamic.listing.get_or_init(make).clone()
    }

    /// The tools that `wanted` accepts, by name.
    pub(crate) fn sorted(&self, wanted: impl Fn(&Tool) -> bool) -> Vec<Arc<Tool>> {
        self.listing().tools.iter().filter(|tool| wanted(tool)).cloned().collect()
    }
}

fn clash(first: &Tool, second: &Tool) -> String {
    let (a, b) = (quoted(&first.info.name), quoted(&second.info.name));
    let (here, there) = (&first.location, &second.location);
    if a == b {
        return format!("two tools are named {a}, at {here} and {there}: give one another `name`");
    }
    let shared = portable_tool_name(&second.info.name);
    format!(
        "{a} ({here}) and {b} ({there}) would both be `{shared}` to a provider: rename one, with `name = \"…\"` or `.name(…)`"
    )
}
