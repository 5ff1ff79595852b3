//! The console's settings, and who is let in.

use std::convert::Infallible;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use funccall_core::{BoxError, Caller, Registry, Toolbox};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Method, Request, StatusCode};
use http_body::Body;

use super::body::ConsoleBody;
use super::fields::Fields;
use super::link::Link;
use super::response::{Refusal, Response, see_other};
use super::sign_in::{self, Tokens};
use super::view::time::Clock;
use super::visit::{SignOut, Visit};
use super::{cookie, origin, route};

const LONGEST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_SIGN_IN: usize = 32 << 10;

type Authenticate =
    dyn Fn(Parts) -> BoxFuture<'static, Result<Option<Caller>, BoxError>> + Send + Sync;

/// Who says whose request it is.
#[derive(Clone)]
enum Authority {
    App(Arc<Authenticate>),
    Tokens(Arc<Tokens>),
}

type Prepare = dyn Fn(Toolbox, &Parts) -> Toolbox + Send + Sync;

type Notices = dyn Fn(&Caller) -> Vec<String> + Send + Sync;

/// The console, as a tower service. It works under any path. Clones are cheap.
///
/// It has no rules of its own on who may see or do what: it acts through the signed-in person's
/// [`Toolbox`] and [`Controls`](funccall_core::Controls).
///
/// ```
/// use funccall::console::Console;
/// use funccall::{BoxError, Caller, Registry};
///
/// fn mount(registry: &Registry) -> axum::Router {
///     let console = Console::new(registry, |request| async move { who_is(&request.headers).await });
///     axum::Router::new().nest_service("/console", console)
/// }
/// # async fn who_is(_: &axum::http::HeaderMap) -> Result<Option<Caller>, BoxError> { Ok(None) }
/// ```
///
/// # Pages
///
/// Control characters, invisible characters, unusual spaces and marks that change the direction of
/// text are shown as code points.
///
/// A call's arguments are never shortened or rounded. Past 8 KiB, a list leaves them out and links
/// to the call's own page. Only there can it be approved, changed or settled.
///
/// A page has 20 requests, jobs, unknown outcomes or tools, or up to 50 calls. Totals stop at
/// "1,000+". Activity covers any period, to the minute, and needs an audit sink that answers queries.
/// So do a tool's figures, whose latency is that of its last 100 calls. Breakers are those of the
/// process that serves the page. Plans are shown only to an operator with no tenant, and are set in
/// code. Light or dark follows the device. The time zone is kept in the cookie `funccall_zone`.
///
/// A download has the newest 10,000 calls that match, and says so in its last line if there are more.
/// Its times are in UTC. In CSV, a cell that a spreadsheet might take for a formula, a number or a
/// date starts with `'`.
///
/// # Forms
///
/// When changing a call, each box takes what its parameter's schema does, and one marked "(JSON)"
/// takes only valid JSON. A box that is left alone keeps its exact value. A changed box that still
/// holds `[redacted]` is refused, since it would overwrite the hidden value.
///
/// A form from a stale page gets 409. That includes settling a call which has since been tried
/// again. Buttons that decide ignore clicks for a page's first second. A form must arrive within 30
/// s.
///
/// A form is taken only if the browser says that it came from the console's own origin. That is
/// `Sec-Fetch-Site: same-origin` or, without that header, an `Origin` whose host and port equal
/// `Host`. Browsers send the first only over HTTPS and on loopback. Each page's headers forbid
/// scripts, framing and caching.
#[derive(Clone)]
pub struct Console {
    registry: Registry,
    authority: Authority,
    prepare: Arc<Prepare>,
    notices: Arc<Notices>,
    title: Arc<str>,
    sign_in: Option<Arc<str>>,
    sign_out: Option<SignOut>,
    max_form_bytes: usize,
}

impl Console {
    /// A console for `registry`. `authenticate` gets each request without its body, and says who
    /// sent it.
    ///
    /// With `None` or an anonymous caller, the request gets 401. After an error, a panic or 10 s, it
    /// gets 503, and only the log sees why.
    pub fn new<F, Fut>(registry: &Registry, authenticate: F) -> Self
    where
        F: Fn(Parts) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Option<Caller>, BoxError>> + Send + 'static,
    {
        Self::under(
            registry,
            Authority::App(Arc::new(move |request| authenticate(request).boxed())),
        )
    }

    /// A console with its own form, where a person signs in with a token. `check` says whose token it
    /// is, on every request, and is held to the same rules as the fn that [`new`](Self::new) takes.
    ///
    /// ```
    /// # use funccall::{BoxError, Caller, Registry, console::Console};
    /// # async fn owner_of(_: &str) -> Result<Option<Caller>, BoxError> { Ok(None) }
    /// # fn make(registry: &Registry) -> Console {
    /// Console::for_tokens(registry, |token| async move { owner_of(&token).await })
    /// # }
    /// ```
    ///
    /// The token is kept in the cookie `funccall_session`, for the whole host, until the person signs
    /// out or closes the browser. So serve it over HTTPS. To end a session from afar, revoke its token.
    ///
    /// # Wrong tries
    ///
    /// **Give out random tokens of at least 32 characters.** Nobody can guess one, so other people's
    /// wrong tries do not keep it out. Each process takes 20 wrong tokens a minute that share a first
    /// or a second half.
    ///
    /// Shorter tokens might be guessed, so each process takes 20 wrong ones a minute in all. Until
    /// the minute has passed, it then lets in only the short ones whose sessions it has already seen.
    pub fn for_tokens<F, Fut>(registry: &Registry, check: F) -> Self
    where
        F: Fn(String) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Option<Caller>, BoxError>> + Send + 'static,
    {
        let tokens = Tokens::new(Box::new(move |token| check(token).boxed()));
        Self {
            sign_out: Some(SignOut::OwnForm),
            ..Self::under(registry, Authority::Tokens(tokens))
        }
    }

    fn under(registry: &Registry, authority: Authority) -> Self {
        Self {
            registry: registry.clone(),
            authority,
            sign_out: None,
            prepare: Arc::new(|toolbox, _| toolbox),
            notices: Arc::new(|_| Vec::new()),
            title: "funccall".into(),
            sign_in: None,
            max_form_bytes: 1 << 20,
        }
    }

    /// The name at the top of each page, such as your product's.
    #[must_use]
    pub fn with_title(self, title: impl Into<String>) -> Self {
        Self { title: title.into().into(), ..self }
    }

    /// The address of your sign-in page. Whoever is not signed in is shown a link to it.
    #[must_use]
    pub fn with_sign_in(self, address: impl Into<String>) -> Self {
        Self { sign_in: Some(address.into().into()), ..self }
    }

    /// The address of your sign-out page. Each page links to it.
    #[must_use]
    pub fn with_sign_out(self, address: impl Into<String>) -> Self {
        Self { sign_out: Some(SignOut::AppsPage(address.into().into())), ..self }
    }

    /// Adjusts each request's toolbox, to add a trace id or an extension that your
    /// [`Policy`](funccall_core::Policy) reads. Repeatable.
    #[must_use]
    pub fn with_toolbox(
        self,
        prepare: impl Fn(Toolbox, &Parts) -> Toolbox + Send + Sync + 'static,
    ) -> Self {
        let first = self.prepare.clone();
        let both = move |toolbox, request: &Parts| prepare(first(toolbox, request), request);
        Self { prepare: Arc::new(both), ..self }
    }

    /// Shows warnings of your own above every page, such as that a server is down. `notices` is asked
    /// for each page, with its reader. They are shown as text.
    #[must_use]
    pub fn with_notices(
        self,
        notices: impl Fn(&Caller) -> Vec<String> + Send + Sync + 'static,
    ) -> Self {
        Self { notices: Arc::new(notices), ..self }
    }

    /// The most bytes in a form. The default is 1 MiB.
    #[must_use]
    pub fn with_max_form_bytes(self, bytes: usize) -> Self {
        Self { max_form_bytes: bytes, ..self }
    }

    async fn answer(
        &self,
        request: Parts,
        body: impl Body<Error: Into<BoxError>>,
    ) -> Result<Response, Refusal> {
        let is_form = match request.method {
            Method::GET | Method::HEAD => false,
            Method::POST => origin::check(&request).map(|()| true)?,
            _ => return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Use GET or POST.")),
        };
        let query = Fields::parse(request.uri.query().unwrap_or_default().as_bytes());
        match (&self.authority, query.exact("do").filter(|_| is_form)) {
            (Authority::Tokens(tokens), Some("sign-in")) => {
                let form = Fields::from_body(body, LONGEST_SIGN_IN).await?;
                return Ok(self.sign_in(tokens, &request, &form).await);
            }
            (Authority::Tokens(_), Some("sign-out")) => {
                return Ok(cookie::SESSION.set(None, &request, see_other(&Link::from_query(""))));
            }
            _ => {}
        }
        let Some(caller) = self.caller(&request).await? else { return self.signed_out(&request) };
        let visit = self.admit(&caller, &request, query).await?;
        if !is_form {
            return Ok(route::show(&visit).await);
        }
        let form = Fields::from_body(body, self.max_form_bytes).await?;
        if visit.query.exact("do") == Some("zone") {
            return Ok(cookie::ZONE.set(
                form.typed("zone"),
                &request,
                see_other(&visit.this_page()),
            ));
        }
        // In a task of its own, or closing the tab could part a change from its audit event.
        tokio::spawn(route::act(Visit { form, ..visit })).await.map_err(|_| {
            let why = "The action broke off. Look whether it took effect.";
            Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, why)
        })
    }

    async fn sign_in(&self, tokens: &Tokens, request: &Parts, form: &Fields) -> Response {
        let then = form.exact("then").unwrap_or_default();
        match tokens.sign_in(form.typed("token").unwrap_or_default()).await {
            Ok(session) => {
                cookie::SESSION.set(Some(&session), request, see_other(&Link::from_query(then)))
            }
            Err(refusal) => sign_in::form(&self.title, then, Some(&refusal)),
        }
    }

    fn signed_out(&self, request: &Parts) -> Result<Response, Refusal> {
        let Authority::Tokens(_) = self.authority else {
            return Err(Refusal::signed_out(self.sign_in.clone()));
        };
        let form = sign_in::form(&self.title, request.uri.query().unwrap_or_default(), None);
        // Or a revoked token would count as a wrong try on every page.
        Ok(match cookie::SESSION.read(request) {
            Some(_) => cookie::SESSION.set(None, request, form),
            None => form,
        })
    }

    async fn caller(&self, request: &Parts) -> Result<Option<Caller>, Refusal> {
        match &self.authority {
            Authority::App(authenticate) => {
                let caller = ask_the_app(async { authenticate(request.clone()).await }).await?;
                Ok(caller.filter(Caller::is_signed_in))
            }
            Authority::Tokens(tokens) => {
                tokens.caller(&cookie::SESSION.read(request).unwrap_or_default()).await
            }
        }
    }

    async fn admit(
        &self,
        caller: &Caller,
        request: &Parts,
        query: Fields,
    ) -> Result<Visit, Refusal> {
        let toolbox =
            ask_the_app(async { Ok((self.prepare)(self.registry.toolbox(caller), request)) })
                .await?;
        let controls = toolbox.controls();
        Ok(Visit {
            powers: controls.powers().await?,
            notices: ask_the_app(async { Ok((self.notices)(caller)) }).await?,
            query,
            form: Fields::default(),
            trail_is_down: false.into(),
            title: self.title.clone(),
            sign_out: self.sign_out.clone(),
            clock: Clock::in_zone(&cookie::ZONE.read(request).unwrap_or_default()),
            registry: self.registry.clone(),
            toolbox,
            controls,
        })
    }
}

/// Only the log sees why the app's code failed.
pub(super) async fn ask_the_app<T>(
    asking: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, Refusal> {
    let answer =
        match tokio::time::timeout(LONGEST_WAIT, AssertUnwindSafe(asking).catch_unwind()).await {
            Ok(answer) => answer.unwrap_or_else(|_| Err("the app's code panicked".into())),
            Err(_) => Err(format!("no answer within {LONGEST_WAIT:?}").into()),
        };
    answer.map_err(|cause| {
        tracing::error!(cause = ?cause.to_string(), "the console could not check a sign-in");
        let why = "Your sign-in cannot be checked just now. Nothing was done.";
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why)
    })
}

impl<B> tower_service::Service<Request<B>> for Console
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = http::Response<ConsoleBody>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (console, (request, body)) = (self.clone(), request.into_parts());
        Box::pin(async move {
            let answer = console.answer(request, body).await;
            Ok(answer.unwrap_or_else(|refusal| refusal.into_response(&console.title)))
        })
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console").field("title", &self.title).finish_non_exhaustive()
    }
}
