//! Reads JSON text one value at a time.
//!
//! Hot loops work on a local copy of the scanner, with every step inlined, so that its position
//! stays in a register. Rare cases go through [`Scanner::aside`], which keeps it there.

mod numbers;
mod skip;
mod strings;

use std::borrow::Cow;

pub(crate) use numbers::Plain;

use crate::error::{Error, Fault, Result};
use crate::simd::stops::Stops;

/// How deeply values may nest.
pub const MAX_DEPTH: usize = 200;

/// What a value is, known from its first byte.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are JSON's own names")]
pub enum Kind {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
}

/// A position in JSON text. It reads what Spark reads by default: standard JSON, strings in single
/// quotes, and the numbers `NaN`, `Infinity` and `-Infinity`.
#[derive(Debug, Clone)]
pub struct Scanner<'a> {
    text: &'a str,
    /// The bits of a [`Stops`], or none.
    stops: &'a [u8],
    at: usize,
    depth: u32,
    comments: bool,
}

impl<'a> Scanner<'a> {
    /// Starts at the first byte of `text`.
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self { text, stops: &[], at: 0, depth: 0, comments: false }
    }

    /// For a long text: first finds the ends of all its strings at once, and keeps them in `stops`.
    pub fn indexed(text: &'a str, stops: &'a mut Stops) -> Self {
        stops.mark(text.as_bytes(), *br#""\\"#);
        Self::with_stops(text, stops)
    }

    /// For a text whose `stops` have been found.
    pub(crate) fn with_stops(text: &'a str, stops: &'a Stops) -> Self {
        Self { stops: stops.bits(), ..Self::new(text) }
    }

    /// Also steps over `/* */` and `//` comments, which Elasticsearch keeps in its documents.
    pub fn with_comments(self) -> Self {
        Self { comments: true, ..self }
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> usize {
        self.at
    }

    /// What has been read since this scanner was as `earlier` is.
    pub fn text_since(&self, earlier: &Self) -> &'a str {
        self.since(earlier.at)
    }

    /// Whether only white space is left.
    #[inline]
    pub fn is_at_end(&mut self) -> bool {
        self.next_byte().is_none()
    }

    /// The kind of the next value, which stays unread.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<Kind> {
        Ok(match self.next_byte() {
            Some(b'"' | b'\'') => Kind::String,
            Some(b'0'..=b'9' | b'-' | b'N' | b'I') => Kind::Number,
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') => Kind::Null,
            _ => return Err(self.expected("a value")),
        })
    }

    /// Reads an object. `member` is given each key, and must read or skip its value.
    #[inline]
    pub fn object<E: From<Error>>(
        &mut self,
        mut member: impl FnMut(&mut Self, Cow<'a, str>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut has_more = self.open(b'{')?;
        while has_more {
            let key = self.key()?;
            member(self, key)?;
            has_more = self.has_more(b'{')?;
        }
        Ok(())
    }

    /// Reads an array. `element` must read or skip one value each time.
    #[inline]
    pub fn array<E: From<Error>>(
        &mut self,
        mut element: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut has_more = self.open(b'[')?;
        while has_more {
            element(self)?;
            has_more = self.has_more(b'[')?;
        }
        Ok(())
    }

    /// Reads `true` or `false`.
    #[inline(always)]
    pub fn boolean(&mut self) -> Result<bool> {
        match self.next_byte() {
            Some(b't') => self.word("true").map(|()| true),
            _ => self.word("false").map(|()| false),
        }
    }

    /// Reads an opening bracket, and tells whether anything is before the closing one.
    #[inline(always)]
    pub(crate) fn open(&mut self, bracket: u8) -> Result<bool> {
        self.punctuation(bracket, if bracket == b'{' { "an object" } else { "an array" })?;
        if self.depth as usize == MAX_DEPTH {
            return Err(Error::new(self.at, Fault::TooDeep));
        }
        let is_empty = self.take(closing(bracket));
        self.depth += u32::from(!is_empty);
        Ok(!is_empty)
    }

    /// Reads a comma, or what closes `bracket`.
    #[inline(always)]
    pub(crate) fn has_more(&mut self, bracket: u8) -> Result<bool> {
        if self.take(b',') {
            return Ok(true);
        }
        self.punctuation(closing(bracket), if bracket == b'{' { "`,` or `}`" } else { "`,` or `]`" })?;
        self.depth -= 1;
        Ok(false)
    }

    /// Reads a key and its colon.
    #[inline(always)]
    pub(crate) fn key(&mut self) -> Result<Cow<'a, str>> {
        let key = self.string()?;
        self.punctuation(b':', "`:`").map(|()| key)
    }

    /// Runs `step`, which need not be inlined, on a copy.
    #[inline(always)]
    pub(crate) fn aside<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = self.clone();
        let result = step(&mut copy);
        self.at = copy.at;
        result
    }

    /// The next bytes, if that many are left.
    #[inline(always)]
    pub(crate) fn ahead<const N: usize>(&self) -> Option<&'a [u8; N]> {
        self.text.as_bytes().get(self.at..self.at.wrapping_add(N))?.first_chunk()
    }

    /// Steps over whole characters that were seen [ahead](Self::ahead).
    #[inline(always)]
    pub(crate) fn advance(&mut self, bytes: usize) {
        self.at += bytes;
    }

    #[inline(always)]
    fn word(&mut self, word: &'static str) -> Result<()> {
        let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
        if !rest.starts_with(word.as_bytes()) {
            return Err(expected(self.at, word.as_bytes().starts_with(rest), word));
        }
        self.at += word.len();
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn punctuation(&mut self, byte: u8, name: &'static str) -> Result<()> {
        if self.take(byte) { Ok(()) } else { Err(self.expected(name)) }
    }

    /// Reads `byte` if it comes next after white space.
    #[inline(always)]
    pub(crate) fn take(&mut self, byte: u8) -> bool {
        self.eat(byte) || (self.next_byte().is_some() && self.eat(byte))
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        // A branch, unlike adding the outcome, lets the processor go on before the byte is loaded.
        if self.byte() != Some(byte) {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// Steps over white space, and gives the byte after it.
    #[inline(always)]
    pub(crate) fn next_byte(&mut self) -> Option<u8> {
        let mut byte = self.byte()?;
        if byte == b' ' {
            self.at += 1;
            byte = self.byte()?;
        }
        if byte > b' ' && byte != b'/' { Some(byte) } else { self.aside(Self::after_space) }
    }

    #[inline(never)]
    fn after_space(&mut self) -> Option<u8> {
        loop {
            match self.byte()? {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                b'/' if self.comments && self.skip_comment() => {}
                byte => return Some(byte),
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self) -> bool {
        let end = match self.text.as_bytes().get(self.at + 1) {
            Some(b'*') => "*/",
            Some(b'/') => "\n",
            Some(_) => return false,
            // The rest of it may be in the next block.
            None => {
                self.at += 1;
                return true;
            }
        };
        let body = self.at + 2;
        self.at = self.text[body..].find(end).map_or(self.text.len(), |length| body + length + end.len());
        true
    }

    #[inline(always)]
    fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    #[inline(always)]
    pub(crate) fn expected(&self, what: &'static str) -> Error {
        expected(self.at, self.at >= self.text.len(), what)
    }
}

#[inline(always)]
fn closing(bracket: u8) -> u8 {
    // In ASCII, each is two after its opening one.
    bracket + 2
}

#[cold]
#[inline(never)]
fn expected(at: usize, is_cut_off: bool, what: &'static str) -> Error {
    Error::new(at, if is_cut_off { Fault::CutOff } else { Fault::Expected(what) })
}
