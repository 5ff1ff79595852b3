//! `approval(…)` as a value, for run-time tools.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::duration::DAY;

pub(crate) type Condition = Arc<dyn Fn(&Value) -> bool + Send + Sync>;

/// A wait for a person, as `approval(…)` states it. By default the caller confirms every call,
/// within 24 hours.
#[derive(Clone)]
pub struct Approval {
    /// The condition as its author wrote it, for the manifest.
    pub(crate) source: Option<String>,
    pub(crate) when: Option<Condition>,
    pub(crate) by: Option<String>,
    pub(crate) ttl: Duration,
    pub(crate) editable: BTreeSet<String>,
}

impl Default for Approval {
    fn default() -> Self {
        Self { source: None, when: None, by: None, ttl: DAY, editable: BTreeSet::new() }
    }
}

impl Approval {
    /// Holds only the calls whose validated arguments meet `condition`.
    #[must_use]
    pub fn when(self, condition: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self { source: Some("closure".into()), when: Some(Arc::new(condition)), ..self }
    }

    /// Someone else in the caller's tenant, who holds `permission`, must approve.
    #[must_use]
    pub fn by(self, permission: impl Into<String>) -> Self {
        Self { by: Some(permission.into()), ..self }
    }

    /// How long a request lasts, from when it is made until it is used.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// An approver may [change](crate::Toolbox::approve_with) these parameters, and no others. The
    /// tool must have no secret.
    #[must_use]
    pub fn editable(mut self, parameters: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.editable.extend(parameters.into_iter().map(|name| name.as_ref().to_owned()));
        self
    }
}

impl fmt::Debug for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Approval")
            .field("when", &self.source)
            .field("by", &self.by)
            .field("editable", &self.editable)
            .finish_non_exhaustive()
    }
}
