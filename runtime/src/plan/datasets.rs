//! The datasets of one attempt, each a small plan over placeholders for earlier ones.
//!
//! Nodes see only placeholders, so planning a node costs the same however long the chain before it
//! is. Whether a dataset is fused with its reader or shared is decided when all readers are known.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, LogicalPlanBuilder, TableSource};
use punchline_sql::{Table, types};

use super::InputTable;
use crate::{Gauge, Result};

/// A position in [`Datasets`]. A dataset reads only earlier ones.
pub(crate) type DatasetId = usize;

#[derive(Default)]
pub struct Datasets {
    pub(crate) all: Vec<Dataset>,
    /// Those of the node that is being planned.
    pub(crate) statements: Vec<String>,
}

pub(crate) struct Dataset {
    pub plan: LogicalPlan,
    /// One entry for each time that `plan` reads another dataset.
    pub reads: Vec<DatasetId>,
    /// What readers see in its place.
    pub placeholder: LogicalPlan,
    /// Whether each reader may as well compute it again.
    pub is_cheap: bool,
    /// For an input that is cheap only if no two readers want all its rows, its gauge.
    pub is_cheap_in_part: Option<Arc<Gauge>>,
}

#[derive(Debug)]
struct Placeholder {
    id: DatasetId,
    schema: SchemaRef,
}

impl TableSource for Placeholder {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

impl Datasets {
    /// Makes `table` a dataset, which is computed once however often the result is read.
    pub fn define(&mut self, table: Table) -> Result<Table> {
        Ok(self.add(table)?.1)
    }

    /// Keeps SQL that a node has planned, for the run's [`Summary`](crate::Summary).
    pub fn note_statement(&mut self, text: &str) {
        self.statements.push(text.to_owned());
    }

    pub(crate) fn add(&mut self, table: Table) -> Result<(DatasetId, Table)> {
        if let Some(id) = Self::behind(&table.plan) {
            return Ok((id, table));
        }
        let is_cheap = self.only_picks_cheap_columns(&table.plan);
        self.push(table, is_cheap)
    }

    pub(crate) fn add_input(&mut self, input: InputTable) -> Result<(DatasetId, Table)> {
        let in_part = input.source.is_cheap_to_reread_in_part().then(|| Arc::clone(&input.gauge));
        let is_cheap = input.source.is_cheap_to_reread() || in_part.is_some();
        let scan = LogicalPlanBuilder::scan("input", provider_as_source(Arc::new(input)), None)?.build()?;
        let (id, table) = self.push(Table::from_plan(scan)?, is_cheap)?;
        self.all[id].is_cheap_in_part = in_part;
        Ok((id, table))
    }

    /// A dataset without rows, with the columns of `like` if they are known.
    pub(crate) fn add_empty(&mut self, like: Option<&Table>) -> Result<(DatasetId, Table)> {
        let schema = like.map_or_else(
            || Arc::new(datafusion::common::DFSchema::empty()),
            |like| Arc::clone(like.plan.schema()),
        );
        let plan = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
        self.push(Table { plan, names: like.map(|like| like.names.clone()).unwrap_or_default() }, true)
    }

    /// The dataset that `plan` stands for, if it is a placeholder.
    pub(crate) fn behind(plan: &LogicalPlan) -> Option<DatasetId> {
        let LogicalPlan::TableScan(scan) = plan else { return None };
        (scan.source.as_ref() as &dyn Any).downcast_ref::<Placeholder>().map(|placeholder| placeholder.id)
    }

    /// Gives a dataset another plan with the same columns, which reads only earlier datasets.
    pub(crate) fn redefine(&mut self, id: DatasetId, plan: LogicalPlan) -> Result<()> {
        let dataset = &mut self.all[id];
        (dataset.reads, dataset.plan, dataset.is_cheap) = (Self::read_by(&plan)?, plan, false);
        Ok(())
    }

    fn read_by(plan: &LogicalPlan) -> Result<Vec<DatasetId>> {
        let mut reads = Vec::new();
        plan.apply_with_subqueries(|inner| {
            reads.extend(Self::behind(inner));
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(reads)
    }

    fn push(&mut self, Table { plan, names }: Table, is_cheap: bool) -> Result<(DatasetId, Table)> {
        let id = self.all.len();
        let reads = Self::read_by(&plan)?;
        let columns = plan.schema().fields().iter().enumerate();
        let fields =
            columns.map(|(at, field)| types::field(format!("d{id}_{at}"), field.data_type().clone()));
        let source = Placeholder { id, schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())) };
        let placeholder = LogicalPlanBuilder::scan(format!("d{id}"), Arc::new(source), None)?.build()?;
        self.all.push(Dataset {
            plan,
            reads,
            placeholder: placeholder.clone(),
            is_cheap,
            is_cheap_in_part: None,
        });
        Ok((id, Table { plan: placeholder, names }))
    }

    fn only_picks_cheap_columns(&self, plan: &LogicalPlan) -> bool {
        let is_column = |expr: &Expr| matches!(expr.clone().unalias(), Expr::Column(_));
        match plan {
            LogicalPlan::Projection(picked) => {
                picked.expr.iter().all(is_column) && self.only_picks_cheap_columns(&picked.input)
            }
            LogicalPlan::SubqueryAlias(alias) => self.only_picks_cheap_columns(&alias.input),
            other => Self::behind(other).is_some_and(|id| self.all[id].is_cheap),
        }
    }
}
