//! Lets a `check` be async or not. The choice is made by method lookup, as in `returns`.

use std::future::{Ready, ready};

use super::returns::Type;
use crate::ToolError;

/// What an async check returns.
pub trait Later<F: IntoFuture> {
    /// The future as it is.
    fn funccall_wait(&self, returned: F) -> F::IntoFuture {
        returned.into_future()
    }
}

impl<F: IntoFuture> Later<F> for Type<F> {}

/// What any other check returns.
pub trait Now<T> {
    /// The value, as a future that is ready.
    fn funccall_wait(&self, returned: T) -> Ready<T> {
        ready(returned)
    }
}

impl<T> Now<T> for &Type<T> {}

/// Fixes what a check returns, so that one which answers `Ok(false)` does not compile.
#[inline]
pub fn passed(check: Result<(), ToolError>) -> Result<(), ToolError> {
    check
}
