//! Binding that goes on past faults, to find them all.
//!
//! What is at fault, or reads what is not known, becomes a *doubt*: a value of the NULL type, or a
//! [stand-in](crate::outline) for columns. An error is a fault only if no doubt arose on the way to it,
//! so that one mistake is not told again by all that depends on it.

use std::cell::{Cell, RefCell};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr as Logical;

use super::Binder;
use super::expr::Bound;
use super::plans::{self, marker, named};
use super::relation::{Attribute, Relation};
use super::scope::Scope;
use crate::error::{Result, SqlError};
use crate::outline;
use crate::syntax::tree::{Call, Expr, ExprKind, Name};
use crate::typed::Typed;

/// The marker around a value that is in doubt.
const DOUBT: &str = "in doubt";
const MOST_FAULTS: usize = 100;

#[derive(Default)]
pub struct Review {
    pub faults: RefCell<Vec<SqlError>>,
    doubts: Cell<usize>,
}

/// A moment of binding, from which doubts are counted.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Mark {
    pub const START: Self = Self(0);
}

impl Binder<'_> {
    pub(super) fn is_reviewing(&self) -> bool {
        self.state.review.is_some()
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.state.review.as_ref().map_or(0, |review| review.doubts.get()))
    }

    pub(super) fn has_doubts(&self, since: Mark) -> bool {
        self.mark().0 > since.0
    }

    fn doubt(&self) {
        self.state.review.iter().for_each(|review| review.doubts.set(review.doubts.get() + 1));
    }

    /// Raises a doubt, and tells so, if any of `types` is not known.
    pub(super) fn doubts_any<'t>(&self, mut types: impl Iterator<Item = &'t DataType>) -> bool {
        let is_doubted = self.is_reviewing() && types.any(DataType::is_null);
        if is_doubted {
            self.doubt();
        }
        is_doubted
    }

    /// Gives `error` back, unless this is a review, which keeps it as a fault if it `is_certain`.
    pub(super) fn tolerate(&self, error: SqlError, is_certain: bool) -> Result<()> {
        let Some(review) = &self.state.review else { return Err(error) };
        let mut faults = review.faults.borrow_mut();
        let is_same = |other: &SqlError| other.span == error.span && other.message == error.message;
        if is_certain && faults.len() < MOST_FAULTS && !faults.iter().any(is_same) {
            faults.push(error);
        }
        self.doubt();
        Ok(())
    }

    /// `outcome` of what was bound `since`, or in a review `None` if that failed.
    pub(super) fn excused<T>(&self, outcome: Result<T>, since: Mark) -> Result<Option<T>> {
        outcome.map(Some).or_else(|error| self.tolerate(error, !self.has_doubts(since)).map(|()| None))
    }

    /// Tries one of two readings. If it fails, a review keeps no fault of it.
    pub(super) fn tentatively<T>(&self, reading: impl FnOnce() -> Result<T>) -> Option<T> {
        let Some(Review { faults, .. }) = &self.state.review else { return reading().ok() };
        let earlier = faults.borrow().len();
        let outcome = reading().ok().filter(|_| faults.borrow().len() == earlier);
        faults.borrow_mut().truncate(earlier);
        outcome
    }

    /// `outcome` of binding `expr`, or a doubt if that failed or met one.
    pub(super) fn reviewed(
        &self,
        outcome: Result<Bound>,
        expr: &Expr,
        scope: Scope,
        since: Mark,
    ) -> Result<Bound> {
        let has_doubts = self.has_doubts(since);
        let call = if let ExprKind::Call(call) = &expr.kind { Some(call) } else { None };
        let data_type = match &expr.kind {
            ExprKind::Cast { to, .. } => to.data_type.clone(),
            _ => DataType::Null,
        };
        match outcome {
            Ok(bound) if !has_doubts => Ok(bound),
            Ok(bound) => Ok(Bound { value: marker(DOUBT, vec![bound.value], data_type), ..bound }),
            Err(error) => {
                let is_certain = !has_doubts || call.is_some_and(|call| is_miscount(&error, call));
                self.tolerate(error, is_certain)?;
                // A call may be refused before its arguments are looked at.
                for argument in call.iter().filter(|_| !has_doubts).flat_map(|call| &call.args) {
                    if !matches!(
                        argument.kind,
                        ExprKind::Star(_) | ExprKind::Lambda(..) | ExprKind::Keyword(..)
                    ) {
                        self.expr(argument, Scope { allows_aggregates: true, ..scope })?;
                    }
                }
                let path = if let ExprKind::Path(path) = &expr.kind { &path[..] } else { &[] };
                Ok(Bound { value: marker(DOUBT, vec![], data_type), ..unknown_column(path) })
            }
        }
    }

    /// A doubt, if `path` may start with a column of `input` that is not known.
    pub(super) fn possible_column(&self, path: &[Name], input: &[Attribute]) -> Option<Bound> {
        let first = path.first().filter(|_| self.is_reviewing())?.text.to_lowercase();
        let is_of_table = |each: &Attribute| path.len() > 1 && each.qualifier.as_ref() == Some(&first);
        let names_table = input.iter().any(is_of_table);
        let is_possible = input.iter().any(|each| match (names_table, &each.qualifier) {
            (true, Some(_)) => is_of_table(each) && outline::stands_for(&each.key, &path[1].text),
            _ => outline::stands_for(&each.key, &first),
        });
        is_possible.then(|| self.doubted_column(path))
    }

    pub(super) fn doubted_column(&self, path: &[Name]) -> Bound {
        self.doubt();
        unknown_column(path)
    }
}

/// No doubt about its arguments changes how many they are.
fn is_miscount(error: &SqlError, call: &Call) -> bool {
    error.message.contains(" argument(s), not ")
        && !call.args.iter().any(|argument| matches!(argument.kind, ExprKind::Star(_)))
}

fn unknown_column(path: &[Name]) -> Bound {
    let name = path.last().map(|name| name.text.clone());
    Bound { value: unknown_value(), title: name.clone().unwrap_or("(?)".to_owned()), name }
}

pub fn unknown_value() -> Typed {
    marker(DOUBT, vec![], DataType::Null)
}

/// A condition that reads what `value` reads.
pub fn unknown_condition(value: Typed) -> Logical {
    marker(DOUBT, vec![value], DataType::Boolean).expr
}

pub fn is_doubt(part: &Logical) -> bool {
    matches!(part, Logical::ScalarFunction(call) if call.name() == DOUBT)
}

/// Whether it is known how many `columns` there are.
pub fn are_counted(columns: &[Attribute]) -> bool {
    columns.iter().all(|each| each.name != outline::ANY_COLUMNS)
}

impl Relation {
    pub(super) fn unknown() -> Result<Self> {
        Self::one_row().with_unknown(outline::ANY_COLUMNS, None)
    }

    /// The same names, over no plan to speak of. `keeps_types` unless they too are in doubt.
    pub(super) fn like(columns: &[Attribute], keeps_types: bool) -> Result<Self> {
        let column = |old: &Attribute| {
            let data_type = if keeps_types { &old.data_type } else { &DataType::Null };
            Ok((old.name.clone(), Typed { interval_fields: old.interval_fields, ..Typed::null(data_type)? }))
        };
        let mut rows = Self::of(plans::one_row(), columns.iter().map(column).collect::<Result<Vec<_>>>()?)?;
        rows.attributes.iter_mut().zip(columns).for_each(|(new, old)| new.qualifier = old.qualifier.clone());
        Ok(rows)
    }

    /// With one more column, whose type is not known.
    pub(super) fn with_unknown(mut self, name: &str, table: Option<&Name>) -> Result<Self> {
        let value = Typed::literal(ScalarValue::Null);
        let qualifier = table.map(|table| table.text.to_lowercase());
        let attribute = Attribute { qualifier, ..Attribute::new(name, &value) };
        self.plan = plans::extend(self.plan, vec![named(value.expr, &attribute.column)])?;
        self.attributes.push(attribute);
        Ok(self)
    }
}
