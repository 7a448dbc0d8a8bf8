//! A whole query: `WITH`, its body, and the clauses that order and cut its rows.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::ScalarValue;

use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, Sort, SortExpr};

use super::Binder;
use super::plans::{self, Computed};
use super::relation::{Attribute, Relation, require_comparable};
use super::review::are_counted;
use super::scope::Scope;
use super::share::is_random;
use crate::error::{Result, SqlError, suggest};
use crate::syntax::tree::{Alias, Body, Expr, ExprKind, Literal, Name, Query, SortKey};

/// A table that `WITH` defines, and through it those defined earlier.
pub struct Definition<'a> {
    name: &'a Name,
    rows: Relation,
    is_read: Cell<bool>,
    earlier: Option<&'a Definition<'a>>,
}

impl Binder<'_> {
    pub(super) fn query(&self, query: &Query) -> Result<Relation> {
        for (at, (alias, _)) in query.with.iter().enumerate() {
            let name = &alias.name;
            if query.with[..at].iter().any(|(other, _)| other.name.text.eq_ignore_ascii_case(&name.text)) {
                let error = SqlError::new(format!("WITH defines `{}` twice", name.text));
                self.tolerate(error.at(name.span.clone()), true)?;
            }
        }
        let mark = self.mark();
        self.excused(self.query_with(&query.with, query), mark)?.map_or_else(Relation::unknown, Ok)
    }

    #[recursive::recursive]
    fn query_with(&self, with: &[(Alias, Query)], query: &Query) -> Result<Relation> {
        if let [(alias, defining), rest @ ..] = with {
            let mut rows = self.query(defining)?.aliased(alias)?.trimmed()?;
            rows.plan = self.shared(rows.plan)?;
            let definition =
                Definition { name: &alias.name, rows, is_read: Cell::new(false), earlier: self.definitions };
            return Binder { definitions: Some(&definition), ..*self }.query_with(rest, query);
        }
        let mut rows = match without_brackets(&query.body) {
            Body::Select(select) => self.select(select, Some(query))?,
            other => self.sorted(self.body(other)?, query)?,
        };
        let count = |expr: &Option<Expr>, clause| {
            let mark = self.mark();
            expr.as_ref().map_or(Ok(None), |expr| self.excused(self.row_count(expr, clause), mark))
        };
        let (skip, fetch) = (count(&query.offset, "OFFSET")?, count(&query.limit, "LIMIT")?);
        if skip.is_some() || fetch.is_some() {
            rows.plan = LogicalPlanBuilder::new(rows.plan).limit(skip.unwrap_or(0), fetch)?.build()?;
        }
        Ok(rows)
    }

    pub(super) fn body(&self, body: &Body) -> Result<Relation> {
        match body {
            Body::Select(select) => self.select(select, None),
            Body::Nested(query) => self.query(query),
            Body::Source(source) => self.source(source),
            Body::Chain(first, operations) => self.set_operations(first, operations),
        }
    }

    /// A table that `WITH` defines, or else one of the catalog.
    pub(super) fn table(&self, name: &Name) -> Result<Relation> {
        let key = name.text.to_lowercase();
        let definitions = || std::iter::successors(self.definitions, |definition| definition.earlier);
        if let Some(definition) = definitions().find(|definition| definition.name.text.to_lowercase() == key)
        {
            if definition.is_read.replace(true) && !self.is_reviewing() && is_random(&definition.rows.plan)? {
                return Err(SqlError::unsupported("reading twice a WITH table that holds random values")
                    .with_help("make it a statement of its own".to_string()));
            }
            return definition.rows.renewed();
        }
        match self.catalog.table(&name.text) {
            Some(table) => Relation::of_table(table),
            None => {
                let defined = definitions().map(|definition| &definition.name.text);
                let known = self.catalog.tables.iter().map(|(name, _)| name).chain(defined);
                Err(SqlError::new(format!("unknown table `{}`", name.text))
                    .with_help(suggest(&name.text, known)))
            }
        }
    }

    pub(super) fn row_count(&self, expr: &Expr, clause: &str) -> Result<usize> {
        match self.constant(expr, clause)?.0 {
            ScalarValue::Int32(Some(count @ 0..)) => Ok(count as usize),
            _ => Err(SqlError::new(format!("{clause} takes an int that is 0 or more")).at(expr.span.clone())),
        }
    }

    /// `rows` in the order that `query` asks for, which can name only their own columns.
    pub(super) fn sorted(&self, rows: Relation, query: &Query) -> Result<Relation> {
        let scope = Scope { allows_windows: true, ..Scope::new("ORDER BY", &rows.attributes) };
        let mut keys = self.sort_keys(query, &rows.attributes, scope)?;
        let plan = self.prepare(rows.plan.clone(), keys.iter_mut().map(|key| &mut key.expr).collect())?;
        Ok(Relation { plan: sort(plan, keys)?, ..rows })
    }

    /// The keys of `ORDER BY`, where a number is a position among the `outputs`.
    pub(super) fn sort_keys(
        &self,
        query: &Query,
        outputs: &[Attribute],
        scope: Scope,
    ) -> Result<Vec<SortExpr>> {
        // Rows are never spread over machines, so these keys are only checked.
        self.exprs(&query.distribute_by, scope)?;
        let mut keys = vec![];
        for (at, order @ SortKey { value, .. }) in query.order_by.iter().enumerate() {
            let values = match self.position(value, outputs, "ORDER BY")? {
                Some(position) => vec![outputs[position].value()],
                None if query.order_by.len() == 1 && means_all(value, outputs) => {
                    outputs.iter().map(Attribute::value).collect()
                }
                None => vec![self.expr(value, scope)?.value],
            };
            let is_last = at + 1 == query.order_by.len() && values.len() == 1;
            for key in values {
                require_comparable(&key.data_type, "ORDER BY")
                    .map_err(|error| error.at(value.span.clone()))?;
                // Which zero comes first matters only to a later key, and a plain column can reach the source.
                let key = if is_last && !key.data_type.is_nested() { key } else { plans::normalized(key) };
                if !key.is_constant() && !key.data_type.is_null() {
                    keys.extend(plans::sort_keys(key, order));
                }
            }
        }
        Ok(keys)
    }

    /// Which of the `items` of a select list `expr` points at, if it is a plain integer.
    pub(super) fn position(&self, expr: &Expr, items: &[Attribute], clause: &str) -> Result<Option<usize>> {
        let ExprKind::Literal(Literal::Number(digits)) = &expr.kind else { return Ok(None) };
        let (Ok(number), count) = (digits.parse::<i32>(), items.len()) else { return Ok(None) };
        if let Some(number) = usize::try_from(number).ok().filter(|number| (1..=count).contains(number)) {
            return Ok(Some(number - 1));
        }
        let message = format!("{clause} {number} is not a position in the select list of {count}");
        self.tolerate(SqlError::new(message).at(expr.span.clone()), are_counted(items)).map(|()| None)
    }
}

/// `(SELECT ...) ORDER BY x` can sort by what the select list leaves out, like the same without brackets.
fn without_brackets(mut body: &Body) -> &Body {
    while let Body::Nested(query) = body
        && let Query { with, order_by, distribute_by, windows, limit: None, offset: None, body: inner } =
            query.as_ref()
        && with.is_empty()
        && order_by.is_empty()
        && distribute_by.is_empty()
        && windows.is_empty()
    {
        body = inner;
    }
    body
}

pub fn sort(input: LogicalPlan, keys: Vec<SortExpr>) -> Result<LogicalPlan> {
    if keys.is_empty() {
        return Ok(input);
    }
    let mut computed = Computed::default();
    let expr = keys.into_iter().map(|key| SortExpr { expr: computed.column(key.expr), ..key }).collect();
    Ok(LogicalPlan::Sort(Sort { expr, input: Arc::new(computed.add_to(input)?), fetch: None }))
}

/// Whether `expr` is the word `ALL`, and none of `columns` has that name.
pub fn means_all(expr: &Expr, columns: &[Attribute]) -> bool {
    expr.as_name().is_some_and(|name| name.text.eq_ignore_ascii_case("all"))
        && columns.iter().all(|column| column.key != "all")
}
