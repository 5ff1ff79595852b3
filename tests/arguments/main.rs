//! Argument text, as models really send it.

mod cases;
#[path = "../common/mod.rs"]
mod common;
mod foreign;
mod limits;
mod patterns;
mod property;
mod types;
