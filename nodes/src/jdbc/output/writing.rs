//! Loads rows where nobody sees them yet.

use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use punchline_runtime::{Committed, Result, Staged, Step};

use super::columns::Layout;
use super::commits;
use super::target::{Action, Target};
use crate::jdbc::database::{Access, Batches, Column, Connection, Database, NewTable, list};

/// The column that numbers the rows of a temporary table, so that the last of a key wins.
const ROW_NUMBER: &str = "punchline_row";

/// An open transaction. Dropping it rolls back.
pub struct Writing {
    target: Arc<Target>,
    connection: Box<dyn Connection>,
    new_table: Option<NewTable>,
    /// What the commit records.
    step: Option<Step>,
    rows: u64,
}

impl Writing {
    /// `None` if the rows of `step` are there already.
    pub fn stage(
        target: Arc<Target>,
        step: Option<Step>,
        layout: &Layout,
        batches: Batches,
    ) -> Result<Option<Self>> {
        // To replace rows twice does no harm.
        let step = step.filter(|_| matches!(target.action, Action::Create | Action::Add));
        if step.is_some() && target.has_commits.get().is_none() {
            commits::prepare(&target, passing_name())?;
            target.has_commits.get_or_init(|| ());
        }
        let mut connection = target.database.connect(Access::Write)?;
        if let Some(step) = step.as_ref().filter(|step| step.may_repeat && target.action == Action::Add)
            && commits::has(&mut *connection, &target, step)?
        {
            return Ok(None);
        }
        let mut writing = Self { target: Arc::clone(&target), connection, new_table: None, step, rows: 0 };
        let (table, columns) = match &target.columns {
            Some(columns) => (target.table.sql(&*target.database), columns.clone()),
            None => writing.create(layout)?,
        };
        writing.fill(&table, layout.matched(&columns, &target.table)?, layout, batches)?;
        Ok(Some(writing))
    }

    /// Makes the new table, and gives its passing name and its columns.
    fn create(&mut self, layout: &Layout) -> Result<(String, Vec<Column>)> {
        let Target { database, table, action, .. } = &*self.target;
        self.connection.check_name(&table.name)?;
        let own_name = self.step.as_ref().map(|step| format!("punchline_{}", step.writer));
        let new_table = self.new_table.insert(NewTable {
            staging: table.with_name(own_name.unwrap_or_else(passing_name)),
            name: table.clone(),
            definition: layout.definition(&**database, &*self.connection)?,
            replaces: *action == Action::Replace,
        });
        let staging = new_table.staging.sql(&**database);
        if self.step.is_some() {
            // In MySQL, a killed attempt leaves it behind.
            self.connection.execute(&format!("DROP TABLE IF EXISTS {staging}"))?;
        }
        self.connection.execute(&format!("CREATE TABLE {staging} {}", new_table.definition))?;
        Ok((staging.clone(), self.connection.describe(&staging)?))
    }

    fn fill(&mut self, table: &str, columns: Vec<Column>, layout: &Layout, batches: Batches) -> Result<()> {
        let database = Arc::clone(&self.target.database);
        let is_new = self.new_table.is_some();
        let mut changes =
            Vec::from_iter((self.target.action == Action::Refill).then(|| format!("DELETE FROM {table}")));
        let is_direct = layout.keys.is_empty()
            && columns.iter().all(|column| column.cast_back.is_none())
            && (is_new || !self.connection.defers_changes());
        if is_direct {
            changes.iter().try_for_each(|statement| self.connection.execute(statement))?;
            return self.load(table, columns, false, layout, batches);
        }
        let temporary = passing_name();
        let copies =
            columns.iter().map(|column| format!("{} AS {}", column.expression, database.quote(&column.name)));
        self.connection.execute(&format!(
            "CREATE TEMPORARY TABLE {temporary} AS SELECT {}, {} AS {ROW_NUMBER} FROM {table} LIMIT 0",
            list(copies),
            i64::MAX
        ))?;
        changes.extend(merge(&*database, &temporary, table, &columns, &layout.keys, is_new));
        self.load(&temporary, columns, true, layout, batches)?;
        match is_new {
            true => changes.iter().try_for_each(|statement| self.connection.execute(statement)),
            false => self.connection.change(changes),
        }
    }

    fn load(
        &mut self,
        table: &str,
        mut columns: Vec<Column>,
        is_numbered: bool,
        layout: &Layout,
        batches: Batches,
    ) -> Result<()> {
        columns.extend(is_numbered.then(|| Column::number(ROW_NUMBER)));
        let mut converted = batches.map(|batch| {
            let (batch, start) = (batch?, self.rows as i64);
            let mut arrays = layout.convert(&batch, &columns, &self.target.settings)?;
            self.rows += batch.num_rows() as u64;
            if is_numbered {
                arrays.push(Arc::new(Int64Array::from_iter_values(start..self.rows as i64)));
            }
            Ok(RecordBatch::try_from_iter(columns.iter().map(|column| &column.name).zip(arrays))?)
        });
        self.connection.load(table, &columns, &mut converted)
    }
}

fn passing_name() -> String {
    format!("punchline_{}", uuid::Uuid::new_v4().simple())
}

/// The statements that bring the rows of `temporary` into `table`. Unlike each database's own upsert,
/// they need no unique index, and match on no other one.
fn merge(
    database: &dyn Database,
    temporary: &str,
    table: &str,
    columns: &[Column],
    keys: &[usize],
    is_empty: bool,
) -> Vec<String> {
    let names: Vec<String> = columns.iter().map(|column| database.quote(&column.name)).collect();
    let value =
        |at: &usize| format!("{}{}", names[*at], columns[*at].cast_back.as_deref().unwrap_or_default());
    let values = list((0..names.len()).map(|at| format!("{} AS {}", value(&at), names[at])));
    let insert = format!("INSERT INTO {table} ({}){}", list(&names), database.overriding());
    let Some(first_key) = keys.first() else {
        return vec![format!("{insert} SELECT {values} FROM {temporary}")];
    };
    let rank = format!(
        "row_number() OVER (PARTITION BY {} ORDER BY {ROW_NUMBER} DESC)",
        list(keys.iter().map(|at| database.grouping_key(value(at), &columns[*at])))
    );
    let latest = format!(
        "(SELECT * FROM (SELECT {values}, {rank} AS punchline_rank FROM {temporary}) AS ranked \
         WHERE punchline_rank = 1) AS source"
    );
    let insert =
        format!("{insert} SELECT {} FROM {latest}", list(names.iter().map(|name| format!("source.{name}"))));
    if is_empty {
        return vec![insert];
    }
    let matches = keys.iter().map(|at| format!("target.{0} = source.{0}", names[*at]));
    let matches = matches.collect::<Vec<_>>().join(" AND ");
    let others: Vec<_> =
        (0..names.len()).filter(|at| !keys.contains(at)).map(|at| names[at].clone()).collect();
    let update = (!others.is_empty()).then(|| database.update(table, &latest, &matches, &others));
    let insert = format!(
        "{insert} LEFT JOIN {table} AS target ON {matches} WHERE target.{} IS NULL",
        names[*first_key]
    );
    update.into_iter().chain([insert]).collect()
}

impl Staged for Writing {
    fn commit(mut self: Box<Self>) -> Result<Committed> {
        if let Some(step) = &self.step {
            commits::record(&mut *self.connection, &self.target, step)?;
        }
        self.connection.commit(self.new_table.as_ref())?;
        self.new_table = None;
        Ok(Committed { rows: self.rows, note: None })
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        if let Some(new_table) = &self.new_table {
            self.connection.discard(new_table);
        }
    }
}
