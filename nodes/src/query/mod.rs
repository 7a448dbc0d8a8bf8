//! The `query` node: settings become one statement, which runs as that of a `sql` node does.
//!
//! `scope` finds the columns that settings name, `filter` and `statement` spell the clauses, and `text`
//! quotes names and values and remembers which setting each part came from.

mod filter;
mod review;
mod scope;
mod settings;
mod statement;
mod text;

use punchline_runtime::{Context, Datasets, Error, Node, Result, Review, Transform};
use punchline_sql::{Table, suggest};
pub use settings::Query;
pub use text::string;

use crate::sql::{Reader, Script, is_same, without_secrets};

impl Node for Query {
    const TYPE: &'static str = "query";
    const DATA_SETTING: Option<&'static str> = Some("filter");
}

impl Query {
    /// The positions in `subscribed` of the first table, and then of each joined one.
    fn tables(&self, subscribed: &[&str]) -> Result<Vec<usize>> {
        let find = |name: &str| {
            subscribed.iter().position(|known| is_same(known, name)).ok_or_else(|| {
                Error::new(format!("unknown table `{name}`")).with_help(suggest(name, subscribed))
            })
        };
        let mut tables = Vec::new();
        tables.extend(self.from.as_deref().map(find).transpose().map_err(|error| error.in_setting("from"))?);
        for (at, join) in self.joins.iter().enumerate() {
            let setting = format!("joins[{at}].table");
            let table = find(&join.table).map_err(|error| error.in_setting(&setting))?;
            if tables.contains(&table) {
                let help = "to join a dataset with itself, publish it as two streams".to_owned();
                let error = Error::new(format!("`{}` is already part of the query", join.table));
                return Err(error.with_help(help).in_setting(setting));
            }
            tables.push(table);
        }
        if self.from.is_none() {
            let unjoined: Vec<usize> = (0..subscribed.len()).filter(|at| !tables.contains(at)).collect();
            let [first] = unjoined[..] else {
                let help = format!("name the first table, one of `{}`", subscribed.join("`, `"));
                return Err(Error::new("`from` is required").with_help(help));
            };
            tables.insert(0, first);
        }
        Ok(tables)
    }
}

impl Transform for Query {
    fn check(&self, subscribed: &[String], _: &[String], context: &Context) -> Result<()> {
        if subscribed.is_empty() {
            return Err(Error::new("`query` must subscribe to a stream").in_setting("subscribe"));
        }
        let tables = self.tables(&subscribed.iter().map(String::as_str).collect::<Vec<_>>()).map(drop);
        let columns = self.columns.iter().enumerate();
        let columns = columns
            .map(|(at, column)| column.check().map_err(|error| error.in_setting(format!("columns[{at}]"))));
        let filter = self
            .filter
            .iter()
            .map(|filter| filter.check(context).map_err(|error| error.in_setting("filter")));
        Error::gather(columns.chain(filter).chain([tables])).map(drop)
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
        let text = statement::write(self, &inputs, context)?;
        // Each attempt of a run plans again.
        let mut logged = self.logged.lock();
        if *logged != text.sql {
            let shown = without_secrets(&text.sql, Reader::Log, &context.variables, &context.sql);
            tracing::info!("a `query` node runs this statement:\n{shown}");
            logged.clone_from(&text.sql);
        }
        Script::single(&text.sql)
            .plan(inputs, streams, &[], datasets, context)
            .map_err(|error| text.blame(error))
    }

    fn review(&self, inputs: Vec<(String, Table)>, streams: &[String], context: &Context) -> Result<Review> {
        review::review(self, inputs, streams, context)
    }
}
