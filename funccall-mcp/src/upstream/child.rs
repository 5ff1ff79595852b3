//! Starts an upstream's process, and sees that it does not outlive its connection or the app.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::fault::quote;
use super::given::GivenValues;

/// All that a child gets of the app's environment.
const INHERITED: &[&str] = &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
/// Without these, little starts on Windows.
const INHERITED_ON_WINDOWS: &[&str] =
    &["APPDATA", "LOCALAPPDATA", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"];
/// How much of the end of stderr is kept, to explain a start that fails.
const LAST_WORDS: usize = 600;
/// For a child that has left its process group, where the watcher cannot reach it.
const LAST_CHANCE: Duration = Duration::from_secs(5);
/// How long the pipes of a child that has ended are still read, if something else holds them open.
const LAST_READ: Duration = Duration::from_secs(2);

pub(super) struct Program {
    command: Command,
    pub(super) given: Arc<GivenValues>,
}

/// Dropping it ends the child, and whatever that has started.
pub(super) struct Process {
    stderr: Arc<Mutex<Vec<u8>>>,
    /// Its stderr has been read to the end.
    is_silent: CancellationToken,
    is_gone: CancellationToken,
    _stop: DropGuard,
}

impl Program {
    pub(super) fn new(mut command: std::process::Command) -> Self {
        let given = Arc::new(GivenValues::of(&command, INHERITED));
        let variables: Vec<(OsString, Option<OsString>)> =
            command.get_envs().map(|(name, value)| (name.into(), value.map(Into::into))).collect();
        let inherited =
            INHERITED.iter().chain(INHERITED_ON_WINDOWS.iter().filter(|_| cfg!(windows)));
        command.env_clear();
        command.envs(inherited.filter_map(|name| Some((name, std::env::var_os(name)?))));
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut command = Command::from(command);
        // On Unix the watcher ends it, and gives it time to save its work.
        command.kill_on_drop(cfg!(not(unix)));
        Self { command, given }
    }

    pub(super) fn start(&mut self) -> io::Result<(Process, ChildStdin, ChildStdout)> {
        let watcher = watch(&mut self.command)?;
        let mut child = self.command.spawn().map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("{:?}: {error}", self.command.as_std().get_program()),
            )
        })?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the child has no pipes"));
        };
        let [stop, is_silent, is_gone] = [(); 3].map(|()| CancellationToken::new());
        tokio::spawn(see_out(child, watcher, stop.clone(), is_gone.clone().drop_guard()));
        let process =
            Process { stderr: Arc::default(), is_silent, is_gone, _stop: stop.drop_guard() };
        let at_the_end = process.is_silent.clone().drop_guard();
        let reading = read_errors(errors, self.given.clone(), process.stderr.clone(), at_the_end);
        process.spawn_while_alive(reading);
        Ok((process, input, output))
    }
}

impl Process {
    /// For the work on a pipe. It outlasts `self`: a child that prints as it stops must not die of that.
    pub(super) fn spawn_while_alive(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.is_gone.clone().run_until_cancelled_owned(work));
    }

    /// The end of its stderr, for a child that has failed.
    pub(super) async fn last_words(&self) -> Option<String> {
        let _ = tokio::time::timeout(Duration::from_millis(250), self.is_silent.cancelled()).await;
        let words = String::from_utf8_lossy(&self.stderr.lock()).trim().to_owned();
        (!words.is_empty()).then(|| quote(&words, LAST_WORDS))
    }
}

/// Starts a shell that leads a new process group, and has `command` join that group.
///
/// The shell waits for its stdin to close, and then ends the group. The kernel closes that pipe
/// however the app ends, SIGKILL included. As the shell lives until then, the group's id cannot
/// have gone to anyone else.
///
/// The child's own stdin closes at the same time, and it has 2 s to end by itself, as with the
/// official clients. A line tells the shell that the child has ended, and it then does not wait.
#[cfg(unix)]
fn watch(command: &mut Command) -> io::Result<Option<Child>> {
    const SCRIPT: &str =
        "trap '' HUP INT TERM; read -r _ || sleep 2; kill -TERM 0; sleep 2; kill -KILL 0";
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", SCRIPT])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let watcher = shell.spawn().map_err(|error| {
        io::Error::new(error.kind(), format!("`/bin/sh` is needed to watch the child: {error}"))
    })?;
    let group = watcher.id().and_then(|id| i32::try_from(id).ok());
    command.process_group(group.ok_or_else(|| io::Error::other("the watcher has no id"))?);
    Ok(Some(watcher))
}

#[cfg(not(unix))]
fn watch(_: &mut Command) -> io::Result<Option<Child>> {
    Ok(None)
}

/// A child that dies takes its group with it, so that nothing keeps its stdout open.
async fn see_out(
    mut child: Child,
    mut watcher: Option<Child>,
    stop: CancellationToken,
    _at_the_end: DropGuard,
) {
    let has_ended = stop.run_until_cancelled(child.wait()).await.is_some();
    let to_watcher = watcher.as_mut().and_then(|watcher| watcher.stdin.take());
    if let Some(mut to_watcher) = to_watcher.filter(|_| has_ended) {
        let _ = to_watcher.write_all(b"\n").await;
    }
    if tokio::time::timeout(LAST_CHANCE, child.wait()).await.is_err() {
        let _ = child.kill().await;
    }
    match watcher {
        Some(mut watcher) => drop(watcher.wait().await),
        None => tokio::time::sleep(LAST_READ).await,
    }
}

async fn read_errors(
    mut errors: ChildStderr,
    given: Arc<GivenValues>,
    kept: Arc<Mutex<Vec<u8>>>,
    _at_the_end: DropGuard,
) {
    let (mut chunk, mut unread) = (vec![0; 16 << 10], Vec::new());
    while let Ok(length @ 1..) = errors.read(&mut chunk).await {
        unread.extend_from_slice(&chunk[..length]);
        note(&given.take_redacted(&mut unread, false), &kept);
        // A child that floods its stderr then slows only itself.
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    note(&given.take_redacted(&mut unread, true), &kept);
}

fn note(text: &[u8], kept: &Mutex<Vec<u8>>) {
    if text.is_empty() {
        return;
    }
    tracing::debug!(target: "funccall::upstream", stderr = ?String::from_utf8_lossy(text));
    let mut kept = kept.lock();
    kept.extend_from_slice(text);
    let excess = kept.len().saturating_sub(LAST_WORDS);
    kept.drain(..excess);
}
