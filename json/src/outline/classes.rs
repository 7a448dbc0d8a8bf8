//! The table that tells, for each byte, its part in JSON and whether a wanted key could have it.

use crate::simd::bits::{Avx512, Bits, TILE};

/// Bytes by the low four bits of their entry, which [`Classes::of`] takes apart.
const CODES: [&[u8]; 16] = [
    b"", // Any other.
    b"-",
    b".",
    b"\\",
    b"0",
    b"123456789",
    b"\"",
    b"", // The other control characters.
    b" ",
    b"\n\r\t",
    b":",
    b",",
    b"[",
    b"{",
    b"]",
    b"}",
];
const CONTROL: u8 = 7;
const FIRST_OF_KEY: u8 = 1 << 4;
const LAST_BUT_ONE_OF_KEY: u8 = 1 << 5;
const LAST_OF_KEY: u8 = 1 << 6;
const SHORT_ESCAPE: u8 = 1 << 7;

#[derive(Clone)]
pub(crate) struct Table([u8; 128]);

impl Table {
    pub fn new(wanted: &[&str]) -> Self {
        let mut entries = [0; 128];
        entries[..0x20].fill(CONTROL);
        for (bytes, code) in CODES.iter().zip(0..) {
            bytes.iter().for_each(|byte| entries[usize::from(*byte)] = code);
        }
        br#""'/bfnrt"#.iter().for_each(|byte| entries[usize::from(*byte)] |= SHORT_ESCAPE);
        let mut table = Self(entries);
        wanted.iter().for_each(|name| table.want(name));
        table
    }

    /// Has keys pass that start and end as `name` does. A short name borrows the bytes around it.
    fn want(&mut self, name: &str) {
        let written = format!("\"{name}\"").into_bytes();
        let mut mark = |byte: u8, bit| self.0[usize::from(byte.min(127))] |= bit;
        mark(written[1], FIRST_OF_KEY);
        mark(written[name.len()], LAST_OF_KEY);
        match name.len().checked_sub(1) {
            Some(at) => mark(written[at], LAST_BUT_ONE_OF_KEY),
            None => b"{, \n\r\t".iter().for_each(|byte| mark(*byte, LAST_BUT_ONE_OF_KEY)),
        }
    }
}

/// The bytes of a tile by class, whether inside strings or not.
pub(super) struct Classes {
    pub minus: Bits,
    pub dot: Bits,
    pub backslash: Bits,
    pub zero: Bits,
    pub digit: Bits,
    pub quote: Bits,
    pub control: Bits,
    pub space: Bits,
    pub colon: Bits,
    pub comma: Bits,
    pub opening: Bits,
    pub square: Bits,
    pub closing: Bits,
    /// White space and punctuation.
    pub delimiter: Bits,
    pub first_of_key: Bits,
    pub last_but_one_of_key: Bits,
    pub last_of_key: Bits,
    pub short_escape: Bits,
}

impl Classes {
    #[inline(always)]
    pub fn of(cpu: Avx512, text: &[u8; TILE], table: &Table) -> Self {
        let [one, two, four, eight, first_of_key, last_but_one_of_key, last_of_key, short_escape] =
            cpu.planes(text, &table.0);
        let (from_0, from_4, from_8, from_12) = (!eight & !four, !eight & four, eight & !four, eight & four);
        Self {
            minus: from_0 & !two & one,
            dot: from_0 & two & !one,
            backslash: from_0 & two & one,
            zero: from_4 & !two & !one,
            digit: from_4 & !two,
            quote: from_4 & two & !one,
            control: (from_4 & two & one) | (from_8 & !two & one),
            space: from_8 & !two,
            colon: from_8 & two & !one,
            comma: from_8 & two & one,
            opening: from_12 & !two,
            square: from_12 & !one,
            closing: from_12 & two,
            delimiter: eight,
            first_of_key,
            last_but_one_of_key,
            last_of_key,
            short_escape,
        }
    }
}
