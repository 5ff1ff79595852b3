//! Takes the values that an upstream was given out of what it says.

use std::cmp::Reverse;
use std::path::Path;
use std::process::Command;

use http::HeaderMap;
use reqwest::Url;

/// A shorter value, such as `1` or `on`, is no secret and is found everywhere.
const SHORTEST_VALUE: usize = 4;
/// A part of a value may be a token if it is this long and has a digit, or is `LONG_PART` long.
const SHORTEST_PART: usize = 8;
const LONG_PART: usize = 20;

/// Longest first, so that a whole value wins over its parts.
pub(super) struct GivenValues(Vec<Given>);

struct Given {
    text: Vec<u8>,
    /// Says where the value came from, so that the child's message still helps.
    stand_in: String,
}

impl GivenValues {
    /// The variables but those named `harmless`, the values of options, and whatever in any of
    /// them or in another argument may be a token. An argument that names a file is no secret.
    pub(super) fn of(command: &Command, harmless: &[&str]) -> Self {
        let mut all = Self(Vec::new());
        for (name, value) in command.get_envs() {
            let (name, value) = (name.to_string_lossy(), value.unwrap_or_default());
            if !harmless.contains(&&*name) {
                let (value, source) = (value.to_string_lossy(), format!("${name}"));
                all.add_whole(&value, &source);
                // A folder's name is no token, and an error about another file there needs it.
                let folder = Path::new(&*value).parent().filter(|folder| folder.parent().is_some());
                if !folder.is_some_and(Path::is_dir) {
                    all.add_parts(&value, &source);
                }
            }
        }
        let mut follows_option = false;
        for (at, argument) in command.get_args().enumerate() {
            let (argument, source) = (argument.to_string_lossy(), format!("argument {}", at + 1));
            let is_option = argument.starts_with('-');
            if Path::new(&*argument).exists() {
                follows_option = false;
                continue;
            }
            match argument.split_once('=') {
                _ if follows_option && !is_option => all.add_whole(&argument, &source),
                Some((_, value)) => all.add_whole(value, &source),
                None => {}
            }
            all.add_parts(&argument, &source);
            follows_option = is_option && !argument.contains('=');
        }
        all.sorted()
    }

    /// The headers, and whatever in them or in the address may be a token.
    pub(super) fn of_request(url: &Url, headers: &HeaderMap) -> Self {
        let mut all = Self(Vec::new());
        for (name, value) in headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            all.add_whole(&value, name.as_str());
            // Without its scheme, such as `Bearer`.
            all.add_whole(value.rsplit(' ').next().unwrap_or_default(), name.as_str());
            all.add_parts(&value, name.as_str());
        }
        for part in [Some(url.path()), url.query(), url.password()].into_iter().flatten() {
            all.add_parts(part, "URL");
        }
        all.sorted()
    }

    fn sorted(mut self) -> Self {
        self.0.sort_by_key(|given| Reverse(given.text.len()));
        self
    }

    pub(super) fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.take_redacted(&mut text.into(), true)).into()
    }

    fn add_whole(&mut self, value: &str, source: &str) {
        let json = serde_json::Value::from(value.trim()).to_string();
        self.add(value.trim(), source);
        self.add(&json[1..json.len() - 1], source);
    }

    /// A child may print only the token of `Bearer …`, a line of a key, or the password of a URL.
    fn add_parts(&mut self, value: &str, source: &str) {
        for part in value.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)) {
            let has_digit = part.contains(|c: char| c.is_ascii_digit());
            if part.len() >= if has_digit { SHORTEST_PART } else { LONG_PART } {
                self.add(part, source);
            }
        }
        let credentials = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) = credentials.and_then(|(both, _)| both.split_once(':')) {
            self.add(password, source);
        }
    }

    fn add(&mut self, text: &str, source: &str) {
        if text.len() >= SHORTEST_VALUE && self.0.iter().all(|given| given.text != text.as_bytes())
        {
            self.0.push(Given { text: text.into(), stand_in: format!("[redacted {source}]") });
        }
    }

    /// Empties `unread`, but for an end that the next read may complete to a value.
    pub(super) fn take_redacted(&self, unread: &mut Vec<u8>, is_last: bool) -> Vec<u8> {
        let (mut redacted, mut rest) = (Vec::new(), &unread[..]);
        while let [first, others @ ..] = rest {
            // At the very end, the child may have been stopped in the middle of a value.
            let may_be_cut = !is_last || rest.len() >= SHORTEST_PART;
            let is_here = |given: &&Given| {
                given.text[0] == *first
                    && (rest.starts_with(&given.text) || may_be_cut && given.text.starts_with(rest))
            };
            match self.0.iter().find(is_here) {
                Some(given) if given.text.len() > rest.len() && !is_last => break,
                Some(given) => {
                    redacted.extend_from_slice(given.stand_in.as_bytes());
                    rest = rest.get(given.text.len()..).unwrap_or_default();
                }
                None => {
                    redacted.push(*first);
                    rest = others;
                }
            }
        }
        unread.drain(..unread.len() - rest.len());
        redacted
    }
}
