//! A toolbox in the hands of someone who decides held calls.

use crate::guards::approval::Desk;
use crate::{ApprovalRequest, ToolError, Toolbox};

impl Toolbox {
    /// The waiting requests that this caller may decide.
    ///
    /// # Errors
    /// `Unavailable`, if the store or the policy is.
    pub async fn approvals(&self) -> Result<Vec<ApprovalRequest>, ToolError> {
        self.desk().waiting().await
    }

    /// The waiting request with this id.
    ///
    /// # Errors
    /// As for [`approve`](Self::approve).
    pub async fn approval(&self, id: &str) -> Result<ApprovalRequest, ToolError> {
        self.desk().request(id).await
    }

    /// Approves a request as this caller. The tool runs when its call is sent again.
    ///
    /// # Errors
    /// `Forbidden`, if this caller may not decide it. `Conflict`, if no such request waits: it
    /// may have expired or been decided. `Unavailable`, if the store or the policy is.
    pub async fn approve(&self, id: &str) -> Result<(), ToolError> {
        self.desk().approve(id).await
    }

    /// Rejects a request as this caller. Until it expires, the same call is refused with `reason`.
    ///
    /// # Errors
    /// As for [`approve`](Self::approve).
    pub async fn reject(&self, id: &str, reason: &str) -> Result<(), ToolError> {
        self.desk().reject(id, reason).await
    }

    fn desk(&self) -> Desk<'_> {
        Desk { backends: self.registry.backends(), scope: &self.scope }
    }
}
