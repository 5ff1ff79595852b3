//! The mistakes in a tool that belong to no one guard.

use super::spec::Spec;
use crate::inject::TypeMap;

const LONGEST_NAME: usize = 128;

/// Each completes "tool `name`: …".
pub(super) fn broken(spec: &Spec, states: &TypeMap) -> Vec<String> {
    let mut broken = Vec::<String>::new();
    // Messages and prompts put the name in backticks.
    let breaks_quoting = |c: char| c.is_control() || c == '`';
    if !(1..=LONGEST_NAME).contains(&spec.name.len()) || spec.name.contains(breaks_quoting) {
        broken
            .push("its name must be 1 to 128 bytes, with no control character or backtick".into());
    }
    if spec.description.trim().is_empty() {
        broken.push("it needs a description".into());
    }
    if spec.access.is_blank() {
        broken.push("its access must name a permission, and no blank one".into());
    }
    if spec.effects.read_only && spec.effects.destructive {
        broken.push("it cannot be both read-only and destructive".into());
    }
    broken.extend(spec.hazard.clone());
    for missing in spec.states.iter().filter(|state| states.find(state.id).is_none()) {
        let name = missing.name;
        broken.push(format!(
            "it takes `State<{name}>`, so call `.state(…)` with exactly a `{name}`, not an `Arc` or a reference"
        ));
    }
    broken
}
