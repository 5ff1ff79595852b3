//! All of a registry's controls as one record, so that one read brings a replica up to date.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::plan::Limit;
use crate::switch::Target;
use crate::version::Version;
use crate::{Disabled, Plan, Switch, timestamp};

/// The record's key, and its state. Releases without controls list neither.
pub(super) const KEY: &str = "controls";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ControlsRecord {
    version: Version<1>,
    /// Counts the changes.
    pub(super) revision: u64,
    /// Oldest first.
    switches: Vec<StoredSwitch>,
    pub(super) plans: BTreeMap<String, Vec<Limit>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredSwitch {
    target: Target,
    tenant: Option<String>,
    reason: String,
    by: Option<String>,
    #[serde(with = "timestamp")]
    time: SystemTime,
}

pub(crate) enum Edit {
    Disable(Disabled),
    Enable(Switch),
    SetPlan(String, Plan),
    ResetPlan(String),
}

impl ControlsRecord {
    pub(super) fn switches(&self) -> impl Iterator<Item = Disabled> {
        self.switches.iter().cloned().map(|StoredSwitch { target, tenant, reason, by, time }| {
            Disabled { switch: Switch { target, tenant }, reason, by, time }
        })
    }

    /// The next revision, or `None` if the edit would change nothing.
    pub(super) fn after(&self, edit: &Edit) -> Option<Self> {
        let mut next = Self { revision: self.revision.saturating_add(1), ..self.clone() };
        match edit {
            Edit::Disable(disabled) => {
                next.remove(&disabled.switch);
                let Disabled { switch: Switch { target, tenant }, reason, by, time } =
                    disabled.clone();
                next.switches.push(StoredSwitch { target, tenant, reason, by, time });
            }
            Edit::Enable(switch) => {
                next.remove(switch)?;
            }
            Edit::SetPlan(name, plan) => {
                next.plans.insert(name.clone(), plan.limits.clone());
            }
            Edit::ResetPlan(name) => {
                next.plans.remove(name)?;
            }
        }
        Some(next)
    }

    fn remove(&mut self, switch: &Switch) -> Option<StoredSwitch> {
        let is_it = |one: &StoredSwitch| one.target == switch.target && one.tenant == switch.tenant;
        let at = self.switches.iter().position(is_it)?;
        Some(self.switches.remove(at))
    }
}
