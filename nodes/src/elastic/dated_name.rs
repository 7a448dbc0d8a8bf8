//! Index names with date math, such as `<logs-{now/d-1d}>`. The server would work them out from its own
//! clock, which is wrong for the tick of a plan.

use punchline_runtime::{Context, Error, Result};
use punchline_sql::Settings;
use punchline_sql::time::calendar::{Date, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use punchline_sql::time::{Formatter, Zone};

const DEFAULT_FORMAT: &str = "yyyy.MM.dd";

/// `names`, with commas between them, as they are at the time of the run.
pub fn resolve(names: &str, context: &Context) -> Result<String> {
    if !context.is_tick {
        return Ok(names.to_owned());
    }
    let resolved = names.split(',').map(|name| {
        let Some((before, dated)) = name.trim().strip_suffix('>').and_then(|name| name.split_once('<'))
        else {
            return Ok(name.to_owned());
        };
        Ok(before.to_owned()
            + &fill(dated, &context.sql).ok_or_else(|| {
                let help = "name the index with one of the plan's dates, as in `logs-{{ day }}`".to_owned();
                Error::new(format!("`{name}` cannot be worked out for the tick's time"))
                    .with_help(help)
                    .in_setting("index")
            })?)
    });
    Ok(resolved.collect::<Result<Vec<_>>>()?.join(","))
}

fn fill(mut text: &str, settings: &Settings) -> Option<String> {
    let mut name = String::new();
    while let Some((before, rest)) = text.split_once("{now") {
        let (arithmetic, rest) = rest.split_at(rest.find(['{', '}'])?);
        let (style, rest) = match rest.strip_prefix('{') {
            Some(styled) => styled.split_once("}}")?,
            None => (DEFAULT_FORMAT, &rest[1..]),
        };
        let (pattern, zone) = style.split_once('|').unwrap_or((style, "UTC"));
        let zoned = Settings { zone: Zone::parse(zone)?, ..Settings::new(settings.now) };
        let time = evaluate(arithmetic, settings.now.timestamp_micros(), zoned.zone)?;
        name += before;
        Formatter::new(&pattern.replace("uu", "yy"), &zoned).ok()?.timestamp(time, &mut name).ok()?;
        text = rest;
    }
    Some(name + text).filter(|name| !name.contains(['{', '}', '\\']))
}

fn evaluate(mut arithmetic: &str, mut time: i64, zone: Zone) -> Option<i64> {
    while !arithmetic.is_empty() {
        let (step, rest) = arithmetic.split_at(arithmetic.find(|c: char| c.is_ascii_alphabetic())?);
        let (unit, rest) = rest.split_at(1);
        let (months, days, micros) = match unit {
            "y" => (12, 0, 0),
            "M" => (1, 0, 0),
            "w" => (0, 7, 0),
            "d" => (0, 1, 0),
            "h" | "H" => (0, 0, MICROS_PER_HOUR),
            "m" => (0, 0, MICROS_PER_MINUTE),
            "s" => (0, 0, MICROS_PER_SECOND),
            _ => return None,
        };
        time = if step == "/" {
            let wall = zone.wall(time);
            let Date { year, month, .. } = wall.date();
            match unit {
                "y" => zone.start_of_day(Date::new(year, 1, 1)?.days())?,
                "M" => zone.start_of_day(Date::new(year, month, 1)?.days())?,
                // 1970 began on a Thursday, and a week begins on Monday.
                "w" => zone.start_of_day(wall.days - (wall.days + 3).rem_euclid(7))?,
                "d" => zone.start_of_day(wall.days)?,
                _ => time - wall.time % micros,
            }
        } else {
            let count: i32 =
                if matches!(step, "+" | "-") { format!("{step}1").parse() } else { step.parse() }.ok()?;
            zone.shift(
                time,
                count.checked_mul(months)?,
                i64::from(count) * days,
                i64::from(count).checked_mul(micros)?,
            )?
        };
        arithmetic = rest;
    }
    Some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn works_names_out_as_the_server_does() {
        let settings = Settings::new("2024-03-22T12:34:56Z".parse().unwrap());
        for (dated, expected) in [
            ("logs-{now/d}", Some("logs-2024.03.22")),
            ("logs-{now/M}", Some("logs-2024.03.01")),
            ("logs-{now/M-1M{yyyy.MM}}-*", Some("logs-2024.02-*")),
            ("logs-{now/d{uuuu.MM.dd|+12:00}}", Some("logs-2024.03.23")),
            ("{now/w}-{now-2h/h{HH.mm}}", Some("2024.03.18-10.00")),
            ("logs-{now/x}", None),
            ("logs-{now{basic_date}}", None),
            ("logs-{now/d", None),
        ] {
            assert_eq!(fill(dated, &settings).as_deref(), expected, "{dated}");
        }
    }
}
