//! `funccall`, the gateway: the library and a config file, with no guard of its own.
//!
//! ```text
//!   funccall.toml, .env ---> config ---> setup <--- pins      every mistake, before anything starts
//!                                          |
//!                              servers --> gateway <-- users  the registry, and what a reload swaps
//!                                          |
//!                                       commands
//! ```

mod arguments;
mod commands;
mod config;
mod files;
mod gateway;
mod guards;
mod pins;
mod reload;
mod servers;
mod setup;
mod store;
mod terminal;
mod users;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let arguments = arguments::Arguments::parse();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(commands::run(arguments));
        // To drop it would wait for a read of stdin.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        terminal::report(&error);
        ExitCode::FAILURE
    })
}
