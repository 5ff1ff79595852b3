//! Each tool as an operator sees it.

use std::sync::Arc;

use super::Controls;
use crate::tool::Tool;
use crate::{BreakerStatus, Disabled, ToolError, ToolInfo};

/// A tool, with its switches and its breaker. See [`Controls::tools`].
///
/// ```
/// # async fn show(controls: funccall::Controls) -> Result<(), funccall::ToolError> {
/// for tool in controls.tools().await?.iter().filter(|tool| tool.is_off()) {
///     println!("{} is off", tool.info().name());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct ToolStatus {
    info: Arc<ToolInfo>,
    switches: Vec<Disabled>,
    is_off: bool,
    breaker: Option<BreakerStatus>,
}

impl ToolStatus {
    /// Its name, description, access and guards.
    pub fn info(&self) -> &ToolInfo {
        &self.info
    }

    /// Those of [`Controls::switches`] that cover it, by its name or by a tag.
    pub fn switches(&self) -> &[Disabled] {
        &self.switches
    }

    /// Whether it is off in the operator's tenant or, for an operator who has none, for everyone.
    pub fn is_off(&self) -> bool {
        self.is_off
    }

    /// Its breaker in this process, if it has one, within the operator's tenant.
    pub fn breaker(&self) -> Option<&BreakerStatus> {
        self.breaker.as_ref()
    }
}

impl Controls {
    /// Every tool, in order of name, whoever may call it.
    ///
    /// # Errors
    /// As for [`switches`](Self::switches).
    pub async fn tools(&self) -> Result<Vec<ToolStatus>, ToolError> {
        let (all, tenant) = (self.switches().await?, self.operator().tenant());
        let status = |tool: &Arc<Tool>| {
            let covers = |off: &&Disabled| off.switch.target.covers(&tool.info);
            let switches: Vec<_> = all.iter().filter(covers).cloned().collect();
            ToolStatus {
                info: tool.info.clone(),
                is_off: switches.iter().any(|off| tenant.is_some() || off.switch.tenant.is_none()),
                switches,
                breaker: tool.guards.breaker.status(tenant),
            }
        };
        Ok(self.registry.shared().table.sorted(|_| true).iter().map(status).collect())
    }
}
