//! A tool as its author stated it, by attribute or by builder.

use std::any::{TypeId, type_name};
use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use super::handler::Parse;
use super::info::{Effects, HttpOperation};
use crate::Access;
use crate::arguments::bind::BoundValue;
use crate::guards::Guards;
use crate::guards::pin::PinStatus;
use crate::schema::derive::{self, Describe};
use crate::schema::place::Place;
use crate::schema::source::Reading;

/// A tool before it is checked and compiled.
pub struct Spec {
    pub(crate) name: String,
    pub(crate) title: Option<String>,
    pub(crate) description: String,
    pub(crate) schema: Value,
    pub(crate) parameters: Vec<&'static str>,
    pub(crate) output_schema: Option<Value>,
    pub(crate) access: Access,
    pub(crate) effects: Effects,
    pub(crate) tags: BTreeSet<String>,
    pub(crate) is_direct: bool,
    pub(crate) guards: Guards,
    pub(crate) receiver: Option<Receiver>,
    pub(crate) states: Vec<Injected>,
    pub(crate) extensions: Vec<Injected>,
    pub(crate) reading: Reading,
    /// Why the parameters' types would not be read as their schema says.
    pub(crate) hazard: Option<String>,
    /// Serde could read the parameters' types, and still drop a value.
    pub(crate) may_drop_values: bool,
    /// Parameters and pointers whose names make no secret.
    pub(crate) not_secret: Vec<String>,
    /// Parameters and pointers that are yet to be marked secret in the schema.
    pub(crate) secrets: Vec<String>,
    pub(crate) bound: Vec<BoundValue>,
    /// Only an imported tool has one.
    pub(crate) pin_status: Option<Arc<PinStatus>>,
    /// It is imported, and runs with each caller's own credentials.
    pub(crate) acts_as_caller: bool,
    pub(crate) operation: Option<HttpOperation>,
}

/// The type in a `State<T>` or `Extension<T>` parameter.
pub(crate) struct Injected {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
}

impl Injected {
    fn of<T: 'static>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T>() }
    }
}

/// The states that can be a method's `&self`.
pub(crate) struct Receiver {
    /// `Self`, unless it is a `dyn Trait`.
    pub(crate) plain: Option<TypeId>,
    /// `Arc<Self>`.
    pub(crate) shared: TypeId,
    pub(crate) name: &'static str,
}

impl Receiver {
    pub(crate) fn of<T: 'static>() -> Self {
        Self { plain: Some(TypeId::of::<T>()), ..Self::shared::<T>() }
    }

    fn shared<T: ?Sized + 'static>() -> Self {
        Self { plain: None, shared: TypeId::of::<Arc<T>>(), name: type_name::<T>() }
    }
}

/// A spec, and the code that it guards.
pub(crate) struct Declared {
    pub(crate) spec: Spec,
    pub(crate) parse: Parse,
    pub(crate) location: String,
}

impl Spec {
    /// Until told otherwise, only those who hold the permission `name` may use the tool.
    pub(crate) fn new(name: String) -> Self {
        Self {
            access: Access::permission(&name),
            name,
            title: None,
            description: String::new(),
            schema: Value::Null,
            parameters: Vec::new(),
            output_schema: None,
            effects: Effects::default(),
            tags: BTreeSet::new(),
            is_direct: false,
            guards: Guards::default(),
            receiver: None,
            states: Vec::new(),
            extensions: Vec::new(),
            reading: Reading::default(),
            hazard: None,
            may_drop_values: false,
            not_secret: Vec::new(),
            secrets: Vec::new(),
            bound: Vec::new(),
            pin_status: None,
            acts_as_caller: false,
            operation: None,
        }
    }
}

/// What generated code calls, one method an option. Plain values keep that code small.
#[expect(missing_docs, reason = "each is the attribute option of the same name")]
impl Spec {
    pub fn describe(
        &mut self,
        lines: &[&str],
        (names, arguments): (&[&'static str], Describe),
        result: Option<Describe>,
    ) {
        self.parameters = names.into();
        self.describe_with(lines, &arguments, result);
    }

    pub(crate) fn describe_with(
        &mut self,
        lines: &[&str],
        arguments: &dyn Fn(&mut SchemaGenerator) -> Schema,
        result: Option<Describe>,
    ) {
        let lines = lines.iter().flat_map(|doc| doc.split('\n'));
        let lines: Vec<_> =
            lines.map(|line| line.strip_prefix(' ').unwrap_or(line).trim_end()).collect();
        self.description = lines.join("\n").trim().to_owned();
        let derived = derive::arguments(arguments);
        (self.schema, self.hazard) = (derived.schema, derived.hazard);
        self.may_drop_values = derived.may_drop_values;
        self.reading.has_null_default = derived.has_null_default;
        self.output_schema = result.map(derive::result);
        self.reading.is_derived = true;
    }

    pub fn public(&mut self) {
        self.access = Access::public();
    }

    pub fn signed_in(&mut self) {
        self.access = Access::signed_in();
    }

    pub fn all(&mut self, permissions: &[&str]) {
        self.access = Access::all(permissions);
    }

    pub fn any(&mut self, permissions: &[&str]) {
        self.access = Access::any(permissions);
    }

    pub fn read_only(&mut self) {
        self.effects.read_only = true;
    }

    pub fn idempotent(&mut self) {
        self.effects.idempotent = true;
    }

    pub fn destructive(&mut self) {
        self.effects.destructive = true;
    }

    pub fn tags(&mut self, tags: &[&str]) {
        self.tags.extend(tags.iter().map(|tag| tag.to_string()));
    }

    pub fn not_secret(&mut self, pointers: &[&str]) {
        self.not_secret.extend(pointers.iter().map(|pointer| pointer.to_string()));
    }

    /// `name` has `#[serde(default)]`. If the schema cannot show that default, as when its type is
    /// not `Serialize`, it may differ from `null`.
    pub fn has_default(&mut self, name: &str) {
        let place = Place::root(&self.schema).member(name);
        self.reading.has_null_default |= place.allows("null");
    }

    pub fn direct(&mut self) {
        self.is_direct = true;
    }

    pub fn receiver<T: 'static>(&mut self) {
        self.receiver = Some(Receiver::of::<T>());
    }

    pub fn shared_receiver<T: ?Sized + 'static>(&mut self) {
        self.receiver = Some(Receiver::shared::<T>());
    }

    pub fn state<T: 'static>(&mut self) {
        self.states.push(Injected::of::<T>());
    }

    pub fn extension<T: 'static>(&mut self) {
        self.extensions.push(Injected::of::<T>());
    }
}

/// The options that belong to a guard are methods in that guard's own file.
impl Deref for Spec {
    type Target = Guards;

    fn deref(&self) -> &Guards {
        &self.guards
    }
}

impl DerefMut for Spec {
    fn deref_mut(&mut self) -> &mut Guards {
        &mut self.guards
    }
}

impl std::fmt::Debug for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Spec").field("name", &self.name).finish_non_exhaustive()
    }
}
