//! A server that notes each request, and small documents for it.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use funccall::openapi::{Api, ApiBuilder};
use funccall::{Access, DynamicToolBuilder, NeedsAccess, Registry, Toolbox};
use http::HeaderMap;
use serde_json::{Value, json};

use crate::common::*;

/// For an API that is never called.
pub const NOWHERE: &str = "http://127.0.0.1:1";

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// The path and the query, as they came.
    pub target: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| str::from_utf8(value.as_bytes()).unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Mock {
    pub async fn start() -> Self {
        Self::answering(|_| ([("content-type", "application/json")], "{}")).await
    }

    pub async fn answering<R: IntoResponse>(
        answer: impl Fn(&Seen) -> R + Send + Sync + 'static,
    ) -> Self {
        let (seen, answer) = (Arc::<Mutex<Vec<Seen>>>::default(), Arc::new(answer));
        let noted = seen.clone();
        let handler = async move |request: Request| -> Response {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let one = Seen {
                method: head.method.to_string(),
                target: head.uri.to_string(),
                headers: head.headers,
                body: String::from_utf8(body.into()).unwrap(),
            };
            noted.lock().unwrap().push(one.clone());
            answer(&one).into_response()
        };
        Self { url: format!("http://{}", serve(axum::Router::new().fallback(handler)).await), seen }
    }

    /// The requests since it was last asked.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    pub fn api(&self, document: &Value) -> ApiBuilder {
        Api::builder(&document.to_string(), &self.url)
    }

    /// A toolbox with the operation `op`.
    pub fn toolbox(&self, document: &Value) -> Toolbox {
        toolbox(signed_in(self.api(document).build().unwrap().tool("op").unwrap()))
    }

    /// The one request that a call of `op` makes.
    pub async fn sent(&self, toolbox: &Toolbox, arguments: Value) -> Seen {
        call(toolbox, "op", &arguments)
            .await
            .unwrap_or_else(|error| panic!("{arguments}: {error}"));
        let [seen] = self.take().try_into().unwrap();
        seen
    }

    /// The words with which a call of `op` is refused, with nothing sent.
    pub async fn refusal(&self, toolbox: &Toolbox, arguments: Value) -> String {
        let outcome = call(toolbox, "op", &arguments).await;
        let seen = self.take();
        assert!(seen.is_empty(), "{arguments} sent {seen:?}");
        let error = outcome.unwrap_err();
        assert_eq!(error.code(), funccall::ErrorCode::InvalidArguments, "{arguments}: {error}");
        error.message().into()
    }
}

/// A document whose one operation, at `route`, has the id `op`.
pub fn one(route: &str, mut operation: Value) -> Value {
    let (method, path) = route.split_once(' ').unwrap();
    operation["operationId"] = "op".into();
    json!({"openapi": "3.0.3", "paths": {path: {method.to_lowercase(): operation}}})
}

pub fn body(media_type: &str, schema: Value) -> Value {
    json!({"content": {media_type: {"schema": schema}}})
}

/// `POST /things`, with a JSON body and these named schemas.
pub fn posting(schema: Value, schemas: Value) -> Value {
    let mut document =
        one("POST /things", json!({"requestBody": body("application/json", schema)}));
    document["components"] = json!({"schemas": schemas});
    document
}

pub fn named(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

pub fn api(document: impl ToString) -> Api {
    Api::builder(&document.to_string(), NOWHERE).build().unwrap()
}

pub fn refusal_of(document: impl ToString) -> String {
    Api::builder(&document.to_string(), NOWHERE).build().unwrap_err().to_string()
}

/// The schema of the arguments of `op`.
pub fn schema(document: impl ToString) -> Value {
    api(document).operation("op").unwrap().definition()["inputSchema"].take()
}

pub fn signed_in(tool: NeedsAccess) -> DynamicToolBuilder {
    tool.access(Access::signed_in())
}

pub fn registry(tool: DynamicToolBuilder) -> Registry {
    Registry::builder().in_memory().tool(tool.build()).build().unwrap()
}

pub fn toolbox(tool: DynamicToolBuilder) -> Toolbox {
    registry(tool).toolbox(&user("alice", &[]))
}

/// A toolbox with every operation of `api`.
pub fn everything(api: &Api) -> Toolbox {
    let registry = Registry::builder().build().unwrap();
    for id in api.names() {
        registry.add(signed_in(api.tool(id).unwrap()).build()).unwrap();
    }
    registry.toolbox(&user("alice", &[]))
}
