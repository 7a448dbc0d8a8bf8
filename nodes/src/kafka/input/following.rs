//! Follows a topic. An epoch takes the messages that the consumer has fetched by then.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use punchline_runtime::{
    Advance, Error, Feed, Lane, News, Part, Position, Result, Scan, Source, Start, parts,
};
use rdkafka::Message;
use rdkafka::consumer::CommitMode;

use super::consumer::{Consumer, Event, Spans, Subscription};
use super::decoding::Decoding;
use super::messages::Messages;
use super::{Offsets, StartingOffsets, bounded};
use crate::file::off_thread;

const EPOCH_BYTES: usize = 64 << 20;
/// The time between two looks at the partitions, and between two commits to the group.
const WATCH_GAP: Duration = Duration::from_secs(1);
const CLOSING_PATIENCE: Duration = Duration::from_secs(5);

pub struct Following {
    consumer: Arc<Consumer>,
    decoding: Arc<Decoding>,
    schema: SchemaRef,
    most_messages: usize,
    watch: Arc<Watch>,
    /// For a run that is to end, the topic as it was at the start.
    last_spans: Option<Spans>,
    /// Where the consumer is in each partition that it has been assigned.
    next: Offsets,
    at_end: HashSet<i32>,
    /// Those that have been fetched since the last epoch.
    messages: Messages,
    last_commit: Instant,
    owes_commit: bool,
}

/// What a thread of its own keeps learning of the topic, even while an output holds the stream up.
struct Watch {
    spans: Mutex<Result<Spans>>,
    committed: Mutex<Offsets>,
    lag: Arc<AtomicU64>,
}

impl Watch {
    fn keep(watch: &Weak<Self>, consumer: &Consumer) {
        loop {
            std::thread::sleep(WATCH_GAP);
            let Some(watch) = watch.upgrade() else { return };
            let spans = consumer.spans();
            *watch.spans.lock() = spans;
            watch.measure_lag();
            while let Ok(Some(_)) = consumer.next_event(Duration::ZERO) {}
        }
    }

    fn measure_lag(&self) {
        if let (Ok(spans), committed) = (&*self.spans.lock(), self.committed.lock()) {
            let lags = spans
                .iter()
                .map(|(partition, span)| span.end - committed.get(partition).unwrap_or(&span.start));
            self.lag.store(lags.map(|lag| lag.max(0).unsigned_abs()).sum(), Ordering::Relaxed);
        }
    }
}

fn offsets(position: &Position) -> Offsets {
    position.iter().filter_map(|(partition, offset)| Some((partition.parse().ok()?, *offset))).collect()
}

impl Following {
    pub async fn open(
        subscription: Subscription,
        from: StartingOffsets,
        decoding: Decoding,
        most_messages: usize,
        start: Start<'_>,
    ) -> Result<Self> {
        let (consumer, known) =
            (Arc::new(subscription.consumer()?), (!start.is_new).then(|| offsets(start.position)));
        let watcher = subscription.consumer()?;
        let (watcher, spans, mut committed) = off_thread(move || {
            let spans = watcher.spans()?;
            let committed = known.map_or_else(|| watcher.starting_offsets(from, &spans), Ok)?;
            Ok((watcher, spans, committed))
        })
        .await?;
        subscription.check_loss(&committed, &spans)?;
        committed.retain(|partition, _| spans.contains_key(partition));
        for (partition, span) in &spans {
            committed.entry(*partition).and_modify(|next| {
                if !(span.start..=span.end).contains(next) {
                    *next = span.start;
                }
            });
        }
        *start.position =
            committed.iter().map(|(partition, offset)| (partition.to_string(), *offset)).collect();

        let watch = Arc::new(Watch {
            spans: Mutex::new(Ok(spans.clone())),
            committed: Mutex::new(committed),
            lag: start.lag,
        });
        watch.measure_lag();
        let watched = Arc::downgrade(&watch);
        std::thread::Builder::new().spawn(move || Watch::keep(&watched, &watcher)).map_err(Error::new)?;
        let decoding = decoding.with_lanes().rejecting(start.takes_rejected);
        Ok(Self {
            consumer,
            schema: decoding.schema()?,
            messages: Messages::new(&subscription.topic.name, decoding.takes_headers()),
            decoding: Arc::new(decoding),
            most_messages,
            watch,
            last_spans: start.until_idle.then_some(spans),
            next: Offsets::new(),
            at_end: HashSet::new(),
            last_commit: Instant::now(),
            owes_commit: true,
        })
    }

    /// Takes what the library has fetched. Tells whether that was more than an epoch holds.
    fn gather(&mut self, spans: &Spans) -> Result<bool> {
        while self.messages.count < self.most_messages && self.messages.bytes < EPOCH_BYTES {
            let Some(event) = self.consumer.next_event(Duration::ZERO)? else { return Ok(false) };
            let partition = match &event {
                Event::Message(message) => message.partition(),
                Event::End(partition) => *partition,
            };
            let (Some(next), Some(span)) = (self.next.get_mut(&partition), spans.get(&partition)) else {
                continue;
            };
            match event {
                Event::Message(message) if self.last_spans.is_none() || message.offset() < span.end => {
                    self.messages.push(&message)?;
                    *next = message.offset() + 1;
                    self.at_end.remove(&partition);
                }
                _ => {
                    // What ends a transaction takes an offset, and is no message.
                    if *next < span.end {
                        *next = self.consumer.position(partition).unwrap_or(*next).clamp(*next, span.end);
                    }
                    self.at_end.insert(partition);
                }
            }
        }
        Ok(true)
    }

    fn commit_to_group(&mut self) -> Option<impl FnOnce(CommitMode) + use<>> {
        let (consumer, offsets) = (Arc::clone(&self.consumer), self.watch.committed.lock().clone());
        (self.last_commit, self.owes_commit) = (Instant::now(), false);
        self.consumer.subscription.group.as_ref().map(|_| move |mode| consumer.commit(&offsets, mode))
    }
}

#[async_trait]
impl Feed for Following {
    async fn poll(&mut self, position: &Position) -> Result<News> {
        let (committed, current) = (offsets(position), self.watch.spans.lock().clone()?);
        let spans = self.last_spans.clone().unwrap_or(current);
        if committed.keys().any(|partition| !self.next.contains_key(partition)) {
            self.consumer.assign(&committed)?;
            self.next = committed.clone();
        }
        if self.owes_commit && self.last_commit.elapsed() > WATCH_GAP {
            self.commit_to_group().into_iter().for_each(|commit| commit(CommitMode::Async));
        }
        let mut news = News { is_behind: self.gather(&spans)?, ..News::default() };
        for (partition, span) in spans {
            // An epoch without rows notes where a new partition starts.
            let next = self.next.get(&partition).copied().unwrap_or(span.start);
            let has_rows = committed.get(&partition) != Some(&next);
            let is_behind = next < span.end && !self.at_end.contains(&partition);
            news.advance.extend(has_rows.then(|| (partition.to_string(), Some(next))));
            news.is_behind |= is_behind;
            news.lanes.push(Lane { number: partition, has_rows, is_behind });
        }
        Ok(news)
    }

    async fn read(&mut self, position: &Position, advance: &Advance) -> Result<Arc<dyn Source>> {
        let messages = match self.next.is_empty() {
            // The epoch is one that an earlier process began.
            true => {
                let span = |(partition, end): (&String, &Option<i64>)| {
                    Some((partition.parse().ok()?, *position.get(partition)?..(*end)?))
                };
                let (subscription, spans) =
                    (self.consumer.subscription.clone(), advance.iter().filter_map(span).collect());
                bounded::read(subscription, spans, self.decoding.takes_headers()).try_collect().await?
            }
            false => self.messages.take()?,
        };
        // All are decoded first, so that a bad one stops the epoch before any output has had a part of it.
        let tasks = messages.into_iter().map(|batch: RecordBatch| {
            let decoding = Arc::clone(&self.decoding);
            tokio::spawn(async move { decoding.decode(&batch) })
        });
        let batches = futures::future::try_join_all(tasks.collect::<Vec<_>>()).await.map_err(Error::new)?;
        Ok(Arc::new(Fetched {
            schema: Arc::clone(&self.schema),
            batches: batches.into_iter().collect::<Result<_>>()?,
        }))
    }

    fn committed(&mut self, position: &Position) {
        *self.watch.committed.lock() = offsets(position);
        self.watch.measure_lag();
        self.owes_commit = true;
    }

    async fn close(&mut self) {
        if let Some(commit) = self.commit_to_group() {
            let committing = off_thread(move || {
                commit(CommitMode::Sync);
                Ok(())
            });
            if tokio::time::timeout(CLOSING_PATIENCE, committing).await.is_err() {
                tracing::warn!("the last offsets were not committed to the group; the checkpoint has them");
            }
        }
    }
}

/// The rows of an epoch.
#[derive(Debug)]
struct Fetched {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

#[async_trait]
impl Source for Fetched {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    async fn scan(&self, scan: Scan<'_>, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let batches =
            self.batches.iter().map(|batch| batch.project(scan.columns)).collect::<Result<Vec<_>, _>>()?;
        let bytes = batches.iter().map(RecordBatch::get_array_memory_size).sum();
        let shares = batches.chunks(batches.len().div_ceil(session.config().target_partitions()).max(1));
        let shares = shares
            .map(<[_]>::to_vec)
            .map(|share| -> Part { Box::new(move |_| futures::stream::iter(share.clone()).map(Ok).boxed()) });
        Ok(parts(Arc::new(self.schema.project(scan.columns)?), shares.collect(), Some(bytes)))
    }
}
