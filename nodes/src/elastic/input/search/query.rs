//! The node's `query`, and ways to combine clauses.

use std::sync::LazyLock;

use chrono::{DateTime, SecondsFormat, Utc};
use indexmap::IndexSet;
use punchline_runtime::{Error, Result};
use serde_json::{Map, Value, json};

use crate::elastic::input::decode::DEFAULT_FORMAT;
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
        let instant = now.to_rfc3339_opts(SecondsFormat::Millis, true);
        self.aggregations.values_mut().for_each(|aggregation| _ = fix_now(aggregation, &instant, mapping));
        let clauses = [&mut self.query, &mut self.post_filter];
        clauses.map(|clause| clause.as_mut().is_none_or(|clause| fix_now(clause, &instant, mapping)))
            == [true; 2]
    }
}

fn fix_now(clause: &mut Value, instant: &str, mapping: &Mapping) -> bool {
    let mut is_fixed = true;
    match clause {
        Value::Array(clauses) => {
            clauses.iter_mut().for_each(|inner| is_fixed &= fix_now(inner, instant, mapping))
        }
        Value::Object(members) => {
            for (key, inner) in members {
                match (key.as_str(), inner) {
                    ("range", Value::Object(fields)) => {
                        fields
                            .iter_mut()
                            .for_each(|(path, bounds)| fix_range(path, bounds, instant, mapping));
                    }
                    ("query_string", inner) => {
                        let text = inner["query"].as_str().unwrap_or_default();
                        is_fixed &= !text.split(|c: char| !c.is_alphanumeric()).any(|word| word == "now");
                    }
                    (path, inner)
                        if !date_formats(path, mapping).is_empty() && inner.to_string().contains("\"now") =>
                    {
                        is_fixed = false;
                    }
                    (_, inner) => is_fixed &= fix_now(inner, instant, mapping),
                }
            }
        }
        _ => {}
    }
    is_fixed
}

fn fix_range(path: &str, bounds: &mut Value, instant: &str, mapping: &Mapping) {
    let mut formats = date_formats(path, mapping);
    let Some(bounds) = bounds.as_object_mut().filter(|_| !formats.is_empty()) else { return };
    let mut has_changed = false;
    for bound in bounds.values_mut() {
        if let Some(arithmetic) = bound.as_str().and_then(|text| text.strip_prefix("now")) {
            (*bound, has_changed) = (format!("{instant}||{arithmetic}").into(), true);
        }
    }
    if has_changed {
        // The other bound must still be read as it would have been.
        if let Some(given) = bounds.get("format").and_then(Value::as_str) {
            formats = given.split("||").collect();
        }
        formats.insert("strict_date_optional_time");
        let format = Vec::from_iter(formats).join("||");
        bounds.insert("format".to_owned(), format.into());
    }
}

pub fn is_date(path: &str, mapping: &Mapping) -> bool {
    !date_formats(path, mapping).is_empty()
}

/// Empty unless the field is a date.
fn date_formats<'a>(path: &'a str, mapping: &'a Mapping) -> IndexSet<&'a str> {
    let definitions = mapping.field(mapping.stored_path(path)).into_iter().flat_map(|field| field.each());
    let dates = definitions.filter(|one| one["type"].as_str().is_some_and(|name| name.starts_with("date")));
    dates.flat_map(|one| one["format"].as_str().unwrap_or(DEFAULT_FORMAT).split("||")).collect()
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
