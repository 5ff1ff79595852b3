//! A tool that ends as it is told to, operators, and a store that can fail.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use funccall::store::{MemoryRecords, Overloaded, Record, RecordStore};
use funccall::{
    BoxError, Caller, Controls, DynamicTool, DynamicToolBuilder, Registry, RegistryBuilder,
    ToolError, Toolbox,
};
use serde_json::{Value, json};

use crate::common::*;

pub const ALL_POWERS: [&str; 4] =
    ["funccall:switch", "funccall:plan", "funccall:settle", "funccall:audit"];

/// It waits for `ms`, and ends as `end` says. A success is the number of its run.
pub fn scripted(name: &str, runs: &Runs) -> DynamicToolBuilder {
    let properties = json!({"end": {}, "ms": {}, "id": {}, "cents": {"type": "integer"}});
    let (schema, runs) = (json!({"type": "object", "properties": properties}), runs.clone());
    let tool = DynamicTool::builder(name, "Do as told.", schema, move |_, told: Value| {
        let run = runs.note(told.clone());
        async move {
            if let Some(millis) = told["ms"].as_u64() {
                tokio::time::sleep(ms(millis)).await;
            }
            match told["end"].as_str() {
                Some("transient") => Err(ToolError::transient("502")),
                Some("internal") => Err(ToolError::internal("a bug")),
                Some("unknown") => Err(ToolError::outcome_unknown("The bank hung up.")),
                Some("failed") => Err(ToolError::failed("No.")),
                Some("panic") => std::panic::resume_unwind(Box::new("a bug")),
                Some("large") => Ok(json!("x".repeat(2000))),
                _ => Ok(json!(run)),
            }
        }
    });
    tool.access(funccall::Access::signed_in())
}

/// `refund` and `status` have the tag `orders`. `weather` is public.
pub fn shop(runs: &Runs) -> RegistryBuilder {
    Registry::builder()
        .tool(scripted("refund", runs).tags(["orders"]).build())
        .tool(scripted("status", runs).tags(["orders"]).read_only().build())
        .tool(echo("weather", json!({"type": "object"}), runs).public().read_only().build())
}

pub fn with_tool(tool: DynamicToolBuilder) -> Registry {
    Registry::builder().tool(tool.build()).build().unwrap()
}

/// An operator with every power and no tenant.
pub fn olga(registry: &Registry) -> Controls {
    registry.controls(&Caller::new("olga").with_permissions(ALL_POWERS))
}

pub fn operator_of(tenant: &str, registry: &Registry) -> Controls {
    registry.controls(&Caller::new("otto").with_tenant(tenant).with_permissions(ALL_POWERS))
}

pub fn member(id: &str, tenant: &str, registry: &Registry) -> Toolbox {
    registry.toolbox(&Caller::new(id).with_tenant(tenant))
}

pub async fn listed(toolbox: &Toolbox) -> String {
    let tools = toolbox.list().await.unwrap();
    tools.iter().map(|tool| tool.name()).collect::<Vec<_>>().join(" ")
}

/// How many of `calls` calls in a row succeed.
pub async fn admitted(toolbox: &Toolbox, tool: &str, calls: usize) -> usize {
    let mut admitted = 0;
    for _ in 0..calls {
        admitted += usize::from(code(toolbox, tool, "{}").await.is_ok());
    }
    admitted
}

#[derive(Clone, Copy, Default)]
pub enum Mood {
    #[default]
    Well,
    Down,
    Hung,
    /// A read finds what was there when it began, and answers this many milliseconds later.
    SlowToRead(u64),
    /// A write lands after a minute less a second.
    SlowToWrite,
    /// A write lands, and its answer is lost.
    LosesAnswers,
    Full,
}

#[derive(Clone, Default)]
pub struct Store {
    pub records: MemoryRecords,
    mood: Arc<Mutex<Mood>>,
    reads: Arc<AtomicUsize>,
}

impl Store {
    pub fn turn(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }

    pub fn reads(&self) -> usize {
        self.reads.load(SeqCst)
    }

    async fn mood(&self) -> Result<Mood, BoxError> {
        // Lets another call in between any two operations.
        tokio::task::yield_now().await;
        let mood = *self.mood.lock().unwrap();
        match mood {
            Mood::Down => Err("connection refused".into()),
            Mood::Hung => std::future::pending().await,
            mood => Ok(mood),
        }
    }
}

impl RecordStore for Store {
    async fn read(&self, key: &str) -> Result<Option<Record>, BoxError> {
        self.reads.fetch_add(1, SeqCst);
        let (mood, found) = (self.mood().await?, self.records.read(key).await);
        if let Mood::SlowToRead(millis) = mood {
            tokio::time::sleep(ms(millis)).await;
        }
        found
    }

    async fn replace(
        &self,
        key: &str,
        expected: Option<&str>,
        new: Option<&Record>,
    ) -> Result<bool, BoxError> {
        let mood = self.mood().await?;
        match mood {
            Mood::Full => return Err(Box::new(Overloaded::new("full"))),
            Mood::SlowToWrite => tokio::time::sleep(ms(59_000)).await,
            _ => {}
        }
        let answer = self.records.replace(key, expected, new).await;
        if matches!(mood, Mood::LosesAnswers) { Err("connection reset".into()) } else { answer }
    }

    async fn list(&self, state: &str) -> Result<Vec<Record>, BoxError> {
        self.mood().await?;
        self.records.list(state).await
    }
}
