//! How PostgreSQL finds waiting requests.
//!
//! Its JSON types refuse `\u0000`, and an index refuses a long entry. Either would fail the write
//! of a request, on older replicas too. So members are cut out of the body as text, and hashed.
//! That is exact, since a quote within a JSON string is always escaped.

use super::pool::Pool;
use crate::sql::pending::{BY_CALLER, Dialect};

pub(super) const PENDING: Dialect = Dialect {
    is_pending: "state = 'pending'",
    now_ms: "(SELECT CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT))",
    tool: r#"split_part(split_part(body, ',"tool":', 2), ',"caller":', 1)"#,
    caller: r#"split_part(split_part(body, ',"caller":', 2), ',"tenant":', 1)"#,
    tenant: r#"split_part(split_part(body, ',"tenant":', 2), ',"arguments":', 1)"#,
    position: r#"(split_part(split_part(body, ',"expires_at":"', 2), '"', 1) || split_part(split_part(body, ',"id":"', 2), '"', 1)) COLLATE "C""#,
    // An index cannot use `convert_to`, so the bytes come from `decode`, with backslashes doubled.
    comparable: |text| {
        format!("sha256(decode(replace({text}, chr(92), chr(92) || chr(92)), 'escape'))")
    },
    as_member: |parameter| parameter.into(),
    hint: |_| String::new(),
};

/// The queries are right without the indexes, so a role that may not make them still starts.
pub(super) async fn create_indexes(pool: &Pool) {
    let statements = PENDING.create_indexes();
    // Writes wait while an index is built, and also while it waits for its lock.
    let bounded =
        format!("SET LOCAL lock_timeout = '1s'; SET LOCAL statement_timeout = '2s'; {statements}");
    if let Err(error) = pool.create_table(BY_CALLER, &bounded).await {
        tracing::warn!(
            target: "funccall",
            cause = %error,
            statements = %statements.replace("CREATE INDEX", "CREATE INDEX CONCURRENTLY"),
            "waiting approvals have no index, and are slow to list and count until the table's owner runs these"
        );
    }
}
