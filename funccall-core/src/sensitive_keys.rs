//! Key names, such as `password`, whose values stay out of logs although no schema marks them.

pub(crate) const DEFAULT_KEYS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "api_key",
    "apikey",
    "access_key",
    "private_key",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "pin",
    "cvv",
    "cvc",
    "card_number",
    "ssn",
    "phone",
];

/// Key names whose values are kept out of logs, matched by whole word.
#[derive(Default)]
pub(crate) struct SensitiveKeys(Vec<String>);

impl SensitiveKeys {
    pub(crate) fn new(names: &[&str]) -> Self {
        Self(names.iter().map(|name| words(name)).collect())
    }

    pub(crate) fn extend(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        self.0.extend(names.into_iter().map(|name| words(name.as_ref())));
    }

    pub(crate) fn matches(&self, key: &str) -> bool {
        let key = words(key);
        self.0.iter().any(|name| key.contains(name))
    }
}

/// `_api_key_` for `api_key`, `apiKey`, `APIKey`, `api-key` and `apiKey2`.
fn words(name: &str) -> String {
    let mut words = String::from('_');
    let mut chars = name.chars().peekable();
    let mut previous = '_';
    while let Some(c) = chars.next() {
        let starts_word = c.is_uppercase()
            && (previous.is_lowercase() || chars.peek().is_some_and(|next| next.is_lowercase()));
        if (starts_word || !c.is_alphabetic()) && !words.ends_with('_') {
            words.push('_');
        }
        if c.is_alphabetic() {
            words.extend(c.to_lowercase());
        }
        previous = c;
    }
    if !words.ends_with('_') {
        words.push('_');
    }
    words
}
