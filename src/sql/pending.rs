//! The statements on waiting requests.
//!
//! They read a request's members out of its body, through indexes on those expressions. So the
//! table has no new column, and the requests of a replica that knows no indexes are in them too.

use serde_json::Value;

use super::Sql;
use crate::ApprovalQuery;

pub(crate) const BY_TENANT: &str = "funccall_records_v1_pending_tenant";
pub(crate) const BY_CALLER: &str = "funccall_records_v1_pending_caller";

/// One database's expressions. An index serves only the very expression that it was made on, so
/// a change to one of these needs new names for the indexes.
pub(crate) struct Dialect {
    pub(crate) is_pending: &'static str,
    pub(crate) now_ms: &'static str,
    pub(crate) tenant: &'static str,
    pub(crate) caller: &'static str,
    pub(crate) tool: &'static str,
    pub(crate) position: &'static str,
    /// Turns one of the three members, or a parameter, into what is compared.
    pub(crate) comparable: fn(member: &str) -> String,
    /// Turns a parameter that holds JSON into the form of a member.
    pub(crate) as_member: fn(parameter: &str) -> String,
    /// What follows the table's name to make the database use an index.
    pub(crate) hint: fn(index: &str) -> String,
}

impl Dialect {
    pub(crate) fn create_indexes(&self) -> String {
        let Self { is_pending, position, .. } = self;
        let [tenant, caller] = [self.tenant, self.caller].map(self.comparable);
        format!(
            "CREATE INDEX IF NOT EXISTS {BY_TENANT} ON funccall_records_v1 \
             (({tenant}), ({position})) WHERE {is_pending}; \
             CREATE INDEX IF NOT EXISTS {BY_CALLER} ON funccall_records_v1 \
             (({tenant}), ({caller}), ({position})) WHERE {is_pending};"
        )
    }

    pub(crate) fn list(&self, query: &ApprovalQuery) -> Sql {
        let (Self { now_ms, position, .. }, mut sql) = (self, Sql::default());
        let (rows, limit) = (self.rows(query, &mut sql), sql.integer_value(query.limit()));
        sql.with_text(format!(
            "SELECT state, body, {now_ms} - written_ms AS age_ms, expires_ms - {now_ms} AS left_ms \
             FROM {rows} ORDER BY {position} LIMIT {limit}"
        ))
    }

    pub(crate) fn count(&self, query: &ApprovalQuery) -> Sql {
        let mut sql = Sql::default();
        let (rows, limit) = (self.rows(query, &mut sql), sql.integer_value(query.limit()));
        sql.with_text(format!("SELECT count(*) FROM (SELECT 1 FROM {rows} LIMIT {limit}) AS found"))
    }

    fn rows(&self, query: &ApprovalQuery, sql: &mut Sql) -> String {
        let Self { is_pending, now_ms, position, comparable, as_member, .. } = self;
        let hint = match (query.tenant(), query.caller()) {
            (Some(_), Some(_)) => (self.hint)(BY_CALLER),
            (Some(_), None) => (self.hint)(BY_TENANT),
            (None, _) => String::new(),
        };
        let mut rows = format!(
            "funccall_records_v1 {hint} \
             WHERE {is_pending} AND (expires_ms IS NULL OR expires_ms > {now_ms})"
        );
        let tenant =
            query.tenant().map(|name| if name.is_empty() { Value::Null } else { name.into() });
        let wanted = [
            (self.tenant, tenant),
            (self.caller, query.caller().map(Value::from)),
            (self.tool, query.tool().map(Value::from)),
        ];
        for (member, value) in wanted {
            let Some(value) = value else { continue };
            let value = as_member(&sql.text_value(value.to_string()));
            rows += &format!(" AND {} = {}", comparable(member), comparable(&value));
        }
        if let Some(cursor) = query.cursor() {
            rows += &format!(" AND {position} > {}", sql.text_value(cursor.into()));
        }
        rows
    }
}
