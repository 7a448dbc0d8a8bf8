//! The `elastic_stream_input` node. Each epoch is an `elastic_input` of a further span of time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use chrono::Utc;
use datafusion::arrow::datatypes::SchemaRef;
use punchline_runtime::{
    Advance, Context, Error, Feed, Input, Interval, News, Node, Offline, Position, Result, Source, Start,
    StreamInput,
};
use serde_json::{Value, json};

use super::schema::{Arrays, OutputColumn, Wanted};
use super::search::{Body, Target, all, not};
use super::source::Documents;
use crate::elastic::client::{Connection, unreadable, with_connection};

/// The key of the position: the millisecond before which every document has been read.
const UNTIL: &str = "until";
const DEFAULT_DELAY: Duration = Duration::from_secs(10);
const POLL_GAP: Duration = Duration::from_millis(500);

with_connection! {
    /// Follows an index by a field of time, and makes the punchline a [stream](streams.md#elasticsearch).
    pub struct ElasticStreamInput {
        /// An index, an alias, a data stream or a pattern, or several with commas between them.
        index: String,
        /// The date field to follow. By default, `@timestamp`.
        #[serde(alias = "timestamp_column", alias = "timestamp")]
        timestamp_field: Option<String>,
        /// How long after its time a document may become visible. By default, `10s`.
        delay: Option<Interval>,
        /// The time to start from, without a checkpoint. By default, that of the oldest document.
        start: Option<String>,
        /// A clause of the query DSL, or a whole search.
        query: Option<Value>,
        /// The columns. By default, the top-level fields of the mappings.
        output_columns: Option<Vec<OutputColumn>>,
        /// Adds a column of this name with each document's id.
        id_column: Option<String>,
        /// Adds a column of this name with each document's own JSON text.
        source_column: Option<String>,
    }
}

impl Node for ElasticStreamInput {
    const TYPE: &'static str = "elastic_stream_input";
}

impl ElasticStreamInput {
    fn field(&self) -> &str {
        self.timestamp_field.as_deref().unwrap_or("@timestamp")
    }

    fn start(&self, context: &Context) -> Result<Option<i64>> {
        let wrong = || Error::new("expected a time such as 2025-06-01T00:00:00Z").in_setting("start");
        self.start
            .as_ref()
            .map(|text| crate::time::parse_millis(text, &context.sql).ok_or_else(wrong))
            .transpose()
    }

    fn reader(&self, context: &Context) -> Reader {
        let connection = self.connection();
        Reader {
            arrays: super::declared_arrays(&connection),
            connection,
            index: self.index.clone(),
            query: self.query.clone(),
            wanted: super::wanted(&self.output_columns, &self.id_column, &self.source_column, None),
            context: context.clone(),
        }
    }
}

#[async_trait]
impl Input for ElasticStreamInput {
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>> {
        self.reader(context).documents(all([])).await
    }

    async fn open_offline(&self, context: &Context) -> Result<Offline> {
        let Reader { connection, index, query, wanted, .. } = self.reader(context);
        let query = super::Body::parse(query.as_ref()).map(drop).map_err(|error| error.in_setting("query"));
        let own = Error::gather([query, self.start(context).map(drop)]).map(drop);
        super::check_offline(own, &connection, &index, &wanted)
    }

    fn declared_columns(&self, context: &Context) -> Option<SchemaRef> {
        super::Columns::declared(&self.reader(context).wanted)
    }

    fn as_stream(&self) -> Option<&dyn StreamInput> {
        Some(self)
    }
}

#[async_trait]
impl StreamInput for ElasticStreamInput {
    fn origin(&self) -> String {
        format!("the index {} by {}", self.index, self.field())
    }

    async fn follow(&self, start: Start<'_>, context: &Context) -> Result<Box<dyn Feed>> {
        if let Some(time) = self.start(context)?.filter(|_| start.is_new) {
            start.position.insert(UNTIL.to_owned(), time);
        }
        let (reader, field) = (self.reader(context), self.field().to_owned());
        let target = reader.target().await?;
        if !super::search::is_date(&field, &target.mapping) {
            return Err(Error::new(format!("`{}` has no date field `{field}`", self.index))
                .in_setting("timestamp_field"));
        }
        let delay = self.delay.unwrap_or(Interval(DEFAULT_DELAY)).micros() / 1000;
        let (lag, until_idle) = (start.lag, start.until_idle);
        Ok(Box::new(Following {
            reader,
            target,
            field,
            delay,
            next_poll: Some(Instant::now()),
            until_idle,
            lag,
        }))
    }
}

struct Reader {
    connection: Connection,
    index: String,
    query: Option<Value>,
    wanted: Wanted,
    /// The fields that have been arrays in any epoch.
    arrays: Arrays,
    context: Context,
}

impl Reader {
    /// It is opened anew each time, as a pattern comes to match new indices.
    async fn target(&self) -> Result<Target> {
        let mut body = Body::parse(self.query.as_ref()).map_err(|error| error.in_setting("query"))?;
        let mut context = self.context.clone();
        context.sql.now = Utc::now();
        Target::open(&self.connection, &self.index, &mut body, &context).await
    }

    async fn documents(&mut self, clause: Value) -> Result<Arc<dyn Source>> {
        let mut target = self.target().await?;
        target.query = target.matching([clause]);
        let pushes_down = target.is_steady;
        let documents =
            Documents::open(target, self.wanted.clone(), self.arrays.clone(), pushes_down).await?;
        self.arrays.clone_from(&documents.arrays);
        Ok(documents.into_source())
    }
}

struct Following {
    reader: Reader,
    /// For asking what is new.
    target: Target,
    field: String,
    /// In milliseconds.
    delay: i64,
    next_poll: Option<Instant>,
    until_idle: bool,
    lag: Arc<AtomicU64>,
}

impl Following {
    /// The documents from `position` up to `end`. One with several times goes by its earliest.
    fn span(&self, position: &Position, end: i64) -> Value {
        let range = |bound: &str, millis: i64| json!({"range": {&self.field: {bound: millis, "format": "epoch_millis"}}});
        let since = position.get(UNTIL).map(|start| [range("gte", *start), not(range("lt", *start))]);
        all(since.into_iter().flatten().chain([range("lt", end)]))
    }
}

#[async_trait]
impl Feed for Following {
    async fn poll(&mut self, position: &Position) -> Result<News> {
        if self.next_poll.is_none_or(|due| due > Instant::now()) {
            return Ok(News::default());
        }
        let limit = Utc::now().timestamp_millis().saturating_sub(self.delay).max(0);
        let query = all([self.span(position, limit)]);
        let (count, answer) =
            self.target.aggregate(query, json!({"latest": {"max": {"field": self.field}}})).await?;
        self.next_poll = (!self.until_idle).then(|| Instant::now() + POLL_GAP);
        self.lag.store(count, Ordering::Relaxed);
        if count == 0 {
            return Ok(News::default());
        }
        // Going no further than the documents do lets in those of a writer that is behind the clock.
        let latest = answer["latest"]["value"].as_f64().ok_or_else(|| unreadable("it has no latest time"))?;
        let end = (latest.floor() as i64).saturating_add(1).min(limit);
        Ok(News { advance: Advance::from([(UNTIL.to_owned(), Some(end))]), ..News::default() })
    }

    async fn read(&mut self, position: &Position, advance: &Advance) -> Result<Arc<dyn Source>> {
        match advance.get(UNTIL).copied().flatten() {
            Some(end) => self.reader.documents(self.span(position, end)).await,
            None => {
                let schema = self.reader.documents(all([])).await?.schema();
                Ok(Arc::new(punchline_runtime::Constant(datafusion::arrow::array::RecordBatch::new_empty(
                    schema,
                ))))
            }
        }
    }

    fn committed(&mut self, _: &Position) {
        self.lag.store(0, Ordering::Relaxed);
    }
}
