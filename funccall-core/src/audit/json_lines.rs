use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::{AuditEvent, AuditKind, AuditSink};
use crate::BoxError;

/// Appends each event to a file, as one line of JSON.
///
/// An event that precedes a write is synced to disk first. Several processes may share the file.
///
/// ```no_run
/// use funccall::{Registry, audit::JsonLines};
///
/// let registry = Registry::builder().audit(JsonLines::open("audit.jsonl")?).build()?;
/// # Ok::<(), funccall::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct JsonLines(Arc<Mutex<Log>>);

#[derive(Debug)]
struct Log {
    file: File,
    /// A crash or a full disk may have left half a line, which must not swallow the next.
    is_torn: bool,
}

impl JsonLines {
    /// Opens `path` for appending, and creates it if need be.
    ///
    /// # Errors
    /// If the file cannot be opened.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
        let mut last = *b"\n";
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        Ok(Self(Arc::new(Mutex::new(Log { file, is_torn: last != *b"\n" }))))
    }
}

impl AuditSink for JsonLines {
    async fn record(&self, event: &AuditEvent) -> Result<(), BoxError> {
        let (json, must_sync) = (event.to_json(), event.kind() == AuditKind::Starting);
        let mut log = self.0.clone().lock_owned().await;
        let write = move || {
            let line = format!("{}{json}\n", if log.is_torn { "\n" } else { "" });
            log.is_torn = true;
            log.file.write_all(line.as_bytes())?;
            log.is_torn = false;
            // A pipe or a terminal cannot be synced.
            if must_sync && log.file.metadata()?.is_file() { log.file.sync_data() } else { Ok(()) }
        };
        Ok(tokio::task::spawn_blocking(write).await??)
    }
}
