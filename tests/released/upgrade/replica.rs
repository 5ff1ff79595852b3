// One app, which `main.rs` compiles twice: `library` is the released funccall, or today's.

use library::{Call, Caller, Registry, State, ToolError, Toolbox};
use serde_json::Value;

use crate::common::{Runs, ms};
use crate::{App, Invoice, Outcome};

/// Returns how many runs there have been. A payment of nothing ends with its outcome unknown.
async fn transfer(runs: &Runs, invoice: Invoice) -> Result<usize, ToolError> {
    let count = runs.note(invoice.id);
    tokio::time::sleep(ms(10)).await;
    if invoice.cents == 0 { Err(ToolError::internal("the bank hung up")) } else { Ok(count) }
}

mod plain {
    use super::*;

    /// Pay an invoice.
    #[library::tool(crate = library, auth, idempotency(key = invoice.id, per = tenant))]
    async fn pay(
        State(runs): State<Runs>,
        #[serde(flatten)] invoice: Invoice,
    ) -> Result<usize, ToolError> {
        transfer(&runs, invoice).await
    }

    /// Close an account.
    #[library::tool(crate = library, auth, destructive, approval(by = "approve"))]
    async fn close(State(runs): State<Runs>, account: u8, note: Option<String>) -> u8 {
        runs.note(note);
        account
    }

    /// Look something up.
    #[library::tool(
        crate = library,
        public,
        read_only,
        rate_limit = "10/s",
        retry,
        timeout = "2s",
        concurrency = 2
    )]
    async fn search(words: Vec<String>) -> usize {
        words.len()
    }

    /// Spend some money.
    #[library::tool(crate = library, auth = "spend", budget("700/day", cost = cents))]
    async fn spend(cents: u64) -> u64 {
        cents
    }

    pub fn tools() -> library::Tools {
        library::tools!(self)
    }
}

mod with_pin {
    use super::*;

    /// Pay an invoice.
    #[library::tool(crate = library, auth, idempotency(key = invoice.id, per = tenant))]
    async fn pay(
        State(runs): State<Runs>,
        #[serde(flatten)] invoice: Invoice,
        #[secret] pin: Option<String>,
    ) -> Result<usize, ToolError> {
        drop(pin);
        transfer(&runs, invoice).await
    }

    /// Close an account.
    #[library::tool(crate = library, auth, destructive, approval(by = "approve"))]
    async fn close(
        State(runs): State<Runs>,
        account: u8,
        note: Option<String>,
        #[secret] pin: Option<String>,
    ) -> u8 {
        runs.note(note.or(pin));
        account
    }

    pub fn tools() -> library::Tools {
        library::tools!(self)
    }
}

pub struct Replica {
    pub registry: Registry,
}

impl Replica {
    /// `store` is the URL of a PostgreSQL server, or the path of a SQLite file.
    pub async fn start(store: &str, app: App, runs: &Runs) -> Self {
        let tools = match app {
            App::Plain => plain::tools(),
            App::WithPin => with_pin::tools(),
        };
        let builder = Registry::builder()
            .tools(tools)
            .state(runs.clone())
            .digest_key("sixteen bytes ok")
            .store_timeout(ms(30_000));
        let builder = if store.starts_with("postgres://") {
            builder.record_store(library::postgres::PostgresRecords::connect(store).await.unwrap())
        } else {
            builder.record_store(library::sqlite::SqliteRecords::open(store).await.unwrap())
        };
        Self { registry: builder.build().unwrap() }
    }

    fn toolbox(&self, id: &str) -> Toolbox {
        let caller = Caller::new(id).with_tenant("acme");
        self.registry.toolbox(&caller.with_permissions(["pay", "close", "approve"]))
    }

    pub async fn call(&self, tool: &str, arguments: &Value) -> Outcome {
        match self.toolbox("alice").call(Call::new(tool, arguments.to_string())).await {
            Ok(output) if output.is_replay() => Outcome::Replayed(output.json().into()),
            Ok(output) => Outcome::Ran(output.json().into()),
            Err(error) => match error.approval() {
                Some(request) => Outcome::Held(request.id().into()),
                None => Outcome::Refused(error.code().to_string()),
            },
        }
    }

    pub async fn approve(&self, request: &str) {
        self.toolbox("supervisor").approve(request).await.unwrap();
    }

    pub async fn reject(&self, request: &str) {
        self.toolbox("supervisor").reject(request, "Not today.").await.unwrap();
    }
}
