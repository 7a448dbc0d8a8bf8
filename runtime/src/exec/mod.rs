//! The operators that the runtime adds to DataFusion's.

mod collect;
mod fanout;
mod in_order;
mod ledger;
mod memory;
mod meter;
mod parts;
mod rows;
mod saved;
mod session;
mod share;
mod spill;
mod unpack;

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::expressions::Column;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use futures::stream::BoxStream;

pub(crate) use collect::{collect_in_order, on_each_partition, size_of_rows, spawn};
pub use ledger::Ledger;
pub(crate) use memory::prefer_spilling;
pub(crate) use meter::MeterExec;
pub use parts::{Part, parts, unordered_parts};
pub use rows::Rows;
pub(crate) use session::{default_memory_limit, session};
pub(crate) use share::Share;
pub use unpack::{Packed, unpacked};

use crate::Result;

/// Rows, a batch at a time.
pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// The same columns under the names of `schema`.
pub(crate) fn relabel(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let (_, columns, rows) = batch.into_parts();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(SchemaRef::clone(schema), columns, &options)?)
}

/// `plan`, whose columns linking has renamed, with the names of `schema`.
pub(crate) fn named_like(plan: Arc<dyn ExecutionPlan>, schema: &Schema) -> Result<Arc<dyn ExecutionPlan>> {
    let own = plan.schema();
    let names = own.fields().iter().zip(schema.fields()).enumerate();
    let columns = names
        .map(|(at, (own, wanted))| ProjectionExpr::new(Arc::new(Column::new(own.name(), at)), wanted.name()));
    Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
}

/// The methods of an `ExecutionPlan` that has a `properties` field and no expressions.
macro_rules! plain_operator {
    ($name:literal) => {
        fn name(&self) -> &str {
            $name
        }

        fn properties(&self) -> &std::sync::Arc<datafusion::physical_plan::PlanProperties> {
            &self.properties
        }

        fn apply_expressions(
            &self,
            _: &mut dyn FnMut(
                &std::sync::Arc<dyn datafusion::physical_plan::PhysicalExpr>,
            )
                -> datafusion::error::Result<datafusion::common::tree_node::TreeNodeRecursion>,
        ) -> datafusion::error::Result<datafusion::common::tree_node::TreeNodeRecursion> {
            Ok(datafusion::common::tree_node::TreeNodeRecursion::Continue)
        }
    };
}
use plain_operator;
