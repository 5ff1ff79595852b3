//! A typed, lasting record of each decision.

mod cut;
mod event;
mod json_lines;

use futures_util::future::BoxFuture;

pub use self::event::{AuditEvent, AuditKind};
pub use self::json_lines::JsonLines;
use crate::BoxError;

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
