//! Spark's lexing, into sqlparser's tokens. A token's column is its byte offset in the statement.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use crate::error::{Result, SqlError};

/// The words that sqlparser's own rules look for. To it, every other word is a plain name.
const KEYWORDS: &[Keyword] = {
    use Keyword::*;
    &[
        ALL, AND, ASC, BETWEEN, BY, CURRENT, DESC, DISTINCT, ELSE, END, FALSE, FILTER, FIRST, FOLLOWING,
        GROUP, IGNORE, IS, LAST, NOT, NULL, NULLS, OR, ORDER, OVER, PARTITION, PRECEDING, RANGE, RESPECT,
        ROW, ROWS, THEN, TRUE, UNBOUNDED, UNKNOWN, WHEN, WHERE, WITHIN,
    ]
};

/// Longer symbols come before their beginnings.
const SYMBOLS: &[(&str, Token)] = &[
    ("<=>", Token::Spaceship),
    ("<=", Token::LtEq),
    ("!>", Token::LtEq),
    (">=", Token::GtEq),
    ("!<", Token::GtEq),
    ("<>", Token::Neq),
    ("!=", Token::Neq),
    ("==", Token::DoubleEq),
    ("=>", Token::RArrow),
    ("->", Token::Arrow),
    ("||", Token::StringConcat),
    ("=", Token::Eq),
    ("<", Token::Lt),
    (">", Token::Gt),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("*", Token::Mul),
    ("/", Token::Div),
    ("%", Token::Mod),
    ("~", Token::Tilde),
    ("&", Token::Ampersand),
    ("|", Token::Pipe),
    ("^", Token::Caret),
    ("(", Token::LParen),
    (")", Token::RParen),
    ("[", Token::LBracket),
    ("]", Token::RBracket),
    (",", Token::Comma),
    (".", Token::Period),
    (":", Token::Colon),
    (";", Token::SemiColon),
];

/// The tokens of `text`, without comments. A hint is a `Token::Placeholder` that holds its text.
/// With `raw_strings`, escapes stay as they are written.
pub fn scan(text: &str, raw_strings: bool) -> Result<Vec<TokenWithSpan>> {
    let mut tokens = vec![];
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let (token, length) = next(rest, raw_strings)
            .map_err(|error| error.at(start..start + rest.chars().next().map_or(0, char::len_utf8)))?;
        let place = |offset: usize| Location::new(1, offset as u64);
        tokens.extend(
            token.map(|token| TokenWithSpan::new(token, Span::new(place(start), place(start + length)))),
        );
        rest = rest[length..].trim_start();
    }
    respell_hive_windows(&mut tokens);
    Ok(tokens)
}

/// The token that `rest` begins with, unless it is a comment, and its length.
fn next(rest: &str, raw_strings: bool) -> Result<(Option<Token>, usize)> {
    let unclosed = |what: &str| SqlError::new(format!("this {what} is never closed"));
    let (token, length) = match rest.as_bytes() {
        [b'-', b'-', ..] => return Ok((None, line_comment(rest))),
        [b'/', b'*', ..] => {
            let length = block_comment(rest.as_bytes()).ok_or_else(|| unclosed("comment"))?;
            let hint = rest[2..length - 2].strip_prefix('+');
            return Ok((hint.map(|hint| Token::Placeholder(hint.into())), length));
        }
        [b'r' | b'R', quote @ (b'\'' | b'"'), ..] => {
            let length = rest[2..].find(char::from(*quote)).ok_or_else(|| unclosed("string"))?;
            (Token::SingleQuotedString(rest[2..2 + length].into()), length + 3)
        }
        [b'\'' | b'"', ..] => {
            let end = closing_quote(rest.as_bytes()).ok_or_else(|| unclosed("string"))?;
            let text = &rest[1..end];
            (Token::SingleQuotedString(if raw_strings { text.into() } else { unescape(text) }), end + 1)
        }
        [b'`', ..] => {
            let end = closing_backtick(rest.as_bytes()).ok_or_else(|| unclosed("name"))?;
            (Token::make_word(&rest[1..end].replace("``", "`"), Some('`')), end + 1)
        }
        // To Spark, `!` is another spelling of `NOT` wherever it stands.
        [b'!', after @ ..] if !matches!(after.first(), Some(b'=' | b'<' | b'>')) => (word("NOT"), 1),
        bytes => match (number(bytes), bytes.iter().take_while(|byte| is_word_part(**byte)).count()) {
            (0, 0) => {
                let found = SYMBOLS.iter().find(|(symbol, _)| rest.starts_with(symbol));
                let (symbol, token) = found.ok_or_else(|| stray(rest))?;
                (token.clone(), symbol.len())
            }
            // The longer reading wins, so `1st` is a name.
            (digits, letters) if digits >= letters => (Token::Number(rest[..digits].into(), false), digits),
            (_, letters) => (word(&rest[..letters]), letters),
        },
    };
    Ok((Some(token), length))
}

fn stray(rest: &str) -> SqlError {
    let found: String = rest.chars().take(1).collect();
    SqlError::new(format!("syntax error at `{found}`"))
        .with_help("a name with characters other than A-Z, 0-9 and _ goes between backticks".to_string())
}

pub fn word(text: &str) -> Token {
    match Token::make_word(text, None) {
        Token::Word(word) if !KEYWORDS.contains(&word.keyword) => {
            Token::Word(Word { keyword: Keyword::NoKeyword, ..word })
        }
        keyword => keyword,
    }
}

/// Whether `token` is one of the space-separated `words`, in any case and not in backticks.
pub fn is_one_of(token: &Token, words: &str) -> bool {
    matches!(token, Token::Word(Word { value, quote_style: None, .. })
        if words.split(' ').any(|word| value.eq_ignore_ascii_case(word)))
}

fn is_word_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The length of the number, with its suffix, that `bytes` begin with.
fn number(bytes: &[u8]) -> usize {
    let digits =
        |from: usize| from + bytes.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count();
    let whole = digits(0);
    let has_point = bytes.get(whole) == Some(&b'.');
    let mut end = if has_point { digits(whole + 1) } else { whole };
    if end == usize::from(has_point) {
        return 0;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if digits(exponent) > exponent {
            end = digits(exponent);
        }
    }
    end += match &bytes[end..] {
        [b'b' | b'B', b'd' | b'D', ..] => 2,
        [b'd' | b'D' | b'f' | b'F', ..] => 1,
        [b'l' | b'L' | b's' | b'S' | b'y' | b'Y', ..] if end == whole => 1,
        _ => 0,
    };
    // In `t.1st`, the point is not the start of a fraction.
    if has_point && bytes.get(end).is_some_and(|byte| is_word_part(*byte)) { whole } else { end }
}

/// A backslash carries the comment over to the next line.
fn line_comment(rest: &str) -> usize {
    let mut ends = rest.match_indices(['\n', '\r']);
    ends.find(|(at, end)| *end == "\r" || !rest[..*at].ends_with('\\')).map_or(rest.len(), |(at, _)| at)
}

/// Comments nest, but a hint inside one does not open another.
fn block_comment(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match bytes.get(at..)? {
            [b'*', b'/', ..] => (at + 2, depth - 1),
            [b'/', b'*', next, ..] if *next != b'+' => (at + 2, depth + 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}

fn closing_quote(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *bytes.get(at)? != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

fn closing_backtick(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match bytes.get(at..)? {
            [b'`', b'`', ..] => at += 2,
            [b'`', ..] => return Some(at),
            _ => at += 1,
        }
    }
}

/// Works in UTF-16, since two `\u` escapes can make one character.
fn unescape(text: &str) -> String {
    let mut units: Vec<u16> = vec![];
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let code = |from: usize, to: usize, radix: u32| {
            let digits = escape.get(from..to).filter(|digits| !digits.starts_with('+'))?;
            Some((u32::from_str_radix(digits, radix).ok()?, to))
        };
        let Some(first) = escape.chars().next() else { break };
        let coded = match first {
            'u' => code(1, 5, 16),
            'U' => code(1, 9, 16),
            '0' | '1' => code(0, 3, 8),
            _ => None,
        };
        // These two keep their backslash, for `LIKE` to see.
        if matches!(first, '%' | '_') {
            units.push(b'\\'.into());
        }
        let simple = match first {
            '0' => '\0',
            'b' => '\u{8}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'Z' => '\u{1a}',
            other => other,
        };
        let (code, length) = coded.unwrap_or((simple.into(), first.len_utf8()));
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend(&*char::from_u32(code).unwrap_or('?').encode_utf16(&mut [0; 2])),
        }
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    char::decode_utf16(units).map(|decoded| decoded.unwrap_or('?')).collect()
}

/// In a window, Hive's `DISTRIBUTE BY`, `CLUSTER BY` and `SORT BY` mean `PARTITION BY` and `ORDER BY`.
fn respell_hive_windows(tokens: &mut [TokenWithSpan]) {
    let mut in_window = vec![];
    for at in 1..tokens.len().saturating_sub(1) {
        let token = &tokens[at].token;
        match token {
            Token::LParen => in_window.push(is_one_of(&tokens[at - 1].token, "over")),
            Token::RParen => drop(in_window.pop()),
            _ if in_window.last() != Some(&true) || !is_one_of(&tokens[at + 1].token, "by") => {}
            _ if is_one_of(token, "distribute cluster") => tokens[at].token = word("PARTITION"),
            _ if is_one_of(token, "sort") => tokens[at].token = word("ORDER"),
            _ => {}
        }
    }
}
