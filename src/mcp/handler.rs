//! Answers `rmcp`'s requests from a toolbox.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::request::Parts;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::call::Exchange;
use super::{Server, trace};
use crate::{Caller, Format, Toolbox};

/// A server that has started.
pub(super) struct Running {
    pub(super) server: Server,
    /// Cancelled when shutdown begins.
    pub(super) closing: CancellationToken,
    calls: TaskTracker,
}

impl Running {
    pub(super) fn new(server: Server) -> Arc<Self> {
        Arc::new(Self { server, closing: CancellationToken::new(), calls: TaskTracker::new() })
    }

    /// Refuses new calls, and waits for those that run.
    pub(super) async fn finish_calls(&self) {
        self.closing.cancel();
        self.calls.close();
        self.calls.wait().await;
    }
}

/// Who sent an HTTP request. The type is private, so only our own authentication can set it.
#[derive(Clone)]
pub(super) struct Authenticated(pub(super) Caller);

/// Lives as long as one session, or one request where there are no sessions.
pub(super) struct Handler {
    running: Arc<Running>,
    /// The one caller of a connection that is not HTTP.
    caller: Option<Caller>,
    is_watching: AtomicBool,
    ended: DropGuard,
}

impl Handler {
    pub(super) fn new(running: Arc<Running>, caller: Option<Caller>) -> Self {
        Self {
            running,
            caller,
            is_watching: AtomicBool::new(false),
            ended: CancellationToken::new().drop_guard(),
        }
    }

    fn toolbox(&self, context: &RequestContext<RoleServer>) -> Result<Toolbox, ErrorData> {
        let (server, request) = (&self.running.server, context.extensions.get::<Parts>());
        let sender = || Some(&request?.extensions.get::<Authenticated>()?.0);
        let caller = self
            .caller
            .as_ref()
            .or_else(sender)
            .ok_or_else(|| fault("The request has no caller."))?;
        let toolbox = server.registry.toolbox(caller);
        Ok(match &server.prepare {
            // `rmcp` would leave the request unanswered.
            Some(prepare) => {
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| prepare(toolbox, request)))
                    .map_err(|_| fault("The server could not prepare the request."))?
            }
            None => toolbox,
        })
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let server = &self.running.server;
        let capabilities =
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        let mut info = ServerConfig::new(capabilities)
            .with_server_info(Implementation::new(&server.name, &server.version));
        info.instructions.clone_from(&server.instructions);
        info
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params(
                "The list has one page, so no cursor is valid.",
                None,
            ));
        }
        let tools = self.toolbox(&context)?.list().await.map_err(|error| {
            tracing::warn!(target: "funccall", cause = error.cause(), "the tools cannot be listed");
            fault(error.message())
        })?;
        let tools =
            serde_json::from_value(tools.export(Format::Mcp).map_err(fault)?).map_err(fault)?;
        // The list is this caller's, and their permissions can change at any time.
        Ok(ListToolsResult::with_all_items(tools)
            .with_ttl_ms(0)
            .with_cache_scope(CacheScope::Private))
    }

    /// Only for checking `Mcp-Param-…` headers against the arguments. No client sees it.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let Value::Object(schema) = self.running.server.registry.schema(name)? else { return None };
        Some(Tool::new(name.to_owned(), "", schema))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _counted = self.running.calls.token();
        let closing = &self.running.closing;
        if closing.is_cancelled() {
            return Err(fault("The server is shutting down, so nothing was done."));
        }
        let (toolbox, span) = trace::join(self.toolbox(&context)?, &context);
        let exchange = Exchange { toolbox, params, context: &context, closing };
        let answer = context.ct.run_until_cancelled(exchange.answer().instrument(span)).await;
        answer.unwrap_or_else(|| Err(fault("The call was cancelled.")))
    }

    fn accepted_subscription_filter(
        &self,
        _requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.running.server.registry.changes();
        let forward = async {
            // It fails where the client did not ask for this kind, and the stream stays open.
            while changes.changed().await {
                let _ = context.sink().notify_tool_list_changed().await;
            }
        };
        tokio::select! {
            () = forward => {}
            () = context.cancelled() => {}
            () = self.running.closing.cancelled() => {}
        }
        Ok(())
    }

    /// Revisions with a handshake are told of changes unasked.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.is_watching.swap(true, Ordering::Relaxed) {
            return;
        }
        let mut changes = self.running.server.registry.changes();
        let forward = async move {
            while changes.changed().await {
                let _ = context.peer.notify_tool_list_changed().await;
            }
        };
        tokio::spawn(self.ended.token().clone().run_until_cancelled_owned(forward));
    }
}

pub(super) fn fault(message: impl ToString) -> ErrorData {
    ErrorData::internal_error(message.to_string(), None)
}
