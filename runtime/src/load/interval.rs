//! A setting that is a length of time.

use std::borrow::Cow;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

/// Written as `5m`, `1h 30m` or, as in Spark, `10 seconds`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Interval(pub Duration);

impl Interval {
    pub fn micros(self) -> i64 {
        i64::try_from(self.0.as_micros()).unwrap_or(i64::MAX)
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        // With a capital, `5M` would be months.
        let text = String::deserialize(reader)?.to_lowercase();
        let text = text.replace("millisecond", "ms").replace("mss", "ms");
        let parsed = humantime::parse_duration(text.trim().trim_start_matches("interval "));
        parsed
            .map(Self)
            .map_err(|_| de::Error::custom("expected a length of time with its unit, such as 30s or 5m"))
    }
}

impl JsonSchema for Interval {
    fn schema_name() -> Cow<'static, str> {
        "Interval".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::parse_settings;

    #[test]
    fn both_spellings_are_read_and_a_unit_is_needed() {
        let millis = |text| parse_settings::<Interval>(&json!(text)).ok().map(|read| read.0.as_millis());
        assert_eq!(millis("5m"), Some(300_000));
        assert_eq!(millis("1 Minute 30 seconds"), Some(90_000));
        assert_eq!(millis("250 milliseconds"), Some(250));
        assert_eq!(millis("0"), Some(0));
        assert_eq!([millis("5"), millis("-1s"), millis("")], [None; 3]);
    }
}
