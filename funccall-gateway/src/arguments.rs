//! The commands and their flags. The doc comments here are the help text.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

/// Puts MCP servers and REST APIs behind permissions, approval, limits and an audit trail
#[derive(Parser)]
#[command(name = "funccall", version, after_help = OTHER_COMMANDS)]
pub struct Arguments {
    /// The config file. Its .env and its pins are beside it
    #[arg(long, global = true, value_name = "FILE", default_value = "funccall.toml")]
    pub config: PathBuf,
    /// The user to act for. No token is asked: whoever can read the files is trusted
    #[arg(long = "as", global = true, value_name = "USER")]
    pub user: Option<String>,
    /// Write JSON, for scripts
    #[arg(long)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

const OTHER_COMMANDS: &str = "\
With `--as USER`, and each with its own `--help`:
  list, search, schema, call, respond, manifest    See and call the tools
  approvals, approval, approve, reject, withdraw   Decide held calls
  jobs, job, cancel                                Follow calls that finish later
  switches, disable, enable                        Switch tools off and on";

#[derive(Subcommand)]
pub enum Command {
    /// Write a config, its pins and its .env, from a client's file or an OpenAPI document
    Init(Init),
    /// Report every mistake, which servers answer, and who may call what
    Check,
    /// Show how the servers' tools differ from their pins, and save them
    Pin {
        /// Only these servers
        servers: Vec<String>,
    },
    /// Serve MCP at /mcp and the console at /console, and run approved calls
    Serve(Serve),
    /// Print the JSON Schema of the config file, for an editor
    ConfigSchema,
    #[command(external_subcommand)]
    Library(Vec<OsString>),
}

#[derive(Args)]
pub struct Init {
    /// The MCP file of Claude Desktop, Cursor or VS Code, or an OpenAPI document
    #[arg(long, value_name = "FILE")]
    pub from: PathBuf,
    /// For an OpenAPI document: the API's address. The document's own is never used
    #[arg(long)]
    pub url: Option<String>,
    /// For an OpenAPI document: a header for every request, as 'Name: value'; repeat it for more
    #[arg(long = "header", value_name = "HEADER", requires = "url")]
    pub headers: Vec<String>,
    /// For an OpenAPI document: the server's name, which starts each tool's
    #[arg(long, default_value = "api")]
    pub name: String,
}

#[derive(Args)]
pub struct Serve {
    /// Serve one desktop client on stdin and stdout, as the user named by `--as`
    #[arg(long)]
    pub stdio: bool,
    /// HOST:PORT, or a port on loopback, in place of the file's `listen`
    #[arg(long, alias = "http", value_name = "ADDR", conflicts_with = "stdio")]
    pub listen: Option<String>,
    /// How much to log on stderr: off, error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log: LevelFilter,
}
