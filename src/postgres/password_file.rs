//! PostgreSQL's password file, whose lines are `host:port:database:user:password`.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The password on the first line that matches this host, port, database and user.
pub(super) fn find(wanted: [&str; 4]) -> Option<String> {
    let named = env::var_os("PGPASSFILE").map(PathBuf::from);
    let usual = if cfg!(windows) {
        env::var_os("APPDATA").map(|folder| Path::new(&folder).join(r"postgresql\pgpass.conf"))
    } else {
        env::home_dir().map(|home| home.join(".pgpass"))
    };
    let mut files = named.into_iter().chain(usual).filter_map(|path| read_private(&path));
    files.find_map(|text| text.lines().find_map(|line| password_on(line, wanted)))
}

fn read_private(path: &Path) -> Option<String> {
    #[cfg(target_os = "linux")]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).ok()?) & 0o077 != 0 {
        tracing::warn!(target: "funccall", ?path, "a password file that others may read is ignored");
        return None;
    }
    fs::read_to_string(path).ok()
}

fn password_on(line: &str, wanted: [&str; 4]) -> Option<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' if fields.len() < wanted.len() => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    let is_match = fields.len() == wanted.len()
        && fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
    is_match.then_some(field)
}
