//! `idempotency`: the body runs at most once for each key, across every process on the store.
//!
//! A key is one record:
//!
//! ```text
//!              a call claims it              just before the body
//!   no record ------------------> reserved -----------------------> running
//!       ^                            |                              |  |  |
//!       |   the call is refused,     |                              |  |  | it succeeds
//!       |   or its lease lapses      |                              |  |  +------------> done
//!       +----------------------------+                              |  |                  ^
//!       |   the body never starts, or says that it did nothing      |  | it fails oddly,  | the app
//!       +-----------------------------------------------------------+  | or its lease     | resolves
//!       |   the app frees it                                           v lapses           | it
//!       +---------------------------------------------------------- unknown --------------+
//! ```
//!
//! `reserved` comes first because a call may still wait for its turn: a crash then frees the key,
//! where a crash in `running` must leave it blocked. `done` expires after the tool's `ttl`, and
//! `unknown` never does. Each arrow is one compare-and-swap on a body that names its owner, so a
//! call can only ever change its own record.

mod acquire;
mod claim;
mod entry;
mod key;
mod options;
mod record;
mod registry;
mod unknown;
mod waiters;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::acquire::Acquired;
pub(crate) use self::claim::{Claim, Outcome};
use self::entry::KeyEntry;
pub(crate) use self::key::Key;
pub use self::options::Idempotency;
pub(crate) use self::record::stored_result;
pub use self::unknown::UnknownOutcome;
use self::waiters::WaitersByKey;
use super::changes::{Changes, Risk, json};
use super::setup::Setup;
use super::{Guards, Rules, Stage};
use crate::Per;
use crate::arguments::Contract;
use crate::guards::sentences;
use crate::schema::place::has_secret;
use crate::schema::vet::has_reference;
use crate::store::duration::millis;

#[derive(Default)]
pub(crate) struct RunOnce {
    options: Option<Idempotency>,
    /// Then its digest is made with the app's `digest_key`.
    key_may_cover_secret: bool,
    /// The manifest's flag. It leaves out secrets by name, as committed manifests do.
    key_may_cover_mark: bool,
    lines: Arc<WaitersByKey>,
}

impl Guards {
    /// The attribute's `idempotency`, with its key as written and its `ttl` in nanoseconds.
    pub fn idempotency(&mut self, source: &str, parameters: &[&str], per: Per, ttl: Option<u64>) {
        let usual = Idempotency::new(parameters, per);
        let ttl = ttl.map_or(usual.ttl, Duration::from_nanos);
        self.idempotency.options = Some(Idempotency { source: source.into(), ttl, ..usual });
    }
}

impl RunOnce {
    pub(crate) fn set(&mut self, options: Idempotency) {
        self.options = Some(options);
    }

    pub(crate) fn options(&self) -> Option<&Idempotency> {
        self.options.as_ref()
    }
}

/// Released records were written by this rule, so it must not change.
fn may_cover_mark(parameters: &[String], contract: &Contract) -> bool {
    let may_be_secret = |name: &String| match contract.schema()["properties"].get(name) {
        Some(schema) => has_secret(schema) || has_reference(schema),
        // A flattened parameter has no property of its own, and could hold any of them.
        None => true,
    };
    contract.has_marks() && parameters.iter().any(may_be_secret)
}

impl Rules for RunOnce {
    const STAGE: Stage = Stage::Effects;
    type Entry = Option<KeyEntry>;

    fn is_on(&self) -> bool {
        self.options.is_some()
    }

    fn prepare(&mut self, setup: &mut Setup<'_>) {
        let Some(options) = &self.options else { return };
        setup.check_keeps_records();
        setup.check_duration(options.ttl);
        if options.source.is_empty() {
            setup.refuse("its idempotency key must name a parameter");
        }
        options.parameters.iter().for_each(|name| setup.check_parameter(name, None));
        let Some(contract) = setup.contract else { return };
        self.key_may_cover_mark = may_cover_mark(&options.parameters, contract);
        self.key_may_cover_secret = self.key_may_cover_mark
            || options.parameters.iter().any(|name| contract.may_have_named_secret_in(name));
    }

    fn words(&self) -> Vec<String> {
        self.options.iter().map(|_| "idempotency".into()).collect()
    }

    fn sentences(&self) -> Vec<String> {
        let sentence = |options: &Idempotency| {
            format!(
                "A call counts as a repeat, and does not run, if {} has sent the same {} within {}.",
                sentences::same(options.per),
                sentences::names(&options.parameters, "and"),
                sentences::span(options.ttl)
            )
        };
        self.options.iter().map(sentence).collect()
    }

    fn entry(&self) -> Self::Entry {
        self.options.as_ref().map(|options| KeyEntry {
            key: options.source.clone(),
            parameters: options.parameters.clone(),
            per: options.per,
            uses_digest_key: self.key_may_cover_mark,
            ttl_ms: millis(options.ttl),
        })
    }

    fn compare(old: &Self::Entry, new: &Self::Entry, changes: &mut Changes<'_>) {
        match (old, new) {
            (Some(old), Some(new)) => entry::compare(old, new, changes),
            _ => changes.note(Risk::looser_if(new.is_none()), "idempotency", json(old), json(new)),
        }
    }
}
