//! How deep each byte is, and whether each bracket is closed by its own kind.

use super::tokens::Tokens;
use crate::simd::bits::Bits;

/// Depths are counted in this many bits. Deeper text is left to the scanner.
const DEPTH_BITS: usize = 5;

#[derive(Default)]
pub(super) struct Nesting {
    depth_carries: [u64; DEPTH_BITS],
    array_carries: [u64; 1 << DEPTH_BITS],
}

/// The number of open brackets at each byte, that one included, a bit at a time.
pub(super) struct Depths {
    pub bits: [Bits; DEPTH_BITS],
    /// How many of them are not all zero.
    used: usize,
}

impl Depths {
    #[inline(always)]
    pub fn equal(&self, depth: usize) -> Bits {
        let mut equal = self.bits[0] ^ self.bits[0].filled(depth & 1 == 0);
        for (at, bit) in self.bits[..self.used].iter().enumerate().skip(1) {
            equal = equal & (*bit ^ bit.filled((depth >> at) & 1 == 0));
        }
        equal & equal.filled(depth >> self.used == 0)
    }
}

impl Nesting {
    /// Counts as on paper: a bit flips where the one below it carries or borrows.
    #[inline(always)]
    pub fn depths(&mut self, tokens: &Tokens, faults: &mut Bits) -> Depths {
        let mut flips = tokens.opening | tokens.closing;
        let mut depths = Depths { bits: [flips.filled(false); DEPTH_BITS], used: 0 };
        while depths.used < DEPTH_BITS {
            let bit = flips.between(&mut self.depth_carries[depths.used]);
            flips = flips & (bit ^ tokens.opening);
            depths.bits[depths.used] = bit;
            depths.used += 1;
            if !flips.any() && self.depth_carries[depths.used..].iter().all(|carry| *carry == 0) {
                return depths;
            }
        }
        *faults |= flips;
        depths
    }

    /// The bytes whose innermost container is an array. `inside` is all that is in a record.
    #[inline(always)]
    pub fn arrays(&mut self, tokens: &Tokens, depths: &Depths, inside: Bits, faults: &mut Bits) -> Bits {
        let mut arrays = inside.filled(false);
        if !tokens.square.any() && self.array_carries.iter().fold(0, |any, carry| any | carry) == 0 {
            return arrays;
        }
        let (mut deeper, mut closed) = (inside & !depths.equal(1), arrays);
        for (depth, carry) in self.array_carries.iter_mut().enumerate().skip(2) {
            if *carry == 0 && !deeper.any() {
                break;
            }
            let here = depths.equal(depth);
            let moved = (tokens.square & tokens.opening & here).plus(deeper, carry);
            closed |= moved & !deeper;
            arrays |= here & !moved;
            deeper = deeper & !here;
        }
        *faults |= closed ^ (tokens.square & tokens.closing);
        arrays
    }
}
