//! Strings and their escapes.

use std::borrow::Cow;

use super::Scanner;
use crate::error::Result;
use crate::simd::stops::next_stop;

impl<'a> Scanner<'a> {
    /// Reads a string, with its escapes resolved.
    #[inline(always)]
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        if let Some(start) = self.plain_string() {
            return Ok(Cow::Borrowed(&self.text[start..self.at - 1]));
        }
        let mut text = String::new();
        self.aside(|scanner| scanner.any_string(&mut text)).map(|()| Cow::Owned(text))
    }

    /// Reads a string onto the end of `out`.
    #[inline(always)]
    pub(crate) fn string_into(&mut self, out: &mut String) -> Result<()> {
        const SHORT: usize = 32;
        let Some(start) = self.plain_string() else { return self.aside(|scanner| scanner.any_string(out)) };
        let length = self.at - 1 - start;
        // Copying a fixed length, and cutting it back, needs no call and no branch on the length.
        match self.text.get(start..start + SHORT).filter(|_| length <= SHORT) {
            Some(more) => {
                out.push_str(more);
                out.truncate(out.len() - SHORT + length);
            }
            None => out.push_str(&self.text[start..self.at - 1]),
        }
        Ok(())
    }

    /// Reads a string of up to 16 bytes without escapes, as a number whose other bytes are zero. For
    /// any other text, the position is then of no use.
    #[inline(always)]
    pub(crate) fn short_string(&mut self) -> Option<u128> {
        let start = self.plain_string()?;
        let bytes = u128::from_le_bytes(*Self { at: start, ..*self }.ahead()?);
        let unused_bytes = size_of::<u128>().checked_sub(self.at - 1 - start)?;
        Some(bytes & u128::MAX.unbounded_shr(8 * unused_bytes as u32))
    }

    #[inline(always)]
    pub(super) fn skip_string(&mut self) -> Result<()> {
        if self.plain_string().is_some() {
            Ok(())
        } else {
            self.aside(|scanner| scanner.any_string(&mut Discard))
        }
    }

    /// Reads a string in double quotes that has no escape, and gives where its text starts.
    #[inline(always)]
    fn plain_string(&mut self) -> Option<usize> {
        if self.byte() != Some(b'"') && self.next_byte() != Some(b'"') {
            return None;
        }
        let start = self.at + 1;
        let end = self.run_end(start, b'"');
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return None;
        }
        self.at = end + 1;
        Some(start)
    }

    /// Where the next quote, backslash or control character is.
    #[inline(always)]
    fn run_end(&self, start: usize, quote: u8) -> usize {
        let indexed = (quote == b'"').then(|| next_stop(self.stops, start)).flatten();
        indexed.unwrap_or_else(|| search(self.text.as_bytes(), start, quote))
    }

    #[inline(never)]
    fn any_string(&mut self, out: &mut impl Sink) -> Result<()> {
        let Some(quote @ (b'"' | b'\'')) = self.next_byte() else {
            return Err(self.expected("a string in quotes"));
        };
        self.at += 1;
        loop {
            let start = self.at;
            self.at = self.run_end(start, quote);
            out.run(self, start);
            if self.eat(quote) {
                return Ok(());
            }
            out.character(self.escape()?);
        }
    }

    #[inline(always)]
    fn escape(&mut self) -> Result<char> {
        if !self.eat(b'\\') {
            return Err(self.expected("the string's closing quote"));
        }
        let resolved = match self.byte() {
            Some(same @ (b'"' | b'\'' | b'\\' | b'/')) => char::from(same),
            Some(b'n') => '\n',
            Some(b't') => '\t',
            Some(b'r') => '\r',
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'u') => return self.unicode_escape(),
            _ => return Err(self.expected("an escape such as `\\n` or `\\\\`")),
        };
        self.at += 1;
        Ok(resolved)
    }

    /// Half a surrogate pair becomes `?`, as when Java writes it as UTF-8.
    #[inline(always)]
    fn unicode_escape(&mut self) -> Result<char> {
        let first = self.code_unit()?;
        if (0xD800..0xDC00).contains(&first) && self.ahead() == Some(br"\u") {
            let mut ahead = Self { at: self.at + 1, ..*self };
            if let Some(Ok(pair)) = char::decode_utf16([first, ahead.code_unit()?]).next() {
                self.at = ahead.at;
                return Ok(pair);
            }
        }
        Ok(char::from_u32(first.into()).unwrap_or('?'))
    }

    /// Reads `u` and four digits.
    #[inline(always)]
    fn code_unit(&mut self) -> Result<u16> {
        // A table has no branch to mispredict between digits and letters.
        const VALUES: [u32; 256] = {
            let (mut values, mut byte) = ([u32::MAX; 256], 0);
            while byte < 128 {
                if let Some(value) = (byte as u8 as char).to_digit(16) {
                    values[byte] = value;
                }
                byte += 1;
            }
            values
        };
        let Some([_, digits @ ..]) = self.ahead::<5>() else {
            return Err(super::expected(self.at, true, ""));
        };
        let [a, b, c, d] = digits.map(|digit| VALUES[usize::from(digit)]);
        let unit = u16::try_from(a << 12 | b << 8 | c << 4 | d)
            .map_err(|_| self.expected("four hexadecimal digits"))?;
        self.at += 5;
        Ok(unit)
    }
}

/// What becomes of the text of a string.
trait Sink {
    fn run(&mut self, _scanner: &Scanner, _start: usize) {}
    fn character(&mut self, _: char) {}
}

struct Discard;

impl Sink for Discard {}

impl Sink for String {
    fn run(&mut self, scanner: &Scanner, start: usize) {
        self.push_str(scanner.since(start));
    }

    fn character(&mut self, character: char) {
        self.push(character);
    }
}

/// [`Scanner::run_end`] without an index, eight bytes at a time.
#[inline]
fn search(bytes: &[u8], mut at: usize, quote: u8) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the high bit of the first byte that is below `limit`; later bytes do not matter.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        let stops = below(word ^ (ONES * u64::from(quote)), 1)
            | below(word ^ (ONES * u64::from(b'\\')), 1)
            | below(word, 0x20);
        if stops != 0 {
            return at + stops.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|byte| *byte != quote && *byte != b'\\' && *byte >= 0x20) {
        at += 1;
    }
    at
}
