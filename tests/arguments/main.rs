//! Argument text, as models really send it.

mod cases;
#[path = "../common/mod.rs"]
mod common;
mod limits;
mod property;
mod types;
