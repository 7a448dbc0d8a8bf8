//! Literals of dates, timestamps and intervals, with their column names.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::calendar::Wall;
use super::interval::{Span, parse_interval, unit_named, write_interval};
use super::text::{parse_date, parse_timestamp, parse_timestamp_ntz, write_date, write_timestamp};
use super::zone::Zone;
use crate::error::{Result, SqlError};
use crate::settings::Settings;
use crate::typed::Typed;
use crate::types::IntervalField::Day;
use crate::types::{self, IntervalFields, TIMESTAMP_NTZ};

/// `DATE 'text'`, `TIMESTAMP 'text'`, `TIMESTAMP_NTZ`, `TIMESTAMP_LTZ` or `INTERVAL 'text'`, by its
/// lower-case keyword, with its column name.
pub fn typed_literal(keyword: &str, text: &str, settings: &Settings) -> Result<(Typed, String)> {
    let (data_type, shown, parsed) = match keyword {
        "interval" => return listed_interval(text),
        "date" => (DataType::Date32, "DATE", parse_date(text).map(i64::from)),
        "timestamp" | "timestamp_ltz" => (types::timestamp(), "TIMESTAMP", parse_timestamp(text, settings)),
        "timestamp_ntz" => (TIMESTAMP_NTZ, "TIMESTAMP_NTZ", parse_timestamp_ntz(text)),
        _ => return Err(SqlError::unsupported(format!("a literal of type `{keyword}`"))),
    };
    let value = special(text, &data_type, settings)
        .or(parsed)
        .ok_or_else(|| SqlError::new(format!("'{text}' is not a valid {shown}")))?;
    let mut title = format!("{shown} '");
    match data_type {
        DataType::Date32 => write_date(value as i32, &mut title),
        _ => write_timestamp(value, settings.zone_of(&data_type), &mut title),
    }
    title.push('\'');
    Ok((point_literal(value, &data_type), title))
}

/// `epoch`, `now`, `today`, `tomorrow` or `yesterday`, which Spark reads in constants but not in columns.
pub fn special_value(text: &str, to: &DataType, settings: &Settings) -> Option<Typed> {
    special(text, to, settings).map(|value| point_literal(value, to))
}

/// A constant date, from its days, or a constant timestamp of either kind, from its microseconds.
pub fn point_literal(value: i64, data_type: &DataType) -> Typed {
    Typed::literal(match data_type {
        DataType::Timestamp(_, zone) => ScalarValue::TimestampMicrosecond(Some(value), zone.clone()),
        _ => ScalarValue::Date32(Some(value as i32)),
    })
}

fn special(text: &str, to: &DataType, settings: &Settings) -> Option<i64> {
    let text = text.trim_ascii();
    let (word, zone) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let word = word.to_ascii_lowercase();
    // A zone may follow any word but `now`, and changes nothing.
    if !zone.is_empty() && (word == "now" || Zone::parse(zone.trim_ascii()).is_none()) {
        return None;
    }
    let instant = || settings.read_clock().timestamp_micros();
    let now = || settings.zone.wall(instant());
    let wall = match word.as_str() {
        "epoch" => return matches!(to, DataType::Date32 | DataType::Timestamp(..)).then_some(0),
        "now" if *to == types::timestamp() => return Some(instant()),
        "now" => now(),
        "today" => Wall::midnight(now().days),
        "tomorrow" => Wall::midnight(now().days + 1),
        "yesterday" => Wall::midnight(now().days - 1),
        _ => return None,
    };
    match to {
        DataType::Date32 => Some(wall.days),
        DataType::Timestamp(..) => settings.zone_of(to).instant(wall),
        _ => None,
    }
}

/// `INTERVAL 1 DAY 2 HOURS` as `[("1", "day"), ("2", "hours")]`, or `INTERVAL '1 2' DAY TO HOUR` as
/// `[("1 2", "day to hour")]`, with its column name. A sign before the quotes goes in front of the value.
pub fn interval_literal(parts: &[(String, String)]) -> Result<(Typed, String)> {
    let unsigned = |value: &str| value.strip_prefix("--").unwrap_or(value).to_string();
    if let [(value, units)] = parts
        && let Some((first, last)) = units.to_ascii_lowercase().split_once(" to ")
    {
        let fields = unit_named(first)
            .zip(unit_named(last))
            .filter(|(first, last)| first < last && (*first < Day) == (*last < Day))
            .ok_or_else(|| SqlError::new(format!("there is no interval type `{units}`")))?;
        let value = parse_interval(&unsigned(value), fields)
            .ok_or_else(|| SqlError::new(format!("'{value}' is not a valid interval {units}")))?;
        return Ok(ansi_interval(value, fields));
    }
    if let Some((value, _)) = parts.iter().find(|(value, _)| value.contains(char::is_alphabetic)) {
        return Err(SqlError::new(format!("an interval needs a number before its unit, not '{value}'")));
    }
    let items: Vec<_> = parts.iter().map(|(value, unit)| format!("{} {unit}", unsigned(value))).collect();
    listed_interval(&items.join(" "))
}

fn listed_interval(text: &str) -> Result<(Typed, String)> {
    let invalid = || SqlError::new(format!("'{text}' is not a valid interval"));
    let (span, fields) = Span::parse_with_units(text).ok_or_else(invalid)?;
    match (fields.0 < Day, fields.1 < Day) {
        (true, true) => Ok(ansi_interval(span.months.into(), fields)),
        (false, _) => Ok(ansi_interval(span.duration().ok_or_else(invalid)?, fields)),
        _ => Err(SqlError::new(format!("the interval '{text}' mixes years or months with shorter units"))
            .with_help("add two intervals one after the other, or use make_interval".to_string())),
    }
}

fn ansi_interval(value: i64, fields: IntervalFields) -> (Typed, String) {
    let literal = Typed::literal(match fields.0 < Day {
        true => ScalarValue::IntervalYearMonth(Some(value as i32)),
        false => ScalarValue::DurationMicrosecond(Some(value)),
    });
    let mut title = String::new();
    write_interval(value, fields, &mut title);
    (Typed { interval_fields: Some(fields), ..literal }, title)
}
