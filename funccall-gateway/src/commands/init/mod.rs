//! `funccall init`: a first config, its pins and its `.env`.

mod client_file;
mod draft;
mod rules;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use funccall::{BoxError, Power};
use futures_util::future::join_all;
use serde_json::json;

use self::draft::{Draft, Secrets, quoted, unique};
use self::rules::Rules;
use crate::arguments::Init;
use crate::config::{self, Config, Paths, Variables};
use crate::files;
use crate::pins::{Pins, ServerPin};
use crate::servers::Connection;
use crate::terminal::{count, note, print};
use crate::users::METRICS;

const USER: &str = "me";
const TOKEN: &str = "FUNCCALL_TOKEN";
const DIGEST_KEY: &str = "FUNCCALL_DIGEST_KEY";
const SCHEMA_FILE: &str = "funccall.schema.json";

pub async fn run(flags: &Init, paths: &Paths) -> Result<(), BoxError> {
    if let Some(taken) = [&paths.config, &paths.env, &paths.pins]
        .into_iter()
        .find(|path| path.symlink_metadata().is_ok())
    {
        let taken = taken.display();
        return Err(format!("{taken} exists, and `init` overwrites nothing: name a new folder, as in `--config gateway/funccall.toml`").into());
    }
    let drafts = drafts(flags)?;
    fs::create_dir_all(&paths.folder)?;
    let mut secrets = Secrets::default();
    secrets
        .values
        .extend([(TOKEN.into(), random_secret()?), (DIGEST_KEY.into(), random_secret()?)]);
    let mut tables = Vec::new();
    for draft in &drafts {
        let known = secrets.unset.len();
        let table = draft.table(&paths.folder, &mut secrets);
        tables.push((draft, table, secrets.unset[known..].join(" and ")));
    }
    let variables = Variables::from_iter(secrets.values.clone());
    let looks =
        tables.iter().map(|(draft, table, unset)| look_at(draft, table, unset, &variables, paths));
    let (mut pins, mut servers, mut permissions) = (Pins::default(), String::new(), Vec::new());
    for ((Draft { name, .. }, table, _), look) in tables.iter().zip(join_all(looks).await) {
        match look {
            Ok((pin, rules)) => {
                print(format!("Server `{name}` has {}.", count(pin.definitions().len(), "tool")));
                servers += &format!("\n{table}{}", rules.text);
                permissions.extend(rules.permissions);
                pins.servers.insert(name.clone(), pin);
            }
            Err(why) => {
                note(format!("Server `{name}` is not served yet: {why}"));
                servers += "\n# Not served yet. Uncomment its table, run `funccall pin`, and add rules like the others.\n\n";
                servers.extend(table.lines().map(|line| format!("# {line}\n")));
            }
        }
    }
    if pins.servers.is_empty() {
        return Err("no server can be served yet, so nothing was written. Mend what is said above, and run this again".into());
    }
    write(paths, &(head(&permissions) + &servers), &pins, &secrets)?;
    print(next_steps(paths)?);
    Ok(())
}

fn drafts(flags: &Init) -> Result<Vec<Draft>, BoxError> {
    let Some(url) = &flags.url else {
        let mut drafts = client_file::servers(&files::read(&flags.from)?, &flags.from)?;
        for at in 0..drafts.len() {
            drafts[at].name = unique(&drafts[at].name, |name| {
                drafts[..at].iter().all(|other| other.name != *name)
            });
        }
        return Ok(drafts);
    };
    let mut draft = Draft::named(&flags.name);
    (draft.url, draft.openapi) =
        (Some(client_file::given(url)), Some(std::path::absolute(&flags.from)?));
    for header in &flags.headers {
        let (name, value) = header.split_once(':').ok_or("write a header as 'Name: value'")?;
        draft.headers.insert(name.trim().into(), client_file::given(value.trim()));
    }
    Ok(vec![draft])
}

/// Reads the table as the gateway will, so that what is pinned is what will be served.
async fn look_at(
    draft: &Draft,
    table: &str,
    unset: &str,
    variables: &Variables,
    paths: &Paths,
) -> Result<(ServerPin, Rules), BoxError> {
    if !unset.is_empty() {
        return Err(format!("it needs a value for {unset}").into());
    }
    let (name, config) = (&draft.name, Config::parse(table, variables, paths)?);
    config.source.verdict()?;
    let connection =
        Connection::open(name, &config.settings.servers[name], &paths.folder, None).await?;
    let pin = connection.pin()?;
    let rules = rules::draft(draft, &connection, &pin)?;
    Ok((pin, rules))
}

fn head(permissions: &[String]) -> String {
    let powers = [Power::Audit, Power::Jobs, Power::Settle, Power::Switch].map(Power::permission);
    let tools =
        Vec::from_iter(permissions.iter().map(|permission| quoted(permission) + ",")).join(" ");
    let powers = Vec::from_iter(powers.into_iter().chain([METRICS]).map(quoted)).join(", ");
    format!(
        "#:schema ./{SCHEMA_FILE}\n\
         digest_key = \"${{{DIGEST_KEY}}}\"\n\n\
         [users.{USER}]\n\
         token = \"${{{TOKEN}}}\"\n\
         permissions = [\n    {tools}\n    # For the console and the metrics.\n    {powers},\n]\n"
    )
}

fn write(paths: &Paths, config: &str, pins: &Pins, secrets: &Secrets) -> Result<(), BoxError> {
    let create = |path: &Path, file: std::io::Result<File>, text: &str| {
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|error| format!("{} cannot be written: {error}", path.display()))
    };
    create(&paths.env, files::create_private(&paths.env), &secrets.to_text())?;
    create(&paths.pins, File::create_new(&paths.pins), &pins.to_text())?;
    create(&paths.config, File::create_new(&paths.config), config)?;
    let [schema, ignored]: [PathBuf; 2] =
        [SCHEMA_FILE, ".gitignore"].map(|name| paths.config.with_file_name(name));
    if !schema.exists() {
        create(&schema, File::create_new(&schema), &format!("{:#}\n", config::schema()))?;
    }
    let listed = files::read_if_there(&ignored)?.unwrap_or_default();
    let missing = [".env", "funccall.db*"]
        .into_iter()
        .filter(|name| !listed.lines().any(|line| line == *name));
    let start = if listed.is_empty() || listed.ends_with('\n') { "" } else { "\n" };
    let lines: String = missing.map(|name| format!("{name}\n")).collect();
    Ok(create(
        &ignored,
        File::options().append(true).create(true).open(&ignored),
        &format!("{start}{lines}"),
    )?)
}

fn next_steps(paths: &Paths) -> Result<String, BoxError> {
    let arguments = json!([
        "serve",
        "--stdio",
        "--as",
        USER,
        "--config",
        std::path::absolute(&paths.config)?.to_str()
    ]);
    let program = json!(std::env::current_exe()?.to_str());
    let (config, pins, env) = (paths.config.display(), paths.pins.display(), paths.env.display());
    let flag = if paths.config == Path::new("funccall.toml") {
        String::new()
    } else {
        format!(" --config {config}")
    };
    Ok(format!(
        "\nWrote {config}, {pins} and {env}. Review the rules in the first.\n\n\
         For a desktop client, put this in place of the servers in its file:\n\n  \
         \"funccall\": {{\"command\": {program}, \"args\": {arguments}}}\n\n\
         Or run `funccall serve{flag}`, and give it this, with the value of {TOKEN} from {env}:\n\n  \
         \"funccall\": {{\"type\": \"http\", \"url\": \"http://127.0.0.1:8080/mcp\", \"headers\": {{\"Authorization\": \"Bearer TOKEN\"}}}}\n\n\
         The same token opens the console, at http://127.0.0.1:8080/console"
    ))
}

fn random_secret() -> Result<String, BoxError> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| format!("no random numbers: {error}"))?;
    Ok(hex::encode(bytes))
}
