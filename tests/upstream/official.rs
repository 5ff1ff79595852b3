//! The official filesystem, memory and git servers, behind our guards, called by official clients.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use funccall::mcp::{Auth, Http, Server, Upstream};
use funccall::{Access, Approval, Caller, Registry};

use crate::common::*;

/// The `PATH`, with the servers that npm has installed.
pub fn path() -> String {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("interop/node_modules/.bin");
    format!("{}:{}", installed.display(), std::env::var("PATH").unwrap())
}

/// `server`, with a copy of all that it is sent added to `log`.
fn overheard(log: &Path, server: &str) -> Command {
    let mut command = Command::new("bash");
    command.env("PATH", path()).args(["-c", r#"exec "$@" < <(tee -a "$0")"#]).arg(log).arg(server);
    command
}

#[tokio::test]
#[ignore = "needs Node 22, git and the packages that .ci/run installs"]
async fn three_servers_run_behind_the_guards() {
    for mode in ["auto", "legacy"] {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let (repository, log) = (home.join("repository"), home.join("log"));
        succeeds(Command::new("git").arg("init").arg(&repository));
        let git = |line: &str| {
            succeeds(Command::new("git").current_dir(&repository).args(line.split(' ')))
        };
        git("config user.name Test");
        git("config user.email test@example.com");
        git("commit --allow-empty -m first");
        // The server runs this in the middle of a commit, and is its parent.
        let hook = repository.join(".git/hooks/pre-commit");
        std::fs::create_dir_all(hook.parent().unwrap()).unwrap();
        std::fs::write(&hook, "#!/bin/sh\nrm \"$0\"\nkill -KILL $PPID\n").unwrap();
        std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();

        let [mut files, mut memory, mut history] = ["filesystem", "memory", "git"]
            .map(|name| overheard(&log, &format!("mcp-server-{name}")));
        files.arg(&repository);
        memory.env("MEMORY_FILE_PATH", home.join("memory.jsonl"));
        history.arg("--repository").arg(&repository);
        let registry = Registry::builder().in_memory().build().unwrap();
        for (prefix, command, count) in
            [("fs", files, 14), ("memory", memory, 9), ("", history, 12)]
        {
            let upstream = Upstream::stdio(command).prefix(prefix).connect_timeout(ms(120_000));
            let upstream = upstream.connect().await.unwrap();
            assert_eq!(upstream.names().len(), count);
            for name in upstream.names() {
                let tool = upstream.tool(name).unwrap();
                let tool = match name {
                    "read_text_file" | "read_media_file" | "read_graph" | "git_log" => {
                        tool.access(Access::signed_in()).read_only()
                    }
                    "write_file" => {
                        tool.access(Access::permission("writer")).approval(Approval::default())
                    }
                    _ => tool.access(Access::permission("writer")),
                };
                registry.add(tool.build()).unwrap();
            }
        }
        let auth =
            Auth::bearer(|name| async move { Ok(Caller::new(&name).with_permissions([name])) });
        let service = Server::new(registry, "gateway", "1").http(Http::new(auth));
        let address = serve(axum::Router::new().route_service("/mcp", service)).await;

        let mut client = node("gateway-client.ts");
        client.arg(format!("http://{address}/mcp")).arg(mode).arg(&repository);
        let screen = tokio::task::spawn_blocking(move || succeeds(&mut client)).await.unwrap();
        assert_has(screen, &["the guards held"]);

        let calls = || {
            let sent = read_lines(&log).into_iter().filter(|line| line["method"] == "tools/call");
            sent.map(|call| call["params"]["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
        };
        wait_until("the last call is logged", || calls().iter().any(|name| name == "git_log"));
        assert_eq!(
            calls().join(" "),
            "write_file read_text_file read_text_file read_media_file create_entities read_graph \
             git_add git_commit git_commit git_log"
        );
        assert_eq!(git("log --format=%s"), "again\nfirst\n");
    }
}
