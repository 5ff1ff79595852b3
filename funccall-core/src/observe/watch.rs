//! Step 5: the span, the log, the metrics and the audit events of one call.

use std::time::Duration;

use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Span};

use super::Observer;
use super::meters::Outcome;
use crate::audit::{AuditEvent, AuditKind};
use crate::guards::CallRef;
use crate::text::{excerpt, is_plain};
use crate::{Call, ErrorCode, Guard, Output, ToolError};

/// Ids and causes come from outside, and may be of any length.
const LONGEST_ID: usize = 128;
const LONGEST_TEXT: usize = 4096;

/// A call, and its tool's observer.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub(crate) call: CallRef<'a>,
    pub(crate) observer: &'a Observer,
}

/// Reports a call exactly once, even if its future is dropped.
pub(crate) struct Watch<'a> {
    run: Run<'a>,
    call: &'a Call,
    span: Option<Span>,
    is_reported: bool,
}

impl<'a> Watch<'a> {
    #[inline]
    pub(crate) fn new(run: Run<'a>, call: &'a Call) -> Self {
        Self { run, call, span: None, is_reported: false }
    }

    pub(crate) fn refused(&mut self, mut error: ToolError) -> ToolError {
        self.is_reported = true;
        let CallRef { backends, context, .. } = self.run.call;
        self.run.observer.refused(backends, context.scope(), &mut error, context.arrived());
        error
    }

    /// Whether anyone listens, so that the call needs its span.
    #[inline]
    pub(crate) fn is_traced() -> bool {
        LevelFilter::current() >= Level::INFO
    }

    pub(crate) fn open(&mut self) -> Span {
        let (tool, context) = (&self.run.call.tool, self.run.call.context);
        let (caller, tenant) = (context.caller().id(), context.caller().tenant());
        let span = tracing::info_span!(
            target: "funccall",
            "execute_tool",
            otel.name = format!("execute_tool {}", tool.name),
            otel.kind = "internal",
            otel.status_code = Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = tool.name(),
            "gen_ai.tool.type" = "function",
            gen_ai.tool.description = tool.description.lines().next(),
            gen_ai.tool.call.id = context.call_id().map(|id| excerpt(id, LONGEST_ID)),
            "error.type" = Empty,
            trace_id = context.trace_id(),
            caller,
            tenant,
            conversions = Empty,
        );
        tracing::info!(target: "funccall", parent: &span, tool = tool.name(), caller, tenant, trace_id = context.trace_id(), "tool call started");
        self.span.insert(span).clone()
    }

    /// Completes `result`, and returns the audit event to write.
    #[inline]
    pub(crate) fn finish(
        &mut self,
        result: &mut Result<Output, ToolError>,
    ) -> Option<Box<AuditEvent>> {
        self.is_reported = true;
        let context = self.run.call.context;
        let duration = context.arrived().elapsed();
        match result {
            Ok(output) => {
                (output.duration, output.attempts) = (duration, context.attempt());
                output.tokens_used = context.tokens_used();
            }
            Err(error) => self.complete(error),
        }
        self.report(AuditKind::Finished, Some(result), duration)
    }

    #[cold]
    fn complete(&self, error: &mut ToolError) {
        // Middleware may have given up on a call that is still queued.
        self.run.call.context.abandon();
        scrub(self.run, error, &self.call.arguments);
        error.mark_as_answer();
        if let Some(request) = error.approval_mut() {
            request.call = Some(self.call.clone());
        }
    }

    #[inline]
    fn report(
        &self,
        kind: AuditKind,
        result: Option<&Result<Output, ToolError>>,
        duration: Duration,
    ) -> Option<Box<AuditEvent>> {
        let report = Report { run: self.run, sent: &self.call.arguments, result, duration };
        self.run.observer.meters.count(report.outcome(), Some(duration));
        if LevelFilter::current() != LevelFilter::OFF {
            report.log(self.span.as_ref().unwrap_or(&Span::none()));
        }
        self.run.call.backends.audit.is_some().then(|| Box::new(report.event(kind)))
    }
}

impl Drop for Watch<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_reported {
            self.run.call.context.abandon();
            if let Some(event) =
                self.report(AuditKind::Cancelled, None, self.run.call.context.arrived().elapsed())
            {
                self.run.call.backends.audit_later(*event);
            }
        }
    }
}

/// Takes the call's secrets out of an error that the app's own code worded.
fn scrub(run: Run<'_>, error: &mut ToolError, sent: &str) {
    if matches!(error.guard(), None | Some(Guard::Check | Guard::Middleware)) {
        for text in
            [sent].into_iter().chain(run.call.context.accepted(sent).filter(|text| *text != sent))
        {
            run.call.tool.contract.scrub(error, text, &run.call.backends.settings);
        }
    }
}

/// The event that must be written before a write runs.
pub(crate) fn starting(run: Run<'_>, text: &str) -> AuditEvent {
    Report { run, sent: text, result: None, duration: run.call.context.arrived().elapsed() }
        .event(AuditKind::Starting)
}

/// Reports a call that ended after its caller had stopped waiting.
pub(crate) fn settled(run: Run<'_>, text: &str, mut result: Result<Output, ToolError>) {
    if let Err(error) = &mut result {
        scrub(run, error, text);
    }
    let report = Report {
        run,
        sent: text,
        result: Some(&result),
        duration: run.call.context.arrived().elapsed(),
    };
    report.log(&Span::current());
    run.call.backends.audit_later(report.event(AuditKind::Settled));
}

struct Report<'a> {
    run: Run<'a>,
    sent: &'a str,
    result: Option<&'a Result<Output, ToolError>>,
    duration: Duration,
}

impl Report<'_> {
    #[inline]
    fn outcome(&self) -> Outcome {
        match self.result {
            Some(Ok(output)) if output.is_replay => Outcome::Replay,
            Some(Ok(_)) => Outcome::Ok,
            Some(Err(error)) => Outcome::Error(error.code()),
            None => Outcome::Cancelled,
        }
    }

    fn error(&self) -> Option<&ToolError> {
        self.result?.as_ref().err()
    }

    /// Arguments that failed validation are never shown: a secret may sit under a misspelt key.
    fn arguments(&self) -> Option<String> {
        let (text, settings) =
            (self.run.call.context.accepted(self.sent)?, &self.run.call.backends.settings);
        if !self.run.observer.may_be_sensitive && is_plain(text) {
            return Some(text.into());
        }
        Some(self.run.call.tool.contract.redacted(text, settings))
    }

    fn log(&self, span: &Span) {
        let (context, outcome) = (self.run.call.context, self.outcome());
        if let Some(error_type) = outcome.error_type() {
            span.record("error.type", error_type).record("otel.status_code", "ERROR");
        }
        if let Some(conversions) = context.trail_so_far().and_then(|trail| trail.conversions.get())
        {
            span.record("conversions", conversions);
        }
        macro_rules! finished {
            ($level:ident) => {
                tracing::event!(
                    target: "funccall",
                    parent: span,
                    Level::$level,
                    tool = self.run.call.tool.name(),
                    caller = context.caller().id(),
                    tenant = context.caller().tenant(),
                    trace_id = context.trace_id(),
                    outcome = outcome.as_str(),
                    attempts = context.attempt(),
                    duration_ms = self.duration.as_micros() as f64 / 1000.0,
                    tokens_used = context.tokens_used(),
                    arguments = self.arguments().map(|json| tracing::field::display(excerpt(&json, LONGEST_TEXT))),
                    error = self.error().map(|error| excerpt(error.message(), LONGEST_TEXT)),
                    cause = self.error().and_then(ToolError::cause).map(|cause| excerpt(cause, LONGEST_TEXT)),
                    "tool call finished"
                )
            };
        }
        match outcome {
            Outcome::Error(ErrorCode::Internal | ErrorCode::OutcomeUnknown) => finished!(ERROR),
            Outcome::Error(_) => finished!(WARN),
            _ => finished!(INFO),
        }
    }

    fn event(&self, kind: AuditKind) -> AuditEvent {
        let (context, caller) = (self.run.call.context, self.run.call.context.caller());
        let mut event = AuditEvent::about(
            kind,
            Some(self.run.call.tool.name()),
            Some(caller.id()),
            caller.tenant(),
        );
        event.trace_id = Some(context.trace_id().into());
        event.call_id = context.call_id().map(|id| excerpt(id, LONGEST_ID));
        event.arguments = self.arguments();
        event.error = self.error().map(ToolError::code);
        event.guard = self.error().and_then(ToolError::guard);
        event.approver = context.trail_so_far().and_then(|trail| trail.approver.get().cloned());
        event.idempotency_key = context.idempotency_key().map(Into::into);
        event.replay = matches!(self.outcome(), Outcome::Replay);
        event.attempts = context.attempt();
        event.duration_us = self.duration.as_micros() as u64;
        event
    }
}
