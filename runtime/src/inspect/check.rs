//! Finds all the faults of a punchline that can be found without running it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::future::join_all;

use super::advice::advise;
use super::survey::{Columns, Survey};
use crate::dag::Component;
use crate::load::{Draft, read};
use crate::registry::Role;
use crate::run::Targets;
use crate::{Constant, Context, Dag, Error, Fault, Input, Label, Offline, Options, Registry, Result};

#[derive(Default)]
pub struct Findings {
    pub nodes: usize,
    /// In the order of their lines.
    pub faults: Vec<Fault>,
    /// The nodes that may hold more faults. The message says why they could not be verified.
    pub unverified: Vec<Fault>,
}

/// It writes nothing, and opens no connection unless it `connects`.
pub async fn check(path: &Path, options: &Options, registry: &Registry, connects: bool) -> Findings {
    let mut findings = Findings::default();
    let faults = match read(path, &options.variables, registry) {
        Err(error) => vec![error],
        Ok(Draft { mut dag, mut faults }) => {
            let (mut found, mut unverified) = (Vec::new(), Vec::new());
            if let Err(error) = examine(&mut dag, options, connects, &mut found, &mut unverified).await {
                found.push(error);
            }
            let place = |errors| Error::any(errors).err().map(|error| dag.origin.place(error));
            faults.extend(place(found));
            findings.unverified.extend(place(unverified).iter().flat_map(Error::each).cloned());
            findings.nodes = dag.components.len();
            faults.into_iter().map(|error| error.change_each(|fault| advise(fault, &dag, registry))).collect()
        }
    };
    let mut told = HashSet::new();
    for fault in faults.iter().flat_map(Error::each) {
        let span = fault.excerpt.as_ref().map(|excerpt| excerpt.span.clone());
        if told.insert((&fault.message, &fault.component, fault.position, &fault.setting, span)) {
            let help = fault
                .help
                .clone()
                .or_else(|| Some("see docs/running.md for the form of the file".to_owned()));
            findings.faults.push(Fault { help, ..fault.clone() });
        }
    }
    findings
        .faults
        .sort_by_key(|fault| (fault.line, fault.excerpt.as_ref().map(|excerpt| excerpt.span.start)));
    findings
}

async fn examine(
    dag: &mut Dag,
    options: &Options,
    connects: bool,
    faults: &mut Vec<Error>,
    unverified: &mut Vec<Error>,
) -> Result<()> {
    let mut settings = punchline_sql::Settings::new(chrono::Utc::now());
    dag.properties.0.retain(|key, value| {
        let refusal = settings.set(key, value).err();
        refusal.map(|error| faults.push(Error::from(error).in_setting(key).in_setting("settings"))).is_none()
    });
    let dag = &*dag;
    // A stream is checked as one that resumes, for which what its outputs hold may be its own.
    let label = dag.is_stream().then(|| Label::epoch("", 1, Path::new(""), false));
    let online = Context { is_dry: true, label, ..Context::new(dag, options)? };
    let offline = Context { is_offline: true, ..online.clone() };
    // A setting at fault may have been an address, and a default must not stand in for it.
    let context_of =
        |component: &Component| if connects && !component.damage.is_faulty { &online } else { &offline };

    let mut targets = Targets::default();
    let checked: Vec<_> = dag.components.iter().map(|node| targets.check(node, context_of(node))).collect();
    let visits =
        dag.components.iter().zip(checked).map(|(node, checked)| visit(node, checked, context_of(node)));
    let mut visits = join_all(visits).await;

    let mut survey = Survey::take(dag, &visits, &offline).await?;
    // The column that a statement names may come after the sample.
    if survey.faults.iter().flat_map(Error::each).any(is_about_columns) && widen(&mut visits).await {
        survey = Survey::take(dag, &visits, &offline).await?;
    }
    if dag.is_stream() {
        survey.add_refusals_of_stream(&visits).await;
    }
    online.background.finish().await;
    faults.extend(survey.faults);
    unverified.extend(survey.unverified);
    Ok(())
}

fn is_about_columns(fault: &Fault) -> bool {
    fault.unknown_column().is_some()
        || (fault.excerpt.is_some()
            && !["syntax", "unknown "].iter().any(|start| fault.message.starts_with(start)))
}

/// What is learnt of one node by itself.
pub(super) struct Visit {
    pub fault: Option<Error>,
    /// Of an input.
    pub columns: Columns,
    /// Whether it has a server that was left alone.
    pub is_unreached: bool,
}

async fn visit(component: &Component, checked: Result<()>, context: &Context) -> Visit {
    let mut visit = Visit { fault: checked.err(), columns: Columns::Unknown, is_unreached: false };
    match &component.role {
        Role::Input(input) => visit.open(input.as_ref(), component, context).await,
        Role::Output(output) if context.is_offline => visit.is_unreached = output.is_remote(),
        Role::Output(output) if visit.fault.is_none() => visit.fault = output.probe(context).await.err(),
        _ => {}
    }
    visit
}

impl Visit {
    async fn open(&mut self, input: &dyn Input, component: &Component, context: &Context) {
        let declared = || {
            input.declared_columns(context).map_or(Columns::Unknown, |schema| {
                Columns::Declared(Arc::new(Constant(RecordBatch::new_empty(schema))))
            })
        };
        let mut offline = input.open_offline(context).await;
        while let Ok(Offline::Despite(error, rest)) = offline {
            (self.fault, offline) =
                (self.fault.take().into_iter().chain([error]).reduce(Error::and), Ok(*rest));
        }
        self.columns = match offline {
            Ok(Offline::Opened(source)) if component.damage.has_true_settings() => Columns::Opened(source),
            Ok(Offline::Opened(_)) => declared(),
            Err(error) => {
                self.fault = self.fault.take().into_iter().chain([error]).reduce(Error::and);
                declared()
            }
            Ok(remote) => {
                self.is_unreached = context.is_offline || self.fault.is_some();
                let opened = if self.is_unreached { None } else { Some(input.open(context).await) };
                match (opened.transpose().map_err(|error| self.fault = Some(error)), remote) {
                    (Ok(Some(source)), _) => Columns::Opened(source),
                    (_, Offline::Columns(source)) => Columns::Declared(source),
                    _ => declared(),
                }
            }
        };
    }
}

/// Tells whether any input had more than its sample showed.
async fn widen(visits: &mut [Visit]) -> bool {
    let mut has_changed = false;
    for visit in visits {
        let Columns::Opened(source) = &visit.columns else { continue };
        let widened = if source.is_unverified() { Arc::clone(source).widen().await } else { Ok(None) };
        match widened {
            Ok(None) => continue,
            Ok(Some(wider)) => visit.columns = Columns::Opened(wider),
            Err(error) => visit.fault = visit.fault.take().into_iter().chain([error]).reduce(Error::and),
        }
        has_changed = true;
    }
    has_changed
}
