//! Asks a topic for its offsets and its messages. Everything here blocks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use punchline_runtime::{Error, Result};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::messages::Messages;
use super::{Offsets, StartingOffsets};
use crate::kafka::client::{Listener, TIMEOUT, Topic, is_outage};

/// For each partition, the offsets that it holds or that are wanted of it.
pub type Spans = BTreeMap<i32, Range<i64>>;

/// The library reads only for a group. Nothing is committed to this one, and it is never joined.
const NO_GROUP: &str = "punchline";
/// How long messages that are known to be there may take to come.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// What it takes to make a [`Consumer`].
#[derive(Debug, Clone)]
pub struct Subscription {
    pub topic: Topic,
    pub group: Option<String>,
    pub fails_on_loss: bool,
}

pub struct Consumer {
    pub subscription: Subscription,
    inner: Arc<BaseConsumer<Listener>>,
    /// A thread keeps the other handle on `inner` until this is dropped, and then closes it. That
    /// waits for brokers, which the end of a run need not.
    _closes: mpsc::Sender<()>,
}

pub enum Event<'a> {
    Message(BorrowedMessage<'a>),
    /// This partition has no more for now.
    End(i32),
}

impl Subscription {
    pub fn consumer(&self) -> Result<Consumer> {
        let defaults = [
            ("group.id", self.group.as_deref().unwrap_or(NO_GROUP)),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", if self.fails_on_loss { "error" } else { "earliest" }),
            // A fetch that waits on a broker holds up the partitions that it does not ask for.
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "32768"),
        ];
        let inner: Arc<BaseConsumer<_>> = Arc::new(self.topic.client(&defaults, Listener::default())?);
        let (last_handle, (_closes, closed)) = (Arc::clone(&inner), mpsc::channel());
        std::thread::Builder::new().spawn(move || drop((closed.recv(), last_handle))).map_err(Error::new)?;
        Ok(Consumer { subscription: self.clone(), inner, _closes })
    }

    pub fn loss(&self, what: String) -> Error {
        let help = "set `fail_on_data_loss` to false to go on from the earliest offset that is left";
        Error::new(format!("offsets of the topic `{}` are lost: {what}", self.topic.name))
            .with_help(help.to_owned())
    }

    /// Fails, or else warns, if a partition no longer `holds` the offset that is to be read `next`.
    pub fn check_loss(&self, next: &Offsets, holds: &Spans) -> Result<()> {
        for (partition, offset) in next {
            let what = match holds.get(partition) {
                None => format!("partition {partition} is gone"),
                Some(Range { start, end }) if (start..=end).contains(&offset) => continue,
                Some(Range { start, end }) => format!(
                    "offset {offset} of partition {partition} is next, and out of its range, which is now {start} to {end}"
                ),
            };
            if self.fails_on_loss {
                return Err(self.loss(what));
            }
            tracing::warn!("{}", self.loss(what));
        }
        Ok(())
    }
}

impl Consumer {
    fn list(
        &self,
        offsets: impl IntoIterator<Item = (i32, Offset)>,
    ) -> Result<TopicPartitionList, KafkaError> {
        let (mut list, topic) = (TopicPartitionList::new(), &self.subscription.topic.name);
        offsets
            .into_iter()
            .try_for_each(|(partition, offset)| list.add_partition_offset(topic, partition, offset))?;
        Ok(list)
    }

    fn list_of(&self, offsets: &Offsets) -> Result<TopicPartitionList, KafkaError> {
        self.list(offsets.iter().map(|(partition, offset)| (*partition, Offset::Offset(*offset))))
    }

    fn error(&self, error: &KafkaError) -> Error {
        self.subscription.topic.error("read", error, self.inner.context())
    }

    /// The error of a question, for a consumer that has no messages on their way.
    fn unanswered(&self, error: &KafkaError) -> Error {
        // The listener hears why connections failed only while we poll.
        (0..50).for_each(|_| drop(self.inner.poll(Duration::ZERO)));
        self.error(error)
    }

    /// The offset at `time` in each partition. One that has no later message is left out.
    fn offsets_at(&self, partitions: &[i32], time: Offset) -> Result<Offsets, KafkaError> {
        let times = self.list(partitions.iter().map(|partition| (*partition, time)))?;
        match self.inner.offsets_for_times(times, TIMEOUT).and_then(|found| numbers(&found)) {
            // The mock broker of librdkafka 2.0, which `kcat` starts, garbles an answer for several partitions.
            Err(error) if error.rdkafka_error_code() == Some(Code::Unknown) && partitions.len() > 1 => {
                let each = partitions.iter().map(|partition| self.offsets_at(&[*partition], time));
                Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
            }
            outcome => outcome,
        }
    }

    pub fn spans(&self) -> Result<Spans> {
        let ask = || {
            let partitions = self.subscription.topic.partitions(self.inner.client())?;
            let (starts, ends) = (
                self.offsets_at(&partitions, Offset::Beginning)?,
                self.offsets_at(&partitions, Offset::End)?,
            );
            let span = |partition| Some((partition, *starts.get(&partition)?..*ends.get(&partition)?));
            partitions
                .into_iter()
                .map(span)
                .collect::<Option<_>>()
                .ok_or(KafkaError::MetadataFetch(Code::LeaderNotAvailable))
        };
        ask().map_err(|error| self.unanswered(&error))
    }

    pub fn starting_offsets(&self, start: StartingOffsets, spans: &Spans) -> Result<Offsets> {
        let partitions: Vec<i32> = spans.keys().copied().collect();
        let found = match start {
            StartingOffsets::Earliest | StartingOffsets::Latest => Ok(Offsets::new()),
            StartingOffsets::Time(millis) => self.offsets_at(&partitions, Offset::Offset(millis.max(0))),
            StartingOffsets::Group => self
                .list(partitions.iter().map(|partition| (*partition, Offset::Invalid)))
                .and_then(|list| numbers(&self.inner.committed_offsets(list, TIMEOUT)?)),
        };
        let mut found = found.map_err(|error| self.unanswered(&error))?;
        for (partition, span) in spans {
            let is_early = matches!(start, StartingOffsets::Earliest | StartingOffsets::Group);
            found.entry(*partition).or_insert(if is_early { span.start } else { span.end });
        }
        Ok(found)
    }

    pub fn assign(&self, next: &Offsets) -> Result<()> {
        // Left to itself, the library may take a second to look for the leaders.
        self.subscription.topic.partitions(self.inner.client()).map_err(|error| self.error(&error))?;
        self.list_of(next).and_then(|list| self.inner.assign(&list)).map_err(|error| self.error(&error))
    }

    /// Where a partition has been read to, past the markers of transactions too.
    pub fn position(&self, partition: i32) -> Option<i64> {
        numbers(&self.inner.position().ok()?).ok()?.get(&partition).copied()
    }

    pub fn commit(&self, offsets: &Offsets, mode: CommitMode) {
        if let Err(error) = self.list_of(offsets).and_then(|list| self.inner.commit(&list, mode)) {
            rdkafka::consumer::ConsumerContext::commit_callback(
                &**self.inner.context(),
                Err(error),
                &TopicPartitionList::new(),
            );
        }
    }

    pub fn next_event(&self, wait: Duration) -> Result<Option<Event<'_>>> {
        let error = match self.inner.poll(wait) {
            None => return Ok(None),
            Some(Ok(message)) => return Ok(Some(Event::Message(message))),
            Some(Err(KafkaError::PartitionEOF(partition))) => return Ok(Some(Event::End(partition))),
            Some(Err(error)) => error,
        };
        match error.rdkafka_error_code() {
            Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => Err(self
                .subscription
                .loss("the next offset is out of range, as its message was deleted".to_owned())),
            // The library goes on trying by itself.
            Some(code) if is_outage(code) || code == Code::GroupAuthorizationFailed => Ok(None),
            _ => Err(self.error(&error)),
        }
    }

    /// Adds messages of the `wanted` spans, which shrink by them, until none are left or a batch is full.
    pub fn read_spans(&self, wanted: &mut Spans, messages: &mut Messages) -> Result<()> {
        let mut last_heard = Instant::now();
        while !wanted.is_empty() && !messages.has_full_batch() {
            match self.next_event(Duration::from_millis(100))? {
                Some(Event::Message(message)) => {
                    let Some(span) = wanted.get_mut(&message.partition()) else { continue };
                    if span.contains(&message.offset()) {
                        messages.push(&message)?;
                    }
                    span.start = span.start.max(message.offset() + 1);
                    if span.is_empty() {
                        self.leave(message.partition(), wanted);
                    }
                }
                Some(Event::End(partition)) => self.leave(partition, wanted),
                None if last_heard.elapsed() > LONGEST_SILENCE => {
                    return Err(self.error(&KafkaError::MessageConsumption(Code::OperationTimedOut)));
                }
                None => continue,
            }
            last_heard = Instant::now();
        }
        Ok(())
    }

    fn leave(&self, partition: i32, wanted: &mut Spans) {
        wanted.remove(&partition);
        // It only spares fetching what is not wanted.
        let _ = self.list([(partition, Offset::Invalid)]).and_then(|list| self.inner.pause(&list));
    }
}

fn numbers(list: &TopicPartitionList) -> Result<Offsets, KafkaError> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(element.partition(), offset);
        }
    }
    Ok(offsets)
}
