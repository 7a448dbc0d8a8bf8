//! `SELECT`: its clauses, in the order in which they apply.

mod group;
mod list;
mod time_window;
pub mod window;

use std::cell::RefCell;

use datafusion::logical_expr::{Expr as Logical, LogicalPlan};

pub use self::group::Grouping;
use self::list::List;
pub use self::time_window::TimeWindow;
use super::Binder;
use super::expr::{GROUPING, GROUPING_ID};
use super::plans;
use super::query::{means_all, sort};
use super::relation::{Attribute, Relation, require_comparable};
use super::review::{Mark, is_doubt};
use super::scope::{Precedence, Scope};
use crate::error::{Result, SqlError};
use crate::outline;
use crate::syntax::tree::{Expr, ExprKind, GroupBy, Query, Select};
use crate::typed::Typed;

/// What a review knows of the result of a `SELECT`, even if its later clauses fail.
#[derive(Default)]
struct Known {
    items: Option<Vec<Attribute>>,
    other_names: Option<String>,
}

impl Binder<'_> {
    /// `query` is the one whose whole body this is: its order can use what the select list leaves out.
    pub(super) fn select(&self, select: &Select, query: Option<&Query>) -> Result<Relation> {
        let mark = self.mark();
        let source = Binder { broadcast: &select.broadcast, ..*self }.source(&select.from)?;
        let mut known = Known::default();
        let outcome = self.clauses(select, query, source, &mut known);
        let rows = match (self.excused(outcome, mark)?, known.items) {
            (Some(rows), _) => rows,
            (None, Some(items)) => Relation::like(&items, true)?,
            (None, None) => Relation::unknown()?,
        };
        known.other_names.iter().try_fold(rows, |rows, names| rows.with_unknown(names, None))
    }

    fn clauses(
        &self,
        select: &Select,
        query: Option<&Query>,
        Relation { mut plan, attributes: input }: Relation,
        known: &mut Known,
    ) -> Result<Relation> {
        let mark = self.mark();
        if let Some(condition) = &select.filter {
            let bound = self.condition(condition, Scope::new("WHERE", &input))?;
            if !self.has_doubts(mark) {
                plan = self.filter(plan, bound).map_err(|error| error.at(condition.span.clone()))?;
            }
        }

        let named_windows: Vec<_> =
            select.windows.iter().chain(query.iter().flat_map(|query| &query.windows)).collect();
        let time_window = RefCell::new(None);
        let of_rows = Scope {
            time_window: Some(&time_window),
            named_windows: &named_windows,
            ..Scope::new("GROUP BY", &input)
        };
        // The select list can name the window of time that GROUP BY asks for.
        for key in select.group_by.iter().flat_map(|group_by| &group_by.keys) {
            if matches!(&key.kind, ExprKind::Call(call) if call.name.to_lowercase().ends_with("window")) {
                self.expr(key, of_rows)?;
            }
        }
        let of_groups =
            Scope { clause: "the select list", allows_aggregates: true, allows_windows: true, ..of_rows };
        let mut list = self.list(&select.items, of_groups)?;
        let items = list.outputs();
        let is_in_doubt = self.has_doubts(mark);
        known.items = self.is_reviewing().then(|| items.clone());
        let names = input.iter().map(|each| (each.name.as_str(), &each.data_type));
        known.other_names = list.has_doubtful_names.then(|| outline::other_names(names));
        let is_grouped = select.having.is_some() || list.exprs().any(|(expr, _)| has_aggregate(expr));
        let before_keys = self.mark();
        let grouping = match &select.group_by {
            Some(group_by) => {
                Some(self.grouping(select, group_by, &list, Scope { items: &items, ..of_rows })?)
            }
            None => is_grouped.then(Grouping::default),
        };
        let keys = grouping.as_ref().map_or(&[][..], |grouping| &grouping.keys);
        let is_grouping_sure = !self.has_doubts(before_keys)
            && !keys.iter().any(|key| plans::contains(&key.expr, is_doubt))
            && !items.iter().any(|item| outline::is_stand_in(&item.name));

        let after =
            Scope { items: &items, allows_aggregates: grouping.is_some() || is_in_doubt, ..of_groups };
        let mut having = None;
        if let Some((condition, grouping)) = select.having.as_ref().zip(grouping.as_ref()) {
            having = Some((self.having(condition, grouping, after)?, condition.span.clone()));
        }
        let in_order = Scope { clause: "ORDER BY", precedence: Precedence::Items, ..after };
        let is_distinct = select.distinct && !is_in_doubt;
        let ordering = query.filter(|_| !is_distinct);
        let mut order =
            ordering.map(|query| self.sort_keys(query, &items, in_order)).transpose()?.unwrap_or_default();

        if let Some(window) = time_window.take() {
            plan = self.add_time_window(plan, window, keys)?;
        }
        if let Some(grouping) = grouping {
            let spans = ordering.and_then(|query| query.order_by.first().zip(query.order_by.last()));
            let order_span = spans.map_or(0..0, |(first, last)| first.value.span.start..last.value.span.end);
            let mut later: Vec<_> = having.iter_mut().map(|(expr, span)| (expr, span.clone())).collect();
            later.extend(order.iter_mut().map(|key| (&mut key.expr, order_span.clone())));
            plan = match self.group(plan, &grouping, list.exprs().chain(later).collect()) {
                Ok(plan) => plan,
                Err(error) => {
                    let is_certain = is_grouping_sure && error.message.ends_with(group::UNGROUPED);
                    self.tolerate(error.clone(), is_certain || !self.has_doubts(Mark::START))?;
                    return Err(error);
                }
            };
        }
        if let Some((condition, span)) = having {
            plan = list.compute_for(self, plan, &condition)?;
            plan = self.filter(plan, condition).map_err(|error| error.at(span))?;
        }
        let mut rows = list.compute(self, plan)?;
        rows.plan = self.prepare(rows.plan, order.iter_mut().map(|key| &mut key.expr).collect())?;
        rows.plan = sort(rows.plan, order)?;
        match (is_distinct, query) {
            (true, Some(query)) => self.sorted(rows.distinct("DISTINCT")?, query),
            (true, None) => rows.distinct("DISTINCT"),
            (false, _) => Ok(rows),
        }
    }

    /// Adds to `input` the subqueries and window functions in `exprs`, which then name their columns.
    pub(super) fn prepare(&self, input: LogicalPlan, mut exprs: Vec<&mut Logical>) -> Result<LogicalPlan> {
        window::compute(self.join_subqueries(input, &mut exprs)?, &mut exprs)
    }

    /// A name means the input's column wherever the grouping allows it, and else the item.
    fn having(&self, condition: &Expr, grouping: &Grouping, scope: Scope) -> Result<Logical> {
        let scope = Scope { clause: "HAVING", allows_windows: false, ..scope };
        match self.tentatively(|| self.condition(condition, scope)) {
            Some(bound) if grouping.covers(&bound, scope.input) => Ok(bound),
            _ => self.condition(condition, Scope { precedence: Precedence::Keys(&grouping.keys), ..scope }),
        }
    }

    fn grouping(&self, select: &Select, group_by: &GroupBy, list: &List, scope: Scope) -> Result<Grouping> {
        if let ([only], None) = (&group_by.keys[..], &group_by.sets)
            && means_all(only, scope.input)
            && means_all(only, scope.items)
        {
            let values =
                scope.items.iter().map(|item| list.inlined(item.value())).collect::<Result<Vec<_>>>()?;
            let keys: Vec<Typed> = values.into_iter().filter(|value| !has_aggregate(&value.expr)).collect();
            keys.iter().try_for_each(check_key).map_err(|error| error.at(only.span.clone()))?;
            return Grouping::new(keys, None, None);
        }
        let mut keys = vec![];
        for key in &group_by.keys {
            let value = match self.position(key, scope.items, "GROUP BY")? {
                Some(_) if select.items.iter().any(|item| matches!(item.value.kind, ExprKind::Star(_))) => {
                    return Err(SqlError::new(
                        "GROUP BY cannot count positions in a select list that has `*`",
                    )
                    .at(key.span.clone()));
                }
                Some(at) => scope.items[at].value(),
                None => self.expr(key, scope)?.value,
            };
            let checked = list.inlined(value).and_then(|value| check_key(&value).map(|()| value));
            keys.push(checked.map_err(|error| error.at(key.span.clone()))?);
        }
        let span = group_by.keys.last().map_or(0..0, |last| last.span.clone());
        Grouping::new(keys, group_by.sets.as_deref(), group_by.declared).map_err(|error| error.at(span))
    }
}

fn check_key(key: &Typed) -> Result<()> {
    if has_aggregate(&key.expr) || window::is_in(&key.expr) {
        return Err(SqlError::new("GROUP BY cannot use an aggregate or a window function"));
    }
    require_comparable(&key.data_type, "GROUP BY")
}

/// Whether `expr` has a value only for a group of rows.
pub fn has_aggregate(expr: &Logical) -> bool {
    plans::contains(expr, |part| match part {
        Logical::AggregateFunction(_) => true,
        Logical::ScalarFunction(call) => [GROUPING, GROUPING_ID].contains(&call.name()),
        _ => false,
    })
}
