//! Runs a DAG that has endless inputs, as a series of epochs.
//!
//! An epoch is written to the `checkpoint` before it runs, and committed there after its outputs. One
//! that is found open is run again on the same rows, under a [`Label`](crate::Label) with which the
//! outputs make the repeat harmless.

mod checkpoint;
mod epoch;
mod feed;
mod job;
mod metrics;
mod outage;
mod planner;
mod program;
mod sources;
mod watermark;
mod window;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use checkpoint::Checkpoint;
pub use feed::{Advance, Feed, LANE_COLUMN, Lane, News, Position, Start, StreamInput};
use job::Job;
pub use metrics::Metrics;
use outage::Patience;
pub(crate) use program::{Sources, refusals};
pub(crate) use watermark::Watermark;

use crate::registry::Role;
use crate::{Context, Dag, Options, Result, Summary};

/// The time between two looks at the inputs, and between two epochs that write only to queues.
const SHORT_GAP: Duration = Duration::from_millis(5);
/// Lets rows gather for outputs that pay for each write with a file or a transaction.
const LONG_GAP: Duration = Duration::from_millis(200);

pub struct StreamOptions {
    pub checkpoint: PathBuf,
    /// Whether to end once what the inputs have now is processed.
    pub until_idle: bool,
    pub metrics: Metrics,
}

/// Runs `dag` until `stop` ends, and then to the end of the epoch.
pub async fn run_stream(
    dag: Dag,
    options: Options,
    stream: StreamOptions,
    stop: impl Future<Output = ()>,
) -> Result<Summary> {
    let dag = Arc::new(dag);
    let context = Context::new(&dag, &options).map_err(|error| dag.origin.place(error))?;
    let mut patience = Patience::new(stop, stream.until_idle, stream.metrics.clone());
    let outcome = follow(&dag, &context, &stream, &mut patience).await;
    context.background.finish().await;
    stream.metrics.log_late_rows(true);
    match outcome {
        Err(error) if error.is_passing && patience.is_stopping() => {
            tracing::warn!("stopped during an outage, and the next run takes up from here: {error}")
        }
        outcome => outcome.map_err(|error| dag.origin.place(error))?,
    }
    Ok(stream.metrics.summary())
}

async fn follow(
    dag: &Arc<Dag>,
    context: &Context,
    options: &StreamOptions,
    patience: &mut Patience<'_>,
) -> Result<()> {
    let mut checkpoint = Checkpoint::open(&options.checkpoint)?;
    let inputs =
        dag.components.iter().filter_map(|input| Some((input.name.as_str(), input.stream()?.origin())));
    checkpoint.admit_inputs(&inputs.collect::<Vec<_>>())?;
    let mut are_all_queues = true;
    for component in &dag.components {
        if let Role::Output(node) = &component.role {
            are_all_queues &= node.is_queue();
            options.metrics.note_output(component, 0, 0);
            // The first rows then need not wait for the connection. A failure is for their epoch to meet.
            if node.is_queue() {
                let _ = node.probe(context).await;
            }
        }
    }
    checkpoint.syncs = !are_all_queues;
    let (is_new, epoch) = (checkpoint.is_new(), checkpoint.snapshot.epoch);
    let mut job = loop {
        match Job::start(dag, context, options, &mut checkpoint).await {
            Ok(job) => break job,
            // A server that this job has never reached is more likely a wrong address than an outage.
            Err(error) if is_new => return Err(error),
            Err(error) => patience.wait_out(error).await?,
        }
    };
    patience.note_success();
    let verb = if is_new { "started" } else { "resumed" };
    tracing::info!(
        "the stream {verb} at epoch {epoch}, with its checkpoint in {}",
        options.checkpoint.display()
    );

    let epochs = async {
        job.resume(patience).await?;
        while !patience.is_stopping() {
            let started = Instant::now();
            let gap = match job.step(patience).await? {
                (false, false) if options.until_idle => break,
                (true, is_behind) if is_behind || options.until_idle => Duration::ZERO,
                (true, _) if !are_all_queues => LONG_GAP,
                _ => SHORT_GAP,
            };
            options.metrics.log_late_rows(false);
            if let Some(left) = gap.checked_sub(started.elapsed()) {
                patience.sleep(left).await;
            }
        }
        Ok(())
    };
    let outcome = epochs.await;
    job.close().await;
    outcome
}
