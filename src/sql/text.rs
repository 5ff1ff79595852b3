//! A statement that is put together from a query. Values never become part of its text.

use std::time::{SystemTime, UNIX_EPOCH};

/// Both databases write parameters as `$1`, `$2` and so on.
#[derive(Default)]
pub(crate) struct Sql {
    pub(crate) text: String,
    pub(crate) values: Vec<Value>,
}

pub(crate) enum Value {
    Text(String),
    Integer(i64),
}

impl Sql {
    /// Adds a value, and returns its parameter.
    pub(crate) fn text_value(&mut self, text: String) -> String {
        self.parameter(Value::Text(text))
    }

    /// The same for a number. One that is too large for the database becomes the largest.
    pub(crate) fn integer_value(&mut self, number: impl TryInto<i64>) -> String {
        self.parameter(Value::Integer(number.try_into().unwrap_or(i64::MAX)))
    }

    pub(crate) fn with_text(self, text: String) -> Self {
        Self { text, ..self }
    }

    fn parameter(&mut self, value: Value) -> String {
        self.values.push(value);
        format!("${}", self.values.len())
    }
}

pub(crate) fn millis_since_1970(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(i64::MAX)
}
