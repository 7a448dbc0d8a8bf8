//! Collects records into batches, and treats bad lines as `mode` says.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayBuilder, RecordBatch, StringBuilder};
use datafusion::arrow::datatypes::DataType;
use punchline_json::{Declared, Decoder, Rules, Scanner};
use punchline_runtime::{Error, Result};
use punchline_sql::formats::Times;
use punchline_sql::types;

use super::{Json, Sink};
use crate::file::input::lines::Mode;
use crate::file::input::reader::Wanted;

const MICROS_A_DAY: i64 = 86_400_000_000;

/// A date or a timestamp as the decoder wants it, in microseconds.
#[inline]
pub fn read_instant(times: &Times, text: &str, data_type: &DataType) -> Option<i64> {
    let value = times.read(text, data_type).ok()??;
    if *data_type == DataType::Date32 { value.checked_mul(MICROS_A_DAY) } else { Some(value) }
}

pub(super) struct Rows {
    json: Arc<Json>,
    wanted: Arc<Wanted>,
    pub decoder: Decoder,
    /// The text of each row that is bad.
    corrupt: StringBuilder,
    is_line_bad: bool,
    pub needs_widening: bool,
}

impl Sink for Rows {
    #[inline]
    fn record(&mut self, scanner: &mut Scanner) -> punchline_json::Result<()> {
        let decoded = self.with_rules(|decoder, rules| decoder.decode(scanner, rules));
        self.needs_widening |= decoded.is_err() && self.json.times.is_none() && self.json.mode != Mode::Fail;
        decoded
    }

    fn records(&mut self, text: &str) -> usize {
        self.with_rules(|decoder, rules| decoder.decode_many(text, rules))
    }

    fn line(&mut self, text: &str, is_json: bool) {
        let is_bad = std::mem::take(&mut self.is_line_bad) || !is_json;
        match self.json.mode {
            Mode::Null if is_bad => self.wanted.nulled.add(1),
            _ if is_bad => self.wanted.dropped.add(1),
            _ => {}
        }
        if self.json.mode == Mode::Null {
            if !is_json {
                self.decoder.push_nulls();
                self.needs_widening |=
                    self.json.is_sampled && !self.json.shape.fields.contains_key(&self.json.corrupt_column);
            }
            (self.corrupt.len()..self.decoder.rows())
                .for_each(|_| self.corrupt.append_option(is_bad.then_some(text)));
        }
    }
}

impl Rows {
    pub fn new(json: &Arc<Json>, wanted: &Arc<Wanted>) -> Self {
        Self {
            decoder: Decoder::new(&json.pruned(wanted)),
            corrupt: StringBuilder::new(),
            json: Arc::clone(json),
            wanted: Arc::clone(wanted),
            is_line_bad: false,
            needs_widening: false,
        }
    }

    #[inline]
    fn with_rules<T>(&mut self, decode: impl FnOnce(&mut Decoder, Rules) -> T) -> T {
        let Some(times) = &self.json.times else { return decode(&mut self.decoder, Rules::Inferred) };
        let instant = |text: &str, data_type: &DataType| read_instant(times, text, data_type);
        let declared =
            Declared { instant: &instant, nulled: (self.json.mode == Mode::Null).then(Cell::default) };
        let decoded = decode(&mut self.decoder, Rules::Declared(&declared));
        self.is_line_bad |= declared.nulled.is_some_and(Cell::into_inner);
        decoded
    }

    pub fn finish(&mut self) -> Result<RecordBatch> {
        let batch = self.decoder.finish().map_err(Error::new)?.project(&self.wanted.columns)?;
        let corrupt = Arc::new(self.corrupt.finish());
        match batch.schema().column_with_name(&self.json.corrupt_column) {
            Some((at, field)) if self.json.mode == Mode::Null && *field.data_type() == types::STRING => {
                let mut columns = batch.columns().to_vec();
                columns[at] = corrupt;
                Ok(RecordBatch::try_new(batch.schema(), columns)?)
            }
            _ => Ok(batch),
        }
    }
}
