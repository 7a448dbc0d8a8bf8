//! Whole results in memory, counted against the limit.

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::TryStreamExt;
use futures::future::BoxFuture;

use super::Batches;
use super::share::execute;
use crate::{Error, Result};

/// Starts `work` on each partition of `plan`, on all cores. Gives the results in their order.
pub(crate) fn on_each_partition<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    plan: &Arc<dyn ExecutionPlan>,
    context: &Arc<TaskContext>,
    work: impl Fn(Batches) -> F,
) -> Vec<BoxFuture<'static, Result<T>>> {
    let partitions = 0..plan.output_partitioning().partition_count();
    partitions.map(|partition| spawn(work(execute(plan, partition, Arc::clone(context))))).collect()
}

/// Starts `work` at once. Dropping the result cancels it.
pub(crate) fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> BoxFuture<'static, Result<T>> {
    let task = SpawnedTask::spawn(work);
    Box::pin(async { task.await.map_err(Error::task_stopped)? })
}

/// Starts `plan` at once. `memory` grows by the size of its rows.
pub(crate) fn collect_in_order(
    plan: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
    memory: &Arc<MemoryReservation>,
) -> impl Future<Output = Result<Vec<RecordBatch>>> + use<> {
    let partitions = on_each_partition(&plan, &context, |batches| {
        let memory = Arc::clone(memory);
        let counted = move |batch| {
            std::future::ready(memory.try_grow(size_of_rows(&batch)).map(|()| batch).map_err(Error::from))
        };
        batches.and_then(counted).try_collect::<Vec<_>>()
    });
    async { Ok(futures::future::try_join_all(partitions).await?.concat()) }
}

/// The bytes of the rows alone, although they may be a slice of longer arrays.
pub(crate) fn size_of_rows(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or_default()).sum()
}
