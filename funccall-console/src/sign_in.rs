//! The optional form that takes a token.
//!
//! The cookie holds a random part and the token, so any replica can check it. A guess can come in
//! a cookie as well as in the form, so both count as tries.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use funccall_core::{BoxError, Caller};
use futures_util::future::BoxFuture;
use http::StatusCode;
use maud::html;
use parking_lot::Mutex;

use super::response::{Refusal, Response, page};
use super::service::ask_the_app;
use super::wrong_tries::{Try, WrongTries};

const MOST_SESSIONS: usize = 100_000;
/// A browser keeps a cookie of 4,096 bytes, and percent-encoding can triple a token.
const LONGEST_ENCODED_TOKEN: usize = 4000;

type Check = dyn Fn(String) -> BoxFuture<'static, Result<Option<Caller>, BoxError>> + Send + Sync;

pub(super) struct Tokens {
    check: Box<Check>,
    tries: WrongTries,
    /// Digests of the cookies that were right, whose owners no guesser can lock out.
    known: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl Tokens {
    pub(super) fn new(check: Box<Check>) -> Arc<Self> {
        Arc::new(Self {
            check,
            tries: WrongTries::default(),
            known: Mutex::default(),
            hasher: RandomState::new(),
        })
    }

    /// The value of the cookie for what was typed.
    pub(super) async fn sign_in(&self, token: &str) -> Result<String, Refusal> {
        if form_urlencoded::byte_serialize(token.as_bytes()).map(str::len).sum::<usize>()
            > LONGEST_ENCODED_TOKEN
        {
            return Err(Refusal::mistake(
                "This token is too long for a cookie, which holds 4,000 bytes.",
            ));
        }
        let session = format!("{}.{token}", uuid::Uuid::new_v4().simple());
        let wrong = || {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                "Nobody has that token. Check it, and try again.",
            )
        };
        self.caller(&session).await?.map(|_| session).ok_or_else(wrong)
    }

    /// The app is asked every time, so a token that it revokes stops working at once.
    pub(super) async fn caller(&self, session: &str) -> Result<Option<Caller>, Refusal> {
        let Some((_, token)) = session.split_once('.').filter(|(_, token)| !token.is_empty())
        else {
            return Ok(None);
        };
        let digest = self.hasher.hash_one(session);
        let is_known = self.known.lock().contains(&digest);
        // Counted first, so that guesses which are sent at once cannot all get through.
        let begun = if is_known { None } else { Some(self.begin_try(token)?) };
        let answer = ask_the_app(async { (self.check)(token.into()).await }).await;
        let answer = answer.map(|caller| caller.filter(Caller::is_signed_in));
        if let Some(begun) = begun.filter(|_| !matches!(answer, Ok(None))) {
            self.tries.give_back(begun);
        }
        let (caller, mut known) = (answer?, self.known.lock());
        if known.len() >= MOST_SESSIONS {
            known.clear();
        }
        if caller.is_some() {
            known.insert(digest);
        } else {
            known.remove(&digest);
        }
        Ok(caller)
    }

    fn begin_try(&self, token: &str) -> Result<Try, Refusal> {
        let why = "Too many wrong tokens have been tried. Wait a minute, and try again.";
        self.tries.begin(token).ok_or_else(|| Refusal::new(StatusCode::TOO_MANY_REQUESTS, why))
    }
}

/// `then` is the query of the page that was asked for.
pub(super) fn form(title: &str, then: &str, refusal: Option<&Refusal>) -> Response {
    let body = html! {
        main.alone {
            form.card.sign-in method="post" action="?do=sign-in" {
                h1 { (title) }
                p.muted { "Sign in to use the console." }
                @if let Some(refusal) = refusal { p.notice.bad role="alert" { (refusal.why) } }
                input type="hidden" name="then" value=(then);
                label { "Token" input name="token" type="password" required autofocus autocomplete="current-password"; }
                button.primary { "Sign in" }
            }
        }
    };
    page(refusal.map_or(StatusCode::UNAUTHORIZED, |refusal| refusal.status), title, &body)
}
