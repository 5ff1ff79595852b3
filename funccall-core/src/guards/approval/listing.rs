//! The requests that wait, whole or a page at a time.

use super::record::ApprovalRecord;
use crate::backends::{Backends, decode_all};
use crate::store::{ApprovalQuery, Heading, PENDING};
use crate::{ApprovalRequest, Page, ToolError};

/// How many are read at a time once a first read has not filled the page.
const LATER_BATCH: usize = 200;

/// Every request that waits, in all tenants, soonest to expire first.
pub(crate) async fn all_waiting(backends: &Backends) -> Result<Vec<ApprovalRequest>, ToolError> {
    let stored = backends.list::<ApprovalRecord>(PENDING).await?;
    let mut all: Vec<ApprovalRequest> = stored.into_iter().map(|one| one.body.into()).collect();
    all.sort_by(|a, b| (a.expires_at, &a.id).cmp(&(b.expires_at, &b.id)));
    Ok(all)
}

/// One page of the requests that match, whoever may decide them.
pub(crate) async fn page_of_waiting(
    backends: &Backends,
    query: &ApprovalQuery,
) -> Result<Page<ApprovalRequest>, ToolError> {
    let mut pager = Pager::new(backends, query.clone())?;
    while let Some(batch) = pager.read().await? {
        pager.keep(batch);
    }
    Ok(pager.finish())
}

/// Reads batches until its user has kept one more than a page, which shows that there is a next.
pub(super) struct Pager<'a> {
    backends: &'a Backends,
    limit: usize,
    next_batch: Option<ApprovalQuery>,
    kept: Vec<ApprovalRequest>,
}

impl<'a> Pager<'a> {
    pub(super) fn new(backends: &'a Backends, query: ApprovalQuery) -> Result<Self, ToolError> {
        query.paging.check()?;
        let limit = query.limit();
        let next_batch = Some(query.up_to(limit.saturating_add(1)));
        Ok(Self { backends, limit, next_batch, kept: Vec::new() })
    }

    pub(super) async fn read(&mut self) -> Result<Option<Vec<ApprovalRequest>>, ToolError> {
        let Some(query) = self.next_batch.take().filter(|_| self.kept.len() <= self.limit) else {
            return Ok(None);
        };
        let records = self.backends.list_pending(&query).await?;
        if records.len() >= query.limit() {
            let end = records.last().and_then(Heading::of).map(|last| last.position());
            // A store that ignored the cursor would otherwise be asked for ever.
            let end = end.filter(|end| query.cursor() < Some(end.as_str()));
            let size = query.limit().max(LATER_BATCH);
            self.next_batch = end.map(|end| query.with_cursor(end).up_to(size));
        }
        let readable = decode_all::<ApprovalRecord>(PENDING, records);
        Ok(Some(readable.into_iter().map(|stored| stored.body.into()).collect()))
    }

    pub(super) fn keep(&mut self, requests: Vec<ApprovalRequest>) {
        self.kept.extend(requests);
    }

    pub(super) fn finish(mut self) -> Page<ApprovalRequest> {
        let has_more = self.kept.len() > self.limit;
        self.kept.truncate(self.limit);
        let next = self.kept.last().filter(|_| has_more).map(position);
        Page::new(self.kept, next)
    }
}

/// The same text as [`Heading::position`] of its record.
fn position(request: &ApprovalRequest) -> String {
    format!("{}{}", humantime::format_rfc3339_millis(request.expires_at), request.id)
}
