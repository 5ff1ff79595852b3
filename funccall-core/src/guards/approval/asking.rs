//! Finds the stored request for a call, or makes one.

use std::time::SystemTime;

use futures_util::future::try_join_all;

use super::Approval;
use super::record::{ApprovalRecord, Decision, Pointer, pointer_key, store_key};
use super::spellings::Spellings;
use super::ticket::gone;
use crate::backends::Stored;
use crate::digest::{Digest, Kinds};
use crate::guards::CallRef;
use crate::text::random_id;
use crate::version::Version;
use crate::{Hold, ToolError};

pub(super) struct Asking<'a> {
    pub(super) call: CallRef<'a>,
    options: &'a Approval,
    /// The validated arguments.
    text: &'a str,
    spellings: Spellings,
}

impl<'a> Asking<'a> {
    pub(super) fn new(
        call: CallRef<'a>,
        options: &'a Approval,
        text: &'a str,
    ) -> Result<Self, ToolError> {
        let sent = call.tool.contract.canonical(text, &call.backends.settings)?;
        Ok(Self { call, options, text, spellings: Spellings::of(call.tool, &sent) })
    }

    /// A request binds the tool, the caller, the approver and the arguments, and nothing less.
    fn digests(&self, arguments: &str) -> Kinds {
        let (tool, caller) = (self.call.tool, self.call.context.caller());
        let (tenant, by) =
            (caller.tenant().unwrap_or(""), self.options.by.as_deref().unwrap_or(""));
        let parts = ["approval", tool.name(), tenant, caller.id(), by, arguments];
        let digest_key = self.call.backends.digest_key.as_deref();
        Digest::both_kinds(digest_key, tool.contract.has_secrets(), &parts)
    }

    /// Looks under each spelling and both kinds of digest, since the tool may have changed.
    pub(super) async fn find(&self) -> Result<Option<Stored<ApprovalRecord>>, ToolError> {
        let direct = self.spellings.likely.iter().flat_map(|spelling| self.digests(spelling).all());
        let direct = try_join_all(direct.map(|digest| self.read(digest)));
        let pointers = self.digests(&self.spellings.shortest).all();
        let pointers = pointers.filter(|_| self.call.tool.is_derived);
        let pointed_to = try_join_all(pointers.map(|digest| self.follow(digest)));
        let (direct, pointed_to) = tokio::try_join!(direct, pointed_to)?;
        // An older release may have stored several. Then a rejection outweighs the others.
        let weight = |found: &Stored<ApprovalRecord>| match found.body.state {
            Decision::Rejected => 0,
            Decision::Approved => 1,
            Decision::Pending => 2,
        };
        Ok(direct
            .into_iter()
            .chain(pointed_to)
            .flatten()
            .filter(|found| self.is_bound_by(found))
            .min_by_key(weight))
    }

    /// A rejection binds every spelling. An approval does so only where no spelling can mean
    /// something else, as `null` does to an `Option<Option<T>>`.
    fn is_bound_by(&self, request: &Stored<ApprovalRecord>) -> bool {
        let is_as_sent = |digest: String| request.body.id.starts_with(&digest);
        request.body.state == Decision::Rejected
            || !self.call.tool.contract.source().reading.has_null_default
            || self.digests(&self.spellings.as_sent).all().any(is_as_sent)
    }

    async fn read(&self, digest: String) -> Result<Option<Stored<ApprovalRecord>>, ToolError> {
        self.call.backends.read(&store_key(&digest)).await
    }

    async fn follow(&self, digest: String) -> Result<Option<Stored<ApprovalRecord>>, ToolError> {
        match self.call.backends.read::<Pointer>(&pointer_key(&digest)).await? {
            Some(pointer) => self.read(pointer.body.request).await,
            None => Ok(None),
        }
    }

    pub(super) async fn make(
        &self,
        hold: Option<Hold>,
    ) -> Result<Stored<ApprovalRecord>, ToolError> {
        let CallRef { tool, context, backends } = self.call;
        let digest = self.digests(&self.spellings.as_sent).written;
        // First, so that no request is ever stored without its pointer.
        if self.spellings.as_sent != self.spellings.shortest
            && let Some(request) = self.point_to(&digest).await?
        {
            return Ok(request);
        }
        let body = ApprovalRecord {
            version: Version,
            id: format!("{digest}-{}", random_id()),
            state: Decision::Pending,
            tool: tool.name.clone(),
            caller: context.caller().id().into(),
            tenant: context.caller().tenant().map(Into::into),
            arguments: tool.contract.stored(self.text, &backends.settings).0,
            by: self.options.by.clone(),
            expires_at: SystemTime::now() + self.options.ttl,
            decided_by: None,
            reason: None,
            hold,
        };
        // Whoever wins a race to ask, both callers then read the same request.
        let pending = body.encode(Some(self.options.ttl));
        backends.replace(&store_key(&digest), None, Some(&pending)).await?;
        self.read(digest).await?.ok_or_else(gone)
    }

    /// Leaves a pointer to `digest` under the shortest spelling. Returns the request of another
    /// spelling instead, if one has been made since this call looked.
    async fn point_to(&self, digest: &str) -> Result<Option<Stored<ApprovalRecord>>, ToolError> {
        let backends = self.call.backends;
        let key = pointer_key(&self.digests(&self.spellings.shortest).written);
        let old = backends.read::<Pointer>(&key).await?;
        if let Some(old) = &old
            && let Some(request) = self.read(old.body.request.clone()).await?
            && self.is_bound_by(&request)
        {
            return Ok(Some(request));
        }
        let new = Pointer::to(digest, self.options.ttl);
        if backends.replace(&key, old.as_ref().map(|old| &old.record), Some(&new)).await? {
            return Ok(None);
        }
        self.find().await
    }
}
