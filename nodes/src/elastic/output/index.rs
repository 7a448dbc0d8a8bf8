//! Which index a row goes to.

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::{DataType, Schema, TimestampMicrosecondType};
use punchline_runtime::{Context, Error, Result, parse_settings};
use punchline_sql::cast::cast_array;
use punchline_sql::time::{Formatter, Zone};
use punchline_sql::{Settings, types};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::documents::{as_text, find_value};
use crate::elastic::client::check_index_name;
use crate::elastic::dated_name;

#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "Parts")]
pub enum Index {
    Constant(String),
    Daily { prefix: String, timestamp_column: Option<String> },
    Column(String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Parts {
    /// Whether the name is fixed, ends in a date, or comes from a column.
    r#type: Naming,
    /// For `constant`, the name. For `column`, the column that holds it.
    value: Option<String>,
    /// For `daily`, what comes before the date, which is written `yyyy.MM.dd`, in UTC.
    prefix: Option<String>,
    /// For `daily`, the column with each row's time. By default, the time of the run is used.
    timestamp_column: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Naming {
    Constant,
    Daily,
    Column,
}

impl<'de> Deserialize<'de> for Index {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        let Parts { r#type, value, prefix, timestamp_column } = match Value::deserialize(reader)? {
            Value::String(name) => return Ok(Self::Constant(name)),
            parts => parse_settings(&parts).map_err(de::Error::custom)?,
        };
        match (r#type, value, prefix, timestamp_column) {
            (Naming::Constant, Some(name), None, None) => Ok(Self::Constant(name)),
            (Naming::Column, Some(column), None, None) => Ok(Self::Column(column)),
            (Naming::Daily, None, Some(prefix), timestamp_column) => {
                Ok(Self::Daily { prefix, timestamp_column })
            }
            (Naming::Daily, ..) => Err(de::Error::custom("`daily` takes a `prefix`, and no `value`")),
            _ => Err(de::Error::custom("`constant` and `column` take a `value`, and nothing else")),
        }
    }
}

impl Index {
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Constant(name) => check_index_name(name),
            Self::Daily { prefix, .. } => check_index_name(&format!("{prefix}0")),
            Self::Column(_) => Ok(()),
        }
    }

    /// With any date math in its name worked out.
    pub fn at_tick(&self, context: &Context) -> Result<Self> {
        match self {
            Self::Constant(name) => dated_name::resolve(name, context).map(Self::Constant),
            other => Ok(other.clone()),
        }
    }

    /// The position of the column that it is named from.
    pub fn column(&self, schema: &Schema) -> Result<Option<usize>> {
        match self {
            Self::Column(name) => find_value(schema, name).map(Some),
            Self::Daily { timestamp_column: Some(name), .. } => {
                let at = find_value(schema, name)?;
                match schema.field(at).data_type() {
                    time if types::is_datetime(time) || *time == DataType::Utf8 => Ok(Some(at)),
                    other => Err(Error::new(format!("`{name}` is a {}, and not a time", types::name(other)))),
                }
            }
            _ => Ok(None),
        }
    }

    /// The index of each of `rows` rows, given the values of its [column](Self::column).
    pub fn names(&self, column: Option<&ArrayRef>, rows: usize, settings: &Settings) -> Result<StringArray> {
        let prefix = match (self, column) {
            (Self::Daily { prefix, .. }, _) => prefix,
            (Self::Column(_), Some(names)) => return as_text(names, settings),
            (Self::Constant(name) | Self::Column(name), _) => {
                return Ok(StringArray::new_repeated(name, rows));
            }
        };
        let utc = Settings { zone: Zone::UTC, ..settings.clone() };
        let day = Formatter::new("yyyy.MM.dd", &utc)?;
        let name = |micros: i64| {
            let mut name = prefix.clone();
            day.timestamp(micros, &mut name).map(|()| name)
        };
        let Some(times) = column else {
            return Ok(StringArray::new_repeated(name(settings.now.timestamp_micros())?, rows));
        };
        // The server too takes a time without a zone for UTC.
        let times = cast_array(times, &types::timestamp(), &utc)?;
        let names =
            times.as_primitive::<TimestampMicrosecondType>().iter().map(|time| time.map(name).transpose());
        Ok(names.collect::<Result<_, _>>()?)
    }
}
