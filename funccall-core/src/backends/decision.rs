//! Stores a person's decision together with its event, and tells them truly whether it holds.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::{BACKGROUND_WAIT, Backends, RECORD_STORE, RETRY_PAUSE, StoreAnswer};
use crate::audit::AuditEvent;
use crate::store::{Batch, Change, Committed, Record};
use crate::{ErrorCode, ToolError};

/// One record's change. `None` stands for no record.
pub(crate) struct Decision {
    pub(crate) key: String,
    pub(crate) expected: Option<Record>,
    pub(crate) new: Option<Record>,
    pub(crate) event: AuditEvent,
}

/// What became of some decisions. Only a store with no transactions takes some and not the rest.
pub(crate) struct Decided {
    /// How many, from the first, are known to hold.
    pub(crate) count: usize,
    /// Without one, the next decision did not find its expected record.
    pub(crate) error: Option<ToolError>,
}

/// Answers the person who decides. The first answer counts.
pub(crate) struct Reply<T>(mpsc::UnboundedSender<Result<T, ToolError>>);

impl<T> Reply<T> {
    fn send(&self, answer: Result<T, ToolError>) {
        let _ = self.0.send(answer);
    }
}

impl Backends {
    /// Runs `work` in a task of its own, so that dropping this future cannot cut it short.
    pub(crate) async fn to_the_end<T, Work>(
        &self,
        work: impl FnOnce(Reply<T>) -> Work,
    ) -> Result<T, ToolError>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        let (sender, mut answers) = mpsc::unbounded_channel();
        let work = work(Reply(sender.clone()));
        self.spawn(async move { Reply(sender).send(work.await) })
            .ok_or_else(|| ToolError::internal("a decision needs a running tokio runtime"))?;
        answers.recv().await.unwrap_or_else(|| Err(unconfirmed("its task was stopped")))
    }

    /// Returns whether the expected record was there, and so the decision holds. `then` runs once
    /// it is known to hold, even if that is late, or this future has been dropped.
    pub(crate) async fn decide(
        self: &Arc<Self>,
        decision: Decision,
        then: impl FnOnce(&Self) + Send + 'static,
    ) -> Result<bool, ToolError> {
        self.decide_along_with(decision, Batch::default(), then).await
    }

    /// The same with what follows from the decision, which may also refuse it.
    pub(crate) async fn decide_along_with(
        self: &Arc<Self>,
        decision: Decision,
        along: Batch,
        then: impl FnOnce(&Self) + Send + 'static,
    ) -> Result<bool, ToolError> {
        let backends = self.clone();
        self.to_the_end(async move |reply| {
            let holds = backends.store_decisions(&[decision], along, &reply).await.holds()?;
            if holds {
                then(&backends);
            }
            Ok(holds)
        })
        .await
    }

    /// Commits the decisions and their events as one batch. If the store does not confirm it in
    /// time, `reply` says so, and the wait goes on.
    pub(crate) async fn store_decisions<T>(
        self: &Arc<Self>,
        decisions: &[Decision],
        along: Batch,
        reply: &Reply<T>,
    ) -> Decided {
        let (mut batch, mut for_the_sink) = (Batch::default(), Vec::new());
        for Decision { key, expected, new, event } in decisions {
            batch.changes.push(Change::replace(key.clone(), expected.as_ref(), new.clone()));
            for_the_sink.extend(self.attach_or_keep(&mut batch, event.clone()));
        }
        batch.changes.extend(along.changes);
        for event in along.events {
            for_the_sink.extend(self.attach_or_keep(&mut batch, event));
        }
        let taken = self.commit_and_confirm(batch, decisions, reply).await;
        if taken.count < decisions.len() {
            for_the_sink.truncate(taken.count);
        }
        for undelivered in for_the_sink {
            undelivered.deliver(self).await;
        }
        taken
    }

    async fn commit_and_confirm<T>(
        self: &Arc<Self>,
        batch: Batch,
        decisions: &[Decision],
        reply: &Reply<T>,
    ) -> Decided {
        let all = Decided { count: decisions.len(), error: None };
        let mut write = self.start_commit(batch);
        let error = write.wait(self, RECORD_STORE).await.err();
        let doubt = unconfirmed(error.as_ref().and_then(ToolError::cause).unwrap_or_default());
        if error.is_some() && !write.was_not_sent() {
            if self.count_stored(decisions).await.is_ok_and(|count| count == all.count) {
                return all;
            }
            reply.send(Err(doubt.clone()));
        }
        let was_refused = match write.finally().await {
            StoreAnswer::Given(Committed(Ok(_))) => return all,
            StoreAnswer::Given(Committed(Err(refusal))) if refusal.change == 0 => {
                return Decided { count: 0, error: None };
            }
            StoreAnswer::NotSent => return Decided { count: 0, error },
            answer => answer != StoreAnswer::Lost,
        };
        let give_up = Instant::now() + BACKGROUND_WAIT;
        loop {
            match self.count_stored(decisions).await {
                Ok(count) if was_refused || count == all.count => {
                    return Decided { count, error: None };
                }
                Ok(count) => return Decided { count, error: Some(doubt) },
                Err(_) if Instant::now() >= give_up => {
                    return Decided { count: 0, error: Some(doubt) };
                }
                Err(_) => reply.send(Err(doubt.clone())),
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// A second look, after a write whose answer does not tell. A missing record proves nothing,
    /// since someone else may have removed it.
    async fn count_stored(&self, decisions: &[Decision]) -> Result<usize, ToolError> {
        for (count, Decision { key, new, .. }) in decisions.iter().enumerate() {
            let found = self.ask(RECORD_STORE, self.records.read(key)).await?;
            if found.zip(new.as_ref()).is_none_or(|(found, new)| found.body() != new.body()) {
                return Ok(count);
            }
        }
        Ok(decisions.len())
    }
}

impl Decided {
    /// The answer for a single decision.
    pub(crate) fn holds(self) -> Result<bool, ToolError> {
        self.error.map_or(Ok(self.count > 0), Err)
    }
}

fn unconfirmed(cause: &str) -> ToolError {
    let message = "The record store did not confirm this, and it may still take effect. Look at \
                   how things stand before you try again.";
    ToolError::new(ErrorCode::OutcomeUnknown, message).caused_by(cause)
}
