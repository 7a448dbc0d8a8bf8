//! Addresses and networks, read from text.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Address {
    V4(u32),
    V6(u128),
}

impl Address {
    /// The zone of an IPv6 address, as in `fe80::1%eth0`, is ignored.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        match dotted(text.as_bytes()) {
            Some(bits) => Some(Self::V4(bits)),
            None => hexadecimal(text.as_bytes()).or_else(|| any_v6(text)).map(Self::V6),
        }
    }

    /// A server that listens on both families logs an IPv4 client as `::ffff:1.2.3.4`, which is both.
    #[inline]
    pub fn v4(self) -> Option<u32> {
        match self {
            Self::V4(bits) => Some(bits),
            Self::V6(bits) => Ipv6Addr::from_bits(bits).to_ipv4_mapped().map(Ipv4Addr::to_bits),
        }
    }
}

impl From<Address> for IpAddr {
    fn from(address: Address) -> Self {
        match address {
            Address::V4(bits) => Ipv4Addr::from_bits(bits).into(),
            Address::V6(bits) => Ipv6Addr::from_bits(bits).to_canonical(),
        }
    }
}

/// What `Ipv4Addr` reads, in a fraction of its time: parsing is most of a join on networks. It has no branch
/// on the length of a number, which no processor could foresee.
#[inline]
fn dotted(text: &[u8]) -> Option<u32> {
    let (mut address, mut end, mut is_valid) = (0, 0, true);
    for part in 0..4 {
        let start = if part == 0 { 0 } else { end + 1 };
        is_valid &= part == 0 || text.get(end) == Some(&b'.');
        let digit =
            |at: usize| u32::from(text.get(start + at).map_or(u8::MAX, |byte| byte.wrapping_sub(b'0')));
        let (a, b, c) = (digit(0), digit(1), digit(2));
        let (has_two, has_three) = (b < 10, (b < 10) & (c < 10));
        let two = std::hint::select_unpredictable(has_two, a * 10 + b, a);
        let value = std::hint::select_unpredictable(has_three, two * 10 + c, two);
        is_valid &= (a < 10) & (value < 256) & !(has_two & (a == 0));
        (address, end) = (address << 8 | value, start + 1 + usize::from(has_two) + usize::from(has_three));
    }
    (is_valid && end == text.len()).then_some(address)
}

/// The same for an IPv6 address that has only hexadecimal digits and colons.
fn hexadecimal(text: &[u8]) -> Option<u128> {
    const NO_DIGIT: u8 = 16;
    const DIGITS: [u8; 256] = {
        let (mut table, mut byte) = ([NO_DIGIT; 256], 0);
        while byte < 256 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                table[byte] = digit as u8;
            }
            byte += 1;
        }
        table
    };
    // `head` is what came before the `::`, in its final place.
    let (mut head, mut tail, mut groups, mut rest) = (None, 0u128, 0, text);
    loop {
        match rest {
            [b':', b':', after @ ..] if head.is_none() => {
                (head, tail, rest) = (Some(tail.unbounded_shl(128 - 16 * groups)), 0, after);
                if rest.is_empty() {
                    break;
                }
            }
            [b':', after @ ..] if groups > 0 => rest = after,
            [] => break,
            _ if groups > 0 => return None,
            _ => {}
        }
        let digits =
            rest.iter().take(4).map(|byte| DIGITS[*byte as usize]).take_while(|digit| *digit < NO_DIGIT);
        let (group, length) =
            digits.fold((0u16, 0), |(group, length), digit| (group << 4 | u16::from(digit), length + 1));
        if length == 0 || groups == 8 {
            return None;
        }
        (tail, groups, rest) = (tail << 16 | u128::from(group), groups + 1, &rest[length..]);
    }
    (head.is_some() == (groups < 8)).then(|| head.unwrap_or(0) | tail)
}

fn any_v6(text: &str) -> Option<u128> {
    let bare = text.split_once('%').filter(|(_, zone)| !zone.is_empty()).map_or(text, |(bare, _)| bare);
    Some(bare.parse::<Ipv6Addr>().ok()?.to_bits())
}

/// Its first and last addresses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Network {
    V4(u32, u32),
    V6(u128, u128),
}

impl Network {
    /// `10.0.0.0/8`, `10.0.0.0/255.0.0.0`, or one address. Bits past the prefix are ignored.
    pub fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
        let length = |bits: u32| match prefix {
            None => Some(bits),
            Some(digits) => digits.parse().ok().filter(|length| *length <= bits && !digits.starts_with('+')),
        };
        Some(match Address::parse(address)? {
            Address::V4(bits) => {
                let mask =
                    || dotted(prefix?.as_bytes()).filter(|mask| mask.leading_ones() == mask.count_ones());
                let hosts = u32::MAX.unbounded_shr(length(32).or_else(|| mask().map(u32::count_ones))?);
                Self::V4(bits & !hosts, bits | hosts)
            }
            Address::V6(bits) => {
                let hosts = u128::MAX.unbounded_shr(length(128)?);
                Self::V6(bits & !hosts, bits | hosts)
            }
        })
    }

    #[inline]
    pub fn contains(self, address: Address) -> bool {
        match (self, address) {
            (Self::V4(first, last), _) => address.v4().is_some_and(|bits| (first..=last).contains(&bits)),
            (Self::V6(first, last), Address::V6(bits)) => (first..=last).contains(&bits),
            (Self::V6(..), Address::V4(_)) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn hexadecimal_reads_what_the_standard_library_does() {
        let mut rng = StdRng::seed_from_u64(1);
        let parts = ["0", "a", "1F", "db8", "2001", "ffff", "0000", "", "", "00001", "g"];
        for _ in 0..50_000 {
            let parts: Vec<_> =
                (0..rng.random_range(1..11)).map(|_| *parts.choose(&mut rng).unwrap()).collect();
            let text = parts.join(":");
            assert_eq!(hexadecimal(text.as_bytes()), text.parse().ok().map(Ipv6Addr::to_bits), "{text}");
        }
    }

    #[test]
    fn dotted_reads_what_the_standard_library_does() {
        let mut rng = StdRng::seed_from_u64(1);
        let parts = [
            "0", "7", "10", "99", "100", "255", "1", "25", "256", "999", "00", "01", "1000", "", "a", "1 ",
            "é",
        ];
        for _ in 0..50_000 {
            let count = *[3, 4, 4, 4, 5].choose(&mut rng).unwrap();
            let text = (0..count).map(|_| *parts.choose(&mut rng).unwrap()).collect::<Vec<_>>().join(".");
            assert_eq!(dotted(text.as_bytes()), text.parse().ok().map(Ipv4Addr::to_bits), "{text}");
        }
    }
}
