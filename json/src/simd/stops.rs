//! Finds, with vector instructions, every byte at which a reader of text must stop and look.

/// One bit for each byte of a text. With it, stepping over a string costs the same whatever its length.
#[derive(Debug, Default)]
pub struct Stops(Vec<[u8; 8]>);

impl Stops {
    /// Marks each control character of `text`, each of `bytes`, and the end.
    pub fn mark(&mut self, text: &[u8], bytes: [u8; 3]) {
        let (chunks, rest) = text.as_chunks::<64>();
        // Zeros are control characters, so they mark the end.
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        self.0.clear();
        mark_chunks(chunks, bytes, &mut self.0);
        mark_chunks(&[last, [0; 64]], bytes, &mut self.0);
    }

    /// The first stop at or after `at`, which is at most the length of the text.
    #[inline(always)]
    pub fn next(&self, at: usize) -> usize {
        next_stop(self.bits(), at).unwrap_or(at)
    }

    /// The stops at or after `at`. Where they are close together, this is faster than asking for each.
    #[inline(always)]
    pub fn from(&self, at: usize) -> impl Iterator<Item = usize> {
        let mut index = at / 64;
        let mut word =
            self.0.get(index).map_or(0, |word| u64::from_le_bytes(*word) >> (at % 64) << (at % 64));
        std::iter::from_fn(move || {
            while word == 0 {
                index += 1;
                word = u64::from_le_bytes(*self.0.get(index)?);
            }
            let stop = index * 64 + word.trailing_zeros() as usize;
            word &= word - 1;
            Some(stop)
        })
    }

    #[cfg(target_arch = "x86_64")]
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Appends stops that were found elsewhere.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn extend<const N: usize>(&mut self, words: [u64; N]) {
        self.0.extend(words.map(u64::to_le_bytes));
    }

    #[inline(always)]
    pub(crate) fn bits(&self) -> &[u8] {
        self.0.as_flattened()
    }
}

#[inline(always)]
pub(crate) fn next_stop(bits: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let word = bits.get(at / 8..at / 8 + 8)?.first_chunk()?;
        let word = u64::from_le_bytes(*word) >> (at % 8);
        if word != 0 {
            return Some(at + word.trailing_zeros() as usize);
        }
        at += 56;
    }
}

fn mark_chunks(chunks: &[[u8; 64]], bytes: [u8; 3], out: &mut Vec<[u8; 8]>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2(chunks, bytes, out) };
    }
    portable(chunks, bytes, out)
}

/// The comparisons become the vector instructions that every processor of the target has.
fn portable(chunks: &[[u8; 64]], [a, b, c]: [u8; 3], out: &mut Vec<[u8; 8]>) {
    // Moves the low bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    out.extend(chunks.iter().map(|chunk| {
        let flags = chunk.map(|byte| u8::from((byte == a) | (byte == b) | (byte == c) | (byte < 0x20)));
        std::array::from_fn(|at| {
            (u64::from_le_bytes(flags.as_chunks().0[at]).wrapping_mul(GATHER) >> 56) as u8
        })
    }));
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2(chunks: &[[u8; 64]], bytes: [u8; 3], out: &mut Vec<[u8; 8]>) {
    use std::arch::x86_64::*;
    let [a, b, c, control] = [bytes[0], bytes[1], bytes[2], 0x1F].map(|byte| _mm256_set1_epi8(byte as i8));
    let start = out.len();
    out.resize(start + chunks.len(), [0; 8]);
    let halves = chunks.as_flattened().as_chunks::<32>().0;
    for (half, bits) in halves.iter().zip(out[start..].as_flattened_mut().as_chunks_mut().0) {
        // SAFETY: `half` is 32 bytes long, and the load needs no alignment.
        let text = unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
        let is_control = _mm256_cmpeq_epi8(_mm256_min_epu8(text, control), text);
        let is_a_or_b = _mm256_or_si256(_mm256_cmpeq_epi8(text, a), _mm256_cmpeq_epi8(text, b));
        let is_stop = _mm256_or_si256(is_a_or_b, _mm256_or_si256(_mm256_cmpeq_epi8(text, c), is_control));
        *bits = _mm256_movemask_epi8(is_stop).to_le_bytes();
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn every_instruction_set_finds_the_same_stops_as_a_plain_search() {
        let mut random = StdRng::seed_from_u64(1);
        for length in 0..300 {
            let rarity = random.random_range(1..100);
            let byte = |_| if random.random_ratio(1, rarity) { random.random() } else { b'x' };
            let (text, bytes): (Vec<u8>, _) = ((0..length).map(byte).collect(), [b'"', b'\\', 0xC3]);
            let (mut stops, mut plain) = (Stops::default(), Vec::new());
            stops.mark(&text, bytes);
            portable(text.as_chunks().0, bytes, &mut plain);
            assert_eq!(stops.0[..plain.len()], plain);
            for at in 0..=length {
                let expected = (at..length).find(|at| text[*at] < 0x20 || bytes.contains(&text[*at]));
                assert_eq!(stops.next(at), expected.unwrap_or(length));
                assert_eq!(stops.from(at).next(), Some(stops.next(at)));
            }
        }
    }
}
