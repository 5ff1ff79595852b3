//! Keeps a decision's event in the record store until an audit sink elsewhere has taken it.
//!
//! The two cannot commit together. So the event is stored with the decision, and whichever
//! process finds it left over delivers it. After a crash, the sink may get it twice.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Backends, Stored, encode};
use crate::audit::AuditEvent;
use crate::call::text::random_id;
use crate::store::version::Version;
use crate::store::{Batch, Change};

const STATE: &str = "undelivered";

#[derive(Clone, Serialize, Deserialize)]
struct Body {
    version: Version<1>,
    id: String,
    /// How often it has been taken over, so that only one process takes it at a time.
    takeovers: u64,
    event: AuditEvent,
}

pub(super) struct Undelivered(Stored<Body>);

impl Undelivered {
    fn of(body: Body) -> Self {
        Self(Stored { record: encode(STATE, &body, None), body })
    }

    fn key(&self) -> String {
        format!("event/{}", self.0.body.id)
    }

    pub(super) async fn deliver(self, backends: &Backends) {
        let Stored { body, record } = &self.0;
        match backends.audit_first(body.event.clone()).await {
            Ok(()) => drop(backends.replace(&self.key(), Some(record), None).await),
            Err(error) => {
                tracing::error!(target: "funccall", cause = error.cause(), event = %body.event.to_json(), "the audit sink did not take an event, which is kept for later");
            }
        }
    }
}

impl Backends {
    /// Adds the event to the batch: as it is, or as a record if it has yet to reach a sink elsewhere.
    pub(super) fn attach_or_keep(
        &self,
        batch: &mut Batch,
        event: AuditEvent,
    ) -> Option<Undelivered> {
        let event = self.attach(batch, event)?.within(self.settings.max_audit_bytes);
        let kept = Undelivered::of(Body { version: Version, id: random_id(), takeovers: 0, event });
        batch.changes.push(Change::replace(kept.key(), None, Some(kept.0.record.clone())));
        Some(kept)
    }

    /// Delivers, in a task of its own, the events that their own process has had time enough for.
    pub(crate) fn deliver_left_over_events(self: &Arc<Self>) {
        if self.audit.is_some() && !self.store_keeps_events {
            self.spawn(self.clone().take_over_events());
        }
    }

    async fn take_over_events(self: Arc<Self>) {
        let all = self.list::<Body>(STATE, None).await.unwrap_or_default();
        for left in all.into_iter().filter(|one| one.record.age() > self.settings.store_timeout * 2)
        {
            let taken = Undelivered::of(Body { takeovers: left.body.takeovers + 1, ..left.body });
            if let Ok(true) =
                self.replace(&taken.key(), Some(&left.record), Some(&taken.0.record)).await
            {
                taken.deliver(&self).await;
            }
        }
    }
}
