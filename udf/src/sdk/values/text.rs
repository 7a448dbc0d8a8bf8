//! Strings and bytes.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::GenericByteBuilder;
use arrow_array::types::{BinaryType, Utf8Type};
use arrow_array::{Array, ArrayRef, GenericByteArray};

use super::{Argument, Error, Output, Value, downcast};

/// A guess, which saves the first few reallocations.
const BYTES_A_VALUE: usize = 16;

macro_rules! bytes {
    ($arrow:ty, $ddl:literal: $([$($life:lifetime)?] $rust:ty),+) => {$(
        impl<$($life)?> Value for $rust {
            fn ddl() -> String {
                $ddl.into()
            }
        }

        impl<'a> Argument<'a> for $rust {
            type Column = &'a GenericByteArray<$arrow>;

            fn open(array: &'a dyn Array) -> Result<Self::Column, Error> {
                downcast(array)
            }

            #[inline]
            fn read(column: &Self::Column, row: usize) -> Result<Self, Error> {
                Ok(column.value(row).into())
            }
        }

        impl<$($life)?> Output for $rust {
            type Builder = GenericByteBuilder<$arrow>;

            fn builder(capacity: usize) -> Self::Builder {
                GenericByteBuilder::with_capacity(capacity, capacity * BYTES_A_VALUE)
            }

            #[inline]
            fn append(builder: &mut Self::Builder, value: Option<Self>) -> Result<(), Error> {
                let length = value.as_ref().map_or(0, |value| value.len());
                if builder.values_slice().len() + length > i32::MAX as usize {
                    return Err("its results for one batch of rows are over 2 GB".into());
                }
                builder.append_option(value);
                Ok(())
            }

            fn finish(mut builder: Self::Builder) -> Result<ArrayRef, Error> {
                Ok(Arc::new(builder.finish()))
            }
        }
    )+};
}

bytes!(Utf8Type, "STRING": ['a] &'a str, [] String, ['a] Cow<'a, str>);
bytes!(BinaryType, "BINARY": ['a] &'a [u8], [] Vec<u8>);
