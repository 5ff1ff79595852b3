//! How the console's requests slow with ten times the rows, and whether readers delay a write.
//! It starts PostgreSQL itself, so `initdb` and `postgres` must be on the path.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use common::servers::Server;
use common::{call, user};
use funccall::audit::{AuditEvent, AuditSink};
use funccall::console::Console;
use funccall::postgres::{PostgresOptions, PostgresStore};
use funccall::sqlite::SqliteStore;
use funccall::store::RecordStore;
use funccall::{ApprovalQuery, BoxError, Caller, Registry, ToolError, tool};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use serde_json::json;
use tokio::task::JoinSet;
use tower_service::Service;

const HOUR: Duration = Duration::from_secs(3600);
/// Between one reader's pages.
const PAUSE: Duration = Duration::from_millis(50);
const ROUNDS: usize = 21;
/// In each round.
const WRITES: usize = 50;

/// Refund an order.
#[tool(auth(signed_in), approval(by = "approve"))]
async fn refund(order: usize) -> usize {
    order
}

/// Close an account, which is rare.
#[tool(auth(signed_in), approval(by = "approve"))]
async fn close(order: usize) -> usize {
    order
}

/// Send money, at a bank that hangs up on every amount but one.
#[tool(auth(signed_in), idempotency(key = order, per = tenant))]
async fn wire(order: usize, cents: u64) -> Result<(), ToolError> {
    if cents == 1 { Ok(()) } else { Err(ToolError::outcome_unknown("The bank hung up.")) }
}

async fn send(registry: &Registry, tool: &str, cents: u64) -> Result<(), ToolError> {
    static ORDERS: AtomicUsize = AtomicUsize::new(0);
    let order = ORDERS.fetch_add(1, Relaxed);
    let arguments = match tool {
        "wire" => json!({"order": order, "cents": cents}),
        _ => json!({"order": order}),
    };
    let toolbox = registry.toolbox(&user(&order.to_string(), &[]));
    let toolbox = if tool == "close" { toolbox.with_jobs("chat") } else { toolbox };
    call(&toolbox, tool, arguments).await.map(drop)
}

fn boss() -> Caller {
    user(
        "boss",
        &["approve", "funccall:audit", "funccall:settle", "funccall:switch", "funccall:jobs"],
    )
}

/// Sixty rare events, and a hundred others that `copies` spreads over the last day.
async fn add_events(sink: &impl AuditSink) {
    let add = async |number: u32| {
        let time = SystemTime::now() - 23 * HOUR + Duration::from_secs(number.into());
        let name =
            if number < 60 { "rare" } else { ["refund", "wire", "close"][number as usize % 3] };
        let event: AuditEvent = serde_json::from_value(json!({
            "version": 1, "kind": "finished", "tenant": "acme", "tool": name, "caller": name,
            "time": chrono::DateTime::<chrono::Utc>::from(time), "call_id": number.to_string(),
            "arguments": json!({"order": if number < 60 { "rare" } else { "common" }}).to_string(),
            "error": number.is_multiple_of(20).then_some("forbidden"), "approver": (number < 60).then_some("rare"),
            "replay": false, "attempts": 1, "duration_us": 0, "count": 1,
        }))
        .unwrap();
        sink.record(&event).await.unwrap();
    };
    stream::iter(0..160).for_each_concurrent(160, add).await;
}

/// SQL that copies rows until there are 100,000 events, 9,000 requests and 540 unknown outcomes of
/// another tenant for each unit of `scale`. That is far quicker than making the calls, and the
/// triggers and indexes do the same work.
fn copies(scale: usize) -> String {
    let numbers = |count: usize| {
        format!(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
        )
    };
    format!(
        "{} INSERT INTO funccall_audit_v1 (time_ms, tenant, caller, tool, kind, outcome, call_key, calls, body, terms)
         SELECT time_ms + n * {}, tenant, caller, tool, kind, outcome, n || call_key, calls, body, terms
         FROM numbers, funccall_audit_v1 WHERE caller IN ('refund', 'wire', 'close') ORDER BY 1;
         {} INSERT INTO funccall_records_v2 (key, state, body, written_ms, expires_ms, tenant, caller, tool, approver, sort_key)
         SELECT key || n, state, body, written_ms, expires_ms, tenant, caller || '-' || n, tool, approver, 'z' || n || sort_key
         FROM numbers, funccall_records_v2 WHERE state = 'pending' AND tool = 'refund';
         {} INSERT INTO funccall_records_v2 (key, state, body, written_ms, expires_ms, tenant)
         SELECT key || n, state, body, written_ms, expires_ms, 'crowded'
         FROM numbers, funccall_records_v2 WHERE state = 'unknown';",
        numbers(1000 * scale),
        80_000 / scale,
        numbers(90 * scale), numbers(9 * scale)
    )
}

/// Beside the copies: 60 each of unknown outcomes, jobs, and requests for a rare tool.
async fn seeded(store: &(impl RecordStore + AuditSink + Clone)) -> Registry {
    let builder = Registry::builder().tools(funccall::tools!()).store(store.clone());
    let registry = builder.store_timeout(HOUR).build().unwrap();
    add_events(store).await;
    for (tool, count) in [("wire", 60), ("refund", 100), ("close", 60)] {
        let add = async |_| assert!(!send(&registry, tool, 2).await.unwrap_err().is_retryable());
        stream::iter(0..count).for_each_concurrent(8, add).await;
    }
    registry.drain().await;
    registry
}

#[derive(Clone, Copy, Debug)]
enum Request {
    /// A page's address, and a text that it must have.
    Page(&'static str, &'static str),
    OneCall,
    NewHeldCall,
    UnknownOutcomesOfATenantWithNone,
    ApprovalsOfAUserWhoMayDecideNone,
    Write,
}

const ACTIVITY: Request = Request::Page("screen=activity", "<svg");
const SEARCH: Request = Request::Page("screen=activity&value=common", "common&quot;");
const REQUESTS: [Request; 17] = [
    Request::Page("screen=approvals", "do=approve"),
    Request::Page("screen=approvals&tool=close", "do=approve"),
    Request::Page("screen=jobs", "do=cancel"),
    Request::Page("screen=outcomes", "do=free"),
    Request::Page("screen=tools", "median"),
    ACTIVITY,
    Request::Page("screen=activity&outcome=refused", "Refused</span>"),
    Request::Page("screen=activity&caller=rare", "rare&quot;"),
    Request::Page("screen=activity&tool=rare", "rare&quot;"),
    Request::Page("screen=activity&by=rare", "rare&quot;"),
    Request::Page("screen=activity&value=rare", "rare&quot;"),
    SEARCH,
    Request::Page("screen=activity&value=rare&download=csv", "rare"),
    Request::OneCall,
    Request::NewHeldCall,
    Request::UnknownOutcomesOfATenantWithNone,
    Request::ApprovalsOfAUserWhoMayDecideNone,
];

async fn open(registry: &Registry, query: &str, expected: &str) {
    let mut console = Console::new(registry, |_| async { Ok(Some(boss())) });
    let request = http::Request::get(format!("/?{query}")).body(String::new()).unwrap();
    let body = console.call(request).await.unwrap().collect().await.unwrap().to_bytes();
    assert!(String::from_utf8_lossy(&body).contains(expected), "{query}");
}

async fn time(registry: &Registry, request: Request) -> Result<Duration, ToolError> {
    let mut start = Instant::now();
    match request {
        Request::Page(query, expected) => open(registry, query, expected).await,
        Request::OneCall => {
            let first = registry.approvals_page(&ApprovalQuery::new().with_limit(1)).await?;
            start = Instant::now();
            open(registry, &format!("call={}", first.items()[0].id()), "History").await;
        }
        Request::NewHeldCall => {
            assert!(send(registry, "refund", 0).await.unwrap_err().approval().is_some())
        }
        Request::UnknownOutcomesOfATenantWithNone => {
            let controls = registry.controls(&boss().with_tenant("other"));
            assert!(controls.unknown_outcomes().await?.is_empty());
        }
        Request::ApprovalsOfAUserWhoMayDecideNone => {
            let clerk = registry.toolbox(&user("clerk", &[]));
            assert!(clerk.approvals_page(&ApprovalQuery::new()).await?.items().is_empty());
        }
        Request::Write => send(registry, "wire", 1).await?,
    }
    Ok(start.elapsed())
}

/// The registries take turns, so that a busy machine slows them alike.
async fn medians<const N: usize>(registries: [&Registry; N], request: Request) -> [Duration; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (registry, times) in registries.iter().zip(&mut times) {
            times.push(time(registry, request).await.unwrap());
        }
    }
    times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1)
}

async fn compare(name: &str, registries: [&Registry; 2]) {
    for request in REQUESTS {
        let [few, many] = medians(registries, request).await;
        let ratio = many.div_duration_f64(few);
        println!("| {name} | {request:?} | {few:.2?} | {many:.2?} | {ratio:.2}× |");
    }

    // Readers of the other database take as much of the processor, and share nothing else.
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for (read, times) in [None, Some(0), Some(1)].into_iter().zip(&mut times) {
            let mut readers = JoinSet::new();
            for request in [ACTIVITY, SEARCH, ACTIVITY, SEARCH] {
                read.map(|at| readers.spawn(keep_reading(registries[at].clone(), request)));
            }
            for _ in 0..WRITES {
                times.push(time(registries[1], Request::Write).await.unwrap());
            }
            readers.shutdown().await;
        }
    }
    for (beside, mut times) in ["nothing", "readers of the other", "readers"].iter().zip(times) {
        times.sort_unstable();
        let [median, slow] = [50, 99].map(|share| times[times.len() * share / 100]);
        println!("{name}: beside {beside}, a write takes {median:.2?}, and one in 100 {slow:.2?}");
    }
}

async fn keep_reading(registry: Registry, request: Request) {
    while time(&registry, request).await.is_ok() {
        tokio::time::sleep(PAUSE).await;
    }
}

async fn on_sqlite(path: &Path, scale: usize) -> Result<Registry, BoxError> {
    let registry = seeded(&SqliteStore::open(path).await?).await;
    let pool = sqlx::SqlitePool::connect(&path.to_string_lossy()).await?;
    let script =
        format!("PRAGMA cache_size = -500000; {} PRAGMA wal_checkpoint(TRUNCATE);", copies(scale));
    sqlx::raw_sql(sqlx::AssertSqlSafe(script)).execute(&pool).await?;
    Ok(registry)
}

async fn on_postgres(server: &Server, scale: usize) -> Result<Registry, BoxError> {
    let registry = seeded(
        &PostgresStore::connect_with(&PostgresOptions::new(server.url()).max_wait(HOUR)).await?,
    )
    .await;
    // Autovacuum would have got to a table that grew so.
    server.client(&[
        "-v",
        "ON_ERROR_STOP=1",
        "-c",
        &copies(scale),
        "-c",
        "VACUUM ANALYZE",
        "-c",
        "CHECKPOINT",
    ]);
    Ok(registry)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    println!("| Store | Request | A tenth of the rows | All | Ratio |");
    let folder = tempfile::tempdir()?;
    let (small, large) = (folder.path().join("small"), folder.path().join("large"));
    compare("SQLite", [&on_sqlite(&small, 1).await?, &on_sqlite(&large, 10).await?]).await;

    let (small, large) = (Server::postgres(), Server::postgres());
    compare("PostgreSQL", [&on_postgres(&small, 1).await?, &on_postgres(&large, 10).await?]).await;
    Ok(())
}
