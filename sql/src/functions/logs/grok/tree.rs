//! A pattern once it has been read, with every `%{NAME}` put in its place.

use regex_syntax::hir::ClassUnicode;

pub struct Pattern {
    pub root: Node,
    pub captures: Vec<Capture>,
}

pub struct Capture {
    pub name: String,
    /// What follows the name, as in `%{INT:name:int}`.
    pub conversion: Option<String>,
    /// How many named patterns it is inside.
    pub depth: usize,
}

pub enum Node {
    /// One character.
    Class(ClassUnicode),
    Anchor(Anchor),
    Sequence(Vec<Node>),
    /// The first that leads to a match wins.
    Choice(Vec<Node>),
    Repeat(Box<Node>, Count),
    /// With its position in [`Pattern::captures`].
    Capture(usize, Box<Node>),
    /// `(?>...)`: what it first matches is never given back.
    Atomic(Box<Node>),
    Look {
        node: Box<Node>,
        is_behind: bool,
        is_negated: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Count {
    pub least: usize,
    pub most: Option<usize>,
    pub is_lazy: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    TextStart,
    TextEnd,
    /// The end, or a line break just before it.
    LastLineEnd,
    LineStart,
    LineEnd,
    WordEdge,
    NoWordEdge,
}

impl Node {
    /// How many characters it matches, if that is always the same.
    #[recursive::recursive]
    pub fn width(&self) -> Option<usize> {
        match self {
            Self::Class(_) => Some(1),
            Self::Anchor(_) | Self::Look { .. } => Some(0),
            Self::Sequence(parts) => parts.iter().try_fold(0, |sum, part| part.width()?.checked_add(sum)),
            Self::Choice(ways) => ways.iter().map(Self::width).reduce(|a, b| a.filter(|_| a == b)).flatten(),
            Self::Repeat(node, count) => {
                node.width()?.checked_mul(count.most.filter(|most| *most == count.least)?)
            }
            Self::Capture(_, node) | Self::Atomic(node) => node.width(),
        }
    }

    #[recursive::recursive]
    pub fn may_be_empty(&self) -> bool {
        match self {
            Self::Class(_) => false,
            Self::Anchor(_) | Self::Look { .. } => true,
            Self::Sequence(parts) => parts.iter().all(Self::may_be_empty),
            Self::Choice(ways) => ways.iter().any(Self::may_be_empty),
            Self::Repeat(node, count) => count.least == 0 || node.may_be_empty(),
            Self::Capture(_, node) | Self::Atomic(node) => node.may_be_empty(),
        }
    }

    /// The bytes of the one character that it matches, if there is only one.
    pub fn literal(&self) -> Option<Vec<u8>> {
        let Self::Class(class) = self else { return None };
        class.literal()
    }

    /// The longest text that is part of every match.
    #[recursive::recursive]
    pub fn required_text(&self) -> Vec<u8> {
        match self {
            Self::Sequence(parts) => {
                let runs = parts.chunk_by(|a, b| a.literal().and(b.literal()).is_some());
                let texts = runs.map(|run| run.iter().flat_map(Self::required_text).collect::<Vec<_>>());
                texts.max_by_key(Vec::len).unwrap_or_default()
            }
            Self::Capture(_, node) | Self::Atomic(node) => node.required_text(),
            other => other.literal().unwrap_or_default(),
        }
    }
}

impl Anchor {
    #[inline]
    pub fn holds(self, text: &str, at: usize) -> bool {
        let bytes = text.as_bytes();
        match self {
            Self::TextStart => at == 0,
            Self::TextEnd => at == bytes.len(),
            Self::LastLineEnd => matches!(bytes[at..], [] | [b'\n']),
            Self::LineStart => at == 0 || (bytes[at - 1] == b'\n' && at < bytes.len()),
            Self::LineEnd => matches!(bytes.get(at), None | Some(b'\n')),
            Self::WordEdge => is_word_edge(text, at),
            Self::NoWordEdge => !is_word_edge(text, at),
        }
    }
}

/// In Ruby `\b` knows the letters of every script, though `\w` is only ASCII.
#[inline]
fn is_word_edge(text: &str, at: usize) -> bool {
    const IS_WORD: [bool; 128] = {
        let (mut table, mut byte) = ([false; 128], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    let ascii = |at: usize| text.as_bytes().get(at).map_or(Some(&false), |byte| IS_WORD.get(*byte as usize));
    if let (Some(before), Some(after)) = (ascii(at.wrapping_sub(1)), ascii(at)) {
        return before != after;
    }
    let (before, after) = text.split_at_checked(at).unwrap_or_default();
    let is_word = |c: Option<char>| c.is_some_and(regex_syntax::is_word_character);
    is_word(before.chars().next_back()) != is_word(after.chars().next())
}
