//! Grouping: the aggregates are computed, and what uses them reads their columns.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::ListArray;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};

use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, cast, lit, when};
use indexmap::IndexSet;

use crate::bind::expr::{GROUPING, GROUPING_ID};
use crate::bind::generate::unnest;
use crate::bind::plans::{self, Computed};
use crate::bind::relation::Attribute;
use crate::bind::{Binder, limits};
use crate::error::{Result, SqlError};
use crate::syntax::tree::Span;
use crate::typed::Typed;

pub const UNGROUPED: &str = "is neither a grouping key nor inside an aggregate";

#[derive(Default)]
pub struct Grouping {
    /// Each once.
    pub keys: Vec<Typed>,
    /// The `grouping_id()` of each grouping set: a bit for each key that it leaves out, the last key lowest.
    sets: Option<Vec<i64>>,
}

impl Grouping {
    /// `sets` hold positions in `keys`, of which they may use only the first `declared`.
    pub fn new(keys: Vec<Typed>, sets: Option<&[Vec<usize>]>, declared: Option<usize>) -> Result<Self> {
        let (mut seen, mut distinct, mut places) = (IndexSet::new(), vec![], vec![]);
        for (at, key) in keys.into_iter().enumerate() {
            let (place, is_new) = seen.insert_full(key.expr.clone());
            if is_new && declared.is_some_and(|declared| at >= declared) {
                return Err(SqlError::new("a grouping set can use only the keys that GROUP BY lists"));
            }
            distinct.extend(is_new.then_some(key));
            places.push(place);
        }
        if sets.is_some() {
            limits::KEYS_OF_SETS.check(distinct.len())?;
        }
        let id = |set: &Vec<usize>| {
            let left_out = (0..distinct.len()).map(|place| set.iter().all(|at| places[*at] != place));
            left_out.fold(0, |id, is_left_out| id << 1 | i64::from(is_left_out))
        };
        Ok(Self { sets: sets.map(|sets| sets.iter().map(id).collect()), keys: distinct })
    }

    /// Whether `expr` reads the columns of `input` only through keys and aggregates.
    pub fn covers(&self, expr: &Expr, input: &[Attribute]) -> bool {
        let stray = expr.apply(|part| {
            Ok(match part {
                Expr::AggregateFunction(_) => TreeNodeRecursion::Jump,
                _ if self.keys.iter().any(|key| is_same(&key.expr, part)) => TreeNodeRecursion::Jump,
                Expr::Column(column) if input.iter().any(|each| each.column == *column) => {
                    TreeNodeRecursion::Stop
                }
                _ => TreeNodeRecursion::Continue,
            })
        });
        !matches!(stray, Ok(TreeNodeRecursion::Stop))
    }

    /// Whether the set `id` leaves out the key at `place`.
    fn leaves_out(&self, id: &Expr, place: usize) -> Expr {
        (id.clone() & lit(1_i64 << (self.keys.len() - 1 - place))).not_eq(lit(0_i64))
    }

    /// `grouping(key)` or `grouping_id(keys)`, given the column of the set's id.
    fn describe(&self, function: &str, args: &[Expr], id: Option<&Expr>) -> Result<Expr> {
        let Some(id) = id else {
            return Err(SqlError::new(format!("`{function}` needs ROLLUP, CUBE or GROUPING SETS")));
        };
        if function == GROUPING_ID {
            return match args.is_empty() || args.iter().eq(self.keys.iter().map(|key| &key.expr)) {
                true => Ok(id.clone()),
                false => {
                    Err(SqlError::new("`grouping_id` takes all the grouping keys in their order, or none"))
                }
            };
        }
        match self.keys.iter().position(|key| Some(&key.expr) == args.first()) {
            Some(place) => Ok(cast(self.leaves_out(id, place), DataType::Int8)),
            None => Err(SqlError::new("`grouping` takes one of the grouping keys")),
        }
    }
}

impl Binder<'_> {
    /// A row for each group of `input`. `exprs` are rewritten to read those rows.
    pub(in crate::bind) fn group(
        &self,
        input: LogicalPlan,
        grouping: &Grouping,
        exprs: Vec<(&mut Expr, Span)>,
    ) -> Result<LogicalPlan> {
        let ungrouped: HashSet<_> = input.schema().columns().into_iter().collect();
        let mut keys: Vec<Expr> =
            grouping.keys.iter().map(|key| plans::normalized(key.clone()).expr).collect();
        let mut plan = self.join_subqueries(input, &mut keys.iter_mut().collect::<Vec<_>>())?;
        let mut computed = Computed::default();
        keys = keys.into_iter().map(|key| computed.column(key)).collect();
        plan = computed.add_to(plan)?;
        if let Some(sets) = &grouping.sets {
            (plan, keys) = once_for_each_set(plan, grouping, sets, keys)?;
        }
        let id = keys.get(grouping.keys.len());

        let mut aggregates = Computed::default();
        for (expr, span) in exprs {
            let rewritten = plans::replace(expr, |part| {
                let is_key = |key: &Typed| is_same(&key.expr, part) && (id.is_some() || !key.is_constant());
                if let Some(place) = grouping.keys.iter().position(is_key) {
                    return Ok(Some(keys[place].clone()));
                }
                match part {
                    Expr::AggregateFunction(_) => {
                        match part.column_refs().into_iter().find(|column| !ungrouped.contains(column)) {
                            Some(item) => Err(SqlError::unsupported(format!(
                                "an aggregate of the select list's item `{}`",
                                plans::label(item)
                            ))),
                            None => Ok(Some(aggregates.column(part.clone()))),
                        }
                    }
                    Expr::ScalarFunction(call) if [GROUPING, GROUPING_ID].contains(&call.name()) => {
                        grouping.describe(call.name(), &call.args, id).map(Some)
                    }
                    Expr::Column(column) if ungrouped.contains(column) => {
                        let name = plans::label(column);
                        Err(SqlError::new(format!("`{name}` {UNGROUPED}")).with_help(format!(
                            "add it to GROUP BY, or write first({name}) if any value will do"
                        )))
                    }
                    _ => Ok(None),
                }
            });
            rewritten.map_err(|error| error.at(span))?;
        }
        if keys.is_empty() && aggregates.is_empty() {
            // DataFusion needs something to compute, to give the one row.
            aggregates.column(count(lit(1_i64)));
        }
        let mut aggregates = aggregates.into_definitions();
        plan = self.join_subqueries(plan, &mut aggregates.iter_mut().collect::<Vec<_>>())?;
        plans::aggregate(plan, keys, aggregates)
    }
}

/// Repeats each row for each grouping set, with NULL for the keys that the set leaves out. The new keys
/// are followed by the set's id, and by its position if a set is given twice.
fn once_for_each_set(
    input: LogicalPlan,
    grouping: &Grouping,
    sets: &[i64],
    keys: Vec<Expr>,
) -> Result<(LogicalPlan, Vec<Expr>)> {
    let array = |numbers: Vec<i64>| {
        let list = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(numbers.into_iter().map(Some))]);
        lit(ScalarValue::List(Arc::new(list)))
    };
    let mut arrays = vec![array(sets.to_vec())];
    if sets.iter().collect::<HashSet<_>>().len() < sets.len() {
        arrays.push(array((0..sets.len() as i64).collect()));
    }
    let (plan, marks) = unnest(input, arrays, false)?;
    let mut computed = Computed::default();
    let mut masked = vec![];
    for (place, key) in keys.into_iter().enumerate() {
        masked.push(computed.column(when(!grouping.leaves_out(&marks[0], place), key).end()?));
    }
    masked.extend(marks);
    Ok((computed.add_to(plan)?, masked))
}

/// Whether two expressions are equal, perhaps with the operands of `+` or `*` the other way round.
fn is_same(one: &Expr, other: &Expr) -> bool {
    one == other
        || matches!((one, other), (Expr::BinaryExpr(one), Expr::BinaryExpr(other))
            if one.op == other.op
                && matches!(one.op, Operator::Plus | Operator::Multiply | Operator::Eq | Operator::And | Operator::Or)
                && one.left == other.right
                && one.right == other.left)
}
