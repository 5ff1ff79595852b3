//! Words each fault so that a model can correct it. No message quotes a value: it may be secret.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use super::json::{Json, Step, name_of};
use super::parse::{Flaw, ParseError};
use crate::schema::place::Place;
use crate::text::{excerpt, slip_distance};
use crate::{ErrorCode, ToolError};

const MOST_FAULTS: usize = 10;
const MOST_CHOICES: usize = 30;

pub(super) struct Explainer<'a> {
    pub(super) schema: &'a Value,
}

impl Explainer<'_> {
    pub(super) fn unreadable(&self, error: &ParseError, depth: usize) -> ToolError {
        let name = self.name(&error.path);
        let container = self.name(&error.path[..error.path.len().saturating_sub(1)]);
        let message = match error.flaw {
            Flaw::TooDeep => {
                let message = format!("The arguments are nested more than {depth} levels deep.");
                return ToolError::new(ErrorCode::TooLarge, message);
            }
            Flaw::Incomplete => {
                "The arguments are incomplete: the JSON is cut off. Send the whole object.".into()
            }
            Flaw::NotJson { expected } => {
                format!("The arguments are not JSON: expected {expected} in {name}.")
            }
            Flaw::MissingValue if matches!(error.path.last(), Some(Step::Index(_))) => {
                format!("The arguments are not JSON: a value is missing in {container}.")
            }
            Flaw::MissingValue => {
                format!("The arguments are not JSON: a value is missing for {name}.")
            }
            Flaw::DuplicateKey => format!("{name} appears twice. Send each key once."),
            Flaw::ReservedKey => format!("{name} is a reserved key."),
            Flaw::SeveralObjects => {
                "The arguments hold more than one object. Each needs its own call.".into()
            }
            Flaw::NotAnObject => {
                "The arguments must be an object that names each parameter.".into()
            }
        };
        ToolError::invalid_arguments(message)
    }

    pub(super) fn invalid<'e>(
        &self,
        arguments: &Json,
        errors: impl Iterator<Item = ValidationError<'e>>,
    ) -> ToolError {
        let mut faults = Vec::new();
        // Many errors can word the same fault.
        for error in errors.take(MOST_FAULTS * 10) {
            self.collect(arguments, &error, &mut faults);
            if faults.len() > MOST_FAULTS {
                faults.truncate(MOST_FAULTS);
                faults.push("and more".into());
                break;
            }
        }
        ToolError::invalid_arguments(format_args!("Invalid arguments: {}.", faults.join("; ")))
    }

    /// For arguments whose faults would take too long to list.
    pub(super) fn misfit(&self, arguments: &Json) -> ToolError {
        let mut path = Vec::new();
        ToolError::invalid_arguments(match super::effort::first_misfit(arguments, &Place::root(self.schema), &mut path) {
            Some(fault) => format!("Invalid arguments: {} {fault}.", self.name(&path)),
            None => "Invalid arguments: a value breaks a constraint of the schema, in arguments too intricate to say where.".into(),
        })
    }

    /// Names a place, but nothing inside a secret: a secret map's keys are secret too.
    pub(super) fn name(&self, path: &[Step]) -> String {
        let mut place = Place::root(self.schema);
        for (at, step) in path.iter().enumerate() {
            let is_declared =
                matches!(step, Step::Key(key) if place.declared().any(|name| name == key));
            if place.is_secret() && !is_declared {
                return format!("an entry of {}", name_of(&path[..at]));
            }
            place = place.step(step);
        }
        name_of(path)
    }

    fn collect(&self, arguments: &Json, error: &ValidationError<'_>, faults: &mut Vec<String>) {
        let (path, value) = locate(arguments, error);
        let member = |key: &str| self.name(&[&path[..], &[Step::Key(key.into())]].concat());
        let mut add = |fault: String| {
            if !faults.contains(&fault) {
                faults.push(fault);
            }
        };
        match error.kind() {
            Kind::Required { property } => {
                add(format!("{} is missing", member(property.as_str().unwrap_or(""))))
            }
            Kind::AdditionalProperties { unexpected }
            | Kind::UnevaluatedProperties { unexpected } => {
                let place =
                    path.iter().fold(Place::root(self.schema), |place, step| place.step(step));
                for key in unexpected.iter().take(MOST_FAULTS + 1) {
                    let others = place.declared().filter(|name| name != key);
                    let near =
                        others.filter_map(|name| Some((slip_distance(key, name)?, name))).min();
                    let hint = near.map(|(_, name)| format!(" (did you mean `{name}`?)"));
                    add(format!("{} is unknown{}", member(key), hint.unwrap_or_default()));
                }
            }
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                let likely =
                    context.iter().filter(|branch| !branch.iter().any(|e| rules_out(e, error)));
                match likely.min_by_key(|branch| branch.len()) {
                    Some(branch) => {
                        branch
                            .iter()
                            .take(MOST_FAULTS + 1)
                            .for_each(|e| self.collect(arguments, e, faults));
                    }
                    None => add(self.no_branch(arguments, error, context)),
                }
            }
            Kind::Type { .. }
                if value == Some(&Json::Null) && matches!(path.last(), Some(Step::Key(_))) =>
            {
                add(format!(
                    "{} is required, and must {}",
                    self.name(&path),
                    demand(error.kind(), value)
                ));
            }
            Kind::Minimum { .. }
            | Kind::Maximum { .. }
            | Kind::ExclusiveMinimum { .. }
            | Kind::ExclusiveMaximum { .. } => {
                add(format!(
                    "{} is out of range: it must {}",
                    self.name(&path),
                    demand(error.kind(), value)
                ));
            }
            kind => add(format!("{} must {}", self.name(&path), demand(kind, value))),
        }
    }

    /// Lists what would have selected each branch of a union.
    fn no_branch(
        &self,
        arguments: &Json,
        union: &ValidationError<'_>,
        branches: &[Vec<ValidationError<'_>>],
    ) -> String {
        let mut reasons: Vec<_> =
            branches.iter().filter_map(|b| b.iter().find(|e| rules_out(e, union))).collect();
        // A wrong tag says more than "must be null" does.
        let deepest = reasons.iter().map(|e| e.instance_path().as_str().len()).max();
        reasons.retain(|e| Some(e.instance_path().as_str().len()) == deepest);
        let (path, value) = locate(arguments, reasons.first().copied().unwrap_or(union));
        let mut demands = Vec::new();
        for reason in reasons.iter().take(MOST_CHOICES) {
            let demand = demand(reason.kind(), value);
            if !demands.contains(&demand) {
                demands.push(demand);
            }
        }
        format!("{} must {}", self.name(&path), demands.join(", or "))
    }
}

/// Whether `error` shows that the value was never meant as this branch: its type or tag is another.
fn rules_out(error: &ValidationError<'_>, union: &ValidationError<'_>) -> bool {
    let below = error.instance_path().as_str().strip_prefix(union.instance_path().as_str());
    match (error.kind(), below.map(|path| path.matches('/').count())) {
        (Kind::Type { .. } | Kind::Enum { .. }, Some(0)) | (Kind::Constant { .. }, Some(0 | 1)) => {
            true
        }
        (Kind::Enum { options }, Some(1)) => options.as_array().is_some_and(|all| all.len() == 1),
        _ => false,
    }
}

fn locate<'j>(arguments: &'j Json, error: &ValidationError<'_>) -> (Vec<Step>, Option<&'j Json>) {
    let (mut path, mut value) = (Vec::new(), Some(arguments));
    for segment in error.instance_path().as_str().split('/').skip(1) {
        if let (Some(Json::Array(items)), Ok(index)) = (value, segment.parse()) {
            path.push(Step::Index(index));
            value = items.get(index);
        } else {
            let key = segment.replace("~1", "/").replace("~0", "~");
            value = value.and_then(|value| value.get(&key));
            path.push(Step::Key(key));
        }
    }
    (path, value)
}

/// What a keyword demands, to follow "must".
fn demand(kind: &Kind, value: Option<&Json>) -> String {
    match kind {
        Kind::Type { kind } => {
            let names: Vec<_> = match kind {
                TypeKind::Single(one) => vec![one.to_string()],
                TypeKind::Multiple(many) => many.iter().map(|one| one.to_string()).collect(),
            };
            let worded = |name: &String| match name.as_str() {
                "integer" if matches!(value, Some(Json::Number(_))) => "a whole number".into(),
                "integer" | "array" | "object" => format!("an {name}"),
                "null" => name.clone(),
                _ => format!("a {name}"),
            };
            let shown = names.iter().filter(|name| *name != "null" || names.len() == 1);
            format!("be {}", shown.map(worded).collect::<Vec<_>>().join(" or "))
        }
        Kind::Enum { options } => {
            let all = options.as_array().map_or(&[][..], Vec::as_slice);
            let shown: Vec<_> = all.iter().take(MOST_CHOICES).map(Value::to_string).collect();
            format!(
                "be one of {}{}",
                shown.join(", "),
                if all.len() > MOST_CHOICES { ", …" } else { "" }
            )
        }
        Kind::Constant { expected_value } => format!("be {expected_value}"),
        Kind::Minimum { limit } => format!("be at least {limit}"),
        Kind::Maximum { limit } => format!("be at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("be more than {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("be less than {limit}"),
        Kind::MultipleOf { multiple_of } => format!("be a multiple of {multiple_of}"),
        Kind::MinLength { limit } => format!("have at least {limit} characters"),
        Kind::MaxLength { limit } => format!("have at most {limit} characters"),
        Kind::MinItems { limit } => format!("have at least {limit} items"),
        Kind::MaxItems { limit } => format!("have at most {limit} items"),
        Kind::AdditionalItems { limit } => format!("have at most {limit} items"),
        Kind::MinProperties { limit } => format!("have at least {limit} keys"),
        Kind::MaxProperties { limit } => format!("have at most {limit} keys"),
        Kind::UniqueItems => "have no item twice".into(),
        Kind::Pattern { pattern } => format!("match the pattern {}", excerpt(pattern, 200)),
        Kind::Format { format } => format!("be a valid {format}"),
        Kind::FalseSchema => "be left out".into(),
        Kind::OneOfMultipleValid { .. } => "fit exactly one of its alternatives".into(),
        other => format!("satisfy `{}` in its schema", other.keyword()),
    }
}
