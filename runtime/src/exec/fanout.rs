//! Pushes one stream to several readers, in bounded memory and without deadlock.
//!
//! The stream goes at the pace of its slowest reader. But a reader may be waiting for another, as
//! the second side of a join waits for the first: one that has not started, or has stopped taking
//! batches, holds nobody back, and its batches are spilled.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Batches;
use super::spill::SpillQueue;
use crate::{Error, Result};

/// How many batches a reader may be behind before the stream waits for it.
const BOUND: usize = 4;
/// How long a reader that is behind may take no batch before it counts as stopped.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Fanout {
    channel: Arc<Channel>,
    /// Dropping the last reader drops this, which cancels the task.
    producer: Mutex<Option<SpawnedTask<()>>>,
}

#[derive(Default)]
struct Channel {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// `None` once its reader is gone.
    queues: Vec<Option<Queue>>,
    end: Option<Result<()>>,
}

struct Queue {
    batches: SpillQueue,
    columns: Vec<usize>,
    pace: Pace,
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    NotStarted,
    Reading,
    Stopped,
}

impl Queue {
    fn is_behind(&self) -> bool {
        self.batches.len() >= BOUND
    }
}

/// One reader's place in a [`Fanout`].
pub(super) struct Reader {
    fanout: Arc<Fanout>,
    queue: usize,
}

impl Fanout {
    /// Adds a reader of these columns. It must come before [`Self::start`].
    pub fn reader(self: &Arc<Self>, columns: Vec<usize>) -> Reader {
        let queues = &mut self.channel.state.lock().queues;
        queues.push(Some(Queue { batches: SpillQueue::default(), columns, pace: Pace::NotStarted }));
        Reader { fanout: Arc::clone(self), queue: queues.len() - 1 }
    }

    /// Starts the stream, unless it has started. An `eager` one runs even while nobody reads.
    pub fn start(&self, eager: bool, open: impl FnOnce() -> Batches) {
        self.producer.lock().get_or_insert_with(|| {
            let (channel, batches) = (Arc::clone(&self.channel), open());
            SpawnedTask::spawn(async move {
                let produced =
                    std::panic::AssertUnwindSafe(channel.produce(batches, eager)).catch_unwind().await;
                let end = produced.unwrap_or_else(|cause| Err(Error::task_stopped(cause)));
                channel.update(|state| state.end = Some(end));
            })
        });
    }
}

impl Channel {
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_waiters();
        result
    }

    async fn until(&self, condition: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition(&self.state.lock()) {
                return;
            }
            changed.await;
        }
    }

    async fn produce(&self, mut batches: Batches, eager: bool) -> Result<()> {
        let is_hungry =
            |queue: &Queue| if queue.pace == Pace::NotStarted { eager } else { !queue.is_behind() };
        let holds_back = |queue: &Queue| queue.pace == Pace::Reading && queue.is_behind();
        loop {
            let next = async {
                self.until(|state| state.queues.iter().flatten().any(is_hungry)).await;
                batches.next().await
            };
            let batch = tokio::select! {
                biased;
                () = self.until(|state| state.queues.iter().all(Option::is_none)) => None,
                batch = next => batch.transpose()?,
            };
            let Some(batch) = batch else { return Ok(()) };
            let room = self.until(|state| !state.queues.iter().flatten().any(holds_back));
            let _ = tokio::time::timeout(PATIENCE, room).await;
            self.update(|state| {
                state.queues.iter_mut().flatten().try_for_each(|queue| {
                    if holds_back(queue) {
                        queue.pace = Pace::Stopped;
                    }
                    queue.batches.push(batch.project(&queue.columns)?, BOUND)
                })
            })?;
        }
    }
}

impl Reader {
    pub fn fanout(&self) -> &Fanout {
        &self.fanout
    }

    pub fn into_batches(self) -> Batches {
        let next = |reader: Self| async { Ok(reader.next().await?.map(|batch| (batch, reader))) };
        futures::stream::try_unfold(self, next).boxed()
    }

    async fn next(&self) -> Result<Option<RecordBatch>> {
        let channel = &self.fanout.channel;
        let is_ready =
            |state: &State| state.queues[self.queue].as_ref().is_some_and(|queue| queue.batches.len() > 0);
        channel.update(|state| {
            if let Some(queue) = state.queues[self.queue].as_mut().filter(|queue| !queue.is_behind()) {
                queue.pace = Pace::Reading;
            }
        });
        channel.until(|state| is_ready(state) || state.end.is_some()).await;
        channel.update(|state| match (&state.end, &mut state.queues[self.queue]) {
            (Some(Err(error)), _) => Err(error.clone()),
            (_, queue) => queue.as_mut().map_or(Ok(None), |queue| queue.batches.pop()),
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.fanout.channel.update(|state| state.queues[self.queue] = None);
    }
}
