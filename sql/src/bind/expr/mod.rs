//! Expressions: each gets its type, its casts, and the name that Spark gives its column.

mod arguments;
mod call;
mod literal;
mod names;
mod over;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{self as logical, Operator};

pub use self::call::{GROUPING, GROUPING_ID, generator_call, only_where};
use super::plans::balanced;
use super::review::unknown_condition;
use super::scope::Scope;
use super::{Binder, limits};
use crate::cast::{Mode, cast_with};
use crate::error::{Result, SqlError, suggest};
use crate::functions::conditional::guarded;
use crate::functions::operator::rewritten_title;
use crate::functions::{self, Call, collection};
use crate::syntax::tree::{Expr, ExprKind, Type};
use crate::typed::Typed;
use crate::{coercion, types};

/// A bound expression.
#[derive(Debug, Clone)]
pub struct Bound {
    pub value: Typed,
    /// How Spark prints it in the name of a column.
    pub title: String,
    /// The name that it has by itself, as a column, a field or an alias.
    pub name: Option<String>,
}

impl Bound {
    pub fn new(value: Typed, title: impl Into<String>) -> Self {
        Self { value, title: title.into(), name: None }
    }
}

impl Binder<'_> {
    #[recursive::recursive]
    pub(super) fn expr(&self, expr: &Expr, scope: Scope) -> Result<Bound> {
        let (depth, mark) = (self.state.depth.get(), self.mark());
        self.state.depth.set(depth + 1);
        let bound = limits::EXPRESSION_DEPTH
            .check(depth)
            .and_then(|()| self.expr_of_kind(&expr.kind, scope))
            .and_then(within_size);
        let bound = self.reviewed(bound.map_err(|error| error.at(expr.span.clone())), expr, scope, mark);
        self.state.depth.set(depth);
        bound
    }

    pub(super) fn exprs(&self, exprs: &[Expr], scope: Scope) -> Result<Vec<Bound>> {
        exprs.iter().map(|expr| self.expr(expr, scope)).collect()
    }

    /// The condition of `WHERE`, `HAVING` or `ON`.
    pub(super) fn condition(&self, expr: &Expr, scope: Scope) -> Result<logical::Expr> {
        let mark = self.mark();
        let value = self.expr(expr, scope)?.value;
        if value.data_type != DataType::Boolean {
            let (clause, found) = (scope.clause, types::name(&value.data_type));
            let error = SqlError::new(format!("{clause} needs a boolean, not {found}"))
                .with_help("compare the value with another".to_owned());
            self.tolerate(error.at(expr.span.clone()), !self.has_doubts(mark))?;
            return Ok(unknown_condition(value));
        }
        Ok(value.expr)
    }

    /// An expression that `clause` needs before any row is read, as a literal.
    pub(super) fn constant(&self, expr: &Expr, clause: &str) -> Result<(ScalarValue, Bound)> {
        let bound = self.expr(expr, Scope::new(clause, &[]))?;
        let value = bound
            .value
            .constant()
            .and_then(|value| value.ok_or_else(|| SqlError::new(format!("{clause} needs a constant"))));
        Ok((value.map_err(|error| error.at(expr.span.clone()))?, bound))
    }

    fn expr_of_kind(&self, kind: &ExprKind, scope: Scope) -> Result<Bound> {
        let misplaced = |what: &str| Err(SqlError::new(format!("{what} cannot stand here")));
        match kind {
            ExprKind::Literal(literal) => literal::bind(literal, self.catalog.settings),
            ExprKind::Parameter(name) => self.parameter(name),
            ExprKind::Path(path) => self.path(path, scope),
            ExprKind::Operator(name @ ("and" | "or"), operands) => {
                self.connect(*name == "and", self.exprs(operands, scope)?)
            }
            ExprKind::Operator("not", operands) => {
                let mut bound = self.operator("not", self.exprs(operands, scope)?)?;
                if let logical::Expr::Not(condition) = bound.value.expr {
                    bound.value.expr = self.negated(*condition);
                }
                Ok(bound)
            }
            ExprKind::Operator("||", operands) => self.concatenate(self.exprs(operands, scope)?),
            ExprKind::Operator(name, operands) => self.operator(name, self.exprs(operands, scope)?),
            ExprKind::Call(call) => self.call(call, scope),
            ExprKind::Case { operand, branches } => self.case(operand.as_deref(), branches, scope),
            ExprKind::Cast { value, to, or_null } => self.cast(self.expr(value, scope)?, to, *or_null),
            ExprKind::Field(value, name) => self.field(self.expr(value, scope)?, name),
            ExprKind::Subscript(value, key) => {
                self.subscript(self.expr(value, scope)?, self.expr(key, scope)?)
            }
            ExprKind::LikeMany { function, all, negated, operands } => {
                self.like_many(function, *all, *negated, self.exprs(operands, scope)?)
            }
            ExprKind::Is(value, truth) => {
                let truth = Bound::new(Typed::literal(*truth), truth.to_string());
                self.operator("<=>", vec![self.expr(value, scope)?, truth])
            }
            ExprKind::Row(values) => self.row(values, scope),
            ExprKind::Named(value, name) => {
                let Bound { value, title, .. } = self.expr(value, scope)?;
                Ok(Bound { value, title: format!("{title} AS {}", name.text), name: Some(name.text.clone()) })
            }
            ExprKind::Subquery(query) => self.scalar_subquery(query, scope),
            ExprKind::Exists(query) => self.exists(query, scope),
            ExprKind::InSubquery(value, query) => self.in_subquery(value, query, scope),
            ExprKind::Star(_) => misplaced("`*`"),
            ExprKind::Lambda(..) => misplaced("a lambda"),
            ExprKind::Keyword(..) => misplaced("a named argument"),
        }
    }

    /// A row of the function table, applied to `operands`.
    pub(super) fn operator(&self, name: &str, operands: Vec<Bound>) -> Result<Bound> {
        let function = functions::find(name)?;
        let (mut args, mut titles, mut arg_names) = (vec![], vec![], vec![]);
        for operand in operands {
            args.push(operand.value);
            titles.push(operand.title);
            arg_names.push(operand.name);
        }
        let call = Call { arg_names, ..Call::new(name, args, self.catalog.settings) };
        let title = rewritten_title(&call, &titles).unwrap_or_else(|| function.title(name, &titles));
        Ok(Bound::new(function.build(call)?, title))
    }

    fn parameter(&self, name: &str) -> Result<Bound> {
        let Some(value) = self.catalog.parameters.get(name) else {
            let nearest = suggest(name, self.catalog.parameters.keys()).map(|advice| format!("; {advice}"));
            return Err(SqlError::new(format!("the parameter `:{name}` has no value"))
                .with_help(format!("give it with -D {name}=VALUE{}", nearest.unwrap_or_default())));
        };
        Ok(Bound::new(Typed::literal(value.as_str()), value))
    }

    /// A chain of `AND`s, or of `OR`s.
    fn connect(&self, all: bool, operands: Vec<Bound>) -> Result<Bound> {
        let (operator, word) = if all { (Operator::And, "AND") } else { (Operator::Or, "OR") };
        let mut title = "(".repeat(operands.len().saturating_sub(1));
        let mut conditions = vec![];
        for operand in operands {
            title +=
                &if conditions.is_empty() { operand.title } else { format!(" {word} {})", operand.title) };
            let found = operand.value.data_type.clone();
            let condition = coercion::implicit(operand.value, &DataType::Boolean, self.catalog.settings)?;
            let refusal = || SqlError::new(format!("{word} needs booleans, not {}", types::name(&found)));
            conditions.push(condition.ok_or_else(refusal)?.expr);
        }
        let condition = balanced(guarded(&conditions, all), operator).unwrap_or(logical::lit(all));
        Ok(Bound::new(Typed::new(condition, DataType::Boolean), title))
    }

    /// `a || b || c` is one call, though its name says two.
    fn concatenate(&self, operands: Vec<Bound>) -> Result<Bound> {
        let mut title = "concat(".repeat(operands.len().saturating_sub(1));
        for (at, operand) in operands.iter().enumerate() {
            title += &if at == 0 { operand.title.clone() } else { format!(", {})", operand.title) };
        }
        Ok(Bound { title, ..self.operator("concat", operands)? })
    }

    fn case(&self, operand: Option<&Expr>, branches: &[Expr], scope: Scope) -> Result<Bound> {
        let mut branches = self.exprs(branches, scope)?;
        if let Some(operand) = operand {
            let operand = self.expr(operand, scope)?;
            for [condition, _] in branches.as_chunks_mut().0 {
                *condition = self.operator("=", vec![operand.clone(), condition.clone()])?;
            }
        }
        self.operator("when", branches)
    }

    fn cast(&self, operand: Bound, to: &Type, or_null: bool) -> Result<Bound> {
        let (mode, word) = if or_null { (Mode::Try, "TRY_CAST") } else { (Mode::Lenient, "CAST") };
        let value = cast_with(operand.value, &to.data_type, to.interval_fields, mode, self.catalog.settings)?;
        // Spark leaves a cast to an array, a map or a struct out of the name.
        Ok(Bound::new(
            value,
            match to.data_type.is_nested() {
                true => operand.title,
                false => format!("{word}({} AS {})", operand.title, literal::type_title(to)),
            },
        ))
    }

    fn subscript(&self, container: Bound, key: Bound) -> Result<Bound> {
        let name = key.value.expr.as_literal().and_then(|key| key.try_as_str()?).map(str::to_owned);
        let title = match (&name, &container.value.data_type) {
            (Some(name), DataType::Struct(_) | DataType::List(_)) => format!("{}.{name}", container.title),
            _ => format!("{}[{}]", container.title, key.title),
        };
        Ok(Bound {
            value: collection::subscript(container.value, key.value, self.catalog.settings)?,
            title,
            name,
        })
    }

    fn like_many(&self, function: &str, all: bool, negated: bool, mut operands: Vec<Bound>) -> Result<Bound> {
        let text = operands.remove(0);
        let are_literals = operands
            .iter()
            .all(|pattern| pattern.value.data_type == types::STRING && pattern.value.is_constant());
        let test = |pattern| {
            let test = self.operator(function, vec![text.clone(), pattern])?;
            if negated { self.operator("not", vec![test]) } else { Ok(test) }
        };
        let mut bound = self.connect(all, operands.into_iter().map(test).collect::<Result<_>>()?)?;
        if are_literals {
            let text = if function == "ilike" { format!("lower({})", text.title) } else { text.title };
            bound.title = format!(
                "{}like{}({text})",
                if negated { "not" } else { "" },
                if all { "all" } else { "any" }
            );
        }
        Ok(bound)
    }

    /// `(a, b)`, which is a struct.
    fn row(&self, values: &[Expr], scope: Scope) -> Result<Bound> {
        let values = self.expand_stars(values, scope)?;
        let part = |(at, value): (usize, &Bound)| match &value.name {
            Some(name) => format!("{name}, {}", value.title),
            None => format!("col{}, {}", at + 1, value.title),
        };
        let title =
            format!("named_struct({})", values.iter().enumerate().map(part).collect::<Vec<_>>().join(", "));
        Ok(Bound { title, ..self.operator("struct", values)? })
    }
}

fn within_size(bound: Bound) -> Result<Bound> {
    let mut parts = 0;
    bound.value.expr.apply(|_| {
        parts += 1;
        Ok(TreeNodeRecursion::Continue)
    })?;
    limits::EXPRESSION_PARTS.check(parts).map(|()| bound)
}
