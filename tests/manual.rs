//! Compiles the manual's examples, which use crates that funccall itself does not depend on.

#[cfg(doctest)]
#[path = "../src/guide.rs"]
pub mod guide;
