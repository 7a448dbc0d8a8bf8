//! What differs from one database to another.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use punchline_runtime::{Error, Result};
use punchline_sql::{Settings, types};

use super::name::TableName;
use super::values::{Cell, Collector};

/// How long a statement waits for another client's lock.
pub const LOCK_SECONDS: u64 = 60;

/// A database's address and its dialect of SQL.
pub trait Database: Send + Sync {
    /// Where it is, with no secret.
    fn place(&self) -> String;

    fn connect(&self, access: Access) -> Result<Box<dyn Connection>>;

    fn unreachable(&self, cause: Error) -> Error {
        Error::new(format!("cannot connect to {}: {cause}", self.place()))
            .with_help(cause.help.clone())
            .passing_if(cause.is_passing)
    }

    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    /// What a name without quotes stands for.
    fn fold(&self, name: &str) -> String {
        name.to_owned()
    }

    fn has_schemas(&self) -> bool {
        true
    }

    /// `None` if the database cannot hold the value.
    fn literal(&self, value: Cell) -> Option<String>;

    /// A query for `table` if the name is that of a table with transactions, and else for what it is.
    fn kind_of(&self, table: &TableName) -> Option<String>;

    /// A query for the other tables whose foreign keys refer to this one.
    fn referrers_of(&self, table: &TableName) -> Option<String>;

    /// What to group by, so that rows whose `value` of a key column differs are kept apart.
    fn grouping_key(&self, value: String, _column: &Column) -> String {
        value
    }

    /// What follows the columns of an `INSERT`, to give values to those that number themselves, as a load does.
    fn overriding(&self) -> &'static str {
        ""
    }

    /// A statement that sets `columns` in the table `target` from the matching `rows`, called `source`.
    fn update(&self, table: &str, rows: &str, condition: &str, columns: &[String]) -> String {
        let settings: Vec<_> = columns.iter().map(|name| format!("{name} = source.{name}")).collect();
        format!("UPDATE {table} AS target SET {} FROM {rows} WHERE {condition}", settings.join(", "))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Nothing shows until [`Connection::commit`].
    Write,
}

pub trait Connection: Send {
    fn execute(&mut self, statement: &str) -> Result<()>;

    /// The columns of `from`, which is what follows `FROM` in a query.
    fn describe(&mut self, from: &str) -> Result<Vec<Column>>;

    /// `from`, so that the rows of a subquery keep the order that it gives them.
    fn keeping_order(&mut self, from: String) -> String {
        from
    }

    /// Runs a query whose columns are those of `rows`.
    fn read(&mut self, query: &str, rows: &mut Collector) -> Result<()>;

    /// A statement that makes another connection see what this one sees, for as long as it is open.
    fn share_snapshot(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// The type of a new column for values of `data_type`. What is nested arrives as JSON.
    fn column_type(&self, data_type: &DataType, is_key: bool) -> String;

    /// Refuses a name that the database would change.
    fn check_name(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Adds `batches`, which have the types of `columns`, in bulk.
    fn load(&mut self, table: &str, columns: &[Column], batches: Batches) -> Result<()>;

    /// Whether to keep from changing a table before the commit, because that locks the whole database.
    fn defers_changes(&self) -> bool {
        false
    }

    /// Runs statements that change the target, as a part of what will be committed.
    fn change(&mut self, statements: Vec<String>) -> Result<()> {
        statements.iter().try_for_each(|statement| self.execute(statement))
    }

    fn commit(&mut self, new_table: Option<&NewTable>) -> Result<()>;

    /// Undoes what closing the connection would not.
    fn discard(&mut self, _new_table: &NewTable) {}
}

pub type Batches<'a> = &'a mut dyn Iterator<Item = Result<RecordBatch>>;

/// A table that is filled under another name.
pub struct NewTable {
    pub staging: TableName,
    pub name: TableName,
    /// The columns and the key, in parentheses.
    pub definition: String,
    pub replaces: bool,
}

/// A column of a table or a query.
#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    /// The type in which its values travel.
    pub data_type: DataType,
    /// The expression that gives such values.
    pub expression: String,
    /// What must follow such a value to make it one of the column's own type.
    pub cast_back: Option<String>,
    /// Whether the database orders it as Spark does. For text, whether equal bytes are equal there.
    pub is_comparable: bool,
    pub holds: Holds,
    /// The database's number for the type that travels, or for that of its elements.
    pub type_id: u32,
}

/// What a column can hold, where its Spark type does not tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    ItsType,
    /// Decimals of 38 digits with any scale up to this.
    ScaleUpTo(i8),
    /// Times with this many decimals.
    SecondDigits(u32),
    Anything,
}

impl Column {
    /// A column whose values travel as they are.
    pub fn plain(name: &str, quoted: String, data_type: DataType) -> Self {
        Self {
            name: name.to_owned(),
            data_type,
            expression: quoted,
            cast_back: None,
            is_comparable: false,
            holds: Holds::ItsType,
            type_id: 0,
        }
    }

    /// A number of our own, such as a count. Its name needs no quotes.
    pub fn number(name: &str) -> Self {
        Self::plain(name, name.to_owned(), DataType::Int64)
    }

    pub fn fault(&self, reason: impl std::fmt::Display) -> Error {
        Error::new(format!("column `{}`: {reason}", self.name))
    }
}

/// The columns of the first batch of a small result, if it has rows.
pub fn fetch(
    connection: &mut dyn Connection,
    query: &str,
    columns: &[Column],
    settings: &Settings,
) -> Result<Option<Vec<ArrayRef>>> {
    let mut first = None;
    let mut keep = |batch: RecordBatch| {
        first.get_or_insert(batch);
        Ok(())
    };
    Collector::new(columns, settings, &mut keep).read(connection, query)?;
    Ok(first.map(|batch| batch.columns().iter().map(Arc::clone).collect()))
}

/// The text in the first row of a query of one column.
pub fn fetch_text(connection: &mut dyn Connection, query: &str) -> Result<Option<String>> {
    let column = Column::plain("text", String::new(), types::STRING);
    let found = fetch(connection, query, &[column], &Settings::new(chrono::DateTime::UNIX_EPOCH))?;
    Ok(found.and_then(|columns| Some(columns[0].as_string::<i32>().iter().next()??.to_owned())))
}

/// `items` with commas between them.
pub fn list(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
