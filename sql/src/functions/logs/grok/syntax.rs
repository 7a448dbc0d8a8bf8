//! Reads a pattern as Logstash does: Ruby's regular expressions, in which `.` matches a line break too.

use regex_syntax::hir::ClassUnicode;

use super::classes::{self, Escape, eat};
use super::tree::{Anchor, Capture, Count, Node, Pattern};
use crate::error::{Result, SqlError, suggest};

const MOST_NESTING: usize = 200;
/// A few patterns that each name the next twice would otherwise fill the memory.
const MOST_PARTS: usize = 200_000;
/// Ruby's own limit.
const MOST_REPEATS: usize = 100_000;

/// `library` has the name and text of each pattern that `source` may use. The first of a name counts.
pub fn parse<'a>(source: &'a str, library: &'a [(&'a str, &'a str)]) -> Result<Pattern> {
    let mut parser = Parser { rest: "", library, inside: vec![], captures: vec![], nesting: 0, parts: 0 };
    match parser.whole(source, Flags { ignores_case: false, dot_is_all: true, ignores_spaces: false }) {
        Ok(root) => Ok(Pattern { root, captures: parser.captures }),
        Err(error) => Err(match parser.inside.last() {
            Some(name) => SqlError { message: format!("{error}, in the definition of `{name}`"), ..error },
            None => error,
        }),
    }
}

#[derive(Clone, Copy)]
struct Flags {
    ignores_case: bool,
    dot_is_all: bool,
    ignores_spaces: bool,
}

struct Parser<'a> {
    rest: &'a str,
    library: &'a [(&'a str, &'a str)],
    /// The named patterns that are being read, outermost first.
    inside: Vec<&'a str>,
    captures: Vec<Capture>,
    nesting: usize,
    parts: usize,
}

impl<'a> Parser<'a> {
    fn whole(&mut self, source: &'a str, flags: Flags) -> Result<Node> {
        let outer = std::mem::replace(&mut self.rest, source);
        let node = self.choice(flags)?;
        match std::mem::replace(&mut self.rest, outer) {
            "" => Ok(node),
            _ => Err(SqlError::new("a `)` closes nothing")),
        }
    }

    #[recursive::recursive]
    fn choice(&mut self, flags: Flags) -> Result<Node> {
        self.nesting += 1;
        check_nesting(self.nesting)?;
        let mut ways = vec![self.sequence(flags)?];
        while eat(&mut self.rest, "|") {
            ways.push(self.sequence(flags)?);
        }
        self.nesting -= 1;
        Ok(if ways.len() == 1 { ways.remove(0) } else { Node::Choice(ways) })
    }

    fn sequence(&mut self, flags: Flags) -> Result<Node> {
        let mut parts = vec![];
        self.skip_comments(flags);
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            self.parts += 1;
            if self.parts > MOST_PARTS {
                return Err(SqlError::new(format!("it has over {MOST_PARTS} parts")));
            }
            let atom = self.atom(flags)?;
            match self.repeated(atom, flags)? {
                Node::Sequence(inner) => parts.extend(inner),
                part => parts.push(part),
            }
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Node::Sequence(parts) })
    }

    fn skip_comments(&mut self, flags: Flags) {
        loop {
            if flags.ignores_spaces {
                self.rest = self.rest.trim_ascii_start();
            }
            let end = match self.rest.as_bytes() {
                [b'(', b'?', b'#', ..] => ')',
                [b'#', ..] if flags.ignores_spaces => '\n',
                _ => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    /// `node` with the quantifiers that follow it.
    fn repeated(&mut self, mut node: Node, flags: Flags) -> Result<Node> {
        let mut nesting = self.nesting;
        loop {
            self.skip_comments(flags);
            let is_braced = self.rest.starts_with('{');
            let Some((least, most, written)) = quantifier(self.rest) else { return Ok(node) };
            self.rest = &self.rest[written.len()..];
            if most.is_some_and(|most| most < least) || most.unwrap_or(least) > MOST_REPEATS {
                return Err(SqlError::new(format!("`{written}` is not a range within {MOST_REPEATS}")));
            }
            nesting += 1;
            check_nesting(nesting)?;
            // Ruby reads `{2}?` and `{1,2}+` as two quantifiers.
            let is_lazy = (!is_braced || written.contains(',')) && eat(&mut self.rest, "?");
            node = Node::Repeat(Box::new(node), Count { least, most, is_lazy });
            if !is_braced && !is_lazy && eat(&mut self.rest, "+") {
                node = Node::Atomic(Box::new(node));
            }
        }
    }

    fn atom(&mut self, flags: Flags) -> Result<Node> {
        if let Some((reference, rest)) = reference(self.rest) {
            self.rest = rest;
            return self.named(reference, flags);
        }
        if let Some((.., written)) = quantifier(self.rest) {
            return Err(SqlError::new(format!("`{written}` has nothing to repeat")));
        }
        let class = |class: ClassUnicode| Node::Class(classes::cased(class, flags.ignores_case));
        Ok(match classes::next(&mut self.rest)? {
            '(' => self.group(flags)?,
            '[' => Node::Class(classes::bracketed(&mut self.rest, flags.ignores_case)?),
            '.' => Node::Class(classes::dot(flags.dot_is_all)),
            '^' => Node::Anchor(Anchor::LineStart),
            '$' => Node::Anchor(Anchor::LineEnd),
            '\\' if let Some(anchor) = self.anchor() => Node::Anchor(anchor),
            '\\' => match classes::escape(&mut self.rest)? {
                Escape::Char(c) => class(classes::range(c, c)),
                Escape::Class(class) => Node::Class(class),
            },
            c => class(classes::range(c, c)),
        })
    }

    fn anchor(&mut self) -> Option<Anchor> {
        use Anchor::*;
        let anchors =
            [("A", TextStart), ("z", TextEnd), ("Z", LastLineEnd), ("b", WordEdge), ("B", NoWordEdge)];
        anchors.into_iter().find(|(letter, _)| eat(&mut self.rest, letter)).map(|(_, anchor)| anchor)
    }

    /// What `%{reference}` stands for.
    fn named(&mut self, reference: &'a str, flags: Flags) -> Result<Node> {
        let (name, label) = reference.split_once(':').map_or((reference, None), |(a, b)| (a, Some(b)));
        let Some((_, source)) = self.library.iter().find(|(known, _)| *known == name) else {
            let help = suggest(name, self.library.iter().map(|(known, _)| known));
            return Err(SqlError::new(format!("`{name}` is neither a usual pattern nor in `grok_patterns`"))
                .with_help(help));
        };
        if self.inside.contains(&name) {
            return Err(SqlError::new(format!("`{name}` is defined by itself")));
        }
        let capture = label.map(|label| self.capture(label)).transpose()?;
        self.inside.push(name);
        let node = self.whole(source, flags)?;
        self.inside.pop();
        Ok(match capture {
            Some(capture) => Node::Capture(capture, Box::new(node)),
            None => node,
        })
    }

    fn capture(&mut self, label: &str) -> Result<usize> {
        let (name, conversion) = label.split_once(':').map_or((label, None), |(a, b)| (a, Some(b.into())));
        if name.is_empty() {
            return Err(SqlError::new("the name of a capture is empty"));
        }
        self.captures.push(Capture { name: name.into(), conversion, depth: self.inside.len() });
        Ok(self.captures.len() - 1)
    }

    /// After a `(`.
    fn group(&mut self, flags: Flags) -> Result<Node> {
        let looks = [("?=", false, false), ("?!", false, true), ("?<=", true, false), ("?<!", true, true)];
        if let Some((_, is_behind, is_negated)) = looks.into_iter().find(|look| eat(&mut self.rest, look.0)) {
            return Ok(Node::Look { node: Box::new(self.closed(flags)?), is_behind, is_negated });
        }
        if eat(&mut self.rest, "?>") {
            return Ok(Node::Atomic(Box::new(self.closed(flags)?)));
        }
        let quotes = [("?<", '>'), ("?P<", '>'), ("?'", '\'')];
        if let Some((_, end)) = quotes.into_iter().find(|(start, _)| eat(&mut self.rest, start)) {
            let unclosed = || SqlError::new(format!("the name of a capture lacks its `{end}`"));
            let (label, rest) = self.rest.split_once(end).ok_or_else(unclosed)?;
            self.rest = rest;
            return Ok(Node::Capture(self.capture(label)?, Box::new(self.closed(flags)?)));
        }
        if eat(&mut self.rest, "?") { self.flagged(flags) } else { self.closed(flags) }
    }

    /// After a `(?`.
    fn flagged(&mut self, mut flags: Flags) -> Result<Node> {
        let mut is_on = true;
        loop {
            match classes::next(&mut self.rest)? {
                '-' => is_on = false,
                'i' => flags.ignores_case = is_on,
                // Ruby's `m` is the `s` of other languages.
                'm' | 's' => flags.dot_is_all = is_on,
                'x' => flags.ignores_spaces = is_on,
                ':' => return self.closed(flags),
                ')' => return self.choice(flags),
                other => return Err(SqlError::unsupported(format!("`(?{other}`"))),
            }
        }
    }

    fn closed(&mut self, flags: Flags) -> Result<Node> {
        let node = self.choice(flags)?;
        if eat(&mut self.rest, ")") { Ok(node) } else { Err(SqlError::new("a `(` is never closed")) }
    }
}

fn check_nesting(nesting: usize) -> Result<()> {
    match nesting > MOST_NESTING {
        true => Err(SqlError::new(format!("it is nested over {MOST_NESTING} deep"))),
        false => Ok(()),
    }
}

/// If `text` starts with `%{NAME}` or `%{NAME:...}`: what is in the braces, and what follows them.
pub(super) fn reference(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix("%{")?;
    inner.starts_with(|c: char| c.is_alphanumeric() || c == '_').then(|| inner.split_once('}'))?
}

/// If `text` starts with a quantifier: its least and most, and how it is written. Any other `{` is text.
fn quantifier(text: &str) -> Option<(usize, Option<usize>, &str)> {
    let (least, most, length) = match text.as_bytes().first()? {
        b'*' => (0, None, 1),
        b'+' => (1, None, 1),
        b'?' => (0, Some(1), 1),
        b'{' => {
            let end = 1 + text[1..].find(|c: char| !c.is_ascii_digit() && c != ',')?;
            let inner = text[end..].starts_with('}').then(|| &text[1..end])?;
            let (least, most) = inner.split_once(',').unwrap_or((inner, inner));
            if most.contains(',') {
                return None;
            }
            let number = |digits: &str| (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX));
            number(least).or(number(most))?;
            (number(least).unwrap_or(0), number(most), end + 1)
        }
        _ => return None,
    };
    Some((least, most, &text[..length]))
}
