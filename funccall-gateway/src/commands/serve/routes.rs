//! What is served at each path, and to whom.

use std::sync::Arc;

use axum::Router;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use funccall::console::Console;
use funccall::mcp::{Auth, Http, HttpService};
use funccall::{BoxError, Caller};
use metrics_exporter_prometheus::PrometheusHandle;

use crate::gateway::Gateway;
use crate::guards::Optional;
use crate::setup::Setup;
use crate::users::METRICS;

pub(super) fn mcp(gateway: &Arc<Gateway>, setup: &Setup) -> Result<HttpService, BoxError> {
    let (settings, own) = (&setup.config.settings, gateway.clone());
    let auth = Auth::bearer(move |token| {
        let gateway = own.clone();
        async move { gateway.users.authenticate(&token).await }
    });
    // Otherwise a client with no token must get 401, which is what makes it sign in.
    let auth = auth.when_on(setup.has_public_tool(), Auth::or_anonymous);
    let mut http = Http::new(auth).each(&settings.allow_hosts, Http::allow_host);
    for origin in &settings.allow_origins {
        http = http.allow_origin(origin)?;
    }
    if let Some(sign_in) = &settings.sign_in {
        let resource = sign_in.resource.as_ref().unwrap_or(&sign_in.audience);
        let named = http.resource(resource, [&*sign_in.issuer]);
        http = named
            .map_err(|error| {
                format!("{error}: give this gateway's URL as `resource` in [sign_in]")
            })?
            .scopes(&sign_in.scopes)?;
    }
    Ok(super::mcp_server(gateway, |_, caller| caller.clone()).http(http))
}

pub(super) fn all(gateway: &Arc<Gateway>, mcp: &HttpService, metrics: PrometheusHandle) -> Router {
    let own = gateway.clone();
    // On loopback too, since a proxy on this machine may be passing strangers on.
    let metrics = async move |headers: HeaderMap| {
        if may_read_metrics(&own, &headers).await {
            (StatusCode::OK, metrics.render())
        } else {
            (StatusCode::FORBIDDEN, format!("Send the token of a user who holds `{METRICS}`.\n"))
        }
    };
    Router::new()
        .route_service("/mcp", mcp.clone())
        .route_service("/.well-known/{*document}", mcp.clone())
        .nest_service("/console", console(gateway))
        .route("/health", get("ok\n"))
        .route("/metrics", get(metrics))
}

fn console(gateway: &Arc<Gateway>) -> Console {
    let (for_tokens, for_notices) = (gateway.clone(), gateway.clone());
    let owner_of = move |token: String| {
        let gateway = for_tokens.clone();
        async move {
            match gateway.users.authenticate(&token).await {
                Err(error) if error.is_unavailable() => Err(error.into()),
                found => Ok(found.ok()),
            }
        }
    };
    Console::for_tokens(&gateway.registry, owner_of)
        .with_notices(move |reader| for_notices.notices(reader))
}

async fn may_read_metrics(gateway: &Gateway, headers: &HeaderMap) -> bool {
    let token =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let Some(token) = token else { return false };
    gateway
        .users
        .authenticate(token)
        .await
        .is_ok_and(|caller: Caller| caller.has_permission(METRICS))
}
