//! Functions that parse log lines. Each gives NULL for a line that is not in its format.

mod cef;
mod grok;
mod key_values;
mod syslog;

use std::borrow::Cow;

use datafusion::arrow::datatypes::DataType;
use indexmap::IndexMap;

use super::extraction::extraction;
use super::{Call, Function};
use crate::error::Result;
use crate::formats::Column;
use crate::typed::Typed;
use crate::types::{self, STRING};

pub fn functions() -> Vec<Function> {
    vec![
        Function::scalar("grok", 2..=2, grok::grok),
        Function::scalar("parse_cef", 1..=1, cef::parse_cef),
        Function::scalar("parse_kv", 1..=3, key_values::parse_kv),
        Function::scalar("parse_syslog", 1..=1, syslog::parse_syslog),
    ]
}

/// A call that reads each line with `parse`, which adds one value to the column, or else nothing.
fn line_parser(
    call: &Call,
    identity: impl std::hash::Hash,
    returns: DataType,
    parse: impl Fn(&str, &mut Column) -> Option<()> + Clone + Send + Sync + 'static,
) -> Result<Typed> {
    extraction(call, 0, identity, returns.clone(), move |_| {
        let (returns, parse) = (returns.clone(), parse.clone());
        Ok(Box::new(move |lines| {
            let mut column = Column::new(&returns);
            for line in lines {
                if line.and_then(|line| parse(line.trim_end_matches(['\r', '\n']), &mut column)).is_none() {
                    column.push_null();
                }
            }
            column.finish()
        }))
    })
}

/// The entries of a map. A repeated key keeps its last value.
type Pairs<'a> = IndexMap<&'a str, Cow<'a, str>>;

fn pairs_type() -> DataType {
    types::map(STRING, STRING)
}

fn push_pairs(column: &mut Column, pairs: &Pairs) {
    for (key, value) in pairs {
        column.children[0].push_bytes(key.as_bytes());
        column.children[1].push_bytes(value.as_bytes());
    }
    column.close(true);
}

/// `text` around the first `end` that no backslash escapes.
fn split_unescaped(text: &str, end: u8) -> Option<(&str, &str)> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(end, b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == end {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 2;
    }
}

/// Replaces a backslash and the next character by its `meaning`. If it has none, both stay.
fn unescaped(text: &str, meaning: impl Fn(char) -> Option<char>) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut plain, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(c) = chars.next() {
        let escaped = chars.peek().filter(|_| c == '\\').and_then(|next| meaning(*next));
        plain.push(escaped.unwrap_or(c));
        if escaped.is_some() {
            chars.next();
        }
    }
    plain.into()
}
