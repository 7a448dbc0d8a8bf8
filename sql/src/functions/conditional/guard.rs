//! Keeps a condition such as `n > 0` in front of what would fail without it.
//!
//! DataFusion works out both sides of `AND` and `OR`, and turns a `CASE` of booleans into them.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator, cast, lit};

use crate::functions::network::CIDR_CONTAINS;
use crate::functions::user::is_plugin_name;
use crate::kernel::kernel;
use crate::typed::Typed;

/// Functions that fail the run on some values of their argument at a position, unless it is a literal.
const FALLIBLE: &[(&str, usize)] = &[
    ("map map_concat map_from_arrays map_from_entries sequence transform_keys", 0),
    ("aes_decrypt to_binary to_number unbase64 url_decode", 0),
    ("to_date to_timestamp to_unix_timestamp unix_timestamp", 0),
    ("array_insert element_at try_element_at sequence slice", 1),
    ("from_utc_timestamp to_utc_timestamp regexp_extract regexp_replace rlike", 1),
    ("regexp_extract sequence slice split_part", 2),
];

/// Whether `expr` fails the run on some rows.
pub fn may_fail(expr: &Expr) -> bool {
    let fails = |expr: &Expr| {
        let Expr::ScalarFunction(call) = expr else { return false };
        let name = call.name().split('#').next().unwrap_or_default();
        let varies = |at: usize| call.args.get(at).is_some_and(|arg| arg.as_literal().is_none());
        ["assert_true", "raise_error"].contains(&name)
            || name.starts_with("xpath")
            || is_plugin_name(name)
            || FALLIBLE.iter().any(|(names, at)| varies(*at) && names.split(' ').any(|other| other == name))
    };
    matches!(expr.exists(|part| Ok(fails(part))), Ok(true))
}

/// A `CASE` of booleans. If a part may fail it becomes one of numbers, which DataFusion leaves alone.
pub fn boolean_case(case: Case) -> Expr {
    let parts = case.when_then_expr.iter().flat_map(|(condition, value)| [condition, value]);
    if !parts.chain(&case.else_expr).any(|part| may_fail(part)) {
        return Expr::Case(case);
    }
    let number = |value: Box<Expr>| Box::new(cast(*value, DataType::Int8));
    let branches = case.when_then_expr.into_iter().map(|(condition, value)| (condition, number(value)));
    Expr::Case(Case::new(None, branches.collect(), case.else_expr.map(number))).eq(lit(1_i8))
}

/// Hiding such a condition would make a join compare every pair of rows.
fn may_be_join_key(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            left.any_column_refs() && right.any_column_refs()
        }
        Expr::ScalarFunction(call) if call.name() == CIDR_CONTAINS => {
            call.args.iter().all(Expr::any_column_refs)
        }
        _ => false,
    }
}

/// The value that `IN` or `NOT IN` looks for.
fn listed(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::InList(test) => Some(&test.expr),
        Expr::Not(inner) => listed(inner),
        _ => None,
    }
}

/// The operands of a chain of `AND`s (if `all`) or of `OR`s, where one that may fail is left out on the rows
/// that an earlier one has settled.
pub fn guarded(operands: &[Expr], all: bool) -> Vec<Expr> {
    let guard = |(at, operand): (usize, &Expr)| {
        if (all || matches!(operand, Expr::Not(_)))
            && let Some(tested) = listed(operand)
            && operands[..at].iter().any(|other| listed(other) == Some(tested))
        {
            // DataFusion would merge the two lists, and if nothing were left forget that the value may be NULL.
            return kernel(
                "apart",
                vec![Typed::new(operand.clone(), DataType::Boolean)],
                DataType::Boolean,
                |batch| batch.column(0),
            )
            .expr;
        }
        if at == 0 || !may_fail(operand) || (all && may_be_join_key(operand)) {
            return operand.clone();
        }
        let earlier = operands[..at].iter().filter(|earlier| !earlier.is_volatile()).cloned();
        let settled = earlier.map(|earlier| if all { earlier.is_false() } else { earlier.is_true() });
        let branches: Vec<_> = settled.map(|settled| (Box::new(settled), Box::new(lit(all)))).collect();
        match branches.is_empty() {
            true => operand.clone(),
            false => boolean_case(Case::new(None, branches, Some(Box::new(operand.clone())))),
        }
    };
    operands.iter().enumerate().map(guard).collect()
}
