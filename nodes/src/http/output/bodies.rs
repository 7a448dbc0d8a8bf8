//! What is sent for each row.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StructArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use punchline_runtime::{Error, Result};
use punchline_sql::cast::cast_array;
use punchline_sql::formats::{JsonWriter, Options};
use punchline_sql::{Settings, Table, types};

use crate::columns::{find_column, repeated};

/// The columns of `dataset` that are sent.
pub fn plan(dataset: Table, body_column: Option<&str>) -> Result<Table> {
    // An empty dataset may have no columns at all.
    let Some(name) = body_column.filter(|_| !dataset.names.is_empty()) else {
        return match repeated(&dataset.names) {
            Some(name) => Err(Error::new(format!(
                "two columns are named `{name}`, and a JSON object needs unique keys"
            ))),
            None => Ok(dataset),
        };
    };
    let at =
        find_column(name, &dataset.names, "the dataset").map_err(|error| error.in_setting("body_column"))?;
    let column = Expr::from(dataset.plan.schema().qualified_field(at));
    Ok(Table {
        plan: LogicalPlanBuilder::from(dataset.plan).project([column])?.build()?,
        names: vec![name.to_owned()],
    })
}

pub struct Bodies<'a> {
    /// Whether the one column is the body, and not the whole row.
    is_column: bool,
    json: JsonWriter,
    settings: &'a Settings,
}

impl<'a> Bodies<'a> {
    pub fn new(is_column: bool, settings: &'a Settings) -> Result<Self> {
        Ok(Self { is_column, json: JsonWriter::new(&Options::default(), settings)?, settings })
    }

    pub fn each(&self, rows: RecordBatch, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let values: ArrayRef = match rows.columns().first().filter(|_| self.is_column) {
            Some(column) => Arc::clone(column),
            None => Arc::new(StructArray::from(rows)),
        };
        let bodies: ArrayRef = match values.data_type() {
            DataType::Binary => values,
            nested if nested.is_nested() => Arc::new(self.json.write(&values)?),
            _ => cast_array(&values, &types::STRING, self.settings)?,
        };
        let absent = || {
            let help = "filter such rows out, or use coalesce(): concat() is NULL if any part is";
            Error::new("a row's body is NULL, so none was sent")
                .with_help(help.to_owned())
                .in_setting("body_column")
        };
        cast(&bodies, &DataType::Binary)?
            .as_binary::<i32>()
            .iter()
            .try_for_each(|body| take(body.ok_or_else(absent)?))
    }
}
