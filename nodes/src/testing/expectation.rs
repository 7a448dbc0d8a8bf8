//! Compares a dataset with the rows that a test expects.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::array::StructArray;
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::LogicalPlanBuilder;
use futures::TryStreamExt;
use parking_lot::Mutex;
use punchline_runtime::{Committed, Context, Output, Result, Rows, Staged};
use punchline_sql::Table;
use serde::Deserialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Row, values};

/// How many rows past those expected are read.
const MOST_SURPLUS: usize = 1000;
const MOST_LINES: usize = 60;
/// Equal rows that are shown around a difference.
const CONTEXT_ROWS: usize = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    #[serde(default)]
    ordered: bool,
    rows: Vec<Row>,
}

impl From<Vec<Row>> for Expected {
    fn from(rows: Vec<Row>) -> Self {
        Self { ordered: false, rows }
    }
}

pub struct Expectation {
    pub expected: Expected,
    /// Set by the latest attempt.
    pub difference: Arc<Mutex<Option<String>>>,
}

#[async_trait]
impl Output for Expectation {
    fn check(&self, _: usize, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        let plan = LogicalPlanBuilder::from(dataset.plan).limit(0, Some(self.most_rows()))?;
        Ok(Table { plan: plan.build()?, ..dataset })
    }

    async fn stage(&self, rows: Rows, context: &Context) -> Result<Box<dyn Staged>> {
        let (dataset, is_skipped) = (rows.dataset.clone(), rows.is_skipped);
        let row_type = DataType::Struct(rows.schema.fields().clone());
        let (mut batches, mut actual) = (rows.in_order()?, Vec::new());
        while let Some(batch) = batches.try_next().await? {
            actual.extend(values::of_array(&(Arc::new(StructArray::from(batch)) as _), &context.sql)?);
        }
        let written = |row: &Row| values::as_written(&Value::Object(row.clone()), &row_type, &context.sql);
        let mut expected: Vec<String> = self.expected.rows.iter().map(written).collect();
        if !self.expected.ordered {
            expected.sort();
            actual.sort();
        }
        *self.difference.lock() = (expected != actual).then(|| {
            let count = if actual.len() < self.most_rows() { "" } else { "at least " };
            let skip = if is_skipped { ", as its node was skipped for an empty input" } else { "" };
            let (wanted, got) = (expected.len(), actual.len());
            format!(
                "`{dataset}` differs: - expected {wanted} row(s), + got {count}{got}{skip}\n{}",
                diff(&expected, &actual)
            )
        });
        Ok(Box::new(Committed::default()))
    }
}

impl Expectation {
    fn most_rows(&self) -> usize {
        self.expected.rows.len() + MOST_SURPLUS
    }
}

fn diff(expected: &[String], actual: &[String]) -> String {
    const PATIENCE: Duration = Duration::from_secs(2);
    let [expected, actual] =
        [expected, actual].map(|rows| rows.iter().map(String::as_str).collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&expected, &actual);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT_ROWS) {
        lines.extend((!lines.is_empty()).then(|| "  ...\n".to_owned()));
        lines.extend(group.iter().flat_map(|change| diff.iter_changes(change)).map(|change| {
            let sign = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            format!("{sign} {}\n", change.value())
        }));
    }
    if lines.len() > MOST_LINES {
        let left = lines.drain(MOST_LINES..).count();
        lines.push(format!("  and {left} more lines\n"));
    }
    lines.concat()
}
