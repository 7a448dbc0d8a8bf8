//! Tells keys from other strings, and picks those that may be wanted.

use super::classes::Classes;
use super::nesting::Depths;
use super::tokens::{Successors, Tokens};
use crate::simd::bits::{Bits, Last};

/// How deep a wanted key may be.
pub(crate) const MOST_LEVELS: usize = 7;

#[derive(Default)]
pub(super) struct Keys {
    member_starts: Successors,
    after_keys: Successors,
    previous: [Last; 3],
    carries: [u64; 2],
    level_carries: [u64; MOST_LEVELS],
}

impl Keys {
    /// The closing quote of each key that starts and ends as a wanted one does. Keys, and nothing else,
    /// must come after `{` and an object's commas, and before colons.
    #[inline(always)]
    pub fn likely(&mut self, classes: &Classes, tokens: &Tokens, arrays: Bits, faults: &mut Bits) -> Bits {
        let before = (tokens.opening & !tokens.square) | (tokens.comma & !arrays);
        let starts = self.member_starts.of(before, tokens.space) & !tokens.closing;
        let moved = starts.plus(tokens.string, &mut self.carries[0]);
        let ends = moved & !tokens.string;
        *faults |= (starts & !tokens.string)
            | (self.after_keys.of(ends, tokens.space) ^ tokens.colon)
            | (classes.backslash & !moved);
        let good_starts = starts.shifted(&mut self.previous[0]) & classes.first_of_key;
        let good_ends = classes.last_but_one_of_key.shifted(&mut self.previous[1]) & classes.last_of_key;
        ends & good_starts.plus(tokens.string, &mut self.carries[1])
            & good_ends.shifted(&mut self.previous[2])
    }

    /// Those of `likely` that are at most `levels` deep, and only in the values of others.
    #[inline(always)]
    pub fn within_likely(
        &mut self,
        likely: Bits,
        tokens: &Tokens,
        depths: &Depths,
        inside: Bits,
        levels: usize,
    ) -> Bits {
        let mut here = depths.equal(1);
        let (mut deeper, mut keys) = (inside, likely & here);
        let mut kept = keys;
        for (depth, carry) in self.level_carries.iter_mut().enumerate().take(levels).skip(1) {
            deeper = deeper & !here;
            here = depths.equal(depth + 1);
            // From a key, a carry runs over its colon and on to the bracket that closes its value.
            keys = likely & here & !keys.plus(keys | tokens.colon | tokens.space | deeper, carry);
            kept |= keys;
        }
        kept
    }
}
