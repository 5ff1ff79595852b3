//! A gateway's folder, its commands, and a client for it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::shop::{KEY, Shop};
use crate::common::*;

pub const USERS: &str = r#"
[users.alice]
token = "${ALICE}"
permissions = ["shop"]
tenant = "acme"

[users.bob]
token = "${BOB}"
permissions = ["approve"]
tenant = "acme"

[users.root]
token = "${ROOT}"
permissions = ["funccall:audit", "funccall:jobs", "funccall:metrics", "funccall:switch"]
"#;

pub fn token(user: &str) -> String {
    format!("marker-token-of-{user}-0123456789abcdef")
}

/// `cargo test` builds it, unless it is told to run one test target.
pub fn program() -> PathBuf {
    let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name("funccall");
    assert!(path.exists(), "run `cargo build --workspace --all-features` first");
    path
}

/// A rule of the shop's for `alice`, with more options.
pub fn rule(tool: &str, options: &str) -> String {
    format!("[[servers.shop.tools]]\nmatch = \"{tool}\"\nauth = \"shop\"\n{options}\n")
}

pub struct Home {
    pub path: PathBuf,
    /// What comes before the rules.
    pub head: String,
    _folder: tempfile::TempDir,
}

pub struct Ended {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Home {
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().canonicalize().unwrap(), head: String::new(), _folder: folder }
    }

    /// With the three users, and the shop's tools pinned.
    pub fn of(shop: &Shop, rules: &str) -> Self {
        let mut home = Self::empty();
        home.head = format!(
            "{USERS}\n[servers.shop]\nurl = \"{}\"\nheaders.x-key = \"${{KEY}}\"\n",
            shop.url
        );
        let tokens = ["alice", "bob", "root"]
            .map(|user| format!("{}={}\n", user.to_uppercase(), token(user)));
        home.write(
            ".env",
            format!("{}KEY={KEY}\nSECRET={}\n", tokens.concat(), token("the-issuer")),
        );
        // The rules may be wrong on purpose, and may name more servers.
        for rules in ["", rules] {
            home.set_rules(rules);
            home.run(&["pin"]);
        }
        home
    }

    pub fn set_rules(&self, rules: &str) {
        self.write("funccall.toml", format!("{}{rules}", self.head));
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path.join(name).parent().unwrap()).unwrap();
        std::fs::write(self.path.join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path.join(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert_has(self.read(name), &[old]);
        self.write(name, self.read(name).replacen(old, new, 1));
    }

    pub fn mode(&self, name: &str) -> u32 {
        std::os::unix::fs::MetadataExt::mode(&self.path.join(name).metadata().unwrap()) & 0o777
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("interop/node_modules/.bin");
        let path = format!("{}:{}", installed.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program());
        command.args(words).current_dir(&self.path).env("PATH", path).stdin(Stdio::null());
        command
    }

    pub fn run(&self, words: &[&str]) -> Ended {
        let output = self.command(words).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!format!("{out}{err}").contains("marker"), "a secret is in:\n{out}\n{err}");
        Ended { status: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    pub fn succeeds(&self, words: &[&str]) -> String {
        let Ended { status, out, err } = self.run(words);
        assert_eq!(status, 0, "{out}\n{err}");
        out
    }

    #[track_caller]
    pub fn fails(&self, words: &[&str]) -> String {
        let Ended { status, out, err } = self.run(words);
        assert_eq!(status, 1, "{out}\n{err}");
        err
    }

    pub fn serve(&self) -> Serving {
        let mut serving =
            Serving::start(self.command(&["serve", "--listen", "0", "--log", "debug"]));
        serving.wait_for("Serving MCP at ", 1);
        let log = serving.log();
        serving.url =
            log.split("Serving MCP at ").nth(1).unwrap().split("/mcp").next().unwrap().into();
        serving
    }
}

/// When it is dropped, it ends the process, and checks that no secret was logged.
pub struct Serving {
    pub child: Child,
    pub url: String,
    log: Arc<Mutex<String>>,
}

impl Serving {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (lines, log) =
            (BufReader::new(child.stderr.take().unwrap()).lines(), Arc::<Mutex<String>>::default());
        let kept = log.clone();
        std::thread::spawn(move || {
            lines.for_each(|line| *kept.lock().unwrap() += &(line.unwrap() + "\n"))
        });
        Self { child, url: String::new(), log }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str, times: usize) {
        wait_until(&format!("the log has {words:?}"), || {
            self.log().matches(words).count() >= times
        });
    }

    /// Makes a change, and waits until it is in force.
    #[track_caller]
    pub fn reloads(&self, change: impl FnOnce()) {
        let before = self.log().matches("Reloaded ").count();
        change();
        self.wait_for("Reloaded ", before + 1);
    }

    #[track_caller]
    pub fn refuses(&self, change: impl FnOnce()) {
        let before = self.log().matches("Not reloaded").count();
        change();
        self.wait_for("Not reloaded", before + 1);
    }

    pub fn terminate(&self) {
        succeeds(Command::new("kill").arg(self.child.id().to_string()));
    }

    /// The status, the headers and the body. With a `body`, it is a POST.
    pub fn http(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> (u16, http::HeaderMap, String) {
        let agent = ureq::config::Config::builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None);
        let request = http::Request::builder()
            .method(body.map_or("GET", |_| "POST"))
            .uri(format!("{}{path}", self.url));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response =
            agent.build().new_agent().run(request.body(body.unwrap_or_default()).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        let text = text.rsplit("</style>").next().unwrap().to_owned();
        assert!(!text.contains("marker"), "a secret is in: {text}");
        (response.status().as_u16(), response.headers().clone(), text)
    }

    /// Its answer, or the status if that is no success. An empty token is none.
    pub fn mcp(
        &self,
        token: &str,
        headers: &[(&str, &str)],
        message: &Value,
    ) -> (http::HeaderMap, Value) {
        let bearer = format!("Bearer {token}");
        let mut all = vec![
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        all.extend(
            headers
                .iter()
                .copied()
                .chain((!token.is_empty()).then_some(("authorization", &*bearer))),
        );
        let (status, headers, text) = self.http("/mcp", &all, Some(&message.to_string()));
        let last = text
            .lines()
            .rfind(|line| line.contains("\"jsonrpc\""))
            .map(|line| line.trim_start_matches("data:"));
        (headers, last.map_or(status.into(), |line| line.parse().unwrap()))
    }

    fn request(&self, token: &str, method: &str, mut params: Value) -> Value {
        let name = params["name"].as_str().map(String::from);
        let mut headers = vec![("mcp-protocol-version", "2026-07-28"), ("mcp-method", method)];
        headers.extend(name.as_deref().map(|name| ("mcp-name", name)));
        params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        self.mcp(
            token,
            &headers,
            &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        )
        .1
    }

    pub fn tools(&self, user: &str) -> Vec<String> {
        let answer = self.request(&token(user), "tools/list", json!({}));
        let names = answer["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned());
        names.filter(|name| name != "get_result").collect()
    }

    /// The result's text or, for anything else, the whole answer.
    pub fn call_with(&self, token: &str, tool: &str, arguments: Value) -> String {
        let answer =
            self.request(token, "tools/call", json!({"name": tool, "arguments": arguments}));
        answer["result"]["content"][0]["text"]
            .as_str()
            .map_or_else(|| answer.to_string(), Into::into)
    }

    pub fn call(&self, user: &str, tool: &str, arguments: Value) -> String {
        self.call_with(&token(user), tool, arguments)
    }

    /// Signs in through the console's form, and gives the cookie.
    pub fn sign_in(&self, token: &str) -> String {
        let form = [
            ("sec-fetch-site", "same-origin"),
            ("content-type", "application/x-www-form-urlencoded"),
        ];
        let (_, headers, _) =
            self.http("/console?do=sign-in", &form, Some(&format!("token={token}")));
        headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
    }

    pub fn page(&self, user: &str, query: &str) -> String {
        self.http(&format!("/console?{query}"), &[("cookie", &self.sign_in(&token(user)))], None).2
    }

    /// Presses the first Approve button in the console.
    pub fn approve(&self, token: &str) {
        let cookie = self.sign_in(token);
        let page = self.http("/console", &[("cookie", &cookie)], None).2;
        let form = page
            .split("action=\"")
            .find(|form| form.split('"').next().unwrap().contains("do=approve"));
        let action = form.expect("nothing waits").split('"').next().unwrap().replace("&amp;", "&");
        let headers = [("cookie", &*cookie), ("sec-fetch-site", "same-origin")];
        assert_eq!(self.http(&format!("/console{action}"), &headers, Some("")).0, 303);
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        } else {
            assert!(!self.log().contains("marker"), "a secret is in:\n{}", self.log());
        }
    }
}

/// The id of the job that an answer names.
#[track_caller]
pub fn job_in(answer: &str) -> Value {
    json!({"id": regex::Regex::new("job_[0-9a-f]+").unwrap().find(answer).expect(answer).as_str()})
}
