//! Names in expressions: columns, their fields, and `*`.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Expr as Logical;

use super::{Bound, GROUPING_ID};
use crate::bind::Binder;
use crate::bind::relation::Attribute;
use crate::bind::review::Mark;
use crate::bind::scope::{self, Found, Precedence, Scope};
use crate::error::{Result, SqlError, suggest};
use crate::functions::collection;
use crate::syntax::tree::{Call, Expr, ExprKind, Name};
use crate::typed::Typed;
use crate::types;

/// Names that call a function, where no column has them.
const BARE_CALLS: &[(&str, &str)] = &[
    ("current_date", "current_date"),
    ("current_timestamp", "current_timestamp"),
    ("current_user", "current_user"),
    ("user", "current_user"),
    ("grouping__id", GROUPING_ID),
];

impl Binder<'_> {
    pub(super) fn path(&self, path: &[Name], scope: Scope) -> Result<Bound> {
        let (mut bound, length) = self.path_start(path, scope)?;
        if self.doubts_any(std::iter::once(&bound.value.data_type)) {
            return Ok(Bound { value: bound.value, ..self.doubted_column(path) });
        }
        for name in &path[length..] {
            bound = self.field(bound, name)?;
        }
        Ok(bound)
    }

    /// What the first names of `path` mean, and how many they are.
    fn path_start(&self, path: &[Name], scope: Scope) -> Result<(Bound, usize)> {
        let key = path.first().map(|first| first.text.to_lowercase()).unwrap_or_default();
        let titled = |value, length: usize, title: fn(&str) -> String| {
            let name = &path[length - 1].text;
            Ok((Bound { value, title: title(name), name: Some(name.clone()) }, length))
        };
        if let Some((_, value)) = scope.parameters.iter().rfind(|(name, _)| *name == key) {
            return titled(value.clone(), 1, |_| "namedlambdavariable()".into());
        }
        if let Some(window) =
            scope.time_window.and_then(|asked| asked.borrow().as_ref()?.named(&key, scope.input))
        {
            return titled(window, 1, str::to_owned);
        }
        // Two items in doubt may be the same column.
        let found = scope.find(path).inspect_err(|_| {
            let is_named = |item: &&Attribute| item.key == key;
            self.doubts_any(scope.items.iter().filter(is_named).map(|item| &item.data_type));
        })?;
        let is_settled =
            matches!(found, Some((_, is_item)) if !is_item || !matches!(scope.precedence, Precedence::Input));
        if !is_settled && let Some(possible) = self.possible_column(path, scope.input) {
            return Ok((possible, path.len()));
        }
        if let Some((Found { attribute, length }, is_item)) = found {
            return match is_item && matches!(scope.precedence, Precedence::Input) {
                true => titled(attribute.value(), length, |name| format!("lateralAliasReference({name})")),
                false => titled(attribute.value(), length, str::to_owned),
            };
        }
        if let ([_], Some((_, function))) = (path, BARE_CALLS.iter().find(|(name, _)| *name == key)) {
            let bound = self.call(&Call { name: function.to_string(), ..Call::default() }, scope)?;
            return Ok((Bound { name: (*function == GROUPING_ID).then_some(key), ..bound }, 1));
        }
        match scope::find(self.outer, path)? {
            Some(Found { attribute, length }) => {
                let table = attribute.qualifier.as_ref().map(|table| format!("{table}.")).unwrap_or_default();
                let name = path[length - 1].text.clone();
                Ok((
                    Bound {
                        value: outer_value(attribute),
                        title: format!("outer({table}{name})"),
                        name: Some(name),
                    },
                    length,
                ))
            }
            None if let Some(possible) = self.possible_column(path, self.outer) => Ok((possible, path.len())),
            // The call that gives the window of time may be the one that is in doubt.
            None if key.ends_with("window")
                && scope.time_window.is_some()
                && self.has_doubts(Mark::START) =>
            {
                Ok((self.doubted_column(path), path.len()))
            }
            None => Err(scope.unknown(path, self.outer)),
        }
    }

    pub(super) fn field(&self, parent: Bound, name: &Name) -> Result<Bound> {
        let title = match parent.value.data_type {
            DataType::Map(..) => format!("{}[{}]", parent.title, name.text),
            _ => format!("{}.{}", parent.title, name.text),
        };
        let value = collection::field(parent.value, &name.text, self.catalog.settings);
        Ok(Bound {
            value: value.map_err(|error| error.at(name.span.clone()))?,
            title,
            name: Some(name.text.clone()),
        })
    }

    /// The columns that `*` or `table.*` stands for. `None` if `path` is no table.
    pub(in crate::bind) fn star_columns<'s>(
        &self,
        path: &[Name],
        input: &'s [Attribute],
    ) -> Option<Vec<&'s Attribute>> {
        match path {
            [] => Some(input.iter().filter(|each| !each.is_hidden).collect()),
            [table] => {
                let table = Some(table.text.to_lowercase());
                let mut columns: Vec<_> = input.iter().filter(|each| each.qualifier == table).collect();
                columns.sort_by_key(|each| !each.is_hidden);
                (!columns.is_empty()).then_some(columns)
            }
            _ => None,
        }
    }

    /// What `path.*` stands for: a table's columns or a struct's fields.
    pub(in crate::bind) fn star(&self, path: &[Name], scope: Scope) -> Result<Vec<Bound>> {
        let named = |value, name: &str| Bound { value, title: name.into(), name: Some(name.into()) };
        if let Some(columns) = self.star_columns(path, scope.input) {
            self.doubts_any(columns.iter().map(|column| &column.data_type));
            return Ok(columns.into_iter().map(|column| named(column.value(), &column.name)).collect());
        }
        if let Some(columns) = self.star_columns(path, self.outer) {
            return Ok(columns.into_iter().map(|column| named(outer_value(column), &column.name)).collect());
        }
        let parent = self.path(path, scope).map_err(|error| match path {
            [table] if error.help.is_none() => {
                error.with_help(suggest(&table.text, scope.input.iter().flat_map(|each| &each.qualifier)))
            }
            _ => error,
        })?;
        let DataType::Struct(fields) = &parent.value.data_type else {
            let found = types::name(&parent.value.data_type);
            return Err(SqlError::new(format!("`.*` expands a table or a struct, not {found}")));
        };
        // In the name of a call, Spark shows the alias that it gives to each field, the parent included.
        let parent_title = match &parent.name {
            Some(name) if *name != parent.title => format!("{} AS {name}", parent.title),
            _ => parent.title.clone(),
        };
        let field = |name: &str| {
            let value = collection::field(parent.value.clone(), name, self.catalog.settings)?;
            Ok(Bound { title: format!("{parent_title}.{name} AS {name}"), ..named(value, name) })
        };
        fields.iter().map(|each| field(each.name())).collect()
    }

    /// `exprs`, where a `*` gives several.
    pub(in crate::bind) fn expand_stars(&self, exprs: &[Expr], scope: Scope) -> Result<Vec<Bound>> {
        let mut bound = vec![];
        for expr in exprs {
            match &expr.kind {
                ExprKind::Star(path) => {
                    bound.extend(self.star(path, scope).map_err(|error| error.at(expr.span.clone()))?)
                }
                _ => bound.push(self.expr(expr, scope)?),
            }
        }
        Ok(bound)
    }
}

fn outer_value(attribute: &Attribute) -> Typed {
    let field = types::field(&attribute.column.name, attribute.data_type.clone());
    Typed { expr: Logical::OuterReferenceColumn(field, attribute.column.clone()), ..attribute.value() }
}
