//! What an operator can see and change while calls run.
//!
//! Every method asks for its permission first, and keeps an operator who has a tenant within it.

mod audit;
mod calls;
mod history;
mod outcomes;
pub(crate) mod plans;
mod power;
mod result;
pub(crate) mod state;
mod status;
pub(crate) mod switches;

use std::fmt;
use std::sync::Arc;

pub use self::history::CallHistory;
pub use self::power::Power;
pub use self::result::ResultPreview;
pub use self::status::ToolStatus;
use crate::audit::{AuditEvent, AuditKind};
use crate::backends::Backends;
use crate::call::context::Scope;
use crate::{Caller, Registry, Toolbox};

/// What an operator may see and change: switches, plans, unknown outcomes, jobs and the audit
/// trail. Clones are cheap.
///
/// Controls only tighten. Each action needs a [`Power`], and each change names the operator in the
/// audit trail. No power lets anyone decide an approval.
///
/// An operator who has a tenant acts and sees only in it. They also see the switches for everyone,
/// but cannot lift them or see who set them.
///
/// A change holds even while the audit sink is down, so a tool can always be switched off.
///
/// ```
/// use funccall::{Caller, Registry, Switch, ToolError};
///
/// async fn stop_refunds(registry: &Registry) -> Result<(), ToolError> {
///     let operator = Caller::new("olga").with_permissions(["funccall:switch"]);
///     registry.controls(&operator).disable(Switch::tool("refund"), "The bank is down.").await
/// }
/// ```
///
/// # With a record store
///
/// | When | A replica |
/// |---|---|
/// | It gets its first call or listing | Waits for one read of the controls. No later call waits. |
/// | It changes a control | Obeys at once. |
/// | Another changes one | Obeys within 2 s. A task reads the store twice a second, so the runtime must keep running between calls. |
/// | The store is down | Keeps the last controls that it read, and logs one warning. |
/// | It has never read them | Refuses calls and listings as `Unavailable`. |
/// | The store does not confirm a change | Answers `OutcomeUnknown`. It is safe to make the change again. |
///
/// All controls are one record, which every read fetches whole. A switch takes about 120 bytes and
/// its reason.
#[derive(Clone)]
pub struct Controls {
    pub(crate) registry: Registry,
    scope: Arc<Scope>,
}

impl Registry {
    /// The controls, as `operator` may use them.
    pub fn controls(&self, operator: &Caller) -> Controls {
        self.toolbox(operator).controls()
    }
}

impl Toolbox {
    /// The controls, as this caller may use them. A [`Policy`](crate::Policy) sees this toolbox's
    /// extensions, and audit events have its trace id. They cover all of the registry's tools.
    pub fn controls(&self) -> Controls {
        Controls { registry: self.registry.clone(), scope: self.scope.clone() }
    }
}

impl Controls {
    /// Whose controls these are.
    pub fn operator(&self) -> &Caller {
        &self.scope.caller
    }

    /// Whether changes go to the record store, and so reach other processes.
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        self.backends().control_state.is_shared()
    }

    pub(crate) fn backends(&self) -> &Arc<Backends> {
        self.registry.backends()
    }

    /// The event for a change to `control`, which is in words.
    fn event(
        &self,
        kind: AuditKind,
        tool: Option<&str>,
        tenant: Option<&str>,
        control: String,
    ) -> AuditEvent {
        let operator = self.operator().id();
        let mut event = AuditEvent::about(kind, tool, Some(operator), tenant);
        event.trace_id = Some(self.scope.trace_id().into());
        event.operator = Some(operator.into());
        event.control = Some(control);
        event
    }
}

impl fmt::Debug for Controls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controls").field("operator", self.operator()).finish_non_exhaustive()
    }
}
