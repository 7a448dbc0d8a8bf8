//! When a plan runs.

use std::time::Duration;

use chrono::{DateTime, FixedOffset, SubsecRound, TimeDelta, TimeZone};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use punchline_sql::time::Zone;

use super::Time;
use crate::{Error, Result};

/// Every tick is on a whole second.
pub(super) enum Ticks {
    Cron(Box<Cron>, Zone),
    /// Counted from 1970, so that a restart does not move them.
    Every {
        seconds: i64,
    },
}

impl Ticks {
    pub fn new(cron: Option<String>, interval: Option<Duration>, zone: Zone) -> Result<Self> {
        match (cron, interval) {
            (Some(cron), None) => Self::cron(&cron, zone).map_err(|error| error.in_setting("cron")),
            (None, Some(interval)) if interval.subsec_nanos() == 0 && !interval.is_zero() => {
                Ok(Self::Every { seconds: i64::try_from(interval.as_secs()).unwrap_or(i64::MAX) })
            }
            (None, Some(_)) => Err(Error::new("expected one or more whole seconds").in_setting("interval")),
            (Some(_), Some(_)) => Err(Error::new("set `cron` or `interval`, not both")),
            (None, None) => Err(Error::new("`cron` is required")),
        }
    }

    fn cron(text: &str, zone: Zone) -> Result<Self> {
        // As in the system's cron, a time of day comes once on the days when clocks skip or repeat it.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard);
        let cron =
            parser.year(Year::Disallowed).sloppy_ranges(true).build().parse(text).map_err(|error| {
                let help = "write the minute, hour, day, month and weekday, as in `*/5 * * * *`".to_owned();
                Error::new(format!("`{text}` is not a cron expression: {error}")).with_help(help)
            })?;
        let ticks = Self::Cron(Box::new(cron), zone);
        match ticks.after(DateTime::UNIX_EPOCH) {
            Some(_) => Ok(ticks),
            None => Err(Error::new(format!("`{text}` names a day that never comes"))),
        }
    }

    /// The first tick that is not before `time`.
    pub fn from(&self, time: Time) -> Option<Time> {
        self.after(time.checked_sub_signed(TimeDelta::nanoseconds(1))?)
    }

    pub fn after(&self, time: Time) -> Option<Time> {
        let time = time.trunc_subsecs(0);
        match self {
            Self::Cron(cron, Zone::Region(region)) => next(cron, time, region),
            Self::Cron(cron, Zone::Fixed { offset, .. }) => {
                next(cron, time, &FixedOffset::east_opt(*offset)?)
            }
            Self::Every { seconds } => DateTime::from_timestamp(
                (time.timestamp().div_euclid(*seconds) + 1).checked_mul(*seconds)?,
                0,
            ),
        }
    }
}

fn next(cron: &Cron, after: Time, zone: &impl TimeZone) -> Option<Time> {
    cron.find_next_occurrence(&after.with_timezone(zone), false).ok().map(|tick| tick.to_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The day and time, in UTC, of three ticks in Paris.
    fn in_paris(cron: &str, from: &str) -> Vec<String> {
        let ticks = Ticks::cron(cron, Zone::parse("Europe/Paris").unwrap()).unwrap();
        let all = std::iter::successors(ticks.from(from.parse().unwrap()), |tick| ticks.after(*tick));
        all.take(3).map(|tick| tick.format("%d %H:%M").to_string()).collect()
    }

    #[test]
    fn a_time_of_day_comes_once_when_the_clocks_change() {
        assert_eq!(in_paris("30 2 * * *", "2024-03-30T00:00:00Z"), ["30 01:30", "31 01:00", "01 00:30"]);
        assert_eq!(in_paris("30 2 * * *", "2024-10-26T00:00:00Z"), ["26 00:30", "27 00:30", "28 01:30"]);
        assert_eq!(in_paris("30 2,14 * * *", "2024-10-27T00:00:00Z"), ["27 00:30", "27 13:30", "28 01:30"]);
        assert_eq!(in_paris("30 2 * * *", "2024-03-31T01:00:00Z")[0], "31 01:00");
        assert_eq!(in_paris("30 2 * * *", "2024-10-27T01:10:00Z")[0], "28 01:30");
    }

    #[test]
    fn an_hourly_plan_keeps_to_elapsed_time() {
        assert_eq!(in_paris("0 * * * *", "2024-03-31T00:00:00Z"), ["31 00:00", "31 01:00", "31 02:00"]);
        assert_eq!(in_paris("0 * * * *", "2024-10-27T00:00:00Z"), ["27 00:00", "27 01:00", "27 02:00"]);
        assert_eq!(in_paris("0 * * * *", "2024-10-27T00:00:00.001Z")[0], "27 01:00");
    }
}
