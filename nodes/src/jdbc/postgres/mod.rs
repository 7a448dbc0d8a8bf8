//! PostgreSQL. Rows travel in both directions as a binary `COPY`.

mod client;
mod decode;
mod encode;
mod types;

use datafusion::arrow::datatypes::DataType;
use punchline_runtime::{Error, Result};

use self::client::Client;
use super::address::Server;
use super::database::{
    Access, Batches, Column, Connection, Database, LOCK_SECONDS, NewTable, fetch_text, list,
};
use super::name::TableName;
use super::values::{Cell, Collector};

/// What starts the data of a binary `COPY`: a signature, no flags and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: [u8; 2] = [0xff; 2];
/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * punchline_sql::time::calendar::MICROS_PER_DAY;
const MOST_NAME_BYTES: usize = 63;

#[derive(Clone)]
pub struct Postgres(pub Server);

struct Session {
    database: Postgres,
    client: Client,
}

fn unexpected() -> Error {
    Error::new("the server's answer is not what PostgreSQL would give")
}

impl Database for Postgres {
    fn place(&self) -> String {
        self.0.place("PostgreSQL")
    }

    fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        let client = Client::connect(&self.0).map_err(|error| self.unreachable(error))?;
        let mut session = Session { database: self.clone(), client };
        if let Some(schemas) =
            self.0.parameters.get("currentSchema").and_then(|text| self.literal(Cell::Text(text)))
        {
            session.execute(&format!("SELECT set_config('search_path', {schemas}, false)"))?;
        }
        // A transaction idles while the rest of the run works.
        session.execute("SET idle_in_transaction_session_timeout = 0")?;
        session.execute(&match access {
            Access::Read => "SET default_transaction_read_only = on".to_owned(),
            Access::Write => format!("BEGIN; SET LOCAL lock_timeout = '{LOCK_SECONDS}s'"),
        })?;
        Ok(Box::new(session))
    }

    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn fold(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn literal(&self, value: Cell) -> Option<String> {
        Some(match value {
            Cell::Boolean(value) => value.to_string(),
            Cell::Text(text) => format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''")),
            Cell::Float(_) => format!("'{}'::float8", value.plain_text()?),
            Cell::Date(_) => format!("DATE '{}'", value.plain_text()?),
            Cell::Instant(_) => format!("TIMESTAMPTZ '{}+00'", value.plain_text()?),
            Cell::WallClock(_) => format!("TIMESTAMP '{}'", value.plain_text()?),
            _ => value.plain_text()?,
        })
    }

    fn overriding(&self) -> &'static str {
        " OVERRIDING SYSTEM VALUE"
    }

    fn kind_of(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "SELECT CASE WHEN relkind IN ('r', 'p') THEN 'table' WHEN relkind IN ('v', 'm') THEN 'view' \
             ELSE 'relation of another kind' END FROM pg_catalog.pg_class WHERE oid = to_regclass({})",
            self.literal(Cell::Text(&table.sql(self)))?
        ))
    }

    fn referrers_of(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "SELECT conrelid::regclass::text FROM pg_catalog.pg_constraint \
             WHERE confrelid = to_regclass({}) AND conrelid <> confrelid",
            self.literal(Cell::Text(&table.sql(self)))?
        ))
    }
}

impl Connection for Session {
    fn execute(&mut self, statement: &str) -> Result<()> {
        self.client.execute(statement)
    }

    fn describe(&mut self, from: &str) -> Result<Vec<Column>> {
        let statement = self.client.prepare(&format!("SELECT * FROM {from}"))?;
        statement.columns().iter().map(|field| types::column(field, self)).collect()
    }

    fn read(&mut self, query: &str, rows: &mut Collector) -> Result<()> {
        let mut header = Some(COPY_HEADER);
        // Each message is one row. The first has the header before it, and the last is the trailer.
        self.client.copy_out(&format!("COPY ({query}) TO STDOUT (FORMAT binary)"), |message| {
            let row = header.take().map_or(Some(message), |header| message.strip_prefix(header));
            match row.and_then(<[u8]>::split_first_chunk) {
                Some((&COPY_TRAILER, _)) => Ok(()),
                Some((_count, mut fields)) => {
                    rows.push_row(|column, builder| decode::field(&mut fields, column.type_id, builder))
                }
                None => Err(unexpected()),
            }
        })
    }

    fn share_snapshot(&mut self) -> Result<Option<String>> {
        const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ";
        self.execute(BEGIN)?;
        let id = fetch_text(self, "SELECT pg_export_snapshot()")?;
        let id = id.and_then(|id| self.database.literal(Cell::Text(&id))).ok_or_else(unexpected)?;
        Ok(Some(format!("{BEGIN}; SET TRANSACTION SNAPSHOT {id}")))
    }

    fn column_type(&self, data_type: &DataType, _: bool) -> String {
        types::name(data_type)
    }

    fn check_name(&self, name: &str) -> Result<()> {
        if name.len() <= MOST_NAME_BYTES {
            return Ok(());
        }
        Err(Error::new(format!("the name `{name}` has more than PostgreSQL's {MOST_NAME_BYTES} bytes")))
    }

    fn load(&mut self, table: &str, columns: &[Column], batches: Batches) -> Result<()> {
        let names = list(columns.iter().map(|column| self.database.quote(&column.name)));
        let statement = format!("COPY {table} ({names}) FROM STDIN (FORMAT binary)");
        self.client.copy_in(&statement, |send| encode::copy(columns, batches, send))?;
        // A deferred constraint would otherwise fail only after other outputs have committed.
        self.execute("SET CONSTRAINTS ALL IMMEDIATE")
    }

    fn commit(&mut self, new_table: Option<&NewTable>) -> Result<()> {
        if let Some(NewTable { staging, name, replaces, .. }) = new_table {
            let (old, new) = (name.sql(&self.database), staging.sql(&self.database));
            if *replaces {
                let help = "`truncate: true` replaces the rows and keeps the table".to_owned();
                self.execute(&format!("DROP TABLE IF EXISTS {old}"))
                    .map_err(|error| error.with_help(help))?;
            }
            self.execute(&format!("ALTER TABLE {new} RENAME TO {}", self.database.quote(&name.name)))?;
        }
        self.execute("COMMIT")
    }
}
