//! Text to a syntax tree.
//!
//! sqlparser reads operators, calls, `CASE`, windows and sort keys, under a [dialect](dialect) whose hooks
//! read Spark's own forms. Clauses are read with its parser too, but in the order that Spark gives them.

mod cursor;
mod data_type;
mod dialect;
mod grouping;
mod lower;
mod mend;
mod predicate;
mod primary;
mod query;
mod source;
mod special;
mod statement;
mod tokens;
pub mod tree;

use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use self::cursor::{Grammar, Parsed};
use self::dialect::Spark;
use crate::error::{Result, SqlError};

/// The size of the longest statement, in bytes.
const MOST_BYTES: usize = 4 << 20;
/// How deep brackets, calls, subqueries and types can nest.
const MOST_NESTING: usize = 200;

pub fn parse_statement(text: &str, raw_strings: bool) -> Result<tree::Root> {
    parse(text, raw_strings, |grammar| grammar.statement())
}

/// Every syntax error that can be told, and the tree that was probably meant.
pub fn parse_mending(text: &str, raw_strings: bool) -> (Vec<SqlError>, Option<tree::Root>) {
    match parse_statement(text, raw_strings) {
        Ok(root) => (vec![], Some(root)),
        Err(error) if error.message.starts_with("syntax error") => mend::mend(text, raw_strings, error),
        Err(error) => (vec![error], None),
    }
}

/// A type in Spark's DDL, such as `ARRAY<STRING>`.
pub fn parse_type(ddl: &str) -> Result<DataType> {
    parse(ddl, false, |grammar| Ok(grammar.data_type()?.data_type))
}

/// Columns in Spark's DDL: `a INT, b STRING` or `STRUCT<a: INT, b: STRING>`.
pub fn parse_columns(ddl: &str) -> Result<Fields> {
    parse(ddl, false, |grammar| grammar.columns())
}

fn parse<T>(text: &str, raw_strings: bool, rule: impl FnOnce(&mut Grammar) -> Parsed<T>) -> Result<T> {
    if text.len() > MOST_BYTES {
        return Err(SqlError::new(format!("the statement is longer than {} MB", MOST_BYTES >> 20)));
    }
    parse_tokens(text, tokens::scan(text, raw_strings)?, rule)
}

fn parse_tokens<T>(
    text: &str,
    tokens: Vec<TokenWithSpan>,
    rule: impl FnOnce(&mut Grammar) -> Parsed<T>,
) -> Result<T> {
    let dialect = Spark::default();
    // The dialect counts nesting itself, for sqlparser's rules and for its own.
    let parser = Parser::new(&dialect).with_recursion_limit(usize::MAX);
    let mut parser = parser.with_tokens_with_locations(tokens);
    let mut grammar = Grammar { parser: &mut parser, dialect: &dialect };
    let parsed = rule(&mut grammar).and_then(|parsed| match grammar.peek(0) {
        Token::EOF => Ok(parsed),
        _ => grammar.expected("the end"),
    });
    parsed.map_err(|error| place(error, text))
}

/// sqlparser's errors carry their place only as the end of their text.
fn place(error: ParserError, text: &str) -> SqlError {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
        return SqlError::new(error.to_string());
    };
    let placed = message.rsplit_once(" at Line: 1, Column: ");
    let placed = placed.and_then(|(message, offset)| Some((message, offset.parse().ok()?)));
    let (message, start) = placed.unwrap_or((&message, text.trim_end().len()));
    let rest = text.get(start..).unwrap_or_default();
    let word = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
    let length = word.max(rest.chars().next().map_or(0, char::len_utf8));
    let message = match message.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found: ")) {
        Some((wanted, "EOF")) => format!("syntax error: expected {wanted}, but the text ends"),
        Some((wanted, found)) => format!("syntax error: expected {wanted}, found `{found}`"),
        None => message.into(),
    };
    SqlError::new(message).at(start..start + length)
}
