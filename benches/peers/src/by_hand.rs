//! The same guards as a team would assemble them: auth, a rate limit, a timeout, retry and a schema.

use std::collections::{HashMap, HashSet};
use std::future::Ready;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{Quota, RateLimiter};
use jsonschema::json::JsonText;
use serde_json::Value;
use tower::util::BoxService;
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};

use crate::common::*;

struct User {
    id: String,
    permissions: HashSet<String>,
}

#[derive(Clone)]
struct Request(Arc<User>, Arc<str>);

#[derive(Clone)]
struct Retries(u8);

impl tower::retry::Policy<Request, String, BoxError> for Retries {
    type Future = Ready<()>;

    fn retry(
        &mut self,
        _: &mut Request,
        result: &mut Result<String, BoxError>,
    ) -> Option<Ready<()>> {
        self.0 = self.0.checked_sub(1).filter(|_| result.is_err())?;
        Some(std::future::ready(()))
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}

pub struct Tools(HashMap<String, BoxService<Request, String, BoxError>>, Arc<User>);

impl Tools {
    pub fn new(schema: &Value) -> Self {
        let guarded = |name: String| {
            // Validating the text is quicker than building a `Value` to validate.
            let validator = jsonschema::options_for::<JsonText>().build(schema).unwrap();
            let (validator, permission) = (Arc::new(validator), name.clone());
            let limiter = Arc::new(RateLimiter::keyed(Quota::per_second(
                NonZeroU32::new(1_000_000_000).unwrap(),
            )));
            let service = ServiceBuilder::new()
                .filter(move |request: Request| {
                    request
                        .0
                        .permissions
                        .contains(&permission)
                        .then_some(request)
                        .ok_or("forbidden")
                })
                .filter(move |request: Request| {
                    limiter.check_key(&request.0.id).map(|()| request).map_err(|_| "rate limited")
                })
                .timeout(Duration::from_secs(2))
                .retry(Retries(2))
                .service_fn(move |request: Request| {
                    let validator = validator.clone();
                    async move {
                        let text = JsonText::parse(request.1.as_bytes()).map_err(|_| "not JSON")?;
                        validator.is_valid(text.root()).then_some(()).ok_or("invalid")?;
                        let receipt = work(serde_json::from_str(&request.1)?);
                        Ok::<_, BoxError>(serde_json::to_string(&receipt)?)
                    }
                });
            (name, BoxService::new(service))
        };
        let user = User { id: "alice".into(), permissions: [TOOL.into()].into() };
        Self((0..100).map(|n| guarded(format!("t{n:02}"))).collect(), Arc::new(user))
    }

    pub async fn call(&mut self, name: &str, text: &str) -> String {
        self.0
            .get_mut(name)
            .unwrap()
            .ready()
            .await
            .unwrap()
            .call(Request(self.1.clone(), text.into()))
            .await
            .unwrap()
    }
}
