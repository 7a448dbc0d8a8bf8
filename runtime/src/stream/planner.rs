//! Keeps a [`Program`] fit for the next epoch, and the batch inputs that it reads fresh.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::checkpoint::Checkpoint;
use super::program::{Program, Sources};
use super::sources::{Held, Slot};
use crate::dag::Component;
use crate::registry::Role;
use crate::{Context, Dag, Result, Source};

pub(super) struct Planner {
    dag: Arc<Dag>,
    /// The batch inputs, and the latest rows of the streams.
    pub sources: Sources,
    /// When each batch input was last read.
    loaded: HashMap<usize, Instant>,
    program: Option<Program>,
}

impl Planner {
    pub async fn open(dag: &Arc<Dag>, context: &Context) -> Result<Self> {
        let mut planner =
            Self { dag: Arc::clone(dag), sources: Sources::new(), loaded: HashMap::new(), program: None };
        for (at, component) in
            dag.components.iter().enumerate().filter(|(_, component)| !component.is_stream())
        {
            if let Some(source) = load(component, context).await.map_err(|error| component.blame(error))? {
                planner.sources.insert(at, source);
                planner.loaded.insert(at, Instant::now());
            }
        }
        Ok(planner)
    }

    /// The next program is made anew.
    pub fn forget(&mut self) {
        self.program = None;
    }

    /// A program that reads [`Self::sources`], as at the time of `context`.
    pub async fn program(&mut self, checkpoint: &mut Checkpoint, context: &Context) -> Result<&Program> {
        let fits = |program: &Program| {
            !program.reads_clock
                && program
                    .streams
                    .iter()
                    .all(|(at, stream)| stream.slot.schema() == self.sources[at].schema())
        };
        let program = match self.program.take().filter(fits) {
            Some(program) => program,
            None => self.compile(checkpoint, context).await?,
        };
        program.streams.iter().for_each(|(at, stream)| stream.slot.put(Arc::clone(&self.sources[at])));
        Ok(self.program.insert(program))
    }

    async fn compile(&self, checkpoint: &mut Checkpoint, context: &Context) -> Result<Program> {
        let program = Program::compile(&self.dag, &self.sources, context).await?;
        checkpoint.admit_windows(program.windows.iter().map(|window| window.definition.clone()).collect())?;
        Ok(program)
    }

    /// Plans, and reads the batch inputs, so that their faults show before an epoch begins.
    pub async fn rehearse(&mut self, checkpoint: &mut Checkpoint, context: &Context) -> Result<&Program> {
        let program = self.compile(checkpoint, context).await?;
        program.plans.link(&context.session).await?;
        Ok(self.program.insert(program))
    }

    /// Reloads the batch inputs that are due. One that fails keeps its rows until the next time.
    pub async fn refresh(&mut self, checkpoint: &mut Checkpoint, context: &Context) {
        let dag = Arc::clone(&self.dag);
        for (at, component) in dag.components.iter().enumerate() {
            let Some(every) = component.refresh else { continue };
            if self.loaded.get(&at).is_some_and(|loaded| loaded.elapsed() >= every.0) {
                let before = self.sources.clone();
                if let Err(error) = self.reload(at, component, checkpoint, context).await {
                    tracing::warn!("`{}` was not refreshed, and keeps its rows: {error}", component.name);
                    self.sources = before;
                }
                self.loaded.insert(at, Instant::now());
            }
        }
    }

    async fn reload(
        &mut self,
        at: usize,
        input: &Component,
        checkpoint: &mut Checkpoint,
        context: &Context,
    ) -> Result<()> {
        let Some(mut source) = load(input, context).await? else { return Ok(()) };
        // A file that has been emptied no longer tells its columns.
        if source.schema().fields().is_empty() {
            source = Held::new(Slot::new(self.sources[&at].schema()), input.min_rows, context).await?;
        }
        self.sources.insert(at, source);
        tracing::debug!("refreshing `{}`", input.name);
        self.rehearse(checkpoint, context).await.map(drop)
    }
}

/// `None` unless `component` is an input.
async fn load(component: &Component, context: &Context) -> Result<Option<Arc<dyn Source>>> {
    let Role::Input(input) = &component.role else { return Ok(None) };
    let source = component.with_its_streams(input.open(context).await?);
    Ok(Some(Held::new(source, component.min_rows, context).await?))
}
