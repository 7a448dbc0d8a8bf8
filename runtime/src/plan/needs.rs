//! Works out which nested fields each scan must read. DataFusion prunes only whole columns.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};

use punchline_sql::{Reads, extract_only, has_extraction};

use crate::FieldPath;

/// Ends a path to a value of which it is only asked whether it is NULL.
pub(super) const NULLNESS: &str = "\0null";

/// For each column of a plan, the paths inside it that are read.
pub(super) type Needs = Vec<BTreeSet<FieldPath>>;

pub(super) fn everything(plan: &LogicalPlan) -> Needs {
    vec![BTreeSet::from([FieldPath::new()]); plan.schema().fields().len()]
}

/// Tells `at_scan` what is read of each scan, given what is read of `plan`, and lets it change the scan.
#[recursive::recursive]
pub(super) fn push_to_scans(
    mut plan: LogicalPlan,
    needs: Needs,
    at_scan: &mut dyn FnMut(&mut TableScan, Needs) -> Result<()>,
) -> Result<LogicalPlan> {
    if let LogicalPlan::TableScan(scan) = &mut plan {
        at_scan(scan, needs)?;
        return Ok(plan);
    }
    let plan = narrow_extractions(plan, &needs)?;
    let inputs = plan.inputs().into_iter().map(|input| needs_of_input(&plan, &needs, input));
    let mut inputs = inputs.collect::<Result<Vec<_>>>()?.into_iter();
    let plan = plan.map_children(|input| {
        let needs = inputs.next().unwrap_or_else(|| everything(&input));
        push_to_scans(input, needs, at_scan).map(Transformed::yes)
    })?;
    let plan = plan.data.map_subqueries(|subquery| {
        let needs = everything(&subquery);
        push_to_scans(subquery, needs, at_scan).map(Transformed::yes)
    })?;
    Ok(plan.data)
}

/// Tells functions such as `grok` which of their fields are read.
fn narrow_extractions(plan: LogicalPlan, needs: &Needs) -> Result<LogicalPlan> {
    let mut needs = matches!(plan, LogicalPlan::Projection(_)).then_some(needs).into_iter().flatten();
    let narrowed = plan.map_expressions(|expr| match (needs.next(), has_extraction(&expr)) {
        (paths, true) => extract_only(expr, &paths.map_or(Reads::All, Reads::at)),
        (_, false) => Ok(Transformed::no(expr)),
    });
    Ok(narrowed?.data)
}

fn needs_of_input(plan: &LogicalPlan, needs: &Needs, input: &LogicalPlan) -> Result<Needs> {
    let schema: &Arc<DFSchema> = input.schema();
    let mut below = vec![BTreeSet::new(); schema.fields().len()];
    match plan {
        LogicalPlan::Projection(projection) => {
            for (expr, paths) in projection.expr.iter().zip(needs) {
                note(expr, paths, schema, &mut below)?;
            }
            return Ok(below);
        }
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) | LogicalPlan::Limit(_) => {
            return Ok(needs.clone());
        }
        LogicalPlan::Aggregate(_) => {}
        LogicalPlan::Filter(_) | LogicalPlan::Sort(_) | LogicalPlan::Window(_) | LogicalPlan::Join(_) => {
            for (column, paths) in schema.columns().iter().zip(&mut below) {
                paths.extend(
                    plan.schema().maybe_index_of_column(column).into_iter().flat_map(|at| needs[at].clone()),
                );
            }
        }
        _ => return Ok(everything(input)),
    }
    plan.apply_expressions(|expr| note(expr, &BTreeSet::new(), schema, &mut below))?;
    Ok(below)
}

/// Adds what `expr` reads of the input, when `within` is read of it. No path at all stands for the whole.
fn note(
    expr: &Expr,
    within: &BTreeSet<FieldPath>,
    input: &DFSchema,
    needs: &mut Needs,
) -> Result<TreeNodeRecursion> {
    let whole = BTreeSet::from([FieldPath::new()]);
    let nullness = BTreeSet::from([vec![NULLNESS.to_owned()]]);
    let mut within = if within.is_empty() { &whole } else { within };
    expr.apply(|expr| {
        let (base, fields) = punchline_sql::field_access(expr).unwrap_or((expr, Vec::new()));
        match base {
            Expr::Column(column) => {
                if let Some(at) = input.maybe_index_of_column(column) {
                    let path = |rest: &FieldPath| {
                        fields.iter().map(|name| name.to_string()).chain(rest.clone()).collect()
                    };
                    needs[at].extend(within.iter().map(path));
                }
                within = &whole;
                return Ok(TreeNodeRecursion::Jump);
            }
            Expr::Alias(_) if fields.is_empty() => {}
            Expr::IsNull(_) | Expr::IsNotNull(_) => within = &nullness,
            _ => within = &whole,
        }
        Ok(TreeNodeRecursion::Continue)
    })
}
