//! Where the keys of a file in Hjson, JSON or HOCON are. Its syntax is known to be right.

use super::Entry;
use crate::load::syntax::{MAX_DEPTH, Syntax};

pub(super) fn scan(text: &str, syntax: Syntax) -> Entry {
    let mut scanner = Scanner { rest: text, length: text.len(), is_hocon: syntax == Syntax::Hocon };
    scanner.skip_blanks();
    // The outer braces are optional.
    scanner.take("{");
    Entry { children: scanner.members(0), value: 0..text.len(), ..Entry::default() }
}

struct Scanner<'a> {
    rest: &'a str,
    length: usize,
    is_hocon: bool,
}

impl<'a> Scanner<'a> {
    fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    fn skip_character(&mut self) {
        self.rest = &self.rest[self.rest.chars().next().map_or(0, char::len_utf8)..];
    }

    /// White space, commas and comments.
    fn skip_blanks(&mut self) {
        loop {
            self.take_until(|c| !c.is_whitespace() && c != ',');
            if self.take("#") || self.take("//") {
                self.skip_past("\n");
            } else if !self.is_hocon && self.take("/*") {
                self.skip_past("*/");
            } else {
                return;
            }
        }
    }

    /// Tells whether there is more before `end`, which it takes.
    fn goes_on(&mut self, end: &str) -> bool {
        self.skip_blanks();
        !self.take(end) && !self.rest.is_empty()
    }

    fn members(&mut self, depth: usize) -> Vec<Entry> {
        let mut members = Vec::new();
        while self.goes_on("}") {
            let (start, mut key) = (self.offset(), String::new());
            loop {
                let is_hocon = self.is_hocon;
                key += self.take_until(|c| matches!(c, '"' | ':' | '\n') || (is_hocon && "=+{}".contains(c)));
                let Some(quoted) = self.quoted() else { break };
                key += quoted;
            }
            // A HOCON `include` has no value.
            if self.take(":") || self.take("=") || self.take("+=") || self.rest.starts_with('{') {
                let key = key.trim().trim_matches('\'').to_owned();
                members.push(Entry { key, start, ..self.value(depth) });
            } else if self.offset() == start {
                self.skip_character();
            }
        }
        members
    }

    fn add_elements(&mut self, elements: &mut Vec<Entry>, depth: usize) {
        while self.goes_on("]") {
            let element = self.value(depth);
            match element.value.is_empty() {
                true => self.skip_character(),
                false => elements.push(Entry { key: format!("[{}]", elements.len()), ..element }),
            }
        }
    }

    fn value(&mut self, depth: usize) -> Entry {
        self.skip_blanks();
        let (start, mut children) = (self.offset(), Vec::new());
        let mut end = start;
        // HOCON joins the values that follow one another on a line.
        while depth <= MAX_DEPTH && self.piece(&mut children, depth) {
            end = self.offset();
            if !self.is_hocon {
                break;
            }
            self.take_until(|c| c != ' ' && c != '\t');
        }
        Entry { key: String::new(), start, value: start..end, children }
    }

    /// Tells whether there was one.
    fn piece(&mut self, children: &mut Vec<Entry>, depth: usize) -> bool {
        let (start, long_quote) = (self.offset(), if self.is_hocon { "\"\"\"" } else { "'''" });
        if self.take("{") {
            children.extend(self.members(depth + 1));
        } else if self.take("[") {
            self.add_elements(children, depth + 1);
        } else if self.take(long_quote) {
            self.skip_past(long_quote);
            self.take_until(|c| c != '"');
        } else if self.is_hocon && self.take("${") {
            self.skip_past("}");
        } else if self.quoted().is_none() {
            self.unquoted();
        }
        self.offset() > start
    }

    /// What is between double quotes, with its escapes as they are.
    fn quoted(&mut self) -> Option<&'a str> {
        let inside = self.rest.strip_prefix('"')?;
        let mut is_escaped = false;
        let closes = |c: char| {
            let closes = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            closes
        };
        let (text, rest) = inside.split_once(closes).unwrap_or((inside, ""));
        self.rest = rest;
        Some(text)
    }

    fn unquoted(&mut self) {
        let is_hocon = self.is_hocon;
        let ends = |(at, c): &(usize, char)| {
            matches!(c, ',' | '}' | ']' | '#' | '\n')
                || self.rest[*at..].starts_with("//")
                || if is_hocon {
                    matches!(c, '"' | '$' | '{' | '[')
                } else {
                    self.rest[*at..].starts_with("/*")
                }
        };
        let length = self.rest.char_indices().find(ends).map_or(self.rest.len(), |(at, _)| at);
        let (word, rest) = self.rest.split_at(length);
        // In Hjson, anything but a number, a boolean or null runs to the end of its line.
        if is_hocon || serde_json::from_str::<serde_json::Value>(word).is_ok() {
            self.rest = rest;
        } else {
            self.take_until(|c| c == '\n');
        }
    }
}
