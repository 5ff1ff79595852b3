//! The set of tools, and what they share.

mod builder;
mod listing;
mod redact;
pub(crate) mod settings;
mod stores;
pub(crate) mod table;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::builder::{BuildError, RegistryBuilder};
pub(crate) use self::listing::Listing;
pub(crate) use self::table::Table;
use crate::backends::Backends;
use crate::call::context::Scope;
use crate::guards::flow::labels;
use crate::guards::middleware::Layer;
use crate::observe::Observer;
use crate::tool::inject::TypeMap;
use crate::tool::spec::Declared;
use crate::tool::{Home, Tool};
use crate::{Caller, DynamicTool};

/// All of an app's tools, with their guards. Build it once; clones are cheap and share everything.
///
/// ```standalone_crate
/// use funccall::{Call, Caller, Registry, tool};
///
/// /// Add two numbers.
/// #[tool(public, read_only)]
/// async fn add(a: u8, b: u8) -> u16 {
///     u16::from(a) + u16::from(b)
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), funccall::BoxError> {
/// let registry = Registry::builder().tools(funccall::tools!()).build()?;
/// let toolbox = registry.toolbox(&Caller::anonymous());
/// assert_eq!(toolbox.call(Call::new("add", r#"{"a":2,"b":3}"#)).await?.json(), "5");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Registry(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) table: Table,
    pub(crate) backends: Arc<Backends>,
    pub(crate) states: Arc<TypeMap>,
    pub(crate) middleware: Vec<Layer>,
    /// For calls that name no tool.
    pub(crate) observer: Observer,
    /// Held from the check of a new tool against the others until it has joined them.
    joining: Mutex<()>,
    changes: watch::Sender<()>,
}

impl Registry {
    /// Starts a registry with no tools.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::new()
    }

    /// Adds a tool while calls run.
    ///
    /// # Errors
    /// If the tool has a mistake in it, or its name is taken.
    pub fn add(&self, tool: DynamicTool) -> Result<(), BuildError> {
        self.admit(tool, Table::insert)
    }

    /// Adds a tool in place of the run-time tool of its name, and returns whether there was one.
    /// No call finds the name missing in between. The old tool's running calls finish, and count
    /// against the new one's `concurrency` if both have one.
    ///
    /// # Errors
    /// If the tool has a mistake in it, or its name clashes with another tool's. Nothing changes.
    pub fn replace(&self, tool: DynamicTool) -> Result<bool, BuildError> {
        self.admit(tool, Table::replace)
    }

    /// Puts `tools` in place of all the run-time tools, in one step: each call finds the old set or
    /// the new one. Running calls finish. A tool that keeps its name keeps what was spent of its
    /// limits, its count under `concurrency`, and the state of its breaker. Its cache starts empty.
    ///
    /// # Errors
    /// With every mistake that was found. Nothing changes.
    pub fn replace_all(
        &self,
        tools: impl IntoIterator<Item = DynamicTool>,
    ) -> Result<(), BuildError> {
        let (mut compiled, mut problems) = (Vec::new(), Vec::new());
        for tool in tools {
            match self.0.compile(tool.0) {
                Ok(tool) => compiled.push(tool),
                Err(more) => problems.extend(more),
            }
        }
        let _joining = self.0.joining.lock();
        problems.extend(labels::missing(self.0.table.fixed().chain(&compiled)));
        problems.extend(self.0.table.clashes(&compiled));
        if !problems.is_empty() {
            return Err(BuildError::new(problems));
        }
        self.0.table.replace_all(compiled);
        self.0.changes.send_replace(());
        Ok(())
    }

    fn admit<T>(
        &self,
        tool: DynamicTool,
        put: fn(&Table, Tool) -> Result<T, String>,
    ) -> Result<T, BuildError> {
        let tool = self.0.compile(tool.0).map_err(BuildError::new)?;
        let _joining = self.0.joining.lock();
        let unlabelled = labels::missing_with(&tool, &self.0.table);
        if !unlabelled.is_empty() {
            return Err(BuildError::new(unlabelled));
        }
        let outcome = put(&self.0.table, tool).map_err(|clash| BuildError::new(vec![clash]))?;
        self.0.changes.send_replace(());
        Ok(outcome)
    }

    /// Removes a run-time tool, and returns whether there was one. Its running calls finish. A
    /// `#[tool]` fn cannot be removed.
    pub fn remove(&self, name: &str) -> bool {
        let removed = self.0.table.remove(name);
        if removed {
            self.0.changes.send_replace(());
        }
        removed
    }

    /// The JSON Schema of a tool's arguments, whoever may use it. For a model, use
    /// [`Toolbox::list`](crate::Toolbox::list).
    pub fn schema(&self, name: &str) -> Option<serde_json::Value> {
        self.0.table.find(name).map(|tool| tool.info.schema().clone())
    }

    /// Watches for tools that are added, removed, or switched off or on from now on.
    pub fn changes(&self) -> Changes {
        self.0.backends.follow_controls();
        Changes(self.0.changes.subscribe())
    }

    /// Waits for every call that is not `read_only`, and for all that is on its way to the record
    /// store and the audit trail. Call it at shutdown, once no new calls arrive.
    pub async fn drain(&self) {
        self.0.backends.drain().await;
    }

    pub(crate) fn scope_for(&self, caller: &Caller) -> Scope {
        Scope {
            registry: Some(self.0.clone()),
            ..Scope::new(caller.clone(), self.0.states.clone())
        }
    }

    /// The registry that made `scope`. One that was made for a test gets an empty one.
    pub(crate) fn of(scope: &Scope) -> Self {
        match scope.registry.clone().and_then(|registry| registry.downcast().ok()) {
            Some(shared) => Self(shared),
            None => Self::builder().build().expect("an empty registry has no mistakes"),
        }
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Shared {
        &self.0
    }

    #[inline]
    pub(crate) fn backends(&self) -> &Arc<Backends> {
        &self.0.backends
    }
}

impl Shared {
    fn compile(&self, declared: Declared) -> Result<Tool, Vec<String>> {
        let home =
            Home { backends: &self.backends, states: &self.states, middleware: &self.middleware };
        Tool::compile(declared, &home)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools = self.0.table.sorted(|_| true);
        let names: Vec<_> = tools.iter().map(|tool| tool.info.name()).collect();
        f.debug_struct("Registry").field("tools", &names).finish_non_exhaustive()
    }
}

/// Tells when a registry's tools change. See [`Registry::changes`].
#[derive(Debug)]
pub struct Changes(watch::Receiver<()>);

impl Changes {
    /// Waits for a change, or several. Returns `false` once the registry is gone.
    pub async fn changed(&mut self) -> bool {
        self.0.changed().await.is_ok()
    }
}
