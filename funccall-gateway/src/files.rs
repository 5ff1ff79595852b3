//! Reads the user's files, and keeps those with secrets private.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The pins of GitHub's whole API take a tenth of this.
const MOST_BYTES: u64 = 64 << 20;

pub fn read(path: &Path) -> Result<String, String> {
    read_if_there(path)?.ok_or_else(|| format!("{} does not exist", path.display()))
}

pub fn read_if_there(path: &Path) -> Result<Option<String>, String> {
    // Windows PowerShell writes UTF-16, with a byte-order mark.
    let mut decoder = DecodeReaderBytesBuilder::new();
    let decoded =
        File::open(path).map(|file| decoder.utf8_passthru(true).strip_bom(true).build(file));
    match decoded.and_then(|file| io::read_to_string(file.take(MOST_BYTES + 1))) {
        Ok(text) if text.len() as u64 > MOST_BYTES => {
            Err(format!("{} is longer than {} MiB", path.display(), MOST_BYTES >> 20))
        }
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("{} cannot be read: {error}", path.display())),
    }
}

/// Makes a file that only its owner can read. It fails if there is one.
pub fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

/// Takes away others' access to a file, if it is there.
#[cfg(unix)]
pub fn keep_private(path: &Path) -> Result<(), String> {
    use std::os::unix::fs::PermissionsExt;

    let Ok(mode) = path.metadata().map(|file| file.permissions().mode()) else { return Ok(()) };
    if mode & 0o077 != 0 {
        let name = path.display();
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o700)).map_err(|error| {
            format!("others can read {name}, and that cannot be changed ({error}): run `chmod 600` on it")
        })?;
        crate::terminal::note(format!("Others could read {name}. Now only its owner can."));
    }
    Ok(())
}

/// On Windows, a file has the access rules of its folder.
#[cfg(not(unix))]
pub fn keep_private(_: &Path) -> Result<(), String> {
    Ok(())
}
