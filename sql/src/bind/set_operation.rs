//! `UNION`, `INTERSECT` and `EXCEPT`.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Union};

use super::plans::{self, named};
use super::relation::{Attribute, Relation};
use super::review::are_counted;
use super::select::window;
use super::{Binder, limits};
use crate::coercion;
use crate::error::{Result, SqlError};
use crate::outline::is_stand_in;
use crate::syntax::tree::{Body, SetOperation, SetOperator};
use crate::typed::Typed;

/// The operands of a run of unions, which becomes one step however long it is.
struct Run {
    first: Relation,
    rest: Vec<Relation>,
    is_distinct: bool,
}

impl Run {
    fn of(first: Relation) -> Self {
        Self { first, rest: vec![], is_distinct: false }
    }

    fn finish(self) -> Result<Relation> {
        let rows = if self.rest.is_empty() { self.first } else { union(self.first, self.rest)? };
        if self.is_distinct { rows.distinct("UNION") } else { Ok(rows) }
    }
}

impl Binder<'_> {
    pub(super) fn set_operations(&self, first: &Body, operations: &[SetOperation]) -> Result<Relation> {
        let continues_run = |pair: &[SetOperation]| {
            pair.iter().all(|each| each.operator == SetOperator::Union && each.all == pair[0].all)
        };
        limits::SET_STEPS.check(operations.windows(2).filter(|pair| !continues_run(pair)).count())?;
        let mark = self.mark();
        let mut run = Run::of(self.body(first)?);
        let qualifiers: Vec<_> = run.first.visible().map(|column| column.qualifier.clone()).collect();
        for operation in operations {
            let right = self.body(&operation.right)?;
            let placed = |error: SqlError| error.at(operation.span.clone());
            if let Err(error) = check_widths(&run.first, operation, &right) {
                self.tolerate(
                    placed(error),
                    are_counted(&run.first.attributes) && are_counted(&right.attributes),
                )?;
            }
            run = match self.has_doubts(mark) {
                true => Run::of(Relation::like(&run.first.visible().cloned().collect::<Vec<_>>(), false)?),
                false => self.set_operation(run, operation, right).map_err(placed)?,
            };
        }
        let mut rows = run.finish()?;
        rows.attributes.iter_mut().zip(qualifiers).for_each(|(column, table)| column.qualifier = table);
        Ok(rows)
    }

    /// Two values in the type that holds both. Structs may differ in the names of their fields.
    pub(super) fn matched(&self, left: Typed, right: Typed, what: &str) -> Result<Vec<Typed>> {
        let by_position = || left.data_type.equals_datatype(&right.data_type).then(|| left.data_type.clone());
        let common = coercion::wider([&left.data_type, &right.data_type]).or_else(by_position);
        coercion::unify(vec![left, right], common, what, self.catalog.settings)
    }

    fn set_operation(&self, mut run: Run, operation: &SetOperation, right: Relation) -> Result<Run> {
        let word = word(operation);
        let (mut lefts, mut rights) = (vec![], vec![]);
        for (left, right) in run.first.visible().zip(right.visible()) {
            let what = format!("the sides of {word}, in the column `{}`,", left.name);
            let mut pair = self.matched(left.value(), right.value(), &what)?;
            rights.extend(pair.pop().map(|value| (left.name.clone(), value)));
            lefts.extend(pair.pop());
        }
        let right = Relation::of(right.plan, rights)?;
        let widens = run.first.visible().zip(&lefts).any(|(own, wide)| own.value() != *wide);
        let is_union = operation.operator == SetOperator::Union;
        if widens || !is_union || (operation.all && run.is_distinct) {
            let left = run.finish()?;
            let cast = |(own, like): (&Attribute, &Typed)| {
                let value = coercion::convert(own.value(), &like.data_type, self.catalog.settings)?;
                Ok((own.name.clone(), Typed { interval_fields: like.interval_fields, ..value }))
            };
            let values = left.visible().zip(&lefts).map(cast).collect::<Result<Vec<_>>>()?;
            run = Run::of(Relation::of(left.plan, values)?);
        }
        if !is_union || !operation.all {
            right.require_comparable(&word)?;
        }
        if is_union {
            run.rest.push(right);
            return Ok(Run { is_distinct: !operation.all, ..run });
        }
        let kind =
            if operation.operator == SetOperator::Except { JoinType::LeftAnti } else { JoinType::LeftSemi };
        let left = if operation.all { run.first } else { run.first.distinct(&word)? };
        let ((left_plan, left_keys), (right_plan, right_keys)) =
            (keyed(&left, operation.all)?, keyed(&right, operation.all)?);
        let join =
            plans::keyed_join(left_plan, right_plan, kind, left_keys.into_iter().zip(right_keys).collect())?;
        let plan = LogicalPlan::Join(Join { null_equality: NullEquality::NullEqualsNull, ..join });
        Ok(Run::of(Relation { plan, ..left }))
    }
}

fn word(operation: &SetOperation) -> String {
    format!("{:?}", operation.operator).to_uppercase()
}

fn check_widths(left: &Relation, operation: &SetOperation, right: &Relation) -> Result<()> {
    let [left, right] =
        [left, right].map(|rows| rows.visible().filter(|each| !is_stand_in(&each.name)).count());
    match left == right {
        true => Ok(()),
        false => {
            Err(SqlError::new(format!("the sides of {} have {left} and {right} columns", word(operation)))
                .with_help("select as many columns on each side".to_owned()))
        }
    }
}

/// The rows of all, which have the same types, under the names of the first.
pub fn union(first: Relation, rest: Vec<Relation>) -> Result<Relation> {
    let attributes: Vec<_> = first.visible().map(|old| Attribute::new(&old.name, &old.value())).collect();
    let input = |rows: Relation| {
        let exprs =
            rows.visible().zip(&attributes).map(|(old, new)| named(old.expr(), &new.column)).collect();
        plans::project(rows.plan, exprs).map(Arc::new)
    };
    let inputs = std::iter::once(first).chain(rest).map(input).collect::<Result<_>>()?;
    Ok(Relation { plan: LogicalPlan::Union(Union::try_new(inputs)?), attributes })
}

/// What rows are matched by. `numbered` tells the copies of a row apart, so that each matches one other.
fn keyed(rows: &Relation, numbered: bool) -> Result<(LogicalPlan, Vec<Expr>)> {
    let mut keys: Vec<Expr> = rows.visible().map(|each| plans::normalized(each.value()).expr).collect();
    if !numbered {
        return Ok((rows.plan.clone(), keys));
    }
    let mut number = window::row_number(&keys, &[]);
    let plan = window::compute(rows.plan.clone(), &mut [&mut number])?;
    keys.push(number);
    Ok((plan, keys))
}
