//! The two kinds of leaf that a linked plan has: an input, and a shared dataset.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;

use super::DatasetId;
use crate::exec::{MeterExec, Share};
use crate::{FieldPath, Gauge, Scan, Source};

#[derive(Debug, Clone)]
pub(crate) struct InputTable {
    pub source: Arc<dyn Source>,
    pub gauge: Arc<Gauge>,
    /// What this scan of it reads, known once the plan is optimised.
    pub paths: Vec<FieldPath>,
    /// The input's rows that `source` leaves out, because they are in its partial results.
    pub rows_answered: u64,
}

impl InputTable {
    pub fn new(source: Arc<dyn Source>, gauge: Arc<Gauge>) -> Self {
        Self { source, gauge, paths: Vec::new(), rows_answered: 0 }
    }

    pub(super) fn behind(scan: &TableScan) -> Option<Self> {
        source_as_provider(&scan.source).ok()?.downcast_ref::<Self>().cloned()
    }

    /// `plan`, which has one scan, with this as its table.
    pub(super) fn scanned_by(&self, plan: LogicalPlan) -> crate::Result<LogicalPlan> {
        let replaced = plan.transform_down(|inner| {
            let LogicalPlan::TableScan(scan) = inner else { return Ok(Transformed::no(inner)) };
            let source = provider_as_source(Arc::new(self.clone()));
            Ok(Transformed::yes(LogicalPlan::TableScan(TableScan { source, ..scan })))
        });
        Ok(replaced?.data)
    }
}

fn columns(projection: Option<&Vec<usize>>, schema: &SchemaRef) -> Vec<usize> {
    projection.cloned().unwrap_or_else(|| (0..schema.fields().len()).collect())
}

#[async_trait]
impl TableProvider for InputTable {
    fn schema(&self) -> SchemaRef {
        self.source.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let scan = Scan { columns: &columns(projection, &self.schema()), paths: &self.paths, filters, limit };
        let plan = self
            .source
            .scan(scan, session)
            .await
            .map_err(|error| error.in_component(&self.gauge.component))?;
        Ok(MeterExec::over(plan, &self.gauge, self.rows_answered))
    }
}

pub(super) struct SharedTable {
    pub id: DatasetId,
    pub schema: SchemaRef,
    /// The columns that any reader needs, and their producer. Set while readers are made to run.
    pub running: Mutex<Option<(Vec<usize>, Share)>>,
}

impl std::fmt::Debug for SharedTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "SharedTable({})", self.id)
    }
}

#[async_trait]
impl TableProvider for SharedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let unplanned = || internal_datafusion_err!("{self:?} was not planned for this reader");
        let running = self.running.lock();
        let (produced, share) = running.as_ref().ok_or_else(unplanned)?;
        let wanted = columns(projection, &self.schema);
        let positions = wanted.iter().map(|column| produced.binary_search(column).map_err(|_| unplanned()));
        Ok(share.reader(&positions.collect::<Result<Vec<_>>>()?, Arc::new(self.schema.project(&wanted)?))?)
    }
}
