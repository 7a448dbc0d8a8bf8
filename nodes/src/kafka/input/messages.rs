//! Messages as batches with Spark's Kafka columns.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{
    ArrayRef, BinaryBuilder, Int32Array, Int64Array, ListArray, RecordBatch, StringArray, StringBuilder,
    StructArray, TimestampMicrosecondBuilder,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use punchline_runtime::Result;
use punchline_sql::types;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Timestamp};

const BATCH_MESSAGES: usize = 8192;
const BATCH_BYTES: usize = 8 << 20;

/// Those of Spark, and then `headers`.
pub static COLUMNS: LazyLock<SchemaRef> = LazyLock::new(|| {
    let columns = [
        ("key", DataType::Binary),
        ("value", DataType::Binary),
        ("topic", types::STRING),
        ("partition", DataType::Int32),
        ("offset", DataType::Int64),
        ("timestamp", types::timestamp()),
        ("timestampType", DataType::Int32),
        ("headers", headers_type()),
    ];
    Arc::new(Schema::new(columns.map(|(name, data_type)| types::field(name, data_type)).to_vec()))
});

fn header_fields() -> Fields {
    vec![types::field("key", types::STRING), types::field("value", DataType::Binary)].into()
}

pub fn headers_type() -> DataType {
    types::array(DataType::Struct(header_fields()))
}

pub struct Messages {
    topic: String,
    takes_headers: bool,
    full: Vec<RecordBatch>,
    filling: Filling,
    /// Of all that have not been taken.
    pub count: usize,
    pub bytes: usize,
}

#[derive(Default)]
struct Filling {
    keys: BinaryBuilder,
    values: BinaryBuilder,
    partitions: Vec<i32>,
    offsets: Vec<i64>,
    times: TimestampMicrosecondBuilder,
    time_kinds: Vec<i32>,
    header_counts: Vec<usize>,
    header_keys: StringBuilder,
    header_values: BinaryBuilder,
    bytes: usize,
}

impl Messages {
    pub fn new(topic: &str, takes_headers: bool) -> Self {
        Self {
            topic: topic.to_owned(),
            takes_headers,
            full: Vec::new(),
            filling: Filling::default(),
            count: 0,
            bytes: 0,
        }
    }

    pub fn push(&mut self, message: &BorrowedMessage) -> Result<()> {
        let (filling, mut bytes) = (&mut self.filling, message.key_len() + message.payload_len());
        filling.keys.append_option(message.key());
        filling.values.append_option(message.payload());
        filling.partitions.push(message.partition());
        filling.offsets.push(message.offset());
        let time = message.timestamp();
        filling.times.append_option(time.to_millis().and_then(|millis| millis.checked_mul(1000)));
        filling.time_kinds.push(match time {
            Timestamp::NotAvailable => -1,
            Timestamp::CreateTime(_) => 0,
            Timestamp::LogAppendTime(_) => 1,
        });
        let headers = self.takes_headers.then(|| message.headers()).flatten();
        filling.header_counts.push(headers.map_or(0, Headers::count));
        for header in headers.into_iter().flat_map(Headers::iter) {
            filling.header_keys.append_value(header.key);
            filling.header_values.append_option(header.value);
            bytes += header.key.len() + header.value.map_or(0, <[u8]>::len);
        }
        filling.bytes += bytes;
        (self.count, self.bytes) = (self.count + 1, self.bytes + bytes);
        if filling.offsets.len() >= BATCH_MESSAGES || filling.bytes >= BATCH_BYTES {
            self.finish_batch()
        } else {
            Ok(())
        }
    }

    pub fn has_full_batch(&self) -> bool {
        !self.full.is_empty()
    }

    pub fn take(&mut self) -> Result<Vec<RecordBatch>> {
        if !self.filling.offsets.is_empty() {
            self.finish_batch()?;
        }
        (self.count, self.bytes) = (0, 0);
        Ok(std::mem::take(&mut self.full))
    }

    fn finish_batch(&mut self) -> Result<()> {
        let mut all = std::mem::take(&mut self.filling);
        let pairs: Vec<ArrayRef> =
            vec![Arc::new(all.header_keys.finish()), Arc::new(all.header_values.finish())];
        let headers = ListArray::try_new(
            types::element(DataType::Struct(header_fields())),
            OffsetBuffer::from_lengths(all.header_counts.iter().copied()),
            Arc::new(StructArray::try_new(header_fields(), pairs, None)?),
            Some(all.header_counts.iter().map(|count| *count > 0).collect()),
        )?;
        let columns: Vec<ArrayRef> = vec![
            Arc::new(all.keys.finish()),
            Arc::new(all.values.finish()),
            Arc::new(StringArray::new_repeated(&self.topic, all.offsets.len())),
            Arc::new(Int32Array::from(all.partitions)),
            Arc::new(Int64Array::from(all.offsets)),
            Arc::new(all.times.finish().with_data_type(types::timestamp())),
            Arc::new(Int32Array::from(all.time_kinds)),
            Arc::new(headers),
        ];
        self.full.push(RecordBatch::try_new(Arc::clone(&COLUMNS), columns)?);
        Ok(())
    }
}
