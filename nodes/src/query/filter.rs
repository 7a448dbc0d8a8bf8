//! The `filter` setting, and a rule as a condition.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringArray};
use datafusion::arrow::datatypes::DataType;
use punchline_runtime::{Context, Error, Result};
use punchline_sql::{Settings, cast, types};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::scope::Found;
use super::settings::yes;
use super::text;

pub enum Filter {
    Expression(String),
    Rules(Rules),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// How many of the rules a row must match.
    #[serde(default)]
    pub r#match: Match,
    /// A rule on a summary applies after grouping, and the others before.
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    #[default]
    All,
    Any,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A column of the tables, or the name of a summary.
    pub column: String,
    /// NULL matches only `is_null`.
    operator: Operator,
    /// A list for `in`, the lowest and the highest for `between`, and none for `is_null` and `is_not_null`.
    #[schemars(extend("type" = "any"))]
    value: Option<Value>,
    /// Whether capitals differ from small letters.
    #[serde(default = "yes")]
    case_sensitive: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("x-other-form" = { "enum": ["==", "<>"] }))]
enum Operator {
    #[serde(rename = "=", alias = "==")]
    Equal,
    #[serde(rename = "!=", alias = "<>")]
    NotEqual,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = ">")]
    Greater,
    #[serde(rename = ">=")]
    AtLeast,
    In,
    Between,
    Contains,
    StartsWith,
    EndsWith,
    IsNull,
    IsNotNull,
}

/// An untagged enum would hide which rule is wrong.
impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Filter;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("an object with `rules`, or an SQL condition")
            }

            fn visit_str<E>(self, text: &str) -> Result<Filter, E> {
                Ok(Filter::Expression(text.to_owned()))
            }

            fn visit_map<M: MapAccess<'de>>(self, members: M) -> Result<Filter, M::Error> {
                Rules::deserialize(MapAccessDeserializer::new(members)).map(Filter::Rules)
            }
        }
        reader.deserialize_any(Either)
    }
}

impl Filter {
    pub fn check(&self, context: &Context) -> Result<()> {
        match self {
            // Only the values of rules are data, in which `{{ name }}` may be text.
            Self::Expression(sql) => context.variables.check(sql).and_then(|()| text::check_expression(sql)),
            Self::Rules(Rules { rules, .. }) => rules.iter().enumerate().try_for_each(|(at, rule)| {
                let values = rule.values().map_err(|error| error.in_setting(format!("rules[{at}]")))?;
                let mut texts = values.iter().filter_map(Value::as_str);
                if let Some(unfilled) = texts.find_map(|text| context.variables.check(text).err()) {
                    tracing::warn!("{unfilled}, so the rule on `{}` takes it as text", rule.column);
                }
                Ok(())
            }),
        }
    }
}

impl Rule {
    /// As many as the operator takes.
    fn values(&self) -> Result<&[Value]> {
        let values = match &self.value {
            Some(Value::Array(values)) => values,
            other => other.as_slice(),
        };
        let fault = |message: &str| Err(Error::new(message).in_setting("value"));
        match (self.operator, values.len()) {
            (Operator::IsNull | Operator::IsNotNull, 0) => Ok(values),
            (Operator::IsNull | Operator::IsNotNull, _) => fault("this operator takes no value"),
            _ if self.value.is_none() || values.iter().any(Value::is_null) => {
                Err(Error::new("`value` is required, and cannot be null")
                    .with_help("to find missing values, use the operator `is_null`".to_owned()))
            }
            _ if values.iter().any(|value| value.is_array() || value.is_object()) => {
                fault("expected text, a number, true or false")
            }
            (Operator::In, _) | (Operator::Between, 2) => Ok(values),
            (Operator::Between, _) => {
                fault("`between` takes a list of two values, the lowest and the highest")
            }
            (_, 1) => Ok(values),
            _ => fault("this operator takes one value; `in` takes a list"),
        }
    }

    /// The rule as SQL, given the column that it names.
    pub fn condition(&self, column: &Found, settings: &Settings) -> Result<String> {
        use Operator::*;
        let is_search = matches!(self.operator, Contains | StartsWith | EndsWith);
        let values = self.values()?;
        let is_text = is_search || (column.data_type == types::STRING && values.iter().any(Value::is_string));
        let folded =
            |sql: String| if is_text && !self.case_sensitive { format!("lower({sql})") } else { sql };
        let spell = |value: &Value| match is_text {
            true => Ok(folded(text::string(&as_text(value), settings))),
            false => literal(value, column, settings).map_err(|error| error.in_setting("value")),
        };
        let values = values.iter().map(spell).collect::<Result<Vec<_>>>()?;
        let (column, value) = (folded(column.sql()), values.join(", "));
        Ok(match self.operator {
            Equal => format!("{column} = {value}"),
            NotEqual => format!("{column} <> {value}"),
            Less => format!("{column} < {value}"),
            AtMost => format!("{column} <= {value}"),
            Greater => format!("{column} > {value}"),
            AtLeast => format!("{column} >= {value}"),
            In if values.is_empty() => "false".to_owned(),
            In => format!("{column} IN ({value})"),
            Between => format!("{column} BETWEEN {}", values.join(" AND ")),
            Contains => format!("contains({column}, {value})"),
            StartsWith => format!("startswith({column}, {value})"),
            EndsWith => format!("endswith({column}, {value})"),
            IsNull => format!("{column} IS NULL"),
            IsNotNull => format!("{column} IS NOT NULL"),
        })
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// `value` in the type of `column`. Left to itself, SQL would find `'10.5'` equal to 10, and would
/// quietly match no row with text that is not a date.
fn literal(value: &Value, column: &Found, settings: &Settings) -> Result<String> {
    /// A double holds every whole number of this many digits.
    const EXACT_DIGITS: usize = 15;
    let given = as_text(value);
    let misfit = || {
        let type_name = types::name(&column.data_type);
        Error::new(format!("`{}` is {type_name}, and this value is not", column.name()))
    };
    match &column.data_type {
        numeric if numeric.is_numeric() => {
            let number = given.trim();
            let is_plain = number.chars().all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
            let suffix = if *numeric == DataType::Float32 { "F" } else { "" };
            (is_plain && number.parse::<f64>().is_ok())
                .then(|| format!("{number}{suffix}"))
                .ok_or_else(misfit)
        }
        DataType::Utf8 if value.is_f64() || (value.is_number() && given.len() <= EXACT_DIGITS) => {
            Ok(format!("{given}D"))
        }
        parsed if types::is_datetime(parsed) || *parsed == DataType::Boolean => {
            let texts: ArrayRef = Arc::new(StringArray::from(vec![given.as_str()]));
            match cast::cast_array(&texts, parsed, settings)?.is_valid(0) {
                true if value.is_boolean() => Ok(given),
                true if *parsed == DataType::Boolean => Ok(text::string(&given, settings)),
                true if value.is_string() => Ok(format!(
                    "CAST({} AS {})",
                    text::string(&given, settings),
                    types::name(parsed).to_uppercase()
                )),
                _ if *parsed == DataType::Boolean => Err(misfit()),
                _ => {
                    Err(misfit()
                        .with_help("write it as \"2024-06-01\" or \"2024-06-01 18:30:00\"".to_owned()))
                }
            }
        }
        _ if value.is_string() => Ok(text::string(&given, settings)),
        _ => Ok(given),
    }
}
