//! One attempt at one epoch: all plans run together, and then the outputs commit.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::ExecutionPlan;
use futures::channel::oneshot;
use futures::future::{join_all, try_join_all};

use super::checkpoint::{Begin, Snapshot};
use super::program::{Program, Window};
use super::watermark::{EventTime, Tally};
use super::window::{self, Open};
use crate::exec::{collect_in_order, named_like, on_each_partition, spawn};
use crate::registry::Role;
use crate::{Context, Dag, Error, Ledger, Line, Remedy, Result, Rows, Staged, Summary};

pub(super) struct Epoch<'a> {
    pub dag: &'a Arc<Dag>,
    /// With the epoch's label and time.
    pub context: Arc<Context>,
    pub program: &'a Program,
    pub begin: &'a Begin,
    pub is_repeat: bool,
    pub snapshot: &'a Snapshot,
    pub open: &'a [Open],
}

/// The outputs that have the epoch's rows, and that another attempt leaves alone.
pub(super) type Finished = HashMap<usize, Written>;

#[derive(Default)]
pub(super) struct Written {
    pub rows: u64,
    pub rejected: Vec<RecordBatch>,
}

/// What is to be saved. Inputs are known by the position of their component.
pub(super) struct Outcome {
    pub tallies: BTreeMap<usize, Tally>,
    pub times: BTreeMap<String, EventTime>,
    pub windows: Vec<window::Outcome>,
}

type Plan = Arc<dyn ExecutionPlan>;
/// What an output staged, which is nothing if it had no rows, and the rows that it rejected.
type Staging = (Vec<Box<dyn Staged>>, Vec<RecordBatch>);
type Promise = oneshot::Sender<Vec<RecordBatch>>;

impl Epoch<'_> {
    pub async fn run(&self, finished: &mut Finished) -> Result<Outcome> {
        let (program, task) = (self.program, self.context.session.task_ctx());
        let results = program.windows.iter().map(|window| window.results.promise()).collect();
        let mut rejections: HashMap<_, _> =
            program.rejections.iter().map(|(at, slot)| (*at, slot.promise())).collect();
        program
            .streams
            .iter()
            .for_each(|(at, stream)| stream.late_before.store(self.late_before(*at), Ordering::Relaxed));
        let mut plans = program.plans.link(&self.context.session).await?.plans;
        let others = plans.split_off(program.deliveries.len());

        let mut stagings = Vec::new();
        for (at, datasets) in self.rows_by_output(plans, &task) {
            let promise = rejections.remove(&at);
            match finished.get(&at) {
                Some(written) => {
                    promise.into_iter().for_each(|promise| drop(promise.send(written.rejected.clone())))
                }
                None => stagings.push((at, spawn(self.stage(at, datasets, promise)))),
            }
        }
        let outcome = self.keep_time(others, results, &task).await?;
        // No failure cancels another output, so that one which is up is written once during an outage.
        let (outputs, stagings): (Vec<_>, Vec<_>) = stagings.into_iter().unzip();
        let mut staged: Vec<_> = outputs.into_iter().zip(join_all(stagings).await).collect();
        staged.sort_by_key(|(at, _)| self.output(*at).map(|node| (node.announces(), node.describes_run())));
        let errors = staged.iter().filter_map(|(_, staged)| staged.as_ref().err());
        let failure = errors.min_by_key(|error| error.is_passing).cloned();

        let mut summary = self.summary(&outcome);
        for (at, (staged, rejected)) in staged.into_iter().filter_map(|(at, staged)| Some((at, staged.ok()?)))
        {
            let Some(node) = self.output(at).filter(|node| failure.is_none() || node.writes_directly())
            else {
                continue;
            };
            let committed = if staged.is_empty() {
                Ok(Vec::new())
            } else {
                node.commit(staged, &summary, &self.context).await
            };
            let rows = committed
                .map_err(|error| self.dag.components[at].blame(error))?
                .iter()
                .map(|done| done.rows)
                .sum();
            summary.outputs.push(self.line(at, rows));
            finished.insert(at, Written { rows, rejected });
        }
        failure.map_or(Ok(outcome), Err)
    }

    fn output(&self, at: usize) -> Option<&dyn crate::Output> {
        if let Role::Output(node) = &self.dag.components[at].role { Some(node.as_ref()) } else { None }
    }

    fn line(&self, at: usize, rows: u64) -> Line {
        let component = &self.dag.components[at];
        Line {
            component: component.name.clone(),
            node_type: component.type_name,
            rows,
            elapsed: Default::default(),
            note: None,
        }
    }

    fn summary(&self, outcome: &Outcome) -> Summary {
        let inputs = outcome.tallies.iter().map(|(at, tally)| self.line(*at, tally.rows)).collect();
        Summary { inputs, statements: self.program.statements.clone(), ..Summary::default() }
    }

    /// Each dataset that is due, and whether its having rows is a reason to write.
    fn rows_by_output(
        &self,
        plans: Vec<Plan>,
        task: &Arc<TaskContext>,
    ) -> BTreeMap<usize, Vec<(Rows, bool)>> {
        let mut outputs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (delivery, plan) in self.program.deliveries.iter().zip(plans) {
            let (datasets, name) =
                (outputs.entry(delivery.output).or_default(), &self.dag.components[delivery.output].name);
            // A batch dataset is written once, but a page that is replaced needs it each time.
            if delivery.is_endless
                || self.begin.epoch == 0
                || self.output(delivery.output).is_some_and(|node| node.describes_run())
            {
                let rows = Rows {
                    dataset: delivery.dataset.clone(),
                    schema: Arc::clone(&delivery.schema),
                    is_skipped: false,
                    ledger: Arc::default(),
                    step: self.context.label.as_ref().map(|label| label.step(name, &delivery.dataset)),
                    publisher: self.dag.components[delivery.publisher].name.clone(),
                    plan,
                    context: Arc::clone(task),
                    gauge: Arc::default(),
                };
                datasets.push((rows, delivery.is_endless));
            }
        }
        outputs
    }

    fn stage(
        &self,
        at: usize,
        datasets: Vec<(Rows, bool)>,
        promise: Option<Promise>,
    ) -> impl Future<Output = Result<Staging>> + use<> {
        let (dag, context) = (Arc::clone(self.dag), Arc::clone(&self.context));
        // The first epoch makes the table or the folder, and a repeat may have files to take back.
        let is_due = self.begin.epoch == 0 || self.is_repeat;
        async move {
            let (component, ledger) = (&dag.components[at], Arc::new(Ledger::default()));
            let peeked = datasets.into_iter().map(|(rows, counts)| async move {
                if is_due || !counts { Ok((rows, is_due)) } else { rows.peek().await }
            });
            let (datasets, has_rows): (Vec<Rows>, Vec<bool>) =
                try_join_all(peeked).await?.into_iter().unzip();
            let mut staged = Vec::new();
            if let (Role::Output(node), true) = (&component.role, has_rows.contains(&true)) {
                let stagings = datasets.into_iter().map(|rows| {
                    promise.iter().for_each(|_| drop(ledger.rejected_rows(&rows.schema)));
                    node.stage(Rows { ledger: Arc::clone(&ledger), ..rows }, &context)
                });
                staged = try_join_all(stagings.collect::<Vec<_>>())
                    .await
                    .map_err(|error| component.blame(error))?;
            }
            let rejected = ledger.take_rejected()?;
            promise.into_iter().for_each(|promise| drop(promise.send(rejected.clone())));
            Ok((staged, rejected))
        }
    }

    /// The time before which the rows of an input are late: some window of theirs has closed.
    fn late_before(&self, input: usize) -> i64 {
        let windows = self.program.windows.iter().map(|plan| &plan.grouping.window);
        let windows = windows
            .filter(|window| window.clocks.iter().any(|clock| clock.input == input && clock.time.is_some()));
        let limits = windows
            .map(|window| Some(window.grid.first_time_open(self.watermark(window, &BTreeMap::new())?)));
        limits.max().unwrap_or_else(|| self.time_before(input).watermark).unwrap_or(i64::MIN)
    }

    fn time_before(&self, input: usize) -> &EventTime {
        &self.snapshot.inputs[&self.dag.components[input].name].time
    }

    /// The earliest among the inputs of `window`, which are as at the last commit unless `times` has them.
    fn watermark(&self, window: &Window, times: &BTreeMap<String, EventTime>) -> Option<i64> {
        let time = |input: usize| {
            times.get(&self.dag.components[input].name).unwrap_or_else(|| self.time_before(input))
        };
        window.clocks.iter().map(|clock| time(clock.input).watermark).min()?
    }

    /// Moves the watermarks by what the inputs give, and sends the windows that this closes.
    async fn keep_time(
        &self,
        mut plans: Vec<Plan>,
        results: Vec<Promise>,
        task: &Arc<TaskContext>,
    ) -> Result<Outcome> {
        let Program { windows, streams, .. } = self.program;
        let memory = Arc::new(MemoryConsumer::new("windows").register(task.memory_pool()));
        let tallies = streams.iter().zip(plans.split_off(windows.len())).map(|((at, stream), plan)| {
            let late_before = stream.late_before.load(Ordering::Relaxed);
            let plan = named_like(plan, &stream.tallied)?;
            Ok((*at, on_each_partition(&plan, task, |batches| Tally::of(batches, late_before))))
        });
        let tallies = tallies.collect::<Result<Vec<_>>>()?;
        let partials = windows.iter().zip(plans).map(|(window, rows)| {
            Ok(collect_in_order(window.grouping.partial(rows)?, Arc::clone(task), &memory))
        });
        let partials = partials.collect::<Result<Vec<_>>>()?;

        let mut outcome = Outcome { tallies: BTreeMap::new(), times: BTreeMap::new(), windows: Vec::new() };
        for (at, partitions) in tallies {
            let component = &self.dag.components[at];
            let partitions = try_join_all(partitions).await.map_err(|error| component.blame(error))?;
            let tally = partitions.into_iter().fold(Tally::default(), Tally::plus);
            if let Some(settings) = &component.watermark {
                let mut time = self.time_before(at).clone();
                let active =
                    self.begin.inputs.get(&component.name).map_or(&[][..], |range| &range.active_lanes);
                time.observe(&tally.latest, self.begin.clock);
                time.watermark = time.next_watermark(active, settings.delay);
                outcome.times.insert(component.name.clone(), time);
            }
            outcome.tallies.insert(at, tally);
        }
        // A window may group the results of an earlier one, and so waits for them.
        for (((window, open), fresh), promise) in windows.iter().zip(self.open).zip(partials).zip(results) {
            let watermarks = [&BTreeMap::new(), &outcome.times]
                .map(|times| self.watermark(&window.grouping.window, times));
            let advanced = async {
                memory.try_grow(open.bytes())?;
                window.grouping.advance(open, &fresh.await?, watermarks, task, &memory).await
            };
            let mut advanced = advanced
                .await
                .map_err(|error| explained(error).in_component(&window.definition.component))?;
            drop(promise.send(std::mem::take(&mut advanced.closed)));
            outcome.windows.push(advanced);
        }
        Ok(outcome)
    }
}

fn explained(error: Error) -> Error {
    let help = "the groups of an epoch and of the open windows must fit in memory: raise --memory-limit, \
                or read less in each epoch";
    if error.remedy == Some(Remedy::Spill) { error.with_help(help.to_owned()) } else { error }
}
