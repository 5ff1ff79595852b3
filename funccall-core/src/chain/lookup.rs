//! Step 2: the tool exists, the arguments are not too long, and there is time left.

use futures_util::future::BoxFuture;

use super::{Run, auth, refusals};
use crate::text::{quoted, slip_distance};
use crate::{Call, ErrorCode, Guard, Need, ToolError, Toolbox};

#[inline]
pub(super) fn check_limits(run: Run<'_>, arguments: &str) -> Result<(), ToolError> {
    if run.context.due().is_some_and(|deadline| deadline <= run.context.arrived()) {
        return Err(run.timed_out());
    }
    check_size(run, arguments)
}

#[inline]
pub(super) fn check_size(run: Run<'_>, arguments: &str) -> Result<(), ToolError> {
    let (size, limit) = (arguments.len(), run.shared().settings.max_argument_bytes);
    if size <= limit {
        return Ok(());
    }
    let message = format!("The arguments are {size} bytes long, and the limit is {limit}.");
    Err(ToolError::new(ErrorCode::TooLarge, message).by(Guard::Size))
}

pub(super) fn unknown<'a>(toolbox: &'a Toolbox, call: &'a Call) -> BoxFuture<'a, ToolError> {
    Box::pin(async move {
        let hint =
            nearest(toolbox, &call.name).await.map(|name| format!(" Did you mean `{name}`?"));
        let message =
            format!("There is no tool named {}.{}", quoted(&call.name), hint.unwrap_or_default());
        refusals::refuse(
            toolbox,
            call,
            ToolError::new(ErrorCode::UnknownTool, message).by(Guard::Lookup),
        )
    })
}

/// The most similar name among the tools that the caller may use.
async fn nearest(toolbox: &Toolbox, sent: &str) -> Option<String> {
    // Models prefix a namespace, as in `functions.forecast`.
    let bare = sent.get(..sent.floor_char_boundary(512))?.rsplit(['.', ':', '/']).next()?;
    let distance =
        |name: &str| [sent, bare].iter().filter_map(|sent| slip_distance(sent, name)).min();
    let (shared, scope) = (toolbox.registry().shared(), toolbox.scope());
    let near = shared
        .table
        .sorted(|tool| scope.includes(&tool.info.name) && distance(&tool.info.name).is_some());
    let needs: Vec<_> = near.iter().map(|tool| Need::of(&tool.info)).collect();
    let allowed =
        super::contain(scope.deadline, auth::decide(shared, scope, &needs)).await.ok()?.ok()?;
    let usable =
        near.iter().zip(allowed).filter(|(_, allowed)| *allowed).map(|(tool, _)| &tool.info.name);
    usable.min_by_key(|name| distance(name)).cloned()
}
