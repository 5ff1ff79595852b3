//! Lets a `check` be async or not.

use std::future::{Ready, ready};

use crate::ToolError;

/// What a check returns. `Kind` only keeps the two impls apart, and the compiler infers it.
///
/// Only `()` passes, so that a check which answers `Ok(false)` does not compile.
#[diagnostic::on_unimplemented(
    message = "a check must return `Result<(), ToolError>`",
    label = "this returns something else",
    note = "return `Ok(())` to let the call through, and `Err(ToolError::forbidden(\"…\"))` to refuse it"
)]
pub trait Verdict<Kind> {
    /// What there is to wait for.
    type Wait;

    /// The verdict as a future.
    fn wait(self) -> Self::Wait;
}

/// The kind of a check that is not async.
pub struct Now;

/// The kind of an async check.
pub struct Later;

#[diagnostic::do_not_recommend]
impl Verdict<Now> for Result<(), ToolError> {
    type Wait = Ready<Self>;

    fn wait(self) -> Self::Wait {
        ready(self)
    }
}

#[diagnostic::do_not_recommend]
impl<F: IntoFuture<Output = Result<(), ToolError>>> Verdict<Later> for F {
    type Wait = F::IntoFuture;

    fn wait(self) -> Self::Wait {
        self.into_future()
    }
}

/// Waits for a check, if it is async.
pub fn verdict<Kind, V: Verdict<Kind>>(returned: V) -> V::Wait {
    returned.wait()
}
