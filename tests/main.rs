//! The tests, one folder for each topic. They use only the public API.
//!
//! Those in `alone/` need a process or a build of their own. `ui/` has the compile errors.

mod arguments;
mod common;
mod console;
mod controls;
mod effects;
mod flow;
mod formats;
mod gateway;
mod guards;
mod jobs;
mod mcp;
mod objects;
mod openapi;
mod programs;
mod recorded;
mod search;
mod stores;
mod upstream;
mod workflow;
