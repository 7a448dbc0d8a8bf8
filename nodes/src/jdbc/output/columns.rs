//! Matches the columns of a dataset to those of a table, and converts their values.

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, SchemaRef, TimestampMicrosecondType};
use punchline_runtime::{Error, Result};
use punchline_sql::{Settings, decimal, types};

use super::JdbcOutput;
use crate::columns::{find_column, repeated};
use crate::jdbc::database::{Column, Connection, Database, Holds, list};
use crate::jdbc::name::TableName;
use crate::jdbc::values::{can_convert, convert};

/// Where each column of the dataset goes.
pub struct Layout {
    schema: SchemaRef,
    /// Their names in the table.
    names: Vec<String>,
    /// The positions of the key columns.
    pub keys: Vec<usize>,
}

impl Layout {
    pub fn new(schema: SchemaRef, node: &JdbcOutput) -> Result<Self> {
        let own: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let mut names = own.clone();
        for (source, target) in &node.mapping.0 {
            let at = find_column(source, &own, "the dataset").map_err(|error| error.in_setting("mapping"))?;
            names[at].clone_from(target);
        }
        require_distinct(&names)?;
        if names.iter().any(|name| name.is_empty() || name.contains('\0')) {
            return Err(Error::new("a column's name is empty, or holds a zero byte"));
        }
        let owner = if names == own { "the dataset" } else { "the dataset, after `mapping`," };
        let keys = node.key_columns.iter().map(|key| find_column(key, &names, owner));
        let mut keys = keys.collect::<Result<Vec<_>>>().map_err(|error| error.in_setting("key_columns"))?;
        keys = keys.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect();
        Ok(Self { schema, names, keys })
    }

    /// What follows the name in `CREATE TABLE`.
    pub fn definition(&self, database: &dyn Database, connection: &dyn Connection) -> Result<String> {
        let mut parts = Vec::new();
        for (at, (name, field)) in self.names.iter().zip(self.schema.fields()).enumerate() {
            connection.check_name(name)?;
            let column_type = connection.column_type(field.data_type(), self.keys.contains(&at));
            parts.push(format!("{} {column_type}", database.quote(name)));
        }
        if !self.keys.is_empty() {
            parts.push(format!(
                "PRIMARY KEY ({})",
                list(self.keys.iter().map(|at| database.quote(&self.names[*at])))
            ));
        }
        Ok(format!("({})", list(parts)))
    }

    /// For each column of the dataset, the one of `columns` that takes it.
    pub fn matched(&self, columns: &[Column], table: &TableName) -> Result<Vec<Column>> {
        let known: Vec<_> = columns.iter().map(|column| &column.name).collect();
        let mut matched = Vec::new();
        for (name, field) in self.names.iter().zip(self.schema.fields()) {
            let at = find_column(name, &known, table).map_err(|error| {
                error.followed_by("name one in `mapping`, or leave it out of the dataset")
            })?;
            let (mut column, from) = (columns[at].clone(), field.data_type());
            column.data_type = suited(&column.data_type, column.holds, from);
            if !can_convert(from, &column.data_type) {
                let (from, to) = (types::name(from), types::name(&column.data_type));
                return Err(column.fault(format!("it holds a {to}, and the dataset has a {from}")));
            }
            matched.push(column);
        }
        require_distinct(matched.iter().map(|column| &column.name))?;
        Ok(matched)
    }

    /// The arrays of `batch` in the types of the `matched` columns.
    pub fn convert(
        &self,
        batch: &RecordBatch,
        matched: &[Column],
        settings: &Settings,
    ) -> Result<Vec<ArrayRef>> {
        if let Some(at) = self.keys.iter().find(|at| batch.column(**at).logical_null_count() > 0) {
            return Err(matched[*at].fault("a key is NULL").in_setting("key_columns"));
        }
        let arrays = batch.columns().iter().zip(matched).map(|(array, column)| {
            let help = "round or cast it in a `sql` node, or give the table's column a wider type";
            let converted = convert(array, &column.data_type, settings).map_err(|unfit| {
                if *array.data_type() == types::timestamp() && column.data_type == types::TIMESTAMP_NTZ {
                    let zone = &settings.zone_name;
                    return column
                        .fault(format!("it has no time zone, and a time is one that clocks repeat in {zone}"))
                        .with_help(
                            "set spark.sql.session.timeZone to UTC, or cast it to TIMESTAMP_NTZ".to_owned(),
                        );
                }
                unfit.explain(&column.name, &column.data_type).with_help(help.to_owned())
            })?;
            require_whole_ticks(&converted, column).map_err(|error| error.with_help(help.to_owned()))?;
            Ok(converted)
        });
        arrays.collect()
    }
}

fn require_distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    repeated(names)
        .map_or(Ok(()), |name| Err(Error::new(format!("two columns of the dataset go to `{name}`"))))
}

/// The type in which values of `from` travel to a column of the type `own`.
fn suited(own: &DataType, holds: Holds, from: &DataType) -> DataType {
    match (holds, own, from) {
        (_, DataType::List(own), DataType::List(from)) => {
            types::array(suited(own.data_type(), holds, from.data_type()))
        }
        (Holds::ScaleUpTo(most), DataType::Decimal128(..), _)
            if let Some((_, scale)) = decimal::shape(from) =>
        {
            decimal::bounded(38, scale.min(most.into()))
        }
        (Holds::Anything, ..) if from.is_numeric() || types::is_datetime(from) => from.clone(),
        (Holds::Anything, _, DataType::Boolean | DataType::Binary) => from.clone(),
        _ => own.clone(),
    }
}

/// A database would round a time to its column's digits, and say nothing.
fn require_whole_ticks(array: &ArrayRef, column: &Column) -> Result<()> {
    let Holds::SecondDigits(digits @ 0..6) = column.holds else { return Ok(()) };
    let tick = 10_i64.pow(6 - digits);
    let times = array.as_primitive_opt::<TimestampMicrosecondType>();
    match times.into_iter().flatten().flatten().all(|micros| micros % tick == 0) {
        true => Ok(()),
        false => Err(column.fault(format!("a time has more than the column's {digits} decimals"))),
    }
}
