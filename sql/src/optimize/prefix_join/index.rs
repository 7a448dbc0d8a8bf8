//! Finds every network that holds an address.
//!
//! Two networks are either apart or one inside the other. So the addresses fall into stretches that each have
//! one innermost network, and the other networks of an address are a chain from that one outwards.

use std::cmp::Reverse;
use std::ops::Range;

use hashbrown::HashMap;

use crate::functions::network::{Address, Network};

/// In place of a row, for no row.
const NONE: u32 = u32::MAX;
/// A bucket with more stretches than this is divided again.
const MOST_SEARCHED: usize = 8;

/// Where the chains of an address start, among the IPv4 and the IPv6 networks.
#[derive(Clone, Copy)]
pub struct Chains([u32; 2]);

impl Chains {
    pub const EMPTY: Self = Self([NONE; 2]);
}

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

    /// Finding the chains of a whole batch before following any lets the waits for memory overlap.
    #[inline]
    pub fn chains(&self, group: u32, address: Address) -> Chains {
        let (v4, v6) = &self.groups[group as usize];
        let among_v6 = if let Address::V6(bits) = address { v6.innermost(bits) } else { NONE };
        Chains([address.v4().map_or(NONE, |bits| v4.innermost(bits)), among_v6])
    }

    /// Calls `visit` with each row of `chains`. If it says no, the rest of that chain is skipped.
    #[inline]
    pub fn follow(&self, chains: Chains, mut visit: impl FnMut(u32) -> bool) {
        for mut row in chains.0 {
            while row != NONE && visit(row) {
                row = self.outer[row as usize];
            }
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
    /// The first address of each, in order.
    starts: Vec<B>,
    /// The innermost network before the first, and then that of each.
    rows: Vec<u32>,
    buckets: Option<Buckets<B>>,
}

/// Cuts the span of some stretches into equal parts, which leaves few to search.
struct Buckets<B> {
    first: B,
    shift: u32,
    /// For each part and for the end, how many of all the stretches start earlier.
    earlier: Vec<u32>,
    /// For the parts that are crowded, as networks cluster.
    finer: HashMap<usize, Buckets<B>>,
}

impl<B: Bits> Buckets<B> {
    /// For `range` of `starts`, unless that is short enough to search.
    fn new(starts: &[B], range: Range<usize>) -> Option<Self> {
        if range.len() <= MOST_SEARCHED {
            return None;
        }
        let (first, last) = (starts[range.start], starts[range.end - 1]);
        let shift = last.span(first).saturating_sub(range.len().ilog2());
        let mut earlier = vec![];
        for at in range.clone() {
            earlier.resize(starts[at].bucket(first, shift) + 1, at as u32);
        }
        earlier.push(range.end as u32);
        let parts = earlier.windows(2).map(|ends| Self::new(starts, ends[0] as usize..ends[1] as usize));
        let finer = parts.enumerate().filter_map(|(part, finer)| Some((part, finer?))).collect();
        Some(Self { first, shift, earlier, finer })
    }

    /// How many stretches surely start before `address`. At most [`MOST_SEARCHED`] more do.
    #[inline]
    fn before(&self, address: B) -> usize {
        let mut buckets = self;
        loop {
            let Self { first, shift, earlier, finer } = buckets;
            let part = address.max(*first).bucket(*first, *shift).min(earlier.len() - 2);
            let range = earlier[part] as usize..earlier[part + 1] as usize;
            if range.len() <= MOST_SEARCHED {
                return range.start;
            }
            buckets = &finer[&part];
        }
    }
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
        let starts: Vec<B> = all.iter().map(|(start, _)| *start).collect();
        let rows = [NONE].into_iter().chain(all.iter().map(|(_, row)| *row)).collect();
        Self { buckets: Buckets::new(&starts, 0..starts.len()), starts, rows }
    }

    /// It compares a fixed number of starts, since a branch on them would stall until they were fetched.
    #[inline]
    fn innermost(&self, address: B) -> u32 {
        let begun = |starts: &[B]| starts.iter().map(|start| usize::from(*start <= address)).sum::<usize>();
        let Some(buckets) = &self.buckets else { return self.rows[begun(&self.starts)] };
        let from = buckets.before(address).min(self.starts.len() - MOST_SEARCHED);
        self.rows[from + begun(&self.starts[from..from + MOST_SEARCHED])]
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr};

    use rand::prelude::*;

    use super::*;

    /// Few bits vary, so that networks nest and touch both ends of the range.
    fn random_address(rng: &mut StdRng) -> (String, u32) {
        let (high, low): (u8, u8) = (rng.random_range(0..4), rng.random_range(0..128));
        let bits = (u128::from(high) << 126 | u128::from(low)) ^ if rng.random() { u128::MAX } else { 0 };
        let v4 = Ipv4Addr::from_bits((bits >> 96) as u32 & !127 | bits as u32 & 127);
        match rng.random_range(0..5) {
            0 | 1 => (v4.to_string(), 32),
            2 => (v4.to_ipv6_mapped().to_string(), 128),
            _ => (Ipv6Addr::from_bits(bits).to_string(), 128),
        }
    }

    #[test]
    fn it_finds_what_trying_every_network_does() {
        let mut rng = StdRng::seed_from_u64(1);
        for size in (0..40).chain([300, 1000, 3000]) {
            let networks = (0..size).map(|_| {
                let (address, bits) = random_address(&mut rng);
                let length = *[0, 1, 2, 8, bits - 2, bits - 1, bits, bits + 1].choose(&mut rng).unwrap();
                Some((rng.random_range(0..2), Network::parse(&format!("{address}/{length}"))?))
            });
            let networks: Vec<_> = networks.collect();
            let index = Index::new(2, networks.iter().copied());
            for _ in 0..300 {
                let address = Address::parse(&random_address(&mut rng).0).unwrap();
                let holds = |row: &u32| {
                    networks[*row as usize]
                        .is_some_and(|(group, network)| group == 1 && network.contains(address))
                };
                let mut found = vec![];
                index.follow(index.chains(1, address), |row| {
                    found.push(row);
                    true
                });
                found.sort_unstable();
                assert_eq!(found, (0..size).filter(holds).collect::<Vec<_>>(), "{address:?} in {networks:?}");
            }
        }
    }
}
