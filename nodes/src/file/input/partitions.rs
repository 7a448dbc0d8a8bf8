//! Columns whose values are in the names of folders, and the files that a filter on them rules out.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use datafusion::arrow::datatypes::{DataType, Fields, Schema};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use punchline_runtime::{Error, Result};
use punchline_sql::formats::{CsvValues, Options};
use punchline_sql::{Settings, cast, types};

use super::data_file::DataFile;
use super::schemas::wider_text_type;
use crate::file::partition_name;

/// A row for each file.
#[derive(Debug)]
pub struct Partitions(RecordBatch);

impl Partitions {
    /// `folders` has the names above each of `files`.
    pub fn new(
        files: &[DataFile],
        folders: &[Vec<String>],
        declared: Option<&Fields>,
        settings: &Settings,
    ) -> Result<Self> {
        let parse =
            |names: &Vec<String>| names.iter().filter_map(|name| partition_name::parse(name)).collect();
        let rows: Vec<Vec<(String, Option<String>)>> = folders.iter().map(parse).collect();
        let columns = |at: usize| rows[at].iter().map(|(column, _)| column.to_lowercase());
        if let Some(other) = (1..rows.len()).find(|at| !columns(*at).eq(columns(0))) {
            let message = format!(
                "{} and {} are not partitioned by the same columns",
                files[0].name, files[other].name
            );
            return Err(Error::new(message)
                .with_help("read them with two nodes, or set `recursiveFileLookup`".to_owned()));
        }
        let values = CsvValues::new(&Options::default(), settings)?;
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (at, (name, _)) in rows.first().into_iter().flatten().enumerate() {
            let texts: StringArray = rows.iter().map(|row| row[at].1.as_deref()).collect();
            let data_type =
                match declared.into_iter().flatten().find(|field| field.name().eq_ignore_ascii_case(name)) {
                    Some(field) => field.data_type().clone(),
                    None => texts
                        .iter()
                        .flatten()
                        .map(|text| infer(text, &values))
                        .reduce(wider_text_type)
                        .unwrap_or(types::STRING),
                };
            let array = cast::cast_array(&(Arc::new(texts.clone()) as ArrayRef), &data_type, settings)?;
            if let Some(row) = (0..rows.len()).find(|row| texts.is_valid(*row) && array.is_null(*row)) {
                return Err(files[row]
                    .error(format!("the `{name}` of its folder is not {}", types::name(&data_type))));
            }
            fields.push(types::field(name, data_type));
            arrays.push(array);
        }
        let count = RecordBatchOptions::new().with_row_count(Some(files.len()));
        Ok(Self(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &count)?))
    }

    /// Adds a column of text that is not in the folders' names, with a value for each file.
    pub fn add<'a>(&mut self, name: &str, values: impl Iterator<Item = &'a str>) -> Result<()> {
        let schema = Schema::new([&self.fields()[..], &[types::field(name, types::STRING)]].concat());
        let columns = [self.0.columns(), &[Arc::new(values.map(Some).collect::<StringArray>())]].concat();
        self.0 = RecordBatch::try_new(Arc::new(schema), columns)?;
        Ok(())
    }

    pub fn fields(&self) -> &Fields {
        self.0.schema_ref().fields()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields().iter().position(|field| field.name().eq_ignore_ascii_case(name))
    }

    pub fn values(&self, file: usize) -> Result<Vec<ScalarValue>> {
        self.0.columns().iter().map(|column| Ok(ScalarValue::try_from_array(column, file)?)).collect()
    }

    /// The positions of the files that can have rows which pass `filters`.
    pub fn select(&self, filters: &[Expr], session: &dyn Session) -> Result<Vec<usize>> {
        let schema = DFSchema::try_from(self.0.schema())?;
        let mut files: Vec<usize> = (0..self.0.num_rows()).collect();
        for filter in filters.iter().cloned().map(unnormalize_col) {
            let columns = filter.column_refs();
            if columns.is_empty()
                || filter.is_volatile()
                || !columns.iter().all(|column| schema.has_column(column))
            {
                continue;
            }
            // One that fails here, on a subquery or on a folder without rows, is left to the rows.
            let passes =
                session.create_physical_expr(filter, &schema).and_then(|filter| filter.evaluate(&self.0));
            if let Ok(passes) = passes.and_then(|passes| passes.into_array(self.0.num_rows())) {
                files.retain(|file| passes.is_valid(*file) && passes.as_boolean().value(*file));
            }
        }
        Ok(files)
    }
}

/// Spark reads a folder's name as it reads CSV, but for booleans and the looser spellings.
fn infer(text: &str, values: &CsvValues) -> DataType {
    match values.infer(text) {
        DataType::Timestamp(..) if text.get(10..11) != Some(" ") => types::STRING,
        DataType::Boolean => types::STRING,
        _ if text.contains(',') => types::STRING,
        other => other,
    }
}
