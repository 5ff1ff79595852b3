//! A link for each caller, since headers belong to a connection.

use std::collections::HashMap;
use std::sync::Arc;

use funccall_core::__private::Credentials;
use funccall_core::{Caller, ToolError};
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::UpstreamError;
use super::catalogue::Catalogue;
use super::connection::{Dialer, Route};
use super::http::{Address, header_name, secret_value};
use super::limits::Limits;
use super::link::{Link, Role};

pub(super) struct Callers {
    address: Address,
    header: HeaderName,
    credentials: Credentials,
    /// By tenant and id. Two callers share no session, even if their credentials are equal.
    seats: Mutex<HashMap<(Option<String>, String), Seat>>,
}

struct Seat {
    value: HeaderValue,
    link: Arc<Link>,
    used: Instant,
}

impl Callers {
    pub(super) fn new(
        address: Address,
        header: &str,
        credentials: Credentials,
    ) -> Result<Self, UpstreamError> {
        Ok(Self { address, header: header_name(header)?, credentials, seats: Mutex::default() })
    }

    pub(super) async fn link(
        &self,
        caller: &Caller,
        catalogue: &Arc<Catalogue>,
        limits: &Limits,
    ) -> Result<Arc<Link>, ToolError> {
        let value =
            self.credentials.header_for(caller, limits.connect_timeout, secret_value).await?;
        let key = (caller.tenant().map(String::from), caller.id().to_owned());
        let mut seats = self.seats.lock();
        if let Some(seat) = seats.get_mut(&key).filter(|seat| seat.value == value) {
            seat.used = Instant::now();
            return Ok(seat.link.clone());
        }
        // A call under way keeps its link, so losing a seat cuts nothing short.
        if seats.remove(&key).is_none() && seats.len() >= limits.max_callers {
            let oldest = seats.iter().min_by_key(|(_, seat)| seat.used).map(|(key, _)| key.clone());
            oldest.and_then(|key| seats.remove(&key));
        }
        let route = Route::Http(self.address.with_header(self.header.clone(), value.clone()));
        let dialer = Dialer::new(route, *limits);
        let link = Arc::new(Link::start(dialer, catalogue.clone(), Role::OneCaller, None));
        seats.insert(key, Seat { value, link: link.clone(), used: Instant::now() });
        Ok(link)
    }
}
