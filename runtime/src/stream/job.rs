//! A stream that has started: its inputs, its state, and how an epoch changes them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};

use super::checkpoint::{Begin, Checkpoint, Commit, InputState, Range};
use super::epoch::{Epoch, Finished, Outcome};
use super::outage::Patience;
use super::planner::Planner;
use super::program::Program;
use super::watermark::Activity;
use super::window::Open;
use super::{Advance, Feed, Start, StreamOptions};
use crate::dag::Component;
use crate::exec::prefer_spilling;
use crate::{Context, Dag, Error, Remedy, Result};

pub(super) struct Job<'a> {
    dag: Arc<Dag>,
    context: Context,
    options: &'a StreamOptions,
    checkpoint: &'a mut Checkpoint,
    /// By the position of the component.
    feeds: BTreeMap<usize, (Box<dyn Feed>, Activity)>,
    planner: Planner,
    /// For each grouping by a window. It is read once there is a program.
    open: Option<Vec<Open>>,
}

impl<'a> Job<'a> {
    /// Opens the inputs and plans, so that a punchline that cannot run is refused before it reads a row.
    pub async fn start(
        dag: &Arc<Dag>,
        context: &Context,
        options: &'a StreamOptions,
        checkpoint: &'a mut Checkpoint,
    ) -> Result<Self> {
        let mut context = context.clone();
        context.label = Some(checkpoint.label(checkpoint.open_epoch.is_some()));
        crate::run::check(dag, &context)?;
        let (mut planner, mut feeds) = (Planner::open(dag, &context).await?, BTreeMap::new());
        for (at, component) in dag.components.iter().enumerate() {
            let Some(input) = component.stream() else { continue };
            let known = checkpoint.snapshot.inputs.get(&component.name).cloned();
            let is_new = known.is_none();
            let mut state =
                known.unwrap_or_else(|| InputState { origin: input.origin(), ..InputState::default() });
            let start = Start {
                position: &mut state.position,
                is_new,
                // Until an epoch has begun, nothing depends on what was inferred.
                columns: state.columns.as_deref().filter(|_| !checkpoint.is_new()),
                takes_rejected: component.publishes("rejected"),
                until_idle: options.until_idle,
                lag: options.metrics.add_input(component),
            };
            let mut feed = input.follow(start, &context).await.map_err(|error| component.blame(error))?;
            let nothing = feed.read(&state.position, &Advance::new()).await;
            planner.sources.insert(at, nothing.map_err(|error| component.blame(error))?);
            options.metrics.note_input(&component.name, &Default::default(), state.time.watermark);
            checkpoint.snapshot.inputs.insert(component.name.clone(), state);
            feeds.insert(at, (feed, Activity::default()));
        }
        let mut open = None;
        if let Some(at) = feeds.keys().find(|at| planner.sources[at].schema().fields().is_empty()) {
            let name = &dag.components[*at].name;
            tracing::warn!("nothing runs until `{name}` has data that tells its columns, or a `schema`");
        } else {
            let program = planner.rehearse(checkpoint, &context).await?;
            open = Some(read_open_windows(program, checkpoint)?);
        }
        checkpoint.rewrite()?;
        Ok(Self { dag: Arc::clone(dag), context, options, checkpoint, feeds, planner, open })
    }

    /// Runs the epoch that an earlier process left open, if there is one.
    pub async fn resume(&mut self, patience: &mut Patience<'_>) -> Result<()> {
        let Some(begin) = self.checkpoint.open_epoch.clone() else { return Ok(()) };
        tracing::info!("repeating epoch {}, which was not finished", begin.epoch);
        self.run_epoch(&begin, true, patience).await
    }

    /// Runs an epoch if there is anything to do. Tells whether it did, and whether more is waiting.
    pub async fn step(&mut self, patience: &mut Patience<'_>) -> Result<(bool, bool)> {
        let (mut inputs, mut is_due, mut is_behind) = (BTreeMap::new(), false, false);
        let mut can_plan = true;
        for (at, (feed, activity)) in &mut self.feeds {
            let component = &self.dag.components[*at];
            let state = &self.checkpoint.snapshot.inputs[&component.name];
            let news = patience
                .retry(async || feed.poll(&state.position).await.map_err(|error| component.blame(error)))
                .await?;
            let mut range = Range { advance: news.advance, active_lanes: Vec::new() };
            if let Some(settings) = &component.watermark {
                range.active_lanes = activity.active(&news.lanes, settings, self.options.until_idle);
                is_due |=
                    state.time.next_watermark(&range.active_lanes, settings.delay) > state.time.watermark;
            }
            is_due |= !range.advance.is_empty();
            is_behind |= news.is_behind;
            can_plan &= !range.advance.is_empty() || !self.planner.sources[at].schema().fields().is_empty();
            inputs.insert(component.name.clone(), range);
        }
        if !can_plan {
            return Ok((false, false));
        }
        if is_due {
            self.context.sql.now = Utc::now();
            self.planner.refresh(self.checkpoint, &self.context).await;
            let begin =
                Begin { epoch: self.checkpoint.snapshot.epoch, clock: Utc::now().timestamp_micros(), inputs };
            self.checkpoint.begin(&begin)?;
            self.run_epoch(&begin, false, patience).await?;
        }
        Ok((is_due, is_behind))
    }

    pub async fn close(&mut self) {
        for (feed, _) in self.feeds.values_mut() {
            feed.close().await;
        }
    }

    async fn run_epoch(
        &mut self,
        begin: &Begin,
        mut is_repeat: bool,
        patience: &mut Patience<'_>,
    ) -> Result<()> {
        let (started, nothing) = (Instant::now(), Advance::new());
        for (at, (feed, _)) in &mut self.feeds {
            let component = &self.dag.components[*at];
            let position = &self.checkpoint.snapshot.inputs[&component.name].position;
            let advance = begin.inputs.get(&component.name).map_or(&nothing, |range| &range.advance);
            let source = patience
                .retry(async || feed.read(position, advance).await.map_err(|error| component.blame(error)));
            self.planner.sources.insert(*at, source.await?);
        }
        self.context.sql.now = DateTime::from_timestamp_micros(begin.clock).unwrap_or_default();
        let mut finished = Finished::new();
        let outcome = loop {
            match self.attempt(begin, is_repeat, &mut finished).await {
                Ok(outcome) => break outcome,
                Err(error) => match self.recover(error).await {
                    Ok(()) => {}
                    Err(error) => patience.wait_out(error).await?,
                },
            }
            is_repeat = true;
        };
        patience.note_success();
        self.commit(begin, outcome)?;
        for (at, written) in finished {
            let rejected = written.rejected.iter().map(|batch| batch.num_rows() as u64).sum();
            self.options.metrics.note_output(&self.dag.components[at], written.rows, rejected);
        }
        self.options.metrics.note_epoch(started.elapsed(), self.open.iter().flatten().map(Open::rows).sum());
        tracing::debug!("epoch {} took {:.1?}", begin.epoch, started.elapsed());
        Ok(())
    }

    async fn attempt(&mut self, begin: &Begin, is_repeat: bool, finished: &mut Finished) -> Result<Outcome> {
        self.context.label = Some(self.checkpoint.label(is_repeat));
        let program = self.planner.program(self.checkpoint, &self.context).await?;
        let (checkpoint, context) = (&*self.checkpoint, Arc::new(self.context.clone()));
        if self.open.is_none() {
            self.open = Some(read_open_windows(program, checkpoint)?);
        }
        let (snapshot, open) = (&checkpoint.snapshot, self.open.as_deref().unwrap_or_default());
        Epoch { dag: &self.dag, context, program, begin, is_repeat, snapshot, open }.run(finished).await
    }

    /// Learns something with which another attempt can get past `error`, or else fails.
    async fn recover(&mut self, error: Error) -> Result<()> {
        let blamed = self
            .feeds
            .iter()
            .find(|(at, _)| Some(&self.dag.components[**at].name) == error.component.as_ref());
        match (error.remedy, blamed) {
            (Some(Remedy::Widen), Some((at, (feed, _)))) => {
                let wider = self.planner.sources[at]
                    .widen()
                    .await
                    .and_then(|wider| wider.ok_or_else(|| error.clone()));
                let wider = wider.map_err(|error| self.dag.components[*at].blame(feed.explain(error)))?;
                self.planner.sources.insert(*at, wider);
                Ok(())
            }
            (Some(Remedy::Spill), _) if prefer_spilling(&mut self.context.session) => {
                self.planner.forget();
                Ok(())
            }
            _ => Err(error),
        }
    }

    fn commit(&mut self, begin: &Begin, Outcome { tallies, times, windows }: Outcome) -> Result<()> {
        let mut files = Vec::new();
        for (at, (window, state)) in windows.iter().zip(&self.checkpoint.snapshot.windows).enumerate() {
            let kept = state.files.iter().take(window.kept_parts).cloned().map(Ok);
            let added =
                window.open.parts.get(window.kept_parts).map(|part| self.checkpoint.write_state(at, part));
            files.push(kept.chain(added).collect::<Result<_>>()?);
        }
        let mut has_new_columns = false;
        for (at, (feed, _)) in &self.feeds {
            if let Some(state) = self.checkpoint.snapshot.inputs.get_mut(&self.dag.components[*at].name) {
                has_new_columns |= std::mem::replace(&mut state.columns, feed.columns()) != state.columns;
            }
        }
        if has_new_columns {
            self.checkpoint.rewrite()?;
        }
        self.checkpoint.commit(Commit { epoch: begin.epoch, times, windows: files })?;
        self.open = Some(windows.into_iter().map(|window| window.open).collect());
        for ((at, (feed, _)), tally) in self.feeds.iter_mut().zip(tallies.values()) {
            let input @ Component { name, .. } = &self.dag.components[*at];
            let state = &self.checkpoint.snapshot.inputs[name];
            if let Some(note) = self.planner.sources[at].note().filter(|_| !input.publishes("rejected")) {
                tracing::warn!("`{name}`: {note}");
            }
            feed.committed(&state.position);
            self.options.metrics.note_input(name, tally, state.time.watermark);
        }
        Ok(())
    }
}

fn read_open_windows(program: &Program, checkpoint: &Checkpoint) -> Result<Vec<Open>> {
    let saved =
        program.windows.iter().zip(&checkpoint.snapshot.windows).enumerate().map(|(at, (plan, state))| {
            let add = |open, file| plan.grouping.with_part(open, checkpoint.read_state(at, file)?);
            state.files.iter().try_fold(Open::default(), add)
        });
    saved.collect()
}
