//! Joins datasets into plans that run: one with a single reader is fused with it, others are shared.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, TableScan};
use datafusion::physical_plan::{ExecutionPlan, displayable};

use super::delegate::{delegate, whole_reads};
use super::needs::{NULLNESS, Needs, everything, push_to_scans};
use super::tables::SharedTable;
use super::{DatasetId, Datasets, InputTable};
use crate::exec::Share;
use crate::{Gauge, Result};

/// The most datasets in a row that become one plan. Optimising takes more than linear time in a
/// plan's depth, so a longer chain is cut, and rows cross the cut as they cross to a shared reader.
const MAX_FUSED: usize = 48;

pub(crate) struct Linked {
    /// A plan for each root.
    pub plans: Vec<Arc<dyn ExecutionPlan>>,
    /// For each dataset, whether a root depends on it.
    pub is_live: Vec<bool>,
    /// Shared datasets, each with a gauge that is above zero once it has given a row.
    pub witnesses: Vec<(DatasetId, Arc<Gauge>)>,
}

/// Plans for `roots`, which must then all run at the same time.
pub(crate) async fn link(datasets: &Datasets, roots: &[DatasetId], session: &SessionState) -> Result<Linked> {
    Prepared::new(datasets, roots, session)?.link(session).await
}

/// Optimised plans. Those that run do so once, and can be made from these any number of times.
pub(crate) struct Prepared {
    optimized: Optimized,
    is_live: Vec<bool>,
}

impl Prepared {
    pub fn new(datasets: &Datasets, roots: &[DatasetId], session: &SessionState) -> Result<Self> {
        let readers = count_readers(datasets, roots);
        let optimized = arrange(datasets, roots, &readers, session)?;
        Ok(Self { optimized, is_live: readers.iter().map(|count| *count > 0).collect() })
    }

    pub async fn link(&self, session: &SessionState) -> Result<Linked> {
        let Optimized { root_plans, producers } = &self.optimized;
        let mut linked = Linked { plans: vec![], is_live: self.is_live.clone(), witnesses: vec![] };
        for (table, positions, plan) in producers.iter().rev() {
            let witness = Arc::new(Gauge::default());
            let share = Share::new(physical(plan, session).await?, Arc::clone(&witness));
            *table.running.lock() = Some((positions.clone(), share));
            linked.witnesses.push((table.id, witness));
        }
        for plan in root_plans {
            linked.plans.push(physical(plan, session).await?);
        }
        // Only its readers may keep a shared dataset running.
        producers.iter().for_each(|(table, ..)| *table.running.lock() = None);
        Ok(linked)
    }
}

/// How a dataset's rows reach its readers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Unread,
    Fused,
    /// Fused with each of several readers.
    Reread,
    Shared,
}

/// What [`link`] does with each dataset.
pub(crate) fn fates(datasets: &Datasets, roots: &[DatasetId], session: &SessionState) -> Result<Vec<Fate>> {
    let readers = count_readers(datasets, roots);
    let fate = |readers: &usize| [Fate::Unread, Fate::Fused, Fate::Reread][2.min(*readers)];
    let mut fates: Vec<Fate> = readers.iter().map(fate).collect();
    for (table, ..) in arrange(datasets, roots, &readers, session)?.producers {
        fates[table.id] = Fate::Shared;
    }
    Ok(fates)
}

fn arrange(
    datasets: &Datasets,
    roots: &[DatasetId],
    readers: &[usize],
    session: &SessionState,
) -> Result<Optimized> {
    let optimized = optimize_all(datasets, roots, fuse(datasets, readers, &[])?, session)?;
    match optimized.inputs_read_whole_twice(datasets)? {
        costly if costly.is_empty() => Ok(optimized),
        costly => optimize_all(datasets, roots, fuse(datasets, readers, &costly)?, session),
    }
}

/// The plans of the roots, and of each shared dataset with the columns that it must give, latest first.
struct Optimized {
    root_plans: Vec<LogicalPlan>,
    producers: Vec<(Arc<SharedTable>, Vec<usize>, LogicalPlan)>,
}

impl Optimized {
    fn inputs_read_whole_twice(&self, datasets: &Datasets) -> Result<Vec<DatasetId>> {
        let plans = self.root_plans.iter().chain(self.producers.iter().map(|(.., plan)| plan));
        let reads = plans.map(whole_reads).collect::<Result<Vec<_>>>()?.concat();
        let is_costly = |gauge| reads.iter().filter(|read| Arc::ptr_eq(read, gauge)).count() > 1;
        let ids = 0..datasets.all.len();
        Ok(ids.filter(|id| datasets.all[*id].is_cheap_in_part.as_ref().is_some_and(is_costly)).collect())
    }
}

fn optimize_all(
    datasets: &Datasets,
    roots: &[DatasetId],
    fused: Fused,
    session: &SessionState,
) -> Result<Optimized> {
    let Fused { stand_ins, shared } = fused;
    // Readers are optimised first, since what they need decides what a shared dataset computes.
    let columns_of =
        |dataset: &super::datasets::Dataset| vec![BTreeSet::new(); dataset.plan.schema().fields().len()];
    let mut needs: Vec<Needs> = datasets.all.iter().map(columns_of).collect();
    let mut root_plans = Vec::new();
    for plan in roots.iter().flat_map(|root| &stand_ins[*root]) {
        root_plans.push(optimize(plan, everything(plan), &mut needs, session)?);
    }
    let mut producers = Vec::new();
    for (table, plan) in shared.into_iter().rev() {
        let wanted = std::mem::take(&mut needs[table.id])
            .into_iter()
            .enumerate()
            .filter(|(_, paths)| !paths.is_empty());
        let (positions, wanted): (Vec<usize>, Needs) = wanted.unzip();
        let columns = plan.schema().columns();
        let picked = Projection::try_new(
            positions.iter().map(|at| columns[*at].clone().into()).collect(),
            Arc::new(plan),
        )?;
        producers.push((
            table,
            positions,
            optimize(&LogicalPlan::Projection(picked), wanted, &mut needs, session)?,
        ));
    }
    Ok(Optimized { root_plans, producers })
}

fn count_readers(datasets: &Datasets, roots: &[DatasetId]) -> Vec<usize> {
    let mut readers = vec![0; datasets.all.len()];
    roots.iter().for_each(|root| readers[*root] += 1);
    for (id, dataset) in datasets.all.iter().enumerate().rev() {
        if readers[id] > 0 {
            dataset.reads.iter().for_each(|read| readers[*read] += 1);
        }
    }
    readers
}

struct Fused {
    /// For each dataset that is read, what takes the place of its placeholder.
    stand_ins: Vec<Option<LogicalPlan>>,
    /// Each shared dataset and the plan that computes it, earliest first.
    shared: Vec<(Arc<SharedTable>, LogicalPlan)>,
}

/// The `costly` datasets are shared, though they count as cheap.
fn fuse(datasets: &Datasets, readers: &[usize], costly: &[DatasetId]) -> Result<Fused> {
    let mut fused = Fused { stand_ins: vec![None; readers.len()], shared: Vec::new() };
    let mut depths = vec![0; readers.len()];
    let mut is_cheap = vec![false; readers.len()];
    for (id, dataset) in datasets.all.iter().enumerate().filter(|(id, _)| readers[*id] > 0) {
        let plan = dataset.plan.clone().transform_up_with_subqueries(|plan| {
            let stand_in = Datasets::behind(&plan).and_then(|read| fused.stand_ins[read].clone());
            Ok(stand_in.map_or(Transformed::no(plan), Transformed::yes))
        })?;
        let depth = 1 + dataset.reads.iter().map(|read| depths[*read]).max().unwrap_or(0);
        is_cheap[id] = dataset.is_cheap
            && !costly.contains(&id)
            && dataset.reads.iter().all(|read| is_cheap[*read])
            && depth < MAX_FUSED;
        fused.stand_ins[id] = Some(match dataset.placeholder.clone() {
            LogicalPlan::TableScan(scan) if !is_cheap[id] && (readers[id] > 1 || depth >= MAX_FUSED) => {
                let table =
                    Arc::new(SharedTable { id, schema: scan.source.schema(), running: Default::default() });
                fused.shared.push((Arc::clone(&table), plan.data));
                LogicalPlan::TableScan(TableScan { source: provider_as_source(table), ..scan })
            }
            placeholder => {
                depths[id] = depth;
                let names = plan.data.schema().columns().into_iter().zip(placeholder.schema().columns());
                let renamed = names.map(|(old, new)| Expr::from(old).alias_qualified(new.relation, new.name));
                LogicalPlan::Projection(Projection::try_new(renamed.collect(), Arc::new(plan.data))?)
            }
        });
    }
    Ok(fused)
}

/// Optimises `plan`, and tells its inputs, and the `shared` datasets that it reads, what it needs.
fn optimize(
    plan: &LogicalPlan,
    needs: Needs,
    shared: &mut [Needs],
    session: &SessionState,
) -> Result<LogicalPlan> {
    let plan = push_to_scans(session.optimize(plan)?, needs, &mut |scan, mut needs| {
        // A column that the scan gives must be produced, even if nothing looks inside it.
        needs.iter_mut().filter(|paths| paths.is_empty()).for_each(|paths| paths.extend([Vec::new()]));
        let provider = source_as_provider(&scan.source)?;
        if let Some(table) = provider.downcast_ref::<SharedTable>() {
            for (at, paths) in needs.into_iter().enumerate() {
                shared[table.id][scan.projection.as_ref().map_or(at, |columns| columns[at])].extend(paths);
            }
        } else if let Some(input) = provider.downcast_ref::<InputTable>() {
            let paths = scan.projected_schema.fields().iter().zip(needs).flat_map(|(column, paths)| {
                paths.into_iter().map(|mut path| {
                    path.pop_if(|last| last == NULLNESS);
                    [vec![column.name().clone()], path].concat()
                })
            });
            scan.source =
                provider_as_source(Arc::new(InputTable { paths: paths.collect(), ..input.clone() }));
        }
        Ok(())
    });
    Ok(plan?)
}

async fn physical(plan: &LogicalPlan, session: &SessionState) -> Result<Arc<dyn ExecutionPlan>> {
    let plan = session.query_planner().create_physical_plan(&delegate(plan.clone()).await?, session).await?;
    tracing::trace!("plan:\n{}", displayable(plan.as_ref()).indent(false));
    Ok(plan)
}
