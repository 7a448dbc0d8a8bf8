//! What an output that cannot be staged has done: the rows that it wrote, and those it rejected.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::physical_plan::ExecutionPlan;
use futures::StreamExt;
use parking_lot::Mutex;
use punchline_sql::types;

use super::spill::SpillQueue;
use super::{Part, parts};
use crate::{Result, Scan, Source};

/// It outlives the attempts of a run.
#[derive(Default)]
pub struct Ledger {
    written: AtomicU64,
    is_finished: AtomicBool,
    /// `None` unless the node publishes them.
    rejected: Mutex<Option<(SchemaRef, SpillQueue)>>,
}

impl Ledger {
    pub fn add_written(&self, rows: u64) {
        self.written.fetch_add(rows, Ordering::Relaxed);
    }

    /// Whether the node publishes a `rejected` stream. If not, a rejected row must fail the run.
    pub fn takes_rejected(&self) -> bool {
        self.rejected.lock().is_some()
    }

    /// Adds rows of the output's dataset, with a reason for each, to the `rejected` stream.
    pub fn reject(&self, rows: &RecordBatch, reasons: StringArray) -> Result<()> {
        let Some((schema, queue)) = &mut *self.rejected.lock() else { return Ok(()) };
        let columns = [rows.columns(), &[Arc::new(reasons)]].concat();
        queue.push(RecordBatch::try_new(Arc::clone(schema), columns)?, 0)
    }

    pub(crate) fn take_rejected(&self) -> Result<Vec<RecordBatch>> {
        let Some((_, mut queue)) = self.rejected.lock().take() else { return Ok(Vec::new()) };
        std::iter::from_fn(|| queue.pop().transpose()).collect()
    }

    pub(crate) fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    pub(crate) fn finish(&self) {
        self.is_finished.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Relaxed)
    }

    /// The `rejected` stream of a dataset with these columns. It has its rows once the output has finished.
    pub(crate) fn rejected_rows(self: &Arc<Self>, dataset: &Schema) -> Arc<dyn Source> {
        let mut rejected = self.rejected.lock();
        let (schema, _) = match &mut *rejected {
            Some(settled) if self.is_finished() => settled,
            unsettled => unsettled.insert((with_reason(dataset), SpillQueue::default())),
        };
        Arc::new(Rejected { ledger: Arc::clone(self), schema: Arc::clone(schema) })
    }
}

fn with_reason(dataset: &Schema) -> SchemaRef {
    let mut name = "reason".to_owned();
    while dataset.fields().iter().any(|field| field.name().eq_ignore_ascii_case(&name)) {
        name.insert(0, '_');
    }
    Arc::new(Schema::new([&dataset.fields()[..], &[types::field(name, types::STRING)]].concat()))
}

struct Rejected {
    ledger: Arc<Ledger>,
    schema: SchemaRef,
}

impl std::fmt::Debug for Rejected {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Rejected")
    }
}

#[async_trait]
impl Source for Rejected {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn scan(&self, scan: Scan<'_>, _: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let (ledger, columns) = (Arc::clone(&self.ledger), scan.columns.to_vec());
        let part: Part = Box::new(move |_| {
            let (ledger, columns) = (Arc::clone(&ledger), columns.clone());
            let batches = (0..).map_while(move |at| {
                let batch = ledger.rejected.lock().as_mut()?.1.get(at).transpose()?;
                Some(batch.and_then(|batch| Ok(batch.project(&columns)?)))
            });
            futures::stream::iter(batches).boxed()
        });
        Ok(parts(Arc::new(self.schema.project(scan.columns)?), vec![part], None))
    }

    fn is_cheap_to_reread(&self) -> bool {
        true
    }
}
