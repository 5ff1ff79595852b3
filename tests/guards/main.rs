//! The attribute, the registry and the chain, through the public API.

mod access;
mod attribute;
mod batch;
mod clients;
#[path = "../common/mod.rs"]
mod common;
mod deadline;
mod middleware;
mod plain_arguments;
mod property;
mod rate_limit;
mod registry;
mod testing;
mod toolset;
