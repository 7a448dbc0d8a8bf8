//! The `elastic_output` node.

mod bulk;
mod documents;
mod index;
mod writer;

use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::Schema;
use futures::{StreamExt, stream};
use punchline_runtime::{Context, Error, Node, Output, Result, Rows, Staged, Step};
use punchline_sql::Table;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::bulk::Sender;
use self::documents::{Encoder, Roles};
use self::index::Index;
use self::writer::Writer;
use super::client::{Client, ConnectorKeys, Method, Request, with_connection};
use crate::http::Outcome;

const DEFAULT_BULK_ROWS: usize = 5000;
const DEFAULT_CONCURRENT_REQUESTS: usize = 4;
const MOST_CONCURRENT_REQUESTS: usize = 256;

with_connection! {
    /// Writes each row as a document to Elasticsearch or OpenSearch. A row that the server refuses
    /// fails the run, unless the node publishes a stream called `rejected`, which then gets it with
    /// its `reason`. See [Elasticsearch](elasticsearch.md).
    pub struct ElasticOutput {
        /// An index, an alias or a data stream: its name, or an object that says how to name it.
        #[schemars(extend("x-other-form" = { "type": "string" }))]
        index: Index,
        /// The mappings of each index that does not exist yet.
        mappings: Option<Map<String, Value>>,
        /// The column that gives each document's id. Without it, the server makes ids.
        id_column: Option<String>,
        /// The column that gives each document's routing value.
        routing_column: Option<String>,
        /// What to do with each document. By default, `index` with `id_column`, and `create` without
        /// it or in a data stream.
        op_type: Option<Operation>,
        /// A column of JSON text that is the whole document, written as it is.
        source_column: Option<String>,
        /// The columns that make the document. By default, all.
        output_columns: Option<Vec<String>>,
        /// Documents are always added to those that are there.
        #[serde(rename = "output_mode")]
        _output_mode: Option<Mode>,
        /// The most rows in one request, which also stays near 4 MB. By default, 5000.
        bulk_rows: Option<NonZeroUsize>,
        /// How many requests may be on their way at once. By default, 4.
        concurrent_requests: Option<NonZeroUsize>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Index,
    Create,
    Update,
    Upsert,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Append,
}

impl Node for ElasticOutput {
    const TYPE: &'static str = "elastic_output";
    const ALIASES: &'static [&'static str] = &["elastic_batch_output", "elastic_stream_output"];

    fn home_of(key: &str) -> Option<&'static str> {
        ConnectorKeys::home_of(key)
    }
}

#[async_trait]
impl Output for ElasticOutput {
    fn check(&self, _: usize, _: &Context) -> Result<()> {
        let connection = self.connection();
        let keys = &connection.connector;
        let index = self.index.check().map_err(|error| error.in_setting("index"));
        Error::gather([Client::new(&connection).map(drop), index, self.check_operation(keys)]).map(drop)
    }

    fn is_remote(&self) -> bool {
        true
    }

    async fn probe(&self, _: &Context) -> Result<()> {
        match Client::new(&self.connection())?.send(&Request::new(Method::GET, "/")).await {
            // A user who may only write is known to the server, and is still refused this.
            Err(failure) if !matches!(failure.outcome, Outcome::Status(403)) => Err(failure.into()),
            _ => Ok(()),
        }
    }

    fn writes_directly(&self) -> bool {
        true
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        if !dataset.names.is_empty() {
            self.roles(&dataset.schema())?;
        }
        Ok(dataset)
    }

    async fn stage(&self, rows: Rows, context: &Context) -> Result<Box<dyn Staged>> {
        let connection = self.connection();
        let keys = &connection.connector;
        let (has_ids, step, schema) =
            (self.id_column(keys).is_some(), rows.step.clone(), rows.schema.clone());
        let (client, ledger) = (Client::new(&connection)?, Arc::clone(&rows.ledger));
        let (batches, is_repeat) = match &step {
            _ if schema.fields().is_empty() => (stream::empty().boxed(), false),
            Some(step) => rows.saved(step).await?,
            // Of the rows that share an id, the last must win.
            None if has_ids => (rows.in_order()?, false),
            None => (stream::select_all(rows.partitions()).boxed(), false),
        };
        // Saved rows keep their positions, which can therefore be their ids.
        let id_prefix = step.as_ref().filter(|_| !has_ids).map(Step::name);
        let operation = self.operation(keys)?.or(id_prefix.as_ref().and(Some(Operation::Create)));
        let mut sender = Sender::new(
            client,
            ledger,
            operation,
            has_ids || step.is_some(),
            keys.text("es.ingest.pipeline"),
        );
        (sender.can_repeat, sender.owns_conflicts) = (step.is_some(), is_repeat || id_prefix.is_some());
        let requests = self.concurrent_requests.map_or(DEFAULT_CONCURRENT_REQUESTS, NonZeroUsize::get);
        let mut writer = Writer::new(
            sender,
            self.mappings.clone(),
            self.bulk_rows.map_or(DEFAULT_BULK_ROWS, NonZeroUsize::get),
            requests.min(MOST_CONCURRENT_REQUESTS),
            context.background.clone(),
        );
        if !schema.fields().is_empty() {
            let encoder =
                Encoder::new(self.roles(&schema)?, &self.index.at_tick(context)?, id_prefix, &context.sql)?;
            writer.write(batches, encoder).await?;
        }
        Ok(Box::new(writer.finish(keys.get("es.batch.write.refresh")?.unwrap_or(true)).await?))
    }
}

impl ElasticOutput {
    fn check_operation(&self, keys: &ConnectorKeys) -> Result<()> {
        if matches!(keys.text("es.index.auto.create"), Some("false" | "no")) {
            let error =
                Error::new("only the server can refuse to create an index, with `action.auto_create_index`");
            return Err(ConnectorKeys::blame("es.index.auto.create", error));
        }
        let fault = |setting: &str, message: &str| Err(Error::new(message).in_setting(setting));
        match matches!(self.operation(keys)?, Some(Operation::Update | Operation::Upsert)) {
            true if self.id_column(keys).is_none() => fault("op_type", "an update needs `id_column`"),
            true if self.source_column.is_some() => {
                fault("op_type", "an update cannot write `source_column` as it is")
            }
            _ if self.source_column.is_some() && self.output_columns.is_some() => {
                fault("output_columns", "`source_column` is already the whole document")
            }
            _ => Ok(()),
        }
    }

    fn id_column<'a>(&'a self, keys: &'a ConnectorKeys) -> Option<&'a str> {
        self.id_column.as_deref().or(keys.text("es.mapping.id"))
    }

    fn operation(&self, keys: &ConnectorKeys) -> Result<Option<Operation>> {
        Ok(self.op_type.or(keys.get("es.write.operation")?))
    }

    fn roles(&self, schema: &Schema) -> Result<Roles> {
        let keys = self.connection().connector;
        let find = |setting: &str, name: Option<&str>| {
            name.map(|name| documents::find_value(schema, name))
                .transpose()
                .map_err(|error| error.in_setting(setting))
        };
        let roles = Roles {
            id: find("id_column", self.id_column(&keys))?,
            routing: find(
                "routing_column",
                self.routing_column.as_deref().or(keys.text("es.mapping.routing")),
            )?,
            index: self.index.column(schema).map_err(|error| error.in_setting("index"))?,
            source: find("source_column", self.source_column.as_deref())?,
            fields: Vec::new(),
        };
        roles.with_fields(schema, self.output_columns.as_deref())
    }
}
