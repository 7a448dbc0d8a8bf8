//! A list of encoded values in one allocation, since a query may have millions of small groups.

use punchline_udf::fields_are_state;

/// Each value follows its length. Arrow's offsets keep a value under 4 GB.
#[derive(Default, Clone)]
pub struct Values {
    bytes: Vec<u8>,
    count: u64,
}

fields_are_state!(Values { bytes, count });

impl Values {
    pub fn len(&self) -> usize {
        self.count as usize
    }

    /// Gives the value's place, for [`Self::at`].
    #[inline]
    pub fn push(&mut self, value: &[u8]) -> usize {
        let place = self.bytes.len();
        self.bytes.reserve(size_of::<u32>() + value.len());
        self.bytes.extend_from_slice(&(value.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(value);
        self.count += 1;
        place
    }

    pub fn append(&mut self, later: Self) {
        if self.count == 0 {
            *self = later;
        } else {
            self.bytes.extend(later.bytes);
            self.count += later.count;
        }
    }

    #[inline]
    pub fn at(&self, place: usize) -> Option<&[u8]> {
        let (length, rest) = self.bytes.get(place..)?.split_first_chunk()?;
        rest.get(..u32::from_le_bytes(*length) as usize)
    }

    /// Each value after its place.
    pub fn placed(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let (place, value) = (next, self.at(next)?);
            next += size_of::<u32>() + value.len();
            Some((place, value))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.placed().map(|(_, value)| value)
    }
}
