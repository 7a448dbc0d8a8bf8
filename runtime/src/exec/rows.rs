//! The rows that an output is given.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use parking_lot::Mutex;

use super::in_order::merged;
use super::share::execute;
use super::{Batches, Part, on_each_partition, parts, relabel};
use crate::{Gauge, Ledger, Result, Step};

/// One dataset, not yet read.
pub struct Rows {
    /// Its name, `component_stream`.
    pub dataset: String,
    /// Its columns. Names may repeat, and an empty dataset may have none.
    pub schema: SchemaRef,
    /// Whether it is empty because the empty-dataset rule skipped the node that publishes it.
    pub is_skipped: bool,
    /// Where an output that [writes directly](crate::Output::writes_directly) books its rows.
    pub ledger: Arc<Ledger>,
    /// Set if the run may be repeated, which must then add nothing.
    pub step: Option<Step>,
    pub(crate) publisher: String,
    pub(crate) plan: Arc<dyn ExecutionPlan>,
    pub(crate) context: Arc<TaskContext>,
    pub(crate) gauge: Arc<Gauge>,
}

impl Rows {
    /// All rows, in the dataset's order.
    pub fn in_order(mut self) -> Result<Batches> {
        self.plan = merged(self.plan)?;
        Ok(stream::iter(self.partitions()).flatten().boxed())
    }

    /// The same rows, and whether there are any. It reads until it knows.
    pub(crate) async fn peek(mut self) -> Result<(Self, bool)> {
        let heads = on_each_partition(&self.plan, &self.context, |batches| async {
            let mut rest = batches.try_filter(|batch| future::ready(batch.num_rows() > 0)).fuse().boxed();
            Ok((rest.try_next().await?, Arc::new(Mutex::new(Some(rest)))))
        });
        let heads: Vec<_> = heads.into_iter().map(FutureExt::shared).collect();
        let has_rows = heads
            .iter()
            .cloned()
            .collect::<FuturesUnordered<_>>()
            .try_any(|(first, _)| future::ready(first.is_some()));
        let has_rows = has_rows.await.map_err(|error| error.in_component(&self.publisher))?;
        let partitions = heads.into_iter().map(|head| -> Part {
            Box::new(move |_| {
                let whole = stream::once(head.clone()).map_ok(|(first, rest)| {
                    stream::iter(first).map(Ok).chain(stream::iter(rest.lock().take()).flatten())
                });
                whole.try_flatten().boxed()
            })
        });
        self.plan = parts(self.plan.schema(), partitions.collect(), None);
        Ok((self, has_rows))
    }

    /// One or more streams, which must be read at the same time. A sorted dataset has one.
    pub fn partitions(self) -> Vec<Batches> {
        let total = Arc::new(AtomicU64::new(0));
        self.gauge.record(0);
        let partitions = (0..self.plan.output_partitioning().partition_count()).map(|partition| {
            let (schema, publisher) = (Arc::clone(&self.schema), self.publisher.clone());
            let (gauge, total) = (Arc::clone(&self.gauge), Arc::clone(&total));
            let batches = execute(&self.plan, partition, Arc::clone(&self.context)).map(move |batch| {
                let batch = batch.map_err(|error| error.in_component(&publisher))?;
                let rows = batch.num_rows() as u64;
                gauge.record(total.fetch_add(rows, Ordering::Relaxed) + rows);
                relabel(batch, &schema)
            });
            batches.boxed()
        });
        partitions.collect()
    }
}
