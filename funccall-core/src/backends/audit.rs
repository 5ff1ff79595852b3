//! The three ways to write an audit event: before a step, after one, and in the background.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::Backends;
use crate::ToolError;
use crate::audit::AuditEvent;

impl Backends {
    /// Writes an event that the next step depends on.
    pub(crate) async fn audit_first(&self, event: &AuditEvent) -> Result<(), ToolError> {
        let Some(sink) = &self.audit else { return Ok(()) };
        self.ask("The audit trail", sink.record(event)).await
    }

    /// Writes an event about something that has happened, even if this future is dropped.
    pub(crate) async fn audit(self: &Arc<Self>, event: AuditEvent) {
        if let Some(task) = self.audit_later(event) {
            let _ = task.await;
        }
    }

    /// Writes an event in a task of its own. One that cannot be written goes to the log.
    pub(crate) fn audit_later(self: &Arc<Self>, event: AuditEvent) -> Option<JoinHandle<()>> {
        self.audit.as_ref()?;
        let backends = self.clone();
        let task = self.spawn(async move {
            if let Err(error) = backends.audit_first(&event).await {
                tracing::error!(target: "funccall", cause = error.cause(), event = %event.to_json(), "audit event lost");
            }
        });
        if task.is_none() {
            tracing::error!(target: "funccall", "audit event lost: there is no tokio runtime");
        }
        task
    }
}
