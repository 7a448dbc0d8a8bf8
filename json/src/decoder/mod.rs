//! Decodes records into the columns of a shape.

#[cfg(target_arch = "x86_64")]
mod bulk;
mod column;
mod containers;
mod keys;
mod scalars;
mod validity;

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use column::Members;

use crate::error::Result;
use crate::scanner::Scanner;
use crate::shape::Object;

/// Reads dates, whose spelling is up to the source.
pub trait Dates {
    /// Microseconds since the epoch, for the column at this position in [`Decoder::date_paths`].
    fn parse(&self, column: usize, text: &str) -> Option<i64>;
}

/// How values are matched with a shape.
#[derive(Clone, Copy)]
pub enum Rules<'a> {
    /// The shape was inferred, perhaps from a sample: a value that would have widened it is a
    /// misfit. Of two values for one key, the last counts.
    Inferred,
    /// The shape was declared, and values are read as Spark reads them.
    Declared(&'a Declared<'a>),
    /// A search engine's document. A dotted key is a path, numbers and booleans may be quoted, one
    /// value stands for a list of one, and a list of equal values stands for that value.
    Document(&'a dyn Dates),
}

/// What [`Rules::Declared`] needs from its caller.
pub struct Declared<'a> {
    /// Microseconds since the epoch, for the text of a value of this type.
    pub instant: &'a dyn Fn(&str, &DataType) -> Option<i64>,
    /// If present, a field that does not fit is left null, and this is set.
    pub nulled: Option<Cell<bool>>,
}

/// Collects records into batches.
pub struct Decoder {
    members: Members,
    schema: SchemaRef,
    date_paths: Vec<String>,
    rows: usize,
    /// Made when it is first needed, if the processor and the columns suit it.
    #[cfg(target_arch = "x86_64")]
    bulk: Option<Option<Box<bulk::Bulk>>>,
}

impl Decoder {
    /// A decoder with a column for each field of `record`.
    pub fn new(record: &Object) -> Self {
        let mut date_paths = Vec::new();
        let members = Members::new(record, "", &mut date_paths);
        Self {
            members,
            schema: Arc::new(Schema::new(record.arrow_fields())),
            date_paths,
            rows: 0,
            #[cfg(target_arch = "x86_64")]
            bulk: None,
        }
    }

    /// The dotted path of each date or timestamp column.
    pub fn date_paths(&self) -> &[String] {
        &self.date_paths
    }

    /// How many records wait for [`Self::finish`].
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Reads one record. After a failure, the decoder is as it was before.
    pub fn decode(&mut self, scanner: &mut Scanner, rules: Rules) -> Result<()> {
        let outcome = rules.members(&mut self.members, scanner, self.rows);
        match outcome {
            Ok(()) => self.rows += 1,
            Err(_) => self.members.truncate(self.rows),
        }
        outcome
    }

    /// Reads at once the records that `text` starts with, and tells how many bytes they take. It takes none
    /// where that is not faster, or anything is wrong or unusual: they are then for [`Self::decode`].
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn decode_many(&mut self, text: &str, rules: Rules) -> usize {
        #[cfg(target_arch = "x86_64")]
        if matches!(rules, Rules::Inferred | Rules::Declared(Declared { nulled: None, .. }))
            && let Some(bulk) = self.bulk.get_or_insert_with(|| bulk::Bulk::new(&self.members).map(Box::new))
        {
            if let Some((records, bytes)) = bulk.decode(text, rules, &mut self.members, self.rows) {
                self.rows += records;
                return bytes;
            }
            self.members.truncate(self.rows);
        }
        0
    }

    /// Adds a record without fields.
    pub fn push_nulls(&mut self) {
        self.rows += 1;
    }

    /// The records since the last call.
    pub fn finish(&mut self) -> Result<RecordBatch> {
        let rows = std::mem::take(&mut self.rows);
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), self.members.finish(rows)?, &options)?)
    }
}
