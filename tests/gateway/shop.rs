//! An MCP server on loopback, for a gateway to stand in front of.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use funccall::mcp::{Auth, Http, Server};
use funccall::{DynamicTool, Registry, ToolError};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::common::*;

pub const KEY: &str = "marker-shop-key-0123456789";

pub struct Shop {
    pub url: String,
    pub registry: Registry,
    /// The arguments of each `pay` and `wait`.
    pub runs: Runs,
    /// Each permit lets one `wait` end.
    pub release: Arc<Semaphore>,
    pub is_down: Arc<AtomicBool>,
    _runtime: tokio::runtime::Runtime,
}

impl Shop {
    pub fn start() -> Self {
        let (runs, release) = (Runs::default(), Arc::new(Semaphore::new(0)));
        let payment = json!({"type": "object", "properties": {
            "order": {"type": "string"}, "cents": {"type": "integer"}, "owner": {"type": "string"}, "kind": {},
        }});
        let (noted, permits, none) = (runs.clone(), release.clone(), json!({"type": "object"}));
        let wait = DynamicTool::builder("wait", "Wait.", none.clone(), move |_, arguments| {
            noted.note(arguments);
            let permits = permits.clone();
            async move {
                permits.acquire().await.unwrap().forget();
                Ok("waited")
            }
        });
        let stock =
            DynamicTool::builder("stock", "Count.", none.clone(), async |_, _| Ok("3 left"));
        let refuse = DynamicTool::builder("refuse", "Fail.", none, async |_, _| {
            Err::<(), _>(ToolError::failed(format!("the key {KEY} has expired")))
        });
        let tools = [
            echo("pay", payment, &runs).public(),
            wait.public(),
            stock.public().read_only(),
            refuse.public(),
        ];
        let registry = Registry::builder().build().unwrap();
        registry.replace_all(tools.map(|tool| tool.build())).unwrap();

        let is_down = Arc::new(AtomicBool::new(false));
        let down = is_down.clone();
        let gate = move |mut request: Request, next: Next| {
            let key = request.headers_mut().remove("x-key");
            let is_let_in = !down.load(SeqCst) && key.as_ref().is_some_and(|key| key == KEY);
            async move {
                match is_let_in {
                    true => next.run(request).await,
                    false => (StatusCode::SERVICE_UNAVAILABLE, format!("no service for {key:?}"))
                        .into_response(),
                }
            }
        };
        let service = Server::new(registry.clone(), "shop", "1").http(Http::new(Auth::anonymous()));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let address = runtime.block_on(serve(
            axum::Router::new().route_service("/mcp", service).layer(from_fn(gate)),
        ));
        Self {
            url: format!("http://{address}/mcp"),
            registry,
            runs,
            release,
            is_down,
            _runtime: runtime,
        }
    }

    pub fn put(&self, name: &str, description: &str) {
        let tool = DynamicTool::builder(
            name,
            description,
            json!({"type": "object"}),
            async |_, _: Value| Ok("new"),
        );
        self.registry.replace(tool.public().build()).unwrap();
    }
}
