//! The set of tools, and what they share.

mod builder;
mod table;

use std::fmt;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;

pub use self::builder::{BuildError, RegistryBuilder};
use self::table::Table;
use crate::audit::ErasedSink;
use crate::chain::contain::{Stopped, contain};
use crate::chain::meters::Meters;
use crate::chain::middleware::Middleware;
use crate::chain::refusals::Refusals;
use crate::context::Scope;
use crate::inject::TypeMap;
use crate::policy::ErasedPolicy;
use crate::settings::Settings;
use crate::store::{ErasedLimits, ErasedRecords, MemoryLimits};
use crate::tool::Tool;
use crate::{BoxError, Caller, DynamicTool, ToolError, Toolbox};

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
    pub(crate) settings: Settings,
    pub(crate) states: Arc<TypeMap>,
    pub(crate) policy: Option<Box<dyn ErasedPolicy>>,
    pub(crate) middleware: Vec<Middleware>,
    pub(crate) local_limits: MemoryLimits,
    pub(crate) limits: Option<Box<dyn ErasedLimits>>,
    pub(crate) records: Box<dyn ErasedRecords>,
    pub(crate) digest_key: Option<Vec<u8>>,
    pub(crate) audit: Option<Box<dyn ErasedSink>>,
    /// For calls that name no tool.
    pub(crate) refusals: Arc<Refusals>,
    pub(crate) meters: Meters,
    /// Each background task holds a receiver.
    tasks: watch::Sender<()>,
    changes: watch::Sender<()>,
}

impl Registry {
    /// Starts a registry with no tools, and its limits and records in memory.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::new()
    }

    /// The tools in one caller's hands. This is the only way to list or run them.
    pub fn toolbox(&self, caller: &Caller) -> Toolbox {
        Toolbox::new(self.clone(), Scope::new(caller.clone(), self.0.states.clone()))
    }

    /// Adds a tool while calls run.
    ///
    /// # Errors
    /// If the tool has a mistake in it, or its name is taken.
    pub fn add(&self, tool: DynamicTool) -> Result<(), BuildError> {
        let tool = Tool::compile(tool.0, &self.0).map_err(BuildError::new)?;
        self.0.table.insert(tool).map_err(|clash| BuildError::new(vec![clash]))?;
        self.0.changes.send_replace(());
        Ok(())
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
    /// [`Toolbox::list`].
    pub fn schema(&self, name: &str) -> Option<serde_json::Value> {
        self.0.table.find(name).map(|tool| tool.info.schema().clone())
    }

    /// Watches for tools that are added or removed from now on.
    pub fn changes(&self) -> Changes {
        Changes(self.0.changes.subscribe())
    }

    /// Waits for work that outlives its call: started calls with `idempotency`, and writes to the
    /// record store and the audit trail. Call it at shutdown, once no new calls arrive.
    pub async fn drain(&self) {
        self.0.tasks.closed().await;
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Shared {
        &self.0
    }

    /// Starts a task that `drain` waits for, unless there is no runtime.
    pub(crate) fn spawn(
        &self,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> Option<JoinHandle<()>> {
        let running = self.0.tasks.subscribe();
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(async move {
            work.await;
            drop(running);
        }))
    }
}

impl Shared {
    /// Whether steps 3 and 4 ask anything outside this process.
    #[inline]
    pub(crate) fn admits_slowly(&self) -> bool {
        self.policy.is_some() || self.limits.is_some()
    }

    /// Asks the app's policy, store or sink. If it fails, hangs or panics, `what` is unavailable.
    pub(crate) async fn bounded<T>(
        &self,
        what: &str,
        ask: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, ToolError> {
        let bound = self.settings.store_timeout;
        match contain(Some(Instant::now() + bound), ask).await {
            Ok(answer) => answer.map_err(|cause| ToolError::unavailable(what, cause)),
            Err(Stopped::Deadline) => {
                Err(ToolError::unavailable(what, format_args!("no answer within {bound:?}")))
            }
            Err(Stopped::Panic(text)) => Err(ToolError::unavailable(what, text)),
        }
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
