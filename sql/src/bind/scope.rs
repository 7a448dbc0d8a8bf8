//! What the names in an expression can mean.

use std::cell::RefCell;

use datafusion::logical_expr::Expr;

use super::relation::Attribute;
use super::select::TimeWindow;
use crate::error::{Result, SqlError, suggest};
use crate::outline::is_stand_in;
use crate::syntax::tree::{Name, Span, Window};
use crate::typed::Typed;

/// Where an expression stands.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The place, as errors name it.
    pub clause: &'a str,
    pub input: &'a [Attribute],
    /// The items of the select list that can be named.
    pub items: &'a [Attribute],
    pub precedence: Precedence<'a>,
    /// The parameters of the enclosing lambdas, innermost last, by their names in lower case.
    pub parameters: &'a [(String, Typed)],
    pub allows_aggregates: bool,
    pub allows_windows: bool,
    pub named_windows: &'a [&'a (Name, Window)],
    /// Where `window(...)` can stand: what it has asked for.
    pub time_window: Option<&'a RefCell<Option<TimeWindow>>>,
}

/// Which wins, when a name is both a column of the input and an item of the select list.
#[derive(Clone, Copy)]
pub enum Precedence<'a> {
    Input,
    Items,
    /// The input's column if it is one of these grouping keys.
    Keys(&'a [Typed]),
}

/// The column that the first `length` names of a path mean.
pub struct Found<'a> {
    pub attribute: &'a Attribute,
    pub length: usize,
}

impl<'a> Scope<'a> {
    /// For an expression on one row of `input`.
    pub fn new(clause: &'a str, input: &'a [Attribute]) -> Self {
        Self {
            clause,
            input,
            items: &[],
            precedence: Precedence::Input,
            parameters: &[],
            allows_aggregates: false,
            allows_windows: false,
            named_windows: &[],
            time_window: None,
        }
    }

    /// The column that `path` starts with, and whether it is an item of the select list.
    pub fn find(&self, path: &[Name]) -> Result<Option<(Found<'a>, bool)>> {
        let in_input = || Ok(find(self.input, path)?.map(|found| (found, false)));
        let in_items = || Ok(find(self.items, path)?.map(|found| (found, true)));
        let input_wins = match self.precedence {
            Precedence::Input => true,
            Precedence::Items => false,
            Precedence::Keys(keys) => matches!(find(self.input, path), Ok(Some(found))
                if keys.iter().any(|key| matches!(&key.expr, Expr::Column(key) if *key == found.attribute.column))),
        };
        match input_wins {
            true => in_input()?.map_or_else(in_items, |found| Ok(Some(found))),
            false => in_items()?.map_or_else(in_input, |found| Ok(Some(found))),
        }
    }

    /// The error for a path that means nothing, here or among the `outer` columns.
    pub fn unknown(&self, path: &[Name], outer: &[Attribute]) -> SqlError {
        let all = || self.input.iter().chain(self.items).chain(outer).filter(|each| !is_stand_in(&each.name));
        let spelled = spelled(path);
        let table = path.first().filter(|_| path.len() > 1).map(|first| first.text.to_lowercase());
        let of_table: Vec<_> = all().filter(|each| table.is_some() && each.qualifier == table).collect();
        let help = if all().any(|each| each.key == spelled.to_lowercase()) && path.len() > 1 {
            Some(format!("a name with a dot goes between backticks: `{spelled}`"))
        } else if let (Some(column), false) = (path.get(1), of_table.is_empty()) {
            suggest(&column.text, of_table.iter().map(|each| &each.name))
        } else {
            let tables = all().filter_map(|each| each.qualifier.as_ref()).filter(|_| path.len() > 1);
            let known: indexmap::IndexSet<_> = all().map(|each| &each.name).chain(tables).collect();
            path.first().and_then(|first| suggest(&first.text, known))
        };
        SqlError::new(format!("unknown column `{spelled}`")).with_help(help).at(span_of(path))
    }
}

/// As in Spark, `a.b` is a table's column before it is a column's field.
pub fn find<'a>(attributes: &'a [Attribute], path: &[Name]) -> Result<Option<Found<'a>>> {
    let keys: Vec<String> = path.iter().take(2).map(|name| name.text.to_lowercase()).collect();
    for length in (1..=keys.len()).rev() {
        let mut matches = attributes.iter().filter(|each| {
            each.key == keys[length - 1]
                && if length == 2 { each.qualifier.as_ref() == keys.first() } else { !each.is_hidden }
        });
        let Some(attribute) = matches.next() else { continue };
        let Some(other) = matches.find(|other| other.column != attribute.column) else {
            return Ok(Some(Found { attribute, length }));
        };
        let help = match (&attribute.qualifier, &other.qualifier) {
            (Some(one), Some(two)) if one != two => format!("write {one}.{0} or {two}.{0}", attribute.name),
            _ => "give the columns different names with AS".into(),
        };
        let message = format!("`{}` is ambiguous: several columns have that name", spelled(&path[..length]));
        return Err(SqlError::new(message).with_help(help).at(span_of(&path[..length])));
    }
    Ok(None)
}

pub fn spelled(path: &[Name]) -> String {
    path.iter().map(|name| name.text.as_str()).collect::<Vec<_>>().join(".")
}

fn span_of(path: &[Name]) -> Span {
    path.first().zip(path.last()).map_or(0..0, |(first, last)| first.span.start..last.span.end)
}
