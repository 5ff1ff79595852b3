//! A JSON value that is only read. It takes a third of the memory of a `serde_json::Value`.

use std::borrow::Cow;
use std::ops::Index;

use serde_json::{Number, Value};

pub(crate) enum Node {
    Null,
    Bool(bool),
    Number(Number),
    Text(Box<str>),
    List(Box<[Node]>),
    /// Sorted by key, and with no key twice.
    Map(Box<[(Box<str>, Node)]>),
}

impl Node {
    /// Of two equal keys, the last counts.
    pub(super) fn map(mut members: Vec<(Box<str>, Node)>) -> Self {
        members.reverse();
        members.sort_by(|(a, _), (b, _)| a.cmp(b));
        members.dedup_by(|(a, _), (b, _)| a == b);
        Self::Map(members.into())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(members) = self else { return None };
        let at = members.binary_search_by(|(other, _)| (**other).cmp(key)).ok()?;
        Some(&members[at].1)
    }

    pub(super) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Map(members) = self else { return None };
        members.iter_mut().find(|(other, _)| **other == *key).map(|(_, value)| value)
    }

    /// The lists and maps directly inside it.
    pub(super) fn children(&self) -> impl Iterator<Item = &Self> {
        let all = self.members().map(|(_, value)| value).chain(self.items());
        all.filter(|node| matches!(node, Self::List(_) | Self::Map(_)))
    }

    /// There are none unless it is a map.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = if let Self::Map(members) = self { &members[..] } else { &[] };
        members.iter().map(|(key, value)| (&**key, value))
    }

    /// There are none unless it is a list.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// The texts of a list, or the one text that stands in its place.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.text().into_iter().chain(self.items().iter().filter_map(Self::text))
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Text, or a number or a flag that YAML would have needed quotes for.
    pub(crate) fn spelling(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(text) => Some(Cow::Borrowed(text)),
            Self::Number(number) => Some(number.to_string().into()),
            Self::Bool(flag) => Some(flag.to_string().into()),
            _ => None,
        }
    }

    /// Some generators put it in quotes.
    pub(crate) fn flag(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            other => other.text()?.parse().ok(),
        }
    }

    pub(crate) fn is_true(&self) -> bool {
        self.flag() == Some(true)
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self, Self::Map(_))
    }

    /// About the length of its JSON.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len() + 2,
            Self::List(items) => 2 + items.iter().map(Self::bytes).sum::<usize>(),
            Self::Map(_) => {
                2 + self.members().map(|(key, it)| key.len() + it.bytes()).sum::<usize>()
            }
            _ => 4,
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Number(number) => Value::Number(number.clone()),
            Self::Text(text) => Value::from(&**text),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Map(_) => self.members().map(|(key, value)| (key, value.to_value())).collect(),
        }
    }
}

/// What is missing reads as `Null`.
impl Index<&str> for Node {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }
}
