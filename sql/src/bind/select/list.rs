//! The select list. An item can name an earlier one, so items are computed in layers.

use std::collections::{HashMap, HashSet};

use datafusion::common::Column;
use datafusion::logical_expr::{Expr as Logical, LogicalPlan};

use super::window;
use crate::bind::expr::{Bound, generator_call};
use crate::bind::generate::Generator;
use crate::bind::plans::{self, named};
use crate::bind::relation::{Attribute, Relation};
use crate::bind::review::{are_counted, is_doubt, unknown_value};
use crate::bind::scope::Scope;
use crate::bind::{Binder, limits};
use crate::error::{Result, SqlError};
use crate::outline::ANY_COLUMNS;
use crate::syntax::tree::{self, Expr, ExprKind, Span};
use crate::typed::Typed;

#[derive(Default)]
pub struct List {
    items: Vec<Item>,
    /// The position of each item that has a column of its own.
    positions: HashMap<Column, usize>,
    generators: Vec<(Generator, Span)>,
    /// In a review, whether mending an item may change its name.
    pub has_doubtful_names: bool,
}

struct Item {
    output: Attribute,
    expr: Logical,
    span: Span,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// A column of the input, under its own name.
    Passed,
    Waiting,
    Computed,
    Generated,
}

impl Binder<'_> {
    pub(super) fn list(&self, items: &[tree::Item], scope: Scope) -> Result<List> {
        let mut list = List::default();
        let mut aliases: Vec<Attribute> = vec![];
        for item in items {
            let (start, mark, span) = (list.items.len(), self.mark(), &item.value.span);
            let added = self.add_item(&mut list, item, Scope { items: &aliases, ..scope });
            if self.excused(added.map_err(|error| error.at(span.clone())), mark)?.is_none() {
                let names = item.aliases.iter().map(|alias| alias.text.as_str());
                let names = names.chain(item.aliases.is_empty().then_some(ANY_COLUMNS));
                names.for_each(|name| list.add(name, unknown_value(), span));
            }
            list.has_doubtful_names |=
                item.aliases.is_empty() && self.has_doubts(mark) && !is_sure_name(item, scope);
            if !item.aliases.is_empty() {
                aliases.extend(list.items[start..].iter().map(|item| item.output.clone()));
            }
        }
        Ok(list)
    }

    fn add_item(&self, list: &mut List, item: &tree::Item, scope: Scope) -> Result<()> {
        let span = &item.value.span;
        if let Some((call, is_outer)) = generator_call(&item.value, self) {
            let generator = Generator::new(
                self.generator(call, Scope { items: &[], ..scope })?,
                is_outer,
                &item.aliases,
            )?;
            generator
                .outputs
                .iter()
                .for_each(|output| list.push(output.clone(), output.expr(), span, State::Generated));
            list.generators.push((generator, span.clone()));
            return Ok(());
        }
        match (&item.value.kind, &item.aliases[..]) {
            (ExprKind::Star(path), []) => match self.star_columns(path, scope.input) {
                Some(columns) => columns.into_iter().for_each(|column| list.pass(column.clone(), span)),
                None => self
                    .star(path, scope)?
                    .into_iter()
                    .for_each(|field| list.add(&field.name.unwrap_or(field.title), field.value, span)),
            },
            (_, [alias]) => list.add(&alias.text, self.expr(&item.value, scope)?.value, span),
            (kind, []) => {
                let bound = self.expr(&item.value, scope)?;
                let name = self.column_name(&item.value, &bound, scope)?;
                let column = bound.value.expr.try_as_col().filter(|_| matches!(kind, ExprKind::Path(_)));
                match column.and_then(|column| scope.input.iter().find(|each| each.column == *column)) {
                    Some(column) => {
                        let mut output = column.clone();
                        output.rename(&name);
                        list.pass(output, span);
                    }
                    None => list.add(&name, bound.value, span),
                }
            }
            _ => return Err(SqlError::new("only a generator takes several names")),
        }
        Ok(())
    }

    /// The name of an item that has no alias.
    fn column_name(&self, expr: &Expr, bound: &Bound, scope: Scope) -> Result<String> {
        let own = match &expr.kind {
            ExprKind::Path(_) => bound.name.clone(),
            ExprKind::Cast { value, .. } if matches!(value.kind, ExprKind::Path(_)) => {
                let operand = self.expr(value, scope)?;
                operand.name.filter(|_| {
                    matches!(operand.value.expr, Logical::Column(_) | Logical::OuterReferenceColumn(..))
                        || is_doubt(&operand.value.expr)
                })
            }
            _ => None,
        };
        Ok(own.unwrap_or_else(|| bound.title.clone()))
    }
}

/// Whether `item` is a column that exists, or may well.
fn is_sure_name(item: &tree::Item, scope: Scope) -> bool {
    let ExprKind::Path(path) = &item.value.kind else { return false };
    match scope.find(path) {
        Ok(Some((found, _))) => found.attribute.data_type.is_null(),
        _ => !are_counted(scope.input),
    }
}

impl List {
    fn push(&mut self, output: Attribute, expr: Logical, span: &Span, state: State) {
        if state != State::Passed {
            self.positions.insert(output.column.clone(), self.items.len());
        }
        self.items.push(Item { output, expr, span: span.clone(), state });
    }

    fn pass(&mut self, column: Attribute, span: &Span) {
        let expr = column.expr();
        self.push(Attribute { is_hidden: false, ..column }, expr, span, State::Passed);
    }

    fn add(&mut self, name: &str, value: Typed, span: &Span) {
        self.push(Attribute::new(name, &value), value.expr, span, State::Waiting);
    }

    pub fn outputs(&self) -> Vec<Attribute> {
        self.items.iter().map(|item| item.output.clone()).collect()
    }

    /// All that it computes from the input.
    pub fn exprs(&mut self) -> impl Iterator<Item = (&mut Logical, Span)> {
        let generator =
            self.generators.iter_mut().map(|(generator, span)| (&mut generator.rows, span.clone()));
        self.items.iter_mut().map(|item| (&mut item.expr, item.span.clone())).chain(generator)
    }

    /// `value`, with the expression of each item that it names.
    pub fn inlined(&self, mut value: Typed) -> Result<Typed> {
        plans::replace(&mut value.expr, |part| {
            let Some(at) = part.try_as_col().and_then(|column| self.positions.get(column)) else {
                return Ok(None);
            };
            let item = &self.items[*at];
            if item.state == State::Generated || !self.named_by(&item.expr).is_empty() {
                return Err(SqlError::unsupported(format!(
                    "grouping by `{}`, which comes from a generator or from another item,",
                    item.output.name
                )));
            }
            Ok(Some(item.expr.clone()))
        })?;
        Ok(value)
    }

    /// The positions of the items that `expr` names.
    fn named_by(&self, expr: &Logical) -> Vec<usize> {
        expr.column_refs().into_iter().filter_map(|column| self.positions.get(column).copied()).collect()
    }

    /// Adds to `input` the items that the condition of `HAVING` needs.
    pub fn compute_for(
        &mut self,
        binder: &Binder,
        input: LogicalPlan,
        expr: &Logical,
    ) -> Result<LogicalPlan> {
        let mut needed: HashSet<usize> = self.named_by(expr).into_iter().collect();
        for (at, item) in self.items.iter().enumerate().rev() {
            if needed.contains(&at) {
                if item.state == State::Generated || window::is_in(&item.expr) {
                    let message =
                        format!("`{}` is computed after HAVING, which cannot use it", item.output.name);
                    return Err(SqlError::new(message).at(item.span.clone()));
                }
                needed.extend(self.named_by(&item.expr));
            }
        }
        self.compute_where(binder, input, |at| needed.contains(&at))
    }

    /// All the items over `input`, whose own columns stay in the plan.
    pub fn compute(mut self, binder: &Binder, mut input: LogicalPlan) -> Result<Relation> {
        for (generator, span) in std::mem::take(&mut self.generators) {
            input = binder.generate(input, &generator).map_err(|error| error.at(span))?;
        }
        let plan = self.compute_where(binder, input, |_| true)?;
        let output = |item: Item| match (item.state, item.expr) {
            // Grouping may have put the column's values in another.
            (State::Passed, Logical::Column(column)) => Attribute { column, ..item.output },
            _ => item.output,
        };
        Ok(Relation { plan, attributes: self.items.into_iter().map(output).collect() })
    }

    fn compute_where(
        &mut self,
        binder: &Binder,
        mut plan: LogicalPlan,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<LogicalPlan> {
        let mut depths = vec![0; self.items.len()];
        let mut layers: Vec<Vec<(Logical, Column)>> = vec![];
        for at in (0..self.items.len()).filter(|at| is_wanted(*at)) {
            if self.items[at].state == State::Waiting {
                let layer = self
                    .named_by(&self.items[at].expr)
                    .into_iter()
                    .map(|other| depths[other])
                    .max()
                    .unwrap_or(0);
                depths[at] = layer + 1;
                layers.resize_with(layers.len().max(layer + 1), Vec::new);
                let item = &mut self.items[at];
                item.state = State::Computed;
                layers[layer].push((std::mem::take(&mut item.expr), item.output.column.clone()));
            }
        }
        limits::ALIAS_LAYERS.check(layers.len())?;
        for mut layer in layers {
            plan = binder.prepare(plan, layer.iter_mut().map(|(expr, _)| expr).collect())?;
            plan =
                plans::extend(plan, layer.into_iter().map(|(expr, column)| named(expr, &column)).collect())?;
        }
        Ok(plan)
    }
}
