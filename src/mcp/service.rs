//! What every HTTP request passes before `rmcp` sees it: host, origin, caller and session.

use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode};
use http_body::Body;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Empty, Full};
use rmcp::transport::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};
use serde_json::json;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::auth::Refusal;
use super::handler::{Authenticated, Handler, Running};
use super::http::WELL_KNOWN;
use super::seats::Seats;
use super::session::{self, Seal};
use super::{AuthError, Http};
use crate::Caller;

/// How long clients get, at shutdown, to read the answers that are ready.
const LAST_READS: Duration = Duration::from_secs(5);

type Response = http::Response<ResponseBody>;

/// The body of an [`HttpService`]'s response.
#[derive(Debug)]
pub struct ResponseBody {
    bytes: BoxBody<Bytes, Infallible>,
    /// Holds a shutdown back until the body has been sent.
    _unread: Option<TaskTrackerToken>,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: std::pin::Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, Infallible>>> {
        std::pin::Pin::new(&mut self.bytes).poll_frame(task)
    }

    fn size_hint(&self) -> http_body::SizeHint {
        self.bytes.size_hint()
    }
}

/// An MCP endpoint, as a tower service. Clones are cheap, and share their sessions.
///
/// ```
/// # fn mount(server: funccall::mcp::Server, http: funccall::mcp::Http) -> axum::Router {
/// let mcp = server.http(http);
/// axum::Router::new().route_service(mcp.metadata_path(), mcp.clone()).route_service("/mcp", mcp)
/// # }
/// ```
#[derive(Clone)]
pub struct HttpService(Arc<Endpoint>);

struct Endpoint {
    running: Arc<Running>,
    settings: Http,
    transport: StreamableHttpService<Handler, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    seal: Seal,
    seats: tokio::sync::Mutex<Seats>,
    /// The answers to POST requests that have yet to be read.
    answers: TaskTracker,
    warned: Mutex<Option<Instant>>,
}

impl HttpService {
    pub(super) fn new(running: Arc<Running>, settings: Http) -> Self {
        let (sessions, for_handlers) = (Arc::<LocalSessionManager>::default(), running.clone());
        let handler = move || Ok(Handler::new(for_handlers.clone(), None));
        let transport = StreamableHttpService::new(handler, sessions.clone(), settings.transport());
        Self(Arc::new(Endpoint {
            running,
            settings,
            transport,
            sessions,
            seal: Seal::new(),
            seats: Default::default(),
            answers: TaskTracker::new(),
            warned: Mutex::default(),
        }))
    }

    /// The path at which clients look for protected-resource metadata. Route it here too.
    pub fn metadata_path(&self) -> &str {
        self.0
            .settings
            .resource
            .as_ref()
            .map_or(WELL_KNOWN, |resource| resource.metadata_url.path())
    }

    /// Refuses new calls, lets the running ones finish and be answered, ends every stream, and
    /// [drains](crate::Registry::drain) the registry.
    pub async fn shutdown(&self) {
        let Endpoint { running, answers, transport, .. } = &*self.0;
        running.finish_calls().await;
        answers.close();
        let _ = tokio::time::timeout(LAST_READS, answers.wait()).await;
        transport.config.cancellation_token.cancel();
        running.server.registry.drain().await;
    }
}

impl<B> tower_service::Service<Request<B>> for HttpService
where
    B: Body<Data: Send, Error: fmt::Display> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let endpoint = self.0.clone();
        Box::pin(async move { Ok(endpoint.handle(request).await) })
    }
}

impl Endpoint {
    async fn handle(
        &self,
        request: Request<impl Body<Error: fmt::Display> + Send + 'static>,
    ) -> Response {
        let (mut head, body) = request.into_parts();
        if head.uri.path().starts_with(WELL_KNOWN) {
            return self.metadata(&head);
        }
        if let Some(refusal) = self.check_host_and_origin(&head).await {
            return refusal;
        }
        let caller = match self.settings.auth.caller(&head).await {
            Ok(caller) => caller,
            Err(error) => return self.challenge(error),
        };
        // The answer for a session that has ended, so that a guess learns nothing.
        if self.seal.open(&mut head.headers, &caller).is_none() {
            return problem(StatusCode::NOT_FOUND, "not_found", "there is no such session");
        }
        let is_in_session = head.headers.contains_key(session::HEADER);
        let unread = (head.method == Method::POST).then(|| self.answers.token());
        head.extensions.insert(Authenticated(caller.clone()));

        let mut response = self.transport.handle(Request::from_parts(head, body)).await;
        let opened = response
            .headers()
            .get(session::HEADER)
            .and_then(|id| id.to_str().ok())
            .filter(|_| !is_in_session);
        if let Some(id) = opened
            && !self.make_room(&caller, id.into()).await
        {
            return problem(
                StatusCode::SERVICE_UNAVAILABLE,
                "temporarily_unavailable",
                "there are too many sessions",
            );
        }
        self.seal.apply(response.headers_mut(), &caller);
        response.map(|bytes| ResponseBody { bytes, _unread: unread })
    }

    /// Keeps the sessions within their limit, and says whether the new one may stay.
    async fn make_room(&self, caller: &Caller, id: SessionId) -> bool {
        let (mut seats, most) = (self.seats.lock().await, self.settings.max_sessions);
        let surplus = seats.admit(caller, &id, &*self.sessions.sessions.read().await, most);
        if let Some(surplus) = &surplus {
            let _ = self.sessions.close_session(surplus).await;
        }
        surplus != Some(id)
    }

    /// `rmcp` checks both before it looks at the method, so a request that does nothing asks it.
    /// That way a foreign page never reaches the authenticator.
    async fn check_host_and_origin(&self, head: &Parts) -> Option<Response> {
        let mut probe = Request::new(Empty::<Bytes>::new());
        (*probe.method_mut(), *probe.uri_mut(), *probe.headers_mut()) =
            (Method::OPTIONS, head.uri.clone(), head.headers.clone());
        let answer = self.transport.handle(probe).await;
        (answer.status() != StatusCode::METHOD_NOT_ALLOWED)
            .then(|| answer.map(|bytes| ResponseBody { bytes, _unread: None }))
    }

    fn metadata(&self, head: &Parts) -> Response {
        let Some(resource) = self
            .settings
            .resource
            .as_ref()
            .filter(|_| matches!(head.method, Method::GET | Method::HEAD))
        else {
            return problem(StatusCode::NOT_FOUND, "not_found", "there is no such document");
        };
        let mut response = json(StatusCode::OK, resource.metadata.clone());
        // The document is public, and clients in a browser need it too.
        response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        response
    }

    fn challenge(&self, AuthError(refusal): AuthError) -> Response {
        let (code, mut parameters) = match &refusal {
            // RFC 6750 gives no error code to a request that did not try.
            Refusal::Missing => ("unauthorized", Vec::new()),
            Refusal::Invalid(_) => ("invalid_token", vec![r#"error="invalid_token""#.to_owned()]),
            Refusal::Unavailable(cause) => {
                self.warn(cause);
                return problem(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "temporarily_unavailable",
                    "the credentials cannot be checked now",
                );
            }
        };
        parameters.extend(
            self.settings
                .resource
                .iter()
                .map(|resource| format!("resource_metadata={:?}", resource.metadata_url.as_str())),
        );
        let challenge =
            HeaderValue::try_from(format!("Bearer {}", parameters.join(", ")).trim_end());
        let mut response = problem(StatusCode::UNAUTHORIZED, code, &refusal.to_string());
        response
            .headers_mut()
            .insert(WWW_AUTHENTICATE, challenge.unwrap_or(HeaderValue::from_static("Bearer")));
        response
    }

    /// At most once a second: anyone can send such requests.
    fn warn(&self, cause: &str) {
        if let Ok(mut warned) = self.warned.lock()
            && warned.is_none_or(|then| then.elapsed() >= Duration::from_secs(1))
        {
            *warned = Some(Instant::now());
            tracing::warn!(target: "funccall", cause, "a request's credentials cannot be checked");
        }
    }
}

fn problem(status: StatusCode, code: &str, description: &str) -> Response {
    json(status, json!({"error": code, "error_description": description}).to_string())
}

fn json(status: StatusCode, body: String) -> Response {
    let mut response =
        Response::new(ResponseBody { bytes: Full::from(body).boxed(), _unread: None });
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService").field("settings", &self.0.settings).finish_non_exhaustive()
    }
}
