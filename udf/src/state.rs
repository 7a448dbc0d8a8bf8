//! What an aggregate knows of a group, as bytes that can go to another partition or to disk.
//!
//! It serves the built-in aggregates and those of plugins alike.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;

/// A group's state. The default stands for no rows.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the state of an aggregate",
    note = "use numbers, `String`, `Option`, `Vec`, sets, maps, tuples, or a `record!` that derives `Default` and `Clone`"
)]
pub trait State: Default + Clone + Send + Sync + 'static {
    /// Appends it to `out`.
    fn write(&self, out: &mut Vec<u8>);

    /// Takes what [`Self::write`] wrote off the front of `bytes`.
    fn read(bytes: &mut &[u8]) -> Option<Self>;

    /// [`Self::write`] for each of `states`.
    fn write_many(states: &[Self], out: &mut Vec<u8>) {
        states.iter().for_each(|state| state.write(out));
    }

    /// [`Self::read`], `count` times.
    fn read_many(count: usize, bytes: &mut &[u8]) -> Option<Vec<Self>> {
        let mut states = Vec::with_capacity(count.min(bytes.len()));
        for _ in 0..count {
            states.push(Self::read(bytes)?);
        }
        Some(states)
    }

    /// Roughly how many bytes it holds besides its own, found in constant time.
    fn heap_size(&self) -> usize {
        0
    }
}

macro_rules! numbers_are_states {
    ($($number:ty),*) => {$(
        impl State for $number {
            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            #[inline]
            fn read(bytes: &mut &[u8]) -> Option<Self> {
                let (number, rest) = bytes.split_first_chunk()?;
                *bytes = rest;
                Some(Self::from_le_bytes(*number))
            }
        }
    )*};
}

numbers_are_states!(u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, f32, f64);

impl State for u8 {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        bytes.split_off_first().copied()
    }

    fn write_many(states: &[Self], out: &mut Vec<u8>) {
        out.extend_from_slice(states);
    }

    fn read_many(count: usize, bytes: &mut &[u8]) -> Option<Vec<Self>> {
        Some(bytes.split_off(..count)?.to_vec())
    }
}

/// Makes a struct a [`State`], given all its fields: `fields_are_state!(Mean { sum, count })`.
#[macro_export]
macro_rules! fields_are_state {
    ($name:ident { $($field:ident),* }) => {
        impl $crate::State for $name {
            $crate::fields_are_state!(@methods $($field),*);
        }
    };
    (@methods $($field:ident),*) => {
        fn write(&self, out: &mut Vec<u8>) {
            $($crate::State::write(&self.$field, out);)*
        }

        fn read(bytes: &mut &[u8]) -> Option<Self> {
            Some(Self { $($field: $crate::State::read(bytes)?),* })
        }

        fn heap_size(&self) -> usize {
            [$($crate::State::heap_size(&self.$field)),*].iter().sum()
        }
    };
}

impl State for bool {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(u8::read(bytes)? != 0)
    }
}

impl<T: State> State for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().write(out);
        if let Some(state) = self {
            state.write(out);
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(if bool::read(bytes)? { Some(T::read(bytes)?) } else { None })
    }

    fn heap_size(&self) -> usize {
        self.as_ref().map_or(0, T::heap_size)
    }
}

macro_rules! tuples_are_states {
    ($(($($part:ident $at:tt),+))*) => {$(
        impl<$($part: State),+> State for ($($part,)+) {
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$at.write(out);)+
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(($($part::read(bytes)?,)+))
            }

            fn heap_size(&self) -> usize {
                [$(self.$at.heap_size()),+].iter().sum()
            }
        }
    )*};
}

tuples_are_states!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

impl<T: State> State for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u64).write(out);
        T::write_many(self, out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        T::read_many(u64::read(bytes)? as usize, bytes)
    }

    fn heap_size(&self) -> usize {
        self.capacity() * size_of::<T>() + self.len() * self.last().map_or(0, T::heap_size)
    }
}

impl State for String {
    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u64).write(out);
        out.extend_from_slice(self.as_bytes());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Vec::read(bytes)?).ok()
    }

    fn heap_size(&self) -> usize {
        self.capacity()
    }
}

/// `$parts` takes an element apart, into references to states.
macro_rules! collection_is_state {
    ($collection:ty, [$($generics:tt)+], $element:ty, $parts:pat => $($part:ident),+) => {
        impl<$($generics)+> State for $collection {
            fn write(&self, out: &mut Vec<u8>) {
                (self.len() as u64).write(out);
                for $parts in self {
                    $($part.write(out);)+
                }
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Vec::<$element>::read(bytes)?.into_iter().collect())
            }

            fn heap_size(&self) -> usize {
                // Tables and trees are about half full.
                let sample = self.iter().next().map_or(0, |$parts| [$($part.heap_size()),+].iter().sum());
                self.len() * (2 * size_of::<$element>() + sample)
            }
        }
    };
}

collection_is_state!(BTreeSet<T>, [T: State + Ord], T, value => value);
collection_is_state!(HashSet<T>, [T: State + Eq + Hash], T, value => value);
collection_is_state!(BTreeMap<K, V>, [K: State + Ord, V: State], (K, V), (key, value) => key, value);
collection_is_state!(HashMap<K, V>, [K: State + Eq + Hash, V: State], (K, V), (key, value) => key, value);
