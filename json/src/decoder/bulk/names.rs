//! Tells a key by its last bytes, so that its start need not be found.

use super::MOST_FIELDS;

/// The keys that are looked for, at any depth.
pub(super) struct Names {
    /// By a hash of the last bytes of a key, the first name to try. The first of all matches any key.
    slots: [u8; 1024],
    /// Drops the bytes that the shortest key does not have.
    shift: u32,
    names: [Name; MOST_FIELDS],
}

/// A name after its opening quote.
#[derive(Default)]
struct Name {
    last_bytes: u128,
    mask: u128,
    earlier_bytes: Box<[u8]>,
    next: u8,
}

/// Zeros stand for those that a short text lacks.
#[inline(always)]
fn last_bytes(text: &[u8]) -> u128 {
    match text.last_chunk() {
        Some(bytes) => u128::from_le_bytes(*bytes),
        None => text.iter().fold(0, |bytes, byte| bytes >> 8 | u128::from(*byte) << 120),
    }
}

impl Names {
    pub fn new(wanted: &[&str]) -> Self {
        let shortest = wanted.iter().map(|name| name.len() + 1).fold(8, usize::min);
        let mut all = Self {
            slots: [0; 1024],
            shift: 64 - 8 * shortest as u32,
            names: std::array::from_fn(|_| Name::default()),
        };
        for (name, number) in wanted.iter().zip(1..) {
            let text = format!("\"{name}").into_bytes();
            let next = std::mem::replace(&mut all.slots[all.slot(last_bytes(&text))], number);
            all.names[usize::from(number)] = Name {
                last_bytes: last_bytes(&text),
                mask: last_bytes(&vec![0xFF; text.len()]),
                earlier_bytes: text[..text.len().saturating_sub(size_of::<u128>())].into(),
                next,
            };
        }
        all
    }

    #[inline(always)]
    fn slot(&self, last_bytes: u128) -> usize {
        (((last_bytes >> 64) as u64 >> self.shift).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize
    }

    /// Counting from one, the name of the key whose closing quote comes after `text`; or zero.
    #[inline(always)]
    pub fn find(&self, text: &[u8]) -> usize {
        let last = last_bytes(text);
        let mut number = usize::from(self.slots[self.slot(last)]) % MOST_FIELDS;
        loop {
            let name = &self.names[number];
            if last & name.mask == name.last_bytes
                && (name.earlier_bytes.is_empty()
                    || text[..text.len() - size_of::<u128>()].ends_with(&name.earlier_bytes))
            {
                return number;
            }
            number = usize::from(name.next) % MOST_FIELDS;
        }
    }
}
