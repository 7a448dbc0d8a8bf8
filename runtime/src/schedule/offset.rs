//! Durations as plans write them: loose ISO 8601 (`-PT1m`, `P1D`, `-PT1d`), or Go's (`-10h45m`).

use std::time::Duration;

use punchline_sql::time::Zone;
use punchline_sql::time::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use serde::Deserialize;

use crate::{Error, Result};

/// Months and days follow the calendar, so that "a day ago" is the same time of day whatever the clocks did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Offset {
    months: i32,
    days: i32,
    micros: i64,
}

impl TryFrom<String> for Offset {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text.trim().to_lowercase())
            .ok_or("expected a duration such as `PT10s`, `-PT1h` or `-P1D`")
    }
}

impl Offset {
    fn parse(text: &str) -> Option<Self> {
        let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        // Before ISO's `T`, `m` is months.
        let (mut rest, mut is_time) = text.strip_prefix('p').map_or((text, true), |rest| (rest, false));
        let mut offset = Self::default();
        loop {
            if let Some(time) = rest.strip_prefix('t') {
                (rest, is_time) = (time, true);
            }
            let (number, after) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
            let (unit, after) =
                after.split_at(after.find(|c: char| !c.is_alphabetic() || c == 't').unwrap_or(after.len()));
            offset = offset.plus(sign * number.trim().parse::<f64>().ok()?, unit, is_time)?;
            rest = after;
            if rest.is_empty() {
                return Some(offset);
            }
        }
    }

    fn plus(mut self, count: f64, unit: &str, is_time: bool) -> Option<Self> {
        const MOST: f64 = 1e9;
        let whole = |size: i32| {
            (count.fract() == 0.0 && count.abs() < MOST).then(|| (count as i32).checked_mul(size))?
        };
        let micros = |size: i64| {
            Some((count * size as f64).round()).filter(|all| all.abs() < MOST * MOST).map(|all| all as i64)
        };
        match unit {
            "y" => self.months = self.months.checked_add(whole(12)?)?,
            "m" if !is_time => self.months = self.months.checked_add(whole(1)?)?,
            "w" => self.days = self.days.checked_add(whole(7)?)?,
            "d" => self.days = self.days.checked_add(whole(1)?)?,
            "h" => self.micros = self.micros.checked_add(micros(MICROS_PER_HOUR)?)?,
            "m" => self.micros = self.micros.checked_add(micros(MICROS_PER_MINUTE)?)?,
            "s" => self.micros = self.micros.checked_add(micros(MICROS_PER_SECOND)?)?,
            "ms" => self.micros = self.micros.checked_add(micros(1000)?)?,
            "" if count == 0.0 => {}
            _ => return None,
        }
        Some(self)
    }

    /// An instant, in microseconds, moved by this much.
    pub fn shift(self, instant: i64, zone: Zone) -> Option<i64> {
        zone.shift(instant, self.months, self.days.into(), self.micros)
    }

    /// As a time to wait.
    pub fn length(self) -> Result<Duration> {
        let micros =
            i64::from(self.days).checked_mul(MICROS_PER_DAY).and_then(|days| days.checked_add(self.micros));
        let micros = micros.and_then(|micros| u64::try_from(micros).ok()).filter(|_| self.months == 0);
        micros.map(Duration::from_micros).ok_or_else(|| {
            let help = "`PT5m` is five minutes, and `P5m` five months".to_owned();
            Error::new("expected a duration that is not negative, in days or less").with_help(help)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_plans_write() {
        for (text, months, days, seconds) in [
            ("-PT1m", 0, 0, -60),
            ("+PT24h", 0, 0, 86_400),
            ("-PT1d", 0, -1, 0),
            ("-PT0", 0, 0, 0),
            ("PT-1H", 0, 0, -3600),
            ("-P1Y2M1W1DT1.5H", -14, -8, -5400),
            ("-10h45m", 0, 0, -38_700),
            ("1m 2000ms", 0, 0, 62),
        ] {
            let expected = Offset { months, days, micros: seconds * MICROS_PER_SECOND };
            assert_eq!(Offset::try_from(text.to_owned()), Ok(expected), "{text}");
        }
        for text in ["", "P", "PT", "5", "PT5", "P1DT", "P1.5D", "1x", "PT99999999999999999999H", "é", "nan"]
        {
            assert!(Offset::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
