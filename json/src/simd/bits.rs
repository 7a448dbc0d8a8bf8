//! One bit for each byte of a stretch of text, in AVX-512 registers.
//!
//! SAFETY, for the whole file: a [`Bits`] comes only from an [`Avx512`] or another `Bits`, and an
//! `Avx512` only from [`Avx512::detect`], once it has seen that the processor has these instructions.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::{BitAnd, BitOr, BitOrAssign, BitXor, Not};

/// With one register, each step would wait for the one before.
const REGISTERS: usize = 2;
/// How many bytes of text a [`Bits`] describes.
pub(crate) const TILE: usize = 512 * REGISTERS;
pub(crate) const WORDS: usize = TILE / 64;

/// Proof that the processor has the instructions used here.
#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

/// Bit 0 stands for the first byte, so shifts and carries run forward through the text.
#[derive(Clone, Copy)]
pub(crate) struct Bits(pub(super) [__m512i; REGISTERS]);

/// An array with `$value` for each register. Unlike a closure, this is sure to be inlined.
macro_rules! each {
    (|$at:ident| $value:expr) => {{
        let mut values = unsafe { [std::mem::zeroed(); REGISTERS] };
        for $at in 0..REGISTERS {
            values[$at] = unsafe { $value };
        }
        values
    }};
}

/// The bytes `first`, `first + step` and so on, each with the bits of `flip` inverted.
pub(super) const fn sequence(first: u8, step: u8, flip: u8) -> __m512i {
    let (mut bytes, mut at) = ([0; 64], 0);
    while at < bytes.len() {
        bytes[at] = (first + step * at as u8) ^ flip;
        at += 1;
    }
    unsafe { transmute(bytes) }
}

const ONES: __m512i = sequence(0, 0, u8::MAX);

/// What [`Bits::shifted`] keeps from one tile for the next.
#[derive(Clone, Copy)]
pub(crate) struct Last(__m512i);

impl Default for Last {
    fn default() -> Self {
        Self(const { sequence(0, 0, 0) })
    }
}

impl Avx512 {
    pub fn detect() -> Option<Self> {
        macro_rules! has {
            ($($feature:tt)*) => { true $(&& is_x86_feature_detected!($feature))* };
        }
        has!("avx512bw" "avx512dq" "avx512vbmi" "avx512vbmi2" "avx512vpopcntdq" "gfni" "vpclmulqdq" "bmi1" "bmi2" "lzcnt" "popcnt")
            .then_some(Self(()))
    }

    /// Compiles `job` with these instructions, as far as it and what it calls are inlined.
    #[inline(always)]
    pub fn run<T>(self, job: impl FnOnce() -> T) -> T {
        #[target_feature(
            enable = "avx512bw,avx512dq,avx512vbmi,avx512vbmi2,avx512vpopcntdq,gfni,vpclmulqdq,bmi1,bmi2,lzcnt,popcnt"
        )]
        fn run<T>(job: impl FnOnce() -> T) -> T {
            job()
        }
        unsafe { run(job) }
    }

    #[inline(always)]
    pub fn bits(self, words: [u64; WORDS]) -> Bits {
        Bits(unsafe { transmute::<[u64; WORDS], [__m512i; REGISTERS]>(words) })
    }

    /// Looks each byte up in `table`, whose last entry serves all from 127 on, and gives bit 0 of all
    /// the entries, then bit 1, and so on.
    #[inline(always)]
    pub fn planes(self, text: &[u8; TILE], table: &[u8; 128]) -> [Bits; 8] {
        const BACKWARDS: __m512i = sequence(0, 1, 7);
        const EVEN: __m512i = sequence(0, 2, 0);
        const ODD: __m512i = sequence(1, 2, 0);
        let mut planes = [self.bits([0; WORDS]); 8];
        for (register, text) in text.as_chunks::<512>().0.iter().enumerate() {
            unsafe {
                let [low, high] = transmute::<[u8; 128], [__m512i; 2]>(*table);
                let mut rows = transmute::<[u8; 512], [__m512i; 8]>(*text);
                for row in &mut rows {
                    let entries =
                        _mm512_permutex2var_epi8(low, _mm512_min_epu8(*row, _mm512_set1_epi8(127)), high);
                    // Transposes each eight bytes as a matrix of bits, which leaves a byte for each plane.
                    let identity = _mm512_set1_epi64(0x8040_2010_0804_0201_u64 as i64);
                    *row =
                        _mm512_gf2p8affine_epi64_epi8::<0>(identity, _mm512_shuffle_epi8(entries, BACKWARDS));
                }
                // Parting even bytes from odd ones, three times, brings every eighth byte together.
                for _ in 0..3 {
                    let pairs = rows;
                    for at in 0..4 {
                        rows[at] = _mm512_permutex2var_epi8(pairs[2 * at], EVEN, pairs[2 * at + 1]);
                        rows[at + 4] = _mm512_permutex2var_epi8(pairs[2 * at], ODD, pairs[2 * at + 1]);
                    }
                }
                for (plane, row) in planes.iter_mut().zip(rows) {
                    plane.0[register] = row;
                }
            }
        }
        planes
    }
}

/// One bit for each word of a tile.
#[inline(always)]
fn joined(flags: [u8; REGISTERS]) -> u64 {
    u16::from_le_bytes(flags).into()
}

impl Bits {
    #[inline(always)]
    pub fn words(self) -> [u64; WORDS] {
        unsafe { transmute(self.0) }
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        joined(each!(|at| _mm512_test_epi64_mask(self.0[at], self.0[at]))) != 0
    }

    /// The mask with `word` in each place.
    #[inline(always)]
    pub fn repeating(self, word: u64) -> Self {
        Self([unsafe { _mm512_set1_epi64(word as i64) }; REGISTERS])
    }

    #[inline(always)]
    pub fn filled(self, bit: bool) -> Self {
        self.repeating(u64::from(bit).wrapping_neg())
    }

    /// Each bit moved to the next byte. `last` is the last word of the tile before, and becomes this one's.
    #[inline(always)]
    pub fn shifted(self, last: &mut Last) -> Self {
        let last = std::mem::replace(&mut last.0, self.0[REGISTERS - 1]);
        Self(each!(|at| {
            let before = if at == 0 { last } else { self.0[at - 1] };
            _mm512_shldi_epi64::<1>(self.0[at], _mm512_alignr_epi64::<7>(self.0[at], before))
        }))
    }

    /// The sum of two long numbers. It moves a bit of `self` past the run of `other` that it is in.
    #[inline(always)]
    pub fn plus(self, other: Self, carry: &mut u64) -> Self {
        let sums: [__m512i; REGISTERS] = each!(|at| _mm512_add_epi64(self.0[at], other.0[at]));
        let overflows = joined(each!(|at| _mm512_cmplt_epu64_mask(sums[at], self.0[at])));
        let passes_on = joined(each!(|at| _mm512_cmpeq_epi64_mask(sums[at], ONES)));
        let carries = (2 * overflows + *carry + passes_on) ^ passes_on;
        *carry = carries >> WORDS;
        Self(each!(|at| _mm512_mask_sub_epi64(sums[at], (carries >> (8 * at)) as u8, sums[at], ONES)))
    }

    /// Set from each odd-numbered bit of `self` up to, and without, the next.
    #[inline(always)]
    pub fn between(self, carry: &mut u64) -> Self {
        // Multiplying by all ones, without carries, gives each bit the parity of those up to it.
        let bits: [__m512i; REGISTERS] = each!(|at| _mm512_unpacklo_epi64(
            _mm512_clmulepi64_epi128::<0>(self.0[at], ONES),
            _mm512_clmulepi64_epi128::<1>(self.0[at], ONES)
        ));
        let mut flips = 2 * joined(each!(|at| _mm512_movepi64_mask(bits[at])));
        for distance in [1, 2, 4, 8, 16] {
            flips ^= flips << distance;
        }
        flips ^= carry.wrapping_neg();
        *carry = (flips >> WORDS) & 1;
        Self(each!(|at| _mm512_mask_xor_epi64(bits[at], (flips >> (8 * at)) as u8, bits[at], ONES)))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl $trait for Bits {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each!(|at| $instruction(self.0[at], other.0[at])))
            }
        }
    };
}

operator!(BitAnd, bitand, _mm512_and_si512);
operator!(BitOr, bitor, _mm512_or_si512);
operator!(BitXor, bitxor, _mm512_xor_si512);

impl Not for Bits {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self([ONES; REGISTERS])
    }
}

impl BitOrAssign for Bits {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
