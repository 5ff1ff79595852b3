//! Writes a program of 100 tools for each library, and times its cold build and its debug rebuild
//! after one edit to a tool's body.
//!
//! With names, such as `funccall-methods rmcp`, it times only those programs' rebuilds.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const DERIVES: &str =
    "serde = { version = \"1\", features = [\"derive\"] }\nserde_json = \"1\"\nschemars = \"1\"";
const FUNCCALL: &str = "funccall = { path = \"../../../../..\" }";
const GUARDS: &str = r#"auth, rate_limit = "10/s", retry, timeout = "2s""#;
const ROUNDS: usize = 9;

/// No two tools have the same types, so that none can share generic code with another.
fn fields(n: usize) -> String {
    let types = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "bool", "String"];
    format!("order_id: String, amount_cents: {}, reason: Option<{}>", types[n / 10], types[n % 10])
}

struct Program {
    name: &'static str,
    dependencies: String,
    source: String,
}

/// What `write` gives for each of 100 tools, from its number and its body. `edit` changes one body.
fn each_tool(edit: usize, write: impl Fn(usize, &str) -> String) -> String {
    let tool = |n| {
        let mark = if n == 57 { edit } else { 0 };
        write(n, &format!("format!(\"{{order_id}} {{amount_cents}} {{reason:?}} {mark}\")")) + "\n"
    };
    (0..100).map(tool).collect()
}

fn argument_structs() -> String {
    let derive = "#[derive(serde::Deserialize, schemars::JsonSchema)]";
    each_tool(0, |n, _| format!("{derive} struct A{n} {{ {} }}", fields(n)))
}

fn main_fn(body: &str) -> String {
    format!("#[tokio::main(flavor = \"current_thread\")] async fn main() {{ {body} }}")
}

fn bare(edit: usize) -> Program {
    let pushes = each_tool(edit, |n, _| {
        format!(
            "all.push((schemars::schema_for!(A{n}), |text| Box::pin(tool{n}(serde_json::from_str(text).unwrap()))));"
        )
    });
    let source = [
        argument_structs(),
        each_tool(edit, |n, body| {
            format!(
                "async fn tool{n}(A{n} {{ order_id, amount_cents, reason }}: A{n}) -> String {{ {body} }}"
            )
        }),
        "type Run = fn(&str) -> std::pin::Pin<Box<dyn Future<Output = String>>>;".into(),
        main_fn(&format!(
            "let mut all: Vec<(schemars::Schema, Run)> = Vec::new(); {pushes} println!(\"{{}}\", all.len());"
        )),
    ];
    Program { name: "bare", dependencies: DERIVES.into(), source: source.concat() }
}

fn funccall_main(state: &str) -> String {
    main_fn(&format!(
        "let registry = funccall::Registry::builder().tools(funccall::tools!()){state}.build().unwrap();
         let tools = registry.toolbox(&funccall::Caller::anonymous());
         println!(\"{{:?}}\", tools.call(funccall::Call::new(\"tool57\", \"{{}}\")).await);"
    ))
}

fn funccall_fns(edit: usize) -> Program {
    let tools = each_tool(edit, |n, body| {
        let fields = fields(n);
        format!(
            "/// Refund.\n#[funccall::tool({GUARDS})] async fn tool{n}({fields}) -> String {{ {body} }}"
        )
    });
    Program { name: "funccall", dependencies: FUNCCALL.into(), source: tools + &funccall_main("") }
}

fn funccall_methods(edit: usize) -> Program {
    let methods = each_tool(edit, |n, body| {
        let fields = fields(n);
        format!(
            "/// Refund.\n#[tool({GUARDS})] async fn tool{n}(&self, {fields}) -> String {{ {body} }}"
        )
    });
    let main = funccall_main(".state(std::sync::Arc::new(Shop))");
    let source = format!("struct Shop; #[funccall::toolset] impl Shop {{ {methods} }} {main}");
    Program { name: "funccall-methods", dependencies: FUNCCALL.into(), source }
}

fn rmcp(edit: usize) -> Program {
    let source = [
        argument_structs(),
        "use rmcp::{handler::server::wrapper::Parameters, tool}; struct Shop; #[rmcp::tool_router] impl Shop {".into(),
        each_tool(edit, |n, body| format!("/// Refund.\n#[tool] async fn tool{n}(&self, Parameters(A{n} {{ order_id, amount_cents, reason }}): Parameters<A{n}>) -> String {{ {body} }}")),
        "}".into(),
        main_fn("println!(\"{}\", Shop::tool_router().list_all().len());"),
    ];
    let dependencies = format!("{DERIVES}\nrmcp = \"~3.16\"");
    Program { name: "rmcp", dependencies, source: source.concat() }
}

fn rig(edit: usize) -> Program {
    let tools = each_tool(edit, |n, body| {
        format!(
            "/// Refund.\n#[rig::rig_tool] async fn tool{n}({}) -> Result<String, rig::tool::ToolExecutionError> {{ Ok({body}) }}",
            fields(n)
        )
    });
    let main = main_fn(&format!(
        "let mut set = rig::tool::ToolSet::default(); {} println!(\"{{}}\", set.contains(\"tool57\"));",
        each_tool(edit, |n, _| format!("set.add_tool(Tool{n});"))
    ));
    let dependencies = format!(
        "{DERIVES}\nrig = {{ version = \"0.44\", default-features = false, features = [\"agent\", \"derive\"] }}"
    );
    Program { name: "rig", dependencies, source: tools + &main }
}

impl Program {
    fn folder(&self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("target/build-cost").join(self.name)
    }

    fn write_package(&self) {
        let tokio = "tokio = { version = \"1\", features = [\"macros\", \"rt\"] }";
        let manifest = format!(
            "[package]\nname = \"app\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n{tokio}\n{}\n",
            self.dependencies
        );
        fs::create_dir_all(self.folder().join("src")).unwrap();
        fs::write(self.folder().join("Cargo.toml"), manifest).unwrap();
    }

    /// Runs cargo, and returns what it printed.
    fn cargo(&self, line: &str) -> String {
        let output = Command::new(env!("CARGO"))
            .args(line.split(' '))
            .current_dir(self.folder())
            .env_remove("CARGO_TARGET_DIR")
            .env("CARGO_INCREMENTAL", "1")
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}: {}",
            self.name,
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn seconds_to_build(&self) -> f64 {
        fs::write(self.folder().join("src/main.rs"), &self.source).unwrap();
        let start = Instant::now();
        self.cargo("build");
        start.elapsed().as_secs_f64()
    }

    fn crates(&self) -> usize {
        let tree = self.cargo("tree --edges normal,build --prefix none");
        tree.lines().skip(1).map(|line| line.split(" (").next()).collect::<HashSet<_>>().len()
    }
}

fn median(mut times: [f64; ROUNDS]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}

fn main() {
    let named: Vec<String> = std::env::args().skip(1).collect();
    let programs = |edit| -> Vec<Program> {
        let all = [bare, funccall_fns, funccall_methods, rmcp, rig].map(|write| write(edit));
        let is_wanted = |name| named.is_empty() || named.iter().any(|wanted| wanted == name);
        all.into_iter().filter(|program| is_wanted(program.name)).collect()
    };
    assert!(
        named.is_empty() || named.len() == programs(0).len(),
        "an unknown name is in {named:?}"
    );

    let mut cold_builds = Vec::new();
    for program in programs(0) {
        program.write_package();
        let mut cold = "not measured".to_owned();
        if named.is_empty() {
            fs::write(program.folder().join("src/main.rs"), &program.source).unwrap();
            program.cargo("fetch");
            program.cargo("clean");
            cold = format!("{:.0} s", program.seconds_to_build());
        } else {
            program.seconds_to_build();
        }
        cold_builds.push(cold);
    }
    // The programs take turns, so that a slow spell of the machine falls on all of them.
    let mut rebuilds = vec![[0.0; ROUNDS]; cold_builds.len()];
    for round in 0..ROUNDS {
        for (times, program) in rebuilds.iter_mut().zip(programs(round + 1)) {
            times[round] = program.seconds_to_build();
        }
    }
    println!("| | Rebuild | Cold build | Crates |\n|---|---|---|---|");
    for (row, program) in programs(0).iter().enumerate() {
        let rebuild = median(rebuilds[row]);
        let ratio = rebuild / median(rebuilds[0]);
        let (name, cold, crates) = (program.name, &cold_builds[row], program.crates());
        println!("| {name} | {rebuild:.2} s, {ratio:.2}× | {cold} | {crates} |");
    }
}
