use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use serde::{Deserialize, Serialize};

use crate::text::excerpt;

/// A result that mixes text with images or other media.
///
/// A format that has no place for a part says so in text.
///
/// ```
/// use funccall::{Content, tool};
///
/// /// Draw this week's sales.
/// #[tool(auth, read_only)]
/// async fn sales_chart() -> Content {
///     let png = [0x89, b'P', b'N', b'G'];
///     Content::new().text("Sales rose by 4%.").media("image/png", png)
/// }
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Content {
    pub(crate) parts: Vec<Part>,
}

/// Idempotency records store this form.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Part {
    Text { text: String },
    Media { media_type: String, base64: String },
    Resource { uri: String, media_type: String, text: String },
}

impl Content {
    /// Content with no parts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text.
    #[must_use]
    pub fn text(self, text: impl Into<String>) -> Self {
        self.with(Part::Text { text: text.into() })
    }

    /// Adds an image, a sound or a document, with a media type such as `image/png`.
    #[must_use]
    pub fn media(self, media_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        let base64 = base64::engine::general_purpose::STANDARD.encode(bytes);
        // It may come straight from a `Content-Type` header, and goes into data URLs.
        let essence = media_type.split([';', ',']).next().unwrap_or_default();
        self.with(Part::Media { media_type: essence.trim().to_ascii_lowercase(), base64 })
    }

    /// Adds a text document that has an address. MCP embeds it; other formats get its text.
    #[must_use]
    pub fn resource(self, uri: &str, media_type: &str, text: impl Into<String>) -> Self {
        self.with(Part::Resource {
            uri: uri.into(),
            media_type: media_type.into(),
            text: text.into(),
        })
    }

    fn with(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }
}

impl Part {
    /// The media type and the base64 data.
    pub(crate) fn as_media(&self) -> Option<(&str, &str)> {
        let Self::Media { media_type, base64 } = self else { return None };
        Some((media_type, base64))
    }
    pub(crate) fn as_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text { text } | Self::Resource { text, .. } => text.into(),
            Self::Media { media_type, .. } => {
                let kind = excerpt(media_type, 80);
                format!("[The tool also returned {kind}, which cannot be shown here.]").into()
            }
        }
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Content").field("parts", &self.parts.len()).finish()
    }
}
