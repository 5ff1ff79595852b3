//! A write to a store whose answer is still wanted after its call has stopped waiting.
//!
//! To drop a store's future does not undo the write. Only the answer says whether there is
//! something to give back, so the future is kept, and a background task can finish waiting.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::Backends;
use crate::chain::contain::{Stopped, contain};
use crate::store::Overloaded;
use crate::{BoxError, ToolError};

/// How long background work goes on waiting for a store that is slow or down.
pub(crate) const BACKGROUND_WAIT: Duration = Duration::from_secs(60);
/// The wait before a store that has failed is tried again.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct InFlight<T> {
    question: BoxFuture<'static, Result<T, BoxError>>,
    answer: Option<StoreAnswer<T>>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum StoreAnswer<T> {
    Given(T),
    /// The store refused the write without trying it.
    NotSent,
    /// The write may or may not have happened.
    Lost,
}

impl<T: Clone> InFlight<T> {
    pub(crate) fn new(write: impl Future<Output = Result<T, BoxError>> + Send + 'static) -> Self {
        // A panic becomes an answer, so that the future is never polled after one.
        let question = Box::pin(async move {
            match contain(None, write).await {
                Ok(answer) => answer,
                Err(Stopped::Panic(text)) => Err(text.into()),
                Err(Stopped::Deadline) => Err("no answer in time".into()),
            }
        });
        Self { question, answer: None }
    }

    /// Waits as a call does, for `store_timeout` at most. Call it once.
    pub(crate) async fn wait(&mut self, backends: &Backends, what: &str) -> Result<T, ToolError> {
        backends.ask(what, self.listen()).await
    }

    pub(crate) fn is_answered(&self) -> bool {
        self.answer.is_some()
    }

    pub(crate) fn was_not_sent(&self) -> bool {
        matches!(self.answer, Some(StoreAnswer::NotSent))
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.answer, Some(StoreAnswer::Lost))
    }

    /// The answer, however late it comes within [`BACKGROUND_WAIT`].
    pub(crate) async fn finally(mut self) -> StoreAnswer<T> {
        if !self.is_answered() {
            let _ = contain(Some(Instant::now() + BACKGROUND_WAIT), self.listen()).await;
        }
        self.answer.unwrap_or(StoreAnswer::Lost)
    }

    async fn listen(&mut self) -> Result<T, BoxError> {
        let result = self.question.as_mut().await;
        self.answer = Some(match &result {
            Ok(answer) => StoreAnswer::Given(answer.clone()),
            Err(error) if error.is::<Overloaded>() => StoreAnswer::NotSent,
            Err(_) => StoreAnswer::Lost,
        });
        result
    }
}
