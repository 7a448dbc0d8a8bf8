//! One text for each value, whether it was computed or written in a test, so that equal values have equal texts.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::{DataType, Date32Type, TimestampMicrosecondType};
use datafusion::arrow::temporal_conversions::MICROSECONDS_IN_DAY;
use punchline_runtime::{Error, Result};
use punchline_sql::{Settings, cast, types};
use serde_json::Value;

const NULL: &str = "null";

/// Each value of `array`, as JSON.
pub fn of_array(array: &ArrayRef, settings: &Settings) -> Result<Vec<String>> {
    let parts = |offsets: &[i32], row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    let rows = 0..array.len();
    let texts: Vec<String> = match array.data_type() {
        DataType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().map(|column| of_array(column, settings));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let members = |row: usize| {
                fields
                    .iter()
                    .zip(&columns)
                    .map(move |(field, texts)| (field.name().as_str(), texts[row].clone()))
            };
            rows.map(|row| object(members(row))).collect()
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let elements = of_array(lists.values(), settings)?;
            rows.map(|row| format!("[{}]", elements[parts(lists.offsets(), row)].join(", "))).collect()
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            let (keys, values) = (cast::display(maps.keys(), settings)?, of_array(maps.values(), settings)?);
            let entry = |at: usize| (keys.as_string::<i32>().value(at), values[at].clone());
            rows.map(|row| map(parts(maps.offsets(), row).map(entry).collect())).collect()
        }
        other => {
            let shown = cast::display(array, settings)?;
            rows.map(|row| scalar(shown.as_string::<i32>().value(row), other)).collect()
        }
    };
    let nulls = array.logical_nulls();
    let is_null = |row: usize| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    Ok(texts
        .into_iter()
        .enumerate()
        .map(|(row, text)| if is_null(row) { NULL.to_owned() } else { text })
        .collect())
}

/// `value`, which is expected where there is a `data_type`. If it is of another kind, no value has its text.
pub fn as_written(value: &Value, data_type: &DataType, settings: &Settings) -> String {
    match (value, data_type) {
        (Value::Object(members), DataType::Struct(fields)) => {
            let known = fields.iter().map(|field| {
                let member = members.get(field.name()).unwrap_or(&Value::Null);
                (field.name().as_str(), as_written(member, field.data_type(), settings))
            });
            let others = members.iter().filter(|(key, _)| fields.find(key).is_none());
            object(known.chain(others.map(|(key, member)| (key.as_str(), member.to_string()))))
        }
        (Value::Object(members), _) if let Some((_, values)) = types::map_parts(data_type) => map(members
            .iter()
            .map(|(key, member)| (key.as_str(), as_written(member, values, settings)))
            .collect()),
        (Value::Array(elements), DataType::List(item)) => {
            let elements = elements.iter().map(|element| as_written(element, item.data_type(), settings));
            format!("[{}]", elements.collect::<Vec<_>>().join(", "))
        }
        (Value::Number(number), _) if data_type.is_numeric() => scalar(&number.to_string(), data_type),
        // JSON has no NaN, and its numbers cannot hold every decimal.
        (Value::String(text), DataType::Float32 | DataType::Float64 | DataType::Decimal128(..)) => {
            scalar(text, data_type)
        }
        (Value::String(text), DataType::Timestamp(..))
            if let Some(time) = as_time(text, data_type, settings) =>
        {
            of_array(&time, settings).ok().and_then(|mut texts| texts.pop()).unwrap_or_default()
        }
        _ => value.to_string(),
    }
}

/// A time as SQL reads it, in UTC unless it has a zone.
pub fn instant(text: &str) -> Result<DateTime<Utc>> {
    micros(text, &types::timestamp(), &Settings::new(DateTime::UNIX_EPOCH))
        .and_then(DateTime::from_timestamp_micros)
        .ok_or_else(|| Error::new("expected a time such as 2024-06-01T08:00:00Z"))
}

/// Since the epoch, for the text of a date or a timestamp.
pub fn micros(text: &str, data_type: &DataType, settings: &Settings) -> Option<i64> {
    let time = as_time(text, data_type, settings)?;
    match time.as_primitive_opt::<Date32Type>() {
        Some(date) => i64::from(date.value(0)).checked_mul(MICROSECONDS_IN_DAY),
        None => Some(time.as_primitive_opt::<TimestampMicrosecondType>()?.value(0)),
    }
}

fn as_time(text: &str, data_type: &DataType, settings: &Settings) -> Option<ArrayRef> {
    let text: ArrayRef = Arc::new(StringArray::from(vec![text]));
    cast::cast_array(&text, data_type, settings).ok().filter(|time| time.is_valid(0))
}

fn scalar(text: &str, data_type: &DataType) -> String {
    // A sum of doubles differs in its last digits with the order of its terms.
    let rounded = |digits: usize| {
        let number: f64 = format!("{:.*e}", digits - 1, text.parse::<f64>().ok()?).parse().ok()?;
        Some(if number.is_finite() {
            Value::from(number + 0.0).to_string()
        } else {
            Value::from(text).to_string()
        })
    };
    let plain = match data_type {
        DataType::Float64 => rounded(12),
        DataType::Float32 => rounded(6),
        DataType::Boolean => Some(text.to_owned()),
        _ if data_type.is_numeric() => text.parse::<f64>().ok().map(|number| {
            let digits = if text.contains(['e', 'E']) { number.to_string() } else { text.to_owned() };
            if digits.contains('.') {
                digits.trim_end_matches('0').trim_end_matches('.').to_owned()
            } else {
                digits
            }
        }),
        _ => None,
    };
    plain.unwrap_or_else(|| Value::from(text).to_string())
}

fn map(mut entries: Vec<(&str, String)>) -> String {
    entries.sort();
    object(entries.into_iter())
}

fn object<'a>(members: impl Iterator<Item = (&'a str, String)>) -> String {
    let members: Vec<String> = members.map(|(key, text)| format!("{}: {text}", Value::from(key))).collect();
    format!("{{{}}}", members.join(", "))
}
