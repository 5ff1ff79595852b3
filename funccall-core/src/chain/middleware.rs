//! Step 6: the app's own code around a call.

use std::fmt;
use std::sync::Arc;

use super::{OwnedRun, Run, lookup};
use crate::tool::handler::Work;
use crate::{Caller, Context, Guard, Output, ToolError, ToolInfo};

pub(crate) type Middleware = Arc<dyn Fn(Request, Next) -> Work<'static, Output> + Send + Sync>;

pub(crate) fn erase<F, Fut>(middleware: F) -> Middleware
where
    F: Fn(Request, Next) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
{
    Arc::new(move |request, next| Box::pin(middleware(request, next)))
}

/// A call as middleware sees it: after auth and rate limits, before validation.
///
/// The arguments are raw text, secrets included. Middleware that answers without calling
/// [`Next::run`] skips `check` and every later step, so a cache must be keyed by caller.
///
/// ```
/// use funccall::{Next, Output, Registry, Request, ToolError};
///
/// async fn freeze_writes(request: Request, next: Next) -> Result<Output, ToolError> {
///     if !request.tool().is_read_only() {
///         return Err(ToolError::failed("The shop is closed for stocktaking."));
///     }
///     next.run(request).await
/// }
///
/// let builder = Registry::builder().middleware(freeze_writes);
/// ```
pub struct Request {
    run: OwnedRun,
    arguments: String,
}

impl Request {
    /// Who is asking.
    pub fn caller(&self) -> &Caller {
        self.run.context.caller()
    }

    /// The tool that is called.
    pub fn tool(&self) -> &ToolInfo {
        &self.run.tool.info
    }

    /// The call's context, with the registry's state and the toolbox's extensions.
    pub fn context(&self) -> &Context {
        &self.run.context
    }

    /// The argument text, which has not been validated and may not be JSON.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// Replaces the argument text. It is validated like any other.
    pub fn set_arguments(&mut self, arguments: impl Into<String>) {
        self.arguments = arguments.into();
    }
}

/// The rest of the chain. It runs at most once.
pub struct Next {
    run: OwnedRun,
    index: usize,
}

impl Next {
    /// Runs the rest of the chain on the request's arguments.
    ///
    /// # Errors
    /// Whatever a later step or the tool gives.
    pub async fn run(self, request: Request) -> Result<Output, ToolError> {
        // Only the arguments are taken, so another call's request cannot change the caller.
        let Request { arguments, .. } = request;
        let Self { run, index } = self;
        if let Some(middleware) = run.tool.middleware.get(index) {
            let next = Self { run: run.clone(), index: index + 1 };
            return middleware(Request { run: run.clone(), arguments }, next).await;
        }
        lookup::check_size(run.as_run(), &arguments)?;
        super::validated(run.as_run(), &arguments).await
    }
}

pub(super) async fn around(run: Run<'_>, arguments: String) -> Result<Output, ToolError> {
    let request = Request { run: run.to_owned(), arguments };
    let result = Next { run: run.to_owned(), index: 0 }.run(request).await;
    result.map_err(
        |error| if run.context.attempt() == 0 { error.by(Guard::Middleware) } else { error },
    )
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("tool", &self.tool().name())
            .field("caller", self.caller())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").finish_non_exhaustive()
    }
}
