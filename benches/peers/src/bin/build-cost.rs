//! Writes a program of 100 tools for each library, and times its cold build and its debug rebuild
//! after one edit to a tool's body.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const DERIVES: &str =
    "serde = { version = \"1\", features = [\"derive\"] }\nserde_json = \"1\"\nschemars = \"1\"";
const ROUNDS: usize = 9;

/// No two tools have the same types, so that none can share generic code with another.
fn fields(n: usize) -> String {
    let types = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "bool", "String"];
    format!("order_id: String, amount_cents: {}, reason: Option<{}>", types[n / 10], types[n % 10])
}

/// Each library's name, dependencies and program. `edit` changes one tool's body.
fn programs(edit: usize) -> [(&'static str, String, String); 4] {
    let each = |write: &dyn Fn(usize, &str) -> String| -> String {
        let body = |n| {
            format!(
                "format!(\"{{order_id}} {{amount_cents}} {{reason:?}} {}\")",
                if n == 57 { edit } else { 0 }
            )
        };
        (0..100).map(|n| write(n, &body(n)) + "\n").collect()
    };
    let structs = each(&|n, _| {
        format!(
            "#[derive(serde::Deserialize, schemars::JsonSchema)] struct A{n} {{ {} }}",
            fields(n)
        )
    });
    let main = |body: &str| {
        format!("#[tokio::main(flavor = \"current_thread\")] async fn main() {{ {body} }}")
    };
    let bare = [
        structs.clone(),
        each(&|n, body| {
            format!(
                "async fn tool{n}(A{n} {{ order_id, amount_cents, reason }}: A{n}) -> String {{ {body} }}"
            )
        }),
        "type Run = fn(&str) -> std::pin::Pin<Box<dyn Future<Output = String>>>;".into(),
        main(&format!(
            "let mut all: Vec<(schemars::Schema, Run)> = Vec::new(); {} println!(\"{{}}\", all.len());",
            each(&|n, _| format!(
                "all.push((schemars::schema_for!(A{n}), |text| Box::pin(tool{n}(serde_json::from_str(text).unwrap()))));"
            ))
        )),
    ];
    let funccall = [
        each(&|n, body| format!("/// Refund.\n#[funccall::tool(auth, rate_limit = \"10/s\", retry, timeout = \"2s\")] async fn tool{n}({}) -> String {{ {body} }}", fields(n))),
        main("let tools = funccall::Registry::builder().tools(funccall::tools!()).build().unwrap().toolbox(&funccall::Caller::anonymous());
              println!(\"{:?}\", tools.call(funccall::Call::new(\"tool57\", \"{}\")).await);"),
    ];
    let rmcp = [
        structs,
        "use rmcp::{handler::server::wrapper::Parameters, tool}; struct Shop; #[rmcp::tool_router] impl Shop {".into(),
        each(&|n, body| format!("/// Refund.\n#[tool] async fn tool{n}(&self, Parameters(A{n} {{ order_id, amount_cents, reason }}): Parameters<A{n}>) -> String {{ {body} }}")),
        "}".into(),
        main("println!(\"{}\", Shop::tool_router().list_all().len());"),
    ];
    let rig = [
        each(&|n, body| {
            format!(
                "/// Refund.\n#[rig::rig_tool] async fn tool{n}({}) -> Result<String, rig::tool::ToolExecutionError> {{ Ok({body}) }}",
                fields(n)
            )
        }),
        main(&format!(
            "let mut set = rig::tool::ToolSet::default(); {} println!(\"{{}}\", set.contains(\"tool57\"));",
            each(&|n, _| format!("set.add_tool(Tool{n});"))
        )),
    ];
    [
        ("bare", DERIVES.into(), bare.concat()),
        ("funccall", "funccall = { path = \"../../../../..\" }".into(), funccall.concat()),
        ("rmcp", format!("{DERIVES}\nrmcp = \"~3.16\""), rmcp.concat()),
        (
            "rig",
            format!(
                "{DERIVES}\nrig = {{ version = \"0.44\", default-features = false, features = [\"agent\", \"derive\"] }}"
            ),
            rig.concat(),
        ),
    ]
}

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/build-cost").join(name)
}

/// The seconds that it took, and what it printed.
fn cargo(name: &str, line: &str) -> (f64, String) {
    let start = Instant::now();
    let output = Command::new(env!("CARGO"))
        .args(line.split(' '))
        .current_dir(folder(name))
        .env_remove("CARGO_TARGET_DIR")
        .env("CARGO_INCREMENTAL", "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    (start.elapsed().as_secs_f64(), String::from_utf8(output.stdout).unwrap())
}

fn main() {
    let cold = programs(0).map(|(name, dependencies, program)| {
        fs::create_dir_all(folder(name).join("src")).unwrap();
        let tokio = "tokio = { version = \"1\", features = [\"macros\", \"rt\"] }";
        fs::write(folder(name).join("Cargo.toml"), format!("[package]\nname = \"app\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n{tokio}\n{dependencies}\n")).unwrap();
        fs::write(folder(name).join("src/main.rs"), program).unwrap();
        let (_, tree) = cargo(name, "tree --edges normal,build --prefix none");
        let crates: std::collections::HashSet<_> = tree.lines().skip(1).map(|line| line.split(" (").next()).collect();
        cargo(name, "clean");
        (name, crates.len(), cargo(name, "build").0)
    });
    let mut rebuilds = [[0.0; ROUNDS]; 4];
    for round in 0..ROUNDS {
        for (times, (name, _, program)) in rebuilds.iter_mut().zip(programs(round + 1)) {
            fs::write(folder(name).join("src/main.rs"), program).unwrap();
            times[round] = cargo(name, "build").0;
        }
    }
    let medians =
        rebuilds.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("| | Rebuild | Cold build | Crates |\n|---|---|---|---|");
    for ((name, crates, cold), rebuild) in cold.into_iter().zip(medians) {
        println!(
            "| {name} | {rebuild:.2} s, {:.2}× | {cold:.0} s | {crates} |",
            rebuild / medians[0]
        );
    }
}
