//! The current time, and times moved between zones.

use datafusion::arrow::datatypes::DataType;

use super::support::{Numbers, checked, on_number_and_text};
use crate::error::{Result, SqlError};
use crate::functions::Call;
use crate::functions::prepared::Prepared;
use crate::time::calendar::Wall;
use crate::time::{Zone, column, overflow, point_literal};
use crate::typed::Typed;
use crate::types::{self, STRING, TIMESTAMP_NTZ};

fn now(call: &Call) -> Wall {
    call.settings.zone.wall(call.settings.read_clock().timestamp_micros())
}

pub fn current_date(call: Call) -> Result<Typed> {
    Ok(point_literal(now(&call).days, &DataType::Date32))
}

pub fn current_timestamp(call: Call) -> Result<Typed> {
    Ok(point_literal(call.settings.read_clock().timestamp_micros(), &types::timestamp()))
}

pub fn local_timestamp(call: Call) -> Result<Typed> {
    Ok(point_literal(now(&call).instant(0).ok_or_else(overflow)?, &TIMESTAMP_NTZ))
}

pub fn current_timezone(call: Call) -> Result<Typed> {
    Ok(Typed::literal(&*call.settings.zone_name))
}

pub fn named_zone(id: &str) -> Result<Zone> {
    Zone::parse(id).ok_or_else(|| SqlError::new(format!("unknown time zone `{id}`")))
}

/// These two ignore the session's zone: they move the instant by the offset of the zone given.
pub fn from_or_to_utc(call: Call) -> Result<Typed> {
    let args = (call.arg_as(0, &types::timestamp())?, call.arg_as(1, &STRING)?);
    let from_utc = call.name == "from_utc_timestamp";
    on_number_and_text(&call, args, types::timestamp(), named_zone, move |micros, zone| {
        checked(if from_utc { zone.wall(micros).instant(0) } else { zone.instant(Wall::at(micros, 0)) })
    })
}

pub fn convert_timezone(call: Call) -> Result<Typed> {
    let last = call.args.len() - 1;
    let source = if last == 2 { call.arg_as(0, &STRING)? } else { Typed::literal(&*call.settings.zone_name) };
    let args = vec![call.arg_as(last, &TIMESTAMP_NTZ)?, source, call.arg_as(last - 1, &STRING)?];
    let (sources, targets) = (Prepared::new(&args, 1, named_zone)?, Prepared::new(&args, 2, named_zone)?);
    call.kernel(args, TIMESTAMP_NTZ, move |batch| {
        let (times, mut sources, mut targets) =
            (Numbers::new(batch)?, sources.read(batch), targets.read(batch));
        let convert = |row| {
            let Some([time]) = times.get(row) else { return Ok(None) };
            let (Some(source), Some(target)) = (sources.get(row)?, targets.get(row)?) else {
                return Ok(None);
            };
            checked(source.instant(Wall::at(time, 0)).and_then(|instant| target.wall(instant).instant(0)))
        };
        column::collect(&TIMESTAMP_NTZ, (0..batch.rows).map(convert))
    })
}
