//! From batches of messages to the columns that the node publishes.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, FieldRef, Fields, Int32Type, Int64Type, Schema, SchemaRef};
use punchline_json::{Declared, Decoder, Object, Rules, Scanner};
use punchline_runtime::{Error, LANE_COLUMN, REJECTED_PREFIX, Result};
use punchline_sql::formats::Times;
use punchline_sql::{suggest, types};

use super::messages::COLUMNS;
use crate::file::{declared_json, read_instant};

/// The columns of [`COLUMNS`] that the `rejected` stream has as they are.
const PLACE: [&str; 4] = ["topic", "partition", "offset", "timestamp"];

#[derive(Clone)]
pub struct Decoding {
    json: Option<(Object, Times)>,
    /// Positions in [`COLUMNS`].
    passed: Vec<usize>,
    has_lanes: bool,
    takes_rejected: bool,
}

impl Decoding {
    /// The columns of `json`, if there are any, and then those of the message that are `passed`.
    pub fn new(json: Option<(Fields, Times)>, passed: &[&str]) -> Result<Self> {
        let position = |name: &&str| {
            let names = || COLUMNS.fields().iter().map(|field| field.name());
            if json.iter().flat_map(|(fields, _)| fields).any(|field| field.name().eq_ignore_ascii_case(name))
            {
                return Err(Error::new(format!("`schema` also has a column `{name}`")));
            }
            let unknown =
                || Error::new(format!("a message has no `{name}`")).with_help(suggest(name, names()));
            names().position(|known| known.eq_ignore_ascii_case(name)).ok_or_else(unknown)
        };
        let passed = passed
            .iter()
            .map(position)
            .collect::<Result<_>>()
            .map_err(|error| error.in_setting("kafka_columns"))?;
        let json =
            json.map(|(fields, times)| declared_json(&fields).map(|shape| (shape, times))).transpose()?;
        Ok(Self { json, passed, has_lanes: false, takes_rejected: false })
    }

    pub fn with_lanes(self) -> Self {
        Self { has_lanes: true, ..self }
    }

    pub fn rejecting(self, takes_rejected: bool) -> Self {
        Self { takes_rejected: takes_rejected && self.json.is_some(), ..self }
    }

    pub fn takes_headers(&self) -> bool {
        self.passed.contains(&(COLUMNS.fields().len() - 1))
    }

    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.decode(&RecordBatch::new_empty(Arc::clone(&COLUMNS)))?.schema())
    }

    pub fn decode(&self, messages: &RecordBatch) -> Result<RecordBatch> {
        let (mut columns, mut faults): (Vec<(FieldRef, ArrayRef)>, _) = (Vec::new(), Vec::new());
        if let Some((shape, times)) = &self.json {
            let decoded = self.decode_json(messages, shape, times, &mut faults)?;
            columns.extend(decoded.schema().fields().iter().cloned().zip(decoded.columns().iter().cloned()));
        }
        columns.extend(
            self.passed
                .iter()
                .map(|at| (Arc::clone(&COLUMNS.fields()[*at]), Arc::clone(messages.column(*at)))),
        );
        if self.has_lanes {
            columns.push((types::field(LANE_COLUMN, DataType::Int32), Arc::clone(&messages["partition"])));
        }
        if self.takes_rejected {
            let hidden = |name, array: &ArrayRef| {
                types::field(format!("{REJECTED_PREFIX}{name}"), array.data_type().clone())
            };
            columns.extend(rejected(messages, &faults).map(|(name, array)| (hidden(name, &array), array)));
        }
        let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
    }

    /// A row for each message. `faults` gets the rows that are bad, with their reasons.
    fn decode_json(
        &self,
        messages: &RecordBatch,
        shape: &Object,
        times: &Times,
        faults: &mut Vec<(usize, String)>,
    ) -> Result<RecordBatch> {
        let instant = |text: &str, data_type: &DataType| read_instant(times, text, data_type);
        let (mut decoder, declared) = (Decoder::new(shape), Declared { instant: &instant, nulled: None });
        for (row, value) in messages["value"].as_binary::<i32>().iter().enumerate() {
            let fault = match value.map(std::str::from_utf8) {
                // A tombstone, which `from_json` too reads as NULLs.
                None => None,
                Some(Err(_)) => Some("the text is not UTF-8".to_owned()),
                Some(Ok(text)) => {
                    let mut scanner = Scanner::new(text);
                    match decoder.decode(&mut scanner, Rules::Declared(&declared)) {
                        Ok(()) => (!scanner.is_at_end())
                            .then(|| "malformed JSON: text follows the object".to_owned()),
                        Err(error) => Some(error.to_string()),
                    }
                }
            };
            if decoder.rows() == row {
                decoder.push_nulls();
            }
            match fault {
                Some(reason) if !self.takes_rejected => return Err(undecodable(messages, row, &reason)),
                fault => faults.extend(fault.map(|reason| (row, reason))),
            }
        }
        decoder.finish().map_err(Error::new)
    }
}

fn undecodable(messages: &RecordBatch, row: usize, reason: &str) -> Error {
    Error::new(format!(
        "the message at offset {} of partition {} of `{}` cannot be decoded: {reason}",
        messages["offset"].as_primitive::<Int64Type>().value(row),
        messages["partition"].as_primitive::<Int32Type>().value(row),
        messages["topic"].as_string::<i32>().value(row),
    ))
    .with_help(
        "publish a stream called `rejected` to get such messages with their reasons, and go on".to_owned(),
    )
}

/// The columns of the `rejected` stream. Those that take room are NULL but in the rows of `faults`.
fn rejected(
    messages: &RecordBatch,
    faults: &[(usize, String)],
) -> impl Iterator<Item = (&'static str, ArrayRef)> + use<> {
    let reason = |row| faults.binary_search_by_key(&row, |(row, _)| *row).ok().map(|at| &faults[at].1);
    let bytes = |name: &str| {
        let column = messages[name].as_binary::<i32>();
        (0..column.len())
            .map(move |row| reason(row).filter(|_| column.is_valid(row)).map(|_| column.value(row)))
    };
    let text =
        |name| Arc::new(bytes(name).map(|bytes| bytes.map(String::from_utf8_lossy)).collect::<StringArray>());
    let not_text: BinaryArray =
        bytes("value").map(|bytes| bytes.filter(|bytes| std::str::from_utf8(bytes).is_err())).collect();
    let own: [(_, ArrayRef); 4] = [
        ("key", text("key")),
        ("value", text("value")),
        ("bytes", Arc::new(not_text)),
        ("reason", Arc::new((0..messages.num_rows()).map(reason).collect::<StringArray>())),
    ];
    PLACE.map(|name| (name, Arc::clone(&messages[name]))).into_iter().chain(own)
}
