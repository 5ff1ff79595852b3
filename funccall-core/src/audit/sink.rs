//! Where events go, and how they are asked for again.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{AuditEvent, AuditQuery, OutcomeCount};
use crate::{BoxError, Page};

const NO_QUERIES: &str = "this audit sink answers no queries";

/// Where audit events go.
///
/// A tool that is not `read_only` runs only after its [`Starting`](super::AuditKind::Starting)
/// event was accepted, so return `Ok` only once an event is safe.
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

    /// Whether the next two methods are implemented. By default they fail.
    fn answers_queries(&self) -> bool {
        false
    }

    /// One page of the events that match, newest first. It checks no permission: people should ask
    /// through [`Controls`](crate::Controls).
    ///
    /// For a cursor that is not yours, fail with a
    /// [`ToolError::invalid_arguments`](crate::ToolError::invalid_arguments).
    fn query_events(
        &self,
        _query: &AuditQuery,
    ) -> impl Future<Output = Result<Page<AuditEvent>, BoxError>> + Send {
        async { Err(NO_QUERIES.into()) }
    }

    /// Sums the [`count`](AuditEvent::count) of the `Finished` events that match, by outcome, in
    /// steps that start at multiples of `step` since 1970. Oldest first, with no empty step. The
    /// query's cursor and limit do not apply.
    fn count_outcomes(
        &self,
        _query: &AuditQuery,
        _step: Duration,
    ) -> impl Future<Output = Result<Vec<OutcomeCount>, BoxError>> + Send {
        async { Err(NO_QUERIES.into()) }
    }
}

type Reply<'a, T> = BoxFuture<'a, Result<T, BoxError>>;

pub(crate) trait ErasedSink: Send + Sync {
    fn record<'a>(&'a self, event: &'a AuditEvent) -> Reply<'a, ()>;
    fn answers_queries(&self) -> bool;
    fn query_events<'a>(&'a self, query: &'a AuditQuery) -> Reply<'a, Page<AuditEvent>>;
    fn count_outcomes<'a>(
        &'a self,
        query: &'a AuditQuery,
        step: Duration,
    ) -> Reply<'a, Vec<OutcomeCount>>;
}

impl<S: AuditSink> ErasedSink for S {
    fn record<'a>(&'a self, event: &'a AuditEvent) -> Reply<'a, ()> {
        Box::pin(async move { AuditSink::record(self, event).await })
    }

    fn answers_queries(&self) -> bool {
        AuditSink::answers_queries(self)
    }

    fn query_events<'a>(&'a self, query: &'a AuditQuery) -> Reply<'a, Page<AuditEvent>> {
        Box::pin(async move { AuditSink::query_events(self, query).await })
    }

    fn count_outcomes<'a>(
        &'a self,
        query: &'a AuditQuery,
        step: Duration,
    ) -> Reply<'a, Vec<OutcomeCount>> {
        Box::pin(async move { AuditSink::count_outcomes(self, query, step).await })
    }
}
