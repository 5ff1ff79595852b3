//! Step 3: one decision for listing, calling, suggesting and approving.

use super::Run;
use crate::context::Scope;
use crate::registry::Shared;
use crate::{Access, Caller, ErrorCode, Guard, Need, Subject, ToolError, ToolInfo};

const POLICY: &str = "The access policy";

impl<'a> Need<'a> {
    pub(crate) fn of(tool: &'a ToolInfo) -> Self {
        Self { tool: Some(tool), access: &tool.access }
    }
}

/// The answers that no policy can change.
#[inline]
fn settled(caller: &Caller, access: &Access) -> Option<bool> {
    (access.is_public() || !caller.is_signed_in()).then_some(access.is_public())
}

#[inline]
fn holds(caller: &Caller, access: &Access) -> bool {
    settled(caller, access).unwrap_or_else(|| access.is_met_by(|name| caller.has_permission(name)))
}

/// One answer for each need.
pub(crate) async fn decide(
    shared: &Shared,
    scope: &Scope,
    needs: &[Need<'_>],
) -> Result<Vec<bool>, ToolError> {
    let caller = &scope.caller;
    let Some(policy) = &shared.policy else {
        return Ok(needs.iter().map(|need| holds(caller, need.access)).collect());
    };
    let open: Vec<_> =
        needs.iter().filter(|need| settled(caller, need.access).is_none()).copied().collect();
    let answers = match open.len() {
        0 => Vec::new(),
        _ => shared.bounded(POLICY, policy.decide(&Subject(scope), &open)).await?,
    };
    if answers.len() != open.len() {
        let cause = format!("it gave {} answers to {} questions", answers.len(), open.len());
        return Err(ToolError::unavailable(POLICY, cause));
    }
    let mut answers = answers.into_iter();
    Ok(needs
        .iter()
        .map(|need| settled(caller, need.access).or_else(|| answers.next()) == Some(true))
        .collect())
}

#[inline]
pub(super) fn by_permissions(run: Run<'_>) -> Result<(), ToolError> {
    if holds(run.context.caller(), &run.tool.info.access) { Ok(()) } else { Err(refusal(run)) }
}

pub(super) async fn by_policy(run: Run<'_>) -> Result<(), ToolError> {
    match decide(run.shared(), run.context.scope(), &[Need::of(&run.tool.info)]).await {
        Ok(answers) if answers == [true] => Ok(()),
        Ok(_) => Err(refusal(run)),
        Err(error) => Err(error.by(Guard::Auth)),
    }
}

#[cold]
fn refusal(run: Run<'_>) -> ToolError {
    let error = if run.context.caller().is_signed_in() {
        ToolError::new(ErrorCode::Forbidden, "The user does not have permission to use this tool.")
    } else {
        ToolError::new(ErrorCode::Unauthenticated, "The user must sign in to use this tool.")
    };
    error.by(Guard::Auth)
}
