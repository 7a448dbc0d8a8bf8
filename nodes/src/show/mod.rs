//! The `show` node: prints the first rows of its inputs.

mod layout;
mod schema_tree;

use std::io::{ErrorKind, Write};

use async_trait::async_trait;
use datafusion::arrow::array::AsArray;
use datafusion::logical_expr::LogicalPlanBuilder;
use futures::TryStreamExt;
use layout::Grid;
use punchline_runtime::{
    Committed, Context, Dag, Error, Node, Options, Output, Rehearsal, Result, Rows, Staged, Summary,
};
use punchline_sql::Table;
use schemars::JsonSchema;
use serde::Deserialize;

/// Prints the first rows of each dataset that it subscribes to, in Spark's layout, on standard output.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Show {
    /// How many rows to print.
    num_rows: u32,
    /// Whether to shorten values to 20 characters.
    truncate: bool,
    /// Whether to print a line for each value, in place of a table.
    vertical: bool,
    /// Whether to print the columns and their types after the rows.
    show_schema: bool,
    /// A line to print first.
    title: Option<String>,
    /// Whether to leave out the name of the dataset.
    #[serde(skip)]
    is_bare: bool,
}

impl Default for Show {
    fn default() -> Self {
        Self {
            num_rows: 20,
            truncate: true,
            vertical: false,
            show_schema: false,
            title: None,
            is_bare: false,
        }
    }
}

impl Show {
    /// Prints whole values, and nothing but the table.
    pub fn bare(num_rows: u32) -> Self {
        Self { num_rows, truncate: false, is_bare: true, ..Self::default() }
    }
}

/// Prints the first `rows` of `dataset`, and runs no output.
pub async fn preview(
    dag: Dag,
    options: Options,
    dataset: &str,
    rows: u32,
    cancel: impl Future<Output = ()>,
) -> Result<Summary> {
    let mut rehearsal = Rehearsal::new(dag, options);
    rehearsal.watch(dataset, Box::new(Show::bare(rows)))?;
    rehearsal.run(cancel).await
}

impl Node for Show {
    const TYPE: &'static str = "show";
}

#[async_trait]
impl Output for Show {
    fn check(&self, _: usize, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        // One more row tells whether any is left out.
        let plan = LogicalPlanBuilder::from(dataset.plan).limit(0, Some(self.num_rows as usize + 1))?;
        Ok(Table { plan: plan.build()?, ..dataset })
    }

    async fn stage(&self, rows: Rows, context: &Context) -> Result<Box<dyn Staged>> {
        let schema = rows.schema.clone();
        let mut text: String = self.title.iter().map(|title| layout::printable(title) + "\n").collect();
        text.extend(
            (!self.is_bare).then(|| format!("Show node result: {}\n", layout::printable(&rows.dataset))),
        );

        let mut grid = Grid::new(schema.fields().iter().map(|field| field.name().as_str()), self.truncate);
        let (mut batches, mut has_more) = (rows.in_order()?, false);
        while let Some(batch) = batches.try_next().await? {
            let room = self.num_rows as usize - grid.rows();
            has_more |= batch.num_rows() > room;
            let batch = batch.slice(0, room.min(batch.num_rows()));
            let texts =
                batch.columns().iter().map(|column| punchline_sql::cast::display(column, &context.sql));
            let texts = texts.collect::<Result<Vec<_>, _>>()?;
            for row in 0..batch.num_rows() {
                grid.push(texts.iter().map(|column| column.as_string::<i32>().value(row)));
            }
        }
        text += &if self.vertical { grid.records() } else { grid.table() };
        if has_more {
            let plural = if self.num_rows == 1 { "" } else { "s" };
            text += &format!("only showing top {} row{plural}\n", self.num_rows);
        }
        if self.show_schema {
            text += &format!("\n{}", schema_tree::of(schema.fields()));
        }
        Ok(Box::new(Printout { text: text + "\n", rows: grid.rows() as u64 }))
    }
}

struct Printout {
    text: String,
    rows: u64,
}

impl Staged for Printout {
    fn commit(self: Box<Self>) -> Result<Committed> {
        print(&self.text).map(|()| Committed { rows: self.rows, note: None })
    }
}

/// Writes `text` on standard output.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` has seen what it wanted.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
