//! Which operators have a right answer on rows that never end.
//!
//! Most give the same rows whether they see them all at once or an epoch at a time, and stay as they
//! are. A grouping by a window is cut out, to keep its state between epochs. The rest are refused.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Aggregate, Expr, Join, JoinType, LogicalPlan};

use super::lineage::{Origin, Scope, Window};
use crate::{Datasets, Error, Result};

/// For an endless dataset, the origin of each column.
pub type Flow = Option<Vec<Origin>>;

/// Takes a grouping, the position of its window among the keys, and that window. Gives what stands for it.
pub type Cut<'a> = &'a mut dyn FnMut(&Aggregate, usize, &Window) -> Result<LogicalPlan>;

const USE_A_WINDOW: &str =
    "GROUP BY window(time, '1 minute'), with a `watermark` on that column of the input";

fn refusal(construct: &str, reason: &str, help: &str) -> Error {
    Error::new(format!("{construct} has no right answer on an endless stream: {reason}"))
        .with_help(help.to_owned())
}

/// `flows` are those of the datasets that `plan` may read.
#[recursive::recursive]
pub fn apply(plan: LogicalPlan, flows: &[Flow], cut: Cut) -> Result<(LogicalPlan, Flow)> {
    if let Some(dataset) = Datasets::behind(&plan) {
        return Ok((plan, flows[dataset].clone()));
    }
    let mut inputs = Vec::new();
    let plan = plan.map_children(|input| {
        let (input, flow) = apply(input, flows, cut)?;
        inputs.push(flow);
        Ok(Transformed::yes(input))
    });
    let plan = plan?.data;
    let Some((side, origins)) = inputs.iter().enumerate().find_map(|(at, flow)| Some((at, flow.as_ref()?)))
    else {
        return Ok((plan, None));
    };
    refuse_counters(&plan)?;
    let scope = Scope { schema: plan.inputs()[side].schema(), origins };
    let of_each = |exprs: &[Expr]| exprs.iter().map(|expr| scope.origin(expr)).collect::<Vec<_>>();
    let passed_on = || of_each(&Vec::from_iter(plan.schema().columns().into_iter().map(Expr::Column)));
    let origins = match &plan {
        LogicalPlan::Projection(projection) => of_each(&projection.expr),
        LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => origins.clone(),
        LogicalPlan::Unnest(_) => passed_on(),
        LogicalPlan::Join(join) => check_join(join, &inputs).map(|()| passed_on())?,
        LogicalPlan::Union(_) => united(&inputs)?,
        LogicalPlan::Aggregate(aggregate) => return group(aggregate, of_each(&aggregate.group_expr), cut),
        LogicalPlan::Window(window) => {
            let is_per_window = |expr: &Expr| match expr.clone().unalias() {
                Expr::WindowFunction(call) => of_each(&call.params.partition_by).iter().any(is_closed),
                _ => false,
            };
            if !window.window_expr.iter().all(is_per_window) {
                let help = format!("first {USE_A_WINDOW}; then PARTITION BY that window");
                let construct = "a window function (OVER) or `session_window`";
                return Err(refusal(construct, "its partitions are never complete", &help));
            }
            passed_on()
        }
        LogicalPlan::Sort(_) => {
            let help = "leave it out; to rank the groups of a window, use row_number() OVER (PARTITION BY window ...)";
            return Err(refusal("ORDER BY", "a row that sorts first can always come later", help));
        }
        LogicalPlan::Limit(_) => {
            let help = "leave it out; `show` has `num_rows` for each epoch";
            return Err(refusal(
                "LIMIT or OFFSET",
                "which rows are the first depends on when they arrive",
                help,
            ));
        }
        LogicalPlan::Distinct(_) => return Err(distinct()),
        other => return Err(Error::new(format!("this is not supported on a stream: {}", other.display()))),
    };
    Ok((plan, Some(origins)))
}

fn is_closed(origin: &Origin) -> bool {
    matches!(origin, Origin::Window(window) if window.is_closed)
}

fn distinct() -> Error {
    let construct = "DISTINCT, a set operation or GROUP BY without a window";
    refusal(construct, "every row would have to be remembered for ever", USE_A_WINDOW)
}

fn refuse_counters(plan: &LogicalPlan) -> Result<()> {
    const COUNTER: &str = "monotonically_increasing_id";
    let is_counter = |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(call) if call.name() == COUNTER));
    match plan.expressions().iter().any(|expr| matches!(expr.exists(is_counter), Ok(true))) {
        true => Err(refusal(&format!("`{COUNTER}`"), "it would start again after a restart", "use uuid()")),
        false => Ok(()),
    }
}

fn check_join(join: &Join, inputs: &[Flow]) -> Result<()> {
    use JoinType::*;
    match (inputs[0].is_some(), inputs[1].is_some(), join.join_type) {
        (true, true, _) => Err(refusal(
            "a JOIN of two streams, or a subquery on one,",
            "a row's match can come at any later time",
            "join the stream with a batch input, which `refresh` can reload",
        )),
        (true, _, Inner | Left | LeftSemi | LeftAnti | LeftMark)
        | (_, true, Inner | Right | RightSemi | RightAnti | RightMark) => Ok(()),
        _ => Err(refusal(
            "an outer, semi or anti JOIN that keeps the rows of a batch dataset",
            "whether such a row has a match is never final",
            "use an inner join, or `stream LEFT JOIN batch`",
        )),
    }
}

fn united(inputs: &[Flow]) -> Result<Vec<Origin>> {
    let Some(inputs) = inputs.iter().cloned().collect::<Option<Vec<_>>>() else {
        let help = "send the batch dataset to the output with a node of its own";
        return Err(refusal("a UNION with a batch dataset", "its rows belong to no epoch", help));
    };
    let both = |pair| match pair {
        (Origin::Time(ours), Origin::Time(theirs)) => {
            let others: Vec<_> = theirs.into_iter().filter(|clock| !ours.contains(clock)).collect();
            Origin::Time([ours, others].concat())
        }
        _ => Origin::Unrelated,
    };
    Ok(inputs
        .into_iter()
        .reduce(|ours, theirs| ours.into_iter().zip(theirs).map(both).collect())
        .unwrap_or_default())
}

fn group(aggregate: &Aggregate, keys: Vec<Origin>, cut: Cut) -> Result<(LogicalPlan, Flow)> {
    let window = keys.iter().enumerate().find_map(|(at, key)| match key {
        Origin::Window(window) => Some((at, window)),
        _ => None,
    });
    let (plan, closing) = match window {
        _ if keys.iter().any(is_closed) => (LogicalPlan::Aggregate(aggregate.clone()), None),
        Some((at, window)) => (cut(aggregate, at, window)?, Some(window.clone())),
        None if aggregate.aggr_expr.is_empty() => return Err(distinct()),
        None => {
            let construct = "an aggregate or GROUP BY without a window on a watermark column";
            return Err(refusal(construct, "its result would change with every new row", USE_A_WINDOW));
        }
    };
    let after = |(at, key): (usize, &Origin)| match (key, &closing) {
        (Origin::Window(window), None) if window.is_closed => key.clone(),
        (Origin::Window(window), Some(_)) if keys[..at].iter().all(|key| is_same_grid(key, window)) => {
            Origin::Window(Window { is_closed: true, ..window.clone() })
        }
        _ => Origin::Unrelated,
    };
    let mut origins: Vec<Origin> = keys.iter().enumerate().map(after).collect();
    origins.resize(plan.schema().fields().len(), Origin::Unrelated);
    Ok((plan, Some(origins)))
}

/// Whether `key`, if it is a window, closes together with `window`.
fn is_same_grid(key: &Origin, window: &Window) -> bool {
    let is_tumbling = window.grid.length == window.grid.slide;
    !matches!(key, Origin::Window(other) if other.grid != window.grid || other.clocks != window.clocks || !is_tumbling)
}
