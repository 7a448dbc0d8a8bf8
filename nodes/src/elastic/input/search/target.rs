//! The documents that a node reads: the indices behind a name, and the node's query.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use parking_lot::Mutex;
use punchline_runtime::{Background, Context, Error, Result};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::envelope::Envelope;
use super::layout::{Layout, SETTINGS};
use super::snapshot::{Product, Snapshot};
use super::{Body, all};
use crate::elastic::client::{
    Client, Connection, Failure, Method, Request, check_index_name, escape, unreadable,
};
use crate::elastic::dated_name;
use crate::elastic::input::schema::Mapping;

const DEFAULT_LIFETIME: Duration = Duration::from_secs(300);
/// Larger pages save the server nothing more.
const PAGE_HITS: usize = 5000;
const PAGE_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct Target {
    pub client: Client,
    /// As the user wrote it.
    pub name: String,
    pub query: Value,
    /// Whether `query` means the same in each request.
    pub is_steady: bool,
    pub mapping: Arc<Mapping>,
    pub layout: Layout,
    pub(super) path: String,
    pub(super) background: Background,
    /// How long the server keeps a scroll or a point in time that is not used.
    pub(super) lifetime: Duration,
    product: Option<Product>,
    snapshot: OnceCell<Option<Snapshot>>,
    document_capacity: OnceCell<usize>,
    given_page_size: Option<NonZeroUsize>,
    /// For `explain`: the requests that bring rows, and what was or was not pushed down.
    journal: Mutex<IndexSet<String>>,
}

impl Target {
    pub async fn open(
        connection: &Connection,
        name: &str,
        body: &mut Body,
        context: &Context,
    ) -> Result<Self> {
        let (client, keys) = (Client::new(connection)?, &connection.connector);
        let given_page_size = keys.get("es.scroll.size")?;
        let lifetime = keys.duration("es.scroll.keepalive")?.unwrap_or(DEFAULT_LIFETIME);
        let name = &dated_name::resolve(name, context)?;
        check_index_name(name).map_err(|error| error.in_setting("index"))?;
        let path = escape(&name.split(',').map(str::trim).collect::<Vec<_>>().join(","));
        let mapping = async {
            match client.send(&Request::new(Method::GET, format!("/{path}/_mapping"))).await {
                Err(failure) if failure.kind().starts_with("index_") => {
                    Err(Error::from(failure).in_setting("index"))
                }
                reply => Mapping::parse(&reply?),
            }
        };
        let (mapping, settings, about, resolved) = tokio::try_join!(
            mapping,
            if_allowed(&client, format!("/{path}/_settings/{SETTINGS}?flat_settings=true")),
            if_allowed(&client, "/".to_owned()),
            if_allowed(&client, format!("/_resolve/index/{path}?expand_wildcards=open,closed")),
        )?;
        warn_of_closed(name, &resolved);
        if mapping.variants.is_empty() {
            return Err(Error::new(format!("no open index matches `{name}`")).in_setting("index"));
        }
        if mapping.prunes_source {
            tracing::warn!("`{name}` leaves fields out of `_source`, and those are read as NULL");
        }
        let is_steady = body.fix_now(context.sql.now, &mapping);
        if !is_steady && context.is_tick {
            let help = "put the comparison in a `range` clause, or use one of the plan's dates".to_owned();
            let error = Error::new("a `now` in the query cannot be replaced by the tick's time");
            return Err(error.with_help(help).in_setting("query"));
        } else if !is_steady {
            tracing::warn!(
                "`{name}`: a `now` in the query is read anew by each request, so nothing is pushed down"
            );
        }
        Ok(Self {
            client,
            name: name.to_owned(),
            query: all(body.query.iter().chain(&body.post_filter).cloned()),
            is_steady,
            mapping: Arc::new(mapping),
            path,
            background: context.background.clone(),
            lifetime,
            product: Product::with_snapshots(&about),
            snapshot: OnceCell::new(),
            document_capacity: OnceCell::new(),
            given_page_size,
            journal: Mutex::default(),
            layout: Layout::new(&settings),
        })
    }

    /// The node's query, narrowed by `clauses`.
    pub fn matching(&self, clauses: impl IntoIterator<Item = Value>) -> Value {
        all([self.query.clone()].into_iter().chain(clauses))
    }

    /// Logs how the documents are read, and keeps it in the journal.
    pub fn tell(&self, choice: String) {
        tracing::info!("`{}`: {choice}", self.name);
        self.journal.lock().insert(choice);
    }

    pub fn note_search(&self, body: &Value) {
        let within = if self.snapshot().is_some() { ", in a point in time" } else { "" };
        self.journal.lock().insert(format!("POST /{}/_search{within}: {body}", self.name));
    }

    pub fn note_aggregation(&self, query: &Value, aggregations: &Value) {
        self.note_search(&aggregation_body(query, aggregations));
    }

    pub fn note_count(&self, query: &Value, most: Option<usize>) {
        self.note_search(&count_body(query, most));
    }

    pub fn journal(&self) -> Vec<String> {
        self.journal.lock().iter().cloned().collect()
    }

    pub fn has_snapshots(&self) -> bool {
        self.product.is_some()
    }

    /// Makes all later searches see the same documents, if the server can.
    pub async fn freeze(&self) -> Result<()> {
        if let Some(product) = self.product {
            self.snapshot.get_or_try_init(|| Snapshot::open(product, self)).await?;
        }
        Ok(())
    }

    pub(super) fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.get()?.as_ref()
    }

    pub(super) fn keep_alive(&self) -> String {
        format!("{}ms", self.lifetime.as_millis())
    }

    /// The text of a complete answer to one search, and what it says of itself.
    pub async fn search(&self, body: Value) -> Result<(String, Envelope), Failure> {
        let request = match self.snapshot() {
            Some(snapshot) => snapshot.search(body),
            None => self.plain_search("", &body),
        };
        let (text, envelope) = self.fetch(&request).await?;
        self.snapshot().inspect(|snapshot| snapshot.follow(&envelope.0));
        envelope.check()?;
        Ok((text, envelope))
    }

    /// The number of hits of `query`, and the results of `aggregations` over them.
    pub async fn aggregate(&self, query: Value, aggregations: Value) -> Result<(u64, Value), Failure> {
        let (_, mut envelope) = self.search(aggregation_body(&query, &aggregations)).await?;
        Ok((envelope.total()?, envelope.0["aggregations"].take()))
    }

    /// The number of hits of `query`, counting no further than `most`.
    pub async fn count(&self, query: Value, most: Option<usize>) -> Result<u64, Failure> {
        let (_, envelope) = self.search(count_body(&query, most)).await?;
        Ok(envelope.total()?)
    }

    /// A page of the first documents, and the number of all, counted until it is seen to be greater.
    pub async fn sample(&self, size: usize) -> Result<(String, u64)> {
        let size = size.min(self.layout.window);
        let body = json!({"size": size, "sort": ["_doc"], "track_total_hits": size + 1, "query": self.query});
        let (text, envelope) = self.search(body).await?;
        Ok((text, envelope.total()?))
    }

    /// How many documents like the first few make a page of a modest size.
    pub async fn document_capacity(&self) -> Result<usize> {
        const WEIGHED: usize = 16;
        let weigh = || async {
            let (text, total) = self.sample(WEIGHED).await?;
            Ok((PAGE_BYTES * WEIGHED.min(total as usize) / text.len().max(1)).max(1))
        };
        self.document_capacity.get_or_try_init(weigh).await.copied()
    }

    /// How many hits to ask for at once.
    pub async fn page_size(&self, has_source: bool) -> Result<usize> {
        let size = match self.given_page_size {
            Some(given) => given.get(),
            None if has_source => self.document_capacity().await?.min(PAGE_HITS),
            None => PAGE_HITS,
        };
        Ok(size.min(self.layout.window))
    }

    pub(super) fn plain_search(&self, parameters: &str, body: &Value) -> Request {
        let path = format!("/{}/_search?{parameters}allow_partial_search_results=false", self.path);
        Request::new(Method::POST, path).json(body)
    }

    pub(super) async fn fetch(&self, request: &Request) -> Result<(String, Envelope), Failure> {
        let text = String::from_utf8(self.client.send(request).await?.into()).map_err(unreadable)?;
        let envelope = Envelope::read(&text)?;
        Ok((text, envelope))
    }
}

fn aggregation_body(query: &Value, aggregations: &Value) -> Value {
    json!({"size": 0, "track_total_hits": true, "query": query, "aggs": aggregations})
}

fn count_body(query: &Value, most: Option<usize>) -> Value {
    let bound = most.filter(|most| *most < i32::MAX as usize).map_or(json!(true), |most| json!(most.max(1)));
    json!({"size": 0, "track_total_hits": bound, "query": query})
}

/// Null if the user may not ask, as one who may only read often may not.
async fn if_allowed(client: &Client, path: String) -> Result<Value> {
    match client.json(&Request::new(Method::GET, path)).await {
        Err(failure) if failure.is_denial() => Ok(Value::Null),
        reply => Ok(reply?),
    }
}

fn warn_of_closed(name: &str, resolved: &Value) {
    let is_closed =
        |index: &&Value| index["attributes"].as_array().is_some_and(|all| all.contains(&json!("closed")));
    let indices = resolved["indices"].as_array().into_iter().flatten();
    let closed: Vec<&str> = indices.filter(is_closed).filter_map(|index| index["name"].as_str()).collect();
    if !closed.is_empty() && name.contains('*') {
        tracing::warn!("`{name}` also matches closed indices, which are not read: {}", closed.join(", "));
    }
}
