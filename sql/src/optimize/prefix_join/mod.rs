//! Plans a join on `cidr_contains` as a lookup of each address among the networks.

mod exec;
mod index;
mod networks;
mod probe;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, Literal};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr, conjunction_opt, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::{JoinFilter, build_join_schema};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use exec::PrefixJoinExec;

use crate::functions::network::CIDR_CONTAINS;

type Plan = Arc<dyn ExecutionPlan>;

/// Which pairs of rows match, and what becomes of each side's rows.
#[derive(Debug)]
struct Join {
    /// The side that has the networks, and is held in memory.
    held: JoinSide,
    /// The network and the address of calls, of which one at least is true for each pair that matches.
    lookups: Vec<Sides>,
    /// Values that must also be equal. They are part of the lookup, since many tenants may share a network.
    keys: Vec<Sides>,
    /// What else must hold.
    filter: Option<JoinFilter>,
    network_rows: Lone,
    address_rows: Lone,
    gives_pairs: bool,
}

/// An expression over each side.
#[derive(Debug)]
struct Sides {
    network: PhysicalExprRef,
    address: PhysicalExprRef,
}

/// Which rows of a side the join gives by themselves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Lone {
    None,
    Matched,
    Unmatched,
    /// All, with whether they matched.
    Marked,
}

impl Lone {
    fn of(kind: JoinType, side: JoinSide) -> Self {
        match if side == JoinSide::Left { kind } else { kind.swap() } {
            JoinType::Left | JoinType::Full | JoinType::LeftAnti => Self::Unmatched,
            JoinType::LeftSemi => Self::Matched,
            JoinType::LeftMark => Self::Marked,
            _ => Self::None,
        }
    }
}

/// It runs first, while no join has a projection or a limit. A sort-merge join, which is what a join with
/// keys becomes when memory has run out, is left alone.
#[derive(Debug)]
pub struct PrefixJoins;

impl PhysicalOptimizerRule for PrefixJoins {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|plan| Ok(as_prefix_join(&plan)?.map_or(Transformed::no(plan), Transformed::yes)))
            .data()
    }

    fn name(&self) -> &str {
        "prefix_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn as_prefix_join(plan: &Plan) -> Result<Option<Plan>> {
    let (kind, on, filter) = if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
        (*join.join_type(), &[][..], join.filter())
    } else if let Some(join) = plan.downcast_ref::<HashJoinExec>()
        && join.null_equality() == NullEquality::NullEqualsNothing
    {
        (*join.join_type(), join.on(), join.filter())
    } else {
        return Ok(None);
    };
    let Some(filter) = filter else { return Ok(None) };
    let mut conditions = split_conjunction(filter.expression());
    let found = conditions.iter().enumerate().find_map(|(at, condition)| {
        [JoinSide::Right, JoinSide::Left]
            .into_iter()
            .find_map(|held| Some((at, held, lookups(condition, filter, held)?)))
    });
    let Some((at, held, (lookups, is_exact))) = found else { return Ok(None) };
    if is_exact {
        conditions.remove(at);
    }
    let keys = on.iter().cloned().map(|(left, right)| match held {
        JoinSide::Left => Sides { network: left, address: right },
        _ => Sides { network: right, address: left },
    });
    let join = Join {
        held,
        lookups,
        keys: keys.collect(),
        filter: conjunction_opt(conditions.into_iter().cloned())
            .map(|rest| JoinFilter::new(rest, filter.column_indices().to_vec(), Arc::clone(filter.schema()))),
        network_rows: Lone::of(kind, held),
        address_rows: Lone::of(kind, held.negate()),
        gives_pairs: kind == JoinType::Inner || kind.is_outer(),
    };
    let (left, right) = (Arc::clone(plan.children()[0]), Arc::clone(plan.children()[1]));
    let (_, columns) = build_join_schema(&left.schema(), &right.schema(), &kind);
    let inputs = if held == JoinSide::Left { [left, right] } else { [right, left] };
    Ok(Some(Arc::new(PrefixJoinExec::new(Arc::new(join), inputs, plan.schema(), columns.into()))))
}

/// Calls of which one must be true for `condition` to be, and whether that is also enough.
#[recursive::recursive]
fn lookups(condition: &PhysicalExprRef, filter: &JoinFilter, held: JoinSide) -> Option<(Vec<Sides>, bool)> {
    if let Some(call) = condition.downcast_ref::<ScalarFunctionExpr>() {
        let ([network, address], CIDR_CONTAINS) = (call.args(), call.name()) else { return None };
        let (network, address) = (over(network, filter, held)?, over(address, filter, held.negate())?);
        return Some((vec![Sides { network, address }], true));
    }
    let both = condition.downcast_ref::<BinaryExpr>()?;
    let (left, right) = (|| lookups(both.left(), filter, held), || lookups(both.right(), filter, held));
    let is_true = |literal: &Literal| *literal.value() == ScalarValue::from(true);
    match both.op() {
        Operator::And => left().or_else(right).map(|(calls, _)| (calls, false)),
        Operator::Or => {
            let ((mut calls, is_exact), (more, is_also_exact)) = (left()?, right()?);
            calls.extend(more);
            Some((calls, is_exact && is_also_exact))
        }
        Operator::IsNotDistinctFrom if both.right().downcast_ref().is_some_and(is_true) => left(),
        _ => None,
    }
}

/// A part of `filter` as an expression over one `side`, if it reads that side and no other.
fn over(expr: &PhysicalExprRef, filter: &JoinFilter, side: JoinSide) -> Option<PhysicalExprRef> {
    let (read, source) = (collect_columns(expr), |column: &Column| &filter.column_indices()[column.index()]);
    if read.is_empty() || read.iter().any(|column| source(column).side != side) || is_volatile(expr) {
        return None;
    }
    let moved = Arc::clone(expr).transform_up(|part| {
        Ok(match part.downcast_ref::<Column>() {
            Some(column) => Transformed::yes(Arc::new(Column::new(column.name(), source(column).index)) as _),
            None => Transformed::no(part),
        })
    });
    moved.data().ok()
}
