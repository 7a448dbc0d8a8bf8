//! Moves filters towards the sources as DataFusion does, but not past a step where that changes the answer.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, Result};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Projection};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::functions::extraction::has_extraction;
use crate::kernel::volatile_kernel;
use crate::typed::Typed;

#[derive(Debug, Default)]
pub struct PushFiltersToBarriers(PushDownFilter);

impl OptimizerRule for PushFiltersToBarriers {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        match plan {
            LogicalPlan::Filter(ref filter) if filter.predicate.is_volatile() => Ok(Transformed::no(plan)),
            LogicalPlan::Filter(mut filter) if must_stay(&filter) => {
                filter.predicate = pinned(filter.predicate);
                Ok(Transformed::yes(LogicalPlan::Filter(filter)))
            }
            LogicalPlan::Filter(filter) if reads_extraction(&filter.predicate, &filter.input) => {
                let conditions = split_conjunction_owned(filter.predicate).into_iter();
                let (staying, free): (Vec<_>, _) =
                    conditions.partition(|part| reads_extraction(part, &filter.input));
                let mut plan = filter.input;
                for condition in [conjunction(free), conjunction(staying).map(pinned)].into_iter().flatten() {
                    plan = Arc::new(LogicalPlan::Filter(Filter::try_new(condition, plan)?));
                }
                Ok(Transformed::yes(Arc::unwrap_or_clone(plan)))
            }
            _ => self.0.rewrite(plan, config),
        }
    }
}

/// `condition`, which no rule will move, logical or physical, since they take it for volatile.
pub fn pinned(condition: Expr) -> Expr {
    let args = vec![Typed::new(condition, DataType::Boolean)];
    volatile_kernel("pinned", args, DataType::Boolean, |batch| batch.column(0)).expr
}

#[recursive::recursive]
fn must_stay(filter: &Filter) -> bool {
    filter.predicate.is_volatile()
        || match filter.input.as_ref() {
            // It gives its one row even if no row reaches it.
            LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
            // Which rows it sees decides what `monotonically_increasing_id()` or `rand(1)` gives each.
            LogicalPlan::Projection(projection) => {
                projection.expr.iter().any(Expr::is_volatile)
                    || grows_too_large(&filter.predicate, projection)
            }
            // The two would become one.
            LogicalPlan::Filter(earlier) => must_stay(earlier),
            _ => false,
        }
}

/// Below the projection that parses a line, a condition on the result would parse it a second time.
fn reads_extraction(condition: &Expr, input: &LogicalPlan) -> bool {
    let LogicalPlan::Projection(projection) = input else { return false };
    let mut read = condition
        .column_refs()
        .into_iter()
        .filter_map(|column| projection.schema.maybe_index_of_column(column));
    read.any(|at| has_extraction(&projection.expr[at]))
}

/// Below a projection, a filter repeats the definition of each column that it reads. Over a chain of
/// them it could double at each.
fn grows_too_large(predicate: &Expr, projection: &Projection) -> bool {
    const MOST_REPEATS: usize = 32;
    let repeats = |(column, uses): (&Column, usize)| {
        let definition = &projection.expr[projection.schema.maybe_index_of_column(column)?];
        let reads: usize = definition.column_refs_counts().into_values().sum();
        Some(uses * reads.saturating_sub(1))
    };
    predicate.column_refs_counts().into_iter().filter_map(repeats).sum::<usize>() > MOST_REPEATS
}
