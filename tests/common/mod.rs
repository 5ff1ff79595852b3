//! Helpers that tests and benchmarks share.
#![allow(dead_code)]

#[cfg(unix)]
pub mod chromium;
pub mod dialects;
mod fake_store;
#[cfg(unix)]
pub mod gitea;
pub mod memory;
pub mod relay;
#[cfg(unix)]
pub mod servers;

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use funccall::{
    Call, Caller, DynamicTool, ErrorCode, Format, NeedsAccess, Output, Registry, ToolError, Toolbox,
};
use serde_json::Value;

#[allow(unused_imports)]
pub use self::fake_store::{FakeStore, Fault, Operation};

/// What tool bodies did, in order.
#[derive(Clone, Default)]
pub struct Runs(Arc<Mutex<Vec<Value>>>);

impl Runs {
    pub fn note(&self, what: impl Into<Value>) -> usize {
        let mut runs = self.0.lock().unwrap();
        runs.push(what.into());
        runs.len()
    }

    pub fn all(&self) -> Vec<Value> {
        self.0.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

/// A child process that gets SIGKILL when this is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub fn user(id: &str, permissions: &[&str]) -> Caller {
    Caller::new(id).with_tenant("acme").with_permissions(permissions)
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub async fn call(
    toolbox: &Toolbox,
    name: &str,
    arguments: impl ToString,
) -> Result<Output, ToolError> {
    toolbox.call(Call::new(name, arguments.to_string())).await
}

pub async fn code(
    toolbox: &Toolbox,
    name: &str,
    arguments: impl ToString,
) -> Result<(), ErrorCode> {
    call(toolbox, name, arguments).await.map(drop).map_err(|error| error.code())
}

/// A run-time tool that notes its arguments, and returns them.
pub fn echo(name: &str, schema: Value, runs: &Runs) -> NeedsAccess {
    let runs = runs.clone();
    DynamicTool::builder(name, "Echo.", schema, move |_, arguments: Value| {
        runs.note(arguments.clone());
        async move { Ok(arguments) }
    })
}

/// A toolbox with one public tool named `echo`.
pub fn echo_box(schema: Value) -> Toolbox {
    let tool = echo("echo", schema, &Runs::default()).public().build();
    Registry::builder().tool(tool).build().unwrap().toolbox(&Caller::anonymous())
}

/// A whole reply in `format` that makes these calls, with the ids `c0`, `c1` and so on.
pub fn reply(format: Format, calls: &[(&str, &str)]) -> String {
    let call =
        |(n, (name, text)): (_, &(&str, &str))| Call::new(*name, *text).with_id(format!("c{n}"));
    funccall::testing::Reply::calls(calls.iter().enumerate().map(call)).body(format)
}

/// Each tool's name and schema in an export.
pub fn declared(format: Format, export: &Value) -> Vec<(String, Value)> {
    let lines;
    let tools = match format {
        Format::Gemini => &export[0]["functionDeclarations"],
        Format::Hermes => {
            lines = export
                .as_str()
                .unwrap()
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                .collect();
            &lines
        }
        _ => export,
    };
    let read = |tool: &Value| {
        let tool = tool.get("function").or(tool.get("toolSpec")).unwrap_or(tool);
        let places = [
            "/parameters",
            "/input_schema",
            "/parametersJsonSchema",
            "/inputSchema/json",
            "/inputSchema",
        ];
        let schema =
            places.iter().find_map(|place| tool.pointer(place)).cloned().unwrap_or_default();
        (tool["name"].as_str().unwrap().to_owned(), schema)
    };
    tools.as_array().unwrap().iter().map(read).collect()
}

/// Public test data, which is kept beside the checkout.
pub fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(path)
}

/// A real OpenAPI document. GitHub's comes with the packages of `tests/interop`.
pub fn openapi_document(file: &str) -> PathBuf {
    let github = "interop/node_modules/@octokit/openapi/generated/api.github.com.json";
    match file {
        "github.json" => Path::new(env!("CARGO_MANIFEST_DIR")).join(github),
        _ => shared("openapi").join(file),
    }
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

pub fn read_lines(path: impl AsRef<Path>) -> Vec<Value> {
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// An example's binary. `cargo test` builds the examples, unless it is told to run one test target.
pub fn example(name: &str) -> Command {
    let path =
        std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    assert!(
        path.with_extension(std::env::consts::EXE_EXTENSION).exists(),
        "run `cargo build --examples --all-features` first"
    );
    Command::new(path)
}

/// A property test's settings: quick, and the same on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(20_261_225);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

pub fn paused<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(test)
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(text.as_ref().contains(part), "{part:?} is not in: {}", text.as_ref());
    }
}

/// Runs a command to its end, and returns its stdout.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{out}\n{err}");
    out.into()
}

/// A script of `tests/interop`, under the interpreter that `.ci/run` puts on the path.
fn interop(interpreter: &str, script: &str) -> Command {
    let mut command = Command::new(interpreter);
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("interop")).arg(script);
    command
}

pub fn python(script: &str) -> Command {
    interop("python3", script)
}

pub fn node(script: &str) -> Command {
    interop("node", script)
}

/// For other processes, whose time cannot be paused.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "still waiting until {what}");
        std::thread::sleep(ms(20));
    }
}

/// The running test again, in another process, where `worker_job` gives it `job`.
pub fn worker(job: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let test = std::thread::current().name().unwrap().to_owned();
    command
        .args([&test, "--exact", "--include-ignored", "--nocapture"])
        .env("FUNCCALL_TEST_JOB", job);
    command
}

pub fn worker_job() -> Option<String> {
    std::env::var("FUNCCALL_TEST_JOB").ok()
}

/// Serves `app` on a loopback port, for as long as the test's runtime lives.
pub async fn serve(app: axum::Router) -> std::net::SocketAddr {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}
