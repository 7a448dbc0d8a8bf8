//! The identity of a run that may be repeated: an epoch of a stream, or a tick of a plan.
//!
//! An output names what it writes after it, or records it, so that a repeat adds nothing.

use std::path::{Path, PathBuf};

use crate::state::{digest, write_durably};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Label {
    job: String,
    number: i64,
    /// Holds what a repeat needs.
    folder: PathBuf,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Tick,
    Epoch { is_repeat: bool },
}

/// What one output writes of one dataset, in a run that has a [`Label`].
#[derive(Debug, Clone)]
pub struct Step {
    /// The same in every run of the job, and short enough for a name.
    pub writer: String,
    pub number: i64,
    /// Whether an earlier attempt may have written it.
    pub may_repeat: bool,
    folder: PathBuf,
}

impl Label {
    /// A whole run of `job`. What a repeat needs is kept under `folder`.
    pub fn tick(job: &str, number: i64, folder: &Path) -> Self {
        let folder = folder.join(format!("repeat-{}", digest(&[job])));
        Self { job: job.to_owned(), number, folder, kind: Kind::Tick }
    }

    pub(crate) fn epoch(job: &str, number: i64, folder: &Path, is_repeat: bool) -> Self {
        Self { kind: Kind::Epoch { is_repeat }, ..Self::tick(job, number, folder) }
    }

    /// Whether its rows are a part of a dataset, and so are added to those of earlier runs.
    pub fn is_epoch(&self) -> bool {
        self.kind != Kind::Tick
    }

    /// Whether what is at `target` may be this job's own work, which `save_mode` does not speak of.
    pub fn has_claimed(&self, target: &str) -> bool {
        match self.kind {
            Kind::Tick => self.claim_on(target).exists(),
            Kind::Epoch { is_repeat } => is_repeat || self.number > 0,
        }
    }

    /// Notes that `target`, where there was nothing, is about to be written.
    pub fn claim(&self, target: &str) -> Result<()> {
        if self.is_epoch() { Ok(()) } else { write_durably(&self.claim_on(target), |_| Ok(())) }
    }

    fn claim_on(&self, target: &str) -> PathBuf {
        self.folder.join(format!("{}-{}.claim", digest(&[target]), self.number))
    }

    /// Removes what was kept for a repeat, once there can be none.
    pub fn forget(&self) {
        match std::fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                tracing::warn!("{}", Error::io("remove", &self.folder, error))
            }
            _ => {}
        }
    }

    pub(crate) fn step(&self, output: &str, dataset: &str) -> Step {
        Step {
            writer: digest(&[&self.job, output, dataset]),
            number: self.number,
            may_repeat: self.kind != Kind::Epoch { is_repeat: false },
            folder: self.folder.clone(),
        }
    }
}

impl Step {
    /// No other step has it, and the names of one writer sort in the order of its steps.
    pub fn name(&self) -> String {
        format!("{}-{:010}", self.writer, self.number)
    }

    pub(crate) fn saved_rows(&self) -> PathBuf {
        self.folder.join(format!("{}.arrow", self.name()))
    }
}
