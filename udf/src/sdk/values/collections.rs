//! Arrays and maps.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::Field;

use super::{Argument, Error, Inner, Output, Value, downcast};

#[inline]
fn span(offsets: &[i32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// Where each collection ends among the elements, and which are NULL.
pub struct Shape {
    ends: Vec<i32>,
    total: i32,
    nulls: NullBufferBuilder,
}

impl Shape {
    fn new(capacity: usize) -> Self {
        let mut ends = Vec::with_capacity(capacity + 1);
        ends.push(0);
        Self { ends, total: 0, nulls: NullBufferBuilder::new(capacity) }
    }

    #[inline]
    fn push(&mut self, length: Option<usize>) -> Result<(), Error> {
        let total = i32::try_from(self.total as usize + length.unwrap_or(0));
        self.total = total.map_err(|_| "its results for one batch of rows have over 2 billion elements")?;
        self.ends.push(self.total);
        self.nulls.append(length.is_some());
        Ok(())
    }
}

impl<T: Value> Value for Vec<T> {
    fn ddl() -> String {
        format!("ARRAY<{}>", T::ddl())
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Vec<T> {
    type Column = (&'a [i32], Inner<'a, T>);

    fn open(array: &'a dyn Array) -> Result<Self::Column, Error> {
        let lists = downcast::<ListArray>(array)?;
        Ok((lists.value_offsets(), Inner::open(lists.values())?))
    }

    #[inline]
    fn read((offsets, elements): &Self::Column, row: usize) -> Result<Self, Error> {
        let span = span(offsets, row);
        let mut values = Vec::with_capacity(span.len());
        for at in span {
            values.push(elements.read(at)?);
        }
        Ok(values)
    }
}

impl<T: Output> Output for Vec<T> {
    type Builder = (Shape, T::Builder);

    fn builder(capacity: usize) -> Self::Builder {
        (Shape::new(capacity), T::builder(capacity))
    }

    #[inline]
    fn append((shape, elements): &mut Self::Builder, value: Option<Self>) -> Result<(), Error> {
        shape.push(value.as_ref().map(Vec::len))?;
        value.unwrap_or_default().into_iter().try_for_each(|element| T::append(elements, Some(element)))
    }

    fn finish((shape, elements): Self::Builder) -> Result<ArrayRef, Error> {
        let elements = T::finish(elements)?;
        let field = Arc::new(Field::new_list_field(elements.data_type().clone(), true));
        let offsets = OffsetBuffer::new(shape.ends.into());
        Ok(Arc::new(ListArray::try_new(field, offsets, elements, shape.nulls.build())?))
    }
}

macro_rules! map {
    ($map:ident, $($key:tt)+) => {
        impl<K: Value, V: Value> Value for $map<K, V> {
            fn ddl() -> String {
                format!("MAP<{}, {}>", K::ddl(), V::ddl())
            }
        }

        impl<'a, K: Argument<'a> + $($key)+, V: Argument<'a>> Argument<'a> for $map<K, V> {
            type Column = (&'a [i32], Inner<'a, K>, Inner<'a, V>);

            fn open(array: &'a dyn Array) -> Result<Self::Column, Error> {
                let maps = downcast::<MapArray>(array)?;
                Ok((maps.value_offsets(), Inner::open(maps.keys())?, Inner::open(maps.values())?))
            }

            fn read((offsets, keys, values): &Self::Column, row: usize) -> Result<Self, Error> {
                span(offsets, row).map(|at| Ok((keys.read(at)?, values.read(at)?))).collect()
            }
        }

        impl<K: Output, V: Output> Output for $map<K, V> {
            type Builder = (Shape, K::Builder, V::Builder);

            fn builder(capacity: usize) -> Self::Builder {
                (Shape::new(capacity), K::builder(capacity), V::builder(capacity))
            }

            fn append((shape, keys, values): &mut Self::Builder, map: Option<Self>) -> Result<(), Error> {
                shape.push(map.as_ref().map($map::len))?;
                map.into_iter().flatten().try_for_each(|(key, value)| {
                    K::append(keys, Some(key))?;
                    V::append(values, Some(value))
                })
            }

            fn finish((shape, keys, values): Self::Builder) -> Result<ArrayRef, Error> {
                maps(shape, K::finish(keys)?, V::finish(values)?)
            }
        }
    };
}

map!(BTreeMap, Ord);
map!(HashMap, Eq + Hash);

fn maps(shape: Shape, keys: ArrayRef, values: ArrayRef) -> Result<ArrayRef, Error> {
    if keys.null_count() > 0 {
        return Err("the key of a map cannot be NULL".into());
    }
    let key = Field::new("key", keys.data_type().clone(), false);
    let value = Field::new("value", values.data_type().clone(), true);
    let entries = StructArray::try_new(vec![key, value].into(), vec![keys, values], None)?;
    let field = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    let offsets = OffsetBuffer::new(shape.ends.into());
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, shape.nulls.build(), false)?))
}
