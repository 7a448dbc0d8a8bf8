//! An opened input.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::{Expr, SortExpr};
use datafusion::physical_plan::ExecutionPlan;

use crate::{Error, Result};

/// Names that lead from a column, or a struct, to a field inside it. The empty path is the whole.
pub type FieldPath = Vec<String>;

/// Rows with known columns, which can be read more than once.
#[async_trait]
pub trait Source: std::fmt::Debug + Send + Sync {
    fn schema(&self) -> SchemaRef;

    /// A plan that gives the columns of `scan`. Partitions come in the order of the data, if it has one.
    async fn scan(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>>;

    /// Whether reading again, for a second subscriber, gives the same rows and costs less than sharing.
    fn is_cheap_to_reread(&self) -> bool {
        false
    }

    /// Whether reading again gives the same rows, and beats sharing if the readers each want only a
    /// part or a summary of them.
    fn is_cheap_to_reread_in_part(&self) -> bool {
        false
    }

    /// Whether [`Self::first_rows`] and [`Self::groups`] are worth asking.
    fn takes_work(&self) -> bool {
        false
    }

    /// A source with fewer rows, among which are those that are `wanted`.
    async fn first_rows(&self, _wanted: FirstRows<'_>) -> Result<Option<Arc<dyn Source>>> {
        Ok(None)
    }

    /// Partial results for some or all of the rows.
    async fn groups(&self, _wanted: Grouping<'_>) -> Result<Option<Groups>> {
        Ok(None)
    }

    /// Whether the schema came from a sample, and the scans so far have not checked it against
    /// every record.
    fn is_unverified(&self) -> bool {
        false
    }

    /// The same data without the assumptions that [`Remedy::Widen`](crate::Remedy::Widen) says were
    /// wrong, or `None` if there were none.
    async fn widen(&self) -> Result<Option<Arc<dyn Source>>> {
        Ok(None)
    }

    /// [`Self::widen`] before the planned scans have run, for a run that cannot be repeated. If it
    /// gives `None`, they will not ask for a wider schema.
    async fn widen_ahead(&self) -> Result<Option<Arc<dyn Source>>> {
        if self.is_unverified() { self.widen().await } else { Ok(None) }
    }

    /// The same data with its bad records among the rows, told apart by the columns that start with
    /// [`REJECTED_PREFIX`](crate::REJECTED_PREFIX). It is asked of an input that publishes `rejected`.
    fn with_rejected(&self) -> Option<Arc<dyn Source>> {
        None
    }

    /// A likely reason why a statement does not find the column `name`, and what to do.
    fn explain_missing(&self, _name: &str) -> Option<String> {
        None
    }

    /// For `explain`: what the scans so far ask of a server, word for word, and why they ask no more.
    fn requests(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the summary should say of the scans so far, such as how many records were dropped.
    fn note(&self) -> Option<String> {
        None
    }
}

/// Adds what one of `sources` knows of the name that a statement failed on.
pub(crate) fn explain_missing<'a>(
    error: Error,
    mut sources: impl Iterator<Item = &'a Arc<dyn Source>>,
) -> Error {
    let name = error.excerpt.as_ref().and_then(|excerpt| excerpt.text.get(excerpt.span.clone()));
    let name = name.filter(|_| error.unknown_table().is_none());
    match name.and_then(|name| sources.find_map(|source| source.explain_missing(name))) {
        Some(help) => error.with_help(help),
        None => error,
    }
}

/// Rows that are in memory.
#[derive(Debug)]
pub struct Constant(pub RecordBatch);

#[async_trait]
impl Source for Constant {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    async fn scan(&self, scan: Scan<'_>, _: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let rows = self.0.project(scan.columns)?;
        Ok(MemorySourceConfig::try_new_exec(&[vec![rows.clone()]], rows.schema(), None)?)
    }

    fn is_cheap_to_reread(&self) -> bool {
        true
    }
}

/// What is wanted of a source.
#[derive(Debug, Clone, Copy)]
pub struct Scan<'a> {
    /// Positions in the schema.
    pub columns: &'a [usize],
    /// What is read of those columns, each path starting with a column's name. Other fields of a
    /// struct may be left null.
    pub paths: &'a [FieldPath],
    /// Rows that fail one of these may be left out.
    pub filters: &'a [Expr],
    /// Rows past this many may be left out.
    pub limit: Option<usize>,
}

/// The first rows that pass some filters. Expressions name the columns of the source.
#[derive(Debug, Clone, Copy)]
pub struct FirstRows<'a> {
    pub filters: &'a [Expr],
    /// If it is empty, any rows will do.
    pub order: &'a [SortExpr],
    pub count: usize,
}

/// An aggregation of the rows that pass some filters. Expressions name the columns of the source.
#[derive(Debug, Clone, Copy)]
pub struct Grouping<'a> {
    pub filters: &'a [Expr],
    /// Columns, or fields of them.
    pub keys: &'a [Expr],
    pub measures: &'a [Measure],
    /// That of the partial results: the keys, then the measures.
    pub schema: &'a SchemaRef,
}

/// An aggregate whose results for parts of a group can be merged.
#[derive(Debug, Clone)]
pub enum Measure {
    Rows,
    Count(Expr),
    Sum(Expr),
    Min(Expr),
    Max(Expr),
}

/// A source's answer to a [`Grouping`].
pub struct Groups {
    /// A group may have several rows here.
    pub partials: Arc<dyn TableProvider>,
    /// How many of the source's rows they sum up.
    pub rows: u64,
    /// The rows that they say nothing of.
    pub rest: Arc<dyn Source>,
}
