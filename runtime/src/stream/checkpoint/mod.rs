//! The folder from which a stream resumes: a journal, and the partial results of open windows.
//!
//! An epoch adds two lines to the journal, which costs the same however large the job's state is.
//! Once those lines outweigh the snapshot before them, the journal is replaced by a new snapshot.

mod changes;
mod format;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::ipc::reader::FileReader;
use datafusion::arrow::ipc::writer::FileWriter;
pub(super) use format::{Begin, Commit, Definition, InputState, Range, Snapshot, StateFile};
use format::{Record, VERSION};

use crate::state::write_durably;
use crate::{Error, Label, Result, StateFolder};

const JOURNAL: &str = "journal.jsonl";
const WINDOWS: &str = "windows";
/// A smaller journal is not worth replacing.
const LEAST_REPLACED_BYTES: usize = 32 << 10;

pub(super) struct Checkpoint {
    folder: StateFolder,
    pub snapshot: Snapshot,
    /// One that has begun, and has not been committed.
    pub open_epoch: Option<Begin>,
    /// Whether lines must reach the disk before anything else is done, as they must with windows. To
    /// survive a kill it is enough that they were written.
    pub syncs: bool,
    journal: Option<File>,
    /// How many bytes may be added before the journal is replaced.
    room: usize,
}

impl Checkpoint {
    pub fn open(path: &Path) -> Result<Self> {
        let snapshot = Snapshot {
            version: VERSION,
            job: uuid::Uuid::new_v4().to_string(),
            epoch: 0,
            inputs: Default::default(),
            windows: Vec::new(),
        };
        if path.join("offsets").is_dir() && path.join("metadata").is_file() {
            return Err(Error::new(format!(
                "{} is a checkpoint of Spark's, which cannot be resumed",
                path.display()
            ))
            .with_help("name another folder with --checkpoint".to_owned()));
        }
        let folder = StateFolder::lock(path)?;
        let mut checkpoint = Self { folder, snapshot, open_epoch: None, syncs: true, journal: None, room: 0 };
        match fs::read(path.join(JOURNAL)) {
            Ok(bytes) => checkpoint.replay(&bytes)?,
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::io("read", &path.join(JOURNAL), error));
            }
            Err(_) if path.join(WINDOWS).exists() => {
                return Err(checkpoint.damage(format!("{JOURNAL} is missing")));
            }
            Err(_) => {}
        }
        checkpoint.remove_unlisted_files();
        Ok(checkpoint)
    }

    fn replay(&mut self, journal: &[u8]) -> Result<()> {
        let mut lines = journal.split_inclusive(|byte| *byte == b'\n');
        let unreadable = |number: usize| format!("line {number} of {JOURNAL} cannot be read");
        let first: serde_json::Value = serde_json::from_slice(lines.next().unwrap_or_default())
            .map_err(|_| self.damage(unreadable(1)))?;
        if let Some(version) = first["version"].as_u64().filter(|version| *version != VERSION) {
            let folder = self.folder.path().display();
            return Err(Error::new(format!(
                "the checkpoint {folder} has version {version}, and this release reads version {VERSION}"
            ))
            .with_help("use the release that wrote it, or a later one".to_owned()));
        }
        self.snapshot = serde_json::from_value(first).map_err(|_| self.damage(unreadable(1)))?;
        // A crash can cut the last line off, and a power cut can leave zeros in the place of the last few.
        let whole = lines.take_while(|line| line.ends_with(b"\n") && !line.contains(&0));
        for (number, line) in (2..).zip(whole) {
            match (serde_json::from_slice(line), self.open_epoch.take()) {
                (Ok(Record::Begin(begin)), None) if begin.epoch == self.snapshot.epoch => {
                    self.open_epoch = Some(begin)
                }
                (Ok(Record::Commit(commit)), Some(begin)) if begin.epoch == commit.epoch => {
                    self.snapshot.apply(begin, commit)
                }
                _ => return Err(self.damage(unreadable(number))),
            }
        }
        Ok(())
    }

    fn damage(&self, what: String) -> Error {
        Error::new(format!("the checkpoint {} is damaged: {what}", self.folder.path().display()))
            .with_help("restore it, or start from the beginning with a new --checkpoint".to_owned())
    }

    /// Whether no epoch has ever begun.
    pub fn is_new(&self) -> bool {
        self.snapshot.epoch == 0 && self.open_epoch.is_none()
    }

    /// That of the next epoch, or of the open one.
    pub fn label(&self, is_repeat: bool) -> Label {
        Label::epoch(&self.snapshot.job, self.snapshot.epoch, self.folder.path(), is_repeat)
    }

    pub fn begin(&mut self, begin: &Begin) -> Result<()> {
        self.append(&Record::Begin(begin.clone()))?;
        self.open_epoch = Some(begin.clone());
        Ok(())
    }

    pub fn commit(&mut self, commit: Commit) -> Result<()> {
        let (label, record) = (self.label(false), Record::Commit(commit));
        self.append(&record)?;
        if let (Some(begin), Record::Commit(commit)) = (self.open_epoch.take(), record) {
            let has_new_files = !self.snapshot.windows.iter().map(|window| &window.files).eq(&commit.windows);
            self.snapshot.apply(begin, commit);
            if has_new_files {
                self.remove_unlisted_files();
            }
        }
        label.forget();
        if self.room == 0 { self.rewrite() } else { Ok(()) }
    }

    /// Replaces the journal by the snapshot, and by the open epoch if there is one.
    pub fn rewrite(&mut self) -> Result<()> {
        let mut text = line(&self.snapshot)?;
        if let Some(begin) = &self.open_epoch {
            text += &line(&Record::Begin(begin.clone()))?;
        }
        self.journal = None;
        self.folder.write(JOURNAL, text.as_bytes())?;
        let path = self.folder.path().join(JOURNAL);
        self.journal =
            Some(File::options().append(true).open(&path).map_err(|error| Error::io("write", &path, error))?);
        self.room = text.len().max(LEAST_REPLACED_BYTES);
        Ok(())
    }

    fn append(&mut self, record: &Record) -> Result<()> {
        let (text, syncs) = (line(record)?, self.syncs || !self.snapshot.windows.is_empty());
        let journal = self.journal.as_mut().ok_or_else(|| Error::new("the journal is not open"))?;
        let written = journal
            .write_all(text.as_bytes())
            .and_then(|()| if syncs { journal.sync_data() } else { Ok(()) });
        self.room = self.room.saturating_sub(text.len());
        written.map_err(|error| Error::io("write", &self.folder.path().join(JOURNAL), error))
    }

    fn state_path(&self, window: usize, epoch: i64) -> PathBuf {
        self.folder.path().join(WINDOWS).join(format!("{window}-{epoch}.arrow"))
    }

    /// Saves partial results of the open epoch. They count once a commit lists the file.
    pub fn write_state(&self, window: usize, batches: &[RecordBatch]) -> Result<StateFile> {
        let schema = batches.first().ok_or_else(|| Error::new("there is no state to save"))?.schema();
        let mut writer = FileWriter::try_new(Vec::new(), &schema)?;
        batches.iter().try_for_each(|batch| writer.write(batch))?;
        let (bytes, epoch) = (writer.into_inner()?, self.snapshot.epoch);
        write_durably(&self.state_path(window, epoch), |file| file.write_all(&bytes))?;
        Ok(StateFile { epoch, crc32: crc32fast::hash(&bytes) })
    }

    pub fn read_state(&self, window: usize, file: &StateFile) -> Result<Vec<RecordBatch>> {
        let path = self.state_path(window, file.epoch);
        let bytes =
            fs::read(&path).map_err(|error| self.damage(Error::io("read", &path, error).to_string()))?;
        if crc32fast::hash(&bytes) != file.crc32 {
            return Err(self.damage(format!("{} is not as it was written", path.display())));
        }
        Ok(FileReader::try_new(std::io::Cursor::new(bytes), None)?.collect::<Result<_, _>>()?)
    }

    fn remove_unlisted_files(&self) {
        let windows = self.snapshot.windows.iter().enumerate();
        let listed: Vec<PathBuf> = windows
            .flat_map(|(at, window)| window.files.iter().map(move |file| self.state_path(at, file.epoch)))
            .collect();
        for entry in self.folder.path().join(WINDOWS).read_dir().into_iter().flatten().flatten() {
            if !listed.contains(&entry.path()) && entry.file_name().to_string_lossy().contains(".arrow") {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn line(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(Error::new)? + "\n")
}
