//! One caller's view of a registry.

mod batch;
mod list;
mod respond;
mod turn;

use std::borrow::{Borrow, Cow};
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

pub use self::list::{ToolIter, ToolList};
pub use self::respond::ReplyStream;
pub use self::turn::Turn;
use crate::chain::auth;
use crate::chain::contain::contain;
use crate::context::Scope;
use crate::settings::Settings;
use crate::tool::Tool;
use crate::{Call, Caller, ErrorCode, Guard, Need, Output, Progress, Registry, ToolError, chain};

/// The tools in one caller's hands, with the rest of their request. Clones are cheap.
///
/// ```
/// use funccall::{BoxError, Caller, Format, Registry};
///
/// async fn handle(registry: &Registry, caller: &Caller, reply: &str) -> Result<(), BoxError> {
///     let toolbox = registry.toolbox(caller).only(["refund"]).with_trace_id("req-17");
///     let tools = toolbox.list().await?.export(Format::OpenAiChat)?;
///     let messages = toolbox.respond(Format::OpenAiChat, reply).await?.messages();
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Toolbox {
    registry: Registry,
    scope: Arc<Scope>,
}

impl Toolbox {
    pub(crate) fn new(registry: Registry, scope: Scope) -> Self {
        Self { registry, scope: Arc::new(scope) }
    }

    /// A toolbox with just these of its tools, for listing and calling alike. It can only narrow.
    #[must_use]
    pub fn only(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().to_owned());
        let kept: BTreeSet<_> = names.filter(|name| self.scope.includes(name)).collect();
        self.clone().with(|scope| scope.only = Some(kept))
    }

    /// Sets the id that ties this request's logs and audit events together.
    #[must_use]
    pub fn with_trace_id(self, id: impl Into<String>) -> Self {
        self.with(|scope| scope.trace_id = id.into().into())
    }

    /// Stops every call at `deadline`, or at its own timeout if that is sooner. It takes the
    /// `Instant` of `std` or of `tokio`, and can only shorten.
    #[must_use]
    pub fn with_deadline(self, deadline: impl Into<std::time::Instant>) -> Self {
        let deadline = tokio::time::Instant::from_std(deadline.into());
        self.with(|scope| {
            scope.deadline = Some(scope.deadline.map_or(deadline, |set| set.min(deadline)))
        })
    }

    /// Provides the value for [`Extension<T>`](crate::Extension) parameters, the policy and
    /// middleware. Repeatable, once a type.
    #[must_use]
    pub fn with_extension<T: Clone + Send + Sync + 'static>(self, value: T) -> Self {
        self.with(|scope| scope.extensions.insert(value))
    }

    /// Hands what tools [report](crate::Context::report_progress) to `listener`, which must not
    /// block.
    #[must_use]
    pub fn with_progress(self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.with(|scope| scope.on_progress = Some(Arc::new(listener)))
    }

    /// Whose toolbox this is.
    pub fn caller(&self) -> &Caller {
        &self.scope.caller
    }

    /// Runs one call through the chain.
    ///
    /// Dropping the future cancels the call, unless it has `idempotency` and has started.
    ///
    /// # Errors
    /// A guard's refusal, or the tool's own error.
    #[inline]
    pub fn call(&self, call: Call) -> impl Future<Output = Result<Output, ToolError>> + Send + '_ {
        self.run(call)
    }

    #[inline]
    fn run<'a>(
        &'a self,
        call: impl Borrow<Call> + Send + 'a,
    ) -> impl Future<Output = Result<Output, ToolError>> + Send + 'a {
        chain::run(self, call)
    }

    /// Records a call that is refused before it enters the chain.
    fn refuse(&self, call: &Call, error: ToolError) -> ToolError {
        chain::refusals::refuse(self, call, error)
    }

    async fn usable_tools(&self) -> Result<Vec<Arc<Tool>>, ToolError> {
        let shared = self.registry.shared();
        let tools = shared.table.sorted(|tool| self.scope.includes(&tool.info.name));
        let needs: Vec<_> = tools.iter().map(|tool| Need::of(&tool.info)).collect();
        let late = |_| {
            ToolError::new(ErrorCode::Timeout, "Time ran out while listing tools.")
                .by(Guard::Deadline)
        };
        let allowed = contain(self.scope.deadline, auth::decide(shared, &self.scope, &needs))
            .await
            .map_err(late)??;
        Ok(tools.into_iter().zip(allowed).filter_map(|(tool, ok)| ok.then_some(tool)).collect())
    }

    fn settings(&self) -> &Settings {
        &self.registry.shared().settings
    }

    /// The run-time tool that a provider knows as `name`, because it forbids the real one.
    fn find_by_portable_name(&self, name: &str) -> Option<Arc<Tool>> {
        let tool = self.registry.shared().table.find_by_portable_name(name);
        tool.filter(|tool| self.scope.includes(&tool.info.name))
    }

    fn with(mut self, change: impl FnOnce(&mut Scope)) -> Self {
        change(Arc::make_mut(&mut self.scope));
        self
    }

    #[inline]
    pub(crate) fn registry(&self) -> &Registry {
        &self.registry
    }

    #[inline]
    pub(crate) fn scope(&self) -> &Arc<Scope> {
        &self.scope
    }

    #[inline]
    pub(crate) fn find(&self, name: &str) -> Option<Cow<'_, Arc<Tool>>> {
        self.registry.shared().table.find(name).filter(|_| self.scope.includes(name))
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolbox")
            .field("caller", self.caller())
            .field("only", &self.scope.only)
            .finish_non_exhaustive()
    }
}
