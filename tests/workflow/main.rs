//! Approval as a workflow, and the audit trail that can be asked.

mod caps;
#[cfg(all(feature = "cli", feature = "sqlite"))]
mod cli;
#[path = "../common/mod.rs"]
mod common;
mod edits;
mod hooks;
mod pages;
#[cfg(all(unix, feature = "postgres", feature = "sqlite"))]
mod postgres;
#[cfg(all(unix, feature = "postgres", feature = "sqlite"))]
#[path = "../stores/servers.rs"]
#[allow(dead_code)]
mod servers;
mod shop;
mod status;
mod stored;
#[cfg(feature = "sqlite")]
mod trail;
