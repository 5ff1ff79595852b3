//! The memory store's index of waiting requests, so that a tenant's page costs only its own rows.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use tokio::time::Instant;

use super::pending::{ApprovalQuery, Heading};

#[derive(Default)]
pub(super) struct PendingIndex(HashMap<Shelf, BTreeMap<Arc<str>, Arc<Waiting>>>);

/// Each request is on three shelves, in the order of its position.
#[derive(PartialEq, Eq, Hash)]
enum Shelf {
    All,
    Tenant(String),
    Caller { tenant: String, id: String },
}

pub(super) struct Waiting {
    pub(super) key: Arc<str>,
    pub(super) heading: Heading,
    pub(super) expiry: Option<Instant>,
}

impl PendingIndex {
    pub(super) fn insert(&mut self, waiting: &Arc<Waiting>) {
        let position: Arc<str> = waiting.heading.position().into();
        for shelf in shelves(&waiting.heading) {
            self.0.entry(shelf).or_default().insert(position.clone(), waiting.clone());
        }
    }

    pub(super) fn remove(&mut self, waiting: &Waiting) {
        let position = waiting.heading.position();
        for shelf in shelves(&waiting.heading) {
            let Some(requests) = self.0.get_mut(&shelf) else { continue };
            requests.remove(position.as_str());
            if requests.is_empty() {
                self.0.remove(&shelf);
            }
        }
    }

    /// The keys of the live records that `query` asks for.
    pub(super) fn keys<'a>(
        &'a self,
        query: &'a ApprovalQuery,
        now: Instant,
    ) -> impl Iterator<Item = &'a str> {
        let shelf = match (query.tenant(), query.caller()) {
            (Some(tenant), Some(id)) => Shelf::Caller { tenant: tenant.into(), id: id.into() },
            (Some(tenant), None) => Shelf::Tenant(tenant.into()),
            (None, _) => Shelf::All,
        };
        let after = (query.cursor().map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let requests = self.0.get(&shelf).map(|requests| requests.range::<str, _>(after));
        requests
            .into_iter()
            .flatten()
            .map(|(_, waiting)| waiting)
            .filter(move |waiting| waiting.expiry.is_none_or(|expiry| now < expiry))
            .filter(move |waiting| query.matches(&waiting.heading))
            .take(query.limit())
            .map(|waiting| &*waiting.key)
    }
}

fn shelves(heading: &Heading) -> [Shelf; 3] {
    let (tenant, id) = (heading.tenant().to_owned(), heading.caller.clone());
    [Shelf::All, Shelf::Tenant(tenant.clone()), Shelf::Caller { tenant, id }]
}
