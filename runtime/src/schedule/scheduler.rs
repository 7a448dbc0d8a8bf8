//! Runs the ticks of a plan, in order and one at a time.

use std::path::Path;
use std::time::{Duration, Instant};

use chrono::Utc;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::cursor::time_text;
use super::{Cursor, CursorStore, Plan, Time};
use crate::{BackOff, Dag, Error, Label, Options, Registry, Result, Summary, load, run};

/// The pause before a retry doubles up to this, unless the plan's own is longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

type Report<'a> = Box<dyn Fn(&Summary, Duration) + 'a>;
type Store<'a> = Option<&'a mut dyn CursorStore>;

pub struct Scheduler<'a> {
    pub plan: &'a Plan,
    pub template: &'a Path,
    pub registry: Registry,
    /// Those of each run, before the plan adds its variables.
    pub options: Box<dyn Fn() -> Result<Options> + 'a>,
    /// Where outputs keep what they need to make a repeated tick harmless.
    pub scratch: &'a Path,
    /// Is told of each tick that succeeds.
    pub report: Report<'a>,
    /// Ends when the user asks to stop. A tick that is running is finished first.
    pub interruption: Shared<BoxFuture<'static, ()>>,
}

impl Scheduler<'_> {
    /// Runs every tick that is due after the cursor called `id`, then each as it comes.
    pub async fn start(&self, id: &str, mut store: Store<'_>) -> Result<()> {
        let (plan, now) = (self.plan, Utc::now());
        // A mistake in the template must not wait for a tick that is hours away.
        self.check(now)?;
        let mut cursor = self.resume(id, plan.start.is_none().then_some(now), &mut store).await?;
        match (&store, cursor.last) {
            (None, _) => {
                tracing::info!("no cursor is kept; --checkpoint or --last-committed lets a restart resume")
            }
            (Some(store), None) => tracing::info!("the cursor of `{id}` is in {store}"),
            (Some(store), Some(last)) => {
                tracing::info!("resuming after {}, the cursor in {store}", time_text(last))
            }
        }
        for tick in self.ticks(cursor.last, plan.start.or(cursor.since), plan.stop) {
            if !self.wait_for(tick).await {
                tracing::info!("stopped before the tick {}", time_text(tick));
                return Ok(());
            }
            self.advance(&mut cursor, tick, &mut store).await?;
        }
        tracing::info!("the plan has no tick left before its `stop`");
        Ok(())
    }

    /// Runs the ticks from `from` to `to` at once, whatever the plan's own `start` and `stop`. The
    /// cursor in `store` is the backfill's own.
    pub async fn backfill(&self, from: Time, to: Time, store: &mut dyn CursorStore) -> Result<()> {
        if to < from {
            return Err(Error::new("--to is before --from"));
        }
        self.check(from)?;
        let mut store = Some(store);
        let mut cursor = self.resume(&self.plan.id(), None, &mut store).await?;
        if let Some(last) = cursor.last {
            tracing::info!("the same backfill was left unfinished, and goes on after {}", time_text(last));
        }
        for tick in self.ticks(cursor.last, Some(from), Some(to)) {
            if self.is_interrupted() {
                return Err(Error::new(format!(
                    "the backfill was interrupted before the tick {}",
                    time_text(tick)
                ))
                .with_help("the same command goes on from there".to_owned()));
            }
            if tick > Utc::now() {
                tracing::warn!(
                    "the tick {} is in the future, so its data may not be complete",
                    time_text(tick)
                );
            }
            self.advance(&mut cursor, tick, &mut store).await?;
        }
        if cursor.last.is_none() {
            tracing::warn!("the plan has no tick from {} to {}", time_text(from), time_text(to));
        }
        Ok(())
    }

    /// The saved cursor. A new one is saved before any tick, as a repeat of the first needs its job.
    async fn resume(&self, id: &str, since: Option<Time>, store: &mut Store<'_>) -> Result<Cursor> {
        let saved = match store {
            Some(store) => store.list(Some(id)).await?.into_iter().find(|cursor| cursor.id == id),
            None => None,
        };
        let mut cursor = saved.clone().unwrap_or_else(|| Cursor::new(id, self.plan.name(), None));
        if cursor.last.is_none() {
            cursor.since = cursor.since.or(since);
        }
        if let Some(store) = store.as_mut().filter(|_| saved.as_ref() != Some(&cursor)) {
            store.save(&cursor).await?;
        }
        Ok(cursor)
    }

    /// Those after `last`, from `start` to `stop`, both included.
    fn ticks(
        &self,
        last: Option<Time>,
        start: Option<Time>,
        stop: Option<Time>,
    ) -> impl Iterator<Item = Time> {
        let ticks = &self.plan.ticks;
        let first = match last {
            Some(last) if start.is_none_or(|start| start <= last) => ticks.after(last),
            _ => start.and_then(|start| ticks.from(start)),
        };
        std::iter::successors(first, |tick| ticks.after(*tick))
            .take_while(move |tick| stop.is_none_or(|stop| *tick <= stop))
    }

    async fn advance(&self, cursor: &mut Cursor, tick: Time, store: &mut Store<'_>) -> Result<()> {
        let label = Label::tick(&cursor.job, tick.timestamp(), self.scratch);
        self.run_tick(tick, &label).await?;
        cursor.last = Some(tick);
        if let Some(store) = store {
            store.save(cursor).await?;
        }
        label.forget();
        Ok(())
    }

    fn is_interrupted(&self) -> bool {
        self.interruption.clone().now_or_never().is_some()
    }

    /// Tells whether the time passed without an interruption.
    async fn pause(&self, length: Duration) -> bool {
        tokio::time::timeout(length, self.interruption.clone()).await.is_err()
    }

    /// Tells whether the tick, and the plan's delay, came without an interruption.
    async fn wait_for(&self, tick: Time) -> bool {
        // Timers do not notice a clock that is set, or a machine that sleeps.
        const LOOK_AGAIN: Duration = Duration::from_secs(5);
        let delay = chrono::TimeDelta::from_std(self.plan.delay).ok();
        let due = delay.and_then(|delay| tick.checked_add_signed(delay)).unwrap_or(Time::MAX_UTC);
        if due > Utc::now() {
            tracing::info!("the next run is at {}", time_text(due));
        }
        while let Ok(left) = (due - Utc::now()).to_std() {
            if !self.pause(left.min(LOOK_AGAIN)).await {
                return false;
            }
        }
        !self.is_interrupted()
    }

    /// Runs a tick until it succeeds, or has no retries left.
    async fn run_tick(&self, tick: Time, label: &Label) -> Result<()> {
        let (name, mut retries) = (time_text(tick), 0);
        let back_off = BackOff { first: self.plan.retry_delay, longest: LONGEST_PAUSE };
        tracing::info!("running the tick {name}");
        loop {
            let Err(error) = self.attempt(tick, label).await else { return Ok(()) };
            let most = self.plan.max_retries;
            if retries < most {
                let pause = back_off.pause(retries);
                retries += 1;
                let wait = humantime::format_duration(pause);
                tracing::warn!("the tick {name} failed: {error}; retry {retries} of {most} in {wait}");
                if self.pause(pause).await {
                    continue;
                }
            }
            return Err(
                error.followed_by(format!("the plan stops at the tick {name}, which has not succeeded"))
            );
        }
    }

    async fn attempt(&self, tick: Time, label: &Label) -> Result<()> {
        let started = Instant::now();
        let (dag, options) = self.prepare(tick)?;
        let options = Options { now: Some(tick), label: Some(label.clone()), ..options };
        let summary = run(dag, options, std::future::pending()).await;
        (self.report)(&summary.map_err(|error| error.in_file(self.template))?, started.elapsed());
        Ok(())
    }

    /// Finds the faults of the template that are the same at every tick.
    fn check(&self, tick: Time) -> Result<()> {
        let (dag, options) = self.prepare(tick)?;
        if dag.is_stream() {
            let error = Error::new("the template has a stream input, so a tick would never end");
            let help = "use a batch input, or run it without a plan, with `punchline run`".to_owned();
            return Err(error.with_help(help).in_file(self.template));
        }
        crate::run::check_transforms(&dag, &options).map_err(|error| error.in_file(self.template))
    }

    /// The template, filled for a tick.
    fn prepare(&self, tick: Time) -> Result<(Dag, Options)> {
        let options = (self.options)()?;
        let variables = self.plan.variables_at(tick, &options.variables)?;
        let dag =
            load(self.template, &variables, &self.registry).map_err(|error| error.in_file(self.template))?;
        Ok((dag, Options { variables, ..options }))
    }
}
