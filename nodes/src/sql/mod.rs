//! The `sql` node: statements in Spark SQL.

mod lone;
mod lookups;
mod script;
mod secrets;
mod udf;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use lone::run_statement;
use punchline_runtime::{Context, Datasets, Error, Node, Result, Review, Transform};
use punchline_sql::{Table, UserFunction};
use schemars::JsonSchema;
pub(crate) use script::{Script, is_same};
pub use secrets::for_terminal;
pub(crate) use secrets::{Reader, without_secrets};
use serde::Deserialize;
use udf::Registration;

/// Runs [Spark SQL](sql.md) on the datasets that it subscribes to, each a table named
/// `component_stream`. It may subscribe to none. Set exactly one of `statement` and `statement_list`.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sql {
    /// One query. Its result is published, whatever the stream is called.
    statement: Option<String>,
    /// Statements that run in order. Each makes a table that later ones can read, and a published
    /// stream is the table of the same name.
    statement_list: Option<Vec<Entry>>,
    /// Functions from [plugins](plugins.md) that the statements can call.
    register_udf: Vec<Registration>,
    /// More patterns for [`grok`](logs.md), by name. They may use each other, and replace the usual ones.
    grok_patterns: BTreeMap<String, String>,
    /// The files that [`mmdb_lookup`](webhooks.md#places-and-owners) can read: a path for each name.
    mmdb_databases: BTreeMap<String, PathBuf>,
    /// Whether to publish [empty datasets](running.md#empty-datasets), and run nothing, when a
    /// subscribed dataset has no rows.
    skip_empty: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// The name of the result. `INSERT` and `CREATE` name their own table, and need none.
    output_table_name: Option<String>,
    /// A query, or `INSERT INTO`, `INSERT OVERWRITE` or `CREATE … AS` for a table of this node.
    statement: String,
}

impl Default for Sql {
    fn default() -> Self {
        Self {
            statement: None,
            statement_list: None,
            register_udf: Vec::new(),
            grok_patterns: BTreeMap::new(),
            mmdb_databases: BTreeMap::new(),
            skip_empty: true,
        }
    }
}

impl Node for Sql {
    const TYPE: &'static str = "sql";
    const MISTAKEN: &'static [(&'static str, &'static str)] =
        &[("query", "statement"), ("sql", "statement"), ("statements", "statement_list")];
}

impl Sql {
    fn script(&self) -> Result<Script<'_>> {
        match (&self.statement, &self.statement_list) {
            (Some(statement), None) => Ok(Script::single(statement)),
            (None, Some(entries)) => Script::list(entries),
            (Some(_), Some(_)) => Err(Error::new("set `statement` or `statement_list`, not both")),
            (None, None) => Err(Error::new("`statement` or `statement_list` is required")),
        }
    }

    fn functions(&self, context: &Context) -> Result<Vec<UserFunction>> {
        let found = self.register_udf.iter().enumerate().map(|(at, registration)| {
            registration.find(context).map_err(|error| error.in_setting(format!("register_udf[{at}]")))
        });
        Error::gather(found)
    }
}

impl Transform for Sql {
    fn check(&self, subscribed: &[String], streams: &[String], context: &Context) -> Result<()> {
        let statements = self.script().and_then(|script| script.check(subscribed, streams));
        Error::gather([statements, self.with_lookups(context).map(drop), self.functions(context).map(drop)])
            .map(drop)
    }

    fn skips_empty(&self) -> bool {
        self.skip_empty
    }

    fn plan(
        &self,
        inputs: Vec<(String, Table)>,
        streams: &[String],
        datasets: &mut Datasets,
        context: &Context,
    ) -> Result<Vec<Table>> {
        self.script()?.plan(
            inputs,
            streams,
            &self.functions(context)?,
            datasets,
            &*self.with_lookups(context)?,
        )
    }

    fn review(&self, inputs: Vec<(String, Table)>, streams: &[String], context: &Context) -> Result<Review> {
        let Ok(script) = self.script() else { return Ok(Review::default()) };
        let (functions, own) = (self.functions(context).unwrap_or_default(), self.with_lookups(context).ok());
        let mut review = script.review(inputs, streams, &functions, own.as_deref().unwrap_or(context))?;
        // What `check` has refused, a statement cannot find.
        let is_lookup = |fault: &Error| {
            fault.excerpt.as_ref().is_some_and(|at| {
                at.text
                    .get(at.span.clone())
                    .is_some_and(|call| call.to_lowercase().starts_with("mmdb_lookup"))
            })
        };
        review.faults.retain(|fault| own.is_some() || !is_lookup(fault));
        let is_registered =
            |name: &str| self.register_udf.iter().any(|each| is_same(&each.function_name, name));
        review.faults.retain(|fault| !fault.unknown_function().is_some_and(is_registered));
        Ok(review)
    }

    fn written_sql(&self) -> Vec<&str> {
        let listed = self.statement_list.iter().flatten().map(|entry| &entry.statement);
        self.statement.iter().chain(listed).map(String::as_str).collect()
    }
}
