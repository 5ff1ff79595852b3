#![doc = include_str!("../README.md")]

pub use funccall_core::*;
#[doc = include_str!("../docs/attribute.md")]
pub use funccall_macros::tool;
