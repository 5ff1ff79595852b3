//! Tools: how they are stated, checked and compiled.

pub(crate) mod dynamic;
pub(crate) mod handler;
pub(crate) mod info;
pub(crate) mod inject;
mod macros;
mod rules;
pub(crate) mod select;
pub(crate) mod spec;
mod untyped;

use std::sync::{Arc, OnceLock};

use self::handler::Parse;
use self::inject::TypeMap;
use self::spec::{Declared, Injected};
use crate::ToolInfo;
use crate::arguments::Contract;
use crate::backends::Backends;
use crate::call::text::quoted;
use crate::format::{Loading, Offered, Prepared};
use crate::guards::middleware::Layer;
use crate::guards::pin::PinStatus;
use crate::guards::setup::Setup;
use crate::guards::{Guards, Rules, Stage};
use crate::observe::Observer;
use crate::schema::pointer;
use crate::search::Document;

/// A tool that is ready to be called.
pub(crate) struct Tool {
    pub(crate) info: Arc<ToolInfo>,
    pub(crate) parse: Parse,
    /// Its file and line, for a message about two tools of one name.
    pub(crate) location: String,
    pub(crate) guards: Guards,
    pub(crate) extensions: Vec<Injected>,
    pub(crate) observer: Observer,
    prepared: Prepared,
    document: OnceLock<Document>,
    /// Only an imported tool has one.
    pub(crate) pin_status: Option<Arc<PinStatus>>,
    /// A call goes through `chain::effects`.
    pub(crate) guards_effects: bool,
    /// Time can pass before the body starts, so the clock must be read again.
    pub(crate) may_wait: bool,
    /// To stop the body would leave its outcome unknown.
    pub(crate) must_finish: bool,
}

/// What a registry gives each of its tools.
pub(crate) struct Home<'a> {
    pub(crate) backends: &'a Arc<Backends>,
    pub(crate) states: &'a TypeMap,
    pub(crate) middleware: &'a [Layer],
}

impl Tool {
    pub(crate) fn offered(&self, loading: Loading) -> Offered<'_> {
        Offered { info: &self.info, prepared: &self.prepared, loading }
    }

    /// Its terms are kept, so that another tool's coming or going does not stem them again.
    pub(crate) fn document(&self) -> &Document {
        self.document.get_or_init(|| Document::of(&self.info))
    }

    /// Returns every mistake in the tool, each with its name and location.
    pub(crate) fn compile(declared: Declared, home: &Home<'_>) -> Result<Self, Vec<String>> {
        let Declared { mut spec, parse, location } = declared;
        let mut problems = rules::broken(&spec, home.states);
        for secret in &spec.secrets {
            problems.extend(pointer::mark_secret(&mut spec.schema, secret).err());
        }
        let mut contract = Contract::new(spec.schema, spec.reading);
        if let Ok(contract) = &mut contract {
            let names = spec.not_secret.iter();
            problems.extend(names.filter_map(|name| contract.add_not_secret(name).err()));
            problems.extend(contract.bind(spec.bound).err());
        }
        let mut setup = Setup {
            name: &spec.name,
            access: &spec.access,
            effects: spec.effects,
            contract: contract.as_ref().ok(),
            is_derived: spec.reading.is_derived,
            has_idempotency: spec.guards.idempotency.is_on(),
            has_own_timeout: spec.guards.timeout.is_own(),
            has_approval_or_budget: spec.guards.approval.is_on() || spec.guards.budgets.is_on(),
            acts_as_caller: spec.acts_as_caller,
            shared_middleware: home.middleware,
            backends: home.backends,
            problems,
        };
        if let Err(why) = &contract {
            setup.refuse(format!("its schema does not compile: {why}"));
        }
        spec.guards.prepare(&mut setup);
        let mut problems = setup.problems;
        if let Ok(contract) = &contract {
            rules::explain_named_secret(&mut problems, contract);
        }
        let Some(contract) = contract.ok().filter(|_| problems.is_empty()) else {
            let name = quoted(&spec.name);
            return Err(problems
                .iter()
                .map(|why| format!("tool {name} ({location}): {why}"))
                .collect());
        };

        if let Some(pin_status) = &spec.pin_status {
            pin_status.join(home.backends);
        }
        let guards = spec.guards;
        let info = ToolInfo {
            name: spec.name,
            title: spec.title,
            description: spec.description,
            contract,
            parameters: spec.parameters,
            output_schema: spec.output_schema,
            access: spec.access,
            effects: spec.effects,
            tags: spec.tags,
            is_direct: spec.is_direct,
            operation: spec.operation.map(Box::new),
            guards: guards.words(),
        };
        let is_audited_first = home.backends.audit.is_some() && !info.is_read_only();
        let guards_effects = guards.any_in(Stage::Effects) || is_audited_first;
        Ok(Self {
            observer: Observer::of_tool(&info, &home.backends.settings),
            info: Arc::new(info),
            prepared: Prepared::default(),
            document: OnceLock::new(),
            parse,
            location,
            extensions: spec.extensions,
            guards_effects,
            must_finish: !spec.effects.is_safe_to_repeat() || guards.idempotency.is_on(),
            may_wait: guards_effects
                || spec.pin_status.is_some()
                || guards.any_in(Stage::Inspection)
                || home.backends.admission_may_wait(),
            pin_status: spec.pin_status,
            guards,
        })
    }

    /// It is false of an imported tool whose server has changed it.
    pub(crate) fn matches_pin(&self) -> bool {
        self.pin_status.as_ref().is_none_or(|pin_status| pin_status.is_on())
    }
}
