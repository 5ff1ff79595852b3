//! Calls refused at steps 2 to 4 cost their sender nothing, so their records are folded: at most
//! one a second for each tool and code, with the count.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::audit::{AuditEvent, AuditKind};
use crate::context::Scope;
use crate::{Call, ErrorCode, Registry, ToolError, Toolbox};

const WINDOW: Duration = Duration::from_secs(1);

pub(crate) struct Refusals {
    /// `None` stands for every name that is not a tool's.
    tool: Option<String>,
    windows: Mutex<Vec<Window>>,
    fallback_quiet_until: Mutex<Option<Instant>>,
}

struct Window {
    code: ErrorCode,
    quiet_until: Instant,
    held: Option<Fold>,
}

struct Fold {
    count: u64,
    first: ToolError,
    /// The request of the first refusal, until another caller is refused too.
    scope: Option<Arc<Scope>>,
}

/// Records a call that is refused before it enters the chain.
pub(crate) fn refuse(toolbox: &Toolbox, call: &Call, mut error: ToolError) -> ToolError {
    error.mark_as_answer();
    let (registry, tool) = (toolbox.registry(), toolbox.find(&call.name));
    let (refusals, meters) = match &tool {
        Some(tool) => (&tool.refusals, &tool.meters),
        None => (&registry.shared().refusals, &registry.shared().meters),
    };
    meters.count(Some(error.code()).into(), None);
    refusals.note(registry, toolbox.scope(), &error, Instant::now());
    error
}

impl Refusals {
    pub(crate) fn new(tool: Option<String>) -> Self {
        Self { tool, windows: Mutex::default(), fallback_quiet_until: Mutex::default() }
    }

    pub(super) fn note(
        self: &Arc<Self>,
        registry: &Registry,
        scope: &Arc<Scope>,
        error: &ToolError,
        now: Instant,
    ) {
        let mut windows = self.windows.lock();
        let at =
            windows.iter().position(|window| window.code == error.code()).unwrap_or_else(|| {
                windows.push(Window { code: error.code(), quiet_until: now, held: None });
                windows.len() - 1
            });
        let window = &mut windows[at];
        let fold = window.held.get_or_insert_with(|| Fold {
            count: 0,
            first: error.clone(),
            scope: Some(scope.clone()),
        });
        fold.count += 1;
        let who = (scope.caller.id(), scope.caller.tenant());
        fold.scope.take_if(|first| (first.caller.id(), first.caller.tenant()) != who);
        let (is_first, quiet_until) = (fold.count == 1, window.quiet_until);
        drop(windows);
        if now >= quiet_until {
            self.flush(registry, at, now);
        } else if is_first {
            let (this, owner) = (self.clone(), registry.clone());
            registry.spawn(async move {
                tokio::time::sleep_until(quiet_until).await;
                this.flush(&owner, at, Instant::now());
            });
        }
    }

    fn flush(&self, registry: &Registry, at: usize, now: Instant) {
        let mut windows = self.windows.lock();
        let window = &mut windows[at];
        let is_due = now >= window.quiet_until;
        let Some(Fold { count, first, scope }) = window.held.take_if(|_| is_due) else { return };
        window.quiet_until = now + WINDOW;
        drop(windows);

        let (tool, caller) = (self.tool.as_deref(), scope.as_ref().map(|scope| &scope.caller));
        let (id, tenant) =
            (caller.map(|caller| caller.id()), caller.and_then(|caller| caller.tenant()));
        let trace_id = scope.as_ref().filter(|_| count == 1).map(|scope| scope.trace_id());
        let (outcome, error, cause) = (first.code().as_str(), first.message(), first.cause());
        tracing::warn!(target: "funccall", tool, caller = id, tenant, trace_id, outcome, count, error, cause, "tool call refused");
        if registry.shared().audit.is_some() {
            let mut event = AuditEvent::about(AuditKind::Finished, tool, id, tenant);
            (event.error, event.guard, event.count) = (Some(first.code()), first.guard(), count);
            event.trace_id = trace_id.map(Into::into);
            registry.audit_later(event);
        }
    }

    pub(super) fn note_fallback(&self, cause: Option<&str>) {
        let (now, mut quiet_until) = (Instant::now(), self.fallback_quiet_until.lock());
        if quiet_until.is_none_or(|until| now >= until) {
            *quiet_until = Some(now + WINDOW);
            tracing::warn!(target: "funccall", cause, "the limit store did not answer, so rate limits are local");
        }
    }
}
