//! One call, from its request to what came of it. Every list and every decision leads here.

use std::collections::HashSet;
use std::time::SystemTime;

use funccall_core::audit::{AuditEvent, AuditKind};
use funccall_core::{ApprovalState, CallHistory, ErrorCode, JobState, ResultPreview, ToolError};
use http::StatusCode;
use maud::{Markup, html};

use super::activity::Summary;
use super::{approvals, changes, jobs, outcomes};
use crate::response::Refusal;
use crate::view::event::actor;
use crate::view::standing::{Standing, telling_event};
use crate::view::text::shown;
use crate::view::{arguments, parts, time};
use crate::visit::Visit;

pub(crate) async fn show(visit: &Visit, key: &str) -> Result<Markup, ToolError> {
    Ok(page(visit, &visit.controls.call(key).await?, None))
}

/// The call as it is now, with the form that was refused. The second of two people is told who was first.
pub(crate) async fn after_refusal(visit: &Visit, key: &str, refusal: &Refusal) -> Markup {
    let Ok(call) = visit.controls.call(key).await else { return parts::alert(&refusal.why) };
    let first = match visit.query.exact("do") {
        _ if refusal.status != StatusCode::CONFLICT => None,
        Some("resolve" | "free") => Deed::settling(&call),
        Some("cancel") => None,
        _ => Deed::decision(&call),
    };
    let why = first.map(|Deed { who, verb, when, .. }| {
        let when = when
            .map(|time| visit.clock.format(time, ", at %H:%M:%S %Z on %Y-%m-%d"))
            .unwrap_or_default();
        format!("This call was already {verb} by {who}{when}. Nothing was changed.")
    });
    page(visit, &call, Some(why.as_deref().unwrap_or(&refusal.why)))
}

/// What a person did about the call.
struct Deed<'a> {
    who: &'a str,
    verb: &'static str,
    when: Option<SystemTime>,
    reason: Option<&'a str>,
}

impl<'a> Deed<'a> {
    fn decision(call: &'a CallHistory) -> Option<Self> {
        if let Some(status) = call.approval() {
            let (who, verb) = match status.state() {
                ApprovalState::Pending => return None,
                ApprovalState::Withdrawn => {
                    // To cancel a job also withdraws its request, in the caller's name.
                    let cancelled = Self::in_trail(call, &[AuditKind::Finished]);
                    return cancelled.or_else(|| Self::in_trail(call, &[AuditKind::Withdrawn]));
                }
                ApprovalState::Edited => (status.decided_by()?, "changed and approved"),
                ApprovalState::Rejected => (status.decided_by()?, "rejected"),
                _ => (status.decided_by()?, "approved"),
            };
            return Some(Self { who, verb, when: call.decided_at(), reason: status.reason() });
        }
        Self::in_trail(call, &[AuditKind::Approved, AuditKind::Rejected])
    }

    fn settling(call: &'a CallHistory) -> Option<Self> {
        Self::in_trail(call, &[AuditKind::Resolved, AuditKind::Freed])
            .filter(|_| call.unknown_outcome().is_none())
    }

    fn in_trail(call: &'a CallHistory, kinds: &[AuditKind]) -> Option<Self> {
        call.events().iter().rev().filter(|event| kinds.contains(&event.kind())).find_map(|event| {
            let (who, verb) = match event.kind() {
                AuditKind::Approved if event.is_edited() => {
                    (event.approver()?, "changed and approved")
                }
                AuditKind::Approved => (event.approver()?, "approved"),
                AuditKind::Rejected => (event.approver()?, "rejected"),
                AuditKind::Withdrawn => (event.caller()?, "withdrawn"),
                AuditKind::Resolved => (event.operator().unwrap_or("the app"), "settled as done"),
                AuditKind::Freed => (event.operator().unwrap_or("the app"), "settled as not done"),
                _ => (event.operator()?, "cancelled"),
            };
            Some(Self { who, verb, when: Some(event.time()), reason: event.reason() })
        })
    }
}

/// What was called, from whichever record is still there.
struct Subject<'a> {
    tool: &'a str,
    caller: Option<&'a str>,
    tenant: Option<&'a str>,
    arguments: Option<&'a str>,
}

impl<'a> Subject<'a> {
    fn of(call: &'a CallHistory) -> Option<Self> {
        let (tool, caller, tenant, arguments) = if let Some(status) = call.approval() {
            let request = status.request();
            (
                request.tool(),
                request.caller(),
                request.tenant(),
                status.edited_arguments().unwrap_or(request.arguments()),
            )
        } else if let Some(unknown) = call.unknown_outcome() {
            (unknown.tool(), unknown.caller(), unknown.tenant(), unknown.arguments())
        } else if let Some(Summary { last, arguments, .. }) = Summary::of(call) {
            let tool = last.tool().unwrap_or("no such tool");
            return Some(Self { tool, caller: last.caller(), tenant: last.tenant(), arguments });
        } else {
            let job = call.job()?;
            (job.tool(), job.caller().id(), job.caller().tenant(), job.arguments())
        };
        Some(Self { tool, caller: Some(caller), tenant, arguments: Some(arguments) })
    }
}

fn page(visit: &Visit, call: &CallHistory, alert: Option<&str>) -> Markup {
    html! {
        p.back { a href=(visit.list_page().at_row(visit.row())) { "← Back to the list" } }
        @if let Some(why) = alert { (parts::alert(why)) }
        @if let Some((subject, standing)) = Subject::of(call).zip(Standing::of_call(call)) {
            @if alert.is_none() && is_about_to_change(call) { meta http-equiv="refresh" content="2"; }
            h1 { span.name { (shown(subject.tool)) } " " (standing.badge()) }
            @let tool = visit.registry.explain(subject.tool).unwrap_or_default();
            p.lead { (shown(tool.description().lines().next().unwrap_or(""))) }
            (status(visit, call, &standing, subject.tool))
            (card(visit, call, &subject))
            @if let Some(preview) = call.result() { h2.section { "Result" } (result(preview)) }
            @if !call.events().is_empty() { h2.section { "History" } (history(visit, call.events())) }
        } @else {
            (parts::empty("No such call", "It may be older than the audit trail keeps, or not yours to see."))
        }
    }
}

/// The page reloads itself only for a job's first moments, so that it holds still to be read.
fn is_about_to_change(call: &CallHistory) -> bool {
    let since = call.decided_at().and_then(|time| time.elapsed().ok());
    let is_under_way = |job: &funccall_core::Job| {
        matches!(job.state(), JobState::Ready | JobState::Running) && job.waiting_for().is_none()
    };
    call.job().is_some_and(is_under_way) && since.is_some_and(|since| since.as_secs() < 10)
}

fn status(visit: &Visit, call: &CallHistory, standing: &Standing, tool: &str) -> Markup {
    let last = telling_event(call.events());
    let is_kept_by_app =
        call.job().is_none() && last.is_some_and(|last| last.kind() == AuditKind::Approved);
    let is_held = last.is_some_and(|last| last.outcome() == Some(Err(ErrorCode::ApprovalRequired)));
    let is_open =
        call.job().is_some_and(|job| !job.state().is_finished() && job.state() != JobState::Held);
    html! {
        div class={ "notice " (standing.class()) } role="status" {
            strong { (standing.word) ". " } (parts::message(&standing.detail))
            @if is_kept_by_app { " It runs when the app sends it again, unless the approval has expired." }
            @if is_held && call.approval().is_none() { " Its request has expired." }
            @if last.is_some_and(|last| last.kind() == AuditKind::Freed) { " " (outcomes::after_freeing(visit, tool)) }
            @if is_open || is_kept_by_app { " " a href=(visit.call_page(call.key(), None)) { "Look again" } }
        }
    }
}

fn card(visit: &Visit, call: &CallHistory, subject: &Subject<'_>) -> Markup {
    let request = call.approval().map(|status| status.request());
    let waiting = request
        .filter(|_| call.approval().is_some_and(|status| status.state() == ApprovalState::Pending));
    let described = call.events().iter().find(|event| event.descriptions().next().is_some());
    let boxes = visit.open_form("review", call.key());
    html! {
        article.card {
            dl.facts {
                dt { "Called by" }
                dd {
                    @match subject.caller {
                        Some(caller) => { (parts::caller(visit, caller, subject.tenant)) }
                        None => { "several callers" }
                    }
                }
                @if let Some(request) = waiting {
                    (approvals::facts(visit, request))
                } @else if let Some(request) = request {
                    (approvals::descriptions(request.descriptions()))
                } @else if let Some(event) = described {
                    (approvals::descriptions(event.descriptions()))
                }
                @for (label, deed) in [("Decision", Deed::decision(call)), ("Outcome", Deed::settling(call))] {
                    @if let Some(Deed { who, verb, when, reason }) = deed {
                        dt { (label) }
                        dd { (verb) " by " (shown(who)) @if let Some(time) = when { ", " (visit.clock.relative(time)) } }
                        @if let Some(reason) = reason { dt { "Reason" } dd.text { (shown(reason)) } }
                    }
                }
                @if let Some(job) = call.job() { (jobs::facts(visit, job)) }
                @if let Some(unknown) = call.unknown_outcome() { (outcomes::facts(visit, unknown)) }
            }
            @if let Some(request) = waiting {
                (approvals::details(visit, request))
            } @else if let Some(json) = subject.arguments {
                (arguments::table(&visit.registry.redact(json)))
                @if request.is_none() && call.events().iter().any(AuditEvent::is_cut) {
                    p.small.muted { "The audit trail keeps only the start of long arguments." }
                }
            }
            @match (waiting.filter(|_| call.may_decide()), boxes) {
                (Some(request), Some(typed)) => { (changes::boxes(visit, request, typed)) }
                (Some(request), None) => { (approvals::actions(visit, request, None, true)) }
                (None, _) => { @if let Some(job) = call.job() { (jobs::cancel_form(visit, job, None)) } }
            }
            @if let Some(unknown) = call.unknown_outcome() { (outcomes::forms(visit, unknown, None)) }
        }
    }
}

fn result(preview: &ResultPreview) -> Markup {
    html! {
        article.card {
            @match preview.text() {
                Some(text) if !preview.is_cut() => { (arguments::text_or_table(text)) }
                Some(text) => {
                    p.small.muted { "It is long, so this is only its start." }
                    p.text.long tabindex="0" { (shown(text)) "…" }
                }
                None => {
                    p.muted { "It is not shown, since it may hold a secret that cannot be taken out." }
                }
            }
        }
    }
}

fn history(visit: &Visit, events: &[AuditEvent]) -> Markup {
    let mut traces = HashSet::new();
    html! {
        ol.card.steps {
            @for event in events {
                @let standing = Standing::of_event(event);
                li {
                    p {
                        (standing.badge())
                        @if let Some(person) = actor(event) { " by " (shown(person)) }
                        " " span.small.muted { (visit.clock.exact(event.time())) }
                    }
                    @if event.kind() != AuditKind::Approved && !standing.detail.is_empty() {
                        p.small { (parts::message(&standing.detail)) }
                    }
                    @if let Some(json) = event.arguments().filter(|_| event.is_edited()) { p.small { (arguments::summary(json)) } }
                    (facts(event, event.trace_id().filter(|id| traces.insert(*id))))
                }
            }
        }
    }
}

fn facts(event: &AuditEvent, new_trace: Option<&str>) -> Markup {
    let mut facts = Vec::new();
    if let Some(names) = event.held_for() {
        let names = Vec::from_iter(names).join(", ");
        facts.push("After untrusted content".to_owned());
        facts.extend((!names.is_empty()).then(|| format!("New values in {names}")));
    }
    if event.outcome().is_some() && event.attempts() > 0 {
        facts.push(format!("Took {}", time::rough(event.duration())));
    }
    facts.extend((event.attempts() > 1).then(|| format!("{} attempts", event.attempts())));
    facts.extend(new_trace.map(|id| format!("Trace {id}")));
    html! { @if !facts.is_empty() { p.small.muted { (shown(&facts.join(" · "))) } } }
}
