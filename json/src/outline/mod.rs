//! Checks a block of records and finds the keys worth a look, hundreds of bytes at a step.
//!
//! Each class of byte is a mask, and each rule of JSON's grammar a few operations on masks, so what
//! nobody reads is never visited. It only ever says yes: text that it does not vouch for, whether wrong
//! or just unusual, is left to the [`Scanner`](crate::Scanner), which also words the error.

mod classes;
mod keys;
mod nesting;
mod tokens;

use classes::{Classes, Table};
use keys::Keys;
pub(crate) use keys::MOST_LEVELS;
use nesting::Nesting;
use tokens::{Lexer, is_bare_value, is_long_escape};

use crate::simd::bits::{Avx512, Bits, TILE, WORDS};
use crate::simd::positions::Positions;
use crate::simd::stops::Stops;

/// The structure of one block. Its buffers serve the next.
pub(crate) struct Outline {
    table: Table,
    /// How deep the deepest wanted key is.
    levels: usize,
    pub stops: Stops,
    /// How many start in the text.
    pub records: usize,
    /// The brace that opens each record, and the closing quote of each key that may be wanted. The key of
    /// every object around such a key is there too.
    marks: Positions,
    /// For each tile, the bits of each marked key's depth.
    depths: Vec<[[u64; WORDS]; 3]>,
    /// The byte after each value, such as `true` or `1e9`, that masks do not check.
    unusual_ends: Positions,
    long_escapes: Positions,
}

impl Outline {
    pub fn new(wanted: &[&str], levels: usize) -> Self {
        let (marks, unusual_ends, long_escapes) = Default::default();
        let (stops, depths) = Default::default();
        Self {
            table: Table::new(wanted),
            levels,
            records: 0,
            stops,
            marks,
            depths,
            unusual_ends,
            long_escapes,
        }
    }

    /// Outlines `text`, if it is objects of standard JSON and no key has an escape. The last may be cut
    /// between tokens: tells whether it is whole.
    #[inline(always)]
    pub fn draw(&mut self, cpu: Avx512, text: &str) -> Option<bool> {
        self.records = 0;
        self.stops.clear();
        self.depths.clear();
        for positions in [&mut self.marks, &mut self.unusual_ends, &mut self.long_escapes] {
            positions.clear();
        }
        let (mut lexer, mut nesting, mut keys) = (Lexer::default(), Nesting::default(), Keys::default());
        let (tiles, rest) = text.as_bytes().as_chunks::<TILE>();
        let mut last = [b' '; TILE];
        last[..rest.len()].copy_from_slice(rest);
        let (mut faults, mut is_whole) = (cpu.bits([0; WORDS]), true);
        for tile in tiles.iter().chain([&last]) {
            let classes = Classes::of(cpu, tile, &self.table);
            self.stops.extend((classes.quote | classes.backslash).words());
            let tokens = lexer.tokens(&classes, &mut self.long_escapes, &mut self.unusual_ends, &mut faults);
            let depths = nesting.depths(&tokens, &mut faults);
            let inside = !depths.equal(0);
            let records = tokens.opening & depths.equal(1);
            faults |= !(inside | tokens.space | tokens.closing)
                | (records & tokens.square)
                | (tokens.opening_after_value & !records);
            let arrays = nesting.arrays(&tokens, &depths, inside, &mut faults);
            let likely = keys.likely(&classes, &tokens, arrays, &mut faults);
            let marked = keys.within_likely(likely, &tokens, &depths, inside, self.levels);
            self.records += records.words().iter().map(|word| word.count_ones() as usize).sum::<usize>();
            self.marks.push(marked | records);
            let depth = |bit: Bits| (bit & marked).words();
            self.depths.push([depth(depths.bits[0]), depth(depths.bits[1]), depth(depths.bits[2])]);
            is_whole = inside.words()[WORDS - 1] >> 63 == 0;
        }
        self.stops.extend([u64::MAX; 2]);
        for positions in [&mut self.marks, &mut self.unusual_ends, &mut self.long_escapes] {
            positions.finish(cpu);
        }
        let are_values = self.unusual_ends.list().iter().all(|end| is_bare_value(text, *end as usize));
        let are_escapes = self.long_escapes.list().iter().all(|at| is_long_escape(text, *at as usize));
        (!faults.any() && are_values && are_escapes).then_some(is_whole)
    }

    /// Where each record starts, with a depth of zero, and where each likely key ends, with its depth.
    #[inline(always)]
    pub fn marks(&self) -> impl ExactSizeIterator<Item = (usize, usize)> {
        let depths = &self.depths[..];
        self.marks.list().iter().map(
            #[inline(always)]
            move |at| {
                let at = *at as usize;
                let bit = |words: &[u64; WORDS]| (words[at / 64 % WORDS] >> (at % 64)) as usize & 1;
                let [ones, twos, fours] = &depths[at / TILE];
                (at, bit(ones) + 2 * bit(twos) + 4 * bit(fours))
            },
        )
    }
}
