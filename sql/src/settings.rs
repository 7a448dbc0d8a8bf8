//! The Spark properties that change what a statement means.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::{DateTime, Utc};
use datafusion::arrow::datatypes::DataType;

use crate::error::{Result, SqlError, suggest};
use crate::time::Zone;

/// The session that a statement runs in. It is the same for a whole run, but for what a node adds.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The instant of `current_timestamp()`.
    pub now: DateTime<Utc>,
    /// Set once a statement has made `now` a constant of its plan, which then holds for that instant only.
    pub has_read_clock: Arc<AtomicBool>,
    /// `hive.mapred.mode: strict`: a join needs a condition.
    pub strict_joins: bool,
    /// `spark.sql.session.timeZone`.
    pub zone: Zone,
    /// The zone as it was written.
    pub zone_name: Arc<str>,
    /// `spark.sql.legacy.timeParserPolicy`.
    pub time_parser: TimeParser,
    /// `spark.sql.mapKeyDedupPolicy: LAST_WIN`: a repeated key replaces the value, and is no error.
    pub last_map_key_wins: bool,
    /// `spark.sql.legacy.sizeOfNull`: the size of NULL is -1.
    pub legacy_size_of_null: bool,
    /// `spark.sql.parser.escapedStringLiterals`: a backslash in a string is only a backslash.
    pub raw_strings: bool,
    /// `spark.sql.variable.substitute`: Spark replaces `${name}` in a statement's text.
    pub substitutes_variables: bool,
    /// The patterns that a node adds to those of `grok`, by name.
    pub grok_patterns: Arc<BTreeMap<String, String>>,
    /// The files that a node lets `mmdb_lookup` read, by name.
    pub mmdb_databases: Arc<BTreeMap<String, PathBuf>>,
}

/// Whose meaning date patterns have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeParser {
    /// Spark 3's, and text that only Spark 2 reads fails the run.
    Exception,
    /// Spark 3's, and text that only Spark 2 reads is NULL.
    Corrected,
    /// Spark 2's.
    Legacy,
}

/// Properties under `spark.sql.` that would change answers, with the values that we behave as. Any other
/// under `spark.sql.legacy.` must be false.
const FIXED: &[(&str, &[&str])] = &[
    ("ansi.enabled", &["false"]),
    ("caseSensitive", &["false"]),
    ("decimalOperations.allowPrecisionLoss", &["true"]),
    ("function.concatBinaryAsString", &["false"]),
    ("function.eltOutputAsString", &["false"]),
    ("groupByAliases", &["true"]),
    ("groupByOrdinal", &["true"]),
    ("jsonGenerator.ignoreNullFields", &["true"]),
    ("lateralColumnAlias.enableImplicitResolution", &["true"]),
    ("orderByOrdinal", &["true"]),
    ("parser.quotedRegexColumnNames", &["false"]),
    ("preserveCharVarcharTypeInfo", &["false"]),
    ("stableDerivedColumnAlias.enabled", &["false"]),
    ("storeAssignmentPolicy", &["ANSI"]),
    ("timestampType", &["TIMESTAMP_LTZ"]),
    ("legacy.ctePrecedencePolicy", &["EXCEPTION"]),
    ("legacy.literal.pickMinimumPrecision", &["true"]),
    ("legacy.setCommandRejectsSparkCoreConfs", &["true", "false"]),
];

impl Settings {
    /// Spark's defaults, in UTC.
    pub fn new(now: DateTime<Utc>) -> Self {
        Self {
            now,
            has_read_clock: Arc::default(),
            strict_joins: false,
            zone: Zone::UTC,
            zone_name: "UTC".into(),
            time_parser: TimeParser::Exception,
            last_map_key_wins: false,
            legacy_size_of_null: true,
            raw_strings: false,
            substitutes_variables: true,
            grok_patterns: Arc::default(),
            mmdb_databases: Arc::default(),
        }
    }

    /// [`Self::now`], for a value that a statement gives.
    pub fn read_clock(&self) -> DateTime<Utc> {
        self.has_read_clock.store(true, Ordering::Relaxed);
        self.now
    }

    /// Applies one property. Those that do not change results are ignored, and it is an error to ask
    /// for a behaviour that we do not have.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let value = value.trim();
        match key {
            "hive.mapred.mode" => self.strict_joins = value.eq_ignore_ascii_case("strict"),
            "spark.sql.session.timeZone" => {
                self.zone = Zone::parse(value).ok_or_else(|| {
                    SqlError::new(format!("`{key}`: unknown time zone `{value}`")).with_help(
                        "use a region such as Europe/Paris, or an offset such as +01:00".to_string(),
                    )
                })?;
                self.zone_name = value.into();
            }
            "spark.sql.legacy.timeParserPolicy" => {
                use TimeParser::*;
                let policies = [("EXCEPTION", Exception), ("CORRECTED", Corrected), ("LEGACY", Legacy)];
                self.time_parser = choose(key, value, &policies)?;
            }
            "spark.sql.mapKeyDedupPolicy" => {
                self.last_map_key_wins = choose(key, value, &[("EXCEPTION", false), ("LAST_WIN", true)])?;
            }
            "spark.sql.parser.escapedStringLiterals" => {
                self.raw_strings = choose(key, value, &[("true", true), ("false", false)])?
            }
            "spark.sql.variable.substitute" => {
                self.substitutes_variables = choose(key, value, &[("true", true), ("false", false)])?
            }
            "spark.sql.legacy.sizeOfNull" => {
                self.legacy_size_of_null = choose(key, value, &[("true", true), ("false", false)])?;
            }
            _ => {
                if let Some(allowed) = allowed_values(key)
                    && !allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(value))
                {
                    return Err(SqlError::unsupported(format!("setting `{key}` to `{value}`"))
                        .with_help(format!("leave it out, or set it to {}", allowed.join(" or "))));
                }
            }
        }
        Ok(())
    }

    /// The zone that gives the wall-clock time of values of a type: UTC unless they are instants.
    pub fn zone_of(&self, data_type: &DataType) -> Zone {
        if matches!(data_type, DataType::Timestamp(_, Some(_))) { self.zone } else { Zone::UTC }
    }
}

fn choose<T: Copy>(key: &str, value: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    chosen.map(|(_, meaning)| *meaning).ok_or_else(|| {
        SqlError::new(format!("`{key}` cannot be `{value}`"))
            .with_help(suggest(value, choices.iter().map(|(name, _)| name)))
    })
}

fn allowed_values(key: &str) -> Option<&'static [&'static str]> {
    let name = key.strip_prefix("spark.sql.")?;
    match FIXED.iter().find(|(fixed, _)| *fixed == name) {
        Some((_, values)) => Some(values),
        // Old dates in files are never moved to the Julian calendar.
        None if name.contains("RebaseModeIn") => Some(&["EXCEPTION", "CORRECTED"]),
        None => name.starts_with("legacy.").then_some(&["false"]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(key: &str, value: &str) -> Result<()> {
        Settings::new(DateTime::UNIX_EPOCH).set(key, value)
    }

    #[test]
    fn a_property_that_would_change_answers_is_refused_by_name() {
        for key in ["spark.sql.ansi.enabled", "spark.sql.caseSensitive", "spark.sql.legacy.interval.enabled"]
        {
            assert!(set(key, "true").unwrap_err().message.contains(key));
            set(key, "FALSE").unwrap();
        }
        assert!(set("spark.sql.legacy.timeParserPolicy", "OLD").is_err());
    }

    #[test]
    fn tuning_is_ignored() {
        set("spark.sql.shuffle.partitions", "8").unwrap();
        set("spark.executor.memory", "1g").unwrap();
    }

    #[test]
    fn a_zone_must_exist() {
        for zone in ["Europe/Paris", "PST", "GMT+8", "-03:30", "Z"] {
            set("spark.sql.session.timeZone", zone).unwrap();
        }
        for zone in ["europe/paris", "+19:00", "Mars/Olympus", ""] {
            assert!(set("spark.sql.session.timeZone", zone).is_err());
        }
    }
}
