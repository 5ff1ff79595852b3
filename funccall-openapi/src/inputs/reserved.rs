//! The headers and query keys that are never the model's.

use std::collections::BTreeSet;

use funccall_core::__private::names_a_credential;

use crate::document::Document;

/// They frame a request, or say where it goes. Not even the app may set them.
pub(crate) const FRAMING: &[&str] = &[
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// They are the client's own, or could turn the request into another operation, or another's.
const NOT_FOR_A_MODEL: &[&str] = &[
    "accept",
    "accept-encoding",
    "forwarded",
    "host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-real-ip",
    "x-rewrite-url",
];
/// A token with one of these words marks a place in a list.
const PAGING: &[&str] = &["continuation", "next", "page", "sync"];

/// Every name is in lower case.
pub(crate) struct Reserved {
    headers: BTreeSet<String>,
    query_keys: BTreeSet<String>,
    pub(super) sends_cookies: bool,
}

impl Reserved {
    /// Those that the app sends, and those that the document says carry a key.
    pub(crate) fn new(
        document: &Document,
        mut headers: BTreeSet<String>,
        mut query_keys: BTreeSet<String>,
    ) -> Self {
        let sends_cookies = headers.contains("cookie");
        // Rails and Laravel take it for the request's method.
        query_keys.insert("_method".into());
        let root = &document.root;
        let schemes = root["components"]["securitySchemes"].members();
        for (_, scheme) in schemes.chain(root["securityDefinitions"].members()) {
            let Ok(scheme) = document.resolved(scheme) else { continue };
            let name = scheme["name"].text().map(str::to_lowercase);
            match scheme["in"].text().map(str::to_lowercase).as_deref() {
                Some("header") => headers.extend(name),
                Some("query") => query_keys.extend(name),
                _ => {}
            }
        }
        Self { headers, query_keys, sends_cookies }
    }

    pub(super) fn has_header(&self, written: &str) -> bool {
        // Servers that follow CGI read `_` and `-` alike.
        let name = written.to_lowercase().replace('_', "-");
        let is_token = name.ends_with("token") && !PAGING.iter().any(|word| name.contains(word));
        self.headers.iter().any(|own| own.replace('_', "-") == name)
            || FRAMING.iter().chain(NOT_FOR_A_MODEL).any(|own| *own == name)
            || name.starts_with("x-forwarded-")
            || names_a_credential(written)
            || is_token
    }

    pub(super) fn has_query_key(&self, name: &str) -> bool {
        self.query_keys.contains(&name.to_lowercase())
    }

    pub(super) fn query_keys(&self) -> impl Iterator<Item = &str> {
        self.query_keys.iter().map(String::as_str)
    }
}
