//! `parse_syslog`: RFC 5424, and RFC 3164 as senders and log files really have it.

use chrono::DateTime;
use datafusion::arrow::datatypes::DataType::Int32;
use indexmap::IndexMap;

use super::{Pairs, line_parser, pairs_type, push_pairs, split_unescaped, unescaped};
use crate::error::Result;
use crate::formats::Column;
use crate::functions::Call;
use crate::time::Zone;
use crate::time::calendar::{Date, MONTHS, Wall};
use crate::typed::Typed;
use crate::types::{self, STRING};

const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp",
    "ntp", "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6",
    "local7",
];
const SEVERITIES: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
/// How far ahead of ours a sender's clock may be, before its date is taken for last year's.
const MOST_DAYS_AHEAD: i64 = 7;

pub fn parse_syslog(call: Call) -> Result<Typed> {
    let numbers = ["priority", "facility", "severity", "version"].map(|name| (name, Int32));
    let texts = ["facility_name", "severity_name", "hostname", "appname", "procid", "msgid", "message"];
    let fields = (numbers.into_iter().chain([("timestamp", types::timestamp())]))
        .chain(texts.map(|name| (name, STRING)))
        .chain([("structured_data", types::map(STRING, pairs_type()))]);
    let zone = call.settings.zone;
    let clock = Clock { zone, today: zone.wall(call.settings.now.timestamp_micros()).days };
    line_parser(&call, (), types::structure(fields), move |line, column| parse(line, clock)?.push(column))
}

#[derive(Default)]
struct Message<'a> {
    priority: Option<u8>,
    version: Option<i64>,
    timestamp: Option<i64>,
    hostname: Option<&'a str>,
    appname: Option<&'a str>,
    procid: Option<&'a str>,
    msgid: Option<&'a str>,
    structured_data: Option<IndexMap<&'a str, Pairs<'a>>>,
    text: Option<&'a str>,
}

impl Message<'_> {
    fn push(self, column: &mut Column) -> Option<()> {
        let (facility, severity) = self.priority.map(|priority| (priority / 8, priority % 8)).unzip();
        let mut fields = column.children.iter_mut();
        let codes = [self.priority, facility, severity].map(|code| code.map(i64::from));
        for (number, field) in codes.into_iter().chain([self.version, self.timestamp]).zip(&mut fields) {
            number.into_iter().for_each(|number| field.push_integer(number));
        }
        let names = [facility.map(|at| FACILITIES[at as usize]), severity.map(|at| SEVERITIES[at as usize])];
        let texts = [self.hostname, self.appname, self.procid, self.msgid, self.text];
        for (text, field) in names.into_iter().chain(texts).zip(&mut fields) {
            text.into_iter().for_each(|text| field.push_bytes(text.as_bytes()));
        }
        if let Some((elements, field)) = self.structured_data.zip(fields.next()) {
            for (id, parameters) in &elements {
                field.children[0].push_bytes(id.as_bytes());
                push_pairs(&mut field.children[1], parameters);
            }
            field.close(true);
        }
        column.close(true);
        Some(())
    }
}

fn parse(line: &str, clock: Clock) -> Option<Message<'_>> {
    let Some(rest) = line.strip_prefix('<') else { return rfc3164(line, clock) };
    let (digits, rest) = rest.split_once('>')?;
    let priority = number(digits, 3).filter(|priority| *priority < 8 * FACILITIES.len() as i64)?;
    let message = rfc5424(rest).or_else(|| rfc3164(rest.trim_start_matches(' '), clock))?;
    Some(Message { priority: Some(priority as u8), ..message })
}

fn number(digits: &str, most: usize) -> Option<i64> {
    (digits.len() <= most && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.parse().ok())?
}

/// Takes a word off `rest`, with the space after it.
fn word<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_start_matches(' ');
    let found;
    (found, *rest) = text.split_once(' ').unwrap_or((text, ""));
    Some(found).filter(|found| !found.is_empty())
}

fn rfc3339(text: &str) -> Option<i64> {
    // `%+` also takes the `+0100` of journalctl.
    let time = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_str(text, "%+"));
    Some(time.ok()?.timestamp_micros())
}

fn rfc5424(mut rest: &str) -> Option<Message<'_>> {
    let version = Some(number(word(&mut rest)?, 3).filter(|version| *version > 0)?);
    let mut field = || word(&mut rest).map(|text| Some(text).filter(|text| *text != "-"));
    let timestamp = match field()? {
        Some(text) => Some(rfc3339(text)?),
        None => None,
    };
    let (hostname, appname, procid, msgid) = (field()?, field()?, field()?, field()?);
    let (structured_data, rest) = match rest.strip_prefix('-') {
        Some(rest) => (None, rest),
        None => structured_data(rest).map(|(elements, rest)| (Some(elements), rest))?,
    };
    let text = match rest {
        "" => None,
        _ => Some(rest.strip_prefix(' ')?.trim_start_matches('\u{feff}')),
    };
    Some(Message {
        priority: None,
        version,
        timestamp,
        hostname,
        appname,
        procid,
        msgid,
        structured_data,
        text,
    })
}

/// One or more of `[id name="value" ...]`, and what follows them.
fn structured_data(mut rest: &str) -> Option<(IndexMap<&str, Pairs<'_>>, &str)> {
    fn name(text: &str) -> Option<(&str, &str)> {
        Some(text.split_at(text.find([' ', '=', ']', '"']).filter(|end| *end > 0)?))
    }
    let mut elements = IndexMap::<_, Pairs>::new();
    while let Some(element) = rest.strip_prefix('[') {
        let id;
        (id, rest) = name(element)?;
        let parameters = elements.entry(id).or_default();
        while let Some((key, after)) = rest.strip_prefix(' ').and_then(name) {
            let value;
            (value, rest) = split_unescaped(after.strip_prefix("=\"")?, b'"')?;
            parameters.insert(key, unescaped(value, |c| matches!(c, '"' | '\\' | ']').then_some(c)));
        }
        rest = rest.trim_start_matches(' ').strip_prefix(']')?;
    }
    (!elements.is_empty()).then_some((elements, rest))
}

/// A time, a host, and a tag such as `sshd[12]:`. Either of the last two may be missing.
fn rfc3164(mut rest: &str, clock: Clock) -> Option<Message<'_>> {
    let timestamp = Some(clock.read(&mut rest)?);
    let mut after_host = rest;
    let is_host = |word: &&str| !word.contains('[') && (!word.ends_with(':') || word.ends_with("::"));
    let hostname = word(&mut after_host).filter(is_host);
    let rest = if hostname.is_some() { after_host } else { rest };
    let (appname, procid, text) =
        tag(rest).map_or((None, None, rest), |(name, id, text)| (Some(name), id, text));
    Some(Message { timestamp, hostname, appname, procid, text: Some(text), ..Message::default() })
}

/// The program, its process, and the text after them.
fn tag(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let text = text.trim_start_matches(' ');
    let (name, rest) = text.split_at(text.find([' ', ':', '[']).filter(|end| *end > 0)?);
    let (process, rest) = match rest.strip_prefix('[') {
        Some(rest) => {
            rest.split_once(']').map(|(id, rest)| (Some(id), rest.strip_prefix(':').unwrap_or(rest)))?
        }
        // These start a message that has no tag, and that another function will read.
        None if matches!(name, "CEF" | "LEEF") && !rest.starts_with(": ") => return None,
        None => (None, rest.strip_prefix(':')?),
    };
    Some((name, process, rest.strip_prefix(' ').unwrap_or(rest)))
}

/// What a time without a year or a zone is read by.
#[derive(Clone, Copy)]
struct Clock {
    zone: Zone,
    today: i64,
}

impl Clock {
    /// Takes `Oct 11 22:14:15`, perhaps with a year or a fraction, or a time of RFC 3339, off `rest`.
    fn read(self, rest: &mut &str) -> Option<i64> {
        let first = word(rest)?;
        let Some(month) = MONTHS.iter().position(|name| name[..3].eq_ignore_ascii_case(first)) else {
            return rfc3339(first);
        };
        let (month, day, third) = (month as i64 + 1, number(word(rest)?, 2)?, word(rest)?);
        let (date, time) = match number(third, 4).filter(|_| third.len() == 4) {
            Some(year) => (Date::new(year, month, day)?, word(rest)?),
            None => (self.latest(month, day)?, third),
        };
        let time = time.strip_suffix(':').unwrap_or(time);
        let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
        let micros = number(fraction, 9)? * 1_000_000 / 10i64.pow(fraction.len() as u32);
        let mut parts = time.splitn(3, ':').map(|part| number(part, 2));
        self.zone.instant(Wall::new(date, parts.next()??, parts.next()??, parts.next()??, micros)?)
    }

    /// The last such day that is not in the future. Leap days can be eight years apart.
    fn latest(self, month: i64, day: i64) -> Option<Date> {
        let last = self.today + MOST_DAYS_AHEAD;
        let year = Date::from_days(last).year;
        (year - 8..=year)
            .rev()
            .filter_map(|year| Date::new(year, month, day))
            .find(|date| date.days() <= last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_year_is_the_latest_that_is_not_in_the_future() {
        for (today, line, year) in [
            ((2025, 1, 1), "Dec 31 23:59:59", 2024),
            ((2024, 12, 31), "Jan  1 00:00:01", 2025),
            ((2025, 6, 15), "Jun 16 10:00:00", 2025),
            ((2025, 6, 15), "Oct 11 10:00:00", 2024),
            ((2027, 6, 15), "Feb 29 10:00:00", 2024),
        ] {
            let clock =
                Clock { zone: Zone::UTC, today: Date::new(today.0, today.1, today.2).unwrap().days() };
            let time = parse(line, clock).unwrap().timestamp.unwrap();
            assert_eq!(Zone::UTC.wall(time).date().year, year, "{line}");
        }
    }
}
