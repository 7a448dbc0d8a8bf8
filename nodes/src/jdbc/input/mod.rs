//! The `jdbc_input` node.

mod digits;
mod filter;
mod partitions;
mod source;

use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use punchline_runtime::{Context, Error, Input, Node, Offline, Result, Secret, Source};
use schemars::JsonSchema;
use serde::Deserialize;

use self::partitions::Partitioning;
use self::source::Relation;
use super::address::locate;
use super::database::{Access, Database};
use super::name::TableName;
use crate::file::off_thread;

/// Reads a table or a query from PostgreSQL, MySQL, MariaDB or SQLite. See [Databases](databases.md).
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct JdbcInput {
    /// Such as `jdbc:postgresql://host:5432/shop` or `jdbc:sqlite:shop.db`. `jdbc:` may be left out.
    url: Secret,
    /// `table`, `schema.table`, or a subquery in parentheses.
    dbtable: Option<String>,
    /// A query in the database's own SQL, in place of `dbtable`.
    query: Option<String>,
    /// By default, the URL's.
    user: Option<String>,
    /// By default, the URL's.
    password: Option<Secret>,
    /// A number, a date or a timestamp by which to share the rows among connections.
    partition_column: Option<String>,
    /// How many connections read at once, up to 32.
    num_partitions: Option<NonZeroUsize>,
    /// Where the partitions start. By default, the column's least value. It leaves out no row.
    lower_bound: Option<String>,
    /// Where they end. By default, its greatest value. It leaves out no row.
    upper_bound: Option<String>,
    /// `false` keeps filters from the database. By default, `true`.
    push_down_predicate: Option<bool>,
    /// Reads a timestamp without a zone as a `TIMESTAMP_NTZ`, and not in the session's zone.
    #[serde(default, rename = "preferTimestampNTZ")]
    prefer_timestamp_ntz: bool,
    /// Not used: the URL chooses the driver.
    #[serde(rename = "driver")]
    _driver: Option<String>,
    /// Not used: rows are always streamed.
    #[serde(rename = "fetchsize", alias = "fetchSize")]
    _fetch_size: Option<i64>,
}

impl Node for JdbcInput {
    const TYPE: &'static str = "jdbc_input";
}

#[async_trait]
impl Input for JdbcInput {
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>> {
        let database =
            locate(&self.url, self.user.as_deref(), self.password.as_ref(), Some(&context.folder))?;
        let (setting, from) = self.from(&*database)?;
        let (node, partitioning, settings) = (self.clone(), self.partitioning()?, context.sql.clone());
        off_thread(move || {
            let mut connection = database.connect(Access::Read)?;
            let from = connection.keeping_order(from);
            let columns = connection.describe(&from).map_err(|error| error.in_setting(setting))?;
            let mut relation = Relation::new(database, from, columns, settings, node.prefer_timestamp_ntz)
                .map_err(|error| error.in_setting(setting))?;
            relation.pushes_filters = node.push_down_predicate != Some(false);
            if let Some(partitioning) = partitioning {
                relation.partitions = Arc::new(partitioning.cut(&relation, connection)?);
            }
            Ok(relation.into_source())
        })
        .await
    }

    async fn open_offline(&self, context: &Context) -> Result<Offline> {
        let database = locate(&self.url, self.user.as_deref(), self.password.as_ref(), Some(&context.folder));
        let from = database.and_then(|database| self.from(&*database).map(drop));
        Error::gather([from, self.partitioning().map(drop)]).map(|_| Offline::Unknown)
    }
}

impl JdbcInput {
    /// The setting that names the rows, and what follows `FROM`.
    fn from(&self, database: &dyn Database) -> Result<(&'static str, String)> {
        // The line break ends any comment.
        let nested =
            |query: &str| format!("({}\n) AS source", query.trim().trim_end_matches([';', ' ', '\n']));
        match (self.dbtable.as_deref().map(str::trim), &self.query) {
            (None, Some(query)) => Ok(("query", nested(query))),
            (Some(query), None) if is_one_group(query) => Ok(("dbtable", nested(&query[1..query.len() - 1]))),
            (Some(aliased), None) if aliased.starts_with('(') => Ok(("dbtable", format!("{aliased}\n"))),
            (Some(table), None) => {
                let name = TableName::parse(table, database).map_err(|error| error.in_setting("dbtable"))?;
                Ok(("dbtable", name.sql(database)))
            }
            _ => Err(Error::new("set exactly one of `dbtable` and `query`")),
        }
    }

    fn partitioning(&self) -> Result<Option<Partitioning>> {
        let bounds = [self.lower_bound.clone(), self.upper_bound.clone()];
        match (self.partition_column.clone(), self.num_partitions) {
            (Some(column), Some(count)) => Ok(Some(Partitioning { column, count: count.get(), bounds })),
            (Some(_), None) => Err(Error::new("it needs `numPartitions`").in_setting("partitionColumn")),
            (None, count) => {
                if count.is_some_and(|count| count.get() > 1) {
                    tracing::warn!("`numPartitions` has no effect without `partitionColumn`");
                }
                Ok(None)
            }
        }
    }
}

/// Whether it is a subquery with no alias. `(...) AS t(a, b)` has one, though it ends in the same way.
fn is_one_group(text: &str) -> bool {
    let has_columns = text.rsplit_once('(').is_some_and(|(before, _)| {
        let alias = before.rsplit_once(')').map(|(_, alias)| alias.to_lowercase()).unwrap_or_default();
        matches!(alias.split_whitespace().collect::<Vec<_>>()[..], ["as", _])
    });
    text.starts_with('(') && text.ends_with(')') && !has_columns
}
