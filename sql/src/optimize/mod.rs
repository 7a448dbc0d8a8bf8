//! The DataFusion session that optimises and runs bound plans: its own rules, less those that we do not
//! need or that change answers, and a few of ours.

mod barrier;
mod build_side;
mod distinct_counts;
mod filter_barriers;
mod forget_keys;
mod keep_order;
mod large_constants;
mod null_safe_keys;
mod outer_constants;
mod prefix_join;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::optimizer::{Optimizer, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;

pub use self::build_side::BROADCAST_LABEL;
use self::build_side::{BuildHinted, BuildRight};
use self::distinct_counts::CompactDistinctCounts;
use self::filter_barriers::PushFiltersToBarriers;
pub use self::filter_barriers::pinned;
use self::forget_keys::ForgetKeys;
use self::keep_order::KeepOrder;
use self::large_constants::GuardLargeConstants;
use self::null_safe_keys::NullSafeKeys;
use self::outer_constants::HideOuterConstants;
use self::prefix_join::PrefixJoins;
use crate::functions::window::WholeBatchWindows;

const LEFT_OUT: &[&str] = &[
    // The binder has already made joins of the subqueries.
    "rewrite_set_comparison",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "decorrelate_lateral_join",
    // These fail on a table that is read twice. The runtime prunes nested fields by itself.
    "extract_leaf_expressions",
    "push_down_leaf_projections",
];

/// A DataFusion session that runs planned statements with Spark's meaning.
pub fn session(mut config: SessionConfig) -> SessionStateBuilder {
    // Dealing batches out to more partitions would lose the order of a sorted table.
    config.options_mut().optimizer.enable_round_robin_repartition = false;
    // The logical and the physical plan can disagree, harmlessly, on whether a column may hold NULL.
    config.options_mut().execution.skip_physical_aggregate_schema_check = true;
    SessionStateBuilder::new()
        .with_config(config)
        .with_optimizer_rules(logical_rules())
        .with_physical_optimizer_rules(physical_rules())
        .with_physical_optimizer_rule(Arc::new(WholeBatchWindows))
}

fn logical_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let mut rules: Vec<Arc<dyn OptimizerRule + Send + Sync>> = vec![];
    for rule in Optimizer::new().rules {
        match rule.name() {
            name if LEFT_OUT.contains(&name) => {}
            "eliminate_join" | "eliminate_duplicated_expr" | "optimize_projections" => {
                rules.extend([Arc::new(ForgetKeys), rule])
            }
            "single_distinct_aggregation_to_group_by" => {
                rules.extend([rule, Arc::new(CompactDistinctCounts)])
            }
            "push_down_filter" => rules.push(Arc::new(PushFiltersToBarriers::default())),
            "extract_equijoin_predicate" => rules.extend([Arc::new(NullSafeKeys), rule]),
            _ => rules.push(rule),
        }
    }
    rules.push(Arc::new(GuardLargeConstants));
    rules
}

fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> =
        vec![Arc::new(PrefixJoins), Arc::new(KeepOrder)];
    for rule in PhysicalOptimizer::new().rules {
        match rule.name() {
            "join_selection" => rules.extend([
                Arc::new(BuildRight) as _,
                rule,
                Arc::new(BuildHinted) as _,
                Arc::new(HideOuterConstants) as _,
            ]),
            _ => rules.push(rule),
        }
    }
    rules
}
