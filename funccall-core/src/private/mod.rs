//! What generated code and the `funccall` crate call. None of this is public API.
#![allow(missing_debug_implementations)]

mod arithmetic;
mod credentials;
mod fields;
mod foreign_text;
mod imported;
mod integer;
mod properties;
mod returns;
mod verdict;

use std::marker::PhantomData;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
pub use {inventory, schemars, serde, serde_json};

pub use self::arithmetic::*;
pub use self::credentials::{Credentials, names_a_credential};
pub use self::fields::parse_fields;
pub use self::foreign_text::{NOT_OURS, looks_like_an_error, marked_if_like_an_error, quote};
pub use self::imported::{Dispatch, Imported, ImportedResult, PinStatus};
pub use self::integer::Operation;
pub use self::properties::Property;
pub use self::returns::*;
pub use self::verdict::*;
pub use crate::call::output::IntoOutput;
pub use crate::call::text::inert_json;
pub use crate::guards::approval::query::Heading;
pub use crate::guards::objects::Coverage;
pub use crate::guards::objects::checked::{Checked, Load, NotChecked, OnlyAsParameter, Probe};
pub use crate::jobs::query::JobHeading;
pub use crate::json::Strings;
pub use crate::schema::edit::pointers as schema_pointers;
pub use crate::schema::normalize::normalized as normalized_schema;
pub use crate::store::batch::{Action, Change};
pub use crate::tool::handler::{Arguments, Cost, Facts, Input, Parsed, Work, wrong_form};
pub use crate::tool::info::HttpOperation;
pub use crate::tool::select::{Entry, select};
pub use crate::tool::spec::Spec;
use crate::{Call, Caller, Context, Extension, Format, State, ToolError, Toolbox};

/// Never implemented: a fn with this bound cannot be called.
#[diagnostic::on_unimplemented(
    message = "this tool has `auth`, and calling its fn directly would skip the check",
    label = "this would run without its guards",
    note = "go through a toolbox: `registry.toolbox(&caller).call(Call::new(name, arguments))`",
    note = "or move the shared work into a plain fn; the crate's own unit tests may call this one",
    note = "or add `direct` to the tool, to let your own code call it with no guards"
)]
pub trait Direct {}

/// The lifetime makes the compiler test the bound where the fn is used, not where it is defined.
pub struct Guarded<'a>(PhantomData<&'a ()>);

/// A type that a model can send.
#[diagnostic::on_unimplemented(
    message = "a model cannot send `{Self}` as an argument",
    label = "this parameter would be read from the model's JSON",
    note = "for an argument, add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to its type, \
            with both crates in your Cargo.toml",
    note = "for a value of the app's own, write `State<{Self}>` or `Extension<{Self}>`"
)]
pub trait Argument {
    /// The schema of an object whose one member, `value`, has this type.
    fn describe_alone(generator: &mut SchemaGenerator) -> Schema;
}

#[diagnostic::do_not_recommend]
impl<T: serde::de::DeserializeOwned + JsonSchema> Argument for T {
    fn describe_alone(generator: &mut SchemaGenerator) -> Schema {
        properties::Alone::<T>::json_schema(generator)
    }
}

/// Compiles only if `T` can be an argument.
pub const fn assert_argument<T: Argument>() {}

/// Reads a tool's arguments.
pub fn parse<T: Arguments + serde::de::DeserializeOwned + 'static>(
    input: Input<'_>,
) -> serde_json::Result<Parsed> {
    let read = match input {
        Input::Text(text) => serde_json::from_str::<T>(text),
        Input::Trial(reader) => T::deserialize(reader).map_err(serde::de::Error::custom),
    };
    match read {
        Ok(arguments) => Ok(Box::new(arguments)),
        Err(error) => Err(error),
    }
}

/// A permission from a `const`. It is called in another, so a blank one does not compile.
#[track_caller]
pub const fn permission(name: &str) -> &str {
    assert!(!name.trim_ascii().is_empty(), "a permission cannot be blank");
    name
}

/// The caller, if they are signed in.
#[inline]
pub fn signed_in(context: &Context) -> Option<&Caller> {
    Some(context.caller()).filter(|caller| caller.is_signed_in())
}

/// The real name of the tool that `call` is for, under an export's names or inside `call_tool`.
pub fn tool_called_by(toolbox: &Toolbox, format: Format, call: Call) -> Option<String> {
    toolbox.tool_called_by(format, call)
}

/// `toolbox`, for a call whose request has just been decided. It took its tokens of rate limits and
/// plans before it was held, and may have become a job then.
pub fn after_decision(toolbox: Toolbox, request_id: &str) -> Toolbox {
    toolbox.with(|scope| (scope.is_counted, scope.jobs.decided) = (true, Some(request_id.into())))
}

/// A method's `&self`: the registry's `T`, or else what its `Arc<T>` holds.
pub fn receiver<T: 'static>(context: &Context) -> Result<&T, ToolError> {
    match context.state() {
        Some(plain) => Ok(plain),
        None => shared_receiver(context),
    }
}

/// The same for a `dyn Trait`, which can only be in an `Arc`.
pub fn shared_receiver<T: ?Sized + 'static>(context: &Context) -> Result<&T, ToolError> {
    match context.state::<Arc<T>>() {
        Some(shared) => Ok(shared),
        None => Err(ToolError::internal("a state is missing")),
    }
}

/// A clone of the registry's `T`.
pub fn state<T: Clone + 'static>(context: &Context) -> Result<State<T>, ToolError> {
    context.state().cloned().map(State).ok_or_else(|| ToolError::internal("a state is missing"))
}

/// The context for a cached tool's body, which notes what is read from it.
pub fn for_body(context: &Context) -> Context {
    context.for_body()
}

/// A clone of the toolbox's `T`.
pub fn extension<T: Clone + 'static>(context: &Context) -> Result<Extension<T>, ToolError> {
    context
        .extension()
        .cloned()
        .map(Extension)
        .ok_or_else(|| ToolError::internal("an extension is missing"))
}
