//! What the author of a `query` writes.

use parking_lot::Mutex;
use punchline_runtime::{Error, Result};
use punchline_sql::parse_type;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::{Filter, Rules};
use super::text::check_expression;

/// [Joins, filters and summarizes](query.md) without SQL. It writes one statement, logs it, and runs
/// it as `sql` does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// The first table, as `component_stream`. By default, the one subscription that is not joined.
    pub(super) from: Option<String>,
    /// More tables, each joined to those before it.
    #[serde(default)]
    pub(super) joins: Vec<Join>,
    /// The rows to keep: rules, or one SQL condition as a string.
    #[schemars(with = "Option<Rules>", extend("x-other-form" = { "type": "string" }))]
    pub(super) filter: Option<Filter>,
    /// Columns whose values make the groups.
    #[serde(default)]
    pub(super) group_by: Vec<String>,
    /// What to compute for each group, or for all rows if there is no `group_by`.
    #[serde(default)]
    pub(super) summarize: Vec<Summary>,
    /// The columns of the result, in order. By default, all.
    #[serde(default)]
    pub(super) columns: Vec<Column>,
    /// Whether to drop repeated rows of the result.
    #[serde(default)]
    pub(super) distinct: bool,
    /// The order of the result.
    #[serde(default)]
    pub(super) sort: Vec<SortKey>,
    /// Whether to publish [an empty dataset](running.md#empty-datasets), and run nothing, when a
    /// subscribed dataset has no rows.
    #[serde(default = "yes")]
    pub(super) skip_empty: bool,
    #[serde(skip)]
    pub(super) logged: Mutex<String>,
}

pub fn yes() -> bool {
    true
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// A subscribed dataset.
    pub table: String,
    /// Whose rows stay when they have no match: nobody's, the earlier tables', this table's, or all.
    #[serde(default)]
    pub r#type: JoinType,
    /// Pairs of columns, which must all be equal.
    pub on: Vec<Pair>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JoinType {
    #[default]
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    /// A column of the earlier tables.
    pub left: String,
    /// A column of this table.
    pub right: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    /// The column to summarize. Without one, `count` counts rows.
    pub column: Option<String>,
    /// Each leaves out NULLs.
    pub aggregation: Aggregation,
    /// The name of the result. By default, one such as `sum_price`.
    pub name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    Count,
    CountDistinct,
    Min,
    Max,
    Sum,
    Avg,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// The column to copy. After grouping, one of `group_by` or `summarize`.
    pub source: Option<String>,
    /// An SQL expression, in place of `source`.
    pub expression: Option<String>,
    /// The name in the result. An `expression` needs one.
    pub name: Option<String>,
    /// An SQL type to convert to, such as `double` or `decimal(12,2)`.
    pub r#type: Option<String>,
}

impl Column {
    pub fn check(&self) -> Result<()> {
        match (&self.source, &self.expression) {
            (Some(_), Some(_)) => return Err(Error::new("set `source` or `expression`, not both")),
            (None, None) => return Err(Error::new("`source` or `expression` is required")),
            (None, Some(_)) if self.name.is_none() => {
                return Err(Error::new("an `expression` needs a `name`"));
            }
            (None, Some(sql)) => check_expression(sql).map_err(|error| error.in_setting("expression"))?,
            (Some(_), None) => {}
        }
        self.r#type.iter().try_for_each(|name| {
            parse_type(name).map(drop).map_err(|error| Error::in_sql(error, name).in_setting("type"))
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SortKey {
    /// A column of the result, or one that `columns` leaves out.
    pub column: String,
    /// NULLs come first in `asc`, and last in `desc`.
    #[serde(default)]
    pub order: Order,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Asc,
    Desc,
}
