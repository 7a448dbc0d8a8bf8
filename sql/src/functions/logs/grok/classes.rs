//! The parts of a pattern that match one character: escapes and `[...]`, with Ruby's meanings.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::syntax::reference;
use crate::error::{Result, SqlError};

/// Unlike `\d`, `\s` and `\w`, these cover every script.
const POSIX: &[(&str, &str)] = &[
    ("alnum", r"[\p{Alphabetic}\p{Nd}]"),
    ("alpha", r"\p{Alphabetic}"),
    ("ascii", r"\p{ASCII}"),
    ("blank", r"[\p{Zs}\t]"),
    ("cntrl", r"\p{Cc}"),
    ("digit", r"\p{Nd}"),
    ("graph", r"[^\s\p{Cc}\p{Cn}]"),
    ("lower", r"\p{Lowercase}"),
    ("print", r"[^\p{Cc}\p{Cn}]"),
    ("punct", r"[\p{P}[:punct:]]"),
    ("space", r"\s"),
    ("upper", r"\p{Uppercase}"),
    ("word", r"\w"),
    ("xdigit", "[0-9A-Fa-f]"),
];

pub enum Escape {
    Char(char),
    Class(ClassUnicode),
}

pub fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

pub fn next(rest: &mut &str) -> Result<char> {
    let c = rest.chars().next().ok_or_else(|| SqlError::new("it ends inside an escape, a `(` or a `[`"))?;
    *rest = &rest[c.len_utf8()..];
    Ok(c)
}

pub fn range(first: char, last: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(first, last)])
}

pub fn dot(is_all: bool) -> ClassUnicode {
    negated_if(true, if is_all { ClassUnicode::empty() } else { range('\n', '\n') })
}

pub fn cased(mut class: ClassUnicode, ignores_case: bool) -> ClassUnicode {
    if ignores_case {
        class.case_fold_simple();
    }
    class
}

fn negated_if(is_negated: bool, mut class: ClassUnicode) -> ClassUnicode {
    if is_negated {
        class.negate();
    }
    class
}

/// A class in the syntax of the `regex` crate.
fn known(source: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(source).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        _ => None,
    }
}

fn posix(name: &str) -> Option<ClassUnicode> {
    known(POSIX.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1)
}

/// After a backslash.
pub fn escape(rest: &mut &str) -> Result<Escape> {
    let letter = next(rest)?;
    let ascii = |ranges: &[(char, char)]| {
        let class =
            ClassUnicode::new(ranges.iter().map(|(first, last)| ClassUnicodeRange::new(*first, *last)));
        Ok(Escape::Class(negated_if(letter.is_ascii_uppercase(), class)))
    };
    Ok(Escape::Char(match letter {
        'd' | 'D' => return ascii(&[('0', '9')]),
        'h' | 'H' => return ascii(&[('0', '9'), ('A', 'F'), ('a', 'f')]),
        's' | 'S' => return ascii(&[('\t', '\r'), (' ', ' ')]),
        'w' | 'W' => return ascii(&[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')]),
        'p' | 'P' => return Ok(Escape::Class(negated_if(letter == 'P', property(rest)?))),
        'a' => '\x07',
        'b' => '\x08',
        'e' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        'x' => code(rest, 16, 2)?,
        'u' => code(rest, 16, 4)?,
        '0' => code(rest, 8, 2).unwrap_or('\0'),
        '1'..='9' | 'k' | 'g' => {
            return Err(SqlError::unsupported(format!("the reference to a group `\\{letter}`")).with_help(
                "it cannot be matched in linear time; capture both parts, and compare them in SQL".to_owned(),
            ));
        }
        'c' | 'C' | 'G' | 'K' | 'M' | 'R' | 'X' => {
            return Err(SqlError::unsupported(format!("`\\{letter}`")));
        }
        other => other,
    }))
}

/// The character whose number follows, in braces or in up to `most` digits.
fn code(rest: &mut &str, radix: u32, most: usize) -> Result<char> {
    let braced = rest.strip_prefix('{').and_then(|inner| inner.split_once('}')).filter(|_| radix == 16);
    let plain = rest.split_at(rest.chars().take(most).take_while(|c| c.is_digit(radix)).count());
    let (digits, after) = braced.unwrap_or(plain);
    let found = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    *rest = after;
    found.ok_or_else(|| SqlError::new("an escape lacks the number of a character"))
}

/// After a `\p`.
fn property(rest: &mut &str) -> Result<ClassUnicode> {
    let braced = rest.strip_prefix('{').and_then(|inner| inner.split_once('}'));
    let (mut name, after) = braced.ok_or_else(|| SqlError::new("`\\p` needs a name in braces"))?;
    *rest = after;
    let is_negated = eat(&mut name, "^");
    let class = posix(name).or_else(|| known(&format!(r"\p{{{name}}}")));
    Ok(negated_if(is_negated, class.ok_or_else(|| SqlError::new(format!("unknown property `{name}`")))?))
}

/// After a `[`.
#[recursive::recursive]
pub fn bracketed(rest: &mut &str, ignores_case: bool) -> Result<ClassUnicode> {
    let is_negated = eat(rest, "^");
    let mut class = if eat(rest, "]") { range(']', ']') } else { ClassUnicode::empty() };
    class.union(&members(rest)?);
    while eat(rest, "&&") {
        class.intersect(&members(rest)?);
    }
    eat(rest, "]");
    Ok(negated_if(is_negated, cased(class, ignores_case)))
}

/// Up to a `]` or a `&&`.
fn members(rest: &mut &str) -> Result<ClassUnicode> {
    let mut class = ClassUnicode::empty();
    while !rest.starts_with(']') && !rest.starts_with("&&") {
        let first = match member(rest)? {
            Escape::Char(first) => first,
            Escape::Class(inner) => {
                class.union(&inner);
                continue;
            }
        };
        let is_range = !rest.starts_with("-]") && eat(rest, "-");
        match if is_range { member(rest)? } else { Escape::Char(first) } {
            Escape::Char(last) if first <= last => class.union(&range(first, last)),
            _ => return Err(SqlError::new(format!("the range from `{first}` has no proper end"))),
        }
    }
    Ok(class)
}

fn member(rest: &mut &str) -> Result<Escape> {
    let is_name =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || b"0123456789_".contains(&byte));
    if let Some((inner, _)) = reference(rest).filter(|(inner, _)| inner.split(':').take(1).all(is_name)) {
        return Err(SqlError::new(format!("`%{{{inner}}}` is between `[` and `]`")).with_help(
            r"to match a bracket write \\[ in a string of SQL, or \[ in a raw one such as r'...'".to_owned(),
        ));
    }
    if let Some((mut name, after)) = rest.strip_prefix("[:").and_then(|inner| inner.split_once(":]"))
        && let is_negated = eat(&mut name, "^")
        && let Some(class) = posix(name)
    {
        *rest = after;
        return Ok(Escape::Class(negated_if(is_negated, class)));
    }
    match next(rest)? {
        '[' => Ok(Escape::Class(bracketed(rest, false)?)),
        '\\' => escape(rest),
        c => Ok(Escape::Char(c)),
    }
}
