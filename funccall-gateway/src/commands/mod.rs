//! One file for each command.

mod check;
mod init;
mod library;
mod pin;
mod serve;

use std::process::ExitCode;

use funccall::BoxError;

use crate::arguments::{Arguments, Command};
use crate::config::{self, Paths};
use crate::terminal::print;

pub async fn run(arguments: Arguments) -> Result<ExitCode, BoxError> {
    let paths = Paths::of(&arguments.config)?;
    match &arguments.command {
        Command::Init(init) => init::run(init, &paths).await?,
        Command::Check => check::run(&paths).await?,
        Command::Pin { servers } => pin::run(servers, &paths).await?,
        Command::Serve(serve) => serve::run(serve, arguments.user.as_deref(), &paths).await?,
        Command::ConfigSchema => print(format!("{:#}", config::schema())),
        Command::Library(words) => return library::run(words, &arguments).await,
    }
    Ok(ExitCode::SUCCESS)
}
