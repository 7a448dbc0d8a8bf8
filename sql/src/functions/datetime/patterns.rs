//! Timestamps to and from text, by a pattern or as a cast does.

use datafusion::arrow::datatypes::DataType;

use super::USUAL_PATTERN;
use super::support::on_numbers;
use crate::cast::cast;
use crate::error::Result;
use crate::functions::Call;
use crate::functions::prepared::Prepared;
use crate::settings::TimeParser;
use crate::time::calendar::MICROS_PER_SECOND;
use crate::time::{Formatter, Parser, column};
use crate::typed::Typed;
use crate::types::{self, STRING, TIMESTAMP_NTZ};

fn pattern(call: &Call) -> Result<Typed> {
    if call.args.len() > 1 { call.arg_as(1, &STRING) } else { Ok(Typed::literal(USUAL_PATTERN)) }
}

pub fn date_format(call: Call) -> Result<Typed> {
    format(&call, call.arg_as(0, &types::timestamp())?, 1)
}

pub fn from_unixtime(call: Call) -> Result<Typed> {
    format(&call, call.arg_as(0, &DataType::Int64)?, MICROS_PER_SECOND)
}

/// `time` counts units of `unit` microseconds.
fn format(call: &Call, time: Typed, unit: i64) -> Result<Typed> {
    let (args, settings) = (vec![time, pattern(call)?], call.settings.clone());
    let formatters = Prepared::new(&args, 1, move |pattern| Formatter::new(pattern, &settings))?;
    call.kernel(args, STRING, move |batch| {
        let (times, mut formatters) = (column::numbers(&batch.column(0)?)?, formatters.read(batch));
        let mut times = times.iter();
        batch.try_write_strings(|row, out| {
            let Some(time) = times.next().flatten() else { return Ok(None) };
            formatters
                .get(row)?
                .map(|formatter| formatter.timestamp(time.wrapping_mul(unit), out))
                .transpose()
        })
    })
}

/// The first argument, which is made a string unless it is a date or a timestamp.
fn source(call: &Call) -> Result<Typed> {
    match call.args[0].data_type {
        DataType::Date32 | DataType::Timestamp(..) => Ok(call.args[0].clone()),
        _ => call.arg_as(0, &STRING),
    }
}

/// The first argument as a timestamp of either kind, or as its whole seconds in a `BIGINT`. Only a
/// string needs the pattern, and a timestamp keeps its microseconds whichever kind it is.
fn read(call: &Call, returns: DataType) -> Result<Typed> {
    let (source, pattern, mut settings) = (source(call)?, pattern(call)?, call.settings.clone());
    let (is_local, in_seconds) = (returns == TIMESTAMP_NTZ, returns == DataType::Int64);
    let scale = move |micros: i64| if in_seconds { micros / MICROS_PER_SECOND } else { micros };
    match source.data_type {
        STRING => {}
        DataType::Date32 => {
            let midnight = cast(source, &types::timestamp(), &settings)?;
            return on_numbers(call, [midnight], returns, move |[micros]| Ok(Some(scale(micros))));
        }
        _ => return on_numbers(call, [source], returns, move |[micros]| Ok(Some(scale(micros)))),
    }
    // Spark 2 had no TIMESTAMP_NTZ, so its patterns never apply to one.
    if is_local && settings.time_parser == TimeParser::Legacy {
        settings.time_parser = TimeParser::Corrected;
    }
    let args = vec![source, pattern];
    let parsers = Prepared::new(&args, 1, move |pattern| Parser::new(pattern, &settings))?;
    call.kernel(args, returns.clone(), move |batch| {
        let (texts, mut parsers) = (batch.strings(0), parsers.read(batch));
        let parse = |row| {
            let Some(text) = texts.get(row) else { return Ok(None) };
            let Some(parser) = parsers.get(row)? else { return Ok(None) };
            if is_local { parser.timestamp_ntz(text) } else { Ok(parser.timestamp(text)?.map(scale)) }
        };
        column::collect(&returns, (0..batch.rows).map(parse))
    })
}

pub fn unix_timestamp(call: Call) -> Result<Typed> {
    if call.args.is_empty() {
        return Ok(Typed::literal(call.settings.read_clock().timestamp()));
    }
    for at in usize::from(types::is_datetime(&call.args[0].data_type))..call.args.len() {
        call.arg_exactly(at, &STRING)?;
    }
    read(&call, DataType::Int64)
}

pub fn to_date(call: Call) -> Result<Typed> {
    let value = if call.args.len() == 1 { source(&call)? } else { read(&call, types::timestamp())? };
    cast(value, &DataType::Date32, call.settings)
}

pub fn to_timestamp(call: Call) -> Result<Typed> {
    let returns = if call.name == "to_timestamp_ntz" { TIMESTAMP_NTZ } else { types::timestamp() };
    match call.args.as_slice() {
        [seconds, pattern @ ..] if seconds.data_type.is_numeric() && returns != TIMESTAMP_NTZ => {
            match pattern {
                [] => cast(seconds.clone(), &returns, call.settings),
                _ => Err(call.wrong_type(0, "a string, to be read by a pattern")),
            }
        }
        [_] => cast(source(&call)?, &returns, call.settings),
        _ => read(&call, returns),
    }
}
