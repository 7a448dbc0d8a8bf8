//! The plans of a stream. They are made and optimised once, and each epoch only instantiates them.

mod inputs;
mod lineage;
mod rules;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, LogicalPlanBuilder};
use inputs::{StreamDraft, StreamPlan};
use lineage::Origin;
pub(super) use lineage::{Form, Window};
use punchline_sql::{Table, types};
use rules::Flow;

use super::checkpoint::Definition;
use super::sources::Slot;
use super::window::{self, Grouping};
use crate::dag::Component;
use crate::node::Output;
use crate::plan::{InputTable, Prepared};
use crate::registry::Role;
use crate::{Context, Dag, Datasets, Error, Gauge, Ledger, Result, Source};

/// The source of each input, by the position of its component.
pub(crate) type Sources = BTreeMap<usize, Arc<dyn Source>>;

pub(super) struct Program {
    /// Its roots are the deliveries, then the rows of each window, then the tally of each stream.
    pub plans: Prepared,
    pub deliveries: Vec<Delivery>,
    pub windows: Vec<WindowPlan>,
    pub streams: BTreeMap<usize, StreamPlan>,
    /// For the outputs that publish them, where their rejected rows go.
    pub rejections: HashMap<usize, Arc<Slot>>,
    pub statements: Vec<(String, String)>,
    /// Whether the plans hold the time at which they were made, and so serve for one epoch.
    pub reads_clock: bool,
}

/// One dataset on its way to one output.
pub(super) struct Delivery {
    pub output: usize,
    pub publisher: usize,
    pub dataset: String,
    pub schema: SchemaRef,
    pub is_endless: bool,
}

pub(super) struct WindowPlan {
    pub grouping: Grouping,
    pub definition: Definition,
    /// Where the windows that close go.
    pub results: Arc<Slot>,
}

struct Draft<'a> {
    dag: &'a Dag,
    context: &'a Context,
    datasets: Datasets,
    /// For each dataset that the rules have seen.
    flows: Vec<Flow>,
    published: HashMap<String, Table>,
    deliveries: Vec<(Delivery, Table)>,
    windows: Vec<WindowDraft>,
    streams: BTreeMap<usize, StreamDraft>,
    rejections: HashMap<usize, Arc<Slot>>,
    statements: Vec<(String, String)>,
}

struct WindowDraft {
    component: String,
    rows: LogicalPlan,
    aggregate: LogicalPlan,
    key: usize,
    window: Window,
    results: Arc<Slot>,
}

fn input_table(source: Arc<dyn Source>, component: &str) -> InputTable {
    InputTable::new(source, Arc::new(Gauge::of(component)))
}

impl Program {
    pub async fn compile(dag: &Dag, sources: &Sources, context: &Context) -> Result<Self> {
        context.sql.has_read_clock.store(false, Ordering::Relaxed);
        let mut draft = Draft::new(dag, context);
        for (at, component) in dag.components.iter().enumerate() {
            draft.add(at, component, sources).map_err(|error| component.blame(error))?;
        }
        draft.finish().await
    }
}

/// All that a stream refuses in the nodes that `are_sound`, as far as those before them are too.
pub(crate) async fn refusals(
    dag: &Dag,
    sources: &Sources,
    are_sound: &[bool],
    context: &Context,
) -> Vec<Error> {
    let (mut draft, mut refusals, mut is_whole) = (Draft::new(dag, context), Vec::new(), true);
    for (at, component) in dag.components.iter().enumerate() {
        let has_inputs =
            component.subscriptions.iter().all(|from| draft.published.contains_key(&from.dataset()));
        if !are_sound[at] || !has_inputs || (component.is_input() && !sources.contains_key(&at)) {
            is_whole = false;
        } else if let Err(error) = draft.add(at, component, sources) {
            refusals.push(component.blame(error));
            draft.published.retain(|name, _| component.datasets().all(|own| own != *name));
            draft.flows.resize(draft.datasets.all.len(), None);
        }
    }
    if is_whole && refusals.is_empty() {
        refusals.extend(draft.finish().await.err());
    }
    refusals
}

impl<'a> Draft<'a> {
    fn new(dag: &'a Dag, context: &'a Context) -> Self {
        Self {
            dag,
            context,
            datasets: Datasets::default(),
            flows: Vec::new(),
            published: HashMap::new(),
            deliveries: Vec::new(),
            windows: Vec::new(),
            streams: BTreeMap::new(),
            rejections: HashMap::new(),
            statements: Vec::new(),
        }
    }

    fn add(&mut self, at: usize, component: &Component, sources: &Sources) -> Result<()> {
        let names = component.subscriptions.iter().map(|subscription| subscription.dataset());
        let subscribed: Vec<_> = names.map(|name| (name.clone(), self.published[&name].clone())).collect();
        let tables = match &component.role {
            Role::Input(_) if component.is_stream() => {
                return self.add_stream(at, component, sources[&at].schema());
            }
            Role::Input(_) => {
                let (_, table) =
                    self.datasets.add_input(input_table(Arc::clone(&sources[&at]), &component.name))?;
                self.datasets
                    .streams_of(table, &component.streams)?
                    .into_iter()
                    .map(|(_, table)| table)
                    .collect()
            }
            Role::Transform(node) => {
                let tables = node.plan(subscribed, &component.streams, &mut self.datasets, self.context)?;
                self.statements
                    .extend(self.datasets.statements.drain(..).map(|text| (component.name.clone(), text)));
                tables.into_iter().map(|table| self.datasets.define(table)).collect::<Result<_>>()?
            }
            Role::Output(node) => self.add_output(at, component, node.as_ref(), subscribed)?,
        };
        self.published.extend(component.datasets().zip(tables));
        self.apply_rules(component)
    }

    /// Gives the rejected rows, if it publishes them.
    fn add_output(
        &mut self,
        at: usize,
        component: &Component,
        node: &dyn Output,
        subscribed: Vec<(String, Table)>,
    ) -> Result<Vec<Table>> {
        let mut wanted = Vec::new();
        for ((dataset, table), subscription) in subscribed.into_iter().zip(&component.subscriptions) {
            let is_endless = Datasets::behind(&table.plan).is_some_and(|id| self.flows[id].is_some());
            // What an output wants, such as the first rows, it wants of each epoch: no rule applies.
            let table = node.plan(table)?;
            wanted.push((dataset.clone(), table.clone()));
            let publisher = subscription.publisher;
            self.deliveries.push((
                Delivery { output: at, publisher, dataset, schema: table.schema(), is_endless },
                table,
            ));
        }
        node.check_together(&wanted)?;
        let Some((_, rows)) = wanted.first().filter(|_| !component.streams.is_empty()) else {
            return Ok(Vec::new());
        };
        let slot = Slot::new(Arc::new(Ledger::default()).rejected_rows(&rows.schema()).schema());
        let (_, rejected) = self.datasets.add_input(input_table(slot.clone(), &component.name))?;
        self.note_endless(&rejected);
        self.rejections.insert(at, slot);
        Ok(vec![rejected])
    }

    /// Notes that `table`, if it is the newest dataset, is endless and has no time.
    fn note_endless(&mut self, table: &Table) {
        self.flows.resize(self.datasets.all.len(), Some(vec![Origin::Unrelated; table.names.len()]));
    }

    /// Checks the datasets that `component` has added, and cuts their windows out.
    fn apply_rules(&mut self, component: &Component) -> Result<()> {
        for id in self.flows.len()..self.datasets.all.len() {
            let (dag, streams, windows) = (self.dag, &mut self.streams, &mut self.windows);
            let known = windows.len();
            let mut cut = |aggregate: &Aggregate, key, window: &Window| {
                for clock in &window.clocks {
                    if let Some((time, stream)) = clock.time.as_ref().zip(streams.get_mut(&clock.input)) {
                        stream.use_time(time, &dag.components[clock.input].name)?;
                    }
                }
                let (results, stand_in) = stand_in(aggregate, &component.name)?;
                let (rows, aggregate) = window::split(aggregate)?;
                let (component, window) = (component.name.clone(), window.clone());
                windows.push(WindowDraft { component, rows, aggregate, key, window, results });
                Ok(stand_in)
            };
            let (plan, flow) = rules::apply(self.datasets.all[id].plan.clone(), &self.flows, &mut cut)?;
            if self.windows.len() > known {
                self.datasets.redefine(id, plan)?;
            }
            self.flows.push(flow);
        }
        Ok(())
    }

    async fn finish(mut self) -> Result<Program> {
        let (mut roots, mut windows) = (Vec::new(), Vec::new());
        let (deliveries, tables): (_, Vec<_>) = std::mem::take(&mut self.deliveries).into_iter().unzip();
        for table in tables {
            roots.push(self.datasets.add(table)?.0);
        }
        for WindowDraft { component, rows, aggregate, key, window, results } in
            std::mem::take(&mut self.windows)
        {
            roots.push(self.datasets.add(Table { plan: rows, names: Vec::new() })?.0);
            let grouping = Grouping::new(aggregate, key, window, self.context).await;
            let grouping = grouping.map_err(|error| error.in_component(&component))?;
            windows.push(WindowPlan { definition: self.define(component, &grouping), grouping, results });
        }
        for (at, stream) in &mut self.streams {
            let tally = stream.finish(&mut self.datasets, &self.context.sql);
            roots.push(tally.map_err(|error| self.dag.components[*at].blame(error))?);
        }
        Ok(Program {
            plans: Prepared::new(&self.datasets, &roots, &self.context.session)?,
            deliveries,
            windows,
            streams: self.streams.into_iter().map(|(at, stream)| (at, stream.plan)).collect(),
            rejections: self.rejections,
            statements: self.statements,
            reads_clock: self.context.sql.has_read_clock.load(Ordering::Relaxed),
        })
    }

    fn define(&self, component: String, Grouping { window, schema, .. }: &Grouping) -> Definition {
        let statements = self.statements.iter().filter(|(name, _)| *name == component);
        let words: Vec<&str> = statements.flat_map(|(_, text)| text.split_whitespace()).collect();
        let inputs = window.clocks.iter().map(|clock| &self.dag.components[clock.input]);
        let times =
            inputs.filter_map(|input| Some(format!("{}.{}", input.name, input.watermark.as_ref()?.column)));
        Definition {
            statements: words.join(" "),
            times: times.collect(),
            grid: [window.grid.length, window.grid.slide, window.grid.offset],
            types: schema
                .fields()
                .iter()
                .map(|field| types::name(&types::from_arrow(field.data_type())))
                .collect(),
            component,
        }
    }
}

/// A plan with the columns of `aggregate`, and the slot that it reads them from.
fn stand_in(aggregate: &Aggregate, component: &str) -> Result<(Arc<Slot>, LogicalPlan)> {
    let fields = aggregate.schema.fields().iter().enumerate();
    let fields: Vec<_> =
        fields.map(|(at, field)| types::field(format!("closed{at}"), field.data_type().clone())).collect();
    let slot = Slot::new(Arc::new(Schema::new(fields)));
    let table = provider_as_source(Arc::new(input_table(slot.clone(), component)));
    let scan = LogicalPlanBuilder::scan("closed", table, None)?;
    let names = scan.schema().columns().into_iter().zip(aggregate.schema.columns());
    let renamed = names.map(|(own, wanted)| Expr::from(own).alias_qualified(wanted.relation, wanted.name));
    Ok((slot, scan.project(renamed)?.build()?))
}
