//! Finds every network that holds an address.
//!
//! Two networks are either apart or one inside the other. So the addresses fall into stretches that each have
//! one innermost network, and the other networks of an address are a chain from that one outwards.

use std::cmp::Reverse;

use crate::functions::network::{Address, Network};

/// In place of a row, for no row.
const NONE: u32 = u32::MAX;

/// The networks of some rows, in groups that are searched apart.
pub struct Index {
    groups: Vec<(Stretches<u32>, Stretches<u128>)>,
    /// For each row, the next of its chain. Rows with the same network count as one inside the other.
    outer: Vec<u32>,
}

impl Index {
    /// `networks` has the group and the network of each row, or nothing for one that can match no address.
    pub fn new(groups: usize, networks: impl Iterator<Item = Option<(u32, Network)>>) -> Self {
        let (mut members, mut outer) = (vec![(vec![], vec![]); groups], vec![]);
        for (row, network) in (0..NONE).zip(networks) {
            outer.push(NONE);
            match network {
                Some((group, Network::V4(first, last))) => {
                    members[group as usize].0.push((first, Reverse(last), row))
                }
                Some((group, Network::V6(first, last))) => {
                    members[group as usize].1.push((first, Reverse(last), row))
                }
                None => {}
            }
        }
        let groups = members
            .into_iter()
            .map(|(v4, v6)| (Stretches::new(v4, &mut outer), Stretches::new(v6, &mut outer)));
        Self { groups: groups.collect(), outer }
    }

    /// Calls `visit` with each row of `group` that holds `address`. If it says no, the rest of its chain is skipped.
    #[inline]
    pub fn find(&self, group: u32, address: Address, mut visit: impl FnMut(u32) -> bool) {
        let (v4, v6) = &self.groups[group as usize];
        let mut follow = |mut row: u32| {
            while row != NONE && visit(row) {
                row = self.outer[row as usize];
            }
        };
        if let Some(bits) = address.v4() {
            follow(v4.innermost(bits));
        }
        if let Address::V6(bits) = address {
            follow(v6.innermost(bits));
        }
    }
}

trait Bits: Copy + Ord {
    fn successor(self) -> Option<Self>;
    /// How many bits the distance from `first` needs.
    fn span(self, first: Self) -> u32;
    /// The distance from `first`, without its `shift` lowest bits.
    fn bucket(self, first: Self, shift: u32) -> usize;
}

macro_rules! bits {
    ($($number:ty)*) => {$(
        impl Bits for $number {
            fn successor(self) -> Option<Self> {
                self.checked_add(1)
            }

            fn span(self, first: Self) -> u32 {
                Self::BITS - (self - first).leading_zeros()
            }

            #[inline]
            fn bucket(self, first: Self, shift: u32) -> usize {
                usize::try_from((self - first) >> shift).unwrap_or(usize::MAX)
            }
        }
    )*};
}
bits!(u32 u128);

struct Stretches<B> {
    /// The first address of each, in order, and its innermost network.
    all: Vec<(B, u32)>,
    /// For equal parts of the span of `all`, how many stretches start earlier. It leaves few to search.
    buckets: Vec<u32>,
    shift: u32,
}

impl<B: Bits> Stretches<B> {
    /// Links the rows of `networks` in `outer` too.
    fn new(mut networks: Vec<(B, Reverse<B>, u32)>, outer: &mut [u32]) -> Self {
        networks.sort_unstable();
        let mut all: Vec<(B, u32)> = vec![];
        let mut begin = |first: B, row: u32| {
            all.pop_if(|(earlier, _)| *earlier == first);
            all.push((first, row));
        };
        let mut open: Vec<(B, u32)> = vec![];
        for network in networks.into_iter().map(Some).chain([None]) {
            while let Some((last, row)) =
                open.pop_if(|(last, _)| network.is_none_or(|(first, ..)| *last < first))
            {
                last.successor().into_iter().for_each(|after| begin(after, outer[row as usize]));
            }
            if let Some((first, Reverse(last), row)) = network {
                outer[row as usize] = open.last().map_or(NONE, |(_, row)| *row);
                open.push((last, row));
                begin(first, row);
            }
        }
        let (Some(&(first, _)), Some(&(last, _))) = (all.first(), all.last()) else {
            return Self { all, buckets: vec![], shift: 0 };
        };
        let shift = last.span(first).saturating_sub(all.len().ilog2().max(1));
        let mut buckets = vec![];
        for (earlier, (start, _)) in (0..).zip(&all) {
            buckets.resize(start.bucket(first, shift) + 1, earlier);
        }
        buckets.push(all.len() as u32);
        Self { all, buckets, shift }
    }

    #[inline]
    fn innermost(&self, address: B) -> u32 {
        let Some((first, _)) = self.all.first().filter(|(first, _)| *first <= address) else { return NONE };
        let bucket = address.bucket(*first, self.shift).min(self.buckets.len() - 2);
        let (from, to) = (self.buckets[bucket] as usize, self.buckets[bucket + 1] as usize);
        self.all[from + self.all[from..to].partition_point(|(start, _)| *start <= address) - 1].1
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr};

    use rand::prelude::*;

    use super::*;

    /// Few bits vary, so that networks nest and touch both ends of the range.
    fn random_address(rng: &mut StdRng) -> (String, u32) {
        let (high, low): (u8, u8) = (rng.random_range(0..4), rng.random_range(0..4));
        let bits = (u128::from(high) << 126 | u128::from(low)) ^ if rng.random() { u128::MAX } else { 0 };
        let v4 = Ipv4Addr::from_bits((bits >> 96) as u32 & !3 | bits as u32 & 3);
        match rng.random_range(0..5) {
            0 | 1 => (v4.to_string(), 32),
            2 => (v4.to_ipv6_mapped().to_string(), 128),
            _ => (Ipv6Addr::from_bits(bits).to_string(), 128),
        }
    }

    #[test]
    fn it_finds_what_trying_every_network_does() {
        let mut rng = StdRng::seed_from_u64(1);
        for size in (0..300).map(|round| round % 40) {
            let networks = (0..size).map(|_| {
                let (address, bits) = random_address(&mut rng);
                let length = *[0, 1, 2, 8, bits - 2, bits - 1, bits, bits + 1].choose(&mut rng).unwrap();
                Some((rng.random_range(0..2), Network::parse(&format!("{address}/{length}"))?))
            });
            let networks: Vec<_> = networks.collect();
            let index = Index::new(2, networks.iter().copied());
            for _ in 0..40 {
                let address = Address::parse(&random_address(&mut rng).0).unwrap();
                let holds = |row: &u32| {
                    networks[*row as usize]
                        .is_some_and(|(group, network)| group == 1 && network.contains(address))
                };
                let mut found = vec![];
                index.find(1, address, |row| {
                    found.push(row);
                    true
                });
                found.sort_unstable();
                assert_eq!(found, (0..size).filter(holds).collect::<Vec<_>>(), "{address:?} in {networks:?}");
            }
        }
    }
}
