//! The node's `query`, and ways to combine clauses.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use punchline_runtime::{Error, Result};
use serde_json::{Map, Value, json};

use super::now::Clock;
use crate::elastic::input::schema::Mapping;

/// Keys of a search that say how hits are shown, and not which they are.
const COSMETIC: &str = "sort _source fields stored_fields docvalue_fields highlight version explain profile \
    seq_no_primary_term track_total_hits track_scores timeout stats indices_boost";
/// Keys that change the hits in ways that a read of every page cannot follow.
const REFUSED: &str = "from terminate_after collapse min_score search_after slice pit rescore retriever suggest \
    script_fields runtime_mappings derived knn ext";

static EVERYTHING: LazyLock<Value> = LazyLock::new(|| json!({"match_all": {}}));
static NOTHING: LazyLock<Value> = LazyLock::new(|| json!({"match_none": {}}));

/// What we apply of a search.
#[derive(Debug, Default)]
pub struct Body {
    pub query: Option<Value>,
    /// It narrows the hits, and not the aggregations.
    pub post_filter: Option<Value>,
    pub aggregations: Map<String, Value>,
}

impl Body {
    /// `given` is a whole search or a bare clause, as an object or as JSON text.
    pub fn parse(given: Option<&Value>) -> Result<Self> {
        let members = match given {
            None => Map::new(),
            Some(Value::Object(members)) => members.clone(),
            Some(Value::String(text)) => serde_json::from_str(text)
                .map_err(|error| Error::new(format!("the text is not a JSON object: {error}")))?,
            Some(_) => return Err(Error::new("expected an object")),
        };
        let is_in = |list: &str, key: &str| list.split_whitespace().any(|known| known == key);
        let (mut body, is_alone) = (Self::default(), members.len() == 1);
        for (key, value) in members {
            let says_nothing = value.is_null() || value == json!({}) || value == 0;
            match (key.as_str(), value) {
                (known, _)
                    if says_nothing && (is_in(REFUSED, known) || matches!(known, "query" | "size")) => {}
                ("query", clause) => body.query = Some(clause),
                ("post_filter", clause) => body.post_filter = Some(clause),
                ("aggs" | "aggregations", Value::Object(named)) => body.aggregations = named,
                ("size", size) => {
                    tracing::info!("`size: {size}` in a query does not limit the rows; LIMIT in SQL does")
                }
                (known, _) if is_in(COSMETIC, known) => tracing::info!("`{known}` in a query has no effect"),
                (name, clause) if is_alone && !is_in(REFUSED, name) => {
                    body.query = Some(json!({name: clause}))
                }
                (other, _) => {
                    let help = "put clauses under `query`; filter, sort and limit rows in SQL".to_owned();
                    return Err(Error::new(format!("`{other}` is not supported in a search")).with_help(help));
                }
            }
        }
        Ok(body)
    }

    /// Puts `now` in the place of the word, which each request would read anew. Tells whether no
    /// other mention of the time is left.
    pub fn fix_now(&mut self, now: DateTime<Utc>, mapping: &Mapping) -> bool {
        let clauses = self.aggregations.values_mut().chain(&mut self.query).chain(&mut self.post_filter);
        let clock = Clock { now, mapping };
        clauses.fold(true, |is_fixed, clause| clock.fix(clause) & is_fixed)
    }
}

pub fn all(clauses: impl IntoIterator<Item = Value>) -> Value {
    let mut clauses: Vec<Value> = clauses.into_iter().filter(|clause| *clause != *EVERYTHING).collect();
    if clauses.len() > 1 {
        json!({"bool": {"filter": clauses}})
    } else {
        clauses.pop().unwrap_or_else(|| EVERYTHING.clone())
    }
}

pub fn any(clauses: impl IntoIterator<Item = Value>) -> Value {
    let mut clauses: Vec<Value> = clauses.into_iter().filter(|clause| *clause != *NOTHING).collect();
    match clauses.len() {
        _ if clauses.contains(&EVERYTHING) => EVERYTHING.clone(),
        0 | 1 => clauses.pop().unwrap_or_else(|| NOTHING.clone()),
        _ => json!({"bool": {"should": clauses, "minimum_should_match": 1}}),
    }
}

pub fn not(clause: Value) -> Value {
    if clause == *EVERYTHING { NOTHING.clone() } else { json!({"bool": {"must_not": clause}}) }
}
