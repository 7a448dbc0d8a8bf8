//! Finds the strings, and checks every rule that needs no more than a token and the one before it.

use super::classes::Classes;
use crate::scanner::Scanner;
use crate::simd::bits::{Bits, Last};
use crate::simd::positions::Positions;

/// The tokens of a tile. White space and punctuation are those outside strings.
pub(super) struct Tokens {
    /// From an opening quote up to, and without, the closing one.
    pub string: Bits,
    pub space: Bits,
    pub colon: Bits,
    pub comma: Bits,
    pub opening: Bits,
    pub closing: Bits,
    pub square: Bits,
    /// With no comma between, which only a record may be.
    pub opening_after_value: Bits,
}

/// Moves each bit of a token's last byte to the first byte of the next token.
#[derive(Default)]
pub(super) struct Successors {
    previous: Last,
    carry: u64,
}

impl Successors {
    #[inline(always)]
    pub fn of(&mut self, ends: Bits, space: Bits) -> Bits {
        ends.shifted(&mut self.previous).plus(space, &mut self.carry) & !space
    }
}

/// Marks each byte that follows an odd number of backslashes, and is not one itself.
#[derive(Default)]
struct Escapes {
    previous: Last,
    carries: [u64; 2],
}

impl Escapes {
    #[inline(always)]
    fn of(&mut self, backslash: Bits) -> Bits {
        let (even, starts) =
            (backslash.repeating(u64::MAX / 3), backslash & !backslash.shifted(&mut self.previous));
        let after_even_start = (starts & even).plus(backslash, &mut self.carries[0]);
        let after_odd_start = (starts & !even).plus(backslash, &mut self.carries[1]);
        ((after_even_start & !even) | (after_odd_start & even)) & !backslash
    }
}

/// Checks the usual numbers: digits, with perhaps a sign and a fraction.
#[derive(Default)]
struct Numbers {
    previous: [Last; 4],
    carries: [u64; 2],
}

impl Numbers {
    /// Given the bytes of the values without quotes or brackets, and those that go on one, gives the
    /// bytes that are wrong and the byte after each value that is no usual number.
    #[inline(always)]
    fn of(&mut self, classes: &Classes, bare: Bits, goes_on: Bits) -> (Bits, Bits) {
        let (digit, minus, dot) = (classes.digit & bare, classes.minus & bare, classes.dot & bare);
        let after_minus = minus.shifted(&mut self.previous[0]);
        let after_dot = dot.shifted(&mut self.previous[1]);
        let after_digit = digit.shifted(&mut self.previous[2]);
        let first_zero = classes.zero & bare & (!goes_on | after_minus);
        let unusual = (bare & !(digit | minus | dot))
            | (minus & goes_on)
            | (dot & !after_digit)
            | (first_zero.shifted(&mut self.previous[3]) & digit)
            | (after_dot.plus(digit, &mut self.carries[0]) & dot)
            | ((after_minus | after_dot) & bare & !digit);
        ((after_minus | after_dot) & !bare, unusual.plus(bare, &mut self.carries[1]) & !bare)
    }
}

/// What one tile leaves for the next.
#[derive(Default)]
pub(super) struct Lexer {
    escapes: Escapes,
    numbers: Numbers,
    after_values: Successors,
    after_separators: Successors,
    previous_bare: Last,
    string_carry: u64,
}

impl Lexer {
    /// Lists what must be checked one by one: for [`is_long_escape`], and for [`is_bare_value`].
    #[inline(always)]
    pub fn tokens(
        &mut self,
        classes: &Classes,
        long_escapes: &mut Positions,
        unusual_ends: &mut Positions,
        faults: &mut Bits,
    ) -> Tokens {
        let mut quote = classes.quote;
        if classes.backslash.any() || self.escapes.carries != [0; 2] {
            let escaped = self.escapes.of(classes.backslash);
            quote = quote & !escaped;
            long_escapes.push(escaped & !classes.short_escape);
        } else {
            long_escapes.skip();
        }
        let string = quote.between(&mut self.string_carry);
        let (outside, closing_quote) = (!(string | quote), quote & !string);
        let (space, bare) = (classes.space & outside, !classes.delimiter & outside);
        let (colon, comma) = (classes.colon & outside, classes.comma & outside);
        let (opening, closing) = (classes.opening & outside, classes.closing & outside);

        let goes_on = bare.shifted(&mut self.previous_bare) & bare;
        let after_value = self.after_values.of(closing_quote | closing | bare, space) & !goes_on;
        let (bad_numbers, unusual) = self.numbers.of(classes, bare, goes_on);
        unusual_ends.push(unusual);
        *faults |= (classes.control & string)
            | ((after_value & !(opening | closing)) ^ (colon | comma))
            | (self.after_separators.of(colon | comma, space) & closing)
            | bad_numbers;
        let (square, opening_after_value) = (classes.square & outside, after_value & opening);
        Tokens { string, space, colon, comma, opening, closing, square, opening_after_value }
    }
}

/// Whether what ends at `end`, without quotes or brackets, is one value.
#[inline(always)]
pub(super) fn is_bare_value(text: &str, end: usize) -> bool {
    const DELIMITERS: &[u8] = b" \n\r\t:,[]{}\"";
    let before = text.as_bytes().get(..end).unwrap_or_default();
    if let Some(bytes) = before.last_chunk::<8>() {
        let last = u64::from_le_bytes(*bytes);
        let word = |text: &[u8; 4]| u32::from_le_bytes(*text);
        let is_short = ((last >> 32) as u32 == word(b"true")) | ((last >> 32) as u32 == word(b"null"));
        let is_false = ((last >> 32) as u32 == word(b"alse")) & (bytes[3] == b'f');
        let first = bytes[2 + usize::from(is_short)];
        if (is_short | is_false) & ((first == b':') | (first == b' ')) {
            return true;
        }
    }
    let start = before.iter().rposition(|byte| DELIMITERS.contains(byte)).map_or(0, |at| at + 1);
    let mut scanner = Scanner::new(text.get(start..end).unwrap_or_default());
    // Single quotes can hide punctuation, which the bits would take for structure.
    !before[start..].contains(&b'\'') && scanner.skip().is_ok() && scanner.is_at_end()
}

/// Whether `u` and four hexadecimal digits are at `at`.
#[inline(always)]
pub(super) fn is_long_escape(text: &str, at: usize) -> bool {
    match text.as_bytes().get(at..at + 5) {
        Some([b'u', digits @ ..]) => digits.iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit()),
        _ => false,
    }
}
