//! The Rust types that stand for SQL's in a plain function.
//!
//! | SQL | Rust |
//! |---|---|
//! | `BOOLEAN`, `TINYINT` to `BIGINT`, `FLOAT`, `DOUBLE` | `bool`, `i8` to `i64`, `f32`, `f64` |
//! | `STRING` | `&str`, `String`, `Cow<str>` |
//! | `BINARY` | `&[u8]`, `Vec<u8>` |
//! | `DECIMAL(p, s)` | [`Decimal<p, s>`](Decimal) |
//! | `DATE`, `TIMESTAMP`, `TIMESTAMP_NTZ` | chrono's `NaiveDate`, `DateTime<Utc>`, `NaiveDateTime` |
//! | `INTERVAL DAY TO SECOND`, `YEAR TO MONTH`, `INTERVAL` | `TimeDelta`, [`Months`], `IntervalMonthDayNano` |
//! | `ARRAY`, `MAP` | `Vec`; `BTreeMap`, `HashMap` |
//! | `STRUCT` | A [`record!`](crate::record), or a tuple, whose fields are `col1`, `col2`... |
//! | NULL | `None` |

mod collections;
mod fixed;
#[doc(hidden)]
pub mod records;
mod text;

use std::fmt::Display;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
pub use fixed::{Decimal, Months};

use super::Error;

/// A type that has a name in SQL.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no type of SQL",
    note = "SQL has no unsigned numbers; `punchline_udf::sdk::values` lists the types that it has"
)]
pub trait Value {
    /// Its name in Spark's DDL.
    fn ddl() -> String;
}

/// What a plain function can take. It may borrow from the array.
#[diagnostic::on_unimplemented(
    message = "a function cannot take `{Self}`",
    note = "SQL has no unsigned numbers; `punchline_udf::sdk::values` lists the types that it has"
)]
pub trait Argument<'a>: Value + Sized {
    /// An array of it, ready to be read.
    type Column;

    /// Whether NULL is one of its values.
    const TAKES_NULL: bool = false;

    /// Fails if `array` is of another type.
    fn open(array: &'a dyn Array) -> Result<Self::Column, Error>;

    /// The value of `row`, which is not NULL unless [`Self::TAKES_NULL`].
    fn read(column: &Self::Column, row: usize) -> Result<Self, Error>;
}

/// What a plain function can return.
#[diagnostic::on_unimplemented(
    message = "a function cannot return `{Self}`",
    note = "SQL has no unsigned numbers; `punchline_udf::sdk::values` lists the types that it has"
)]
pub trait Output: Value + Sized {
    /// An array of it, being made.
    type Builder;

    /// With room for `capacity` values.
    fn builder(capacity: usize) -> Self::Builder;

    /// Appends a value, or NULL.
    fn append(builder: &mut Self::Builder, value: Option<Self>) -> Result<(), Error>;

    /// All that was appended.
    fn finish(builder: Self::Builder) -> Result<ArrayRef, Error>;

    /// An array with `value(row)` on each row.
    #[inline]
    fn collect(
        rows: usize,
        mut value: impl FnMut(usize) -> Result<Option<Self>, Error>,
    ) -> Result<ArrayRef, Error> {
        let mut builder = Self::builder(rows);
        for row in 0..rows {
            Self::append(&mut builder, value(row)?)?;
        }
        Self::finish(builder)
    }
}

/// The elements of an array or a map, or a field of a struct.
#[doc(hidden)]
pub struct Inner<'a, T: Argument<'a>> {
    nulls: Option<&'a NullBuffer>,
    column: T::Column,
}

impl<'a, T: Argument<'a>> Inner<'a, T> {
    pub fn open(array: &'a dyn Array) -> Result<Self, Error> {
        Ok(Self { nulls: array.nulls(), column: T::open(array)? })
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline]
    pub fn read(&self, row: usize) -> Result<T, Error> {
        if !T::TAKES_NULL && self.is_null(row) {
            let ddl = T::ddl();
            return Err(format!("an argument holds a NULL {ddl}, which only an `Option` can take").into());
        }
        T::read(&self.column, row)
    }
}

fn downcast<A: 'static>(array: &dyn Array) -> Result<&A, Error> {
    array.as_any().downcast_ref().ok_or_else(|| format!("it cannot read {}", array.data_type()).into())
}

/// Any error of a plain function, with its causes if it shows them as `anyhow` does.
#[cold]
pub(super) fn failure(error: impl Display) -> Error {
    format!("{error:#}").into()
}

impl<T: Value> Value for Option<T> {
    fn ddl() -> String {
        T::ddl()
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    type Column = Inner<'a, T>;

    const TAKES_NULL: bool = true;

    fn open(array: &'a dyn Array) -> Result<Self::Column, Error> {
        Inner::open(array)
    }

    #[inline]
    fn read(inner: &Self::Column, row: usize) -> Result<Self, Error> {
        if inner.is_null(row) { Ok(None) } else { T::read(&inner.column, row).map(Some) }
    }
}

impl<T: Value, E> Value for Result<T, E> {
    fn ddl() -> String {
        T::ddl()
    }
}

/// `$unwrap` makes a `Result<Option<T>, Error>` of an `Option<$wrapper>`.
macro_rules! wrapper_is_output {
    ([$($generics:tt)+] $wrapper:ty, $unwrap:expr) => {
        impl<$($generics)+> Output for $wrapper {
            type Builder = T::Builder;

            fn builder(capacity: usize) -> T::Builder {
                T::builder(capacity)
            }

            #[inline]
            fn append(builder: &mut T::Builder, value: Option<Self>) -> Result<(), Error> {
                T::append(builder, $unwrap(value)?)
            }

            fn finish(builder: T::Builder) -> Result<ArrayRef, Error> {
                T::finish(builder)
            }

            #[inline]
            fn collect(
                rows: usize,
                mut value: impl FnMut(usize) -> Result<Option<Self>, Error>,
            ) -> Result<ArrayRef, Error> {
                T::collect(rows, |row| value(row).and_then($unwrap))
            }
        }
    };
}

wrapper_is_output!([T: Output] Option<T>, |value: Option<Self>| Ok::<_, Error>(value.flatten()));
wrapper_is_output!([T: Output, E: Display] Result<T, E>, |value: Option<Self>| value.transpose().map_err(failure));
