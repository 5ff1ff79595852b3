//! Has the library judge each rule on the pinned schemas, with no server and no store.

use std::collections::HashSet;

use funccall::store::MemoryRecords;
use funccall::{BoxError, Registry};
use serde::Deserialize;
use serde_json::Value;

use super::Setup;
use crate::config::rule::Rule;
use crate::config::{Place, Settings, help_for_option};
use crate::guards::Optional;
use crate::store;

const PLACE: &str = "the config";

/// Each mistake's place, words and fix. A rule is reported for its first tool that is refused.
pub(super) fn refusals(setup: &Setup) -> Result<Vec<(Place, String, String)>, BoxError> {
    let (registry, mut refusals, mut refused) =
        (registry(&setup.config.settings)?, Vec::new(), HashSet::new());
    for grant in &setup.grants {
        let problems = |rule: &Rule| match grant.tool(&setup.offline[&grant.server], rule) {
            Ok(tool) => {
                let error = registry.replace_all([tool.defined_at(PLACE).build()]).err();
                error.iter().flat_map(|error| error.problems()).map(String::from).collect()
            }
            Err(error) => vec![error.to_string()],
        };
        if refused.contains(&grant.place()) {
            continue;
        }
        for problem in problems(setup.rule(grant)) {
            refused.insert(grant.place());
            let json = &setup.config.json["servers"][&grant.server]["tools"][grant.rule];
            let option = option_at_fault(json, |rule| problems(rule).contains(&problem));
            let (what, fix) = in_the_files_words(&problem, option);
            refusals.push((
                grant.place().maybe(option, |place, option| place.at(option)),
                what,
                fix,
            ));
        }
    }
    Ok(refusals)
}

/// It has a store and a digest key if the real one will.
pub(super) fn registry(settings: &Settings) -> Result<Registry, BoxError> {
    let registry = Registry::builder()
        .when_on(store::location(settings).is_some(), |registry| {
            registry.record_store(MemoryRecords::default())
        })
        // The real one may be the mistake.
        .when_on(settings.digest_key.is_some(), |registry| {
            registry.digest_key("it digests nothing")
        });
    Ok(registry.build()?)
}

/// The library names a tool, and the user needs a line: that of an option without which it is right.
fn option_at_fault(rule: &Value, is_refused: impl Fn(&Rule) -> bool) -> Option<&str> {
    let options = rule.as_object()?;
    let is_at_fault = |option: &&String| {
        let mut others = options.clone();
        others.remove(*option);
        Rule::deserialize(Value::from(others)).is_ok_and(|rule| !is_refused(&rule))
    };
    options.keys().find(is_at_fault).map(String::as_str)
}

/// Two of the library's messages give their fix in Rust.
fn in_the_files_words(problem: &str, option: Option<&str>) -> (String, String) {
    let problem = problem.replacen(&format!(" ({PLACE})"), "", 1);
    if let Some((what, _)) = problem.split_once(": call `.store(") {
        (what.into(), "remove `store = false`".into())
    } else if let Some((what, _)) = problem.split_once(", so call `.digest_key(") {
        (what.into(), "add `digest_key = \"${FUNCCALL_DIGEST_KEY}\"` at the top, and 32 random characters for it in .env".into())
    } else {
        (problem, option.map(help_for_option).unwrap_or_default())
    }
}
