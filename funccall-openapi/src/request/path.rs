//! Fills in a path. A value stays one segment unless it may have slashes, and never leads upwards.

use std::collections::BTreeSet;

use funccall_core::ToolError;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value};

use super::{escape, invalid, items, joined_in_url};
use crate::inputs::Layout;
use crate::inputs::parameter::{Parameter, Place, Style};
use crate::inputs::template::{Piece, has_dot_segment};

/// In the document's own text, what a URL parser would drop or take for a slash.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'\\');
const DOTS: &str = "goes in a path, so it cannot be `.` or `..`, or have one between slashes";

pub(super) fn fill(
    layout: &Layout,
    slashes: &BTreeSet<String>,
    arguments: &Map<String, Value>,
) -> Result<String, ToolError> {
    let mut path = String::new();
    for piece in &layout.template.pieces {
        match piece {
            Piece::Text(text) => path.extend(utf8_percent_encode(text, UNSAFE)),
            Piece::Parameter(name) => {
                let is_it = |it: &&Parameter| it.place == Place::Path && it.name == *name;
                let parameter = layout.parameters.iter().find(is_it);
                let parameter = parameter.ok_or_else(|| invalid(name, "is not known"))?;
                let value = arguments.get(&parameter.argument).unwrap_or(&Value::Null);
                let spelt = spell(parameter, value, slashes.contains(name));
                path += &spelt.map_err(|why| invalid(&parameter.argument, why))?;
            }
        }
    }
    // A value can also make one together with the text beside it.
    if has_dot_segment(&path) {
        return Err(ToolError::invalid_arguments(format_args!(
            "Invalid arguments: a value {DOTS}."
        )));
    }
    Ok(path)
}

fn spell(parameter: &Parameter, value: &Value, allows_slashes: bool) -> Result<String, String> {
    let (name, exploded) = (escape(&parameter.name), || items(value, Some("="), escape));
    let spelt = match parameter.style {
        _ if value.is_null() => String::new(),
        Style::Json => escape(&value.to_string()),
        Style::Joined(by) => joined_in_url(value, by)?,
        Style::Exploded | Style::Nested => exploded().join(","),
        Style::Label { explode: true } => format!(".{}", exploded().join(".")),
        Style::Label { explode: false } => format!(".{}", joined_in_url(value, ',')?),
        Style::Matrix { explode: true } if value.is_object() => {
            format!(";{}", exploded().join(";"))
        }
        Style::Matrix { explode: true } => {
            exploded().iter().map(|it| format!(";{name}={it}")).collect()
        }
        Style::Matrix { explode: false } => format!(";{name}={}", joined_in_url(value, ',')?),
    };
    if has_dot_segment(&spelt) {
        return Err(DOTS.into());
    }
    let spelt = if allows_slashes { spelt.replace("%2F", "/") } else { spelt };
    // `DELETE /pets/` is another operation than `DELETE /pets/{id}`.
    if spelt.split('/').any(str::is_empty) {
        return Err("goes in a path, so it cannot be empty or have an empty segment".into());
    }
    Ok(spelt)
}
