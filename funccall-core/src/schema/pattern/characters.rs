//! The escapes and character classes of a JavaScript pattern. `None` is a syntax error.

use std::ops::RangeInclusive;

use super::respell::Flag;

const SYNTAX: &str = r"^$\.*+?()[]{}|";
const NOTHING: &str = r"[^\s\S]";
const SURROGATES: RangeInclusive<u32> = 0xD800..=0xDFFF;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'p> {
    pub(super) rest: &'p str,
    pub(super) flag: Flag,
}

enum Member {
    One(u32),
    /// Such as `\w`.
    Set(String),
}

impl<'p> Cursor<'p> {
    pub(super) fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub(super) fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn leading(&self, test: impl Fn(char) -> bool) -> &'p str {
        &self.rest[..self.rest.find(|c| !test(c)).unwrap_or(self.rest.len())]
    }

    /// Takes the text up to `end`, and `end` too.
    pub(super) fn through(&mut self, end: char) -> Option<&'p str> {
        let (taken, rest) = self.rest.split_at(self.rest.find(end)? + end.len_utf8());
        self.rest = rest;
        Some(taken)
    }

    /// After a backslash: `\w`, `\p{L}` or the like, if one comes next.
    pub(super) fn named_set(&mut self) -> Option<String> {
        if self.flag == Flag::Unicode && ["p{", "P{"].iter().any(|it| self.rest.starts_with(it)) {
            return Some(format!(r"\{}", self.through('}')?));
        }
        let name = ["d", "D", "s", "S", "w", "W"].into_iter().find(|name| self.eat(name))?;
        Some(format!(r"\{name}"))
    }

    /// After a backslash: the one character that it stands for.
    pub(super) fn escaped(&mut self) -> Option<u32> {
        let (start, is_loose) = (*self, self.flag == Flag::None);
        let next = self.next()?;
        let coded = match next {
            't' => Some(0x9),
            'n' => Some(0xA),
            'v' => Some(0xB),
            'f' => Some(0xC),
            'r' => Some(0xD),
            'x' => self.hex(2),
            'u' => self.code_point(),
            'c' if self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) => self.control(),
            // Not an escape after all: a backslash, and then a `c`.
            'c' if is_loose => {
                *self = start;
                Some('\\'.into())
            }
            '0'..='7' if is_loose => {
                *self = start;
                self.octal()
            }
            '0' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => Some(0),
            _ => None,
        };
        coded.or((is_loose || next == '/' || SYNTAX.contains(next)).then_some(next.into()))
    }

    /// After `[`: the whole class.
    pub(super) fn class(&mut self) -> Option<String> {
        let (is_negated, mut members) = (self.eat("^"), String::new());
        while !self.eat("]") {
            let first = self.member()?;
            if self.rest.starts_with("-]") || !self.eat("-") {
                members += &self.spelling(first);
                continue;
            }
            match (first, self.member()?) {
                (Member::One(low), Member::One(high)) if low <= high => {
                    members += &self.range(low, high);
                }
                (Member::One(_), Member::One(_)) => return None,
                _ if self.flag == Flag::Unicode => return None,
                // Beside a set, a hyphen is just a hyphen.
                (first, last) => {
                    let all = [first, Member::One('-'.into()), last];
                    members.extend(all.map(|member| self.spelling(member)));
                }
            }
        }
        Some(match (members.is_empty(), is_negated) {
            (true, true) => r"[\s\S]".into(),
            (true, false) => NOTHING.into(),
            (false, true) => format!("[^{members}]"),
            (false, false) => format!("[{members}]"),
        })
    }

    fn member(&mut self) -> Option<Member> {
        if !self.eat("\\") {
            return self.next().map(|one| Member::One(one.into()));
        }
        let is_loose_control = self.flag == Flag::None
            && matches!(self.rest.as_bytes(), [b'c', b'0'..=b'9' | b'_', ..]);
        Some(if let Some(set) = self.named_set() {
            Member::Set(set)
        } else if self.eat("b") {
            Member::One(0x8)
        } else if self.eat("-") {
            Member::One('-'.into())
        } else if is_loose_control && self.eat("c") {
            Member::One(self.control()?)
        } else {
            Member::One(self.escaped()?)
        })
    }

    fn spelling(&self, member: Member) -> String {
        match member {
            Member::One(one) => self.range(one, one),
            Member::Set(set) => set,
        }
    }

    /// Rust's text has no surrogates. Without `u`, they are how JavaScript sees an emoji.
    fn range(&self, low: u32, high: u32) -> String {
        let has_pairs =
            self.flag == Flag::None && low <= *SURROGATES.start() && *SURROGATES.end() <= high;
        let low = if SURROGATES.contains(&low) { SURROGATES.end() + 1 } else { low };
        let high = if SURROGATES.contains(&high) { SURROGATES.start() - 1 } else { high };
        let mut spelling = match low.cmp(&high) {
            std::cmp::Ordering::Less => format!("{}-{}", coded(low), coded(high)),
            std::cmp::Ordering::Equal => coded(low),
            std::cmp::Ordering::Greater => String::new(),
        };
        spelling.extend(has_pairs.then_some(r"\u{10000}-\u{10ffff}"));
        spelling
    }

    fn control(&mut self) -> Option<u32> {
        Some(u32::from(self.next()?) % 32)
    }

    fn octal(&mut self) -> Option<u32> {
        let digits = self.leading(|c| c.is_digit(8));
        let most = if digits.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
        let digits = &digits[..digits.len().min(most)];
        self.eat(digits);
        u32::from_str_radix(digits, 8).ok()
    }

    fn hex(&mut self, count: usize) -> Option<u32> {
        let digits =
            self.rest.get(..count).filter(|all| all.chars().all(|c| c.is_ascii_hexdigit()))?;
        self.eat(digits);
        u32::from_str_radix(digits, 16).ok()
    }

    /// After `\u`.
    fn code_point(&mut self) -> Option<u32> {
        if self.flag == Flag::Unicode && self.eat("{") {
            let code = self.hex(self.rest.find('}')?).filter(|code| *code <= char::MAX.into());
            self.eat("}");
            return code;
        }
        let (first, mut after) = (self.hex(4)?, *self);
        let second = after.eat(r"\u").then(|| after.hex(4)).flatten();
        if let (0xD800..=0xDBFF, Some(second @ 0xDC00..=0xDFFF)) = (first, second) {
            *self = after;
            return Some(0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00));
        }
        Some(first)
    }
}

/// A pattern for one character. Common ones stay readable, which `jsonschema` has shortcuts for.
pub(super) fn literal(code: u32) -> String {
    match char::from_u32(code) {
        Some(one) if SYNTAX.contains(one) => format!(r"\{one}"),
        Some(one) if one.is_ascii_graphic() => one.into(),
        Some(_) => coded(code),
        None => NOTHING.into(),
    }
}

/// A character in a spelling that is the same in JavaScript and Rust, in a class or outside one.
fn coded(code: u32) -> String {
    let plain = char::from_u32(code).filter(char::is_ascii_alphanumeric);
    plain.map_or_else(|| format!(r"\u{{{code:x}}}"), String::from)
}
