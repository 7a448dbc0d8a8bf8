//! `GROUP BY` and `DISTINCT` as aggregations.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchOptions, StringArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::datasource::MemTable;
use datafusion::logical_expr::Expr;
use punchline_runtime::{Error, Grouping, Measure, Result};
use serde_json::{Map, Value, json};

use super::{Stop, faithful, filter_summary, names, several_values, without_widening};
use crate::elastic::client::unreadable;
use crate::elastic::input::schema::{Indexed, Kind};
use crate::elastic::input::source::{Documents, Remainder};

/// The most that every version gives by default.
const PAGE_BUCKETS: usize = 10_000;
/// Each page costs a pass over the documents, and so many passes cost what reading them does.
const MOST_PAGES: u64 = 25;
/// Up to so many keywords come from `terms`, which is several times faster than `composite`.
const FEW_BUCKETS: usize = 1000;
/// Metrics are doubles, which hold every integer below this.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

/// The aggregation that answers a [`Grouping`].
#[derive(Default)]
struct Plan {
    keys: Vec<Indexed>,
    measured: Vec<Indexed>,
    /// One for each column of the partial results.
    cells: Vec<Cell>,
}

/// Where a bucket has a value. Numbers are positions in the plan.
enum Cell {
    Key(usize),
    Count,
    Statistic(usize, &'static str),
}

fn position(fields: &mut Vec<Indexed>, field: Indexed) -> usize {
    fields.iter().position(|known| *known == field).unwrap_or_else(|| {
        fields.push(field);
        fields.len() - 1
    })
}

impl Documents {
    /// The partial results, the number of documents in them, and the documents that are left.
    pub async fn groups(
        &self,
        wanted: Grouping<'_>,
    ) -> Result<Option<(Arc<dyn TableProvider>, u64, Remainder)>> {
        let work = async {
            let plan = self.plan(&wanted)?;
            let (filter, filtered) = self.exact_filter(wanted.filters).await?;
            let fields = [&filtered[..], &plan.keys, &plan.measured].concat();
            let answered = faithful(&fields);
            let query = self.target.matching([answered.clone(), filter]);
            let (batches, rows) = match self.few_buckets(&plan, &query).await? {
                Some((buckets, rows)) => (vec![plan.batch(&buckets, wanted.schema)?], rows),
                None => self.many_buckets(&plan, &query, wanted.schema).await?,
            };
            if wanted.filters.is_empty() {
                self.note_verified(fields.into_iter().map(|field| field.path));
            }
            let partials: Arc<dyn TableProvider> =
                Arc::new(MemTable::try_new(Arc::clone(wanted.schema), vec![batches]).map_err(Error::from)?);
            let what = if plan.keys.is_empty() {
                "the aggregates".to_owned()
            } else {
                format!("GROUP BY {}", names(&plan.keys))
            };
            let summary = format!("{}{what}, over {rows} documents", filter_summary(&filtered));
            Ok(((partials, rows, Remainder { answered, answer: None }), summary))
        };
        self.attempt(if wanted.keys.is_empty() { "the aggregates" } else { "GROUP BY" }, true, work).await
    }

    fn plan(&self, wanted: &Grouping) -> Result<Plan, String> {
        let mut plan = Plan::default();
        for key in wanted.keys {
            plan.cells.push(Cell::Key(position(&mut plan.keys, self.sortable(key)?)));
        }
        for measure in wanted.measures {
            let (operand, statistic) = match measure {
                Measure::Rows => (None, "count"),
                Measure::Count(operand) => (Some(operand), "count"),
                Measure::Sum(operand) => (Some(operand), "sum"),
                Measure::Min(operand) => (Some(operand), "min"),
                Measure::Max(operand) => (Some(operand), "max"),
            };
            let field = operand.map(|operand| match without_widening(operand) {
                Expr::Cast(cast) if *cast.field.data_type() == DataType::Float64 => {
                    self.sortable(without_widening(&cast.expr))
                }
                plain => self.sortable(plain),
            });
            let cell = match (field.transpose()?, statistic) {
                (Some(field), "count") if !plan.keys.contains(&field) => {
                    position(&mut plan.measured, field);
                    Cell::Count
                }
                (None, _) | (_, "count") => Cell::Count,
                // The server has no least keyword, so each becomes a group, and the least is found here.
                (Some(field), _) if matches!(field.kind, Kind::Keyword | Kind::Boolean) => {
                    Cell::Key(position(&mut plan.keys, field))
                }
                (Some(field), _) => Cell::Statistic(position(&mut plan.measured, field), statistic),
            };
            plan.cells.push(cell);
        }
        Ok(plan)
    }

    /// All the buckets and their documents, if a quick form of aggregation can give them.
    async fn few_buckets(&self, plan: &Plan, query: &Value) -> Result<Option<(Vec<Value>, u64)>, Stop> {
        match plan.keys.as_slice() {
            [] => {
                self.target.note_aggregation(query, &plan.metrics());
                let (total, mut bucket) = self.target.aggregate(query.clone(), plan.metrics()).await?;
                bucket["doc_count"] = total.into();
                Ok(Some((Vec::from_iter((total > 0).then_some(bucket)), total)))
            }
            [key] if key.kind == Kind::Keyword => {
                let terms =
                    json!({"terms": {"field": key.name, "size": FEW_BUCKETS}, "aggs": plan.metrics()});
                self.target.note_aggregation(query, &json!({"groups": terms}));
                let (total, mut answer) =
                    self.target.aggregate(query.clone(), json!({"groups": terms})).await?;
                if answer["groups"]["sum_other_doc_count"] != 0 {
                    return Ok(None);
                }
                let (mut buckets, counted) = take_buckets(&mut answer)?;
                buckets.iter_mut().for_each(|bucket| bucket["key"] = json!({"0": bucket["key"].take()}));
                if counted == total { Ok(Some((buckets, total))) } else { Err(several_values(key)) }
            }
            _ => Ok(None),
        }
    }

    async fn many_buckets(
        &self,
        plan: &Plan,
        query: &Value,
        schema: &SchemaRef,
    ) -> Result<(Vec<RecordBatch>, u64), Stop> {
        let source = |(at, key): (usize, &Indexed)| json!({at.to_string(): {"terms": {"field": key.name}}});
        let sources: Value = plan.keys.iter().enumerate().map(source).collect();
        let mut request =
            json!({"composite": {"size": PAGE_BUCKETS, "sources": sources}, "aggs": plan.metrics()});
        self.target.note_aggregation(query, &json!({"groups": request}));
        let (mut batches, mut counted, mut first_total) = (Vec::new(), 0, None);
        loop {
            let (total, mut answer) =
                self.target.aggregate(query.clone(), json!({"groups": request})).await?;
            let (buckets, documents) = take_buckets(&mut answer)?;
            batches.push(plan.batch(&buckets, schema)?);
            counted += documents;
            let pages = batches.len() as u64;
            if *first_total.get_or_insert(total) != total {
                return Err("the documents changed between two pages".to_owned().into());
            }
            // A document is in one bucket for each of its values.
            match (buckets.len() < PAGE_BUCKETS, counted == total) {
                (true, true) => return Ok((batches, total)),
                (true, false) => return Err("a key has several values in some documents".to_owned().into()),
                _ if total * pages > counted * MOST_PAGES || pages > MOST_PAGES => {
                    return Err("there are so many groups that reading the documents is faster"
                        .to_owned()
                        .into());
                }
                _ => request["composite"]["after"] = answer["groups"]["after_key"].take(),
            }
        }
    }
}

/// The buckets, and the number of documents in them.
fn take_buckets(answer: &mut Value) -> Result<(Vec<Value>, u64)> {
    let Some(Value::Array(buckets)) = answer.pointer_mut("/groups/buckets").map(Value::take) else {
        return Err(unreadable("it has no buckets"));
    };
    let documents = buckets.iter().map(|bucket| bucket["doc_count"].as_u64()).sum::<Option<u64>>();
    Ok((buckets, documents.ok_or_else(|| unreadable("a bucket has no count"))?))
}

impl Plan {
    fn metrics(&self) -> Value {
        let mut metrics = Map::new();
        for (at, field) in self.measured.iter().enumerate() {
            let kinds: &[&str] = match field.kind {
                Kind::Integer(_) | Kind::Float | Kind::Double => &["stats"],
                // `stats` would try to write their sum as a date.
                Kind::Date => &["value_count", "min", "max"],
                _ => &["value_count"],
            };
            metrics.extend(
                kinds.iter().map(|kind| (format!("{kind}{at}"), json!({*kind: {"field": field.name}}))),
            );
        }
        metrics.into()
    }

    fn batch(&self, buckets: &[Value], schema: &SchemaRef) -> Result<RecordBatch, Stop> {
        for (at, field) in self.measured.iter().enumerate() {
            if buckets.iter().any(|bucket| statistic(bucket, at, "count") != bucket["doc_count"].as_f64()) {
                return Err(several_values(field));
            }
        }
        let mut arrays = Vec::new();
        for (cell, column) in self.cells.iter().zip(schema.fields()) {
            arrays.push(
                cast(&self.array(cell, buckets, column.data_type())?, column.data_type())
                    .map_err(Error::from)?,
            );
        }
        let options = RecordBatchOptions::new().with_row_count(Some(buckets.len()));
        Ok(RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &options).map_err(Error::from)?)
    }

    fn array(&self, cell: &Cell, buckets: &[Value], data_type: &DataType) -> Result<ArrayRef, Stop> {
        let (field, array): (_, ArrayRef) = match *cell {
            Cell::Count => {
                return Ok(Arc::new(
                    buckets.iter().map(|one| one["doc_count"].as_i64()).collect::<Int64Array>(),
                ));
            }
            Cell::Key(at) => {
                let (field, name) = (&self.keys[at], at.to_string());
                let keys = buckets.iter().map(|bucket| &bucket["key"][&name]);
                (
                    field,
                    match field.kind {
                        Kind::Keyword | Kind::Id => {
                            Arc::new(keys.map(Value::as_str).collect::<StringArray>())
                        }
                        Kind::Boolean => Arc::new(keys.map(Value::as_bool).collect::<BooleanArray>()),
                        Kind::Float | Kind::Double => {
                            Arc::new(keys.map(Value::as_f64).collect::<Float64Array>())
                        }
                        Kind::Integer(_) | Kind::Date => Arc::new(integers(field, keys.map(Value::as_i64))),
                    },
                )
            }
            Cell::Statistic(at, name) if data_type.is_floating() => {
                let values = buckets.iter().map(|bucket| statistic(bucket, at, name));
                (&self.measured[at], Arc::new(values.collect::<Float64Array>()))
            }
            Cell::Statistic(at, name) => {
                let values = buckets.iter().map(|bucket| exact_statistic(bucket, at, name));
                (&self.measured[at], Arc::new(integers(&self.measured[at], values)))
            }
        };
        match array.null_count() {
            0 => Ok(array),
            _ => {
                Err(format!("`{}` has values too large for the server to compute exactly", field.path).into())
            }
        }
    }
}

/// The server gives a date in milliseconds.
fn integers(field: &Indexed, values: impl Iterator<Item = Option<i64>>) -> Int64Array {
    let scale = if field.kind == Kind::Date { 1000 } else { 1 };
    values.map(|value| value?.checked_mul(scale)).collect()
}

fn statistic(bucket: &Value, field: usize, name: &str) -> Option<f64> {
    match bucket.get(format!("stats{field}")) {
        Some(stats) => stats[name].as_f64(),
        None => bucket[format!("{}{field}", name.replace("count", "value_count"))]["value"].as_f64(),
    }
}

/// `None` if the doubles that the server computes in may have lost a digit.
fn exact_statistic(bucket: &Value, field: usize, name: &str) -> Option<i64> {
    let of = |name| statistic(bucket, field, name);
    let value = of(name)?;
    // Terms of one sign never add up to more than their sum.
    let largest = match name == "sum" && of("min")? < 0.0 && of("max")? > 0.0 {
        true => of("count")? * of("max")?.max(-of("min")?),
        false => value.abs(),
    };
    (largest < EXACT_INTEGERS).then_some(value as i64)
}
