//! The model's turn as JSON for the history. It is built only when the caller asks for it.

use serde_json::{Value, json};

use super::envelope;
use crate::arguments::parse;
use crate::settings::DEEPEST;

/// Each holds a call's argument text, and says how the history takes it.
const AS_OBJECT: &str = "\0object";
const AS_STRING: &str = "\0string";

/// Stands for a call's arguments until [`restore`].
pub(super) fn arguments(text: &str, as_string: bool) -> Value {
    json!({if as_string { AS_STRING } else { AS_OBJECT }: text})
}

/// Puts all that was set aside back as JSON.
pub(super) fn restore(value: &Value, most_argument_bytes: usize) -> Value {
    let parsed = |text: &str| serde_json::from_str(text).unwrap_or(json!({}));
    // Arguments that were refused for their size would cost each later request that much too.
    let echoed = |text: &str| echo(if text.len() > most_argument_bytes { "" } else { text });
    if let Some(text) = value[AS_STRING].as_str() {
        return echoed(text).into();
    }
    if let Some(text) = value[AS_OBJECT].as_str() {
        return parsed(&echoed(text));
    }
    match (envelope::set_aside(value), value) {
        (Some(text), _) => parsed(text),
        (None, Value::Array(items)) => {
            items.iter().map(|item| restore(item, most_argument_bytes)).collect()
        }
        (None, Value::Object(members)) => {
            let member =
                |(key, value): (&String, _)| (key.clone(), restore(value, most_argument_bytes));
            members.iter().map(member).collect()
        }
        (None, scalar) => scalar.clone(),
    }
}

/// Argument text for the history. Providers refuse a turn whose arguments are not a JSON object.
pub(super) fn echo(text: &str) -> String {
    let mut repairs = Vec::new();
    match parse::arguments(text, DEEPEST, &mut repairs) {
        Ok(_) if repairs.is_empty() => text.to_owned(),
        Ok(repaired) => repaired.to_string(),
        Err(_) => "{}".into(),
    }
}
