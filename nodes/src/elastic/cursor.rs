//! The cursors of plans, in an index: a document for each tick that has succeeded.

use std::collections::HashMap;

use async_trait::async_trait;
use punchline_runtime::{Cursor, CursorStore, Error, Result, Secret, parse_settings};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::client::{Client, Method, Request, check_index_name, escape, with_connection};
use crate::http::Outcome;

const DEFAULT_INDEX: &str = "platform-plan-cursor";
/// The server's own limit on the hits of a search.
const MOST_PLANS: usize = 10_000;

with_connection! {
    /// An entry of a plan's `persistence`.
    pub struct Persistence {
        #[serde(rename = "type")]
        _type: Kind,
        index_name: Option<String>,
        #[serde(default)]
        ssl: bool,
        ssl_truststore_location: Option<String>,
        ssl_truststore_pass: Option<Secret>,
        ssl_keystore_location: Option<String>,
        ssl_keystore_pass: Option<Secret>,
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Elasticsearch,
}

pub struct ElasticCursors {
    client: Client,
    index: String,
    /// By plan, its latest document as we know it.
    latest: HashMap<String, Latest>,
    has_index: bool,
}

/// A plan's documents are numbered, and a number can be taken once. So of two processes that move
/// one cursor, the second fails.
struct Latest {
    sequence: u64,
    /// If it records no tick, the next document takes its place, on this condition.
    unchanged: Option<String>,
}

impl Latest {
    /// `stored` is the server's description of the document.
    fn new(plan: &Value, stored: &Value) -> Self {
        let condition =
            format!("if_seq_no={}&if_primary_term={}", stored["_seq_no"], stored["_primary_term"]);
        Self {
            sequence: plan["sequence"].as_u64().unwrap_or(0),
            unchanged: plan["checkpoint_interval"].is_null().then_some(condition),
        }
    }
}

impl ElasticCursors {
    pub fn new(persistence: &Value) -> Result<Self> {
        let mut settings: Persistence = parse_settings(persistence)?;
        let keys = [
            ("es.net.ssl", settings.ssl.then_some("true")),
            ("es.net.ssl.truststore.location", settings.ssl_truststore_location.as_deref()),
            ("es.net.ssl.truststore.pass", settings.ssl_truststore_pass.as_ref().map(Secret::expose)),
            ("es.net.ssl.keystore.location", settings.ssl_keystore_location.as_deref()),
            ("es.net.ssl.keystore.pass", settings.ssl_keystore_pass.as_ref().map(Secret::expose)),
        ];
        let keys = keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())));
        settings.elastic_settings.get_or_insert_default().0.extend(keys);
        // It matches the `index_name-*` that Punch's dashboards read, and holds none of Punch's own documents.
        let name = settings.index_name.as_deref().unwrap_or(DEFAULT_INDEX).trim_end_matches(['*', '-']);
        check_index_name(name).map_err(|error| error.in_setting("index_name"))?;
        let (client, index) = (Client::new(&settings.connection())?, format!("{name}-punchline"));
        Ok(Self { client, index, latest: HashMap::new(), has_index: false })
    }

    fn request(&self, method: Method, rest: &str) -> Request {
        Request::new(method, format!("/{}{rest}", escape(&self.index)))
    }

    async fn create_index(&self) -> Result<()> {
        let (keyword, date) = (json!({"type": "keyword"}), json!({"type": "date"}));
        let plan = json!({
            "id": keyword, "name": keyword, "job": keyword, "sequence": {"type": "long"},
            "since": date, "checkpoint_interval": date,
        });
        let definition = json!({
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1"},
            "mappings": {"properties": {"@timestamp": date, "plan": {"properties": plan}}},
        });
        match self.client.send(&self.request(Method::PUT, "").json(&definition)).await {
            Err(failure) if failure.kind() != "resource_already_exists_exception" => Err(failure.into()),
            _ => Ok(()),
        }
    }

    async fn write(&mut self, cursor: &Cursor) -> Result<()> {
        if !self.has_index {
            self.create_index().await?;
            self.has_index = true;
        }
        let (sequence, condition) = match self.latest.get(&cursor.id) {
            Some(Latest { sequence, unchanged: Some(condition) }) => (*sequence, condition.as_str()),
            latest => (latest.map_or(0, |latest| latest.sequence.saturating_add(1)), "op_type=create"),
        };
        let mut document = json!({"@timestamp": chrono::Utc::now().to_rfc3339(), "plan": cursor.to_json()});
        document["plan"]["sequence"] = sequence.into();
        let path = format!("/_doc/{}-{sequence}", hex::encode(&Sha256::digest(&cursor.id)[..12]));
        let request = self.request(Method::PUT, &format!("{path}?{condition}&refresh=true")).json(&document);
        let stored = match self.client.json(&request).await {
            // An answer may have been lost, and the request sent again.
            Err(failure) if failure.outcome == Outcome::Status(409) => {
                let stored =
                    self.client.json(&self.request(Method::GET, &format!("{path}?refresh=true"))).await?;
                if stored["_source"] != document {
                    let error =
                        Error::new(format!("another process has moved the cursor of `{}`", cursor.id));
                    return Err(error.with_help("run each plan in one place at a time".to_owned()));
                }
                stored
            }
            stored => stored?,
        };
        self.latest.insert(cursor.id.clone(), Latest::new(&document["plan"], &stored));
        Ok(())
    }
}

impl std::fmt::Display for ElasticCursors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the index {} at {:?}", self.index, self.client)
    }
}

#[async_trait]
impl CursorStore for ElasticCursors {
    async fn list(&mut self, wanted: Option<&str>) -> Result<Vec<Cursor>> {
        let query = match wanted {
            Some(name) => json!({"multi_match": {"query": name, "fields": ["plan.id", "plan.name"]}}),
            None => json!({"match_all": {}}),
        };
        let search = json!({
            "size": MOST_PLANS, "query": query, "seq_no_primary_term": true,
            "collapse": {"field": "plan.id"}, "sort": [{"plan.sequence": "desc"}],
        });
        let request = self.request(Method::POST, "/_search?allow_partial_search_results=false").json(&search);
        let reply = match self.client.json(&request).await {
            Err(failure) if failure.kind() == "index_not_found_exception" => return Ok(Vec::new()),
            reply => reply.map_err(|failure| Error::from(failure).followed_by("the cursor was not read"))?,
        };
        // Taking any other answer for "no cursor" would run the plan again from its start.
        let hits =
            reply["hits"]["hits"].as_array().ok_or_else(|| super::client::unreadable("it has no hits"))?;
        self.has_index = true;
        let mut cursors = Vec::new();
        for hit in hits {
            let plan = &hit["_source"]["plan"];
            let cursor = Cursor::from_json(plan)
                .map_err(|error| error.followed_by(format!("it is in {}", self.index)))?;
            self.latest.insert(cursor.id.clone(), Latest::new(plan, hit));
            cursors.push(cursor);
        }
        cursors.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(cursors)
    }

    async fn save(&mut self, cursor: &Cursor) -> Result<()> {
        self.write(cursor).await.map_err(|error| error.followed_by("the cursor was not saved"))
    }
}
