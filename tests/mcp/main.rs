//! The MCP server, over HTTP and stdio, at the current revision and the one before it.
#![cfg(feature = "mcp")]

mod auth;
mod client;
#[path = "../common/mod.rs"]
mod common;
mod confirm;
mod conformance;
mod protocol;
mod tools;
