//! The `kafka_input` and `kafka_stream_input` nodes.

mod bounded;
mod consumer;
mod decoding;
mod following;
mod messages;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use bounded::Bounded;
use consumer::Subscription;
use decoding::Decoding;
use following::Following;
pub(super) use messages::headers_type;
use punchline_runtime::{
    Context, Error, Feed, Input, Node, Offline, Properties, Result, Source, Start, StreamInput,
};
use punchline_sql::formats::{Options, Times};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::client::{gather_properties, with_topic};
use crate::file::off_thread;

/// By partition.
type Offsets = BTreeMap<i32, i64>;

const DEFAULT_EPOCH_MESSAGES: usize = 200_000;
const SPARK_COLUMNS: [&str; 7] =
    ["key", "value", "topic", "partition", "offset", "timestamp", "timestampType"];
const JSON_OPTIONS: &str = "timestampFormat timestampNTZFormat dateFormat timeZone";

with_topic! {
    /// Reads the messages that a [Kafka](kafka.md) topic holds when the run begins.
    #[schemars(inline)]
    pub struct KafkaInput {
        /// With `json`, the columns are those of `schema`. Without it, they are Spark's Kafka columns.
        format: Option<Format>,
        /// The columns of the JSON, such as `ts TIMESTAMP, host STRING`.
        schema: Option<String>,
        /// For JSON: `timestampFormat`, `timestampNTZFormat`, `dateFormat` and `timeZone`.
        #[serde(default)]
        options: Properties,
        /// Columns of the message to add, such as `key`, `offset` or `headers`.
        #[serde(default)]
        kafka_columns: Vec<String>,
        /// `earliest`, which is the default, `latest`, `group`, or a time such as `2025-06-01T00:00:00Z`.
        /// A stream that has a checkpoint resumes from that.
        #[serde(alias = "startingOffsets")]
        starting_offsets: Option<String>,
        /// The consumer group that `group` starts from. A stream also commits its offsets to it.
        #[serde(rename = "group.id")]
        group: Option<String>,
        /// `false` goes on when messages were deleted before they were read. By default, `true`.
        #[serde(alias = "failOnDataLoss")]
        fail_on_data_loss: Option<bool>,
        /// For a stream, the most messages in an epoch, which also stays under 64 MB. By default, 200,000.
        #[serde(alias = "maxOffsetsPerTrigger")]
        max_offsets_per_trigger: Option<NonZeroUsize>,
    }
}

/// Follows a [Kafka](kafka.md) topic, and makes the punchline a [stream](streams.md).
#[derive(Deserialize, JsonSchema)]
pub struct KafkaStreamInput(KafkaInput);

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Json,
}

#[derive(Clone, Copy)]
enum StartingOffsets {
    Earliest,
    Latest,
    Group,
    /// In milliseconds.
    Time(i64),
}

impl Node for KafkaInput {
    const TYPE: &'static str = "kafka_input";

    fn tidy(settings: &mut Map<String, Value>) -> Result<()> {
        gather_properties(settings)
    }
}

impl Node for KafkaStreamInput {
    const TYPE: &'static str = "kafka_stream_input";

    fn tidy(settings: &mut Map<String, Value>) -> Result<()> {
        gather_properties(settings)
    }
}

impl KafkaInput {
    fn resolve(&self, context: &Context) -> Result<(Subscription, StartingOffsets, Decoding)> {
        let (topic, fails_on_loss) = (self.topic()?, self.fail_on_data_loss.unwrap_or(true));
        let start = self.start(context).map_err(|error| error.in_setting("starting_offsets"))?;
        Ok((Subscription { topic, group: self.group.clone(), fails_on_loss }, start, self.decoding(context)?))
    }

    fn start(&self, context: &Context) -> Result<StartingOffsets> {
        let given = self.starting_offsets.as_deref().unwrap_or("earliest");
        match given.to_lowercase().as_str() {
            "earliest" => Ok(StartingOffsets::Earliest),
            "latest" => Ok(StartingOffsets::Latest),
            "group" if self.group.is_some() => Ok(StartingOffsets::Group),
            "group" => Err(Error::new("`group` needs `group.id`")),
            _ => crate::time::parse_millis(given, &context.sql).map(StartingOffsets::Time).ok_or_else(|| {
                Error::new(format!(
                    "`{given}` is not earliest, latest, group, or a time such as 2025-06-01T00:00:00Z"
                ))
            }),
        }
    }

    fn decoding(&self, context: &Context) -> Result<Decoding> {
        let times = Options::among(&[JSON_OPTIONS], self.options.0.clone())
            .and_then(|options| Times::new(&options, &context.sql));
        let times = times.map_err(|error| Error::from(error).in_setting("options"))?;
        let added = self.kafka_columns.iter().map(String::as_str);
        match (self.format, &self.schema) {
            (_, Some(ddl)) => {
                let fields = punchline_sql::parse_columns(ddl)
                    .map_err(|error| Error::in_sql(error, ddl).in_setting("schema"))?;
                Decoding::new(Some((fields, times)), &added.collect::<Vec<_>>())
            }
            (Some(Format::Json), None) => {
                Err(Error::new("`format: json` needs a `schema`, such as `ts TIMESTAMP, host STRING`"))
            }
            (None, None) => {
                let others = added.filter(|name| !SPARK_COLUMNS.contains(name));
                Decoding::new(None, &SPARK_COLUMNS.into_iter().chain(others).collect::<Vec<_>>())
            }
        }
    }
}

#[async_trait]
impl Input for KafkaInput {
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>> {
        let (subscription, start, decoding) = self.resolve(context)?;
        let consumer = subscription.consumer()?;
        let spans = off_thread(move || {
            let mut spans = consumer.spans()?;
            let starts = consumer.starting_offsets(start, &spans)?;
            consumer.subscription.check_loss(&starts, &spans)?;
            for (span, start) in
                spans.values_mut().zip(starts.into_values()).filter(|(span, start)| *start <= span.end)
            {
                span.start = span.start.max(start);
            }
            Ok(spans)
        });
        Ok(Arc::new(Bounded { subscription, spans: spans.await?, schema: decoding.schema()?, decoding }))
    }

    async fn open_offline(&self, context: &Context) -> Result<Offline> {
        let (subscription, _, decoding) = self.resolve(context)?;
        let schema = decoding.schema()?;
        Ok(Offline::Columns(Arc::new(Bounded { subscription, spans: BTreeMap::new(), schema, decoding })))
    }
}

#[async_trait]
impl Input for KafkaStreamInput {
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>> {
        self.0.open(context).await
    }

    async fn open_offline(&self, context: &Context) -> Result<Offline> {
        self.0.open_offline(context).await
    }

    fn as_stream(&self) -> Option<&dyn StreamInput> {
        Some(self)
    }
}

#[async_trait]
impl StreamInput for KafkaStreamInput {
    fn origin(&self) -> String {
        format!("the Kafka topic {}", self.0.topic)
    }

    async fn follow(&self, start: Start<'_>, context: &Context) -> Result<Box<dyn Feed>> {
        let (subscription, from, decoding) = self.0.resolve(context)?;
        let most = self.0.max_offsets_per_trigger.map_or(DEFAULT_EPOCH_MESSAGES, NonZeroUsize::get);
        Ok(Box::new(Following::open(subscription, from, decoding, most, start).await?))
    }
}
