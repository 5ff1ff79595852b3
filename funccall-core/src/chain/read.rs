//! Step 7: validates the arguments, and reads them into the tool's own types.

use super::Run;
use crate::tool::handler::Parsed;
use crate::{Guard, ToolError};

/// The typed arguments, and the text that they were read from.
#[inline]
pub(super) fn arguments<'a>(run: Run<'a>, sent: &'a str) -> Result<(Parsed, &'a str), ToolError> {
    let Run { tool, context, .. } = run;
    if let Some((_, name)) =
        tool.extensions.iter().find(|(id, _)| context.scope().extensions.find(*id).is_none())
    {
        let cause =
            format!("the tool takes `Extension<{name}>`: call `with_extension` on its toolbox");
        return Err(ToolError::internal(cause).by(Guard::Arguments));
    }
    if tool.info.contract.is_clean(sent, &run.shared().settings)
        && let Ok(arguments) = (tool.parse)(sent)
    {
        // After middleware, this may not be the text that the log would find in the call.
        context.accept((!tool.middleware.is_empty()).then(|| sent.to_owned()));
        return Ok((arguments, sent));
    }
    untidy(run, sent).map_err(|error| error.by(Guard::Arguments))
}

#[cold]
fn untidy<'a>(run: Run<'a>, sent: &'a str) -> Result<(Parsed, &'a str), ToolError> {
    let (contract, settings) = (&run.tool.info.contract, &run.shared().settings);
    let tidied = contract.tidy(sent, settings)?;
    let arguments = (run.tool.parse)(&tidied.text)
        .map_err(|error| contract.refused_by_type(&tidied.text, &error, settings))?;
    if !tidied.conversions.is_empty() {
        run.context.trail().conversions.get_or_init(|| tidied.conversions.join("; "));
    }
    run.context.accept(Some(tidied.text));
    Ok((arguments, run.context.accepted(sent).unwrap_or(sent)))
}
