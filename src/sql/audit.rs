//! The audit table, and the statements on it that both databases take.
//!
//! `body` is the event, as `JsonLines` would write it. The other columns only serve to find it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::text::{Sql, millis_since_1970};
use crate::audit::{AuditEvent, AuditKind, AuditQuery, OutcomeCount};
use crate::{BoxError, ErrorCode, Page, ToolError};

/// PostgreSQL refuses a row whose index entry is longer than about 2,700 bytes.
const LONGEST_LABEL: usize = 256;
const OK: &str = "ok";

/// The time, as the index over all tenants has it. A tenant's query says `time_ms`, so that no
/// planner can choose this index for it, and wade through the other tenants' rows.
const ANY_TENANTS_TIME: &str = "(time_ms + 0)";

/// `id` is the type of a key that counts up.
pub(crate) fn create(id: &str) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS funccall_audit_v1 (
            id {id},
            time_ms BIGINT NOT NULL,
            tenant TEXT NOT NULL,
            caller TEXT,
            tool TEXT,
            kind TEXT NOT NULL,
            outcome TEXT,
            call_key TEXT NOT NULL,
            calls BIGINT NOT NULL,
            body TEXT NOT NULL
        );
        CREATE INDEX IF NOT EXISTS funccall_audit_v1_time ON funccall_audit_v1 ({ANY_TENANTS_TIME}, id);
        CREATE INDEX IF NOT EXISTS funccall_audit_v1_tenant ON funccall_audit_v1 (tenant, time_ms, id);
        CREATE INDEX IF NOT EXISTS funccall_audit_v1_caller ON funccall_audit_v1 (tenant, caller, time_ms, id);
        CREATE INDEX IF NOT EXISTS funccall_audit_v1_call ON funccall_audit_v1 (call_key);"
    )
}

/// An event's columns, as a JSON array in the order of [`insert`].
pub(crate) fn row(event: &AuditEvent) -> Result<String, BoxError> {
    let row = json!([
        millis_since_1970(event.time()),
        label(event.tenant().unwrap_or("")),
        event.caller().map(label),
        event.tool().map(label),
        kind_name(event.kind()),
        event.outcome().map(outcome_name),
        label(&event.call_key()),
        event.count(),
        serde_json::to_string(event)?,
    ]);
    Ok(row.to_string())
}

/// `elements` is the database's function from a JSON array to rows with a column `value`.
pub(crate) fn insert(elements: fn(&str) -> String, rows: &[String]) -> Sql {
    let mut sql = Sql::default();
    let rows = elements(&sql.text_value(format!("[{}]", rows.join(","))));
    sql.with_text(format!(
        "INSERT INTO funccall_audit_v1 (time_ms, tenant, caller, tool, kind, outcome, call_key, calls, body) \
         SELECT CAST(value ->> 0 AS BIGINT), value ->> 1, value ->> 2, value ->> 3, value ->> 4, \
                value ->> 5, value ->> 6, CAST(value ->> 7 AS BIGINT), value ->> 8 \
         FROM {rows}"
    ))
}

/// One batch, so that no write waits long behind it.
pub(crate) fn remove_older_than(age: Duration) -> Sql {
    let mut sql = Sql::default();
    let oldest = SystemTime::now().checked_sub(age).map_or(0, millis_since_1970);
    let oldest = sql.integer_value(oldest);
    sql.with_text(format!(
        "DELETE FROM funccall_audit_v1 WHERE id IN (SELECT id FROM funccall_audit_v1 \
         WHERE {ANY_TENANTS_TIME} < {oldest} ORDER BY {ANY_TENANTS_TIME} LIMIT 1000)"
    ))
}

/// A row that [`select`] gives.
pub(crate) struct Found {
    pub(crate) time_ms: i64,
    pub(crate) id: i64,
    pub(crate) body: String,
}

/// It asks for one row more than a page, which shows whether there is a next.
pub(crate) fn select(query: &AuditQuery) -> Result<Sql, BoxError> {
    let (mut sql, time) = (Sql::default(), time_column(query));
    let mut conditions = conditions(query, &mut sql);
    if let Some(cursor) = query.cursor() {
        let numbers = cursor.split_once('-').map(|(time, id)| [time, id].map(str::parse::<i64>));
        let Some([Ok(last_time), Ok(last_id)]) = numbers else {
            return Err(
                ToolError::invalid_arguments("This cursor did not come from a page.").into()
            );
        };
        let (last_time, last_id) = (sql.integer_value(last_time), sql.integer_value(last_id));
        conditions +=
            &format!(" AND {time} <= {last_time} AND ({time} < {last_time} OR id < {last_id})");
    }
    let limit = sql.integer_value(query.limit() + 1);
    Ok(sql.with_text(format!(
        "SELECT time_ms, id, body FROM funccall_audit_v1 WHERE {conditions} \
         ORDER BY {time} DESC, id DESC LIMIT {limit}"
    )))
}

pub(crate) fn page(query: &AuditQuery, mut rows: Vec<Found>) -> Page<AuditEvent> {
    let has_more = rows.len() > query.limit();
    rows.truncate(query.limit());
    let next = rows.last().filter(|_| has_more).map(|last| format!("{}-{}", last.time_ms, last.id));
    // During an upgrade, a newer replica's event must not hide all the others.
    let events: Vec<_> =
        rows.iter().filter_map(|row| serde_json::from_str(&row.body).ok()).collect();
    if events.len() < rows.len() {
        let count = rows.len() - events.len();
        tracing::error!(target: "funccall", count, "unreadable audit events are left out of a page");
    }
    Page::new(events, next)
}

/// Its rows are what [`outcome_count`] takes.
pub(crate) fn count(query: &AuditQuery, step: Duration) -> Sql {
    let mut sql = Sql::default();
    let conditions = conditions(query, &mut sql);
    let step = sql.integer_value(step.as_millis().max(1));
    sql.with_text(format!(
        "SELECT time_ms / {step} * {step}, outcome, CAST(sum(calls) AS BIGINT) FROM funccall_audit_v1 \
         WHERE {conditions} AND kind = 'finished' GROUP BY 1, 2 ORDER BY 1, 2"
    ))
}

/// It is `None` for an outcome that only a later release knows.
pub(crate) fn outcome_count(start_ms: i64, outcome: String, calls: i64) -> Option<OutcomeCount> {
    let outcome =
        if outcome == OK { Ok(()) } else { Err(serde_json::from_value(outcome.into()).ok()?) };
    let start = UNIX_EPOCH.checked_add(Duration::from_millis(start_ms.try_into().ok()?))?;
    Some(OutcomeCount::new(start, outcome, calls.try_into().ok()?))
}

fn conditions(query: &AuditQuery, sql: &mut Sql) -> String {
    // One call has few events, so its index is the best. The expression rules out the tenant's.
    let tenant = if query.call_key().is_some() { "tenant || ''" } else { "tenant" };
    let wanted = [
        (tenant, query.tenant().map(label)),
        ("caller", query.caller().map(label)),
        ("tool", query.tool().map(label)),
        ("kind", query.kind().map(kind_name)),
        ("outcome", query.outcome().map(|outcome| outcome_name(outcome).into())),
        ("call_key", query.call_key().map(label)),
    ];
    let mut conditions = vec!["true".to_owned()];
    for (column, value) in wanted {
        conditions.extend(value.map(|value| format!("{column} = {}", sql.text_value(value))));
    }
    for (comparison, time) in [(">=", query.since()), ("<", query.until())] {
        let Some(time) = time else { continue };
        let time = sql.integer_value(millis_since_1970(time));
        conditions.push(format!("{} {comparison} {time}", time_column(query)));
    }
    conditions.join(" AND ")
}

fn time_column(query: &AuditQuery) -> &'static str {
    let has_own_index = query.tenant().is_some() || query.call_key().is_some();
    if has_own_index { "time_ms" } else { ANY_TENANTS_TIME }
}

/// A name as its column holds it: itself, or a digest if a database could refuse it.
fn label(name: &str) -> String {
    if name.len() <= LONGEST_LABEL && !name.contains('\0') && !name.starts_with("sha256:") {
        return name.into();
    }
    let digest: String = Sha256::digest(name).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digest}")
}

fn kind_name(kind: AuditKind) -> String {
    match json!(kind) {
        Value::String(name) => name,
        other => other.to_string(),
    }
}

fn outcome_name(outcome: Result<(), ErrorCode>) -> &'static str {
    outcome.map_or_else(ErrorCode::as_str, |()| OK)
}
