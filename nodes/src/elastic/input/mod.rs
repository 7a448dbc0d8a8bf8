//! The `elastic_input` node.

mod aggregation;
mod census;
mod decode;
mod pushdown;
mod scan;
mod schema;
mod search;
mod source;
mod stream;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use punchline_runtime::{Context, Error, Input, Node, Offline, Result, Source};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::schema::{Arrays, Column, Columns, Metadata, Origin, OutputColumn, Wanted};
use self::search::{Body, Target};
use self::source::Documents;
pub use self::stream::ElasticStreamInput;
use super::client::{Client, Connection, ConnectorKeys, check_index_name, with_connection};

with_connection! {
    /// Reads Elasticsearch or OpenSearch, and lets the server filter, sort and group wherever that
    /// gives the same answer. See [Elasticsearch](elasticsearch.md).
    pub struct ElasticInput {
        /// An index, an alias, a data stream or a pattern, or several with commas between them.
        index: String,
        /// A clause of the query DSL, or a whole search. Its `size` never limits the rows.
        query: Option<Value>,
        /// The columns. By default, the top-level fields of the mappings.
        output_columns: Option<Vec<OutputColumn>>,
        /// Adds a column of this name with each document's id.
        id_column: Option<String>,
        /// Adds a column of this name with each document's own JSON text.
        source_column: Option<String>,
        /// Adds a column with the same text in every row.
        timestamp: Option<Stamp>,
        /// Publishes one row with the result of the aggregations in `query`, and no documents.
        #[serde(default)]
        aggregation: bool,
        /// Whether to publish documents. If set, it must be the opposite of `aggregation`.
        hits_hits: Option<bool>,
        /// `false` reads the `_source` of every document that `query` matches. By default, `true`.
        pushdown: Option<bool>,
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Stamp {
    /// The column's name.
    field_name: String,
    /// Its text.
    field_value: String,
}

impl Node for ElasticInput {
    const TYPE: &'static str = "elastic_input";
    const ALIASES: &'static [&'static str] = &["elastic_batch_input"];

    fn home_of(key: &str) -> Option<&'static str> {
        ConnectorKeys::home_of(key)
    }
}

#[async_trait]
impl Input for ElasticInput {
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>> {
        let mut body = Body::parse(self.query.as_ref()).map_err(|error| error.in_setting("query"))?;
        self.check(&body)?;
        let connection = self.connection();
        let target = Target::open(&connection, &self.index, &mut body, context).await?;
        if self.aggregation {
            return aggregation::run(&target, body, self.timestamp.as_ref()).await;
        }
        let pushes_down = self.pushdown != Some(false) && target.is_steady;
        Ok(Documents::open(target, self.wanted(), declared_arrays(&connection), pushes_down)
            .await?
            .into_source())
    }

    async fn open_offline(&self, _: &Context) -> Result<Offline> {
        let body = Body::parse(self.query.as_ref()).map_err(|error| error.in_setting("query"));
        check_offline(
            body.and_then(|body| self.check(&body)),
            &self.connection(),
            &self.index,
            &self.wanted(),
        )
    }

    fn declared_columns(&self, _: &Context) -> Option<SchemaRef> {
        Columns::declared(&self.wanted()).filter(|_| !self.aggregation)
    }
}

/// Adds to `own` the faults of the settings that both inputs take.
fn check_offline(own: Result<()>, connection: &Connection, index: &str, wanted: &Wanted) -> Result<Offline> {
    let index = check_index_name(index).map_err(|error| error.in_setting("index"));
    Error::gather([own, Client::new(connection).map(drop), index, Columns::check(wanted)])
        .map(|_| Offline::Unknown)
}

impl ElasticInput {
    fn wanted(&self) -> Wanted {
        wanted(&self.output_columns, &self.id_column, &self.source_column, self.timestamp.as_ref())
    }

    fn check(&self, body: &Body) -> Result<()> {
        let fault = |setting: &str, message: &str| Err(Error::new(message).in_setting(setting));
        if self.hits_hits == Some(self.aggregation) {
            return fault("hits_hits", "it must be the opposite of `aggregation`");
        }
        match (self.aggregation, body.aggregations.is_empty()) {
            (true, true) => fault("aggregation", "`query` has no `aggs`"),
            (true, false) if self.id_column.is_some() || self.source_column.is_some() => {
                fault("aggregation", "there are no documents for `id_column` or `source_column`")
            }
            (false, false) => {
                tracing::info!("the aggregations in `query` have no effect without `aggregation: true`");
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn declared_arrays(connection: &Connection) -> Arrays {
    // The connector lets a depth follow the name.
    let arrays = connection.connector.list("es.read.field.as.array.include");
    arrays.filter_map(|entry| entry.split(':').next()).map(str::to_owned).collect()
}

fn wanted(
    listed: &Option<Vec<OutputColumn>>,
    id: &Option<String>,
    source: &Option<String>,
    stamp: Option<&Stamp>,
) -> Wanted {
    let metadata = [(id, Metadata::Id), (source, Metadata::Source)];
    let metadata =
        metadata.into_iter().filter_map(|(name, which)| Some((name.as_ref()?, Origin::Metadata(which))));
    let stamp = stamp.map(|stamp| (&stamp.field_name, Origin::Constant(stamp.field_value.clone())));
    Wanted {
        listed: listed.clone().filter(|listed| !listed.is_empty()),
        extra: metadata.chain(stamp).map(|(name, origin)| Column { name: name.clone(), origin }).collect(),
    }
}
