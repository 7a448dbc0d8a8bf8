//! A setting that is an instant.

use punchline_sql::Settings;

/// Milliseconds since 1970, given as that number or as a time that SQL can read.
pub fn parse_millis(text: &str, settings: &Settings) -> Option<i64> {
    // A shorter number is a year, or a count of seconds that would be taken for a day in 1970.
    const LEAST_DIGITS: usize = 12;
    let number = text.parse().ok().filter(|millis| text.len() >= LEAST_DIGITS || *millis == 0);
    number.or_else(|| Some(punchline_sql::time::parse_timestamp(text, settings)?.div_euclid(1000)))
}
