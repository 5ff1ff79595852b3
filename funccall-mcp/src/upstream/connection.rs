//! One connection to an upstream, from its handshake to its first listing.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::child::Program;
use super::client::{Client, Transport};
use super::fault::{Fault, Kind};
use super::given::GivenValues;
use super::handshake::{self, FirstRequest};
use super::http::{Address, Session};
use super::inbox::Inbox;
use super::limits::Limits;
use super::listing::Listing;
use super::pipes::Pipes;

/// How long a listing waits for the server to agree that it will tell of changes.
const SUBSCRIBING: Duration = Duration::from_secs(2);

pub(super) enum Route {
    Stdio(Box<Program>),
    Http(Address),
}

/// Makes one connection after another.
pub(super) struct Dialer {
    route: Route,
    given: Arc<GivenValues>,
    pub(super) limits: Limits,
    /// Counts each `list_changed`, over all its connections.
    pub(super) notices: watch::Sender<u64>,
    /// The one that worked last time.
    first_request: FirstRequest,
}

/// It closes when it is dropped.
pub(super) struct Connection {
    pub(super) client: Arc<Client>,
    /// It has answered a call, so its end is no sign that the next one will fail too.
    pub(super) has_served: AtomicBool,
    /// From 2026-07-28, a server tells of changes only while this runs.
    pub(super) subscription: tokio::sync::Mutex<Option<AbortOnDropHandle<()>>>,
    /// Before that, over HTTP, only while this does.
    _listener: Option<AbortOnDropHandle<()>>,
}

impl Dialer {
    pub(super) fn new(route: Route, limits: Limits) -> Self {
        let given = match &route {
            Route::Stdio(program) => program.given.clone(),
            Route::Http(address) => Arc::new(address.given()),
        };
        Self {
            route,
            given,
            limits,
            notices: watch::Sender::new(0),
            first_request: Default::default(),
        }
    }

    pub(super) async fn open(&mut self) -> Result<(Connection, Listing), Fault> {
        let (limits, first) = (self.limits, std::mem::take(&mut self.first_request));
        let open = async {
            let connection = match self.dial(first).await {
                // Some servers exit on a first request that is not of their revision.
                Err(fault) if fault.kind == Kind::Lost => {
                    let is_discover = first == FirstRequest::Discover;
                    let other =
                        if is_discover { FirstRequest::Initialize } else { FirstRequest::Discover };
                    self.dial(other).await
                }
                other => other,
            }?;
            let listing = self.list(&connection).await?;
            Ok((connection, listing))
        };
        let opened = timeout(limits.connect_timeout, open).await;
        let (connection, listing) = opened.map_err(|_| Fault::slow_to_connect(&limits))??;
        if !connection.client.is_current() {
            self.first_request = FirstRequest::Initialize;
        }
        Ok((connection, listing))
    }

    async fn dial(&mut self, first: FirstRequest) -> Result<Connection, Fault> {
        let inbox = Inbox::new(self.limits, self.notices.clone(), self.given.clone());
        let transport = match &mut self.route {
            Route::Http(address) => Transport::Http(Session::new(address.clone(), inbox.clone())),
            Route::Stdio(program) => Transport::Stdio(
                Pipes::start(program, inbox.clone())
                    .map_err(|error| Fault::new(Kind::Unreachable, "cannot be started", error))?,
            ),
        };
        let client = Client::new(transport, inbox);
        let mut fault = match handshake::shake(&client, first).await {
            Ok(greeting) => return Ok(Connection::new(client, greeting.tells_of_changes).await),
            Err(fault) => self.redacted(fault),
        };
        if let Transport::Stdio(pipes) = &client.transport
            && let Some(words) = pipes.process.last_words().await
        {
            fault.cause += &format!(". Its stderr ends with {words}");
        }
        Err(fault)
    }

    /// A server that refuses a request may quote its token.
    fn redacted(&self, fault: Fault) -> Fault {
        Fault { cause: self.given.redact(&fault.cause), ..fault }
    }

    /// The caller bounds the time.
    pub(super) async fn list(&self, connection: &Connection) -> Result<Listing, Fault> {
        let notices = *self.notices.borrow();
        Listing::read(&connection.client, notices).await.map_err(|fault| self.redacted(fault))
    }
}

impl Connection {
    async fn new(client: Arc<Client>, tells_of_changes: bool) -> Self {
        let listener = client.clone();
        let listen = async move {
            if let Transport::Http(session) = &listener.transport {
                session.listen().await;
            }
        };
        let _listener =
            (!client.is_current()).then(|| AbortOnDropHandle::new(tokio::spawn(listen)));
        let (has_served, subscription) = Default::default();
        let connection = Self { client, has_served, subscription, _listener };
        if connection.client.is_current() && tells_of_changes {
            connection.subscribe().await;
        }
        connection
    }

    /// Cancelled once it takes no new calls. Those under way may still be answered.
    pub(super) fn ended(&self) -> &CancellationToken {
        &self.client.inbox.ended
    }

    /// Before a listing, so that no change falls between the two.
    pub(super) async fn subscribe(&self) {
        let (client, subscribed) = (self.client.clone(), self.client.inbox.subscribed.notified());
        let mut listening = AbortOnDropHandle::new(tokio::spawn(async move {
            let wanted = json!({"notifications": {"toolsListChanged": true}});
            let _ = client.request("subscriptions/listen", &wanted).await;
        }));
        // If it is refused, only the regular comparison finds a change.
        let is_open = tokio::select! {
            biased;
            _ = timeout(SUBSCRIBING, subscribed) => true,
            _ = &mut listening => false,
        };
        *self.subscription.lock().await = is_open.then_some(listening);
    }
}
