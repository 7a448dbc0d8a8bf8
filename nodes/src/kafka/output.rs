//! The `kafka_output` node.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, RecordBatch, StringArray, StructArray,
};
use datafusion::arrow::datatypes::DataType;
use futures::TryStreamExt;
use punchline_runtime::{Committed, Context, Error, Ledger, Node, Output, Result, Rows, Staged};
use punchline_sql::cast::cast_array;
use punchline_sql::formats::{JsonWriter, Options};
use punchline_sql::{Settings, Table, types};
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use serde_json::{Map, Value};
use tokio::sync::{OnceCell, oneshot};

use super::client::{Listener, Topic, gather_properties, with_topic};
use super::input::headers_type;
use crate::file::off_thread;

const DEFAULTS: [(&str, &str); 6] = [
    // The library's own retries then neither repeat nor reorder messages.
    ("enable.idempotence", "true"),
    // A key goes to the partition that Spark's Java client gives it.
    ("partitioner", "murmur2_random"),
    ("linger.ms", "2"),
    ("message.timeout.ms", "30000"),
    ("queue.buffering.max.kbytes", "65536"),
    ("topic.metadata.propagation.max.ms", "10000"),
];
const FULL_QUEUE_PAUSE: Duration = Duration::from_millis(2);

with_topic! {
    /// Sends each row to a [Kafka](kafka.md#writing) topic: its column `value` if that is a string or
    /// binary, and otherwise the whole row as JSON. A column `key` is the message's key.
    pub struct KafkaOutput {
        /// A row without a `value` is always sent as JSON.
        #[serde(rename = "format")]
        _format: Option<Format>,
        #[serde(skip)]
        connected: OnceCell<Arc<Producer>>,
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Json,
}

impl Node for KafkaOutput {
    const TYPE: &'static str = "kafka_output";
    const ALIASES: &'static [&'static str] = &["kafka_stream_output"];

    fn tidy(settings: &mut Map<String, Value>) -> Result<()> {
        gather_properties(settings)?;
        // A resolver gives all Kafka nodes the same settings.
        settings.shift_remove("group.id");
        Ok(())
    }
}

struct Producer {
    topic: Topic,
    inner: ThreadedProducer<Reporter>,
}

#[derive(Default)]
struct Reporter(Listener);

/// Each message on its way holds it, so the last answer drops it.
struct Delivery {
    ledger: Arc<Ledger>,
    failure: Arc<std::sync::OnceLock<KafkaError>>,
    _ended: oneshot::Sender<()>,
}

impl ClientContext for Reporter {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.log(level, facility, message)
    }
}

impl ProducerContext for Reporter {
    type DeliveryOpaque = Arc<Delivery>;

    fn delivery(&self, result: &DeliveryResult<'_>, delivery: Arc<Delivery>) {
        match result {
            Ok(_) => delivery.ledger.add_written(1),
            Err((error, _)) => drop(delivery.failure.set(error.clone())),
        }
    }
}

impl KafkaOutput {
    async fn connect(&self) -> Result<&Arc<Producer>> {
        let topic = self.topic()?;
        let connecting = off_thread(move || {
            let producer = Producer { inner: topic.client(&DEFAULTS, Reporter::default())?, topic };
            // Only the broker is asked for: a topic that it makes on demand is not there yet.
            let answer = producer.inner.client().fetch_metadata(None, super::client::TIMEOUT);
            answer.map_err(|error| producer.error(&error))?;
            Ok(Arc::new(producer))
        });
        self.connected.get_or_try_init(|| connecting).await
    }
}

#[async_trait]
impl Output for KafkaOutput {
    fn check(&self, _: usize, _: &Context) -> Result<()> {
        self.topic().map(drop)
    }

    fn is_remote(&self) -> bool {
        true
    }

    async fn probe(&self, _: &Context) -> Result<()> {
        self.connect().await.map(drop)
    }

    fn writes_directly(&self) -> bool {
        true
    }

    fn is_queue(&self) -> bool {
        true
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        Ok(dataset)
    }

    async fn stage(&self, rows: Rows, context: &Context) -> Result<Box<dyn Staged>> {
        let producer = match self.connected.get() {
            Some(producer) => producer,
            None => self.connect().await?,
        };
        let (_ended, ended) = oneshot::channel();
        let delivery =
            Arc::new(Delivery { ledger: Arc::clone(&rows.ledger), failure: Arc::default(), _ended });
        let failure = Arc::clone(&delivery.failure);
        let sent = producer.send_all(rows, delivery, &context.sql).await;
        // Even after a failure, so that the count of written rows is right.
        let _ = ended.await;
        match failure.get() {
            Some(error) => Err(producer.error(error)),
            None => Ok(Box::new(Committed { rows: sent?, note: None })),
        }
    }
}

impl Producer {
    fn error(&self, error: &KafkaError) -> Error {
        self.topic.error("write to", error, &self.inner.context().0)
    }

    async fn send_all(&self, rows: Rows, delivery: Arc<Delivery>, settings: &Settings) -> Result<u64> {
        let (json, mut batches, mut sent) =
            (JsonWriter::new(&Options::default(), settings)?, rows.in_order()?, 0);
        while let Some(batch) = batches.try_next().await?.filter(|_| delivery.failure.get().is_none()) {
            let messages = Messages::of(&batch, &json, settings)?;
            for row in 0..batch.num_rows() {
                match self.send(messages.record(row, &self.topic.name, &delivery)).await {
                    Ok(()) => sent += 1,
                    Err(KafkaError::MessageProduction(Code::MessageSizeTooLarge)) => {
                        reject(&batch, row, &delivery.ledger)?
                    }
                    Err(error) => return Err(self.error(&error)),
                }
            }
        }
        Ok(sent)
    }

    /// Waits while the library's queue is full, which is how a slow broker slows the input.
    async fn send(&self, mut record: Record<'_>) -> Result<(), KafkaError> {
        loop {
            match self.inner.send(record) {
                Err((error, unsent)) if error.rdkafka_error_code() == Some(Code::QueueFull) => {
                    record = unsent
                }
                outcome => return outcome.map_err(|(error, _)| error),
            }
            if let Some(failure) = record.delivery_opaque.failure.get() {
                return Err(failure.clone());
            }
            tokio::time::sleep(FULL_QUEUE_PAUSE).await;
        }
    }
}

fn reject(batch: &RecordBatch, row: usize, ledger: &Ledger) -> Result<()> {
    const REASON: &str = "the message is larger than the property `message.max.bytes`";
    if ledger.takes_rejected() {
        return ledger.reject(&batch.slice(row, 1), StringArray::from(vec![REASON]));
    }
    Err(Error::new(REASON)
        .with_help("raise it, or publish a stream called `rejected` to get such rows".to_owned()))
}

type Record<'a> = BaseRecord<'a, [u8], [u8], Arc<Delivery>>;

struct Messages {
    keys: Option<BinaryArray>,
    values: BinaryArray,
    headers: Option<ArrayRef>,
}

impl Messages {
    fn of(batch: &RecordBatch, json: &JsonWriter, settings: &Settings) -> Result<Self> {
        let column = |name: &str| {
            let at =
                batch.schema_ref().fields().iter().position(|field| field.name().eq_ignore_ascii_case(name));
            at.map(|at| batch.column(at))
        };
        let bytes = |column: &ArrayRef| -> Result<BinaryArray> {
            Ok(match column.data_type() {
                DataType::Binary => column.as_binary().clone(),
                nested if nested.is_nested() => json.write(column)?.into(),
                _ => cast_array(column, &types::STRING, settings)?.as_string::<i32>().clone().into(),
            })
        };
        let value =
            column("value").filter(|value| matches!(value.data_type(), DataType::Utf8 | DataType::Binary));
        Ok(Self {
            keys: column("key").map(bytes).transpose()?,
            values: value
                .map_or_else(|| bytes(&(Arc::new(StructArray::from(batch.clone())) as ArrayRef)), bytes)?,
            headers: column("headers").filter(|headers| *headers.data_type() == headers_type()).cloned(),
        })
    }

    fn record<'a>(&'a self, row: usize, topic: &'a str, delivery: &Arc<Delivery>) -> Record<'a> {
        let value = |column: &'a BinaryArray| column.is_valid(row).then(|| column.value(row));
        let headers = self.headers.as_ref().filter(|headers| headers.is_valid(row)).map(|headers| {
            let pairs = headers.as_list::<i32>().value(row);
            let (keys, values) = (
                pairs.as_struct().column(0).as_string::<i32>(),
                pairs.as_struct().column(1).as_binary::<i32>(),
            );
            let named = keys.iter().zip(values).filter_map(|(key, value)| Some(Header { key: key?, value }));
            named.fold(OwnedHeaders::new(), OwnedHeaders::insert)
        });
        BaseRecord {
            key: self.keys.as_ref().and_then(value),
            payload: value(&self.values),
            headers,
            ..BaseRecord::with_opaque_to(topic, Arc::clone(delivery))
        }
    }
}
