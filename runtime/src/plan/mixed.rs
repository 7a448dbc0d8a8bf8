//! An input whose rows include its bad records, to be told apart by hidden columns.

use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use punchline_sql::Table;
use punchline_sql::typed::Typed;

use super::{DatasetId, Datasets};
use crate::{Error, Result};

const HIDDEN_PREFIX: &str = "punchline:";

/// Starts the names of the hidden columns that make the `rejected` stream. A row is a bad record if
/// the one called `value` is not NULL.
pub const REJECTED_PREFIX: &str = "punchline:rejected:";

pub(crate) struct Mixed(pub Table);

impl Mixed {
    fn columns(&self) -> impl Iterator<Item = (&str, Typed)> {
        let columns = self.0.plan.schema().iter();
        let columns =
            columns.map(|(table, field)| Typed::new(Expr::from((table, field)), field.data_type().clone()));
        self.0.names.iter().map(String::as_str).zip(columns)
    }

    pub fn column(&self, name: &str) -> Option<Typed> {
        self.columns().find(|(own, _)| own.to_lowercase() == name.to_lowercase()).map(|(_, column)| column)
    }

    pub fn is_rejected(&self) -> Option<Expr> {
        Some(self.column(&format!("{REJECTED_PREFIX}value"))?.expr.is_not_null())
    }

    /// The good rows that meet `condition`, without the hidden columns.
    pub fn accepted(&self, condition: Option<Expr>) -> Result<Table> {
        let condition = self.is_rejected().map(|is_rejected| !is_rejected).into_iter().chain(condition);
        self.part(condition.reduce(Expr::and), |name| {
            Some(name).filter(|name| !name.starts_with(HIDDEN_PREFIX))
        })
    }

    pub fn rejected(&self) -> Result<Table> {
        let none =
            || Error::new("this input has no `rejected` stream: it decodes neither JSON lines nor CSV");
        self.part(Some(self.is_rejected().ok_or_else(none)?), |name| name.strip_prefix(REJECTED_PREFIX))
    }

    fn part(&self, condition: Option<Expr>, shown: fn(&str) -> Option<&str>) -> Result<Table> {
        let (names, columns): (_, Vec<_>) =
            self.columns().filter_map(|(name, column)| Some((shown(name)?.to_owned(), column.expr))).unzip();
        let rows = condition
            .into_iter()
            .try_fold(LogicalPlanBuilder::from(self.0.plan.clone()), LogicalPlanBuilder::filter)?;
        Ok(Table { plan: rows.project(columns)?.build()?, names })
    }
}

impl Datasets {
    /// The dataset of each of the `streams` of a batch input.
    pub(crate) fn streams_of(&mut self, input: Table, streams: &[String]) -> Result<Vec<(DatasetId, Table)>> {
        let rows = Mixed(input);
        let dataset = |stream: &String| match rows.is_rejected() {
            None => self.add(rows.0.clone()),
            Some(_) if stream == "rejected" => self.add(rows.rejected()?),
            Some(_) => self.add(rows.accepted(None)?),
        };
        streams.iter().map(dataset).collect()
    }
}
