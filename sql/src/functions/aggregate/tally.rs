//! The distinct values of a group, for `DISTINCT`, `collect_set` and `mode`.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use punchline_udf::State;

use super::values::Values;

/// Up to this many values, looking at each is faster than hashing.
const FEW: usize = 8;

/// How often each encoded value was seen, in the order they were first seen.
#[derive(Default, Clone)]
pub struct Tally {
    values: Values,
    /// How often each was seen again. It stops at the last that was, so it is often empty.
    repeats: Vec<u64>,
    /// Made once there are more than a few values.
    index: Option<Box<Index>>,
}

#[derive(Default, Clone)]
struct Index {
    /// Each value's rank and place in [`Values`].
    table: HashTable<(usize, usize)>,
    hasher: DefaultHashBuilder,
}

impl Index {
    /// The rank of `value` if it is known. If not, it is noted as the next of `values`, and pushed there.
    #[inline]
    fn find_or_push(&mut self, values: &mut Values, value: &[u8]) -> Option<usize> {
        let hash = self.hasher.hash_one(Some(value));
        let known =
            self.table.find(hash, |(_, place)| values.at(*place) == Some(value)).map(|(rank, _)| *rank);
        if known.is_none() {
            let entry = (values.len(), values.push(value));
            self.table.insert_unique(hash, entry, |(_, place)| self.hasher.hash_one(values.at(*place)));
        }
        known
    }

    fn of(values: &Values) -> Self {
        let (mut table, hasher) = (HashTable::with_capacity(values.len()), DefaultHashBuilder::default());
        for (rank, (place, _)) in values.placed().enumerate() {
            let hash = |(_, place): &(usize, usize)| hasher.hash_one(values.at(*place));
            table.insert_unique(hash(&(rank, place)), (rank, place), hash);
        }
        Self { table, hasher }
    }
}

impl Tally {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn add(&mut self, value: &[u8]) {
        self.add_many(value, 1);
    }

    #[inline]
    fn add_many(&mut self, value: &[u8], count: u64) {
        let known = if self.len() > FEW {
            let index = self.index.get_or_insert_with(|| Box::new(Index::of(&self.values)));
            index.find_or_push(&mut self.values, value)
        } else {
            let known = self.values.iter().position(|other| other == value);
            if known.is_none() {
                self.values.push(value);
            }
            known
        };
        let (rank, repeats) = known.map_or((self.len() - 1, count - 1), |rank| (rank, count));
        if repeats > 0 {
            self.repeats.resize(self.repeats.len().max(rank + 1), 0);
            self.repeats[rank] += repeats;
        }
    }

    pub fn merge(&mut self, later: Self) {
        match self.len() {
            0 => *self = later,
            _ => later.iter().for_each(|(value, count)| self.add_many(value, count)),
        }
    }

    /// Each value with its count.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.values.iter().zip(self.repeats.iter().map(|repeats| repeats + 1).chain(std::iter::repeat(1)))
    }
}

impl State for Tally {
    fn write(&self, out: &mut Vec<u8>) {
        self.values.write(out);
        self.repeats.write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self { values: State::read(bytes)?, repeats: State::read(bytes)?, index: None })
    }

    fn heap_size(&self) -> usize {
        let index = self.index.as_ref().map_or(0, |index| index.table.allocation_size());
        self.values.heap_size() + self.repeats.heap_size() + index
    }
}
