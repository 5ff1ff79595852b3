//! A call's result, cut to size and ready for a format to wrap.

use std::borrow::Cow;

use serde_json::Value;

use super::Found;
use crate::content::Part;
use crate::{Output, ToolError};

/// What a model is sent of one result.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub(crate) text: usize,
    pub(crate) media: usize,
    /// Text only.
    pub(crate) plain: bool,
}

pub(crate) struct Answer<'a> {
    pub(super) address: &'a Value,
    pub(super) name: &'a str,
    pub(super) result: Result<&'a Output, &'a ToolError>,
    pub(super) parts: Vec<Part>,
    pub(super) is_plain: bool,
    is_cut: bool,
}

impl<'a> Answer<'a> {
    pub(crate) fn new(
        call: &'a Found,
        result: Result<&'a Output, &'a ToolError>,
        mut room: Room,
    ) -> Self {
        let mut is_cut = false;
        let parts = match result {
            Ok(output) => {
                let mut parts = output
                    .parts()
                    .unwrap_or_else(|| vec![Part::Text { text: output.text().into() }]);
                parts.iter_mut().for_each(|part| is_cut |= fit(part, &mut room));
                parts
            }
            Err(error) => {
                let mut message = error.message().to_owned();
                cut(&mut message, &mut room.text.max(1024));
                vec![Part::Text { text: error.to_json_with(&message) }]
            }
        };
        Self {
            address: &call.address,
            name: &call.name,
            result,
            parts,
            is_plain: room.plain,
            is_cut,
        }
    }

    pub(super) fn text(&self) -> String {
        self.parts.iter().map(Part::as_text).collect::<Vec<_>>().join("\n")
    }

    /// The result as JSON, unless it is content or was cut.
    pub(super) fn value(&self) -> Option<Value> {
        let output = self.result.ok().filter(|output| !output.is_content && !self.is_cut)?;
        serde_json::from_str(output.json()).ok()
    }

    /// One block for each part, if `media` has a block for any of them.
    pub(super) fn blocks(
        &self,
        text: impl Fn(Cow<'_, str>) -> Value,
        media: impl Fn(&str, &str) -> Option<Value>,
    ) -> Option<Vec<Value>> {
        let mut has_media = false;
        let block = |part: &Part| {
            let shown = part.as_media().and_then(|(media_type, base64)| media(media_type, base64));
            has_media |= shown.is_some();
            // Providers refuse a blank text block.
            shown.or_else(|| Some(part.as_text()).filter(|text| !text.trim().is_empty()).map(&text))
        };
        let blocks: Vec<_> = self.parts.iter().filter_map(block).collect();
        has_media.then_some(blocks)
    }
}

/// The image types that Anthropic, Bedrock and OpenAI take, as the part after `image/`.
pub(super) fn common_image(media_type: &str) -> Option<&str> {
    media_type.strip_prefix("image/").filter(|kind| ["png", "jpeg", "gif", "webp"].contains(kind))
}

fn fit(part: &mut Part, room: &mut Room) -> bool {
    match part {
        Part::Text { text } | Part::Resource { text, .. } => return cut(text, &mut room.text),
        Part::Media { .. } if room.plain => *part = Part::Text { text: part.as_text().into() },
        Part::Media { base64, .. } if base64.len() <= room.media => room.media -= base64.len(),
        Part::Media { .. } => {
            *part = Part::Text {
                text: "[The tool also returned media that is too large to show.]".into(),
            }
        }
    }
    false
}

fn cut(text: &mut String, room: &mut usize) -> bool {
    let (whole, kept) = (text.len(), text.floor_char_boundary(*room));
    *room = room.saturating_sub(whole);
    if kept < whole {
        text.truncate(kept);
        text.push_str(&format!(
            "\n[Cut: this is the first {kept} of {whole} bytes. The call itself is complete.]"
        ));
    }
    kept < whole
}
