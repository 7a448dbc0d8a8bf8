//! Converts a value that is not plainly of its column's type, as far as the rules allow.

use std::borrow::Cow;

use arrow::datatypes::DataType;

use super::Rules;
use super::column::{Column, Values, from_base64};
use crate::error::{Error, Fault, Result};
use crate::number;
use crate::scanner::{Kind, Scanner};
use crate::shape::number_type;

impl Rules<'_> {
    pub(super) fn scalar(
        self,
        column: &mut Column,
        kind: Kind,
        scanner: &mut Scanner,
        row: usize,
    ) -> Result<()> {
        let start = scanner.clone();
        let text = match kind {
            Kind::String => scanner.string()?,
            Kind::Object | Kind::Array => {
                let mut text = String::new();
                scanner.compact(&mut text)?;
                Cow::Owned(text)
            }
            _ => Cow::Borrowed(scanner.raw()?),
        };
        if text.is_empty()
            && self.is_document()
            && !matches!(column.values, Values::Text(..) | Values::Booleans(_))
        {
            return Ok(());
        }
        column.pad(row);
        match self.store(column, kind, &text, row) {
            Some(true) if column.valid.len() == row => column.valid.append_non_null(),
            Some(true) => {}
            Some(false) => return Err(misfit(&start, "one value", true)),
            None => return Err(misfit(&start, describe(column), false)),
        }
        Ok(())
    }

    /// `None` if `text` is not of the column's type, and `false` if the row has another value.
    #[inline]
    fn store(self, column: &mut Column, kind: Kind, text: &str, row: usize) -> Option<bool> {
        fn put<T: PartialEq>(values: &mut Vec<T>, row: usize, value: T) -> bool {
            values.get(row).map(|first| *first == value).unwrap_or_else(|| {
                values.push(value);
                true
            })
        }
        let loose = self.is_document();
        let is_declared = matches!(self, Self::Declared(_));
        let is_number = kind == Kind::Number || loose;
        let is_float = is_number || (is_declared && matches!(text, "NaN" | "Infinity" | "-Infinity"));
        Some(match (&mut column.values, column.data_type.as_ref()?) {
            // Dotted keys give an object in parts.
            (Values::Text(ends, all), _)
                if column.is_json && kind == Kind::Object && all[ends.start_of(row)..].ends_with('}') =>
            {
                all.pop();
                all.extend([if all.ends_with('{') || text == "{}" { "" } else { "," }, &text[1..]]);
                ends.0[row] = all.len();
                true
            }
            (Values::Text(ends, all), _) if ends.0.len() > row => all[ends.start_of(row)..] == *text,
            (Values::Text(ends, all), _) => {
                all.push_str(text);
                put(&mut ends.0, row, all.len())
            }
            (Values::Bytes(ends, all), _) if kind == Kind::String => {
                let (start, bytes) = (ends.start_of(row), from_base64(text)?);
                if ends.0.len() == row {
                    all.extend(&bytes);
                    ends.0.push(all.len());
                }
                all[start..] == bytes
            }
            (Values::Integers(values), data_type) if is_number => {
                let value = text.parse().ok().or_else(|| loose.then(|| number::truncated(text.trim()))?)?;
                put(values, row, Some(value).filter(|value| number::fits(*value, data_type))?)
            }
            (Values::Floats(values), DataType::Float32) if is_float => {
                put(values, row, text.trim().parse::<f32>().ok()?.into())
            }
            (Values::Floats(values), _) if is_float => put(values, row, text.trim().parse().ok()?),
            (Values::Decimals(values), &DataType::Decimal128(precision, scale))
                if loose || is_declared || (is_number && number_type(text) != DataType::Float64) =>
            {
                put(values, row, number::decimal(text.trim(), precision, scale)?)
            }
            (Values::Booleans(values), _)
                if kind == Kind::Boolean || (loose && matches!(text, "true" | "false" | "")) =>
            {
                put(values, row, text == "true")
            }
            (Values::Instants(values, number), _) if let Self::Document(dates) = self => {
                put(values, row, dates.parse(*number, text)?)
            }
            (Values::Instants(values, _), data_type) if let Self::Declared(declared) = self => {
                let micros = match (kind, data_type) {
                    (Kind::String, _) => (declared.instant)(text, data_type)?,
                    (Kind::Number, DataType::Timestamp(..)) => {
                        text.parse::<i64>().ok()?.checked_mul(1_000_000)?
                    }
                    _ => return None,
                };
                put(values, row, micros)
            }
            _ => return None,
        })
    }
}

fn describe(column: &Column) -> &'static str {
    match column.values {
        Values::Booleans(_) => "a boolean",
        Values::Integers(_) | Values::Decimals(_) => "a number within the column's type",
        Values::Floats(_) => "a number",
        Values::Instants(..) => "a date",
        Values::Bytes(..) => "base64",
        Values::List(..) => "an array",
        Values::Map(..) | Values::Struct(_) => "an object",
        Values::Text(..) | Values::Unknown | Values::Unread => "null",
    }
}

/// The error for the value at `scanner` not being what is `wanted`.
#[cold]
pub(super) fn misfit(scanner: &Scanner, wanted: &str, several: bool) -> Error {
    const SHOWN: usize = 60;
    let value: String = match scanner.clone().raw() {
        Ok(text) => text.chars().take(SHOWN).collect(),
        Err(malformed) => return malformed,
    };
    let found = match several {
        true => format!("several values, where the column takes {wanted}"),
        false => format!("{value}, where the column takes {wanted}"),
    };
    Error::new(scanner.offset(), Fault::Misfit { path: Vec::new(), found, several })
}
