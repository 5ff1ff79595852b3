//! `list`, `call`, `approvals` and the library's other commands, on the file's tools and users.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use funccall::cli::{Cli, Command};
use funccall::{BoxError, Caller};

use crate::arguments::Arguments;
use crate::config::Paths;
use crate::gateway::Gateway;
use crate::setup::Setup;
use crate::terminal::note;
use crate::users::{Users, external};

/// `words` are the command's name and all that follows it.
pub async fn run(words: &[OsString], arguments: &Arguments) -> Result<ExitCode, BoxError> {
    let is_approval = words.first().is_some_and(|word| word == "approve");
    let mut line = vec![OsString::from("funccall")];
    line.extend(arguments.user.iter().flat_map(|user| ["--as".into(), user.into()]));
    line.extend(arguments.json.then(|| "--json".into()));
    let (mut config, mut words) = (arguments.config.clone(), words.iter());
    while let Some(word) = words.next() {
        match word.to_str().and_then(|word| word.strip_prefix("--config")) {
            Some("") => config = words.next().ok_or("`--config` needs a file")?.into(),
            Some(rest) if rest.starts_with('=') => config = PathBuf::from(&rest[1..]),
            _ => line.push(word.clone()),
        }
    }
    let command = match Command::parse(line) {
        Ok(command) => command,
        Err(status) => return Ok(status),
    };
    let gateway = Gateway::start(&mut Setup::load(&Paths::of(&config)?).await?).await?;
    let (for_callers, for_toolboxes) = (gateway.clone(), gateway.clone());
    let cli = Cli::new(gateway.registry.clone())
        .with_callers(move |chosen| caller(&for_callers.users, chosen))
        .with_toolbox(move |toolbox| for_toolboxes.toolbox(toolbox.caller(), "cli"));
    let status = cli.run_command(command).await;
    if is_approval && status == ExitCode::SUCCESS && !arguments.json {
        note("It is run by `funccall serve`, now or when that starts.");
    }
    Ok(status)
}

/// With `--permission`, the flags describe someone who is not in the file, such as an issuer's user.
fn caller(users: &Users, chosen: Caller) -> Result<Caller, BoxError> {
    let is_described = chosen.permissions().next().is_some() || chosen.tenant().is_some();
    match (is_described, users.named(chosen.id())) {
        (false, _) => Ok(users.chosen(chosen.id())?),
        (true, None) => Ok(external(chosen)),
        (true, Some(user)) => Err(format!(
            "the config says what `{}` may do: leave out `--permission` and `--tenant`",
            user.id()
        )
        .into()),
    }
}
