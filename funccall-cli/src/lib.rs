//! Gives your binary commands to list, call, review and serve its tools.
//!
//! See the manual's `funccall::guide::cli`.

mod approvals;
mod arguments;
mod commands;
mod controls;
mod jobs;
#[cfg(feature = "mcp")]
mod serve;
#[cfg(feature = "mcp")]
mod signals;
mod terminal;

use std::ffi::OsString;
use std::fmt;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use funccall_core::{BoxError, Caller, Registry, Toolbox};

use self::arguments::Arguments;

/// Reads the process's arguments, runs the command, and returns the status to exit with.
///
/// ```no_run
/// #[tokio::main]
/// async fn main() -> Result<std::process::ExitCode, funccall::BuildError> {
///     let registry = funccall::Registry::builder().tools(funccall::tools!()).build()?;
///     Ok(funccall::cli::run(registry).await)
/// }
/// ```
pub async fn run(registry: Registry) -> ExitCode {
    Cli::new(registry).run().await
}

/// A command line that has been read. With it, a program that is slow to set up can answer `--help`
/// or a typing mistake first, and then call [`Cli::run_command`].
pub struct Command(Arguments);

impl Command {
    /// Reads `words`, of which the first is the program's name.
    ///
    /// # Errors
    /// With the status to exit with, once it has printed the help or what is wrong.
    pub fn parse(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, ExitCode> {
        Arguments::try_parse_from(words.into_iter().map(Into::into)).map(Self).map_err(|usage| {
            let _ = usage.print();
            if usage.use_stderr() { 2.into() } else { ExitCode::SUCCESS }
        })
    }
}

type LookUp = dyn Fn(Caller) -> Result<Caller, BoxError> + Send + Sync;

/// The same as [`run`], with settings.
#[must_use]
pub struct Cli {
    registry: Registry,
    look_up: Box<LookUp>,
    prepare: Arc<dyn Fn(Toolbox) -> Toolbox + Send + Sync>,
    #[cfg(feature = "mcp")]
    serving: serve::Serving,
}

impl Cli {
    /// The commands for `registry`.
    pub fn new(registry: Registry) -> Self {
        Self {
            registry,
            look_up: Box::new(Ok),
            prepare: Arc::new(|toolbox| toolbox),
            #[cfg(feature = "mcp")]
            serving: serve::Serving::default(),
        }
    }

    /// Adjusts every command's toolbox, `serve` included, to add an extension, a deadline or a
    /// `Search`. Repeatable.
    pub fn with_toolbox(
        self,
        prepare: impl Fn(Toolbox) -> Toolbox + Send + Sync + 'static,
    ) -> Self {
        let first = self.prepare;
        Self { prepare: Arc::new(move |toolbox| prepare(first(toolbox))), ..self }
    }

    /// Completes or refuses the caller that `--as` and the other flags choose, such as by finding
    /// their permissions among your users.
    pub fn with_callers(
        self,
        look_up: impl Fn(Caller) -> Result<Caller, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { look_up: Box::new(look_up), ..self }
    }

    /// Reads the process's arguments, runs the command, and returns the status to exit with.
    pub async fn run(self) -> ExitCode {
        match Command::parse(std::env::args_os()) {
            Ok(command) => self.run_command(command).await,
            Err(status) => status,
        }
    }

    /// Runs a command that was read earlier, and returns the status to exit with.
    pub async fn run_command(self, Command(arguments): Command) -> ExitCode {
        let registry = self.registry.clone();
        let chosen = arguments.caller().map_err(BoxError::from);
        let caller = match chosen.and_then(|caller| caller.map(&self.look_up).transpose()) {
            Ok(caller) => caller,
            Err(usage) => {
                terminal::report(&usage, arguments.json);
                return 2.into();
            }
        };
        let outcome = commands::run(self, &arguments, caller).await;
        registry.drain().await;
        let Err(failure) = outcome else { return ExitCode::SUCCESS };
        terminal::report(&failure, arguments.json);
        ExitCode::FAILURE
    }
}

impl fmt::Debug for Command {
    // A call's arguments may hold a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command").finish_non_exhaustive()
    }
}

impl fmt::Debug for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cli").field("registry", &self.registry).finish_non_exhaustive()
    }
}
