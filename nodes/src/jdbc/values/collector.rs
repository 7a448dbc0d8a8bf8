//! Gathers the rows of a query into batches.

use datafusion::arrow::array::RecordBatch;
use punchline_runtime::{Error, Remedy, Result};
use punchline_sql::Settings;

use super::{Builder, Unfit};
use crate::jdbc::database::{Column, Connection, Holds};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 8 << 20;

pub struct Collector<'a> {
    columns: &'a [Column],
    pub settings: &'a Settings,
    builders: Vec<Builder>,
    rows: usize,
    bytes: usize,
    emit: &'a mut dyn FnMut(RecordBatch) -> Result<()>,
}

impl<'a> Collector<'a> {
    pub fn new(
        columns: &'a [Column],
        settings: &'a Settings,
        emit: &'a mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Self {
        let builders = columns.iter().map(|column| Builder::new(&column.data_type)).collect();
        Self { columns, settings, builders, rows: 0, bytes: 0, emit }
    }

    pub fn read(mut self, connection: &mut dyn Connection, query: &str) -> Result<()> {
        connection.read(query, &mut self)?;
        if self.rows > 0 { self.flush() } else { Ok(()) }
    }

    /// Adds a row. `push` gives each column its value in turn, and tells how many bytes that took.
    #[inline]
    pub fn push_row(
        &mut self,
        mut push: impl FnMut(&Column, &mut Builder) -> Result<usize, Unfit>,
    ) -> Result<()> {
        for (column, builder) in self.columns.iter().zip(&mut self.builders) {
            self.bytes += push(column, builder).map_err(|unfit| explain(&unfit, column))?;
        }
        self.rows += 1;
        if self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        (self.rows, self.bytes) = (0, 0);
        let arrays = self.columns.iter().zip(&mut self.builders).map(|(column, builder)| {
            Ok((&column.name, builder.finish().map_err(|unfit| explain(&unfit, column))?))
        });
        (self.emit)(RecordBatch::try_from_iter(arrays.collect::<Result<Vec<_>>>()?)?)
    }
}

#[cold]
fn explain(unfit: &Unfit, column: &Column) -> Error {
    let help = "use `query` to cast the column to text, or to a type that holds its values";
    let error = unfit.explain(&column.name, &column.data_type).with_help(help.to_owned());
    if let Holds::ScaleUpTo(_) = column.holds { error.with_remedy(Remedy::Widen) } else { error }
}
