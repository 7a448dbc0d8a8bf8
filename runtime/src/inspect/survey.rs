//! Plans each node whose inputs are known, as a run would, and reviews the others.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use punchline_sql::{Table, types};

use super::check::Visit;
use crate::dag::Component;
use crate::plan::InputTable;
use crate::registry::Role;
use crate::run::{Blueprint, Ledgers};
use crate::source::explain_missing;
use crate::stream::{Sources, refusals};
use crate::{Constant, Context, Dag, Error, Fault, Output, REJECTED_PREFIX, Result, Source, Transform};

/// What is known of an input's columns.
pub(super) enum Columns {
    Opened(Arc<dyn Source>),
    Declared(Arc<dyn Source>),
    Unknown,
}

pub(super) struct Survey<'a> {
    dag: &'a Dag,
    context: &'a Context,
    blueprint: Blueprint,
    ledgers: Ledgers,
    /// The datasets that are not in the blueprint, each with what is known of its columns.
    outlines: HashMap<String, Table>,
    pub faults: Vec<Error>,
    pub unverified: Vec<Error>,
}

impl<'a> Survey<'a> {
    /// `visits` has one for each component.
    pub async fn take(dag: &'a Dag, visits: &[Visit], context: &'a Context) -> Result<Self> {
        let mut survey = Self {
            dag,
            context,
            blueprint: Blueprint::default(),
            ledgers: Ledgers::new(dag),
            outlines: HashMap::new(),
            faults: Vec::new(),
            unverified: Vec::new(),
        };
        let sources = || {
            visits.iter().filter_map(|visit| {
                if let Columns::Opened(source) = &visit.columns { Some(source) } else { None }
            })
        };
        for (at, (component, visit)) in dag.components.iter().zip(visits).enumerate() {
            let mut faults = Vec::from_iter(visit.fault.iter().flat_map(Error::each).cloned());
            for name in component.datasets() {
                survey.outlines.insert(name, Table::unknown()?);
            }
            let is_planned = match &component.role {
                Role::Input(_) => survey.input(at, visit)?,
                Role::Transform(node) => survey.transform(at, node.as_ref(), &mut faults).await?,
                Role::Output(node) => survey.output(at, node.as_ref(), visit, &mut faults)?,
            };
            for name in component
                .datasets()
                .filter(|name| is_planned && survey.blueprint.published.contains_key(name))
            {
                survey.outlines.remove(&name);
            }
            let own = faults.into_iter().filter(|fault| !component.damage.explains(fault));
            survey.faults.extend(own.map(|fault| component.blame(explain_missing(fault.into(), sources()))));
        }
        Ok(survey)
    }

    /// Adds the faults that only an endless input gives.
    pub async fn add_refusals_of_stream(&mut self, visits: &[Visit]) {
        let components = &self.dag.components;
        let source = |at: usize| {
            let (Columns::Opened(source) | Columns::Declared(source)) = &visits[at].columns else {
                return None;
            };
            let schema = components[at].with_its_streams(Arc::clone(source)).schema();
            let rejected = components[at].rejected_columns().filter(|_| components[at].publishes("rejected"));
            let hidden = rejected.iter().flatten();
            let hidden = hidden
                .map(|own| types::field(format!("{REJECTED_PREFIX}{}", own.name()), own.data_type().clone()));
            let columns: Vec<_> = schema.fields().iter().cloned().chain(hidden).collect();
            Some((
                at,
                Arc::new(Constant(RecordBatch::new_empty(Arc::new(Schema::new(columns))))) as Arc<dyn Source>,
            ))
        };
        let sources: Sources = self.blueprint.inputs.keys().copied().filter_map(source).collect();
        let faulty: HashSet<_> = self.faults.iter().map(|fault| fault.position).collect();
        let is_sound = |node: &Component| {
            (node.is_input() || !faulty.contains(&Some(node.position)))
                && node.damage.has_true_settings()
                && !node.damage.is_incomplete
        };
        let are_sound: Vec<bool> = components.iter().map(is_sound).collect();
        let found = refusals(self.dag, &sources, &are_sound, self.context).await;
        self.faults.extend(found);
    }

    /// Each of these three tells whether the node's datasets are now in the blueprint.
    fn input(&mut self, at: usize, visit: &Visit) -> Result<bool> {
        let component = &self.dag.components[at];
        let source = match &visit.columns {
            Columns::Declared(source) if let Some(outline) = outline_of(source)? => {
                let help = "give them in its settings, or add --connect";
                self.doubt(component, "only its server knows the types of some columns", help);
                let own =
                    component.datasets().zip(&component.streams).filter(|(_, stream)| *stream != "rejected");
                self.outlines.extend(own.map(|(name, _)| (name, outline.clone())));
                return Ok(false);
            }
            Columns::Opened(source) | Columns::Declared(source) => Some(Arc::clone(source)),
            Columns::Unknown => None,
        };
        match source.filter(|source| !source.schema().fields().is_empty()) {
            Some(source) => {
                self.note_server(component, visit);
                self.blueprint.add_input(at, component, &InputTable::new(source, Arc::default()))?;
                return Ok(true);
            }
            None if visit.is_unreached => self.doubt(
                component,
                "only its server knows its columns",
                "give them in its settings, or add --connect",
            ),
            None if matches!(visit.columns, Columns::Opened(_)) => {
                self.doubt(component, "it has no data to tell its columns", "give them in its settings")
            }
            None => {}
        }
        Ok(false)
    }

    async fn transform(&mut self, at: usize, node: &dyn Transform, faults: &mut Vec<Fault>) -> Result<bool> {
        let component = &self.dag.components[at];
        let (mut inputs, is_known) = self.inputs(component);
        let mut refusal = None;
        if is_known && faults.is_empty() && !component.damage.is_faulty {
            let mut empty = HashSet::new();
            match self.blueprint.add_transform(at, component, node, &mut empty, self.context).await {
                Ok(()) => return Ok(true),
                Err(error) => refusal = Some(error),
            }
        }
        for fault in &mut *faults {
            inputs.extend(self.unsubscribed(fault)?);
        }
        let review = node.review(inputs, &component.streams, self.context)?;
        let found = if review.faults.is_empty() { Vec::from_iter(refusal) } else { review.faults };
        faults.extend(found.iter().flat_map(Error::each).cloned());

        // Unless it is SQL, a setting that was left out may have been one that makes columns.
        let is_whole = !component.damage.is_incomplete && component.damage.has_true_settings();
        if is_whole || !node.written_sql().is_empty() {
            for (name, table) in component.datasets().zip(review.tables) {
                if table.is_complete() {
                    self.outlines.remove(&name);
                    self.blueprint.published.insert(name, self.blueprint.datasets.add(table)?);
                } else {
                    self.outlines.insert(name, table);
                }
            }
        }
        Ok(false)
    }

    fn output(
        &mut self,
        at: usize,
        node: &dyn Output,
        visit: &Visit,
        faults: &mut Vec<Fault>,
    ) -> Result<bool> {
        let component = &self.dag.components[at];
        let (inputs, is_known) = self.inputs(component);
        if is_known {
            self.note_server(component, visit);
        }
        if is_known && faults.is_empty() && !component.damage.may_read_anything {
            let planned = self.blueprint.add_output(at, component, node, &self.ledgers);
            faults.extend(planned.as_ref().err().iter().flat_map(|error| error.each()).cloned());
            return Ok(planned.is_ok());
        }
        // Whatever else it says may be wrong, but a column that surely is not there is a fault.
        let known = inputs.iter().map(|(name, table)| Ok((name.clone(), table.known_part()?)));
        let known = known.collect::<Result<Vec<_>>>()?;
        let refusals = known.iter().filter_map(|(_, table)| node.plan(table.clone()).err());
        let refusals: Vec<Error> = refusals.chain(node.check_together(&known).err()).collect();
        let is_lacking = |name: &str| {
            !component.damage.may_read_anything && inputs.iter().all(|(_, table)| table.surely_lacks(name))
        };
        faults.extend(
            refusals
                .iter()
                .flat_map(Error::each)
                .filter(|fault| fault.unknown_column().is_some_and(is_lacking))
                .cloned(),
        );
        Ok(false)
    }

    /// What `component` subscribes to, and whether all of it is wholly known.
    fn inputs(&mut self, component: &Component) -> (Vec<(String, Table)>, bool) {
        let names: Vec<String> = component.subscriptions.iter().map(|from| from.dataset()).collect();
        let unknown = names.iter().find(|name| self.outlines.contains_key(*name));
        if let Some(name) = unknown {
            let reason = format!("not all the columns of `{name}` are known");
            self.unverified.push(component.blame(Error::new(reason)));
        }
        let is_known = unknown.is_none();
        (names.into_iter().filter_map(|name| Some((name.clone(), self.table(&name)?))).collect(), is_known)
    }

    fn table(&self, dataset: &str) -> Option<Table> {
        self.outlines.get(dataset).or(self.blueprint.published.get(dataset).map(|(_, table)| table)).cloned()
    }

    /// If `fault` is that a statement reads a dataset without subscribing to it: says so, and gives the dataset.
    fn unsubscribed(&self, fault: &mut Fault) -> Result<Option<(String, Table)>> {
        let Some(wanted) = fault.unknown_table().map(str::to_lowercase) else { return Ok(None) };
        for other in self.dag.components.iter().filter(|other| Some(&other.name) != fault.component.as_ref())
        {
            let mut streams = other.datasets().zip(&other.streams);
            if let Some((dataset, stream)) = streams.find(|(dataset, _)| dataset.to_lowercase() == wanted) {
                fault.help = Some(format!("subscribe to the stream `{stream}` of `{}`", other.name));
                let table = self.table(&dataset).map_or_else(Table::unknown, Ok)?;
                return Ok(Some((dataset, table)));
            }
        }
        Ok(None)
    }

    fn note_server(&mut self, component: &Component, visit: &Visit) {
        if visit.is_unreached {
            self.doubt(component, "its server was not contacted", "add --connect");
        }
    }

    fn doubt(&mut self, component: &Component, reason: &str, help: &str) {
        self.unverified.push(component.blame(Error::new(reason).with_help(help.to_owned())));
    }
}

/// The columns of `source`, if the type of any is not known.
fn outline_of(source: &Arc<dyn Source>) -> Result<Option<Table>> {
    Ok(Some(Table::of_columns(source.schema().fields())?).filter(|table| !table.is_complete()))
}
