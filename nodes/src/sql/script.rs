//! The statements of one node, and the tables that they make.

use std::cell::RefCell;

use punchline_runtime::{Context, Datasets, Error, Result, Review};
use punchline_sql::{Catalog, SqlError, Statement, Table, UserFunction, meant, suggest};

use super::Entry;

pub struct Script<'a> {
    steps: Vec<Step<'a>>,
    /// Whether it is a lone `statement`, whose result goes to any stream.
    is_single: bool,
    /// Those of its text. With any, it can be checked and reviewed, but not planned.
    faults: Vec<Error>,
}

struct Step<'a> {
    /// Where it is in the settings.
    setting: String,
    text: &'a str,
    /// After a syntax error, what was probably meant, if that can be told.
    statement: Option<Statement>,
    /// The tables that hold its result afterwards.
    names: Vec<String>,
}

impl<'a> Step<'a> {
    fn parse(setting: String, text: &'a str, name: Option<&str>, faults: &mut Vec<Error>) -> Self {
        let (errors, statement) = Statement::parse_mending(text);
        let names = statement.iter().flat_map(Statement::target).chain(name).map(str::to_owned).collect();
        let step = Self { setting, text, statement, names };
        faults.extend(errors.into_iter().map(|error| step.blame(error)));
        step
    }

    fn blame(&self, error: SqlError) -> Error {
        Error::in_sql(error, self.text).in_setting(&self.setting)
    }

    fn makes(&self, table: &str) -> bool {
        self.names.iter().any(|name| is_same(name, table))
    }

    fn tables_read(&self) -> impl Iterator<Item = &str> {
        self.statement.iter().flat_map(Statement::tables_read)
    }

    /// Whether it reads `table`, or adds to it.
    fn uses(&self, table: &str) -> bool {
        self.tables_read()
            .chain(self.statement.iter().flat_map(Statement::target))
            .any(|name| is_same(name, table))
    }
}

impl<'a> Script<'a> {
    pub fn single(text: &'a str) -> Self {
        let mut faults = Vec::new();
        Self {
            steps: vec![Step::parse("statement".to_owned(), text, None, &mut faults)],
            is_single: true,
            faults,
        }
    }

    pub(super) fn list(entries: &'a [Entry]) -> Result<Self> {
        if entries.is_empty() {
            return Err(Error::new("expected one or more statements").in_setting("statement_list"));
        }
        let mut faults = Vec::new();
        let steps = entries.iter().enumerate().map(|(at, Entry { output_table_name, statement })| {
            let setting = format!("statement_list[{at}]");
            let step = Step::parse(
                format!("{setting}.statement"),
                statement,
                output_table_name.as_deref(),
                &mut faults,
            );
            if step.names.is_empty() && step.statement.is_some() {
                let help = "name its result, for later statements to read and for `publish`".to_owned();
                faults
                    .push(Error::new("`output_table_name` is required").with_help(help).in_setting(setting));
            }
            step
        });
        Ok(Self { steps: steps.collect(), is_single: false, faults })
    }

    /// Checks the syntax and the names of tables, which needs no columns.
    pub fn check(&self, subscribed: &[String], streams: &[String]) -> Result<()> {
        let mut faults = self.faults.clone();
        let mut known: Vec<&str> = subscribed.iter().map(String::as_str).collect();
        // Any table may be that of a statement which lacks its name.
        let is_named = |step: &Step| self.is_single || !step.names.is_empty();
        for step in &self.steps {
            let unknown = step.tables_read().filter(|name| !known.iter().any(|known| is_same(known, name)));
            let unknown: indexmap::IndexSet<&str> = unknown.collect();
            faults.extend(unknown.into_iter().map(|name| step.blame(unknown_table(name, step.text, &known))));
            if !is_named(step) {
                return Error::any(faults);
            }
            known.extend(step.names.iter().map(String::as_str));
        }
        faults.extend(streams.iter().filter_map(|stream| self.maker(stream).err()));
        Error::any(faults)?;
        Error::any((0..self.steps.len()).filter_map(|at| self.lost_table(at, streams)))
    }

    fn lost_table(&self, at: usize, streams: &[String]) -> Option<Error> {
        let step = &self.steps[at];
        let is_kept = |name: &String| {
            streams.iter().any(|stream| is_same(stream, name))
                || self.steps[at + 1..].iter().any(|later| later.uses(name))
        };
        let is_published = self.is_single && !streams.is_empty();
        let target =
            step.statement.as_ref()?.target().filter(|_| !is_published && !step.names.iter().any(is_kept))?;
        let help =
            format!("publish a stream `{target}` and send it to an output: tables last only for the run");
        let error =
            SqlError::new(format!("the table `{target}` would be lost: nothing reads or publishes it"));
        Some(step.blame(error.with_help(help)))
    }

    /// A table for each of `streams`.
    pub fn plan(
        &self,
        mut tables: Vec<(String, Table)>,
        streams: &[String],
        functions: &[UserFunction],
        datasets: &mut Datasets,
        context: &Context,
    ) -> Result<Vec<Table>> {
        Error::any(self.faults.clone())?;
        let (parameters, settings) = (context.variables.values(), &context.sql);
        let datasets = RefCell::new(datasets);
        let share =
            |table| datasets.borrow_mut().define(table).map_err(|error| SqlError::new(error.to_string()));
        let mut results = Vec::new();
        for (step, statement) in self.steps.iter().filter_map(|step| Some((step, step.statement.as_ref()?))) {
            let catalog = Catalog { tables: &tables, functions, parameters, settings };
            let planned = statement.plan_sharing(catalog, &share);
            let table = datasets.borrow_mut().define(planned.map_err(|error| step.blame(error))?.table)?;
            tables.extend(step.names.iter().map(|name| (name.clone(), table.clone())));
            datasets.borrow_mut().note_statement(step.text);
            results.push(table);
        }
        streams.iter().map(|stream| Ok(results[self.maker(stream)?].clone())).collect()
    }

    /// The faults that [`Self::check`] does not find.
    pub fn review(
        &self,
        mut tables: Vec<(String, Table)>,
        streams: &[String],
        functions: &[UserFunction],
        context: &Context,
    ) -> Result<Review> {
        let (parameters, settings) = (context.variables.values(), &context.sql);
        let (mut faults, mut results) = (Vec::new(), Vec::new());
        for step in &self.steps {
            let known = tables.len();
            for name in step.tables_read() {
                if !tables.iter().any(|(known, _)| is_same(known, name)) {
                    let meant = self.meant_table(name, step, &tables[..known]).cloned();
                    tables.push((name.to_owned(), meant.map_or_else(Table::unknown, Ok)?));
                }
            }
            let catalog = Catalog { tables: &tables, functions, parameters, settings };
            let (errors, table) = match &step.statement {
                Some(statement) => statement.review(catalog)?,
                None => (Vec::new(), Table::unknown()?),
            };
            faults.extend(errors.into_iter().map(|error| step.blame(error)));
            tables.truncate(known);
            tables.extend(step.names.iter().map(|name| (name.clone(), table.clone())));
            results.push(table);
        }
        let table = |stream: &String| {
            let name = meant(stream, self.steps.iter().flat_map(|step| &step.names));
            let maker = self.maker(stream).ok().or_else(|| self.maker(name?).ok());
            maker.map_or_else(Table::unknown, |at| Ok(results[at].clone()))
        };
        Ok(Review { faults, tables: streams.iter().map(table).collect::<Result<_, _>>()? })
    }

    /// The table that `step` calls `name` by mistake: one that is nearly so called, or the only one left unread.
    fn meant_table<'t>(&self, name: &str, step: &Step, tables: &'t [(String, Table)]) -> Option<&'t Table> {
        let names = || tables.iter().map(|(known, _)| known).filter(|known| !step.uses(known));
        let unread: Vec<_> =
            names().filter(|known| !self.steps.iter().any(|step| step.uses(known))).collect();
        let is_all_read = self
            .steps
            .iter()
            .all(|step| step.statement.is_some() && (self.is_single || !step.names.is_empty()));
        let others =
            step.tables_read().filter(|other| !tables.iter().any(|(known, _)| is_same(known, other)));
        let is_only =
            is_all_read && unread.len() == 1 && others.into_iter().all(|other| is_same(other, name));
        let meant = meant(name, names()).or(unread.first().copied().filter(|_| is_only))?;
        tables.iter().rfind(|(known, _)| known == meant).map(|(_, table)| table)
    }

    /// The position of the step whose result `stream` is.
    fn maker(&self, stream: &str) -> Result<usize> {
        self.steps.iter().rposition(|step| self.is_single || step.makes(stream)).ok_or_else(|| {
            let help = suggest(stream, self.steps.iter().flat_map(|step| &step.names));
            let message =
                format!("the stream `{stream}` is published, but no statement makes a table of that name");
            Error::new(message).with_help(help).in_setting("publish")
        })
    }
}

/// Names in SQL ignore case.
pub fn is_same(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

fn unknown_table(name: &str, text: &str, known: &[&str]) -> SqlError {
    let help =
        suggest(name, known).unwrap_or("subscribe to a stream, and call it component_stream".to_owned());
    let error = SqlError::new(format!("unknown table `{name}`")).with_help(help);
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
    let stands_alone = |start: &usize| {
        !text[..*start].ends_with(is_in_name) && !text[start + name.len()..].starts_with(is_in_name)
    };
    match text.match_indices(name).map(|(start, _)| start).find(stands_alone) {
        Some(start) => error.at(start..start + name.len()),
        None => error,
    }
}
