//! A typed, lasting record of each decision.

mod event;
mod json_lines;

use futures_util::future::BoxFuture;

pub use self::event::{AuditEvent, AuditKind};
pub use self::json_lines::JsonLines;
use crate::{BoxError, Registry, ToolError};

/// Where audit events go.
///
/// A tool that is not `read_only` runs only after its [`Starting`](AuditKind::Starting) event was
/// accepted, so return `Ok` only once an event is safe.
///
/// ```
/// use funccall::BoxError;
/// use funccall::audit::{AuditEvent, AuditSink};
///
/// struct Print;
///
/// impl AuditSink for Print {
///     async fn record(&self, event: &AuditEvent) -> Result<(), BoxError> {
///         println!("{:?} {:?} {:?}", event.caller(), event.tool(), event.outcome());
///         Ok(())
///     }
/// }
/// ```
pub trait AuditSink: Send + Sync + 'static {
    /// Writes one event.
    fn record(&self, event: &AuditEvent) -> impl Future<Output = Result<(), BoxError>> + Send;
}

pub(crate) trait ErasedSink: Send + Sync {
    fn record<'a>(&'a self, event: &'a AuditEvent) -> BoxFuture<'a, Result<(), BoxError>>;
}

impl<S: AuditSink> ErasedSink for S {
    fn record<'a>(&'a self, event: &'a AuditEvent) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move { AuditSink::record(self, event).await })
    }
}

impl Registry {
    /// Writes an event that the next step depends on.
    pub(crate) async fn audit_first(&self, event: &AuditEvent) -> Result<(), ToolError> {
        let Some(sink) = &self.shared().audit else { return Ok(()) };
        self.shared().bounded("The audit trail", sink.record(event)).await
    }

    /// Writes an event about something that has happened, even if this future is dropped.
    pub(crate) async fn audit(&self, event: AuditEvent) {
        if let Some(task) = self.audit_later(event) {
            let _ = task.await;
        }
    }

    pub(crate) fn audit_later(&self, event: AuditEvent) -> Option<tokio::task::JoinHandle<()>> {
        self.shared().audit.as_ref()?;
        let registry = self.clone();
        let task = self.spawn(async move {
            if let Err(error) = registry.audit_first(&event).await {
                tracing::error!(target: "funccall", cause = error.cause(), event = %event.to_json(), "audit event lost");
            }
        });
        if task.is_none() {
            tracing::error!(target: "funccall", "audit event lost: there is no tokio runtime");
        }
        task
    }
}
