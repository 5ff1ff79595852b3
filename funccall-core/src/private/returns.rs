//! Turns what a tool returns into an output or an error.
//!
//! Each choice is made by method lookup: called on `&T`, an impl for `T` is found before one for
//! `&T`, and called on `&&T` the order is `&T`, `&&T`, `T`. Whether the
//! value is a `Result` is decided first and with no bounds. Otherwise a `Result` whose error did
//! not qualify would be serialized whole, and reach the model as a success spelt `{"Err":…}`.

use std::convert::Infallible;
use std::error::Error;
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Deref;

use crate::ToolError;
use crate::schema::derive::Describe;

/// Stands for the type `T` in a method lookup.
pub struct Type<T>(PhantomData<fn() -> T>);

impl<T> Type<T> {
    /// The type `T`.
    pub const IT: Self = Self(PhantomData);

    /// The type of `value`.
    pub fn of(_value: &T) -> Self {
        Self::IT
    }
}

/// A return type that is a `Result`.
pub trait Fallible<T, E> {
    /// The value as it is.
    fn funccall_split(&self, value: Result<T, E>) -> Result<T, E> {
        value
    }

    /// The type of a success.
    fn funccall_success(&self) -> Type<T> {
        Type::IT
    }
}

impl<T, E> Fallible<T, E> for Type<Result<T, E>> {}

/// Any other return type.
pub trait Plain<T> {
    /// The value as a success.
    fn funccall_split(&self, value: T) -> Result<T, Infallible> {
        Ok(value)
    }

    /// The type itself.
    fn funccall_success(&self) -> Type<T> {
        Type::IT
    }
}

impl<T> Plain<T> for &Type<T> {}

/// An error that says what the model is told.
pub trait Converts<E: Into<ToolError>> {
    /// The error as it converts itself.
    fn funccall_error(&self, error: E) -> ToolError {
        error.into()
    }
}

impl<E: Into<ToolError>> Converts<E> for &Type<E> {}

/// A box, or `anyhow`'s error, which `?` may have put a `ToolError` into.
pub trait Wraps<E: Deref<Target = dyn Error + Send + Sync> + Display> {
    /// That `ToolError`, or else the error as `internal`.
    fn funccall_error(&self, error: E) -> ToolError {
        error.downcast_ref().cloned().unwrap_or_else(|| ToolError::internal(error))
    }
}

impl<E: Deref<Target = dyn Error + Send + Sync> + Display> Wraps<E> for &&Type<E> {}

/// Any other error, which the model is not shown.
pub trait Opaque<E> {
    /// The error as `internal`.
    fn funccall_error(&self, error: E) -> ToolError
    where
        E: Loggable,
    {
        error.into_internal()
    }
}

impl<E> Opaque<E> for Type<E> {}

/// An error that can be written to the log.
#[diagnostic::on_unimplemented(
    message = "a tool cannot fail with `{Self}`",
    note = "implement `Display` for it, which only the log sees, or `From<{Self}> for ToolError`, \
            which chooses what the model is told"
)]
pub trait Loggable {
    /// The error as `internal`.
    fn into_internal(self) -> ToolError;
}

#[diagnostic::do_not_recommend]
impl<E: Display> Loggable for E {
    fn into_internal(self) -> ToolError {
        ToolError::internal(self)
    }
}

/// A result type that has a schema.
pub trait Described {
    /// Its schema.
    fn funccall_schema(&self) -> Option<Describe>;
}

impl<T: schemars::JsonSchema> Described for Type<T> {
    fn funccall_schema(&self) -> Option<Describe> {
        Some(T::json_schema)
    }
}

/// Any other result type.
pub trait Undescribed {
    /// No schema.
    fn funccall_schema(&self) -> Option<Describe> {
        None
    }
}

impl<T> Undescribed for &Type<T> {}
