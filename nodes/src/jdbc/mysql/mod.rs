//! MySQL and MariaDB. Rows arrive as text, and leave in `INSERT`s of many rows.

mod client;
mod types;

use std::mem::ManuallyDrop;

use datafusion::arrow::datatypes::DataType;
use mysql::prelude::Queryable;
use mysql::{Conn, Value};
use punchline_runtime::Result;

use self::client::refusal;
use super::address::Server;
use super::database::{Access, Batches, Column, Connection, Database, LOCK_SECONDS, NewTable, list};
use super::name::TableName;
use super::values::{Cell, Cells, Collector, Unfit};

/// Under the smallest `max_allowed_packet` that is in common use.
const STATEMENT_BYTES: usize = 512 << 10;

#[derive(Clone)]
pub struct MySql(pub Server);

struct Session {
    database: MySql,
    inner: Conn,
    is_mariadb: bool,
}

impl MySql {
    /// The condition that two columns of the catalogue name `table`.
    fn names(&self, schema_column: &str, name_column: &str, table: &TableName) -> Option<String> {
        let schema = table.schema.as_ref().unwrap_or(&self.0.database);
        let (schema, name) = (self.literal(Cell::Text(schema))?, self.literal(Cell::Text(&table.name))?);
        Some(format!("{schema_column} = {schema} AND {name_column} = {name}"))
    }
}

/// A value that is to be bound. As a literal it would be twice as long, and might no longer fit in a packet.
fn long_value(cell: Cell<'_>) -> Option<&[u8]> {
    let bytes = match cell {
        Cell::Text(text) => text.as_bytes(),
        Cell::Bytes(bytes) => bytes,
        _ => return None,
    };
    (bytes.len() >= STATEMENT_BYTES / 2).then_some(bytes)
}

impl Database for MySql {
    fn place(&self) -> String {
        self.0.place("MySQL")
    }

    fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        let mut inner = client::connect(&self.0).map_err(|error| self.unreachable(error))?;
        let version: Option<Vec<u8>> = inner.query_first("SELECT version()").map_err(refusal)?;
        let is_mariadb = String::from_utf8_lossy(&version.unwrap_or_default()).contains("MariaDB");
        let mut session = Session { database: self.clone(), inner, is_mariadb };
        // A connection waits while the rest of the run works.
        session.execute(
            "SET NAMES utf8mb4, time_zone = '+00:00', net_write_timeout = 86400, wait_timeout = 86400",
        )?;
        session.execute(&match access {
            Access::Read => "SET SESSION TRANSACTION READ ONLY".to_owned(),
            // Only in a strict mode is a value that does not fit an error.
            Access::Write => format!(
                "SET autocommit = 0, lock_wait_timeout = {LOCK_SECONDS}, default_storage_engine = InnoDB, \
                 sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'"
            ),
        })?;
        Ok(Box::new(session))
    }

    fn literal(&self, value: Cell) -> Option<String> {
        Some(match value {
            Cell::Null => "NULL".to_owned(),
            Cell::Boolean(value) => u8::from(value).to_string(),
            // In hexadecimal, no `sql_mode` changes what a string means.
            Cell::Text(text) => format!("_utf8mb4 X'{}'", hex::encode(text)),
            Cell::Bytes(bytes) => format!("X'{}'", hex::encode(bytes)),
            Cell::Date(_) | Cell::Instant(_) | Cell::WallClock(_) => format!("'{}'", value.plain_text()?),
            _ => value.plain_text()?,
        })
    }

    fn kind_of(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "SELECT CASE WHEN t.engine IS NULL THEN 'view' WHEN e.transactions = 'YES' THEN 'table' \
             ELSE concat(t.engine, ' table') END FROM information_schema.tables AS t \
             LEFT JOIN information_schema.engines AS e ON e.engine = t.engine WHERE {}",
            self.names("t.table_schema", "t.table_name", table)?
        ))
    }

    fn referrers_of(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "SELECT table_name FROM information_schema.referential_constraints WHERE {} \
             AND NOT (table_name = referenced_table_name AND constraint_schema = unique_constraint_schema)",
            self.names("unique_constraint_schema", "referenced_table_name", table)?
        ))
    }

    /// A sort looks only at the start of a long value.
    fn grouping_key(&self, value: String, column: &Column) -> String {
        match column.data_type {
            DataType::Utf8 | DataType::Binary => format!("sha2(weight_string(rtrim({value})), 256), {value}"),
            _ => value,
        }
    }

    fn update(&self, table: &str, rows: &str, condition: &str, columns: &[String]) -> String {
        let settings = list(columns.iter().map(|name| format!("target.{name} = source.{name}")));
        format!("UPDATE {table} AS target JOIN {rows} ON {condition} SET {settings}")
    }
}

impl Connection for Session {
    fn execute(&mut self, statement: &str) -> Result<()> {
        self.inner.query_drop(statement).map_err(refusal)
    }

    fn describe(&mut self, from: &str) -> Result<Vec<Column>> {
        let query = format!("SELECT * FROM {from} LIMIT 0");
        // Only one statement can be prepared, so this refuses a `query` that holds several.
        self.inner.prep(&query).map_err(refusal)?;
        let result = self.inner.query_iter(query).map_err(refusal)?;
        Ok(result.columns().as_ref().iter().map(|field| types::column(field, &self.database)).collect())
    }

    /// MariaDB ignores the `ORDER BY` of a subquery that has no `LIMIT`.
    fn keeping_order(&mut self, from: String) -> String {
        let has_order = from.split_whitespace().any(|word| word.eq_ignore_ascii_case("order"));
        let is_sorted = self.is_mariadb && from.starts_with('(') && has_order;
        let Some((query, alias)) = from.rsplit_once(')').filter(|_| is_sorted) else { return from };
        let limited = format!("{query}\nLIMIT {}){alias}", u64::MAX);
        // It is refused if there is a limit already.
        if self.inner.prep(format!("SELECT 1 FROM {limited}")).is_ok() { limited } else { from }
    }

    fn read(&mut self, query: &str, rows: &mut Collector) -> Result<()> {
        // Instants arrive in UTC, whatever the session's zone.
        let in_utc = punchline_sql::Settings::new(rows.settings.now);
        // Dropping a result reads it to its end. After a failure, the connection is closed instead.
        let mut result = ManuallyDrop::new(self.inner.query_iter(query).map_err(refusal)?);
        for row in &mut *result {
            let (row, mut positions) = (row.map_err(refusal)?, 0..);
            rows.push_row(|_, builder| match positions.next().and_then(|at| row.as_ref(at)) {
                Some(Value::Bytes(text)) => builder.push_text(text, &in_utc).map(|()| text.len()),
                Some(Value::NULL) => {
                    builder.push_null();
                    Ok(0)
                }
                _ => Err(Unfit),
            })?;
        }
        drop(ManuallyDrop::into_inner(result));
        Ok(())
    }

    fn column_type(&self, data_type: &DataType, is_key: bool) -> String {
        types::name(data_type, is_key, self.is_mariadb)
    }

    fn load(&mut self, table: &str, columns: &[Column], batches: Batches) -> Result<()> {
        let names = list(columns.iter().map(|column| self.database.quote(&column.name)));
        let mut statement = format!("INSERT INTO {table} ({names}) VALUES ");
        let (start, mut bound) = (statement.len(), Vec::new());
        for batch in batches {
            let batch = batch?;
            let cells = Cells::of_each(batch.columns())?;
            for row in 0..batch.num_rows() {
                statement += if statement.len() == start { "(" } else { ",(" };
                for (column, cells) in columns.iter().zip(&cells) {
                    let unfit =
                        || column.fault("MySQL has no NaN, no infinity, and only the years 1 to 9999");
                    match long_value(cells.get(row)) {
                        Some(bytes) => {
                            bound.push(Value::from(bytes));
                            statement.push('?');
                        }
                        None => statement += &self.database.literal(cells.get(row)).ok_or_else(unfit)?,
                    }
                    statement.push(',');
                }
                statement.pop();
                statement.push(')');
                if !bound.is_empty() {
                    let prepared = self.inner.prep(&statement).map_err(refusal)?;
                    self.inner.exec_drop(&prepared, std::mem::take(&mut bound)).map_err(refusal)?;
                    self.inner.close(prepared).map_err(refusal)?;
                    statement.truncate(start);
                } else if statement.len() >= STATEMENT_BYTES {
                    self.execute(&statement)?;
                    statement.truncate(start);
                }
            }
        }
        if statement.len() > start { self.execute(&statement) } else { Ok(()) }
    }

    /// A statement that defines a table is no part of a transaction, but one `RENAME` is atomic.
    fn commit(&mut self, new_table: Option<&NewTable>) -> Result<()> {
        self.execute("COMMIT")?;
        let Some(NewTable { staging, name, replaces, .. }) = new_table else { return Ok(()) };
        let old = staging.with_name(format!("{}_old", staging.name));
        let [staging, name, old] = [staging, name, &old].map(|table| table.sql(&self.database));
        if !replaces {
            return self.execute(&format!("RENAME TABLE {staging} TO {name}"));
        }
        self.execute(&format!("RENAME TABLE {name} TO {old}, {staging} TO {name}"))?;
        if let Err(error) = self.execute(&format!("DROP TABLE {old}")) {
            tracing::warn!("the old rows are left in the table {old}: {error}");
        }
        Ok(())
    }

    fn discard(&mut self, new_table: &NewTable) {
        let table = new_table.staging.sql(&self.database);
        let statement = format!("DROP TABLE IF EXISTS {table}");
        let dropped = self.execute("ROLLBACK").and_then(|()| self.execute(&statement));
        if let Err(error) = dropped.or_else(|_| self.database.connect(Access::Write)?.execute(&statement)) {
            tracing::warn!("the table {table} may be left behind, and can be dropped: {error}");
        }
    }
}
