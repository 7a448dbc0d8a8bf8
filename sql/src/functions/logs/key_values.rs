//! `parse_kv`: lines such as `user=ann action="log in"`.

use super::{Pairs, line_parser, pairs_type, push_pairs, split_unescaped, unescaped};
use crate::error::{Result, SqlError};
use crate::functions::Call;
use crate::functions::json::required_text;
use crate::typed::Typed;

pub fn parse_kv(call: Call) -> Result<Typed> {
    let chars = |at: usize, default: &str| {
        let text = if at < call.args.len() { required_text(&call, at)? } else { default.to_owned() };
        match text.is_empty() {
            true => Err(SqlError::new(format!("argument {} of `parse_kv` must not be empty", at + 1))),
            false => Ok(text.chars().collect()),
        }
    };
    let separators = Separators { pair: chars(1, " \t\r\n")?, value: chars(2, "=")? };
    if separators.pair.iter().any(|c| separators.value.contains(c)) {
        return Err(SqlError::new("no character can be in both separators of `parse_kv`"));
    }
    line_parser(&call, separators.clone(), pairs_type(), move |line, column| {
        let pairs = separators.pairs(line);
        (!pairs.is_empty()).then(|| push_pairs(column, &pairs))
    })
}

/// Any one of the characters separates.
#[derive(Clone, Hash)]
struct Separators {
    pair: Vec<char>,
    value: Vec<char>,
}

impl Separators {
    /// Words that are no pair are passed over.
    fn pairs<'a>(&self, mut rest: &'a str) -> Pairs<'a> {
        let ends_pair = |c: char| self.pair.contains(&c);
        let is_padding = |c: char| c == ' ' && !ends_pair(c);
        let mut pairs = Pairs::new();
        while !rest.is_empty() {
            rest = rest.trim_start_matches(|c| ends_pair(c) || c == ' ');
            let key;
            (key, rest) = quoted(rest, b'"')
                .unwrap_or_else(|| until(rest, |c| ends_pair(c) || self.value.contains(&c)));
            let Some(after) = rest.strip_prefix(&self.value[..]) else { continue };
            let after = after.trim_start_matches(is_padding);
            let value;
            (value, rest) = match b"\"'".iter().find_map(|quote| Some((quoted(after, *quote)?, *quote))) {
                Some(((value, rest), quote)) => {
                    (unescaped(value, |c| (c == '\\' || c == char::from(quote)).then_some(c)), rest)
                }
                None => {
                    let (value, rest) = until(after, ends_pair);
                    (value.trim_end_matches(' ').into(), rest)
                }
            };
            if let Some(key) = Some(key.trim_end_matches(' ')).filter(|key| !key.is_empty()) {
                pairs.insert(key, value);
            }
        }
        pairs
    }
}

fn until(text: &str, is_end: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(is_end).unwrap_or(text.len()))
}

/// What is inside the quotes that `text` starts with, and what follows them.
fn quoted(text: &str, quote: u8) -> Option<(&str, &str)> {
    split_unescaped(text.strip_prefix(char::from(quote))?, quote)
}
