//! The ways to write an audit event, which differ in how long the call waits for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinHandle;

use super::Backends;
use crate::ToolError;
use crate::audit::AuditEvent;

/// Long enough for a healthy sink, so that an event is usually there when its call returns.
const MOMENT: Duration = Duration::from_millis(20);

impl Backends {
    /// Writes an event that the next step depends on.
    pub(crate) async fn audit_first(&self, event: AuditEvent) -> Result<(), ToolError> {
        self.record(&event.within(self.settings.max_audit_bytes)).await
    }

    /// Writes an event about something that has happened, even if this future is dropped.
    pub(crate) async fn audit(self: &Arc<Self>, event: AuditEvent) {
        if let Some(task) = self.audit_later(event) {
            let _ = task.await;
        }
    }

    /// The same, but waits only for a moment, and not at all while the sink is behind.
    pub(crate) async fn audit_briefly(self: &Arc<Self>, event: AuditEvent) {
        let Some(task) = self.audit_later(event) else { return };
        if !self.sink_is_behind.load(Ordering::Relaxed)
            && tokio::time::timeout(MOMENT, task).await.is_err()
        {
            self.sink_is_behind.store(true, Ordering::Relaxed);
        }
    }

    /// Writes an event in a task of its own. One that cannot be written goes to the log.
    pub(crate) fn audit_later(self: &Arc<Self>, event: AuditEvent) -> Option<JoinHandle<()>> {
        self.audit_after(None, event)
    }

    /// The same, once the task that writes an `earlier` event has ended.
    pub(crate) fn audit_after(
        self: &Arc<Self>,
        earlier: Option<JoinHandle<()>>,
        event: AuditEvent,
    ) -> Option<JoinHandle<()>> {
        self.audit.as_ref()?;
        let (backends, event) = (self.clone(), event.within(self.settings.max_audit_bytes));
        let task = self.spawn(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            if let Err(error) = backends.record(&event).await {
                tracing::error!(target: "funccall", cause = error.cause(), event = %event.to_json(), "audit event lost");
            }
        });
        if task.is_none() {
            tracing::error!(target: "funccall", "audit event lost: there is no tokio runtime");
        }
        task
    }

    async fn record(&self, event: &AuditEvent) -> Result<(), ToolError> {
        let Some(sink) = &self.audit else { return Ok(()) };
        self.ask("The audit trail", sink.record(event)).await?;
        self.sink_is_behind.store(false, Ordering::Relaxed);
        Ok(())
    }
}
