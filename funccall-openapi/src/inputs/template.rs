//! A path as the document writes it, such as `/pets/{id}`.

use percent_encoding::percent_decode_str;

const LONGEST: usize = 4_000;

pub(crate) struct Template {
    pub(crate) pieces: Vec<Piece>,
    /// Some documents tell operations apart by a fixed query, as in `/bucket?tags`.
    pub(crate) query: String,
}

pub(crate) enum Piece {
    Text(String),
    Parameter(String),
}

impl Template {
    pub(super) fn parse(written: &str) -> Result<Self, String> {
        if written.len() > LONGEST {
            return Err(format!("its path is past the limit of {LONGEST} bytes"));
        }
        // A fragment only keeps two keys of `paths` apart, and is never sent.
        let written = written.split('#').next().unwrap_or_default();
        let (path, query) = written.split_once('?').unwrap_or((written, ""));
        if has_dot_segment(path) {
            return Err("its path has a `.` or `..` segment".into());
        }
        if query.contains(['{', '}']) {
            return Err("its path has a parameter after `?`".into());
        }
        let mut pieces = Vec::new();
        if !path.starts_with('/') {
            pieces.push(Piece::Text("/".into()));
        }
        let mut rest = path;
        while let Some((text, after)) = rest.split_once('{') {
            let closed = after.split_once('}').filter(|(name, _)| !name.is_empty());
            let (name, after) = closed.ok_or("its path has a `{` with no name, or no `}`")?;
            pieces.extend([Piece::Text(text.into()), Piece::Parameter(name.into())]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self { pieces, query: query.into() })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Parameter(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    pub(super) fn query_keys(&self) -> impl Iterator<Item = &str> {
        self.query
            .split('&')
            .filter_map(|pair| pair.split('=').next())
            .filter(|key| !key.is_empty())
    }
}

/// Whether a server or a proxy that decodes `path` before it routes could find `.` or `..` in it.
/// Some take a backslash for a slash, and some drop what follows a `;`.
pub(crate) fn has_dot_segment(path: &str) -> bool {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    decoded.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")))
}
