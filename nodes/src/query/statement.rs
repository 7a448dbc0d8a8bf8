//! The settings as one `SELECT`. What comes after grouping reads the groups as a subquery.

use datafusion::arrow::datatypes::DataType;
use punchline_runtime::{Context, Error, Result};
use punchline_sql::{Catalog, Statement, Table, suggest, types};

use super::filter::{Filter, Match, Rules};
use super::scope::{Found, Scope};
use super::settings::{Aggregation, JoinType, Order, Query, Summary};
use super::text::{self, Text};
use crate::sql::is_same;

/// The name of the subquery.
const GROUPS: &str = "summary";

/// An item of a select list.
struct Item {
    value: Text,
    name: String,
    /// The column that it copies, if it copies one.
    source: Option<Found>,
    data_type: DataType,
}

impl Item {
    fn copy(source: Found, name: String, setting: String) -> Self {
        let value = Text::from(source.sql()).made_from(setting);
        Self { value, name, data_type: source.data_type.clone(), source: Some(source) }
    }

    fn text(&self) -> Text {
        match self
            .source
            .as_ref()
            .is_some_and(|source| source.name() == self.name && source.sql() == self.value.sql)
        {
            true => self.value.clone(),
            false => self.value.clone().then(format!(" AS {}", text::name(&self.name))),
        }
    }
}

/// The conditions of the filter.
#[derive(Default)]
struct Conditions {
    before_grouping: Vec<Text>,
    after_grouping: Vec<Text>,
    match_any: bool,
}

struct Writer<'a> {
    query: &'a Query,
    inputs: &'a [(String, Table)],
    context: &'a Context,
    tables: Scope,
    /// The keys and then the summaries. Empty if the query does not group.
    groups: Vec<Item>,
}

pub fn write(query: &Query, inputs: &[(String, Table)], context: &Context) -> Result<Text> {
    let used = query.tables(&inputs.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
    let tables = used.into_iter().map(|at| (inputs[at].0.clone(), inputs[at].1.schema().fields().clone()));
    let tables = Scope(tables.collect());
    Writer { query, inputs, context, groups: groups(query, &tables)?, tables }.statement()
}

impl Writer<'_> {
    fn statement(&self) -> Result<Text> {
        let from = self.source()?;
        let Conditions { before_grouping, after_grouping, match_any } = self.conditions(&from)?;
        let joiner = if match_any { "\n   OR " } else { "\n  AND " };
        let keys = self.groups.iter().filter(|item| item.source.is_some()).map(|key| key.value.clone());
        let rows = from.clause("\nWHERE ", before_grouping, joiner).clause("\nGROUP BY ", keys, ", ");

        let (columns, distinct) = (self.columns()?, self.query.distinct);
        let order = self.order(&columns)?;
        let statement = if self.groups.is_empty() {
            select(&columns, distinct).then(rows)
        } else if columns.is_empty() && after_grouping.is_empty() {
            select(&self.groups, false).then(rows)
        } else {
            let groups = select(&self.groups, false).then(rows);
            let outer =
                select(&columns, distinct).then("\nFROM (\n").then(groups).then(format!("\n) AS {GROUPS}"));
            outer.clause("\nWHERE ", after_grouping, joiner)
        };
        Ok(statement.clause("\nORDER BY ", order, ", "))
    }

    /// `FROM` and the joins.
    fn source(&self) -> Result<Text> {
        let table = |at: usize| text::name(&self.tables.0[at].0);
        let mut from = Text::from(format!("\nFROM {}", table(0)));
        for (at, join) in self.query.joins.iter().enumerate() {
            if join.on.is_empty() {
                return Err(
                    Error::new("expected one or more pairs of columns").in_setting(format!("joins[{at}].on"))
                );
            }
            let pairs = join.on.iter().enumerate().map(|(number, pair)| {
                let setting = format!("joins[{at}].on[{number}]");
                let side = |tables, name, side: &str| {
                    self.tables
                        .find_among(tables, name)
                        .map_err(|error| error.in_setting(side).in_setting(&setting))
                };
                let (left, right) =
                    (side(0..at + 1, &pair.left, "left")?, side(at + 1..at + 2, &pair.right, "right")?);
                Ok(Text::from(format!("{} = {}", left.sql(), right.sql())).made_from(setting))
            });
            let kind = match join.r#type {
                JoinType::Inner => "INNER",
                JoinType::Left => "LEFT",
                JoinType::Right => "RIGHT",
                JoinType::Full => "FULL",
            };
            let start = format!("\n{kind} JOIN {} ON ", table(at + 1));
            from = from.clause(&start, pairs.collect::<Result<Vec<_>>>()?, " AND ");
        }
        Ok(from)
    }

    fn conditions(&self, from: &Text) -> Result<Conditions> {
        let mut conditions = Conditions::default();
        match &self.query.filter {
            None => {}
            Some(Filter::Expression(sql)) => {
                let condition = Text::verbatim(sql, "filter");
                let lowered = sql.to_lowercase();
                let is_on_summary =
                    self.summaries().any(|summary| lowered.contains(&summary.name.to_lowercase()))
                        && !self.can_plan(&format!("SELECT 1{}\nWHERE {}", from.sql, condition.sql));
                if is_on_summary { &mut conditions.after_grouping } else { &mut conditions.before_grouping }
                    .push(condition);
            }
            Some(Filter::Rules(Rules { r#match, rules })) => {
                let is_summary = |name: &str| self.summaries().any(|summary| is_same(&summary.name, name));
                conditions.match_any = *r#match == Match::Any;
                // `OR` cannot be split in two.
                let all_wait = conditions.match_any && rules.iter().any(|rule| is_summary(&rule.column));
                for (at, rule) in rules.iter().enumerate() {
                    let setting = format!("filter.rules[{at}]");
                    let (column, list) = match all_wait || is_summary(&rule.column) {
                        true => (self.find(&rule.column), &mut conditions.after_grouping),
                        false => (self.tables.find(&rule.column), &mut conditions.before_grouping),
                    };
                    let condition = column
                        .map_err(|error| error.in_setting("column"))
                        .and_then(|column| rule.condition(&column, &self.context.sql));
                    list.push(
                        Text::from(condition.map_err(|error| error.in_setting(&setting))?).made_from(setting),
                    );
                }
            }
        }
        Ok(conditions)
    }

    fn summaries(&self) -> impl Iterator<Item = &Item> {
        self.groups.iter().filter(|item| item.source.is_none())
    }

    fn can_plan(&self, sql: &str) -> bool {
        let (parameters, settings) = (self.context.variables.values(), &self.context.sql);
        let catalog = Catalog { tables: self.inputs, functions: &[], parameters, settings };
        Statement::parse(sql).and_then(|statement| statement.plan(catalog)).is_ok()
    }

    /// A column of the groups if the query groups, and else of the tables.
    fn find(&self, name: &str) -> Result<Found> {
        if self.groups.is_empty() {
            return self.tables.find(name);
        }
        let fields = self.groups.iter().map(|item| types::field(&item.name, item.data_type.clone()));
        let groups = Scope(vec![(GROUPS.to_owned(), fields.collect())]);
        groups.find(name).or_else(|_| {
            let column = self.tables.find(name).ok();
            match self.groups.iter().find(|key| column.is_some() && key.source == column) {
                Some(key) => groups.find(&key.name),
                // A review has made it up.
                None if let Some(column) = column.as_ref().filter(|column| column.data_type.is_null()) => {
                    Ok(column.clone())
                }
                None if column.is_some() => {
                    Err(Error::new(format!("`{name}` is gone once the rows are grouped"))
                        .with_help("add it to `group_by`, or summarize it".to_owned()))
                }
                None => Err(Error::new(format!("unknown column `{name}`"))
                    .with_help(suggest(name, self.groups.iter().map(|item| &item.name)))),
            }
        })
    }

    fn columns(&self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for (at, column) in self.query.columns.iter().enumerate() {
            let setting = format!("columns[{at}]");
            let mut item = match &column.source {
                Some(name) => {
                    let source =
                        self.find(name).map_err(|error| error.in_setting("source").in_setting(&setting))?;
                    let name = column.name.clone().unwrap_or_else(|| free_name(&source, &items));
                    Item::copy(source, name, setting.clone())
                }
                None => Item {
                    value: Text::verbatim(
                        column.expression.as_deref().unwrap_or_default(),
                        format!("{setting}.expression"),
                    ),
                    name: column.name.clone().unwrap_or_default(),
                    source: None,
                    data_type: DataType::Null,
                },
            };
            if let Some(type_name) = &column.r#type {
                let cast = Text::from("CAST(").then(item.value).then(format!(" AS {type_name})"));
                item.value = cast.made_from(format!("{setting}.type"));
            }
            add(item, &mut items, &setting)?;
        }
        Ok(items)
    }

    fn order(&self, columns: &[Item]) -> Result<Vec<Text>> {
        let key = |name: &str| {
            if let Some(item) = columns.iter().find(|item| is_same(&item.name, name)) {
                return Ok(text::name(&item.name));
            }
            let found = self.find(name).map_err(|error| {
                match error.message.starts_with("unknown") && !columns.is_empty() {
                    true => Error::new(format!("unknown column `{name}`"))
                        .with_help(suggest(name, columns.iter().map(|item| &item.name))),
                    false => error,
                }
            })?;
            match columns.iter().find(|item| item.source.as_ref() == Some(&found)) {
                _ if columns.is_empty() => Ok(found.sql()),
                Some(item) if self.query.distinct => Ok(text::name(&item.name)),
                None if self.query.distinct => Err(Error::new(format!("`{name}` is not in the result"))
                    .with_help("with `distinct`, sort on one of `columns`".to_owned())),
                _ => Ok(found.with_table().sql()),
            }
        };
        let keys = self.query.sort.iter().enumerate().map(|(at, sort)| {
            let setting = format!("sort[{at}].column");
            let key = key(&sort.column).map_err(|error| error.in_setting(&setting))?;
            Ok(Text::from(key).then(if sort.order == Order::Desc { " DESC" } else { "" }).made_from(setting))
        });
        keys.collect()
    }
}

fn select(items: &[Item], distinct: bool) -> Text {
    let keyword = if distinct { "SELECT DISTINCT " } else { "SELECT " };
    match items {
        [] => Text::from(format!("{keyword}*")),
        _ => Text::default().clause(keyword, items.iter().map(Item::text), ",\n       "),
    }
}

/// The keys and then the summaries.
fn groups(query: &Query, tables: &Scope) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for (at, name) in query.group_by.iter().enumerate() {
        let setting = format!("group_by[{at}]");
        let key = tables.find(name).map_err(|error| error.in_setting(&setting))?;
        let name = free_name(&key, &items);
        add(Item::copy(key, name, setting.clone()), &mut items, &setting)?;
    }
    for (at, summary) in query.summarize.iter().enumerate() {
        let setting = format!("summarize[{at}]");
        let item = summarize(summary, tables).map_err(|error| error.in_setting(&setting))?;
        add(Item { value: item.value.made_from(&setting), ..item }, &mut items, &setting)?;
    }
    Ok(items)
}

fn summarize(summary: &Summary, tables: &Scope) -> Result<Item> {
    let named = summary.column.as_deref().filter(|name| *name != "*");
    let column =
        named.map(|name| tables.find(name)).transpose().map_err(|error| error.in_setting("column"))?;
    if column.is_none() && summary.aggregation != Aggregation::Count {
        return Err(Error::new("`column` is required"));
    }
    let own_type = column.as_ref().map_or(DataType::Null, |column| column.data_type.clone());
    // Rules need to know only that a result is a number, not of which kind.
    let (title, start, data_type) = match summary.aggregation {
        Aggregation::Count => ("count", "count(", DataType::Int64),
        Aggregation::CountDistinct => ("count_distinct", "count(DISTINCT ", DataType::Int64),
        Aggregation::Min => ("min", "min(", own_type),
        Aggregation::Max => ("max", "max(", own_type),
        Aggregation::Sum => ("sum", "sum(", DataType::Float64),
        Aggregation::Avg => ("avg", "avg(", DataType::Float64),
    };
    let (argument, default_name) = match &column {
        Some(column) => (column.sql(), format!("{title}_{}", column.name())),
        None => ("*".to_owned(), title.to_owned()),
    };
    let name = summary.name.clone().unwrap_or(default_name);
    Ok(Item { value: format!("{start}{argument})").into(), name, source: None, data_type })
}

fn free_name(column: &Found, items: &[Item]) -> String {
    let is_taken = items.iter().any(|item| is_same(&item.name, column.name()));
    if is_taken { column.long_name() } else { column.name().to_owned() }
}

fn add(item: Item, items: &mut Vec<Item>, setting: &str) -> Result<()> {
    if items.iter().any(|other| is_same(&other.name, &item.name)) {
        let error = Error::new(format!("two columns would be named `{}`", item.name));
        return Err(error.with_help("give one another `name`".to_owned()).in_setting(setting));
    }
    items.push(item);
    Ok(())
}
