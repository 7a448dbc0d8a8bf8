//! What an endless input does for the runtime.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use async_trait::async_trait;

use crate::{Context, Error, Result, Source};

/// How far an input has been read: an offset for each partition, say, or a size for each file.
pub type Position = BTreeMap<String, i64>;

/// What an epoch changes in a [`Position`], which also says what it reads. `None` removes an entry.
pub type Advance = BTreeMap<String, Option<i64>>;

/// The name of a hidden `INT` column with each row's [`Lane`]. Without it, all rows are in lane 0.
pub const LANE_COLUMN: &str = "punchline:lane";

/// An input that has no end.
#[async_trait]
pub trait StreamInput: Send + Sync {
    /// What it reads, with no secret. A position means nothing for another origin.
    fn origin(&self) -> String;

    async fn follow(&self, start: Start<'_>, context: &Context) -> Result<Box<dyn Feed>>;
}

/// What a [`Feed`] starts from.
pub struct Start<'a> {
    /// The feed may fill it in, if the input [is new](Self::is_new).
    pub position: &'a mut Position,
    pub is_new: bool,
    /// What [`Feed::columns`] last said.
    pub columns: Option<&'a str>,
    /// Whether bad records are to be rows with [rejected columns](crate::REJECTED_PREFIX), and no error.
    pub takes_rejected: bool,
    /// Whether to leave out what arrives from now on.
    pub until_idle: bool,
    /// For the feed to keep up to date: how many messages, files or documents wait.
    pub lag: Arc<AtomicU64>,
}

/// An opened [`StreamInput`]. `position` is always that of the last commit.
#[async_trait]
pub trait Feed: Send {
    /// What has arrived. It does not wait for anything to, and is called every few milliseconds.
    async fn poll(&mut self, position: &Position) -> Result<News>;

    /// The rows of `advance`, which may be empty, or come from a poll in an earlier process. A source
    /// without columns says that they are not known yet.
    async fn read(&mut self, position: &Position, advance: &Advance) -> Result<Arc<dyn Source>>;

    /// The columns that it has inferred, which the next process must start from.
    fn columns(&self) -> Option<String> {
        None
    }

    /// Adds what the user of a stream can do about an error in reading its rows.
    fn explain(&self, error: Error) -> Error {
        error
    }

    /// Called after each commit.
    fn committed(&mut self, _position: &Position) {}

    /// Called last.
    async fn close(&mut self) {}
}

#[derive(Default)]
pub struct News {
    pub advance: Advance,
    /// Whether more is there than `advance` takes.
    pub is_behind: bool,
    pub lanes: Vec<Lane>,
}

/// A part of an input whose times run on their own, such as a partition.
pub struct Lane {
    pub number: i32,
    pub has_rows: bool,
    pub is_behind: bool,
}
