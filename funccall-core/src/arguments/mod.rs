//! From a model's argument text to text that is known to keep the tool's schema.

mod backtrack;
pub(crate) mod bind;
mod compile;
mod convert;
mod credentials;
mod demand;
pub(crate) mod dropped;
mod effort;
mod explain;
mod faults;
mod prevalidate;
pub(crate) mod redact;
mod rule;
mod schema_index;
pub(crate) mod secret;
pub(crate) mod sensitive_keys;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use jsonschema::json::JsonText;
use serde_json::Value;

use self::bind::{BoundValue, BoundValues};
use self::compile::{Spelt, Validator};
use self::convert::{Converted, Converter};
use self::credentials::NotSecret;
pub(crate) use self::effort::fits;
use self::explain::{Explainer, Faults};
use self::faults::{Inspector, Search, Sent};
use self::rule::Rule;
use self::sensitive_keys::{SensitiveKeys, credential};
use crate::call::text::{excerpt, inert_json};
use crate::format::export::names::portable_parameter_name;
use crate::json::Json;
use crate::json::parse;
use crate::registry::settings::Settings;
use crate::schema::place::{Place, has_secret};
use crate::schema::pointer;
use crate::schema::source::{Reading, Source};
use crate::{Caller, ToolError};

/// A tool's schema, compiled.
pub(crate) struct Contract {
    source: Source,
    /// A closed tool's is made by its first call that needs it. Such tools are imported by the
    /// thousand, few are ever called, and this would be half of their memory.
    compiled: OnceLock<Result<Compiled, String>>,
    rule: Rule,
    /// The rule covers the whole schema, so what it passes needs no second look.
    rule_is_whole: bool,

    inspector: OnceLock<Inspector>,
    /// The schema marks some value as a secret.
    has_marks: bool,
    /// Pointers to the properties that are secrets by their name.
    named_secrets: Vec<String>,
    not_secret: NotSecret,
    may_be_renamed: bool,
    bound: Option<Box<BoundValues>>,
}

struct Compiled {
    spelt: Spelt,
    /// A closed tool also keeps its open schema: under `oneOf` or `not`, closing could loosen it.
    validators: Vec<Validator>,
}

impl Compiled {
    /// With the validator of the enforced schema alone.
    fn new(source: &Source) -> Result<Self, String> {
        let spelt = Spelt::new(source.enforced(), source.reading)?;
        Ok(Self { validators: vec![spelt.validator()?], spelt })
    }

    fn of_closed(source: &Source) -> Result<Self, String> {
        let mut compiled = Self::new(source)?;
        compiled.validators.push(Spelt::new(source.normalized(), source.reading)?.validator()?);
        Ok(compiled)
    }
}

/// Arguments that keep the schema, and what was done to get them there.
pub(crate) struct Repaired {
    pub(crate) text: String,
    pub(crate) conversions: Vec<String>,
}

impl Contract {
    pub(crate) fn new(schema: Value, reading: Reading) -> Result<Self, String> {
        let source = Source::new(schema, reading)?;
        // Closing only adds to a schema, so this also finds any mistake in the open one.
        let compiled = Compiled::new(&source)?;
        let compiled = if reading.is_closed { OnceLock::new() } else { Ok(compiled).into() };
        let mut rule_is_whole = true;
        let rule = Rule::new(source.enforced(), &mut rule_is_whole);
        let not_secret = NotSecret::default();
        let named_secrets = not_secret.declared_secrets(source.normalized());
        let (has_marks, inspector) = (has_secret(source.written()), OnceLock::new());
        let may_be_renamed = source.parameters().any(|name| portable_parameter_name(name) != name);
        Ok(Self {
            source,
            compiled,
            rule,
            rule_is_whole,
            inspector,
            has_marks,
            named_secrets,
            not_secret,
            may_be_renamed,
            bound: None,
        })
    }

    /// As its author wrote it.
    pub(crate) fn schema(&self) -> &Value {
        self.source.written()
    }

    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    /// The schema that a model sees, which has no bound value.
    pub(crate) fn shown(&self) -> &Source {
        self.bound.as_ref().map_or(&self.source, |bound| &bound.shown)
    }

    /// The error completes "tool `name`: …".
    pub(crate) fn bind(&mut self, values: Vec<BoundValue>) -> Result<(), String> {
        if !values.is_empty() {
            self.bound = Some(Box::new(BoundValues::new(values, &self.source)?));
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn bound(&self) -> Option<&BoundValues> {
        self.bound.as_deref()
    }

    /// Says that no name makes a secret at or under the parameter or pointer `name`. The error
    /// completes "tool `name`: …".
    pub(crate) fn add_not_secret(&mut self, name: &str) -> Result<(), String> {
        self.not_secret.add(name, self.source.normalized())?;
        self.named_secrets = self.not_secret.declared_secrets(self.source.normalized());
        Ok(())
    }

    pub(crate) fn not_secret(&self) -> &BTreeSet<String> {
        self.not_secret.pointers()
    }

    /// Whether the schema declares a secret, by a mark or by its name.
    pub(crate) fn has_secrets(&self) -> bool {
        self.has_marks || !self.named_secrets.is_empty()
    }

    pub(crate) fn has_marks(&self) -> bool {
        self.has_marks
    }

    pub(crate) fn named_secrets(&self) -> &[String] {
        &self.named_secrets
    }

    /// Whether `name`, a parameter or a pointer, may be or hold a secret by its name.
    pub(crate) fn may_have_named_secret_in(&self, name: &str) -> bool {
        let pointer = pointer::of_name(name, self.source.normalized());
        let parameter = pointer.split('/').nth(1);
        // A flattened parameter has no property of its own, and could hold any of them.
        let is_flattened = pointer::follow(self.source.normalized(), &pointer).is_none();
        self.named_secrets.iter().any(|at| is_flattened || at.split('/').nth(1) == parameter)
    }

    /// The secrets among valid arguments, as text. A key that the schema does not declare, as in a
    /// map, can name one too.
    pub(crate) fn secrets_in(&self, arguments: &Json) -> Vec<String> {
        redact::texts(self.take_secrets(arguments.clone(), &SensitiveKeys::default()).1)
    }

    /// Whether some export could give a parameter another name.
    pub(crate) fn may_be_renamed(&self) -> bool {
        self.may_be_renamed
    }

    /// Whether valid arguments could hold anything to redact.
    pub(crate) fn may_be_sensitive(&self, keys: &SensitiveKeys) -> bool {
        let is_sensitive = |key: &str| keys.matches(key) || credential(key).is_some();
        self.has_secrets() || self.rule.may_hold_key(&is_sensitive)
    }

    /// Whether `text` keeps the schema as it stands, provided that `serde_json` can read it.
    #[inline]
    pub(crate) fn is_clean(&self, text: &str, settings: &Settings) -> bool {
        prevalidate::passes(&self.rule, text, settings.max_depth)
            && (self.rule_is_whole || self.is_valid(text))
    }

    pub(crate) fn is_valid(&self, text: &str) -> bool {
        let Ok(compiled) = self.compiled() else { return false };
        JsonText::parse(text.as_bytes()).is_ok_and(|document| {
            let is_valid = || compiled.validators.iter().all(|one| one.is_valid(document.root()));
            self.metered(is_valid).unwrap_or(false)
        })
    }

    /// The slow path: repairs and converts `text`, then validates it as if it had come that way.
    pub(crate) fn repair(&self, sent: &str, settings: &Settings) -> Result<Repaired, ToolError> {
        let (arguments, converted) = self.read(sent, settings)?;
        self.validated(&arguments, converted, settings)
    }

    /// The same for what a model has sent, which lacks the values that are bound.
    pub(crate) fn repair_and_bind(
        &self,
        sent: &str,
        caller: &Caller,
        settings: &Settings,
    ) -> Result<Repaired, ToolError> {
        let (mut arguments, converted) = self.read(sent, settings)?;
        if let Some(bound) = &self.bound {
            bound.fill(&mut arguments, caller)?;
        }
        self.validated(&arguments, converted, settings)
    }

    fn validated(
        &self,
        arguments: &Json,
        converted: Converted,
        settings: &Settings,
    ) -> Result<Repaired, ToolError> {
        let Converted { notes: conversions, fraction_in } = converted;
        let mut text = String::new();
        arguments.write(&mut text);
        if !(self.rule_is_whole && prevalidate::passes(&self.rule, &text, settings.max_depth)) {
            self.validate(arguments, &text)?;
        }
        if let Some(name) = fraction_in {
            let message = format_args!(
                "Invalid arguments: `{name}` has a fraction where a whole number belongs."
            );
            return Err(ToolError::invalid_arguments(message));
        }
        Ok(Repaired { text, conversions })
    }

    /// `text` spells `arguments`.
    fn validate(&self, arguments: &Json, text: &str) -> Result<(), ToolError> {
        let document = JsonText::parse(text.as_bytes()).map_err(ToolError::internal)?;
        let sent = Sent { value: arguments, node: document.root() };
        let Compiled { spelt, validators } = self.compiled()?;
        let refuses = |validator: &&Validator| !validator.is_valid(sent.node);
        let Some(validator) = self.metered(|| validators.iter().find(refuses))? else {
            return Ok(());
        };
        let faults = Faults::new(self.explainer(), spelt);
        let search = Search { spelt, inspector: self.inspector()?, faults };
        Err(self.metered(|| search.run(sent, validator, text.len()))?.into_error())
    }

    /// Runs `validate` within the tool's bound on the steps of patterns, if it has one.
    fn metered<T>(&self, validate: impl FnOnce() -> T) -> Result<T, ToolError> {
        let Some(steps) = self.source.reading.pattern_steps else { return Ok(validate()) };
        backtrack::within(steps, validate).ok_or_else(|| {
            ToolError::invalid_arguments(format_args!(
                "Invalid arguments: checking their patterns takes more than the {steps} steps \
                 that `backtracking_patterns` allows. Send shorter or fewer values."
            ))
        })
    }

    fn read(&self, text: &str, settings: &Settings) -> Result<(Json, Converted), ToolError> {
        let (depth, mut repairs) = (settings.max_depth, Vec::new());
        let mut arguments = parse::arguments(text, depth, &mut repairs)
            .map_err(|error| self.explainer().unreadable(&error, depth))?;
        if let (false, Some(repair)) = (settings.convert_arguments, repairs.first()) {
            return Err(parse::refuse_repair(repair));
        }
        let converter = Converter::new(&self.inspector()?.schema_index, settings.convert_arguments);
        let mut converted = converter.arguments(&mut arguments, depth);
        converted.notes.splice(..0, repairs.into_iter().map(String::from));
        Ok((arguments, converted))
    }

    fn compiled(&self) -> Result<&Compiled, ToolError> {
        let compiled = self.compiled.get_or_init(|| Compiled::of_closed(&self.source));
        compiled.as_ref().map_err(ToolError::internal)
    }

    fn inspector(&self) -> Result<&Inspector, ToolError> {
        let spelt = &self.compiled()?.spelt;
        Ok(self.inspector.get_or_init(|| Inspector::new(spelt)))
    }

    /// Words the refusal of text that keeps the schema, by a parameter's own `Deserialize`.
    pub(crate) fn refused_by_type(
        &self,
        text: &str,
        error: &serde_json::Error,
        settings: &Settings,
    ) -> ToolError {
        if let Some(fault) = dropped::fault_in(error) {
            return ToolError::invalid_arguments(format_args!("Invalid arguments: {fault}."));
        }
        // Repaired text is one line, and a parser that is stopped there knows the path.
        let before = &text[..text.floor_char_boundary(error.column().saturating_sub(1))];
        let stopped = parse::value(before, settings.max_depth, &mut Vec::new()).err();
        let name = self.explainer().name(&stopped.map(|error| error.path).unwrap_or_default());
        if !self.redact(text, &settings.sensitive_keys, settings).1.is_empty() {
            return ToolError::invalid_arguments(format_args!(
                "Invalid arguments: the value of {name} is not valid."
            ));
        }
        let reason = error.to_string();
        let reason =
            excerpt(reason.rsplit_once(" at line ").map_or(&reason, |(reason, _)| reason), 200);
        ToolError::invalid_arguments(format_args!(
            "Invalid arguments: the value of {name} is not valid: {reason}."
        ))
    }

    /// Valid arguments as a store holds them, and whether a secret was taken out.
    pub(crate) fn stored(&self, text: &str, settings: &Settings) -> (String, bool) {
        let (arguments, secrets) = self.redact(text, &SensitiveKeys::default(), settings);
        (inert_json(arguments.to_string()), !secrets.is_empty())
    }

    /// Whether arguments, which need not be valid, have a secret in them.
    pub(crate) fn holds_secret(&self, sent: &str, settings: &Settings) -> bool {
        match self.read(sent, settings) {
            Ok((arguments, _)) => {
                !self.take_secrets(arguments, &SensitiveKeys::default()).1.is_empty()
            }
            Err(_) => self.has_secrets(),
        }
    }

    /// Valid arguments without their secrets, and what has a sensitive key.
    pub(crate) fn redacted(&self, text: &str, settings: &Settings) -> String {
        inert_json(self.redact(text, &settings.sensitive_keys, settings).0.to_string())
    }

    fn redact(&self, text: &str, keys: &SensitiveKeys, settings: &Settings) -> (Json, Vec<Json>) {
        let parsed = parse::value(text, settings.max_depth, &mut Vec::new());
        self.take_secrets(parsed.unwrap_or(Json::Null), keys)
    }

    fn take_secrets(&self, mut arguments: Json, keys: &SensitiveKeys) -> (Json, Vec<Json>) {
        let mut taken = Vec::new();
        let place = self.has_marks.then(|| Place::root(self.source.normalized()));
        redact::redact(
            &mut arguments,
            place.as_ref(),
            &self.not_secret.at_root(),
            keys,
            &mut taken,
        );
        (arguments, taken)
    }

    /// Takes the secrets among `sent` out of an error whose author may have quoted them.
    pub(crate) fn scrub(&self, error: &mut ToolError, sent: &str, settings: &Settings) {
        if let Ok((arguments, _)) = self.read(sent, settings) {
            let spellings =
                redact::spellings(self.take_secrets(arguments, &settings.sensitive_keys).1);
            if !spellings.is_empty() {
                error.rewrite(|text| redact::scrub(text, &spellings));
            }
        }
    }

    /// Valid arguments in one spelling, whatever their order and spacing.
    pub(crate) fn canonical(&self, text: &str, settings: &Settings) -> Result<Json, ToolError> {
        let mut arguments = parse::value(text, settings.max_depth, &mut Vec::new())
            .map_err(|error| self.explainer().unreadable(&error, settings.max_depth))?;
        arguments.canonicalize();
        Ok(arguments)
    }

    /// Drops from canonical arguments each member that only states its default.
    pub(crate) fn drop_defaults(&self, arguments: &mut Json) {
        // Stored digests depend on this, so it reads the schema as it always has.
        drop_defaults(arguments, &Place::root(self.source.written()));
    }

    fn explainer(&self) -> Explainer<'_> {
        Explainer { schema: self.source.enforced(), has_secrets: self.has_marks }
    }
}

fn drop_defaults(value: &mut Json, place: &Place<'_>) {
    match value {
        Json::Array(items) => place.for_each_item(items, drop_defaults),
        Json::Object(members) => {
            let place = place.narrowed(|one| effort::fits(members, one));
            members.retain_mut(|(key, value)| {
                let inner = place.member(key);
                let is_default =
                    *value == default_at(&inner) && place.declared().any(|name| name == key);
                drop_defaults(value, &inner);
                !is_default
            });
        }
        _ => {}
    }
}

/// The stated default in its canonical spelling, or `null`.
pub(crate) fn default_at(place: &Place<'_>) -> Json {
    let stated = place.shapes().iter().find_map(|shape| shape.values_of("default").next());
    let mut default = stated.map_or(Json::Null, Json::from);
    default.canonicalize();
    default
}
