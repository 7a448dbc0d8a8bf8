//! What a checkpoint stores. Later releases must read it: `docs/streams.md` describes each version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stream::watermark::EventTime;
use crate::stream::{Advance, Position};

pub const VERSION: u64 = 1;

/// The first line of the journal: where the job was after some commit.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub version: u64,
    /// Outputs name what they write after it.
    pub job: String,
    /// The number of the next one.
    pub epoch: i64,
    /// By component.
    pub inputs: BTreeMap<String, InputState>,
    pub windows: Vec<WindowState>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InputState {
    pub origin: String,
    pub columns: Option<String>,
    pub time: EventTime,
    pub position: Position,
}

#[derive(Serialize, Deserialize)]
pub struct WindowState {
    pub definition: Definition,
    /// Oldest first.
    pub files: Vec<StateFile>,
}

/// What gives the partial results of a grouping their meaning.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub component: String,
    pub statements: String,
    /// The inputs, and their watermark columns.
    pub times: Vec<String>,
    /// The length, slide and offset, in microseconds.
    pub grid: [i64; 3],
    pub types: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StateFile {
    pub epoch: i64,
    pub crc32: u32,
}

/// Each further line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Begin(Begin),
    Commit(Commit),
}

/// All that decides the results of an epoch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Begin {
    pub epoch: i64,
    /// In microseconds.
    pub clock: i64,
    pub inputs: BTreeMap<String, Range>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Range {
    pub advance: Advance,
    pub active_lanes: Vec<i32>,
}

#[derive(Serialize, Deserialize)]
pub struct Commit {
    pub epoch: i64,
    /// Of the inputs that have a watermark.
    pub times: BTreeMap<String, EventTime>,
    pub windows: Vec<Vec<StateFile>>,
}

impl Snapshot {
    pub fn apply(&mut self, begin: Begin, mut commit: Commit) {
        for (name, Range { advance, .. }) in begin.inputs {
            let position = &mut self.inputs.entry(name).or_default().position;
            for (key, value) in advance {
                match value {
                    Some(value) => position.insert(key, value),
                    None => position.remove(&key),
                };
            }
        }
        for (name, input) in &mut self.inputs {
            if let Some(time) = commit.times.remove(name) {
                input.time = time;
            }
        }
        self.windows.iter_mut().zip(commit.windows).for_each(|(window, files)| window.files = files);
        self.epoch = self.epoch.saturating_add(1);
    }
}
