//! Calls of functions: which kind may stand where, and with which clauses.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Expr as Logical;

use super::Bound;
use crate::bind::Binder;
use crate::bind::plans::{self, marker};
use crate::bind::review::is_doubt;
use crate::bind::scope::{Precedence, Scope};
use crate::error::{Result, SqlError, suggest};
use crate::functions::{self, Function, Kind, UserFunction};
use crate::syntax::tree::{Call, Expr, ExprKind};
use crate::typed::Typed;

/// The markers of `grouping(key)` and `grouping_id(keys)`, until the rows are grouped.
pub const GROUPING: &str = "grouping";
pub const GROUPING_ID: &str = "grouping_id";

const IGNORING_NULLS: &[&str] =
    &["first", "first_value", "last", "last_value", "any_value", "lag", "lead", "nth_value"];

/// The call, if `expr` is one of a generator; and whether that keeps rows that give nothing.
pub fn generator_call<'e>(expr: &'e Expr, binder: &Binder) -> Option<(&'e Call, bool)> {
    let ExprKind::Call(call) = &expr.kind else { return None };
    let name = call.name.to_lowercase();
    let built_in = || functions::lookup(&name).filter(|_| name != "window");
    match binder.user_function(&name).map(|own| &own.function).or_else(built_in)?.kind {
        Kind::Generator { outer } => Some((call, outer)),
        _ => None,
    }
}

impl Binder<'_> {
    pub(super) fn call(&self, call: &Call, scope: Scope) -> Result<Bound> {
        let name = call.name.to_lowercase();
        if [GROUPING, GROUPING_ID, "window", "session_window"].contains(&name.as_str())
            && self.user_function(&name).is_none()
        {
            check_clauses(&name, Kind::Scalar, call)?;
            let args =
                self.exprs(&call.args, Scope { time_window: None, precedence: Precedence::Input, ..scope })?;
            return if name.ends_with("window") {
                self.time_window(&name, args, scope)
            } else {
                grouping(&name, args, scope)
            };
        }
        let (name, function) = self.function(call)?;
        check_clauses(&name, function.kind, call)?;
        match (function.kind, &call.over) {
            (Kind::Aggregate | Kind::Window, Some(window)) => self.over(&name, function, call, window, scope),
            (Kind::Window, None) => {
                Err(SqlError::new(format!("`{name}` needs a window: add OVER (ORDER BY ...)")))
            }
            (Kind::Aggregate, None) => self.aggregate_call(&name, function, call, scope),
            (Kind::Generator { .. }, _) => {
                Err(SqlError::new(format!("`{name}` gives rows, so it cannot stand here"))
                    .with_help("make it a whole item of the select list, or use LATERAL VIEW".to_string()))
            }
            _ => self.build(&name, function, call, scope),
        }
    }

    /// The array of structs that a generator's rows come from.
    pub(in crate::bind) fn generator(&self, call: &Call, scope: Scope) -> Result<Typed> {
        let (name, function) = self.function(call)?;
        check_clauses(&name, function.kind, call)?;
        Ok(self.build(&name, function, call, scope)?.value)
    }

    pub(super) fn user_function(&self, name: &str) -> Option<&UserFunction> {
        self.catalog.functions.iter().rfind(|function| function.name.to_lowercase() == name)
    }

    /// What `call` calls, and its name in columns and messages.
    pub(in crate::bind) fn function(&self, call: &Call) -> Result<(String, &Function)> {
        let name = call.name.to_lowercase();
        if let Some(own) = self.user_function(&name) {
            return Ok((own.name.clone(), &own.function));
        }
        let function = functions::lookup(&name).ok_or_else(|| {
            let own = self.catalog.functions.iter().map(|function| function.name.as_str());
            let known: Vec<&str> = functions::names().into_iter().chain(own).collect();
            SqlError::new(format!("unknown function `{name}`")).with_help(suggest(&name, known))
        })?;
        Ok((name, function))
    }

    fn aggregate_call(&self, name: &str, function: &Function, call: &Call, scope: Scope) -> Result<Bound> {
        if !scope.allows_aggregates {
            return Err(SqlError::new(format!("the aggregate `{name}` cannot stand in {}", scope.clause))
                .with_help((scope.clause == "WHERE").then(|| "use HAVING to filter groups".to_string())));
        }
        let inside = Scope {
            clause: "another aggregate",
            precedence: if let Precedence::Keys(_) = scope.precedence {
                Precedence::Input
            } else {
                scope.precedence
            },
            allows_aggregates: false,
            allows_windows: false,
            ..scope
        };
        let mut bound = self.build(name, function, call, inside)?;
        if let Some(condition) = &call.filter {
            let inside = Scope { clause: "FILTER", ..inside };
            bound.title += &format!(" FILTER (WHERE {})", self.expr(condition, inside)?.title);
            only_where(&mut bound.value.expr, &self.condition(condition, inside)?)?;
        }
        let holds = |test: fn(&Logical) -> bool| plans::contains(&bound.value.expr, test);
        if holds(|part| matches!(part, Logical::OuterReferenceColumn(..))) {
            return Err(SqlError::unsupported("an aggregate of the enclosing query's columns in a subquery"));
        }
        let is_random =
            |part: &Logical| part.is_volatile_node() && !self.is_subquery(part) && !is_doubt(part);
        if plans::contains(&bound.value.expr, is_random) {
            return Err(SqlError::new(format!("`{name}` cannot take a random value"))
                .with_help("compute the value in a subquery".to_string()));
        }
        if holds(|part| matches!(part, Logical::LambdaVariable(_))) {
            return Err(SqlError::new("an aggregate cannot read the parameter of a lambda"));
        }
        Ok(bound)
    }
}

/// Makes the aggregates in `expr` see only the rows that meet `condition`.
pub fn only_where(expr: &mut Logical, condition: &Logical) -> Result<()> {
    plans::replace(expr, |part| {
        let Logical::AggregateFunction(aggregate) = part else { return Ok(None) };
        let mut aggregate = aggregate.clone();
        let both = aggregate.params.filter.take().map_or(condition.clone(), |own| own.and(condition.clone()));
        aggregate.params.filter = Some(Box::new(both));
        Ok(Some(Logical::AggregateFunction(aggregate)))
    })
}

fn grouping(name: &str, args: Vec<Bound>, scope: Scope) -> Result<Bound> {
    if !scope.allows_aggregates {
        return Err(SqlError::new(format!("`{name}` cannot stand in {}", scope.clause)));
    }
    if name == GROUPING && args.len() != 1 {
        return Err(SqlError::new(format!("`{name}` takes 1 argument(s), not {}", args.len())));
    }
    let (args, titles): (Vec<_>, Vec<_>) = args.into_iter().map(|arg| (arg.value, arg.title)).unzip();
    let returns = if name == GROUPING { DataType::Int8 } else { DataType::Int64 };
    Ok(Bound::new(marker(name, args, returns), format!("{name}({})", titles.join(", "))))
}

fn check_clauses(name: &str, kind: Kind, call: &Call) -> Result<()> {
    let is_aggregate = kind == Kind::Aggregate;
    let clauses = [
        ("DISTINCT", call.distinct, is_aggregate && call.over.is_none()),
        ("FILTER", call.filter.is_some(), is_aggregate && call.over.is_none()),
        ("IGNORE NULLS", call.ignore_nulls, IGNORING_NULLS.contains(&name)),
        ("WITHIN GROUP", call.within_group.is_some(), ["percentile_cont", "percentile_disc"].contains(&name)),
        ("OVER", call.over.is_some(), is_aggregate || kind == Kind::Window),
    ];
    match clauses.iter().find(|(_, is_given, is_allowed)| *is_given && !is_allowed) {
        Some((clause, ..)) if !matches!(kind, Kind::Refused(_)) => {
            let place = if is_aggregate && call.over.is_some() { " over a window" } else { "" };
            Err(SqlError::new(format!("`{name}`{place} does not take {clause}")))
        }
        _ => Ok(()),
    }
}
