//! SQLite.
//!
//! A writer locks the whole file, against the run's other nodes too. So an output loads a scratch
//! database, to which the real one is attached, and copies the rows over as it commits.

mod types;
mod values;

use std::path::{Path, PathBuf};
use std::time::Duration;

use datafusion::arrow::datatypes::DataType;
use punchline_runtime::{Error, Result};
use rusqlite::OpenFlags;

use super::address::decoded;
use super::database::{
    Access, Batches, Column, Connection, Database, Holds, LOCK_SECONDS, NewTable, fetch_text, list,
};
use super::name::TableName;
use super::values::{Cell, Cells, Collector, Unfit};

#[derive(Clone)]
pub struct Sqlite {
    path: PathBuf,
}

struct Session {
    database: Sqlite,
    inner: rusqlite::Connection,
    access: Access,
    is_attached: bool,
    /// What the commit will run.
    changes: Vec<String>,
}

fn refusal(error: rusqlite::Error) -> Error {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => Error::new(format!("SQLite says: {msg}")),
        other => Error::new(format!("SQLite says: {other}"))
            .passing_if(other.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy)),
    }
}

impl Sqlite {
    /// `rest` follows `sqlite:`. A relative path that leads nowhere is also tried from `beside`.
    pub fn at(rest: &str, beside: Option<&Path>) -> Result<Self> {
        let rest = rest.split('?').next().unwrap_or_default();
        let rest = rest.strip_prefix("file:").map_or_else(|| rest.to_owned(), decoded);
        let path = Path::new(rest.strip_prefix("//").unwrap_or(&rest));
        if path.as_os_str().is_empty() || rest == ":memory:" {
            return Err(Error::new("expected a file, as in jdbc:sqlite:shop.db"));
        }
        let other = beside.map(|folder| folder.join(path)).filter(|other| !path.exists() && other.exists());
        let path = other.as_deref().unwrap_or(path);
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(Error::new)?;
        Ok(Self { path })
    }

    fn open(&self, access: Access) -> Result<Session> {
        let inner = match access {
            Access::Read if !self.path.is_file() => return Err(Error::new("there is no such file")),
            Access::Read => rusqlite::Connection::open_with_flags(
                &self.path,
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            ),
            // With no name, it is a temporary file that goes when it is closed.
            Access::Write => rusqlite::Connection::open(""),
        };
        let inner = inner.map_err(refusal)?;
        inner.busy_timeout(Duration::from_secs(LOCK_SECONDS)).map_err(refusal)?;
        let mut session =
            Session { database: self.clone(), inner, access, is_attached: false, changes: Vec::new() };
        if access == Access::Write && self.path.exists() {
            session.attach()?;
        }
        Ok(session)
    }
}

impl Database for Sqlite {
    fn place(&self) -> String {
        format!("SQLite at {}", self.path.display())
    }

    fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.open(access).map_err(|error| self.unreachable(error))?))
    }

    /// A file has one schema, whose name changes when it is attached.
    fn has_schemas(&self) -> bool {
        false
    }

    fn literal(&self, value: Cell) -> Option<String> {
        match value {
            Cell::Integer(_) => value.plain_text(),
            Cell::Text(text) => Some(format!("'{}'", text.replace('\'', "''"))),
            Cell::Date(_) | Cell::Instant(_) | Cell::WallClock(_) => {
                Some(format!("'{}'", value.plain_text()?))
            }
            _ => None,
        }
    }

    fn kind_of(&self, table: &TableName) -> Option<String> {
        let name = self.literal(Cell::Text(&table.name))?;
        Some(format!("SELECT iif(type = 'view', 'view', 'table') FROM pragma_table_list({name})"))
    }

    fn referrers_of(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "SELECT t.name FROM pragma_table_list AS t, pragma_foreign_key_list(t.name, t.schema) AS k \
             WHERE k.`table` = {0} COLLATE NOCASE AND t.name <> {0} COLLATE NOCASE",
            self.literal(Cell::Text(&table.name))?
        ))
    }
}

impl Session {
    fn attach(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_attached, true) {
            let path = self.database.path.to_string_lossy();
            self.inner.execute("ATTACH ? AS attached", [&*path]).map_err(refusal)?;
        }
        Ok(())
    }

    /// Runs `statements` in a transaction that `end` ends.
    fn transact(&mut self, statements: &[String], end: &str) -> Result<()> {
        self.execute("BEGIN IMMEDIATE")?;
        statements.iter().try_for_each(|statement| self.execute(statement))?;
        self.execute(end)
    }
}

impl Connection for Session {
    fn execute(&mut self, statement: &str) -> Result<()> {
        self.inner.execute(statement, []).map(drop).map_err(refusal)
    }

    fn describe(&mut self, from: &str) -> Result<Vec<Column>> {
        let statement = self.inner.prepare(&format!("SELECT * FROM {from}")).map_err(refusal)?;
        let described = statement.columns().map(|column| {
            types::column(
                column.name(),
                self.database.quote(column.name()),
                column.decl_type().unwrap_or_default(),
                self.access,
            )
        });
        let mut columns: Vec<Column> = described.collect();
        drop(statement);
        let mut untyped: Vec<_> =
            columns.iter_mut().filter(|column| column.holds == Holds::Anything).collect();
        if self.access == Access::Read && !untyped.is_empty() {
            let classes =
                untyped.iter().map(|column| format!("group_concat(DISTINCT typeof({}))", column.expression));
            let query = format!("SELECT concat_ws(';', {}) FROM {from}", list(classes));
            let found = fetch_text(self, &query)?.unwrap_or_default();
            untyped
                .iter_mut()
                .zip(found.split(';'))
                .for_each(|(column, classes)| types::settle(column, classes));
        }
        Ok(columns)
    }

    fn read(&mut self, query: &str, rows: &mut Collector) -> Result<()> {
        let (mut statement, settings) = (self.inner.prepare(query).map_err(refusal)?, rows.settings);
        let mut found = statement.raw_query();
        while let Some(row) = found.next().map_err(refusal)? {
            let mut positions = 0_usize..;
            rows.push_row(|_, builder| {
                let value = positions.next().and_then(|at| row.get_ref(at).ok()).ok_or(Unfit)?;
                values::decode(value, builder, settings)
            })?;
        }
        Ok(())
    }

    fn column_type(&self, data_type: &DataType, _: bool) -> String {
        types::name(data_type)
    }

    fn load(&mut self, table: &str, columns: &[Column], batches: Batches) -> Result<()> {
        let names = list(columns.iter().map(|column| self.database.quote(&column.name)));
        let insert = format!("INSERT INTO {table} ({names}) VALUES ({})", list(columns.iter().map(|_| '?')));
        let mut statement = self.inner.prepare(&insert).map_err(refusal)?;
        let mut text = String::new();
        self.inner.execute_batch("BEGIN").map_err(refusal)?;
        for batch in batches {
            let batch = batch?;
            let cells = Cells::of_each(batch.columns())?;
            for row in 0..batch.num_rows() {
                for (at, (column, cells)) in columns.iter().zip(&cells).enumerate() {
                    let value = values::encode(cells.get(row), column, &mut text)?;
                    statement.raw_bind_parameter(at + 1, value).map_err(refusal)?;
                }
                statement.raw_execute().map_err(refusal)?;
            }
        }
        self.inner.execute_batch("COMMIT").map_err(refusal)
    }

    fn defers_changes(&self) -> bool {
        true
    }

    /// Tries them out, so that a constraint fails before any output has committed.
    fn change(&mut self, statements: Vec<String>) -> Result<()> {
        self.transact(&statements, "ROLLBACK")?;
        self.changes.extend(statements);
        Ok(())
    }

    fn commit(&mut self, new_table: Option<&NewTable>) -> Result<()> {
        let mut changes = std::mem::take(&mut self.changes);
        if let Some(NewTable { staging, name, definition, replaces }) = new_table {
            let table = format!("attached.{}", self.database.quote(&name.name));
            changes.extend(replaces.then(|| format!("DROP TABLE IF EXISTS {table}")));
            changes.push(format!("CREATE TABLE {table} {definition}"));
            changes.push(format!("INSERT INTO {table} SELECT * FROM {}", staging.sql(&self.database)));
        }
        if let Some(folder) = self.database.path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| Error::io("create", folder, error))?;
        }
        self.attach()?;
        self.transact(&changes, "COMMIT")
    }
}
