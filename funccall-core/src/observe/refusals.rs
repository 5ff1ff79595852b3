//! Calls that are not admitted cost their sender nothing, so their records are folded: at most one
//! a second for each tool, code and guard, with the count.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::audit::{AuditEvent, AuditKind};
use crate::backends::Backends;
use crate::context::Scope;
use crate::{ErrorCode, Guard, ToolError};

const WINDOW: Duration = Duration::from_secs(1);

pub(crate) struct Refusals {
    /// `None` stands for every name that is not a tool's.
    tool: Option<String>,
    windows: Mutex<Vec<Window>>,
}

/// The refusals with one error code, by one guard.
struct Window {
    code: ErrorCode,
    guard: Option<Guard>,
    quiet_until: Instant,
    held: Option<Fold>,
}

/// Refusals that have not been written yet.
struct Fold {
    count: u64,
    first: ToolError,
    /// The request of the first refusal, until another caller is refused too.
    scope: Option<Arc<Scope>>,
}

impl Refusals {
    pub(crate) fn new(tool: Option<String>) -> Self {
        Self { tool, windows: Mutex::default() }
    }

    pub(super) fn note(
        self: &Arc<Self>,
        backends: &Arc<Backends>,
        scope: &Arc<Scope>,
        error: &ToolError,
        now: Instant,
    ) {
        let mut windows = self.windows.lock();
        let (code, guard) = (error.code(), error.guard());
        let found = windows.iter().position(|window| (window.code, window.guard) == (code, guard));
        let at = found.unwrap_or_else(|| {
            windows.push(Window { code, guard, quiet_until: now, held: None });
            windows.len() - 1
        });
        let window = &mut windows[at];
        let fold = window.held.get_or_insert_with(|| Fold {
            count: 0,
            first: error.clone(),
            scope: Some(scope.clone()),
        });
        fold.count += 1;
        // A record that stands for several callers names none of them.
        let who = (scope.caller.id(), scope.caller.tenant());
        fold.scope.take_if(|first| (first.caller.id(), first.caller.tenant()) != who);
        let (is_first, quiet_until) = (fold.count == 1, window.quiet_until);
        drop(windows);
        if now >= quiet_until {
            self.flush(backends, at, now);
        } else if is_first {
            // No later refusal may come to write this one out.
            let (this, owner) = (self.clone(), backends.clone());
            backends.spawn(async move {
                tokio::time::sleep_until(quiet_until).await;
                this.flush(&owner, at, Instant::now());
            });
        }
    }

    fn flush(&self, backends: &Arc<Backends>, at: usize, now: Instant) {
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
        if backends.audit.is_some() {
            let mut event = AuditEvent::about(AuditKind::Finished, tool, id, tenant);
            (event.error, event.guard, event.count) = (Some(first.code()), first.guard(), count);
            event.trace_id = trace_id.map(Into::into);
            backends.audit_later(event);
        }
    }
}
