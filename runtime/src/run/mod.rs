//! Runs a DAG once.

mod attempts;
mod blueprint;
mod emptiness;
mod evidence;
mod ledgers;
mod progress;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use attempts::Attempts;
pub(crate) use blueprint::Blueprint;
pub(crate) use ledgers::Ledgers;
pub use progress::{Gauge, Line, Passage, Progress, Summary};

use crate::dag::Component;
use crate::registry::Role;
use crate::{Context, Dag, Error, Label, Result, Variables};

/// How to run, beyond what the punchline says.
#[derive(Default)]
pub struct Options {
    pub variables: Variables,
    /// Libraries, or folders of them. A punchline alone can never load code.
    pub plugins: Vec<PathBuf>,
    /// In bytes. By default, a share of the machine.
    pub memory_limit: Option<usize>,
    pub progress: Progress,
    /// With one, repeating the run duplicates no rows.
    pub label: Option<Label>,
    /// What `now` means, in the place of the clock: the tick of a plan, or the time of a test.
    pub now: Option<chrono::DateTime<chrono::Utc>>,
}

/// Runs `dag`, unless `cancel` ends first. Staged outputs change only if all of it succeeds.
pub async fn run(dag: Dag, options: Options, cancel: impl Future<Output = ()>) -> Result<Summary> {
    let origin = Arc::clone(&dag.origin);
    run_translated(dag, options, cancel).await.map_err(|error| origin.place(error))
}

async fn run_translated(dag: Dag, options: Options, cancel: impl Future<Output = ()>) -> Result<Summary> {
    if let Some(input) = dag.components.iter().find(|component| component.stream().is_some()) {
        return Err(
            input.blame(Error::new(format!("`{}` has no end, and this run must have one", input.type_name)))
        );
    }
    let context = Context::new(&dag, &options)?;
    let background = context.background.clone();
    check(&dag, &context)?;
    let (ledgers, dag) = (Ledgers::new(&dag), Arc::new(dag));
    let opening = Attempts::open(Arc::clone(&dag), Arc::new(context), options.progress, ledgers.clone());
    let attempts = async { opening.await?.run().await };
    let outcome = tokio::select! {
        biased;
        () = cancel => Err(Error::new("the run was interrupted, and the outputs that it had not committed were discarded")),
        outcome = attempts => outcome,
    };
    background.finish().await;
    outcome.map_err(|error| ledgers.explain(error, &dag))
}

/// The part of [`check`] that does not depend on what outputs find in their way.
pub(crate) fn check_transforms(dag: &Dag, options: &Options) -> Result<()> {
    let context = Context::new(dag, options).map_err(|error| dag.origin.place(error))?;
    let transforms = dag.components.iter().filter(|component| matches!(component.role, Role::Transform(_)));
    let checked = Error::gather(transforms.map(|component| Targets::default().check(component, &context)));
    checked.map(drop).map_err(|error| dag.origin.place(error))
}

/// Finds the faults that need no data, before any input is opened.
pub(crate) fn check(dag: &Dag, context: &Context) -> Result<()> {
    let mut targets = Targets::default();
    Error::gather(dag.components.iter().map(|component| targets.check(component, context)))?;
    if !dag.components.iter().any(Component::is_output) {
        tracing::warn!("the punchline has no output, so no rows are computed; add a `show` node to see some");
    }
    Ok(())
}

/// What the outputs checked so far write to, each with its component.
#[derive(Default)]
pub(crate) struct Targets(HashMap<String, String>);

impl Targets {
    /// Checks a node by itself, and against the outputs before it.
    pub fn check(&mut self, component: &Component, context: &Context) -> Result<()> {
        let subscribed: Vec<String> =
            component.subscriptions.iter().map(|subscription| subscription.dataset()).collect();
        let checked = match &component.role {
            Role::Input(_) => Ok(()),
            Role::Transform(node) => node.check(&subscribed, &component.streams, context),
            Role::Output(node) => node.check(subscribed.len(), context).and_then(|()| {
                let mut own = node.target().into_iter().chain(node.other_targets());
                let other = own.find_map(|target| {
                    self.0.insert(target.clone(), component.name.clone()).zip(Some(target))
                });
                other.map_or(Ok(()), |(other, target)| {
                    let help = "give each output a place of its own".to_owned();
                    Err(Error::new(format!("`{other}` also writes to {target}")).with_help(help))
                })
            }),
        };
        checked.map_err(|error| component.blame(error))
    }
}

/// The rule of `min_rows`.
pub(crate) fn require_rows(count: u64, least: u64) -> Result<()> {
    match count < least {
        true => Err(Error::new(format!("only {count} row(s) arrived, and at least {least} must"))
            .in_setting("min_rows")),
        false => Ok(()),
    }
}
