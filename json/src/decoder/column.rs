//! The buffers that values are decoded into.
//!
//! A column is written by row number, and catches up with nulls only when it is next written or
//! finished. So a field that a record lacks costs nothing, and an object can be entered twice.

use std::mem::{replace, take};
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray, MapArray,
    StringArray, StructArray, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use arrow::error::ArrowError;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use super::keys::Keys;
use super::validity::Validity;
use crate::number::fits;
use crate::scanner::{Plain, Scanner};
use crate::shape::{Object, Shape};

pub(crate) struct Column {
    pub values: Values,
    pub valid: Validity,
    /// `None` for an object without fields, which is checked but gives no array.
    pub data_type: Option<DataType>,
    /// Whether its shape is [`Shape::Json`].
    pub is_json: bool,
    /// What an unread column last gave.
    nulls: Option<ArrayRef>,
}

pub(crate) enum Values {
    Unknown,
    Unread,
    Booleans(Vec<bool>),
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Decimals(Vec<i128>),
    /// Microseconds, and the number by which [`Dates`](crate::Dates) knows the column.
    Instants(Vec<i64>, usize),
    Text(Ends, String),
    Bytes(Ends, Vec<u8>),
    List(Ends, Box<Column>),
    Map(Ends, Box<[Column; 2]>),
    Struct(Members),
}

pub(crate) fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=').replace(['\r', '\n'], "")).ok()
}

/// Where each row ends among the bytes or the elements.
#[derive(Default)]
pub(crate) struct Ends(pub Vec<usize>);

impl Ends {
    pub fn start_of(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |previous| self.0[previous])
    }

    pub fn total(&self) -> usize {
        self.start_of(self.0.len())
    }

    fn resize(&mut self, rows: usize) {
        self.0.resize(rows, self.total());
    }

    fn finish(&mut self) -> Result<OffsetBuffer<i32>, ArrowError> {
        i32::try_from(self.total()).map_err(|_| ArrowError::OffsetOverflowError(self.total()))?;
        Ok(OffsetBuffer::new(std::iter::once(0).chain(self.0.drain(..).map(|end| end as i32)).collect()))
    }
}

/// The fields of a struct.
pub(crate) struct Members {
    pub names: Vec<String>,
    pub columns: Vec<Column>,
    pub skips_others: bool,
    pub is_path: bool,
    pub keys: Keys,
}

impl Members {
    pub fn new(object: &Object, path: &str, date_paths: &mut Vec<String>) -> Self {
        let names: Vec<String> = object.fields.keys().cloned().collect();
        let child = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        Self {
            columns: object
                .fields
                .iter()
                .map(|(name, shape)| Column::new(shape, &child(name), date_paths))
                .collect(),
            skips_others: object.skips_others,
            is_path: object.is_path,
            keys: Keys::new(&names),
            names,
        }
    }

    pub fn truncate(&mut self, rows: usize) {
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
    }

    pub fn finish(&mut self, rows: usize) -> Result<Vec<ArrayRef>, ArrowError> {
        self.columns.iter_mut().filter_map(|column| column.finish(rows).transpose()).collect()
    }
}

impl Column {
    fn new(shape: &Shape, path: &str, date_paths: &mut Vec<String>) -> Self {
        let mut child = |shape: &Shape| Self::new(shape, path, date_paths);
        let values = match shape {
            Shape::Unknown => Values::Unknown,
            Shape::Unread(_) => Values::Unread,
            Shape::List(item) => Values::List(Ends::default(), Box::new(child(item))),
            Shape::Map(value, _) => {
                Values::Map(Ends::default(), Box::new([child(&Shape::Scalar(DataType::Utf8)), child(value)]))
            }
            Shape::Object(object) => Values::Struct(Members::new(object, path, date_paths)),
            Shape::Scalar(DataType::Boolean) => Values::Booleans(Vec::new()),
            Shape::Scalar(DataType::Binary) => Values::Bytes(Ends::default(), Vec::new()),
            Shape::Scalar(DataType::Decimal128(..)) => Values::Decimals(Vec::new()),
            Shape::Scalar(DataType::Timestamp(..) | DataType::Date32) => {
                date_paths.push(path.to_owned());
                Values::Instants(Vec::new(), date_paths.len() - 1)
            }
            Shape::Scalar(number) if number.is_integer() => Values::Integers(Vec::new()),
            Shape::Scalar(number) if number.is_floating() => Values::Floats(Vec::new()),
            Shape::Scalar(_) | Shape::Json => Values::Text(Ends::default(), String::new()),
        };
        Self {
            values,
            valid: Validity::default(),
            data_type: shape.data_type(),
            is_json: *shape == Shape::Json,
            nulls: None,
        }
    }

    /// Fills the rows before `row` with nulls, where they are not written.
    #[inline(always)]
    pub fn pad(&mut self, row: usize) {
        if self.valid.len() < row {
            self.add_nulls(row);
        }
    }

    #[inline(never)]
    fn add_nulls(&mut self, rows: usize) {
        self.valid.pad(rows);
        self.resize_values(rows);
    }

    /// Reads the value of `row`, if it is its first and needs no conversion. All rules agree on those,
    /// and they are nearly all that there are.
    #[inline(always)]
    pub fn take_plain(&mut self, scanner: &mut Scanner, row: usize) -> crate::Result<bool> {
        if self.valid.len() > row {
            return Ok(false);
        }
        self.pad(row);
        let first = scanner.next_byte();
        let mut ahead = scanner.clone();
        match (&mut self.values, &self.data_type) {
            (Values::Text(ends, text), _) if first == Some(b'"') => {
                ahead.string_into(text)?;
                ends.0.push(text.len());
            }
            (Values::Integers(values), Some(data_type))
                if let Some(value) = ahead.plain_number().and_then(Plain::integer)
                    && fits(value, data_type) =>
            {
                values.push(value)
            }
            (Values::Floats(values), Some(DataType::Float64))
                if let Some(value) = ahead.plain_number().and_then(Plain::float) =>
            {
                values.push(value)
            }
            (Values::Booleans(values), _) if matches!(first, Some(b't' | b'f')) => {
                values.push(ahead.boolean()?)
            }
            _ => return Ok(false),
        }
        self.valid.append_non_null();
        *scanner = ahead;
        Ok(true)
    }

    /// Forgets the rows from `rows` on, and any part of a value that was being written.
    pub fn truncate(&mut self, rows: usize) {
        self.valid.truncate(rows);
        self.resize_values(self.valid.len());
        match &mut self.values {
            Values::Text(ends, text) => text.truncate(ends.total()),
            Values::Bytes(ends, bytes) => bytes.truncate(ends.total()),
            Values::List(ends, item) => item.truncate(ends.total()),
            Values::Map(ends, pair) => pair.iter_mut().for_each(|column| column.truncate(ends.total())),
            Values::Struct(members) => members.truncate(self.valid.len()),
            _ => {}
        }
    }

    fn resize_values(&mut self, rows: usize) {
        match &mut self.values {
            Values::Unknown | Values::Unread | Values::Struct(_) => {}
            Values::Booleans(values) => values.resize(rows, false),
            Values::Integers(values) | Values::Instants(values, _) => values.resize(rows, 0),
            Values::Floats(values) => values.resize(rows, 0.0),
            Values::Decimals(values) => values.resize(rows, 0),
            Values::Text(ends, _) | Values::Bytes(ends, _) | Values::List(ends, _) | Values::Map(ends, _) => {
                ends.resize(rows)
            }
        }
    }

    /// The array of the first `rows` rows. The column is then empty.
    fn finish(&mut self, rows: usize) -> Result<Option<ArrayRef>, ArrowError> {
        let Some(data_type) = self.data_type.clone() else {
            self.truncate(0);
            return Ok(None);
        };
        if matches!(self.values, Values::Unread) {
            // Making the nulls of a wide struct again for each batch would cost as much as reading it.
            let nulls = self.nulls.take().filter(|nulls| nulls.len() >= rows);
            return Ok(Some(
                self.nulls
                    .insert(nulls.unwrap_or_else(|| new_null_array(&data_type, rows + rows / 8)))
                    .slice(0, rows),
            ));
        }
        self.pad(rows);
        let nulls = self.valid.finish();
        let array = self.values.finish(&data_type, rows, nulls)?;
        Ok(Some(if *array.data_type() == data_type { array } else { cast(&array, &data_type)? }))
    }
}

impl Values {
    fn finish(
        &mut self,
        data_type: &DataType,
        rows: usize,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef, ArrowError> {
        fn drain<T>(values: &mut Vec<T>) -> Vec<T> {
            replace(values, Vec::with_capacity(values.len()))
        }
        Ok(match (self, data_type) {
            (Self::Booleans(values), _) => Arc::new(BooleanArray::new(take(values).into(), nulls)),
            (Self::Integers(values), _) => Arc::new(Int64Array::new(drain(values).into(), nulls)),
            (Self::Floats(values), _) => Arc::new(Float64Array::new(drain(values).into(), nulls)),
            (Self::Decimals(values), _) => {
                Arc::new(Decimal128Array::new(drain(values).into(), nulls).with_data_type(data_type.clone()))
            }
            (Self::Instants(values, _), _) => {
                let micros = Int64Array::new(drain(values).into(), nulls);
                match data_type {
                    DataType::Date32 => cast(&micros, &DataType::Timestamp(TimeUnit::Microsecond, None))?,
                    _ => Arc::new(micros),
                }
            }
            (Self::Text(ends, text), _) => {
                let bytes = replace(text, String::with_capacity(text.len())).into_bytes();
                Arc::new(StringArray::try_new(ends.finish()?, bytes.into(), nulls)?)
            }
            (Self::Bytes(ends, bytes), _) => {
                Arc::new(BinaryArray::try_new(ends.finish()?, drain(bytes).into(), nulls)?)
            }
            (Self::List(ends, item), DataType::List(field)) => {
                let items =
                    item.finish(ends.total())?.unwrap_or_else(|| new_null_array(field.data_type(), 0));
                Arc::new(ListArray::try_new(Arc::clone(field), ends.finish()?, items, nulls)?)
            }
            (Self::Map(ends, pair), DataType::Map(field, _))
                if let DataType::Struct(fields) = field.data_type() =>
            {
                let mut arrays = Vec::new();
                for (column, field) in pair.iter_mut().zip(fields) {
                    column.data_type = Some(field.data_type().clone());
                    arrays.extend(column.finish(ends.total())?);
                }
                let entries = StructArray::try_new(fields.clone(), arrays, None)?;
                Arc::new(MapArray::try_new(Arc::clone(field), ends.finish()?, entries, nulls, false)?)
            }
            (Self::Struct(members), DataType::Struct(fields)) => {
                Arc::new(StructArray::try_new(fields.clone(), members.finish(rows)?, nulls)?)
            }
            _ => new_null_array(data_type, rows),
        })
    }
}
