//! The arguments of a call: stars, lambdas, and those given by name.

use std::cell::RefCell;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr as Logical;
use datafusion::logical_expr::expr::LambdaVariable;

use super::Bound;
use crate::bind::Binder;
use crate::bind::plans::fresh;
use crate::bind::scope::Scope;
use crate::error::{Result, SqlError, suggest};
use crate::functions::{self, Call, Function, Lambda};
use crate::syntax::tree::{self, Expr, ExprKind, Literal, Name};
use crate::typed::Typed;
use crate::types;

/// A name, and the string that is its default, or else NULL.
type Parameter = (&'static str, Option<&'static str>);

/// The functions whose arguments can be named. The first must be given.
const PARAMETERS: &[(&str, &[Parameter])] = &[
    ("explode explode_outer posexplode posexplode_outer", &[("collection", None)]),
    ("inline inline_outer", &[("input", None)]),
    (
        "mask",
        &[
            ("str", None),
            ("upperChar", Some("X")),
            ("lowerChar", Some("x")),
            ("digitChar", Some("n")),
            ("otherChar", None),
        ],
    ),
];

/// Functions that are built under their usual name, so that a grouping key matches either spelling.
const SYNONYMS: &[(&str, &str)] = &[
    ("ceiling", "ceil"),
    ("char_length", "length"),
    ("character_length", "length"),
    ("dayofmonth", "day"),
    ("ifnull", "coalesce"),
    ("lcase", "lower"),
    ("len", "length"),
    ("nvl", "coalesce"),
    ("power", "pow"),
    ("substr", "substring"),
    ("ucase", "upper"),
];

impl Binder<'_> {
    /// Builds `function` on the arguments of `call`, which are bound in `scope`.
    pub(super) fn build(
        &self,
        name: &str,
        function: &Function,
        call: &tree::Call,
        scope: Scope,
    ) -> Result<Bound> {
        let reordered = in_position(name, &call.args)?;
        let (mut args, mut lambdas) = (vec![], vec![]);
        for arg in reordered.as_ref().unwrap_or(&call.args) {
            match &arg.kind {
                ExprKind::Lambda(parameters, body) => {
                    lambdas.push((args.len(), parameters, body));
                    args.push(Bound::new(Typed::literal(ScalarValue::Null), ""));
                }
                ExprKind::Star(path) if name == "count" && call.args.len() == 1 && !call.distinct => {
                    if self.star_columns(path, scope.input).is_some() && !path.is_empty() {
                        return Err(SqlError::new(
                            "`count(table.*)` is ambiguous: write count(*), or list the columns",
                        ));
                    }
                    match path.is_empty() {
                        true => args.push(Bound::new(Typed::literal(1_i64), "1")),
                        false => args.extend(self.star(path, scope)?),
                    }
                }
                _ => args.extend(self.expand_stars(std::slice::from_ref(arg), scope)?),
            }
        }
        let titles =
            RefCell::new(args.iter_mut().map(|arg| std::mem::take(&mut arg.title)).collect::<Vec<_>>());
        let bind_lambda = |at: usize, offered: &[DataType]| {
            let Some((_, parameters, body)) = lambdas.iter().find(|(position, ..)| *position == at) else {
                return Err(SqlError::new(format!("argument {} of `{name}` must be a lambda", at + 1)));
            };
            let (lambda, title) = self.lambda(parameters, body, offered, scope)?;
            titles.borrow_mut()[at] = title;
            Ok(lambda)
        };
        let within_group = call.within_group.as_ref();
        let sorted = within_group.map(|key| self.expr(&key.value, scope)).transpose()?;
        let (args, arg_names): (Vec<_>, _) = args.into_iter().map(|arg| (arg.value, arg.name)).unzip();
        let title = (function.title_by_types)(name, &args, &titles.borrow());
        let value = function.build(Call {
            arg_names,
            distinct: call.distinct,
            ignore_nulls: call.ignore_nulls,
            windowed: call.over.is_some(),
            within_group: sorted
                .as_ref()
                .zip(within_group)
                .map(|(by, key)| (by.value.clone(), !key.ascending)),
            lambdas: (!lambdas.is_empty()).then_some(&bind_lambda as functions::BindLambda),
            ..Call::new(
                SYNONYMS.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| usual),
                args,
                self.catalog.settings,
            )
        })?;
        let mut titles = titles.take();
        if let Some((at, _, body)) = lambdas.iter().find(|(at, ..)| titles[*at].is_empty()) {
            return Err(SqlError::new(format!("argument {} of `{name}` cannot be a lambda", at + 1))
                .at(body.span.clone()));
        }
        if let Some(first) = titles.first_mut().filter(|_| call.distinct) {
            first.insert_str(0, "DISTINCT ");
        }
        // `IGNORE NULLS` makes Spark forget by which name the function was called.
        let forgets = call.ignore_nulls && ["first_value", "last_value"].contains(&name);
        let mut title = title.unwrap_or_else(|| {
            function.title(if forgets { name.trim_end_matches("_value") } else { name }, &titles)
        });
        if let Some((by, key)) = sorted.zip(within_group) {
            title +=
                &format!(" WITHIN GROUP (ORDER BY {}{})", by.title, if key.ascending { "" } else { " DESC" });
        }
        Ok(Bound::new(value, title))
    }

    fn lambda(
        &self,
        names: &[Name],
        body: &Expr,
        offered: &[DataType],
        scope: Scope,
    ) -> Result<(Lambda, String)> {
        let mut visible = scope.parameters.to_vec();
        let mut parameters = vec![];
        for (at, name) in names.iter().enumerate() {
            let refuse = |message: String| Err(SqlError::new(message).at(name.span.clone()));
            let key = name.text.to_lowercase();
            let Some(data_type) = offered.get(at) else {
                return refuse(format!("this lambda takes at most {} parameter(s)", offered.len()));
            };
            if visible[scope.parameters.len()..].iter().any(|(other, _)| *other == key) {
                return refuse(format!("the lambda has two parameters named `{}`", name.text));
            }
            let unique = fresh(&key).name;
            let variable =
                LambdaVariable::new(unique.clone(), Some(types::field(&unique, data_type.clone())));
            visible.push((key, Typed::new(Logical::LambdaVariable(variable), data_type.clone())));
            parameters.push(unique);
        }
        let body = self.expr(body, Scope { parameters: &visible, ..scope })?;
        let title =
            format!("lambdafunction({}{})", body.title, ", namedlambdavariable()".repeat(names.len()));
        Ok((Lambda { parameters, body: body.value }, title))
    }
}

/// `args` in the order of the function's parameters, if any is given by name.
fn in_position(function: &str, args: &[Expr]) -> Result<Option<Vec<Expr>>> {
    let Some(first) = args.iter().position(|arg| matches!(arg.kind, ExprKind::Keyword(..))) else {
        return Ok(None);
    };
    let Some((_, parameters)) =
        PARAMETERS.iter().find(|(names, _)| names.split(' ').any(|name| name == function))
    else {
        return Err(SqlError::new(format!("`{function}` takes no named arguments")));
    };
    let mut placed: Vec<Option<Expr>> = args[..first].iter().cloned().map(Some).collect();
    placed.resize(parameters.len().max(first), None);
    for arg in &args[first..] {
        let ExprKind::Keyword(name, value) = &arg.kind else {
            return Err(SqlError::new("an argument after a named one needs a name too").at(arg.span.clone()));
        };
        let Some(at) = parameters.iter().position(|(known, _)| *known == name.text) else {
            return Err(SqlError::new(format!("`{function}` has no parameter `{}`", name.text))
                .with_help(suggest(&name.text, parameters.iter().map(|(known, _)| known)))
                .at(name.span.clone()));
        };
        if placed[at].replace(Expr::clone(value)).is_some() {
            return Err(SqlError::new(format!("`{}` is given twice", name.text)).at(name.span.clone()));
        }
    }
    let or_default = |(at, arg): (usize, Option<Expr>)| match (arg, at) {
        (Some(arg), _) => Ok(arg),
        (None, 0) => Err(SqlError::new(format!("`{function}` needs its argument `{}`", parameters[0].0))),
        (None, _) => {
            let default = parameters[at].1.map_or(Literal::Null, |text| Literal::String(text.into()));
            Ok(Expr::new(ExprKind::Literal(default), args[first].span.clone()))
        }
    };
    placed.into_iter().enumerate().map(or_default).collect::<Result<_>>().map(Some)
}
