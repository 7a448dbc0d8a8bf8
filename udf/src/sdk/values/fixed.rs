//! Values of a fixed width: booleans, numbers and times.

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, PrimitiveBuilder};
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBufferBuilder};
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, Utc};

use super::{Argument, Error, Output, Value, downcast};
use crate::State;

/// A `DECIMAL(PRECISION, SCALE)`, without its point: `Decimal::<5, 2>(1250)` is 12.50.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal<const PRECISION: u8, const SCALE: i8>(pub i128);

/// An `INTERVAL YEAR TO MONTH`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Months(pub i32);

type Native<T> = <T as ArrowPrimitiveType>::Native;

#[cold]
fn out_of_range<T: Value>() -> Error {
    format!("a value of type {} is out of range", T::ddl()).into()
}

/// `$load` and `$store` convert from and to Arrow's number, and give `None` when it is out of range.
macro_rules! primitive {
    ([$($generics:tt)*] $rust:ty, $arrow:ty, $data_type:expr, $ddl:expr, $load:expr, $store:expr) => {
        impl<$($generics)*> Value for $rust {
            fn ddl() -> String {
                $ddl.into()
            }
        }

        impl<'a, $($generics)*> Argument<'a> for $rust {
            type Column = &'a [Native<$arrow>];

            fn open(array: &'a dyn Array) -> Result<Self::Column, Error> {
                Ok(downcast::<PrimitiveArray<$arrow>>(array)?.values())
            }

            #[inline]
            fn read(column: &Self::Column, row: usize) -> Result<Self, Error> {
                Some(column[row]).and_then($load).ok_or_else(out_of_range::<Self>)
            }
        }

        impl<$($generics)*> Output for $rust {
            type Builder = PrimitiveBuilder<$arrow>;

            fn builder(capacity: usize) -> Self::Builder {
                PrimitiveBuilder::with_capacity(capacity).with_data_type($data_type)
            }

            #[inline]
            fn append(builder: &mut Self::Builder, value: Option<Self>) -> Result<(), Error> {
                builder.append_option(stored(value, $store)?);
                Ok(())
            }

            fn finish(mut builder: Self::Builder) -> Result<ArrayRef, Error> {
                Ok(Arc::new(builder.finish()))
            }

            #[inline]
            fn collect(
                rows: usize,
                mut value: impl FnMut(usize) -> Result<Option<Self>, Error>,
            ) -> Result<ArrayRef, Error> {
                fill::<$arrow>($data_type, rows, |row| stored(value(row)?, $store))
            }
        }
    };
    ($rust:ty, $arrow:ty, $ddl:expr) => {
        primitive!([] $rust, $arrow, <$arrow>::DATA_TYPE, $ddl, Some, Some);
    };
}

#[inline]
fn stored<T: Value, N>(value: Option<T>, store: impl Fn(T) -> Option<N>) -> Result<Option<N>, Error> {
    value.map(|value| store(value).ok_or_else(out_of_range::<T>)).transpose()
}

/// Unlike a builder, it leaves a loop that the compiler can vectorise.
#[inline]
fn fill<T: ArrowPrimitiveType>(
    data_type: DataType,
    rows: usize,
    mut value: impl FnMut(usize) -> Result<Option<T::Native>, Error>,
) -> Result<ArrayRef, Error> {
    let (mut values, mut nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new_with_len(rows));
    for (row, place) in values.spare_capacity_mut()[..rows].iter_mut().enumerate() {
        place.write(value(row)?.unwrap_or_else(|| {
            nulls.set_bit(row, false);
            T::Native::default()
        }));
    }
    // SAFETY: the loop has written that many values.
    unsafe { values.set_len(rows) };
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(data_type)))
}

primitive!(i8, Int8Type, "TINYINT");
primitive!(i16, Int16Type, "SMALLINT");
primitive!(i32, Int32Type, "INT");
primitive!(i64, Int64Type, "BIGINT");
primitive!(f32, Float32Type, "FLOAT");
primitive!(f64, Float64Type, "DOUBLE");
primitive!(IntervalMonthDayNano, IntervalMonthDayNanoType, "INTERVAL");

/// A [`primitive!`] that is not Arrow's number itself. In a state it is kept as that number.
macro_rules! converted {
    ([$($generics:tt)*] $rust:ty, $arrow:ty, $data_type:expr, $ddl:expr, $load:expr, $store:expr) => {
        primitive!([$($generics)*] $rust, $arrow, $data_type, $ddl, $load, $store);

        impl<$($generics)*> State for $rust {
            fn write(&self, out: &mut Vec<u8>) {
                Some(*self).and_then($store).write(out);
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                <Option<Native<$arrow>> as State>::read(bytes)?.and_then($load)
            }
        }
    };
}

/// From the first day of the year 1, which is day 1 for chrono, to 1970.
const DAYS_TO_EPOCH: i32 = 719_163;

converted!(
    [const P: u8, const S: i8] Decimal<P, S>, Decimal128Type, DataType::Decimal128(P, S), format!("DECIMAL({P}, {S})"),
    |digits| Some(Decimal(digits)),
    |decimal: Self| Some(decimal.0)
);
converted!(
    [] NaiveDate, Date32Type, DataType::Date32, "DATE",
    |days: i32| NaiveDate::from_num_days_from_ce_opt(days.checked_add(DAYS_TO_EPOCH)?),
    |date: Self| chrono::Datelike::num_days_from_ce(&date).checked_sub(DAYS_TO_EPOCH)
);
converted!(
    [] DateTime<Utc>, TimestampMicrosecondType, DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())), "TIMESTAMP",
    DateTime::from_timestamp_micros,
    |instant: Self| Some(instant.timestamp_micros())
);
converted!(
    [] NaiveDateTime, TimestampMicrosecondType, TimestampMicrosecondType::DATA_TYPE, "TIMESTAMP_NTZ",
    |micros| Some(DateTime::from_timestamp_micros(micros)?.naive_utc()),
    |time: Self| Some(time.and_utc().timestamp_micros())
);
converted!(
    [] TimeDelta, DurationMicrosecondType, DurationMicrosecondType::DATA_TYPE, "INTERVAL DAY TO SECOND",
    |micros| Some(TimeDelta::microseconds(micros)),
    |delta: Self| delta.num_microseconds()
);
converted!(
    [] Months, IntervalYearMonthType, IntervalYearMonthType::DATA_TYPE, "INTERVAL YEAR TO MONTH",
    |months| Some(Months(months)),
    |months: Self| Some(months.0)
);

impl Value for bool {
    fn ddl() -> String {
        "BOOLEAN".into()
    }
}

impl<'a> Argument<'a> for bool {
    type Column = &'a BooleanBuffer;

    fn open(array: &'a dyn Array) -> Result<Self::Column, Error> {
        Ok(downcast::<BooleanArray>(array)?.values())
    }

    #[inline]
    fn read(column: &Self::Column, row: usize) -> Result<Self, Error> {
        Ok(column.value(row))
    }
}

impl Output for bool {
    type Builder = BooleanBuilder;

    fn builder(capacity: usize) -> BooleanBuilder {
        BooleanBuilder::with_capacity(capacity)
    }

    #[inline]
    fn append(builder: &mut BooleanBuilder, value: Option<Self>) -> Result<(), Error> {
        builder.append_option(value);
        Ok(())
    }

    fn finish(mut builder: BooleanBuilder) -> Result<ArrayRef, Error> {
        Ok(Arc::new(builder.finish()))
    }
}
