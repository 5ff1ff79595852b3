//! A Gitea server of the test's own, on loopback.

use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use tempfile::TempDir;

use super::servers::{free_port, unprivileged};
use super::*;

pub struct Gitea {
    /// Where its API is, such as `http://127.0.0.1:3000/api/v1`.
    pub url: String,
    /// Its Swagger 2.0 document.
    pub document: String,
    child: Child,
    folder: TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nOFFLINE_MODE = true\nDISABLE_SSH = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = MEMORY\n\
             [security]\nINSTALL_LOCK = true\n\
             [cron]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n\
             [picture]\nDISABLE_GRAVATAR = true\nENABLE_FEDERATED_AVATAR = false\n"
        );
        let file = folder.path().join("app.ini");
        std::fs::write(&file, settings).unwrap();
        // Gitea adds its secrets to it, perhaps as another user. The folder is that user's alone.
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o666)).unwrap();
        let mut web = command(&folder);
        let child = web.arg("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let url = format!("http://127.0.0.1:{port}/api/v1");
        let mut gitea = Self { url, document: String::new(), child, folder };
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        wait_until("Gitea answers", || {
            assert_eq!(gitea.child.try_wait().unwrap(), None, "Gitea has ended");
            let reply = agent.get(format!("http://127.0.0.1:{port}/swagger.v1.json")).call();
            reply
                .map(|mut reply| gitea.document = reply.body_mut().read_to_string().unwrap())
                .is_ok()
        });
        gitea
    }

    /// Makes a user, and returns a token of theirs with every scope. It is sent as the header
    /// `authorization: token …`. An `admin` may act on everyone's repositories.
    pub fn user(&self, name: &str, admin: bool) -> String {
        let mut create = command(&self.folder);
        create.args(["admin", "user", "create", "--username", name, "--random-password"]);
        create.args(["--email", &format!("{name}@example.com"), &format!("--admin={admin}")]);
        create.args([
            "--must-change-password=false",
            "--access-token",
            "--access-token-scopes=all",
        ]);
        let printed = succeeds(&mut create);
        let line = printed.lines().find(|line| line.starts_with("Access token")).expect(&printed);
        line.rsplit(' ').next().unwrap().into()
    }
}

/// The program that `.ci/run` installs, with its own `git`. It refuses to run as root.
fn command(folder: &TempDir) -> Command {
    let bin = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/ci/gitea/bin");
    let bin = bin.canonicalize().expect("`.ci/run` installs Gitea");
    let mut command = unprivileged(bin.join("gitea").to_str().unwrap(), folder);
    command.env_clear().env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    command.env("HOME", folder.path()).arg("--work-path").arg(folder.path());
    command.arg("--config").arg(folder.path().join("app.ini"));
    command
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
