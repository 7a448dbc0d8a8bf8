//! The times that a plan reads, and those that it writes into its template.

use chrono::DateTime;
use punchline_sql::time::{Formatter, Zone, parse_timestamp};
use punchline_sql::{Settings, TimeParser};
use serde::Deserialize;

use super::{Offset, Time};
use crate::{Error, Result};

const DEFAULT_FORMAT: &str = "yyyy-MM-dd'T'HH:mm:ssXXX";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DateSettings {
    #[serde(default, alias = "duration")]
    offset: Offset,
    format: Option<String>,
}

/// One of `model.dates`.
pub(super) struct DateVariable {
    offset: Offset,
    zone: Zone,
    formatter: Formatter,
}

impl DateVariable {
    pub fn new(DateSettings { offset, format }: DateSettings, zone: Zone) -> Result<Self> {
        // Java's usual letter for the year is one that Spark's patterns lack.
        let pieces = format.as_deref().unwrap_or(DEFAULT_FORMAT).split('\'').enumerate();
        let pieces =
            pieces.map(|(at, piece)| if at % 2 == 0 { piece.replace('u', "y") } else { piece.to_owned() });
        let pattern = pieces.collect::<Vec<_>>().join("'");
        let modern = in_zone(zone);
        // Only the older patterns have weeks.
        let legacy = Settings { time_parser: TimeParser::Legacy, ..modern.clone() };
        let formatter = Formatter::new(&pattern, &modern)
            .or_else(|error| Formatter::new(&pattern, &legacy).map_err(|_| error))
            .map_err(|error| Error::new(error.message).in_setting("format"))?;
        Ok(Self { offset, zone, formatter })
    }

    pub fn at(&self, tick: Time) -> Result<String> {
        let time = self.offset.shift(tick.timestamp_micros(), self.zone);
        let mut text = String::new();
        self.formatter.timestamp(time.ok_or_else(|| Error::new("the offset is too large"))?, &mut text)?;
        Ok(text)
    }
}

fn in_zone(zone: Zone) -> Settings {
    Settings { zone, ..Settings::new(DateTime::UNIX_EPOCH) }
}

pub(super) fn zone(name: Option<&str>) -> Result<Zone> {
    let Some(name) = name else { return Ok(Zone::UTC) };
    Zone::parse(name.trim()).ok_or_else(|| {
        let help = "use a region such as Europe/Paris, or an offset such as +01:00".to_owned();
        Error::new(format!("unknown time zone `{name}`")).with_help(help)
    })
}

/// A date, or a date and a time, in `zone` unless it has its own.
pub(super) fn parse_time(text: &str, zone: Zone) -> Result<Time> {
    let text = text.trim();
    // ISO lets a zone follow the minutes, as in the times that plans write; SQL does not.
    let whole = match text.split_at_checked("yyyy-MM-ddTHH:mm".len()) {
        Some((minutes, zone)) if zone.starts_with(['Z', '+', '-']) => format!("{minutes}:00{zone}"),
        _ => text.to_owned(),
    };
    let has_day = text.find('-') == Some(4) && text.matches('-').count() >= 2;
    let micros = parse_timestamp(&whole, &in_zone(zone)).filter(|_| has_day);
    micros.and_then(DateTime::from_timestamp_micros).ok_or_else(|| {
        let help = "write it as 2024-03-05, 2024-03-05T10:00:00Z or 2024-03-05T11:00:00+01:00".to_owned();
        Error::new(format!("`{text}` is not a time")).with_help(help)
    })
}
