//! Values into and out of SQLite's five classes.

use datafusion::arrow::datatypes::DataType::*;
use punchline_runtime::Result;
use punchline_sql::{Settings, decimal};
use rusqlite::types::ValueRef;

use super::types::{DIGITS_OF_A_DOUBLE, FOR_NUMBERS, KEEPS_TEXT};
use crate::jdbc::database::Column;
use crate::jdbc::values::{Builder, Cell, Unfit};

/// Gives the size of the value.
pub fn decode(value: ValueRef, builder: &mut Builder, settings: &Settings) -> Result<usize, Unfit> {
    match (value, builder.data_type()) {
        (ValueRef::Null, _) => builder.push_null(),
        (ValueRef::Integer(whole), Int64 | Boolean) => builder.push_integer(whole)?,
        (ValueRef::Integer(whole), Float64) if whole as f64 as i128 == whole.into() => {
            builder.push_float(whole as f64)?;
        }
        (ValueRef::Integer(whole), Decimal128(..)) => {
            builder.push_text(whole.to_string().as_bytes(), settings)?
        }
        (ValueRef::Real(real), Decimal128(..)) => builder.push_text(real.to_string().as_bytes(), settings)?,
        (ValueRef::Real(real), Float64) => builder.push_float(real)?,
        (ValueRef::Text(bytes), _) | (ValueRef::Blob(bytes), Binary) => {
            return builder.push_text(bytes, settings).map(|()| bytes.len());
        }
        _ => return Err(Unfit),
    }
    Ok(0)
}

/// `text` is room for a value that is stored as its text.
pub fn encode<'a>(cell: Cell<'a>, column: &Column, text: &'a mut String) -> Result<ValueRef<'a>> {
    Ok(match cell {
        Cell::Null => ValueRef::Null,
        Cell::Boolean(value) => ValueRef::Integer(value.into()),
        Cell::Integer(value) => ValueRef::Integer(value),
        Cell::Float(value) if value.is_nan() => return Err(column.fault("SQLite has no NaN")),
        Cell::Float(value) => ValueRef::Real(value),
        Cell::Text(text) if column.type_id != KEEPS_TEXT && is_changed_as_number(text, column) => {
            let help = "declare the column as TEXT, or cast the value to a number".to_owned();
            return Err(column
                .fault("SQLite would turn a string into a number, and lose digits")
                .with_help(help));
        }
        Cell::Text(text) => ValueRef::Text(text.as_bytes()),
        Cell::Bytes(bytes) => ValueRef::Blob(bytes),
        Cell::Decimal(value, scale) if column.type_id != KEEPS_TEXT => as_number(value, scale.into())
            .ok_or_else(|| {
                let help = "declare the column as DECIMAL_TEXT(precision, scale), or as TEXT".to_owned();
                column.fault("SQLite would round a decimal of this many digits").with_help(help)
            })?,
        _ => {
            *text = cell.plain_text().ok_or_else(|| column.fault("SQLite has only the years 1 to 9999"))?;
            if matches!(cell, Cell::Instant(_)) {
                *text += "+00:00";
            }
            ValueRef::Text(text.as_bytes())
        }
    })
}

/// A column of a type that SQLite does not know, such as `STRING`, stores `007` as 7.
fn is_changed_as_number(text: &str, column: &Column) -> bool {
    let number = text.trim();
    let Ok(real) = number.parse::<f64>() else { return false };
    if !number.contains(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let stored = number.parse::<i64>().map_or_else(|_| real.to_string(), |whole| whole.to_string());
    let digits: String =
        number.split(['e', 'E']).take(1).flat_map(str::chars).filter(char::is_ascii_digit).collect();
    let is_same_number = real.is_finite() && digits.trim_matches('0').len() <= DIGITS_OF_A_DOUBLE.into();
    let is_exact = stored == text && (is_same_number || number.parse::<i64>().is_ok());
    !(is_exact || (column.type_id == FOR_NUMBERS && is_same_number))
}

fn as_number(unscaled: i128, scale: i32) -> Option<ValueRef<'static>> {
    let (unit, real) = (decimal::power_of_ten(scale)?, decimal::to_double(unscaled, scale));
    match i64::try_from(unscaled / unit) {
        Ok(whole) if unscaled % unit == 0 => Some(ValueRef::Integer(whole)),
        _ => (decimal::from_double(real, scale) == Some(unscaled)).then_some(ValueRef::Real(real)),
    }
}
