//! The logical plans of one attempt, made by asking each node in turn.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::logical_expr::{Expr, FetchType, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use punchline_sql::Table;

use super::ledgers::Ledgers;
use crate::dag::Component;
use crate::node::{Output, Transform};
use crate::plan::{DatasetId, InputTable, link};
use crate::registry::Role;
use crate::{Context, Dag, Datasets, Result};

#[derive(Default)]
pub(crate) struct Blueprint {
    pub datasets: Datasets,
    /// By `component_stream` name.
    pub published: HashMap<String, (DatasetId, Table)>,
    /// The dataset of each input, by the position of its component.
    pub inputs: HashMap<usize, DatasetId>,
    /// The components that the empty-dataset rule has skipped.
    pub skipped: HashSet<usize>,
    pub deliveries: Vec<Delivery>,
    /// Each SQL statement, after the name of its component.
    pub statements: Vec<(String, String)>,
    /// For each component, whether it needs rejected rows that only a later attempt will have.
    pub is_waiting: Vec<bool>,
}

/// One dataset on its way to one output.
pub(crate) struct Delivery {
    pub output: usize,
    pub publisher: usize,
    pub dataset: String,
    /// The rows that the output wants of it.
    pub root: DatasetId,
    pub table: Table,
}

impl Blueprint {
    /// `empty` names the datasets known to have no rows. It grows by those that this finds.
    pub async fn draw(
        dag: &Dag,
        inputs: &HashMap<usize, InputTable>,
        ledgers: &Ledgers,
        empty: &mut HashSet<String>,
        context: &Context,
    ) -> Result<Self> {
        let mut blueprint = Self { is_waiting: ledgers.waiting(dag), ..Self::default() };
        for (at, component) in dag.components.iter().enumerate() {
            let added = match &component.role {
                Role::Input(_) => blueprint.add_input(at, component, &inputs[&at]),
                Role::Transform(node) => {
                    blueprint.add_transform(at, component, node.as_ref(), empty, context).await
                }
                Role::Output(node) => blueprint.add_output(at, component, node.as_ref(), ledgers),
            };
            added.map_err(|error| component.blame(error))?;
        }
        Ok(blueprint)
    }

    pub fn add_input(&mut self, at: usize, component: &Component, input: &InputTable) -> Result<()> {
        let source = component.with_its_streams(Arc::clone(&input.source));
        let (id, table) = self.datasets.add_input(InputTable { source, ..input.clone() })?;
        self.inputs.insert(at, id);
        let streams = component.streams.iter().zip(self.datasets.streams_of(table, &component.streams)?);
        for (name, (stream, dataset)) in component.datasets().zip(streams) {
            // A stream that is planned as a batch has none of the rows that only following it finds.
            let dataset = match (stream.as_str(), component.rejected_columns()) {
                ("late", _) if component.watermark.is_some() => self.datasets.add_empty(Some(&dataset.1))?,
                ("rejected", Some(columns)) => {
                    self.datasets.add_empty(Some(&Table::of_columns(&columns)?))?
                }
                _ => dataset,
            };
            self.published.insert(name, dataset);
        }
        Ok(())
    }

    pub fn add_output(
        &mut self,
        at: usize,
        component: &Component,
        node: &dyn Output,
        ledgers: &Ledgers,
    ) -> Result<()> {
        let mut wanted = Vec::new();
        for subscription in &component.subscriptions {
            let dataset = subscription.dataset();
            let (root, table) = self.datasets.add(node.plan(self.published[&dataset].1.clone())?)?;
            for (name, ledger) in component.datasets().zip(ledgers.get(at)) {
                let rejected = InputTable::new(ledger.rejected_rows(&table.schema()), Arc::default());
                self.published.insert(name, self.datasets.add_input(rejected)?);
            }
            wanted.push((dataset.clone(), table.clone()));
            self.deliveries.push(Delivery {
                output: at,
                publisher: subscription.publisher,
                dataset,
                root,
                table,
            });
        }
        node.check_together(&wanted)
    }

    pub async fn add_transform(
        &mut self,
        at: usize,
        component: &Component,
        node: &dyn Transform,
        empty: &mut HashSet<String>,
        context: &Context,
    ) -> Result<()> {
        let mut inputs = Vec::new();
        let mut lacks_columns = false;
        for name in component.subscriptions.iter().map(|subscription| subscription.dataset()) {
            let (id, table) = self.published[&name].clone();
            // A statement cannot be planned on no columns, so this cannot wait for the attempt.
            if node.skips_empty()
                && table.names.is_empty()
                && (empty.contains(&name) || self.count(id, 1, context).await? == 0)
            {
                empty.insert(name.clone());
                lacks_columns = true;
            }
            inputs.push((name, table));
        }
        let is_skipped = node.skips_empty() && inputs.iter().any(|(name, _)| empty.contains(name));
        // A skipped node is planned too, for its columns and its mistakes.
        let tables = match node.plan(inputs, &component.streams, &mut self.datasets, context) {
            Err(_) if lacks_columns => Vec::new(),
            planned => planned?,
        };
        self.statements.extend(self.datasets.statements.drain(..).map(|text| (component.name.clone(), text)));
        for (position, name) in component.datasets().enumerate() {
            let dataset = match tables.get(position) {
                Some(table) if !is_skipped => self.datasets.add(table.clone())?,
                like => {
                    empty.insert(name.clone());
                    self.datasets.add_empty(like)?
                }
            };
            self.published.insert(name, dataset);
        }
        self.skipped.extend(is_skipped.then_some(at));
        Ok(())
    }

    /// Whether the output that got `rows` of `delivery` got all of its dataset.
    pub fn took_whole(&self, delivery: &Delivery, rows: u64) -> bool {
        let id = self.published[&delivery.dataset].0;
        match &self.datasets.all[delivery.root].plan {
            _ if delivery.root == id => true,
            LogicalPlan::Limit(limit) if Datasets::behind(&limit.input) == Some(id) => {
                matches!(limit.get_fetch_type(), Ok(FetchType::Literal(Some(most))) if rows < most as u64)
            }
            _ => false,
        }
    }

    /// The number of rows in a dataset, counting no further than `most`.
    pub async fn count(&mut self, dataset: DatasetId, most: u64, context: &Context) -> Result<u64> {
        Ok(self.count_each(&[dataset], Some(most), context).await?.into_iter().sum())
    }

    pub async fn count_each(
        &mut self,
        ids: &[DatasetId],
        most: Option<u64>,
        context: &Context,
    ) -> Result<Vec<u64>> {
        let mut probes = Vec::new();
        for id in ids {
            let rows = LogicalPlanBuilder::from(self.datasets.all[*id].placeholder.clone());
            let most = most.map(|most| most.min(i64::MAX as u64) as usize);
            let plan = rows.project(Vec::<Expr>::new())?.limit(0, most)?.build()?;
            probes.push(self.datasets.add(Table { plan, names: Vec::new() })?.0);
        }
        let counts =
            link(&self.datasets, &probes, &context.session).await?.plans.into_iter().map(async |plan| {
                let batches = execute_stream(plan, context.session.task_ctx())?;
                Ok(batches.try_fold(0, async |count, batch| Ok(count + batch.num_rows() as u64)).await?)
            });
        futures::future::try_join_all(counts).await
    }
}
