//! The join as an operator of DataFusion.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, SharedResult};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::joins::utils::ColumnIndex;
use datafusion::physical_plan::projection::{EmbeddedProjection, ProjectionExec, try_embed_projection};
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PlanProperties, SendableRecordBatchStream, Statistics,
};
use futures::future::{BoxFuture, Shared, ready};
use futures::{FutureExt, TryFutureExt, TryStreamExt, stream};

use super::networks::Networks;
use super::probe::{Probe, Stage};
use super::{Join, Plan};

#[derive(Debug)]
pub struct PrefixJoinExec {
    join: Arc<Join>,
    /// The networks, and the addresses.
    inputs: [Plan; 2],
    /// Where each column of the result comes from.
    columns: Arc<[ColumnIndex]>,
    properties: Arc<PlanProperties>,
    /// Collected once, for all partitions.
    networks: OnceLock<Shared<BoxFuture<'static, SharedResult<Arc<Networks>>>>>,
}

impl PrefixJoinExec {
    pub(super) fn new(
        join: Arc<Join>,
        inputs: [Plan; 2],
        schema: SchemaRef,
        columns: Arc<[ColumnIndex]>,
    ) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(inputs[1].output_partitioning().partition_count()),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Self { join, inputs, columns, properties: Arc::new(properties), networks: OnceLock::new() }
    }

    fn collect(&self, context: &Arc<TaskContext>) -> BoxFuture<'static, SharedResult<Arc<Networks>>> {
        let (join, partitions) = (Arc::clone(&self.join), self.properties.partitioning.partition_count());
        let memory = MemoryConsumer::new(self.name()).register(context.memory_pool());
        let input = ready(self.inputs[0].execute(0, Arc::clone(context)));
        input
            .and_then(move |input| Networks::collect(join, input, partitions, memory))
            .map_err(Arc::new)
            .boxed()
    }
}

impl DisplayAs for PrefixJoinExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let lookups =
            self.join.lookups.iter().map(|sides| format!("{} contains {}", sides.network, sides.address));
        write!(f, "{}: {}", self.name(), lookups.collect::<Vec<_>>().join(" or "))?;
        self.join.keys.iter().try_for_each(|key| write!(f, ", {} = {}", key.network, key.address))?;
        self.join.filter.iter().try_for_each(|filter| write!(f, ", filter={}", filter.expression()))
    }
}

impl EmbeddedProjection for PrefixJoinExec {
    fn with_projection(&self, projection: Option<Vec<usize>>) -> Result<Self> {
        let kept = projection.unwrap_or_else(|| (0..self.columns.len()).collect());
        let columns = kept.iter().map(|at| self.columns[*at].clone()).collect();
        Ok(Self::new(
            Arc::clone(&self.join),
            self.inputs.clone(),
            Arc::new(self.schema().project(&kept)?),
            columns,
        ))
    }
}

impl ExecutionPlan for PrefixJoinExec {
    fn name(&self) -> &str {
        "PrefixJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![
            Distribution::SinglePartition,
            Distribution::UnspecifiedDistribution,
        ])
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(None), ChildStats::At(partition)]
    }

    /// Most addresses are in one network.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(inputs[1].num_rows.to_inexact())))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let sides = self
            .join
            .lookups
            .iter()
            .chain(&self.join.keys)
            .flat_map(|sides| [&sides.network, &sides.address]);
        sides.chain(self.join.filter.iter().map(|filter| filter.expression())).apply_until_stop(visit)
    }

    fn try_swapping_with_projection(&self, projection: &ProjectionExec) -> Result<Option<Plan>> {
        try_embed_projection(projection, self)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let inputs = [Arc::clone(&children[0]), Arc::clone(&children[1])];
        Ok(Arc::new(Self::new(Arc::clone(&self.join), inputs, self.schema(), Arc::clone(&self.columns))))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let networks = self.networks.get_or_init(|| self.collect(&context).shared()).clone();
        let (join, schema, columns) = (Arc::clone(&self.join), self.schema(), Arc::clone(&self.columns));
        let batch_size = context.session_config().batch_size();
        let input = self.inputs[1].execute(partition, context)?;
        let batches = networks.map_err(DataFusionError::Shared).map_ok(move |networks| {
            let probe = Probe { join, networks, schema, columns, batch_size, input, stage: Stage::Reading };
            stream::try_unfold(probe, |mut probe| async {
                Ok(probe.next().await?.map(|batch| (batch, probe)))
            })
        });
        // Empty batches count too, so that a long search with no results can be cancelled.
        let batches = make_cooperative(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches.try_flatten_stream(),
        )));
        let batches = batches.try_filter(|batch| ready(batch.num_rows() > 0));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
