//! Runs the DAG until an attempt's assumptions have all held, and then commits it.
//!
//! An attempt assumes that sampled schemas are whole, that hash joins fit in memory, and that no
//! dataset is empty. Outputs only stage their rows, so a wrong assumption costs time and nothing else.

mod direct;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use tokio::task::JoinSet;

use super::blueprint::{Blueprint, Delivery};
use super::emptiness::{Skips, find_skips};
use super::evidence::Evidence;
use super::ledgers::Ledgers;
use crate::exec::prefer_spilling;
use crate::plan::{DatasetId, InputTable, Linked, link};
use crate::registry::Role;
use crate::source::explain_missing;
use crate::{
    Committed, Context, Dag, Error, Gauge, Line, Progress, Remedy, Result, Rows, Source, Staged, Summary,
};

pub(crate) struct Attempts {
    dag: Arc<Dag>,
    context: Arc<Context>,
    progress: Progress,
    /// By the position of the component.
    pub inputs: HashMap<usize, InputTable>,
    /// The inputs whose schemas have held for all that the punchline reads of them.
    verified: HashSet<usize>,
    /// The datasets known to have no rows.
    empty: HashSet<String>,
    /// By the position of the delivery. They outlive an attempt when a skip does not reach them.
    staged: BTreeMap<usize, (Box<dyn Staged>, Arc<Gauge>)>,
    ledgers: Ledgers,
    /// Those of `staged` that cannot be taken back, and so outlive every attempt.
    written: HashSet<usize>,
}

/// An output that a skipped dataset would have emptied.
struct LeftAlone;

impl Staged for LeftAlone {
    fn commit(self: Box<Self>) -> Result<Committed> {
        Ok(Committed {
            rows: 0,
            note: Some("its dataset was skipped, so the existing data was left as it is".to_owned()),
        })
    }
}

impl Attempts {
    pub async fn open(
        dag: Arc<Dag>,
        context: Arc<Context>,
        progress: Progress,
        ledgers: Ledgers,
    ) -> Result<Self> {
        let mut inputs = HashMap::new();
        for (at, component) in dag.components.iter().enumerate() {
            if let Role::Input(input) = &component.role {
                let source = input.open(&context).await.map_err(|error| component.blame(error))?;
                inputs.insert(at, InputTable::new(source, progress.start(&component.name, "")));
            }
        }
        Ok(Self {
            dag,
            context,
            progress,
            inputs,
            verified: HashSet::new(),
            empty: HashSet::new(),
            staged: BTreeMap::new(),
            ledgers,
            written: HashSet::new(),
        })
    }

    pub async fn run(mut self) -> Result<Summary> {
        let blueprint = self.settle().await?;
        self.commit(&blueprint).await
    }

    /// Gives the plans of the attempt whose assumptions held. Its rows are staged.
    pub async fn settle(&mut self) -> Result<Blueprint> {
        loop {
            match self.attempt().await {
                Ok(Some(blueprint)) => return Ok(blueprint),
                Ok(None) => {}
                Err(error) if self.recover(&error).await? => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The plans of the next attempt.
    pub async fn draw(&mut self) -> Result<Blueprint> {
        loop {
            match Blueprint::draw(&self.dag, &self.inputs, &self.ledgers, &mut self.empty, &self.context)
                .await
            {
                Ok(blueprint) => return Ok(blueprint),
                // The column that a statement names may come after the sample.
                Err(error) if error.remedy.is_none() && self.verify_schemas(|_| true).await? => {}
                Err(error) => {
                    return Err(explain_missing(error, self.inputs.values().map(|input| &input.source)));
                }
            }
        }
    }

    /// The plans that were run, or `None` if something was learnt that needs another attempt.
    async fn attempt(&mut self) -> Result<Option<Blueprint>> {
        let mut blueprint = self.draw().await?;
        self.progress.note_statements(&blueprint.statements);
        let is_due = |at: &usize| {
            !self.staged.contains_key(at) && !blueprint.is_waiting[blueprint.deliveries[*at].output]
        };
        let pending: Vec<usize> = (0..blueprint.deliveries.len()).filter(is_due).collect();
        let roots: Vec<_> = pending.iter().map(|at| blueprint.deliveries[*at].root).collect();
        let linked = link(&blueprint.datasets, &roots, &self.context.session).await?;
        if pending.iter().any(|at| self.writes_directly(&blueprint, *at)) {
            let has_run = self.check_and_write(&mut blueprint, pending, linked).await?;
            return Ok((has_run && !blueprint.is_waiting.contains(&true)).then_some(blueprint));
        }
        let Linked { plans, is_live, witnesses } = linked;
        let outcome = self.stage(&blueprint, pending.into_iter().zip(plans)).await;

        let mut evidence = self.evidence(&blueprint, witnesses);
        let skips = match outcome {
            Ok(()) => {
                if self.verify_schemas(|at| is_live[blueprint.inputs[&at]]).await? {
                    return Ok(None);
                }
                self.check_min_rows(&mut blueprint).await?;
                let indifferent = self.learn_from_outputs(&blueprint, &mut evidence);
                find_skips(&self.dag, &mut blueprint, &mut evidence, &indifferent, &self.context).await?
            }
            // A statement that should have been skipped must not fail the run.
            Err(error) if error.remedy.is_none() && self.may_be_for_want_of_a_skip(&error) => {
                let skips =
                    find_skips(&self.dag, &mut blueprint, &mut evidence, &HashSet::new(), &self.context)
                        .await;
                skips.ok().filter(|skips| !skips.empty.is_empty()).ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        Ok((!self.apply_skips(&blueprint, skips)).then_some(blueprint))
    }

    /// What the rows of the inputs, and of the shared datasets with these `witnesses`, have shown.
    fn evidence(&self, blueprint: &Blueprint, witnesses: Vec<(DatasetId, Arc<Gauge>)>) -> Evidence {
        let mut evidence = Evidence::new(&blueprint.datasets);
        let inputs = blueprint.inputs.iter().map(|(at, id)| (*id, Arc::clone(&self.inputs[at].gauge)));
        inputs
            .chain(witnesses)
            .filter(|(_, gauge)| gauge.rows() > 0)
            .for_each(|(id, _)| evidence.learn(id, true));
        evidence
    }

    /// Tells whether there were any.
    fn apply_skips(&mut self, blueprint: &Blueprint, Skips { empty, is_affected }: Skips) -> bool {
        self.staged
            .retain(|at, _| self.written.contains(at) || !is_affected[blueprint.deliveries[*at].publisher]);
        let has_skips = !empty.is_empty();
        self.empty.extend(empty);
        has_skips
    }

    /// Runs the plans of these deliveries together. The first failure cancels the others.
    async fn stage(
        &mut self,
        blueprint: &Blueprint,
        plans: impl Iterator<Item = (usize, Arc<dyn datafusion::physical_plan::ExecutionPlan>)>,
    ) -> Result<()> {
        let mut tasks = JoinSet::new();
        for (at, plan) in plans {
            let Delivery { output, publisher, ref dataset, ref table, .. } = blueprint.deliveries[at];
            let (dag, context) = (Arc::clone(&self.dag), Arc::clone(&self.context));
            let gauge = self.progress.start(&dag.components[output].name, dataset);
            let is_skipped = blueprint.skipped.contains(&publisher);
            let rows = Rows {
                dataset: dataset.clone(),
                schema: table.schema(),
                is_skipped,
                publisher: dag.components[publisher].name.clone(),
                ledger: self.ledgers.get(output).cloned().unwrap_or_default(),
                step: context.label.as_ref().map(|label| label.step(&dag.components[output].name, dataset)),
                plan,
                context: context.session.task_ctx(),
                gauge: Arc::clone(&gauge),
            };
            tasks.spawn(async move {
                let component = &dag.components[output];
                let staged: Box<dyn Staged> = match &component.role {
                    Role::Output(node) if !(is_skipped && node.replaces_data()) => {
                        node.stage(rows, &context).await.map_err(|error| component.blame(error))?
                    }
                    _ => Box::new(LeftAlone),
                };
                if gauge.has_started() {
                    gauge.record(0);
                }
                Ok((at, (staged, gauge)))
            });
        }
        let mut staged = Vec::new();
        while let Some(joined) = tasks.join_next().await {
            match joined.unwrap_or_else(|cause| Err(Error::task_stopped(cause))) {
                Ok(output) => staged.push(output),
                Err(error) => {
                    tasks.shutdown().await;
                    return Err(error);
                }
            }
        }
        self.staged.extend(staged);
        Ok(())
    }

    /// Adds what the outputs saw to `evidence`, and gives those for which a skip would change nothing.
    fn learn_from_outputs(&self, blueprint: &Blueprint, evidence: &mut Evidence) -> HashSet<usize> {
        let minds_skips = |at: &usize| matches!(&self.dag.components[*at].role, Role::Output(node) if node.replaces_data() || node.describes_run());
        let outputs = blueprint.deliveries.iter().map(|delivery| delivery.output);
        let mut indifferent: HashSet<usize> = outputs.filter(|at| !minds_skips(at)).collect();
        for (at, (_, gauge)) in self.staged.iter().filter(|(_, (_, gauge))| gauge.has_started()) {
            evidence.learn(blueprint.deliveries[*at].root, gauge.rows() > 0);
            if gauge.rows() > 0 {
                indifferent.remove(&blueprint.deliveries[*at].output);
            }
        }
        indifferent
    }

    async fn check_min_rows(&self, blueprint: &mut Blueprint) -> Result<()> {
        for (at, component) in self.dag.components.iter().enumerate() {
            let least = component.min_rows;
            // A reader's limit or filter may have kept the input from giving all its rows.
            if self.inputs.get(&at).is_some_and(|input| input.gauge.rows() < least) {
                let count = blueprint.count(blueprint.inputs[&at], least, &self.context).await?;
                super::require_rows(count, least).map_err(|error| component.blame(error))?;
            }
        }
        Ok(())
    }

    /// Whether a statement failed, or an announcement refused rows that a statement gave.
    fn may_be_for_want_of_a_skip(&self, error: &Error) -> bool {
        self.blamed(error).is_some_and(|at| match &self.dag.components[at].role {
            Role::Output(node) => node.announces(),
            role => matches!(role, Role::Transform(_)),
        })
    }

    fn blamed(&self, error: &Error) -> Option<usize> {
        self.dag.components.iter().position(|component| Some(&component.name) == error.component.as_ref())
    }

    /// Whether another attempt can get past `error`.
    async fn recover(&mut self, error: &Error) -> Result<bool> {
        match (error.remedy, self.blamed(error)) {
            (Some(Remedy::Widen), Some(input)) if self.inputs.contains_key(&input) => self.widen(input).await,
            (Some(Remedy::Spill), _) if prefer_spilling(&mut Arc::make_mut(&mut self.context).session) => {
                tracing::info!(
                    "the memory limit was reached; running again with joins and sorts that can spill"
                );
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Checks the sampled schemas that no scan has checked, and tells whether any was too narrow.
    async fn verify_schemas(&mut self, is_read: impl Fn(usize) -> bool) -> Result<bool> {
        let mut has_widened = false;
        for at in 0..self.dag.components.len() {
            if self.inputs.contains_key(&at)
                && is_read(at)
                && self.verified.insert(at)
                && self.inputs[&at].source.is_unverified()
            {
                has_widened |= self.widen(at).await?;
            }
        }
        Ok(has_widened)
    }

    async fn widen(&mut self, at: usize) -> Result<bool> {
        let wider = self.inputs[&at].source.widen().await;
        self.adopt(at, wider)
    }

    /// Replaces the source of an input, if there is a `wider` one.
    fn adopt(&mut self, at: usize, wider: Result<Option<Arc<dyn Source>>>) -> Result<bool> {
        let (component, Some(input)) = (&self.dag.components[at], self.inputs.get_mut(&at)) else {
            return Ok(false);
        };
        let Some(wider) = wider.map_err(|error| component.blame(error))? else {
            return Ok(false);
        };
        if wider.schema() != input.source.schema() {
            tracing::info!("`{}` has more than its first rows showed; running again", component.name);
        }
        (input.source, input.gauge) = (wider, self.progress.start(&component.name, ""));
        self.staged.retain(|at, _| self.written.contains(at));
        self.empty.clear();
        self.verified.clear();
        Ok(true)
    }

    async fn commit(self, blueprint: &Blueprint) -> Result<Summary> {
        self.progress.end();
        let line = |at: usize, gauge: &Gauge, Committed { rows, note }| {
            let component = &self.dag.components[at];
            Line {
                component: component.name.clone(),
                node_type: component.type_name,
                rows,
                elapsed: gauge.elapsed(),
                note,
            }
        };
        let mut summary = Summary { statements: blueprint.statements.clone(), ..Summary::default() };
        for (at, component) in self.dag.components.iter().enumerate() {
            if let Some(InputTable { gauge, source, .. }) = self.inputs.get(&at) {
                summary.inputs.push(line(at, gauge, Committed { rows: gauge.rows(), note: source.note() }));
            }
            if blueprint.skipped.contains(&at) {
                let names = component.subscriptions.iter().map(|subscription| subscription.dataset());
                let (empty, others): (Vec<_>, Vec<_>) = names.partition(|name| self.empty.contains(name));
                let skip =
                    format!("`{}` was skipped because `{}` is empty", component.name, empty.join("` and `"));
                tracing::info!("{skip}; it publishes empty datasets");
                if !others.is_empty() {
                    summary.warnings.push(format!(
                        "{skip}, so `{}` went unused; set `skip_empty: false` to run it anyway",
                        others.join("` and `")
                    ));
                }
            }
        }
        let mut outputs: BTreeMap<_, (_, Vec<_>)> = BTreeMap::new();
        for (at, staged) in self.staged {
            let output = blueprint.deliveries[at].output;
            if let Role::Output(node) = &self.dag.components[output].role {
                outputs
                    .entry(((node.announces(), node.describes_run()), output))
                    .or_insert((node, Vec::new()))
                    .1
                    .push(staged);
            }
        }
        for ((_, output), (node, staged)) in outputs {
            let (staged, gauges): (_, Vec<_>) = staged.into_iter().unzip();
            let committed = node.commit(staged, &summary, &self.context).await;
            let committed = committed.map_err(|error| self.dag.components[output].blame(error))?;
            summary
                .outputs
                .extend(gauges.iter().zip(committed).map(|(gauge, done)| line(output, gauge, done)));
        }
        Ok(summary)
    }
}
