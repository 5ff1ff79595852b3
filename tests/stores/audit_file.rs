//! The audit file is rotated, removed, or hangs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use funccall::audit::{AuditEvent, AuditSink, JsonLines};
use tokio::time::timeout;

use crate::common::*;

fn event() -> AuditEvent {
    let line = include_str!("../fixtures/v1/audit.jsonl").lines().next().unwrap();
    serde_json::from_str(line).unwrap()
}

fn events_in(path: &Path) -> usize {
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| serde_json::from_str::<AuditEvent>(line).is_ok()).count()
}

#[tokio::test]
async fn each_kind_of_rotation_is_followed() {
    let folder = tempfile::tempdir().unwrap();
    let [path, old] = ["audit.jsonl", "audit.jsonl.1"].map(|name| folder.path().join(name));
    let log = JsonLines::open(&path).unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    log.record(&event()).await.unwrap();

    fs::rename(&path, &old).unwrap();
    log.record(&event()).await.unwrap();
    assert_eq!([events_in(&old), events_in(&path)], [1, 1]);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);

    fs::rename(&path, &old).and_then(|()| fs::write(&path, "{\"torn")).unwrap();
    log.record(&event()).await.unwrap();
    assert_eq!([events_in(&old), events_in(&path)], [1, 1]);

    for empty in [|path| fs::remove_file(path), |path| fs::write(path, "")] {
        empty(&path).unwrap();
        log.record(&event()).await.unwrap();
        assert_eq!(events_in(&path), 1);
    }
}

#[tokio::test]
async fn an_event_is_refused_only_when_no_file_can_keep_it() {
    let folder = tempfile::tempdir().unwrap();
    let [logs, moved] = ["logs", "moved"].map(|name| folder.path().join(name));
    fs::create_dir(&logs).unwrap();
    let log = JsonLines::open(logs.join("audit.jsonl")).unwrap();

    fs::rename(&logs, &moved).unwrap();
    log.record(&event()).await.unwrap();
    assert_eq!(events_in(&moved.join("audit.jsonl")), 1);
    fs::remove_dir_all(&moved).unwrap();
    log.record(&event()).await.unwrap_err();
    fs::create_dir(&logs).unwrap();
    log.record(&event()).await.unwrap();
    assert_eq!(events_in(&logs.join("audit.jsonl")), 1);
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_waits_for_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (log, event) = (JsonLines::open(&file).unwrap(), event());
    let writes = (0..50).map(|_| timeout(ms(1), log.record(&event)));
    for written in futures_util::future::join_all(writes).await {
        written.unwrap().unwrap();
    }
    assert_eq!(events_in(file.path()), 50);
}

#[test]
fn a_hung_file_does_not_keep_the_process_from_exiting() {
    if let Some(pipe) = worker_job() {
        // Nobody reads the pipe, so it fills, and a write hangs.
        return paused(async {
            let log = JsonLines::open(pipe).unwrap();
            while let Ok(written) = timeout(ms(5000), log.record(&event())).await {
                written.unwrap();
            }
        });
    }
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe").display().to_string();
    succeeds(Command::new("mkfifo").arg(&pipe));
    let mut process = worker(&pipe).stdout(std::process::Stdio::null()).spawn().unwrap();
    let exits = std::panic::AssertUnwindSafe(|| {
        wait_until("the process exits", || process.try_wait().unwrap().is_some());
    });
    let _ = std::panic::catch_unwind(exits);
    assert!(process.kill().and_then(|()| process.wait()).unwrap().success());
}
