//! The rows that a test puts in the place of a dataset.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Fields, SchemaRef};
use punchline_json::{Declared, Decoder, Rules, Scanner, Shape};
use punchline_runtime::{Constant, Context, Error, Input, Result, Source};
use punchline_sql::{Settings, suggest, types};
use serde::Deserialize;
use serde_json::Value;

use super::{Row, values};
use crate::generator::infer_rows;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Given {
    /// Such as `id BIGINT, day DATE`.
    schema: Option<String>,
    rows: Vec<Row>,
}

impl From<Vec<Row>> for Given {
    fn from(rows: Vec<Row>) -> Self {
        Self { schema: None, rows }
    }
}

pub struct Fixture(RecordBatch);

impl Fixture {
    /// The columns are its own `schema`, or else those that the punchline `declares`, or else inferred.
    pub fn new(given: Given, declared: Option<SchemaRef>, settings: &Settings) -> Result<Self> {
        let own = given.schema.as_ref().map(|ddl| {
            punchline_sql::parse_columns(ddl).map_err(|error| Error::in_sql(error, ddl).in_setting("schema"))
        });
        match own.transpose()?.or(declared.map(|schema| schema.fields().clone())) {
            Some(columns) => {
                // The rows tell the types that the punchline leaves to a server.
                let inferred = infer_rows(&given.rows)?.schema();
                let typed = columns.iter().map(|column| match column.data_type().is_null() {
                    true => inferred
                        .fields()
                        .find(column.name())
                        .map_or(types::field(column.name(), types::STRING), |(_, own)| Arc::clone(own)),
                    false => Arc::clone(column),
                });
                decode(given.rows, typed.collect(), settings).map(Self)
            }
            None => infer_rows(&given.rows).map(Self),
        }
    }
}

#[async_trait]
impl Input for Fixture {
    async fn open(&self, _: &Context) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Constant(self.0.clone())))
    }
}

fn decode(rows: Vec<Row>, columns: Fields, settings: &Settings) -> Result<RecordBatch> {
    let row_type = DataType::Struct(columns);
    let Shape::Object(shape) = Shape::declared(&row_type) else { return Err(Error::new("expected columns")) };
    let instant = |text: &str, data_type: &DataType| values::micros(text, data_type, settings);
    let (mut decoder, declared) = (Decoder::new(&shape), Declared { instant: &instant, nulled: None });
    for (at, row) in rows.into_iter().map(Value::Object).enumerate() {
        let decoded = require_known(&row, &row_type).and_then(|()| {
            decoder
                .decode(&mut Scanner::new(&row.to_string()), Rules::Declared(&declared))
                .map_err(Error::new)
        });
        decoded.map_err(|error| error.in_setting(format!("[{at}]")))?;
    }
    decoder.finish().map_err(Error::new)
}

/// The decoder passes over other keys, and a misspelt one would quietly be NULL.
fn require_known(value: &Value, data_type: &DataType) -> Result<()> {
    match (value, data_type) {
        (Value::Object(members), DataType::Struct(fields)) => members.iter().try_for_each(|(key, member)| {
            let (_, field) = fields.find(key).ok_or_else(|| {
                Error::new(format!("unknown column `{key}`"))
                    .with_help(suggest(key, fields.iter().map(|field| field.name())))
            })?;
            require_known(member, field.data_type()).map_err(|error| error.in_setting(key))
        }),
        (Value::Array(elements), DataType::List(item)) => {
            elements.iter().try_for_each(|element| require_known(element, item.data_type()))
        }
        _ => Ok(()),
    }
}
