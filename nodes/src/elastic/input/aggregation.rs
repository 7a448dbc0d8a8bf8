//! `aggregation: true`: one row with the server's answer to the user's own aggregations.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType::{Float64, Int64, Utf8};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::physical_plan::ExecutionPlan;
use punchline_json::{Decoder, Object, Rules, Scanner, Shape};
use punchline_runtime::{Constant, Error, Result, Scan, Source};
use serde_json::{Map, Value, json};

use super::Stamp;
use super::search::{Body, Target, all};
use crate::elastic::client::unreadable;

pub async fn run(target: &Target, body: Body, stamp: Option<&Stamp>) -> Result<Arc<dyn Source>> {
    let (query, mut results, mut shape) = (all(body.query), Map::new(), expected(&body.aggregations));
    if body.aggregations.values().any(|request| request.get("composite").is_some()) {
        target.freeze().await?;
    }
    target.note_aggregation(&query, &body.aggregations.clone().into());
    let (_, mut answer) = target.aggregate(query.clone(), body.aggregations.clone().into()).await?;
    for (name, request) in body.aggregations {
        let mut result =
            answer.get_mut(&name).ok_or_else(|| unreadable(format!("`{name}` is missing")))?.take();
        add_later_pages(target, &query, request, &mut result).await?;
        results.insert(name, result);
    }
    // Punch leaves out the name of a lone aggregation.
    if let (1, Some(Value::Object(only))) = (results.len(), results.values().next()) {
        results = only.clone();
        shape =
            if let Some((_, Shape::Object(only))) = shape.fields.pop() { only } else { Object::default() };
    }
    results.extend(stamp.map(|stamp| (stamp.field_name.clone(), stamp.field_value.as_str().into())));
    let row = Constant(decode(&Value::Object(results).to_string(), shape).map_err(Error::new)?);
    Ok(Arc::new(Answer { row, requests: target.journal() }))
}

#[derive(Debug)]
struct Answer {
    row: Constant,
    requests: Vec<String>,
}

#[async_trait]
impl Source for Answer {
    fn schema(&self) -> SchemaRef {
        self.row.schema()
    }

    async fn scan(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        self.row.scan(scan, session).await
    }

    fn is_cheap_to_reread(&self) -> bool {
        true
    }

    fn requests(&self) -> Vec<String> {
        self.requests.clone()
    }
}

/// A composite aggregation gives its buckets a page at a time.
async fn add_later_pages(
    target: &Target,
    query: &Value,
    mut request: Value,
    result: &mut Value,
) -> Result<()> {
    let mut after = result.get("after_key").cloned();
    while let Some(key) = after.filter(|_| request["composite"].is_object()) {
        request["composite"]["after"] = key;
        let (_, answer) = target.aggregate(query.clone(), json!({"page": request})).await?;
        let (Some(all), Some(more)) =
            (result["buckets"].as_array_mut(), answer["page"]["buckets"].as_array())
        else {
            return Err(unreadable("a page has no buckets"));
        };
        all.extend(more.iter().cloned());
        after = answer["page"].get("after_key").cloned();
    }
    Ok(())
}

fn decode(row: &str, mut shape: Object) -> punchline_json::Result<RecordBatch> {
    shape.observe(&mut Scanner::new(row))?;
    shape.sort();
    let mut decoder = Decoder::new(&shape);
    decoder.decode(&mut Scanner::new(row), Rules::Inferred)?;
    decoder.finish()
}

/// What the common aggregations give, so that a statement finds its fields even when no document matched.
fn expected(aggregations: &Map<String, Value>) -> Object {
    let results =
        aggregations.iter().map(|(name, request)| (name.clone(), Shape::Object(result_of(request))));
    Object { fields: results.collect(), ..Object::default() }
}

fn result_of(request: &Value) -> Object {
    let is =
        |kinds: &str| kinds.split(' ').any(|kind| request.get(kind).is_some_and(|it| it["keyed"] != true));
    let inner = request.get("aggs").or(request.get("aggregations")).and_then(Value::as_object);
    let mut result = inner.map(expected).unwrap_or_default();
    let mut add = |names: &str, shape: Shape| {
        result.fields.extend(names.split(' ').map(|name| (name.to_owned(), shape.clone())));
    };
    if is("min max sum avg") {
        add("value", Shape::Scalar(Float64));
    } else if is("value_count cardinality") {
        add("value", Shape::Scalar(Int64));
    } else if is("stats") {
        add("min max sum avg", Shape::Scalar(Float64));
        add("count", Shape::Scalar(Int64));
    } else if is("filter missing nested reverse_nested global") {
        add("doc_count", Shape::Scalar(Int64));
    } else if is("terms rare_terms histogram date_histogram range date_range composite") {
        add("doc_count", Shape::Scalar(Int64));
        add("key", Shape::Unknown);
        if is("date_histogram") {
            add("key_as_string", Shape::Scalar(Utf8));
        }
        let buckets = ("buckets".to_owned(), Shape::List(Box::new(Shape::Object(result))));
        return Object { fields: [buckets].into(), ..Object::default() };
    } else {
        return Object::default();
    }
    result
}
