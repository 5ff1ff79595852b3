//! Appends lines to whichever file a path names.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(super) struct LogFile {
    path: PathBuf,
    file: File,
    /// A crash or a full disk may have left half a line, which must not swallow the next.
    is_torn: bool,
}

impl LogFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        // The process may change its directory before the file is next opened.
        Self::open_with(std::path::absolute(path)?, OpenOptions::new())
    }

    fn open_with(path: PathBuf, mut options: OpenOptions) -> io::Result<Self> {
        let mut file = options.read(true).append(true).create(true).open(&path)?;
        let mut last = *b"\n";
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        Ok(Self { path, file, is_torn: last != *b"\n" })
    }

    pub(super) fn append(&mut self, line: &str, must_sync: bool) -> io::Result<()> {
        let before = self.file.metadata()?;
        // A pipe or a terminal is not rotated, and cannot be synced.
        if !before.is_file() {
            return self.write(line, false);
        }
        if !self.is_at_path(&before) {
            // Failing that, a renamed file still keeps the line. A removed one is caught below.
            let _ = self.reopen(&before);
        }
        self.write(line, must_sync)?;
        // Looked at afterwards, since the file may go at any moment.
        let after = self.file.metadata()?;
        if is_removed(&after) && !self.is_at_path(&after) {
            self.reopen(&after)?;
            self.write(line, must_sync)?;
        }
        Ok(())
    }

    fn write(&mut self, line: &str, must_sync: bool) -> io::Result<()> {
        // One write, so that the lines of several processes do not mix.
        let text = format!("{}{line}\n", if self.is_torn { "\n" } else { "" });
        self.is_torn = true;
        self.file.write_all(text.as_bytes())?;
        self.is_torn = false;
        if must_sync { self.file.sync_data() } else { Ok(()) }
    }

    fn is_at_path(&self, open: &Metadata) -> bool {
        fs::metadata(&self.path).is_ok_and(|named| is_same_file(&named, open))
    }

    fn reopen(&mut self, old: &Metadata) -> io::Result<()> {
        *self = Self::open_with(self.path.clone(), as_private_as(old))?;
        Ok(())
    }
}

#[cfg(unix)]
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    a.dev() == b.dev() && a.ino() == b.ino()
}

#[cfg(unix)]
fn is_removed(open: &Metadata) -> bool {
    open.nlink() == 0
}

#[cfg(unix)]
fn as_private_as(old: &Metadata) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(old.mode() & 0o777);
    options
}

/// Elsewhere std gives a file no identity, so this goes by what two views of one file share.
#[cfg(not(unix))]
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    a.len() == b.len() && a.created().ok() == b.created().ok()
}

#[cfg(not(unix))]
fn is_removed(_: &Metadata) -> bool {
    false
}

#[cfg(not(unix))]
fn as_private_as(_: &Metadata) -> OpenOptions {
    OpenOptions::new()
}
