//! How far a plan has got, and where that is kept.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::Time;
use crate::{Error, Result, StateFolder};

const VERSION: u64 = 1;
const FILE_NAME: &str = "cursor.json";

#[derive(Debug, Clone, PartialEq)]
pub struct Cursor {
    pub id: String,
    pub name: String,
    /// Outputs know a repeated tick by this. A reset changes it, so that ticks are written again.
    pub(super) job: String,
    /// When a plan without a `start` was first started. Its first tick is owed even if it never succeeded.
    pub(super) since: Option<Time>,
    /// The last tick that succeeded.
    pub last: Option<Time>,
}

impl Cursor {
    pub fn new(id: &str, name: &str, last: Option<Time>) -> Self {
        Self {
            id: id.to_owned(),
            name: name.to_owned(),
            job: uuid::Uuid::new_v4().to_string(),
            since: None,
            last,
        }
    }

    /// `checkpoint_interval` is Punch's name for the last tick.
    pub fn to_json(&self) -> Value {
        json!({
            "version": VERSION, "id": self.id, "name": self.name, "job": self.job,
            "since": self.since.map(time_text), "checkpoint_interval": self.last.map(time_text),
        })
    }

    pub fn from_json(saved: &Value) -> Result<Self> {
        if let Some(version) = saved["version"].as_u64().filter(|version| *version != VERSION) {
            let error =
                Error::new(format!("the cursor has version {version}, and this release reads {VERSION}"));
            return Err(error.with_help("run the release that wrote it".to_owned()));
        }
        let text = |key: &str| saved[key].as_str().map(str::to_owned);
        let time =
            |key: &str| if saved[key].is_null() { Some(None) } else { text(key)?.parse().ok().map(Some) };
        let read = || {
            let (id, name, job) = (text("id")?, text("name")?, text("job")?);
            Some(Self { id, name, job, since: time("since")?, last: time("checkpoint_interval")? })
        };
        read().ok_or_else(|| {
            let help = "remove it, and say where to go on with `punchline plan reset-cursor --to TIME`";
            Error::new("the cursor is damaged").with_help(help.to_owned())
        })
    }
}

impl std::fmt::Display for Cursor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\t{}", self.id, self.last.map_or("none".to_owned(), time_text))
    }
}

pub(super) fn time_text(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

/// A place for cursors. Its `Display` says where it is.
#[async_trait]
pub trait CursorStore: std::fmt::Display + Send {
    /// The cursor of each plan that has this id or name, or of every plan.
    async fn list(&mut self, wanted: Option<&str>) -> Result<Vec<Cursor>>;

    /// Replaces the cursor that was last listed or saved for its plan, in one step.
    async fn save(&mut self, cursor: &Cursor) -> Result<()>;
}

/// The cursor of one plan, in a folder.
pub struct FolderCursor<'a> {
    folder: PathBuf,
    /// Reading needs no lock, as the file is replaced in one step.
    lock: Option<&'a StateFolder>,
}

impl<'a> FolderCursor<'a> {
    pub fn new(folder: &Path, lock: Option<&'a StateFolder>) -> Self {
        Self { folder: folder.to_owned(), lock }
    }
}

impl std::fmt::Display for FolderCursor<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.display().fmt(f)
    }
}

#[async_trait]
impl CursorStore for FolderCursor<'_> {
    async fn list(&mut self, wanted: Option<&str>) -> Result<Vec<Cursor>> {
        let file = self.folder.join(FILE_NAME);
        let saved = match std::fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(|error| Error::io("read", &file, error))?,
        };
        let cursor = Cursor::from_json(&serde_json::from_slice(&saved).unwrap_or_default());
        match (cursor.map_err(|error| error.in_file(&file))?, wanted) {
            (Cursor { id, name, .. }, Some(wanted)) if id != wanted && name != wanted => {
                let error = Error::new(format!(
                    "{} has the cursor of the plan `{id}`, and not of `{wanted}`",
                    self.folder.display()
                ));
                Err(error.with_help("give each plan its own --checkpoint".to_owned()))
            }
            (cursor, _) => Ok(vec![cursor]),
        }
    }

    async fn save(&mut self, cursor: &Cursor) -> Result<()> {
        let folder = self.lock.ok_or_else(|| Error::new("the cursor was opened only to be read"))?;
        folder.write(FILE_NAME, format!("{:#}\n", cursor.to_json()).as_bytes())
    }
}
