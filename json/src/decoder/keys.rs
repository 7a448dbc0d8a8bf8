//! Tells which field a key names: by guessing from the order last seen, or else by a hash.

use hashbrown::HashMap;

use crate::scanner::Scanner;

/// The longest `"key":` that is compared in one step.
const WIDTH: usize = 32;

pub(crate) struct Keys {
    /// One for each field, then one for the start of the object.
    entries: Vec<Entry>,
    positions: HashMap<Box<str>, usize>,
    /// The same for the short names, as [`Scanner::short_string`] gives them.
    short_positions: HashMap<u128, usize>,
}

struct Entry {
    /// `"name":`, and a mask with its bytes set.
    text: [u8; WIDTH],
    mask: [u8; WIDTH],
    length: usize,
    /// The field that came after this one last time.
    successor: usize,
}

impl Entry {
    fn new(name: Option<&str>, successor: usize) -> Self {
        let is_plain = |name: &&str| !name.contains(|c: char| c < ' ' || c == '"' || c == '\\');
        let written =
            name.filter(is_plain).map(|name| format!("\"{name}\":")).filter(|text| text.len() <= WIDTH);
        // No text has this byte, so such a key is always looked up.
        let written = written.as_ref().map_or(&[0xFF][..], String::as_bytes);
        let (mut text, mut mask) = ([0; WIDTH], [0; WIDTH]);
        text[..written.len()].copy_from_slice(written);
        mask[..written.len()].fill(0xFF);
        Self { text, mask, length: written.len(), successor }
    }
}

impl Keys {
    pub fn new(names: &[String]) -> Self {
        let entries = names.iter().zip(1..).map(|(name, next)| Entry::new(Some(name), next));
        let short = |(name, at): (&String, usize)| {
            let mut bytes = [0; 16];
            bytes.get_mut(..name.len()).filter(|_| !name.contains('\0'))?.copy_from_slice(name.as_bytes());
            Some((u128::from_le_bytes(bytes), at))
        };
        Self {
            short_positions: names.iter().zip(0..).filter_map(short).collect(),
            entries: entries.chain([Entry::new(None, 0)]).collect(),
            positions: names.iter().map(|name| name.as_str().into()).zip(0..).collect(),
        }
    }

    /// What stands for the previous field at the start of an object.
    #[inline(always)]
    pub fn start(&self) -> usize {
        self.entries.len() - 1
    }

    /// Reads a key and its colon, if it is a field's and can be told quickly.
    #[inline(always)]
    pub fn take(&mut self, previous: usize, scanner: &mut Scanner) -> Option<usize> {
        if let Some(likely) = self.take_likely(previous, scanner) {
            return Some(likely);
        }
        let mut ahead = scanner.clone();
        let at = *self.short_positions.get(&ahead.short_string()?).filter(|_| ahead.take(b':'))?;
        *scanner = ahead;
        self.learn(previous, at);
        Some(at)
    }

    /// Tries the key that followed `previous` last time.
    #[inline(always)]
    fn take_likely(&self, previous: usize, scanner: &mut Scanner) -> Option<usize> {
        let likely = self.entries[previous].successor;
        let entry = &self.entries[likely];
        scanner.next_byte();
        let ahead = scanner.ahead::<WIDTH>()?;
        let half = |bytes: &[u8; WIDTH], at: usize| u128::from_ne_bytes(bytes.as_chunks().0[at]);
        let differences = |at| (half(ahead, at) ^ half(&entry.text, at)) & half(&entry.mask, at);
        if differences(0) != 0 || (entry.length > WIDTH / 2 && differences(1) != 0) {
            return None;
        }
        scanner.advance(entry.length);
        Some(likely)
    }

    #[inline]
    pub fn position(&self, key: &str) -> Option<usize> {
        self.positions.get(key).copied()
    }

    #[inline(always)]
    pub fn learn(&mut self, previous: usize, next: usize) {
        self.entries[previous].successor = next;
    }
}
