//! Every store against one suite, and real servers and processes under faults.
#![cfg(all(unix, feature = "postgres", feature = "redis", feature = "sqlite"))]

#[path = "../common/mod.rs"]
mod common;
mod limits;
mod outages;
mod processes;
mod records;
mod servers;
