//! Imports each of six real OpenAPI documents and lists its tools, beside FastMCP. Each figure is
//! from a process of its own. It needs what `.ci/run` installs, and `fastmcp` in `python3`.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use common::*;
use funccall::openapi::Api;
use funccall::{Access, Format, Registry};

fn main() {
    if let Some(path) = worker_job() {
        return paused(import(&path));
    }
    let folder = tempfile::tempdir().unwrap();
    let gitea = folder.path().join("gitea.json");
    std::fs::write(&gitea, &gitea::Gitea::start().document).unwrap();
    let files = ["petstore.yaml", "adyen.json", "discord.json", "stripe.yaml", "github.json"];
    let paths: Vec<PathBuf> = files.map(openapi_document).into_iter().chain([gitea]).collect();
    println!("| Document | Library | Tools | Seconds | Processor seconds | Peak MiB |");
    for path in &paths {
        let mut ours = Command::new(std::env::current_exe().unwrap());
        row(path, "funccall", ours.env("FUNCCALL_TEST_JOB", path));
        row(path, "FastMCP", python("fastmcp_import.py").arg(path).arg("with"));
        row(
            path,
            "FastMCP, no output schemas",
            python("fastmcp_import.py").arg(path).arg("without"),
        );
    }
}

fn row(document: &Path, library: &str, command: &mut Command) {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let figures: Vec<f64> = out.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    let cells = match figures[..] {
        [tools, clock, processor, peak] => {
            format!("{tools} | {clock:.3} | {processor:.3} | {peak:.0}")
        }
        _ => format!("fails: {:.100}", err.lines().last().unwrap_or_default()),
    };
    println!("| {} | {library} | {cells} |", document.file_name().unwrap().display());
}

async fn import(path: &str) {
    let (start, processor_before) = (Instant::now(), processor_seconds());
    let api = Api::builder(&std::fs::read_to_string(path).unwrap(), "https://127.0.0.1:1");
    let (api, registry) = (api.build().unwrap(), Registry::builder().build().unwrap());
    for id in api.names() {
        registry.add(api.tool(id).unwrap().access(Access::signed_in()).build()).unwrap();
    }
    let list = registry.toolbox(&user("alice", &[])).list().await.unwrap();
    std::hint::black_box(serde_json::to_string(&list.export_json(Format::Mcp).unwrap()).unwrap());
    let (clock, processor) =
        (start.elapsed().as_secs_f64(), processor_seconds() - processor_before);
    println!("{} {clock} {processor} {}", list.len(), memory::resident("VmHWM:") >> 20);
}

/// Of the process's one thread.
fn processor_seconds() -> f64 {
    let figures = std::fs::read_to_string("/proc/self/schedstat").unwrap();
    figures.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}
