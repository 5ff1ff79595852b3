//! A new user's way, with real servers and the official client.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::home::{Home, job_in};
use crate::common::gitea::Gitea;
use crate::common::*;

const GIT: &str = r#"
[users.reviewer]
token = "${REVIEWER_TOKEN}"
permissions = ["git:approve"]

[servers.git]
openapi = "gitea.json"
url = "${GITEA_URL}"
headers.Authorization = "token ${GITEA_TOKEN}"

[[servers.git.tools]]
match = "repoGetContents"
auth.signed_in = true
read_only = true
allow_slashes = "filepath"
bind.owner = "{caller}"

[[servers.git.tools]]
match = "POST /user/repos"
auth.signed_in = true
approval.by = "git:approve"
"#;

#[test]
#[ignore = "needs Node 22, Gitea and the packages that .ci/run installs"]
fn three_commands_serve_three_real_servers_and_gitea_joins_under_load() {
    let home = Home::empty();
    let notes = home.path.join("notes");
    std::fs::create_dir(&notes).unwrap();
    let servers = json!({"mcpServers": {
        "fs": {"command": "mcp-server-filesystem", "args": [notes]},
        "memory": {"command": "mcp-server-memory", "env": {"MEMORY_FILE_PATH": home.path.join("memory.jsonl")}},
        "time": {"command": "mcp-server-time"},
    }});
    home.write("mcp.json", servers.to_string());
    let printed = home.succeeds(&["init", "--from", "mcp.json"]);
    let gateway = home.serve();

    let env = home.read(".env");
    let token = env.lines().find_map(|line| line.strip_prefix("FUNCCALL_TOKEN=")).unwrap();
    let desktop =
        printed.lines().find_map(|line| line.trim().strip_prefix("\"funccall\": ")).unwrap();
    let mut client = node("first-call.ts");
    client.envs(home.command(&[]).get_envs().map(|(name, value)| (name, value.unwrap())));
    client.args([&format!("{}/mcp", gateway.url), token, notes.to_str().unwrap(), desktop]);
    assert_has(succeeds(&mut client), &["the gateway works"]);

    let (gitea, reviewer) = (Gitea::start(), super::home::token("reviewer"));
    let (gitea_token, is_done) = (gitea.user("me", false), AtomicBool::new(false));
    let call = |tool, arguments| gateway.call_with(token, tool, arguments);
    let read_until_done = || {
        let reads = (0..).take_while(|_| !is_done.load(SeqCst));
        reads
            .map(|_| {
                assert_eq!(
                    call("fs_read_text_file", json!({"path": notes.join("note-0.txt")})),
                    "yes"
                )
            })
            .count()
    };
    let change = || {
        home.write("gitea.json", &gitea.document);
        home.write(
            ".env",
            format!(
                "{env}GITEA_URL={}\nGITEA_TOKEN={gitea_token}\nREVIEWER_TOKEN={reviewer}\n",
                gitea.url
            ),
        );
        gateway.refuses(|| home.write("funccall.toml", home.read("funccall.toml") + GIT));
        gateway.reloads(|| drop(home.succeeds(&["pin", "git"])));

        let job =
            job_in(&call("git_createCurrentUserRepo", json!({"name": "notes", "auto_init": true})));
        let readme =
            || call("git_repoGetContents", json!({"repo": "notes", "filepath": "README.md"}));
        assert_has(readme(), &["failed", "404"]);
        gateway.approve(&reviewer);
        assert_has(call("get_result", job), &["\"full_name\":\"me/notes\""]);
        assert_has(readme(), &["\"path\":\"README.md\""]);
        // This starts the server under load again.
        gateway.reloads(|| {
            home.edit("funccall.toml", "[servers.fs]", "[servers.fs]\ncall_timeout = \"50s\"")
        });
    };
    std::thread::scope(|threads| {
        let readers = [(); 2].map(|()| threads.spawn(read_until_done));
        let changed = threads.spawn(change).join();
        is_done.store(true, SeqCst);
        changed.unwrap();
        assert!(readers.map(|reader| reader.join().unwrap()).iter().all(|reads| *reads > 0));
    });
    assert!(!gateway.log().contains(&gitea_token) && !gateway.log().contains(token));
}
