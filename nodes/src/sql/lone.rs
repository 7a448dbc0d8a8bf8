//! One statement on files, with no punchline around it.

use punchline_runtime::{Context, Datasets, Error, Input, Options, Rehearsal, Result, Summary, Transform};
use punchline_sql::Table;

use super::{Script, is_same};
use crate::file::FileInput;
use crate::show::Show;

/// Prints the first `rows` of `statement`. Each of `tables` is a name and a path.
pub async fn run_statement(
    statement: String,
    tables: Vec<(String, String)>,
    rows: u32,
    options: Options,
    cancel: impl Future<Output = ()>,
) -> Result<Summary> {
    let names: Vec<String> = tables.iter().map(|(name, _)| name.clone()).collect();
    if let Some((_, name)) =
        names.iter().enumerate().find(|(at, name)| names[..*at].iter().any(|other| is_same(other, name)))
    {
        return Err(Error::new(format!("two tables are named `{name}`")));
    }
    let inputs = tables
        .into_iter()
        .map(|(name, path)| (name, Box::new(FileInput::with_headers(path)) as Box<dyn Input>));
    let (transform, output) = (Box::new(Lone { statement, names }), Box::new(Show::bare(rows)));
    let outcome = Rehearsal::of_nodes(inputs.collect(), transform, output, options).run(cancel).await;
    outcome.map_err(|error| {
        error.change_each(|fault| {
            if fault.unknown_table().is_some()
                && fault.help.as_ref().is_none_or(|help| help.starts_with("subscribe"))
            {
                fault.help = fault.subject().map(|name| format!("give it with --table {name}=PATH"));
            }
            // The user wrote no components and no settings.
            if let Some(table) = fault.component.take().filter(|name| !name.is_empty()) {
                fault.message = format!("the table `{table}`: {}", fault.message);
            }
            fault.setting = None;
        })
    })
}

struct Lone {
    statement: String,
    /// Those of its inputs.
    names: Vec<String>,
}

impl Transform for Lone {
    fn check(&self, _: &[String], streams: &[String], _: &Context) -> Result<()> {
        Script::single(&self.statement).check(&self.names, streams)
    }

    fn skips_empty(&self) -> bool {
        false
    }

    fn plan(
        &self,
        inputs: Vec<(String, Table)>,
        streams: &[String],
        datasets: &mut Datasets,
        context: &Context,
    ) -> Result<Vec<Table>> {
        let tables = self.names.iter().cloned().zip(inputs.into_iter().map(|(_, table)| table));
        Script::single(&self.statement).plan(tables.collect(), streams, &[], datasets, context)
    }
}
