//! Turns masks into a list of the positions of their bits.
//!
//! SAFETY: as in `bits`, each function that uses vector instructions is given proof that they exist.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::bits::{Avx512, Bits, TILE, sequence};

const PLACES: __m512i = sequence(0, 1, 0);

/// Few bytes of a mask have any bit, so only those are kept, with their places.
#[derive(Default)]
pub(crate) struct Positions {
    bytes: Vec<u8>,
    places: Vec<u16>,
    /// How many bytes of masks have been seen.
    seen: usize,
    list: Vec<u32>,
}

impl Positions {
    /// The longest text, whose places fit in 16 bits.
    pub const MOST_BYTES: usize = (8 << u16::BITS) - TILE;

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.places.clear();
        self.seen = 0;
    }

    /// Adds a tile without bits.
    #[inline(always)]
    pub fn skip(&mut self) {
        self.seen += TILE / 8;
    }

    /// Adds the next tile.
    #[inline(always)]
    pub fn push(&mut self, bits: Bits) {
        self.bytes.reserve(TILE / 8);
        self.places.reserve(TILE / 8);
        let (bytes, places, mut length) =
            (self.bytes.as_mut_ptr(), self.places.as_mut_ptr(), self.bytes.len());
        // SAFETY: each register writes 64 items from `length`, and adds at most 64 to it.
        unsafe {
            for register in bits.0 {
                let (kept, start) =
                    (_mm512_test_epi8_mask(register, register), _mm512_set1_epi16(self.seen as i16));
                _mm512_storeu_si512(bytes.add(length).cast(), _mm512_maskz_compress_epi8(kept, register));
                let halves = transmute::<__m512i, [__m256i; 2]>(_mm512_maskz_compress_epi8(kept, PLACES));
                for (half, at) in halves.into_iter().zip([0, 32]) {
                    _mm512_storeu_si512(
                        places.add(length + at).cast(),
                        _mm512_add_epi16(start, _mm512_cvtepu8_epi16(half)),
                    );
                }
                length += kept.count_ones() as usize;
                self.seen += 64;
            }
            self.bytes.set_len(length);
            self.places.set_len(length);
        }
    }

    /// Lists the position of each bit, for [`Self::list`].
    #[inline(always)]
    pub fn finish(&mut self, _: Avx512) {
        let padded = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(padded, 0);
        self.places.resize(padded, 0);
        self.list.clear();
        self.list.reserve(8 * padded);
        let (out, mut length) = (self.list.as_mut_ptr(), 0);
        // SAFETY: each word writes at most 64 items from `length`, and adds no more than it wrote.
        unsafe {
            for (word, places) in self.bytes.as_chunks().0.iter().zip(self.places.as_chunks().0) {
                let word = u64::from_le_bytes(*word);
                let places =
                    _mm256_slli_epi32::<3>(_mm256_cvtepu16_epi32(transmute::<[u16; 8], __m128i>(*places)));
                let (mut bits, mut at) = (_mm512_maskz_compress_epi8(word, PLACES), length);
                length += word.count_ones() as usize;
                loop {
                    let some = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(bits));
                    let bytes = _mm512_permutexvar_epi32(
                        _mm512_srli_epi32::<3>(some),
                        _mm512_zextsi256_si512(places),
                    );
                    let positions = _mm512_or_si512(bytes, _mm512_and_si512(some, _mm512_set1_epi32(7)));
                    _mm512_storeu_si512(out.add(at).cast(), positions);
                    at += 16;
                    if at >= length {
                        break;
                    }
                    bits = _mm512_alignr_epi32::<4>(bits, bits);
                }
            }
            self.list.set_len(length);
        }
    }

    #[inline(always)]
    pub fn list(&self) -> &[u32] {
        &self.list
    }
}
